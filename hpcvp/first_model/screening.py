"""The choice of transitions and of their range, from the pixels alone."""

from dataclasses import dataclass

import numpy as np

from hpcvp.absorber.model.spectrum import within
from hpcvp.arrays import Flags, Floats
from hpcvp.errors import InputError
from hpcvp.first_model import blends, extent, sky
from hpcvp.first_model.candidates import UNDETECTED, Candidate, covered, in_use
from hpcvp.first_model.request import Range, Request
from hpcvp.first_model.stack import MOST_LEVEL_ERROR, Profile, element_kms, profile_of

SURROUNDINGS_KMS = 150.0
STEPS_PER_ELEMENT = 3
DETECTED_SIGMAS = 5.0
MOST_NOISE = 1.6  # more than this is absorption
MOST_BLENDED_SHARE, MOST_MISSING_SHARE = 0.15, 0.4


@dataclass(frozen=True)
class Selection:
    request: Request
    candidates: list[Candidate]
    span_kms: Range
    grid: Floats
    shape: Floats  # the mean absorption on `grid`, and 0 outside the span
    forest_limit_a: float
    noise: float  # scatter on the scale of a line, over what the errors predict

    def reject_if_spoilt(self, candidate: Candidate) -> None:
        """A blend's wings reach beyond its mask, and there they would move the lines."""
        blended = within(self.grid, [(m.lo_kms, m.hi_kms) for m in candidate.masks if m.reason != blends.SPIKE])
        missing = np.isinf(profile_of(candidate, self.request, self.grid).error)
        inside = within(self.grid, [self.span_kms]) & ~within(self.grid, self.request.masks_kms)
        if np.count_nonzero(inside & ~missing) < 3:
            candidate.left_out = "it has no pixels in the range"  # which --keep cannot mend
        elif (
            self.shape[blended].sum() > MOST_BLENDED_SHARE * self.shape.sum()
            or blended[inside].mean() > MOST_MISSING_SHARE
        ):
            candidate.reject("blended, or at odds with the other transitions")
        elif missing[inside].mean() > MOST_MISSING_SHARE:
            candidate.reject("too many of its pixels are missing or masked")


def require_enough(candidates: list[Candidate], request: Request) -> list[Candidate]:
    used = in_use(candidates)
    if len(used) >= 2:
        if any(c.chosen or c.ion in blends.LEEWAY for c in used):
            return used
        raise InputError(
            f"{request.where}: at z = {request.z}, none of {', '.join(blends.LEEWAY)} is both usable and detected, so "
            "any other lines are probably chance. Check --z, or name the transitions with --only."
        )
    reasons = [f"{c.name} ({c.left_out})" for c in candidates if c.left_out not in ("", UNDETECTED)]
    first, last = request.spectrum.wavelength_a[[0, -1]]
    raise InputError(
        f"{request.where}: at z = {request.z}, {f'only {used[0].name}' if used else 'no transition'} can be used "
        f"between {first:.0f} and {last:.0f} Å, and it takes two to constrain a constant. "
        + (f"Left out: {'; '.join(reasons[:8])}{' and more' if len(reasons) > 8 else ''}. " if reasons else "")
        + "Check --z and the wavelength unit, or name transitions with --keep."
    )


def _is_clean(profile: Profile, clear: Flags) -> bool:
    """Whether there is enough of the surroundings to judge, and nothing but noise in them."""
    significance = profile.significance[clear & np.isfinite(profile.error)]
    return len(significance) > 100 and bool(np.mean(np.abs(significance) > 3) < 0.02)


def _noise(profiles: list[Profile], clear: Flags) -> float:
    """Resampling and ripples in the continuum make false lines likelier than the pixels' errors suggest."""
    samples = [profile.significance[clear & np.isfinite(profile.error)] for profile in profiles]
    scatters = [1.4826 * np.median(np.abs(s - np.median(s))) for s in samples if len(s) > 100]
    return float(np.clip(np.median(scatters), 1.0, MOST_NOISE)) if scatters else 1.0


def _detection(profile: Profile, shape: Floats, inside: Flags) -> float:
    """The significance of the absorber's shape in this transition, with the continuum free."""
    weight = np.where(inside, profile.error**-2.0, 0.0) / (
        1.5 * STEPS_PER_ELEMENT
    )  # neighbouring points share their noise
    best = 0.0
    for template in (shape, shape**3) if weight.any() else ():  # a weak line shows only the core
        centred = template - weight @ template / weight.sum()
        best = max(best, float(weight @ (centred * profile.depth) / np.sqrt(weight @ centred**2 + 1e-30)))
    return best


def screen(request: Request) -> Selection:
    lo, hi = request.velocity_kms or (-extent.REACH_KMS, extent.REACH_KMS)
    step = element_kms(request) / STEPS_PER_ELEMENT
    grid = np.arange(lo - SURROUNDINGS_KMS, hi + SURROUNDINGS_KMS, step)
    forest_limit_a = sky.forest_limit_a(request.spectrum, request.z, request.z_em)
    candidates = covered(request, request.velocity_kms or (-extent.SEARCH_KMS, extent.SEARCH_KMS), forest_limit_a)
    used = require_enough(candidates, request)
    for candidate in used:
        blends.mask_spikes(candidate, request, grid)
    raw = {candidate: profile_of(candidate, request, grid) for candidate in used}
    blends.mask_blends(raw, request, grid)
    profiles = {candidate: profile_of(candidate, request, grid) for candidate in used}

    absorbed = extent.confirmation(profiles) > extent.EDGE_SIGMAS
    clear = np.convolve(absorbed, np.ones(4 * STEPS_PER_ELEMENT + 1), "same") == 0
    for candidate in used:
        if not candidate.chosen and sky.in_telluric_band(candidate.centre_a) and not _is_clean(raw[candidate], clear):
            candidate.reject("in a telluric band")
    used = require_enough(candidates, request)
    profiles = {candidate: profiles[candidate] for candidate in used}
    noise = _noise(list(profiles.values()), clear)
    span = extent.velocity_range(profiles, noise, request, grid)
    if span is None:
        raise InputError(
            f"{request.where}: no absorption near z = {request.z} shows in two of the {len(used)} usable transitions "
            f"({', '.join(c.name for c in used[:4])}…). Check --z and --medium, or give the range with --velocity."
        )
    inside = within(grid, [span])
    depths = [np.where(profiles[c].significance > extent.EDGE_SIGMAS, profiles[c].depth, 0.0) for c in used]
    shape = np.where(inside & absorbed, np.mean(depths, axis=0), 0.0)
    extent.refuse_air(shape, request, grid)

    selection = Selection(request, candidates, span, grid, shape, forest_limit_a, noise)
    for candidate in used:
        candidate.masks = [mask for mask in candidate.masks if mask.hi_kms > span[0] and mask.lo_kms < span[1]]
        selection.reject_if_spoilt(candidate)
        if candidate.kept:
            candidate.masks = [mask for mask in candidate.masks if mask.reason == blends.SPIKE]
        if candidate.left_out:
            continue
        if _detection(profiles[candidate], shape / shape.max(), inside) < DETECTED_SIGMAS * noise:
            candidate.reject(UNDETECTED)
        elif raw[candidate].level > 1 + MOST_LEVEL_ERROR:
            candidate.reject(f"its continuum is at {raw[candidate].level:.2f}")
    require_enough(candidates, request)
    return selection
