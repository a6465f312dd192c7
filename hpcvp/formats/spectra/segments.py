"""One spectrum from a file that has a row for each detector segment or echelle order."""

from itertools import pairwise

import numpy as np

from hpcvp.arrays import Flags, Floats, Ints
from hpcvp.errors import InputError
from hpcvp.formats.spectra.options import IN_CONFIG


def joined(wavelength: Floats, good: Flags, row_of_pixel: Ints, where: str, notes: list[str]) -> Flags:
    """The pixels to keep. Overlapping rows are cut at the middle, since averaging them would need resampling."""
    spans = {}
    for row in np.unique(row_of_pixel[good]):
        own = wavelength[good & (row_of_pixel == row)]
        spans[row] = [own.min(), own.max()]
    limits = {row: list(span) for row, span in spans.items()}
    overlaps = 0
    for blue, red in pairwise(sorted(spans, key=spans.__getitem__)):
        (blue_start, blue_end), (red_start, red_end) = spans[blue], spans[red]
        if red_start > blue_end:
            continue
        if blue_end - red_start > 0.8 * min(blue_end - blue_start, red_end - red_start):
            raise InputError(
                f"{where}: rows {blue} and {red} cover the same wavelengths, so they are separate spectra. "
                f"Set row to the number of one. {IN_CONFIG}"
            )
        # A gap keeps the two grids apart, so that no pixel is taken to be narrower than it is.
        step = np.median(np.abs(np.diff(wavelength[good & (row_of_pixel == blue)])))
        middle = (blue_end + red_start) / 2
        limits[blue][1] = middle - step
        limits[red][0] = middle + step
        overlaps += 1
    kept = np.zeros_like(good)
    for row, (lo, hi) in limits.items():
        kept |= (row_of_pixel == row) & (lo <= wavelength) & (wavelength <= hi)
    notes.append(f"{len(spans)} rows are joined" + ("; each gives its half of an overlap." if overlaps else "."))
    return kept
