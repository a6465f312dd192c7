"""Absorption smoothed to the instrument's resolution, on one grid of velocities for all transitions."""

from dataclasses import dataclass

import numpy as np

from hpcvp.absorber.model.atomic_data import C_KMS
from hpcvp.absorber.model.spectrum import FWHM_PER_SIGMA
from hpcvp.arrays import Flags, Floats
from hpcvp.first_model.candidates import Candidate
from hpcvp.first_model.request import Request
from hpcvp.formats.spectra.levels import running_continuum

STEPS_PER_ELEMENT = 3
MOST_LEVEL_ERROR = 0.08
WHOLE_SHARE = 0.9  # of the smoothing's weight


@dataclass(frozen=True)
class Profile:
    depth: Floats  # 1 - flux/level
    error: Floats  # infinite where there are no pixels
    level: float  # the flux between the lines
    whole: Flags  # false beside missing pixels, where the depth is that of one side only

    @property
    def significance(self) -> Floats:
        return self.depth / self.error


def velocity_grid(request: Request, lo_kms: float, hi_kms: float) -> Floats:
    """Its points are tied to wavelengths, so that a slightly different redshift samples the lines alike."""
    step = request.element_kms / STEPS_PER_ELEMENT
    origin = C_KMS * np.log1p(request.z)
    first, last = (round((origin + C_KMS * np.log1p(v / C_KMS)) / step) for v in (lo_kms, hi_kms))
    return np.asarray(C_KMS * np.expm1((step * np.arange(first, last + 1) - origin) / C_KMS))


def smoothed(grid: Floats, velocity: Floats, values: Floats, error: Floats, fwhm_kms: float) -> tuple[Floats, Floats]:
    """The local mean of `values` at each point of `grid`, and its error. `velocity` must rise."""
    first = np.searchsorted(velocity, grid - 2 * fwhm_kms)
    stop = np.searchsorted(velocity, grid + 2 * fwhm_kms)
    near = first[:, None] + np.arange((stop - first).max())
    is_near = near < stop[:, None]
    near = np.where(is_near, near, 0)
    distance = np.where(is_near, grid[:, None] - velocity[near], np.inf)
    kernel = np.exp(-0.5 * (distance * FWHM_PER_SIGMA / fwhm_kms) ** 2)
    seen = kernel.max(axis=1, initial=0) > 0.3
    total = np.where(seen, kernel.sum(axis=1), 1.0)
    mean = (kernel * values[near]).sum(axis=1) / total
    spread = np.linalg.norm(kernel * error[near], axis=1) / total
    return np.where(seen, mean, 0.0), np.where(seen, spread, np.inf)


def _whole(candidate: Candidate, good_a: Floats, grid: Floats, width_kms: float) -> Flags:
    spectrum = candidate.observation.spectrum
    every_a = spectrum.wavelength_a[spectrum.pixels_between(*candidate.wavelengths_a(grid[0], grid[-1]))]
    present = np.isin(every_a, good_a).astype(float)
    return smoothed(grid, candidate.velocities_kms(every_a), present, present, width_kms)[0] > WHOLE_SHARE


def profile_of(candidate: Candidate, request: Request, grid: Floats) -> Profile:
    wavelength_a, flux, error = candidate.pixels(request, (grid[0], grid[-1]))
    level = float(np.nan_to_num(running_continuum(wavelength_a, flux, error, 1e9)[0])) if len(flux) else 1.0
    # Further from 1 than this, it is a blend or a trough and not the continuum.
    used = level if abs(level - 1) < MOST_LEVEL_ERROR else 1.0
    velocity = candidate.velocities_kms(wavelength_a)
    # A sharper spectrum is smoothed more, so that depths can be compared between spectra.
    coarsest_kms = max(observation.fwhm_kms for observation in request.observations)
    width_kms = (request.element_kms**2 + coarsest_kms**2 - candidate.observation.fwhm_kms**2) ** 0.5
    depth, depth_error = smoothed(grid, velocity, 1 - flux / used, error, width_kms)
    return Profile(depth, depth_error, level, _whole(candidate, wavelength_a, grid, width_kms))


def runs(flags: Flags) -> list[slice]:
    """The stretches in which `flags` is true."""
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False))
    return [slice(start, stop) for start, stop in edges.reshape(-1, 2)]
