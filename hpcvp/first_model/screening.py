"""The choice of transitions and of their range, from the pixels alone."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import binary_dilation

from hpcvp.absorber.model.spectrum import within
from hpcvp.arrays import Flags, Floats
from hpcvp.errors import InputError
from hpcvp.first_model import blends, extent, noise, sky
from hpcvp.first_model.candidates import IN_FOREST, TYPICAL_COLUMNS, UNDETECTED, Candidate, covered, in_use
from hpcvp.first_model.request import Range, Request
from hpcvp.first_model.stack import MOST_LEVEL_ERROR, STEPS_PER_ELEMENT, Profile, profile_of, velocity_grid

SURROUNDINGS_KMS = 150.0
TELLURIC_TRACERS = 5  # among more, the bands' own lines would confirm each other everywhere
DETECTED_SIGMAS = 5.0
RARE_COLUMN = 0.01  # relative to Mg II
MOST_BLENDED_SHARE, MOST_MISSING_SHARE = 0.15, 0.4


@dataclass(frozen=True)
class Selection:
    request: Request
    candidates: list[Candidate]
    span_kms: Range
    grid: Floats
    shape: Floats  # the mean absorption on `grid`, and 0 outside the span
    forest_limit_a: float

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
    if len({candidate.transition for candidate in used}) >= 2:
        if any(c.chosen or c.ion in blends.LEEWAY for c in used):
            return used
        raise InputError(
            f"{request.where}: at z = {request.z}, none of {', '.join(blends.LEEWAY)} is both usable and detected, so "
            "any other lines are probably chance. Check --z, or name the transitions with --only."
        )
    reasons = [f"{c.label} ({c.left_out})" for c in candidates if c.left_out not in ("", UNDETECTED)]
    ends_a = [observation.spectrum.wavelength_a[[0, -1]] for observation in request.observations]
    guessed_forest = request.z_em is None and any(c.left_out == IN_FOREST for c in candidates)
    raise InputError(
        f"{request.where}: at z = {request.z}, {f'only {used[0].name}' if used else 'no transition'} can be used "
        f"between {np.min(ends_a):.0f} and {np.max(ends_a):.0f} Å, and it takes two to constrain a constant. "
        + (f"Left out: {'; '.join(reasons[:8])}{' and more' if len(reasons) > 8 else ''}. " if reasons else "")
        + ("If the forest ends sooner, give the quasar's redshift with --z-em. " if guessed_forest else "")
        + "Check --z and the wavelength unit, or name transitions with --keep."
    )


def _detection(profile: Profile, shape: Floats, inside: Flags) -> float:
    """The significance of the absorber's shape in this transition, with the continuum free."""
    points_per_datum = 1.5 * STEPS_PER_ELEMENT  # neighbouring points share their noise
    weight = np.where(inside, profile.error**-2.0, 0.0) / points_per_datum
    best = 0.0
    for template in (shape, shape**3) if weight.any() else ():  # a weak line shows only the core
        centred = template - weight @ template / weight.sum()
        best = max(best, float(weight @ (centred * profile.depth) / np.sqrt(weight @ centred**2 + 1e-30)))
    return best


def _reject_telluric(profiles: Mapping[Candidate, Profile]) -> None:
    """Leave out the transitions in a band that show anything but noise beside the absorber."""
    absorbed = extent.confirmation(extent.strongest(profiles, TELLURIC_TRACERS)) > extent.EDGE_SIGMAS
    clear = ~binary_dilation(absorbed, iterations=2 * STEPS_PER_ELEMENT)
    for candidate, profile in profiles.items():
        if not candidate.chosen and sky.in_telluric_band(candidate.centre_a) and not noise.is_clean(profile, clear):
            candidate.reject("in a telluric band")


def _locate(request: Request, expected_kms: Range, forest_limit_a: float) -> Selection:
    """The absorber's range and shape, with the masks and the telluric lines that show on the way."""
    middle = sum(expected_kms) / 2
    lo, hi = request.velocity_kms or (middle - extent.REACH_KMS, middle + extent.REACH_KMS)
    grid = velocity_grid(request, lo - SURROUNDINGS_KMS, hi + SURROUNDINGS_KMS)
    candidates = covered(request, expected_kms, forest_limit_a)
    used = require_enough(candidates, request)
    noise.measure(used, request, grid)
    for candidate in used:
        blends.mask_spikes(candidate, request, grid)
    profiles = {candidate: profile_of(candidate, request, grid) for candidate in used}
    _reject_telluric(profiles)
    used = require_enough(candidates, request)
    blends.mask_blends({candidate: profiles[candidate] for candidate in used}, request, grid)
    profiles = {candidate: profile_of(candidate, request, grid) for candidate in used}

    span = extent.velocity_range(profiles, request, grid)
    if span is None:
        raise InputError(
            f"{request.where}: no absorption near z = {request.z} shows in two of the {len(used)} usable transitions "
            f"({', '.join(c.label for c in used[:4])}…). Check --z and --medium, or give the range with --velocity."
        )
    absorbed = extent.confirmation(profiles) > extent.EDGE_SIGMAS
    shape = np.where(within(grid, [span]) & absorbed, extent.mean_depth(profiles.values()), 0.0)
    return Selection(request, candidates, span, grid, shape, forest_limit_a)


def _judge(candidate: Candidate, selection: Selection) -> None:
    """Leave it out if it is spoilt, too weak or wrongly normalised, and keep only the masks that it needs."""
    lo, hi = selection.span_kms
    profile = profile_of(candidate, selection.request, selection.grid)
    candidate.masks = [mask for mask in candidate.masks if mask.hi_kms > lo and mask.lo_kms < hi]
    selection.reject_if_spoilt(candidate)
    if candidate.kept:
        candidate.masks = [mask for mask in candidate.masks if mask.reason == blends.SPIKE]
    if candidate.left_out:
        return
    inside = within(selection.grid, [selection.span_kms])
    if _detection(profile, selection.shape / selection.shape.max(), inside) < DETECTED_SIGMAS:
        candidate.reject(UNDETECTED)
    elif profile.level > 1 + MOST_LEVEL_ERROR:
        candidate.reject(f"its continuum is at {profile.level:.2f}")


def _reject_unconfirmed(candidates: list[Candidate]) -> None:
    """A lesser line of a rare ion, with no other beside it, is far more often a blend or a ripple."""
    for candidate in in_use(candidates):
        kin = [c for c in candidates if c.ion == candidate.ion and c.transition is not candidate.transition]
        is_rare = TYPICAL_COLUMNS.get(candidate.ion, 1.0) < RARE_COLUMN
        is_lesser = any(other.strength > candidate.strength for other in kin)
        if is_rare and is_lesser and not candidate.chosen and not in_use(kin):
            candidate.reject("no other line of this rare ion confirms it")


def screen(request: Request) -> Selection:
    forest_limit_a = sky.forest_limit_a(request)
    selection = _locate(request, request.velocity_kms or (-extent.SEARCH_KMS, extent.SEARCH_KMS), forest_limit_a)
    if not request.velocity_kms:
        # Once more about the absorber itself, so that no choice depends on how well its redshift was given.
        selection = _locate(request, selection.span_kms, forest_limit_a)
    for candidate in in_use(selection.candidates):
        _judge(candidate, selection)
    _reject_unconfirmed(selection.candidates)
    require_enough(selection.candidates, request)
    return selection
