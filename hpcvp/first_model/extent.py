"""Where in velocity the absorber is."""

from collections.abc import Mapping

import numpy as np

from hpcvp.absorber.model.spectrum import within
from hpcvp.arrays import Floats
from hpcvp.errors import InputError
from hpcvp.first_model.candidates import Candidate
from hpcvp.first_model.request import Range, Request
from hpcvp.first_model.stack import Profile, element_kms, runs

SEARCH_KMS = 120.0  # from the given redshift
REACH_KMS = 350.0  # the Mg II doublet is 770 km/s wide
FOUND_SIGMAS, EDGE_SIGMAS = 4.5, 3.0
SHALLOWEST, USEFUL_DEPTH = 0.02, 0.04  # continua ripple by a percent or two
MARGIN_ELEMENTS = 3.5  # of continuum on each side
GAP_ELEMENTS = 2.0  # of continuum, in which a range may end
AIR_KMS = (-100.0, -68.0)


def _significance(profile: Profile, shallowest: float = SHALLOWEST) -> Floats:
    return np.where(profile.depth > shallowest, profile.significance, 0.0)


def confirmation(profiles: Mapping[Candidate, Profile]) -> Floats:
    """The significance of the second-best transition, since absorption in one alone may be anything."""
    return np.sort([_significance(profile) for profile in profiles.values()], axis=0)[-2]


def _second_ion(profiles: Mapping[Candidate, Profile]) -> Floats:
    """The significance of the second-best ion, or transition if there is one ion. The constant is measured there."""
    ions = {candidate.ion for candidate in profiles}
    best = [
        np.max([_significance(p, USEFUL_DEPTH) for c, p in profiles.items() if c.ion == ion], axis=0) for ion in ions
    ]
    return np.sort(best, axis=0)[-2] if len(ions) > 1 else confirmation(profiles)


def _groups(confirmed: Floats, grid: Floats, gap_kms: float) -> list[slice]:
    """Stretches of absorption with continuum between them."""
    groups: list[slice] = []
    for run in runs((confirmed > EDGE_SIGMAS) & (np.abs(grid) < REACH_KMS)):
        if groups and grid[run.start] - grid[groups[-1].stop - 1] < gap_kms:
            groups[-1] = slice(groups[-1].start, run.stop)
        else:
            groups.append(run)
    return [group for group in groups if confirmed[group].max() > FOUND_SIGMAS]


def velocity_range(profiles: Mapping[Candidate, Profile], noise: float, request: Request, grid: Floats) -> Range | None:
    """The absorption near the given redshift. Outliers seen in one ion alone would add parameters and nothing else."""
    confirmed, element = confirmation(profiles) / noise, element_kms(request)
    if request.velocity_kms:
        return request.velocity_kms if np.any(confirmed[within(grid, [request.velocity_kms])] > FOUND_SIGMAS) else None
    groups = _groups(confirmed, grid, GAP_ELEMENTS * element)
    near = [confirmed[group][np.abs(grid[group]) < SEARCH_KMS].max(initial=0) for group in groups]
    if not any(near):
        return None
    ends = [(grid[group][0], grid[group][-1]) for group in groups]
    second_ion = _second_ion(profiles) / noise
    useful = [k for k, group in enumerate(groups) if second_ion[group].max() > FOUND_SIGMAS]
    first = last = int(np.argmax(near))
    for k in useful:
        last = k if k > last and ends[k][0] - ends[last][1] < SEARCH_KMS else last
    for k in reversed(useful):
        first = k if k < first and ends[first][0] - ends[k][1] < SEARCH_KMS else first
    lo, hi = ends[first][0] - MARGIN_ELEMENTS * element, ends[last][1] + MARGIN_ELEMENTS * element
    if first > 0:
        lo = max(lo, (ends[first - 1][1] + ends[first][0]) / 2)
    if last + 1 < len(ends):
        hi = min(hi, (ends[last][1] + ends[last + 1][0]) / 2)
    return float(round(lo)), float(round(hi))


def refuse_air(shape: Floats, request: Request, grid: Floats) -> None:
    """Components fitted at the wrong place would hide air wavelengths from every later check."""
    peak_kms, mean_kms = grid[shape.argmax()], shape @ grid / shape.sum()
    if "medium" not in request.spectrum.options and any(AIR_KMS[0] < v < AIR_KMS[1] for v in (peak_kms, mean_kms)):
        raise InputError(
            f"{request.where}: its lines lie about 83 km/s to the blue of z = {request.z}, as if its wavelengths were "
            "in air, which would give a wrong Δα/α. Say which they are, with --medium air or --medium vacuum."
        )
