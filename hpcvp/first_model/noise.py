"""How much the continuum scatters on the scale of a line. Resampling and misstated errors both add to it."""

from collections.abc import Sequence

import numpy as np
from scipy.ndimage import binary_dilation, median_filter

from hpcvp.arrays import Flags, Floats
from hpcvp.first_model.candidates import Candidate
from hpcvp.first_model.request import Request
from hpcvp.first_model.stack import STEPS_PER_ELEMENT, Profile, profile_of

TREND_POINTS = 25 * STEPS_PER_ELEMENT  # slower changes than this are the continuum's
LEAST_POINTS = 100
LINE_SIGMAS, STRAY_SIGMAS = 4.0, 3.0
MOST_NOISE = 4.0  # more than this is absorption
MOST_STRAY_SHARE = 0.02
SD_PER_MEDIAN = 1.4826  # of the size of a Gaussian deviate


def _ripples(profile: Profile, clear: Flags) -> Floats:
    """The significance of the clear points, about their own slow trend."""
    usable = clear & np.isfinite(profile.error)
    depth = profile.depth[usable]
    return np.asarray((depth - median_filter(depth, TREND_POINTS, mode="mirror")) / profile.error[usable])


def _scatter(profiles: Sequence[Profile], most_sigmas: float) -> float:
    """Away from lines deeper than `most_sigmas`. The median over transitions ignores those that are crowded."""
    scatters = []
    for profile in profiles:
        lines = binary_dilation(profile.significance > most_sigmas, iterations=STEPS_PER_ELEMENT)
        ripples = _ripples(profile, ~lines)
        if len(ripples) > LEAST_POINTS:
            scatters.append(SD_PER_MEDIAN * np.median(np.abs(ripples)))
    return float(np.clip(np.median(scatters), 1.0, MOST_NOISE)) if scatters else 1.0


def measure(candidates: Sequence[Candidate], request: Request, grid: Floats) -> None:
    """Set each candidate's `noise` to that of its spectrum."""
    for observation in request.observations:
        own = [candidate for candidate in candidates if candidate.observation is observation]
        profiles = [profile_of(candidate, request, grid) for candidate in own]
        noise = MOST_NOISE
        for _ in range(3):
            noise = _scatter(profiles, LINE_SIGMAS * noise)
        for candidate in own:
            candidate.noise = noise


def is_clean(profile: Profile, clear: Flags) -> bool:
    """Whether there is enough of the surroundings to judge, and nothing but noise in them."""
    ripples = _ripples(profile, clear)
    return len(ripples) > LEAST_POINTS and bool(np.mean(np.abs(ripples) > STRAY_SIGMAS) < MOST_STRAY_SHARE)
