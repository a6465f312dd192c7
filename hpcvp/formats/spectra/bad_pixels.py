"""Pixels that hold no measurement: those that the file flags, and those that hold a fill value."""

import numpy as np

from hpcvp.absorber.model.spectrum import good_pixels
from hpcvp.arrays import Flags, Floats
from hpcvp.errors import InputError
from hpcvp.formats.spectra.columns import Column, Container, asked_column
from hpcvp.formats.spectra.options import IN_CONFIG, SpectrumOptions

_FLAG_ROLES = ("marks_bad", "marks_good", "status", "mask")
_BEYOND_NOISE = 10.0  # in σ
_HIGHEST_FLUX = 20.0  # in units of the continuum
_LOWEST_FLUX = -0.5
_SMALLEST_ERROR = 1e-4  # as a share of the usual one


def left_out(error: Floats, bad: Flags) -> Floats:
    """A negative error marks a bad pixel, as in VPFIT."""
    return np.where(bad & (error > 0), -error, error)


def flagged(container: Container, good: Flags, options: SpectrumOptions, where: str) -> Flags:
    """The pixels that the file's masks and quality flags reject. `good` holds those that could be used otherwise."""
    found: dict[str, Flags] = {}
    if options.mask_column is None:
        columns = [column for column in container.columns if column.role in _FLAG_ROLES]
        if container.flagging:
            found[container.flagging.source] = container.flagging.read()
    elif options.mask_column == "none":
        columns = []
    else:
        columns = [asked_column(container.columns, "mask", options.mask_column, where)]
    for column in columns:
        found[str(column)] = _flagged_by(column, good, options, where)
    bad = np.zeros(len(good), bool)
    for source, flags in found.items():
        container.notes.append(f"{np.count_nonzero(flags):,} pixels that {source} flags are left out.")
        bad |= flags
    return bad


def _flagged_by(column: Column, good: Flags, options: SpectrumOptions, where: str) -> Flags:
    values = column.read()
    if len(values) != len(good):
        if options.mask_column is None:
            return np.zeros_like(good)  # it describes a whole row
        raise InputError(f"{where}: {column} does not have a value for each pixel.")
    is_set = np.nan_to_num(values) != 0
    if options.mask_marks:
        return is_set if options.mask_marks == "bad" else ~(values > 0)
    if column.role == "status" and is_set[good].all():
        return np.asarray(values != 1)  # UVES_popler's: 1 is valid, and a clipped pixel is negative
    set_count = np.count_nonzero(is_set & good)
    good_count = np.count_nonzero(good)
    # A name is trusted unless it would reject most of the spectrum.
    if column.role == "marks_bad" and 2 * set_count <= good_count:
        return is_set
    if column.role == "marks_good" and 2 * set_count >= good_count:
        return ~is_set
    if column.role == "mask" and len(np.unique(np.nan_to_num(values[good]))) < 2:
        return np.zeros_like(good)  # either sense keeps the same pixels
    if column.role == "status" and set_count == 0:
        return is_set
    raise InputError(
        f"{where}: {column} is true or non-zero in {set_count:,} of {good_count:,} pixels, and whether those are the "
        f'bad or the good ones is not known. Set mask_marks = "bad" or "good", or mask_column = "none". {IN_CONFIG}'
    )


def far_below_zero(flux: Floats, error: Floats) -> Flags:
    """Fill values such as -999 and -1, on any scale of flux. They must go before that scale can be measured."""
    good = good_pixels(flux, error)
    positive = flux[good & (flux > 0)]
    if not len(positive):
        return np.zeros_like(good)
    return np.asarray(good & (flux < _LOWEST_FLUX * np.percentile(positive, 90) - _BEYOND_NOISE * error))


def impossible(flux: Floats, error: Floats, level: float) -> Flags:
    """The other fill values, in a spectrum whose continuum is at `level`: a huge flux, a hole, an error near zero."""
    good = good_pixels(flux, error)
    too_high = flux > _HIGHEST_FLUX * level + _BEYOND_NOISE * error
    too_certain = error < _SMALLEST_ERROR * min(float(np.median(error[good])), level)
    return np.asarray(good & (too_high | too_certain | _holes(flux, error, level)))


def _holes(flux: Floats, error: Floats, level: float) -> Flags:
    """Runs of exact zeros with the continuum on both sides. The core of a line has slopes around it."""
    is_zero = flux == 0
    starts, stops = np.flatnonzero(np.diff(is_zero, prepend=False, append=False)).reshape(-1, 2).T
    is_clear = np.pad((flux > 0.8 * level) & (flux > 5 * error) & (error > 0), 1)
    is_hole = is_clear[starts] & is_clear[stops + 1]
    holes = np.zeros_like(is_zero)
    for start, stop in zip(starts[is_hole], stops[is_hole], strict=True):
        holes[start:stop] = True
    return holes


def fill_note(wavelength_a: Floats, flux: Floats, error: Floats, filled: Flags) -> str:
    first = int(np.argmax(filled))
    return (
        f"{np.count_nonzero(filled):,} pixels hold values that cannot be measurements, and are left out. The first, at "
        f"{wavelength_a[first]:.2f} Å, has a flux of {flux[first]:.4g} and an error of {abs(error[first]):.2g}."
    )
