"""Blends and spikes that show without a model.

A blend only adds absorption, so each transition puts a ceiling on the others. Within an ion, a weaker line is never
deeper than a stronger one, and a stronger one never exceeds a weaker one's optical depth times the ratio of their
strengths. Both hold under unresolved saturation too. The absorber's own lines are no blends of each other, since
the model holds them all.
"""

from collections.abc import Mapping
from itertools import permutations

import numpy as np

from hpcvp.absorber.model.atomic_data import C_KMS
from hpcvp.arrays import Floats
from hpcvp.first_model.candidates import Candidate, Mask
from hpcvp.first_model.extent import FOUND_SIGMAS, confirmation
from hpcvp.first_model.request import Request
from hpcvp.first_model.stack import Profile, runs

# By how much another ion may exceed its typical ratio to each of these.
LEEWAY = {"MgII": 20.0, "SiII": 30.0, "AlII": 30.0, "FeII": 100.0}
BLEND_SIGMAS, SPIKE_SIGMAS = 4.0, 5.0
SAME_ION_SIGMAS = 3.5  # a ceiling from a weak line magnifies its noise, and hundreds of points are tested
OTHER_ION_SIGMAS = 2.0  # there the leeway is the margin
PARTNER_RATIO = 4.0  # of strengths
LEVEL_SLACK = 0.015  # of the continuum and the zero level
BLEND, SPIKE = "a blend", "a spike"


def _deepest(profile: Profile, sigmas: float, slack: float) -> Floats:
    """The most that the true depth can be, with room for the shift that is to be measured."""
    most = np.clip(np.maximum(profile.depth, 0) + sigmas * profile.error + slack, 0, 1)
    most[~profile.whole] = 1.0
    return np.asarray(np.max([most, np.roll(most, 1), np.roll(most, -1)], axis=0))


def _witnesses(profiles: Mapping[Candidate, Profile]) -> set[str]:
    """The common ions that this absorber has. One that it lacks altogether says nothing of the others."""
    peak = confirmation(profiles).argmax()
    return {c.ion for c, profile in profiles.items() if c.ion in LEEWAY and profile.significance[peak] > FOUND_SIGMAS}


def _has_partner(candidate: Candidate, profiles: Mapping[Candidate, Profile]) -> bool:
    """Whether it is of a common ion that checks it well, which is surer than any typical ratio."""
    others = (c for c in profiles if c.ion == candidate.ion and c.transition is not candidate.transition)
    return candidate.ion in LEEWAY and any(PARTNER_RATIO * other.strength > candidate.strength for other in others)


def _least_flux(profiles: Mapping[Candidate, Profile]) -> dict[Candidate, Floats]:
    """What each transition must transmit, by the evidence of the others."""
    witnesses = _witnesses(profiles)
    alone = {candidate for candidate in profiles if not _has_partner(candidate, profiles)}
    for_same_ion = {c: _deepest(profile, SAME_ION_SIGMAS, LEVEL_SLACK) for c, profile in profiles.items()}
    for_other_ions = {c: _deepest(profile, OTHER_ION_SIGMAS, 0.0) for c, profile in profiles.items()}
    least = {candidate: np.zeros_like(profile.depth) for candidate, profile in profiles.items()}
    for candidate, other in permutations(profiles, 2):
        if other.ion == candidate.ion:
            deepest = for_same_ion[other]
            leeway = 1.0
        elif other.ion in witnesses and candidate in alone:
            deepest = for_other_ions[other]
            leeway = LEEWAY[other.ion]
        else:
            continue
        ratio = max(leeway * candidate.strength / other.strength, 1.0)
        least[candidate] = np.maximum(least[candidate], (1 - deepest) ** ratio)
    return least


def _ceiling(candidate: Candidate, least_flux: Mapping[Candidate, Floats], grid: Floats) -> Floats:
    """The depth that the absorber may have here, in this transition and in those that fall beside it."""
    wavelength_a = candidate.centre_a * (1 + grid / C_KMS)
    flux = np.ones_like(grid)
    for other, its_flux in least_flux.items():
        if other.observation is candidate.observation:
            flux *= np.interp(other.velocities_kms(wavelength_a), grid, its_flux, left=1.0, right=1.0)
    return 1 - flux


def mask_blends(profiles: Mapping[Candidate, Profile], request: Request, grid: Floats) -> None:
    margin = request.element_kms
    least_flux = _least_flux(profiles)
    for candidate, profile in profiles.items():
        excess = profile.depth - _ceiling(candidate, least_flux, grid)
        certain = profile.whole & (excess > BLEND_SIGMAS * profile.error + LEVEL_SLACK)
        for run in runs(excess > 0):
            if certain[run].any():
                candidate.masks.append(Mask(grid[run][0] - margin, grid[run][-1] + margin, BLEND))


def mask_spikes(candidate: Candidate, request: Request, grid: Floats) -> None:
    """Cosmic rays and the remains of sky lines, where they rise above any continuum."""
    wavelength_a, flux, error = candidate.pixels(request, (grid[0], grid[-1]))
    velocity = candidate.velocities_kms(wavelength_a)
    margin = candidate.observation.fwhm_kms / 2
    level = max(float(np.median(flux)), 1.0) if len(flux) else 1.0
    for run in runs(flux > level + SPIKE_SIGMAS * error + 2 * LEVEL_SLACK):
        candidate.masks.append(Mask(velocity[run][0] - margin, velocity[run][-1] + margin, SPIKE))
