"""Absorption smoothed to the instrument's resolution, on one grid of velocities for all transitions."""

from dataclasses import dataclass

import numpy as np

from hpcvp.absorber.model.spectrum import FWHM_PER_SIGMA
from hpcvp.arrays import Flags, Floats
from hpcvp.first_model.candidates import Candidate
from hpcvp.first_model.request import Request
from hpcvp.formats.spectra.levels import running_continuum

NARROWEST_KMS = 5.0  # lines are this wide at any resolution
MOST_LEVEL_ERROR = 0.08


@dataclass(frozen=True)
class Profile:
    depth: Floats  # 1 - flux/level
    error: Floats  # infinite where there are no pixels
    level: float  # the flux between the lines

    @property
    def significance(self) -> Floats:
        return self.depth / self.error


def element_kms(request: Request) -> float:
    """The width of the narrowest feature."""
    return max(request.fwhm_kms, NARROWEST_KMS)


def smoothed(grid: Floats, velocity: Floats, values: Floats, error: Floats, fwhm_kms: float) -> tuple[Floats, Floats]:
    """The local mean of `values` at each point of `grid`, and its error."""
    kernel = np.exp(-0.5 * np.minimum(((grid[:, None] - velocity) * FWHM_PER_SIGMA / fwhm_kms) ** 2, 200))
    seen = kernel.max(axis=1, initial=0) > 0.3
    total = np.where(seen, kernel.sum(axis=1), 1.0)
    return np.where(seen, kernel @ values / total, 0.0), np.where(seen, np.sqrt(kernel**2 @ error**2) / total, np.inf)


def profile_of(candidate: Candidate, request: Request, grid: Floats) -> Profile:
    wavelength_a, flux, error = candidate.pixels(request, (grid[0], grid[-1]))
    level = float(np.nan_to_num(running_continuum(wavelength_a, flux, error, 1e9)[0])) if len(flux) else 1.0
    # Further from 1 than this, it is a blend or a trough and not the continuum.
    used = level if abs(level - 1) < MOST_LEVEL_ERROR else 1.0
    velocity = candidate.velocities_kms(wavelength_a)
    return Profile(*smoothed(grid, velocity, 1 - flux / used, error, element_kms(request)), level)


def runs(flags: Flags) -> list[slice]:
    """The stretches in which `flags` is true."""
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False))
    return [slice(start, stop) for start, stop in edges.reshape(-1, 2)]
