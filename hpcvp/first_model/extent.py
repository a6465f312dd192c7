"""Where in velocity the absorber is."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from hpcvp.absorber.model.atomic_data import Transition
from hpcvp.absorber.model.spectrum import within
from hpcvp.arrays import Floats
from hpcvp.first_model.candidates import Candidate
from hpcvp.first_model.request import Range, Request
from hpcvp.first_model.stack import Profile, runs

SEARCH_KMS = 120.0  # from the given redshift
REACH_KMS = 350.0  # from the absorber's middle; the Mg II doublet is 770 km/s wide
DETACHED_KMS = 150.0  # absorption further than this from the rest is another absorber's
FOUND_SIGMAS, EDGE_SIGMAS = 4.5, 3.0
JOINED_SIGMAS = 3.5  # for a further part of an absorber that has been found
TRACERS = 3  # transitions that set the range; among dozens, ripples and blends would confirm each other
SHALLOWEST = 0.02  # continua ripple by a percent or two
MARGIN_ELEMENTS, LEAST_MARGIN_KMS = 3.5, 30.0  # of continuum on each side
GAP_ELEMENTS = 2.0  # of continuum, in which a range may end


def confirmation(profiles: Mapping[Candidate, Profile]) -> Floats:
    """The significance of the second-best transition, since absorption in one alone may be anything."""
    best: dict[Transition, Floats] = {}
    for candidate, profile in profiles.items():
        significance = np.where(profile.depth > SHALLOWEST, profile.significance, 0.0)
        best[candidate.transition] = np.maximum(significance, best.get(candidate.transition, 0.0))
    return np.sort(list(best.values()), axis=0)[-2]


def mean_depth(profiles: Iterable[Profile]) -> Floats:
    depths = [np.where(profile.significance > EDGE_SIGMAS, profile.depth, 0.0) for profile in profiles]
    return np.asarray(np.mean(depths, axis=0))


def strongest(profiles: Mapping[Candidate, Profile], count: int) -> dict[Candidate, Profile]:
    """The profiles of the `count` strongest transitions, in every spectrum."""
    ranked = sorted(profiles, key=lambda candidate: -candidate.strength)
    transitions = list(dict.fromkeys(candidate.transition for candidate in ranked))[:count]
    return {candidate: profiles[candidate] for candidate in ranked if candidate.transition in transitions}


def _groups(confirmed: Floats, grid: Floats, gap_kms: float) -> list[slice]:
    """Stretches of absorption with continuum between them."""
    groups: list[slice] = []
    for run in runs((confirmed > EDGE_SIGMAS) & (np.abs(grid - grid.mean()) < REACH_KMS)):
        if groups and grid[run.start] - grid[groups[-1].stop - 1] < gap_kms:
            groups[-1] = slice(groups[-1].start, run.stop)
        else:
            groups.append(run)
    return [group for group in groups if confirmed[group].max() > JOINED_SIGMAS]


def _chain(ends: Sequence[Range], own: Sequence[bool], main: int) -> tuple[int, int]:
    """The first and the last of the absorber's own groups that the main one reaches in short steps."""
    first = last = main
    for k in range(main + 1, len(ends)):
        if own[k] and ends[k][0] - ends[last][1] < DETACHED_KMS:
            last = k
    for k in reversed(range(main)):
        if own[k] and ends[first][0] - ends[k][1] < DETACHED_KMS:
            first = k
    return first, last


def velocity_range(profiles: Mapping[Candidate, Profile], request: Request, grid: Floats) -> Range | None:
    """All the absorption that hangs together with the strongest near the given redshift, and some continuum."""
    searched = within(grid, [request.velocity_kms or (-SEARCH_KMS, SEARCH_KMS)])
    confirmed = np.where(searched, confirmation(profiles), 0.0)
    peak = int(confirmed.argmax())
    if confirmed[peak] < FOUND_SIGMAS:
        return None
    if request.velocity_kms:
        return request.velocity_kms
    showing = {c: profile for c, profile in profiles.items() if profile.significance[peak] >= FOUND_SIGMAS}
    tracers = strongest(showing, TRACERS)
    groups = _groups(confirmation(tracers), grid, GAP_ELEMENTS * request.element_kms)
    if not groups:
        return None
    ends = [(float(grid[group][0]), float(grid[group][-1])) for group in groups]
    main = int(np.argmin([max(lo - grid[peak], grid[peak] - hi) for lo, hi in ends]))
    # Two blends can coincide, but the absorber's own parts show in its strongest transition.
    shown = np.max([profile.significance for profile in strongest(tracers, 1).values()], axis=0)
    first, last = _chain(ends, [bool(shown[group].max() > EDGE_SIGMAS) for group in groups], main)

    margin = max(MARGIN_ELEMENTS * request.element_kms, LEAST_MARGIN_KMS)
    lo, hi = ends[first][0] - margin, ends[last][1] + margin
    if first > 0:
        lo = max(lo, (ends[first - 1][1] + ends[first][0]) / 2)
    if last + 1 < len(ends):
        hi = min(hi, (ends[last][1] + ends[last + 1][0]) / 2)
    return round(lo, 2), round(hi, 2)
