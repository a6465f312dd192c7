"""Blends and spikes that show without a model.

A blend only adds absorption, so each transition puts a ceiling on the others. Within an ion, a weaker line is never
deeper than a stronger one, and a stronger one never exceeds a weaker one's optical depth times the ratio of their
strengths. Both hold under unresolved saturation too.
"""

from collections.abc import Mapping

import numpy as np

from hpcvp.arrays import Floats
from hpcvp.first_model.candidates import Candidate, Mask
from hpcvp.first_model.request import Request
from hpcvp.first_model.stack import Profile, element_kms, runs

# By how much another ion may exceed its typical ratio to each of these.
LEEWAY = {"MgII": 10.0, "SiII": 100.0, "AlII": 100.0, "FeII": 100.0}
BLEND_SIGMAS, SPIKE_SIGMAS = 4.0, 5.0
LEVEL_SLACK = 0.015  # of the continuum and the zero level
BLEND, SPIKE = "a blend", "a spike"


def _ceiling(candidate: Candidate, profiles: Mapping[Candidate, Profile]) -> Floats:
    ceiling = np.ones_like(profiles[candidate].depth)
    for other, profile in profiles.items():
        leeway = 1.0 if other.ion == candidate.ion else LEEWAY.get(other.ion)
        if other is candidate or leeway is None:
            continue
        most = np.clip(np.maximum(profile.depth, 0) + 2.5 * profile.error, 0, 1)
        # Room for the shift that is to be measured.
        most = np.max([most, np.roll(most, 1), np.roll(most, -1)], axis=0)
        ratio = max(leeway * candidate.strength / other.strength, 1.0)
        ceiling = np.minimum(ceiling, 1 - (1 - most) ** ratio)
    return ceiling


def mask_blends(profiles: Mapping[Candidate, Profile], request: Request, grid: Floats) -> None:
    margin = element_kms(request)
    for candidate, profile in profiles.items():
        excess = profile.depth - _ceiling(candidate, profiles)
        for run in runs(excess > 0):
            if np.any(excess[run] > BLEND_SIGMAS * profile.error[run] + LEVEL_SLACK):
                candidate.masks.append(Mask(grid[run][0] - margin, grid[run][-1] + margin, BLEND))


def mask_spikes(candidate: Candidate, request: Request, grid: Floats) -> None:
    """Cosmic rays and the remains of sky lines, where they rise above any continuum."""
    wavelength_a, flux, error = candidate.pixels(request, (grid[0], grid[-1]))
    velocity, margin = candidate.velocities_kms(wavelength_a), request.fwhm_kms / 2
    level = max(float(np.median(flux)), 1.0) if len(flux) else 1.0
    for run in runs(flux > level + SPIKE_SIGMAS * error + 2 * LEVEL_SLACK):
        candidate.masks.append(Mask(velocity[run][0] - margin, velocity[run][-1] + margin, SPIKE))
