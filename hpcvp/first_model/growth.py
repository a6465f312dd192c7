"""Adding and removing clouds while the information criterion improves."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from math import log10

import numpy as np

from hpcvp.arrays import Floats
from hpcvp.first_model.candidates import Candidate
from hpcvp.first_model.draft import Cloud, Draft, Fitter, Residuals

TRIAL_ITERATIONS, FULL_ITERATIONS = 25, 150
WIDTHS = (0.5, 1.2, 2.5)  # of a new cloud, in resolution elements
PEAKS, SPLITS = 3, 4  # of each kind of trial in a step
CLEAR_GAIN = 30.0  # a trial that gains this much is taken without trying the rest


def _new_clouds(fitter: Fitter, residuals: Mapping[Candidate, Residuals]) -> list[Cloud]:
    """Clouds at the peaks of a filter matched to weak absorption, the best first."""
    element = fitter.element_kms
    grid = np.arange(*fitter.span_kms, element / 3)
    found: list[tuple[float, Cloud]] = []
    for b_kms in element * np.array(WIDTHS):
        signal, weight = np.zeros((2, len(fitter.ions), len(grid)))
        for candidate, r in residuals.items():
            width = np.hypot(b_kms, 0.6 * candidate.observation.fwhm_kms)
            tau = 1e12 * candidate.transition.strength / width
            response = tau * np.exp(-(((grid[:, None] - r.velocity_kms) / width) ** 2)) * r.model / r.error
            signal[fitter.ions.index(candidate.ion)] -= response @ r.sigmas
            weight[fitter.ions.index(candidate.ion)] += (response**2).sum(axis=1)
        weight += 1e-6
        gains = (np.maximum(signal, 0) ** 2 / weight).sum(axis=0)
        # No fainter than the noise, where the optimiser could not feel it.
        log_n = np.minimum(12 + np.log10(np.maximum(signal / weight, weight**-0.5)), 15.0)
        for i in np.flatnonzero((gains > np.roll(gains, 1)) & (gains >= np.roll(gains, -1))):
            found.append((gains[i], Cloud(grid[i], b_kms, dict(zip(fitter.ions, log_n[:, i], strict=True)))))
    clouds: list[Cloud] = []
    for _, cloud in sorted(found, key=lambda pair: -pair[0]):
        if all(abs(cloud.v_kms - other.v_kms) > element for other in clouds):
            clouds.append(cloud)
    return clouds[:PEAKS]


def _part(cloud: Cloud, share: float, offset: float, width: float) -> Cloud:
    log_n = {ion: value + log10(share) for ion, value in cloud.log_n.items()}
    return replace(cloud, v_kms=cloud.v_kms + offset * cloud.b_kms, b_kms=width * cloud.b_kms, log_n=log_n)


def _nearby_misfit(cloud: Cloud, residuals: Mapping[Candidate, Residuals], element: float) -> float:
    def excess(r: Residuals) -> Floats:
        return (r.sigmas**2 - 0.7) * (1 - r.model) * (np.abs(r.velocity_kms - cloud.v_kms) < cloud.b_kms + element)

    return float(sum(excess(r).sum() for r in residuals.values()))


def _larger(fitter: Fitter, draft: Draft) -> Iterator[Sequence[Cloud]]:
    residuals = draft.residuals(fitter.candidates)
    element = fitter.element_kms
    for cloud in _new_clouds(fitter, residuals):
        yield (*draft.clouds, cloud)
    for cloud in sorted(draft.clouds, key=lambda cloud: -_nearby_misfit(cloud, residuals, element))[:SPLITS]:
        rest = [other for other in draft.clouds if other is not cloud]
        yield (*rest, _part(cloud, 0.5, -0.5, 0.7), _part(cloud, 0.5, 0.5, 0.7))
        yield (*rest, _part(cloud, 0.6, 0.0, 0.6), _part(cloud, 0.4, 0.0, 1.4))


def first_draft(fitter: Fitter) -> Draft:
    bare = {}
    for candidate in fitter.candidates:
        wavelength_a, flux, error = candidate.pixels(fitter.request, fitter.span_kms)
        bare[candidate] = Residuals(candidate.velocities_kms(wavelength_a), (flux - 1) / error, error, flux * 0 + 1)
    middle = Cloud(sum(fitter.span_kms) / 2, fitter.element_kms, dict.fromkeys(fitter.ions, 12.0))
    return fitter.fit(_new_clouds(fitter, bare)[:1] or [middle], {}, TRIAL_ITERATIONS)


def _revived(fitter: Fitter, draft: Draft) -> Mapping[str, float]:
    """While clouds are missing, the constant stands in for them. Such a value is no start for the next fit."""
    return {name: value for name, value in draft.others.items() if draft.misfit < 3 or name != fitter.constant}


def grown(fitter: Fitter, draft: Draft) -> Draft:
    while len(draft.clouds) < fitter.request.max_components:
        trials = []
        for clouds in _larger(fitter, draft):
            trials.append(fitter.fit(clouds, _revived(fitter, draft), TRIAL_ITERATIONS))
            if trials[-1].criterion < draft.criterion - CLEAR_GAIN:
                break
        best = min(trials, key=lambda trial: trial.criterion)
        if best.criterion > draft.criterion - CLEAR_GAIN:  # a close call needs both fits at their minima
            draft, best = (fitter.fit(d.clouds, d.others, FULL_ITERATIONS) for d in (draft, best))
        if best.criterion >= draft.criterion:
            break
        draft = best
    return draft


def pruned(fitter: Fitter, draft: Draft) -> Draft:
    """Later clouds, and masks, can make an earlier cloud needless."""
    for k in reversed(range(len(draft.clouds))):
        if len(draft.clouds) > 1:
            trial = fitter.fit(draft.clouds[:k] + draft.clouds[k + 1 :], draft.others, TRIAL_ITERATIONS)
            draft = min(draft, trial, key=lambda fit: fit.criterion)
    return fitter.fit(draft.clouds, draft.others, FULL_ITERATIONS)
