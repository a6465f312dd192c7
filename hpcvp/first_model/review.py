"""Faults that show only against a fitted model. One is mended at a time, since a bad line spoils the others' fit.

The model has too few clouds, so a residual is a fault only if no better model of the absorber could remove it.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np
from scipy.ndimage import median_filter

from hpcvp.arrays import Floats
from hpcvp.first_model.blends import BLEND, SPIKE
from hpcvp.first_model.candidates import Candidate, Mask
from hpcvp.first_model.displacement import Displacements
from hpcvp.first_model.draft import Draft, Fitter, Residuals
from hpcvp.first_model.screening import Selection
from hpcvp.first_model.stack import runs, smoothed

FEATURE_SIGMAS = {SPIKE: 5.0, BLEND: 4.5}  # by chance, in about one absorber in a thousand
MISFIT_SIGMAS, SHIFT_SIGMAS = 4.0, 4.0
EDGE_SIGMAS = 2.0  # where a blend ends
MISFIT_RATIO = 1.6  # pipelines' errors differ along a spectrum by nearly this much in χ²
DEPTH_DOUBT = 0.015  # of a line's depth: unresolved structure and the instrument's true profile
LEVEL_DOUBT = 0.003  # what a straight continuum misses
LEAST_SHIFT_KMS = 0.3  # calibration alone moves lines by up to this


def _doubt(model: Floats) -> Floats:
    return np.asarray(np.hypot(LEVEL_DOUBT, DEPTH_DOUBT * (1 - model)))


def _tolerant(r: Residuals, noise: float) -> Residuals:
    """With errors that hold the true noise and what a rough model cannot know."""
    error = np.hypot(noise * r.error, _doubt(r.model))
    return replace(r, sigmas=r.sigmas * r.error / error, error=error)


def _worst_spike(candidate: Candidate, r: Residuals) -> tuple[float, Mask]:
    """A pixel that stands out from the model and from its neighbours, as no line can."""
    sigmas = _tolerant(r, candidate.noise).sigmas
    alone = np.minimum(np.abs(sigmas), np.abs(sigmas - median_filter(sigmas, 5, mode="mirror")))
    at = int(alone.argmax())
    margin = candidate.observation.element_kms / 2
    return alone[at], Mask(r.velocity_kms[at] - margin, r.velocity_kms[at] + margin, SPIKE)


def _excess_depth(candidate: Candidate, r: Residuals, grid: Floats, width_kms: float) -> tuple[Floats, Floats, Floats]:
    """On `grid`: absorption beyond the model's, its error, and how much a unit of further column would add."""
    excess, error = smoothed(grid, r.velocity_kms, -r.sigmas * r.error, candidate.noise * r.error, width_kms)
    model = smoothed(grid, r.velocity_kms, r.model, r.error, width_kms)[0]
    return excess, np.hypot(error, _doubt(model)), candidate.strength * np.maximum(model, 0.0)


def _worst_blend(
    candidate: Candidate, residuals: Mapping[Candidate, Residuals], width_kms: float
) -> tuple[float, Mask]:
    """Absorption that the ion's other transitions do not share. With no other, it may always be the ion's own."""
    grid = residuals[candidate].velocity_kms
    signal = np.zeros_like(grid)
    weight = np.full_like(grid, 1e-30)
    for other, r in residuals.items():
        if other.ion == candidate.ion and other.transition is not candidate.transition:
            excess, error, response = _excess_depth(other, r, grid, width_kms)
            signal += response * excess / error**2
            weight += (response / error) ** 2
    excess, error, response = _excess_depth(candidate, residuals[candidate], grid, width_kms)
    unshared = (excess - response * signal / weight) / np.sqrt(error**2 + response**2 / weight)
    sigmas = np.where(excess > error, unshared, 0.0)  # the fit takes up part of a blend, but never all
    at = int(sigmas.argmax())
    run = next(run for run in runs(sigmas >= min(sigmas[at], EDGE_SIGMAS)) if run.start <= at < run.stop)
    return sigmas[at], Mask(grid[run][0] - width_kms / 2, grid[run][-1] + width_kms / 2, BLEND)


def _features(residuals: Mapping[Candidate, Residuals], width_kms: float) -> Iterator[tuple[float, Candidate, Mask]]:
    for candidate, r in residuals.items():
        for sigmas, mask in (_worst_spike(candidate, r), _worst_blend(candidate, residuals, width_kms)):
            yield sigmas, candidate, mask


def _mask_a_feature(selection: Selection, residuals: Mapping[Candidate, Residuals], usual: float) -> bool:
    features = sorted(_features(residuals, selection.request.element_kms), key=lambda feature: -feature[0])
    for sigmas, candidate, mask in features:
        if sigmas < FEATURE_SIGMAS[mask.reason] * usual**0.5:
            continue
        if candidate.kept and mask.reason != SPIKE:
            candidate.reject(f"{mask.reason} near {(mask.lo_kms + mask.hi_kms) / 2:.0f} km/s")
            continue
        candidate.masks.append(mask)
        selection.reject_if_spoilt(candidate)
        return True
    return False


def _reject_a_misfit(mean_squares: Mapping[Candidate, float], counts: Mapping[Candidate, int], usual: float) -> bool:
    for candidate, mean_square in sorted(mean_squares.items(), key=lambda item: -item[1]):
        scatter = candidate.noise * (2 / counts[candidate]) ** 0.5
        if mean_square / usual > max(MISFIT_RATIO, 1 + MISFIT_SIGMAS * scatter):
            candidate.reject(f"fits badly, with χ² of {mean_square:.1f} per pixel")
            if candidate.left_out:
                return True
    return False


def _reject_a_displaced(fitter: Fitter, draft: Draft) -> bool:
    shifts_kms, errors_kms = Displacements(fitter, draft).singly()
    worst = int(np.argmax(np.abs(shifts_kms / errors_kms)))
    candidate = fitter.candidates[worst]
    shift = shifts_kms[worst]
    error = errors_kms[worst]
    if abs(shift) > max(SHIFT_SIGMAS * error, LEAST_SHIFT_KMS):
        candidate.reject(f"lies {shift:+.2f} ± {error:.2f} km/s from where the others put it")
    return bool(candidate.left_out)


def mend_one(selection: Selection, fitter: Fitter, draft: Draft) -> bool:
    """Mask the worst feature, or else leave out the transition that disagrees most. False if nothing changed."""
    residuals = draft.residuals(fitter.candidates)
    mean_squares = {c: float(np.mean(_tolerant(r, c.noise).sigmas ** 2)) for c, r in residuals.items()}
    counts = {candidate: len(r.sigmas) for candidate, r in residuals.items()}
    # Where all fit badly, the fault lies with the resolution or the errors and no transition is to blame.
    usual = max(float(np.median(list(mean_squares.values()))), 1.0)
    return (
        _mask_a_feature(selection, residuals, usual)
        or _reject_a_misfit(mean_squares, counts, usual)
        or _reject_a_displaced(fitter, draft)
    )
