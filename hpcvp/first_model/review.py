"""Faults that show only against a fitted model. One is mended at a time, since a bad line spoils the others' fit."""

import numpy as np

from hpcvp.absorber.fitting.levenberg_marquardt import describe_fit
from hpcvp.absorber.kernel import matrices
from hpcvp.absorber.kernel.likelihood import Likelihood
from hpcvp.absorber.model.components import Kind
from hpcvp.first_model.blends import SPIKE
from hpcvp.first_model.candidates import Candidate, Mask
from hpcvp.first_model.draft import Draft, Fitter, Residuals
from hpcvp.first_model.screening import Selection
from hpcvp.first_model.stack import element_kms, runs, smoothed

OUTLIER_SIGMAS, MISFIT_SIGMAS, SHIFT_SIGMAS = 5.0, 4.0, 4.0
MISFIT_RATIO = 1.6  # pipelines' errors differ along a spectrum by nearly this much in χ²


def _worst_feature(r: Residuals, element: float, noise: float) -> tuple[float, Mask]:
    """The most significant residual, of one pixel or of a resolution element."""
    velocity, ones = r.velocity_kms, np.ones_like(r.sigmas)
    mean, error = smoothed(velocity, velocity, r.sigmas, ones, element)
    wide = np.abs(mean / error) / noise
    if np.abs(r.sigmas).max() > wide.max():
        at = int(np.abs(r.sigmas).argmax())
        return abs(r.sigmas[at]), Mask(velocity[at] - element / 2, velocity[at] + element / 2, SPIKE)
    at = int(wide.argmax())
    run = next(run for run in runs(wide >= min(wide[at], 2.0)) if run.start <= at < run.stop)
    return wide[at], Mask(velocity[run][0] - element / 2, velocity[run][-1] + element / 2, "a residual feature")


def shifts(fitter: Fitter, draft: Draft) -> dict[Candidate, tuple[float, float]]:
    """The velocity by which each transition would move if it alone were freed, and its error, to first order."""
    likelihood = Likelihood(fitter.model(draft.clouds, draft.others, shifts=True))
    matrix = matrices.dense(describe_fit(likelihood, likelihood.start).proposal_precision)
    own = np.array([parameter.kind == Kind.SHIFT for parameter in likelihood.model.free])
    cross = matrix[np.ix_(~own, own)]
    precision = np.diag(matrix)[own] - (cross * np.linalg.solve(matrix[np.ix_(~own, ~own)], cross)).sum(axis=0)
    precision = np.maximum(precision, 1e-6)
    velocities = -likelihood.gradient(likelihood.start)[own] / 2 / precision
    return dict(zip(fitter.candidates, zip(velocities, precision**-0.5, strict=True), strict=True))


def mend_one(selection: Selection, fitter: Fitter, draft: Draft) -> bool:
    """Mask the worst feature, or else leave out the transition that disagrees most. False if nothing changed."""
    residuals = draft.residuals(fitter.candidates)
    mean_squares = {candidate: float(np.mean(r.sigmas**2)) for candidate, r in residuals.items()}
    # Where all fit badly, the fault lies with the resolution or the errors and no transition is to blame.
    usual = max(float(np.median(list(mean_squares.values()))), 1.0)

    features = {c: _worst_feature(r, element_kms(fitter.request), selection.noise) for c, r in residuals.items()}
    for candidate, (sigmas, mask) in sorted(features.items(), key=lambda item: -item[1][0]):
        if sigmas > OUTLIER_SIGMAS * usual**0.5:
            if candidate.kept and mask.reason != SPIKE:
                candidate.reject(f"{mask.reason} near {(mask.lo_kms + mask.hi_kms) / 2:.0f} km/s")
                continue
            candidate.masks.append(mask)
            selection.reject_if_spoilt(candidate)
            return True
    for candidate, mean_square in sorted(mean_squares.items(), key=lambda item: -item[1]):
        scatter = selection.noise * (2 / len(residuals[candidate].sigmas)) ** 0.5
        if mean_square / usual > max(MISFIT_RATIO, 1 + MISFIT_SIGMAS * scatter):
            candidate.reject(f"fits badly, with χ² of {mean_square:.1f} per pixel")
            if candidate.left_out:
                return True
    for candidate, (shift, error) in sorted(shifts(fitter, draft).items(), key=lambda i: -abs(i[1][0] / i[1][1])):
        if abs(shift) > SHIFT_SIGMAS * error * max(usual**0.5, selection.noise):
            candidate.reject(f"lies {shift:+.2f} ± {error:.2f} km/s from where the others put it")
            return bool(candidate.left_out)
    return False
