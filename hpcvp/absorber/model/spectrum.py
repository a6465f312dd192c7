"""A spectrum, and the instrument profile that it was seen through."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np

from hpcvp.arrays import Flags, Floats

FWHM_PER_SIGMA = 2.354820045


def good_pixels(flux: Floats, error: Floats) -> Flags:
    return np.isfinite(flux) & np.isfinite(error) & (error > 0)


def within(values: Floats, ranges: Iterable[tuple[float, float]]) -> Flags:
    inside = np.zeros(len(values), bool)
    for lo, hi in ranges:
        inside |= (lo <= values) & (values <= hi)
    return inside


@dataclass(frozen=True, eq=False)
class Spectrum:
    """Normalised flux at pixel centres. A pixel whose flux or error is not finite, or whose error is ≤ 0, is bad."""

    wavelength_a: Floats  # vacuum, strictly rising
    flux: Floats
    error: Floats
    path: str | None = None  # absolute; None for arrays
    options: Mapping[str, object] = field(default_factory=dict)  # the config keys that read the file this way again
    notes: tuple[str, ...] = ()  # what was read and what was assumed, for `check`
    warnings: tuple[str, ...] = ()  # what must be shown with a result that rests on it
    filled_a: tuple[float, ...] = ()  # pixels that were made bad because they hold no measurement, such as -999

    def pixels_between(self, lo_a: float, hi_a: float) -> slice:
        """VPFIT's rule: centres from `lo_a` to `hi_a`, and one that is under 0.01 pixel below `lo_a`."""
        first, stop = np.searchsorted(self.wavelength_a, lo_a), np.searchsorted(self.wavelength_a, hi_a, "right")
        if 0 < first < len(self.wavelength_a):
            below, above = self.wavelength_a[first - 1 : first + 1]
            first -= lo_a - below < 0.01 * (above - below)
        return slice(int(first), int(stop))


@dataclass(frozen=True)
class GaussianProfile:
    sigma_kms: float


@dataclass(frozen=True)
class TabulatedProfile:
    """Weights at equal steps, the middle one at offset 0, applied as out[i] = Σ weights[j]·in[i + j - middle]."""

    weights: tuple[float, ...]  # an odd number
    steps_per_pixel: int
    path: str | None = None


Instrument = GaussianProfile | TabulatedProfile
