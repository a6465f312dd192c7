"""Do the optimiser's value and error hold? The answer for one absorber, in numbers and in sentences."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from hpcvp.absorber.fitting.checks import left_out_lines
from hpcvp.absorber.fitting.levenberg_marquardt import BestFit, minimise, objective
from hpcvp.absorber.model.components import CONSTANTS, Kind, Model, Parameter
from hpcvp.absorber.redundancy import unneeded_shares
from hpcvp.absorber.target import AbsorberTarget
from hpcvp.arrays import Floats, some_of
from hpcvp.results import absorber_data, statistics
from hpcvp.results.assembly import Findings, Sample
from hpcvp.results.blinding import WITHHELD_PHRASE
from hpcvp.results.folder import BEST_FIT
from hpcvp.results.text import symbol_of

BETTER_CHI2 = 1.0
POOR_FIT_SIGMAS = 3.0
UNNEEDED_SHARE = 0.2
REDUNDANCY_BUDGET = 2000  # draws × clouds
POLISHING_BUDGET = 2000  # starts × parameters


def deepest_minimum(target: AbsorberTarget, sample: Sample) -> Floats:
    """Run the optimiser from the best draw of each stretch of the chains, and on from the best of those."""
    likelihood = target.likelihood
    count = len(target.names)
    values = sample.log_likelihoods.ravel()
    stretches = np.array_split(np.arange(len(values)), min(max(POLISHING_BUDGET // count, 1), 24, count))
    highest = np.unravel_index([stretch[values[stretch].argmax()] for stretch in stretches], sample.raw.shape[:2])
    starts = [sample.best, *sample.raw[highest]]
    found = min((minimise(likelihood, x, 30, target.poll) for x in starts), key=lambda x: objective(likelihood, x))
    found = minimise(likelihood, found, max(30_000 // count, 30), target.poll)
    return found if objective(likelihood, found) < objective(likelihood, target.start) - 0.01 else target.start


def unneeded_clouds(target: AbsorberTarget, sample: Sample) -> dict[str, float]:
    """By the name of its redshift: the share of draws that do not need a cloud, if that is large."""
    most = int(np.clip(REDUNDANCY_BUDGET // max(len(target.clouds), 1), 12, 60))
    raw, labelled = some_of(sample.raw, most), some_of(sample.draws, most)
    shares = unneeded_shares(target.likelihood, target.clouds, raw, labelled)
    return {target.names[z]: share for z, share in shares.items() if share > UNNEEDED_SHARE}


def _far_above_the_minimum(target: AbsorberTarget, sample: Sample, best: Floats) -> tuple[str, ...]:
    """The run tests the chains against its best draw. The optimiser may get much deeper from there."""
    mean = sample.log_likelihoods.mean()
    deepest = target.log_likelihood(best)
    reason = (
        f"The chains lie {2 * (deepest - mean):.0f} in χ² above the best minimum found, which they may have missed. "
        "Start a new run from best_fit.toml."
    )
    return (reason,) if sample.converged and mean < target.lowest_plausible(deepest) else ()


def shape_sentence(label: str, row: dict[str, Any]) -> str:
    form = "close to Gaussian" if row["is_gaussian"] else "not Gaussian, so quote its intervals, not only its sd"
    return f"{label} is {form}. Its posterior is {row['width_ratio']:.2f} times as wide as the plain Hessian error."


def _constant_sentences(label: str, row: dict[str, Any], summary: dict[str, Any], converged: bool) -> Iterator[str]:
    if not summary["start_is_best_minimum"]:
        nearest = f"{row['best_fit'] - row['optimiser']:+.2f} from the nearest minimum's"
        yield f"At the better minimum {label} is {row['best_fit_shift']:+.2f} ppm {WITHHELD_PHRASE} ({nearest})."
    if converged:
        yield shape_sentence(label, row)
    if converged and summary["poor_fit"]:
        errors = f"{row['sd_scaled']:.3g} ppm; unscaled it is {row['sd']:.3g} ppm"
        yield f"Scaled as VPFIT would, the error of {label} is {errors}."


def _sentences(summary: dict[str, Any], converged: bool) -> list[str]:
    """A run that has not converged says only what its best fit shows."""
    if summary["start_is_best_minimum"]:
        sentences = [f"The starting fit lies in the best minimum found{'' if converged else ' so far'}."]
    else:
        sentences = [
            "The starting fit is not in the best minimum: elsewhere χ² is lower by "
            f"{summary['optimiser_chi2'] - summary['best_chi2']:.1f} than in the minimum nearest the start. "
            "That fit is in best_fit.toml."
        ]
    if summary["poor_fit"]:
        sentences.append(
            f"χ²/ndf is {summary['reduced_chi2']:.2f}, well above 1: the model or the pixel errors are inadequate."
        )
    if converged and summary["unneeded_components"]:
        sentences.append(f"The data do not require the components at {', '.join(summary['unneeded_components'])}.")
    return sentences


def fit_summary(target: AbsorberTarget, fit: BestFit, best: Floats) -> dict[str, Any]:
    """The written model's χ²: at its start, at the nearest minimum `fit`, and at the best one known."""
    likelihood = target.likelihood
    model = target.model
    start_chi2 = likelihood.chi2(target.written)
    best_chi2 = likelihood.chi2(best)
    ndf = likelihood.degrees_of_freedom
    return {
        "kind": "absorber",
        "name": model.name,
        "simulated": model.simulation is not None,
        "redshift": model.reference_z,
        "pixels": likelihood.pixel_count,
        "free_parameters": len(target.names),
        "start_chi2": start_chi2,
        "optimiser_chi2": fit.chi2,
        "best_chi2": best_chi2,
        "delta_chi2": start_chi2 - best_chi2,
        "start_is_best_minimum": objective(likelihood, fit.x) - objective(likelihood, best) < BETTER_CHI2,
        "reduced_chi2": best_chi2 / ndf,
        "poor_fit": best_chi2 > ndf + POOR_FIT_SIGMAS * math.sqrt(2 * ndf),
        "atomic_data": model.atomic.origin,
        "warnings": list(model.warnings),
    }


def optimiser_rows(target: AbsorberTarget, fit: BestFit, best: Floats) -> dict[str, dict[str, Any]]:
    """What the summary says of each written parameter, beside its posterior."""
    columns = {
        "start": target.to_users(target.written),
        "optimiser": target.to_users(fit.x),
        "best_fit": target.to_users(best),
        "optimiser_error": fit.errors * target.likelihood.coordinates.gains(fit.x),
    }
    return {
        parameter.name: {key: column[i] for key, column in columns.items()} | {"kind": str(parameter.kind)}
        for i, parameter in enumerate(target.model.free)
    }


def constant_columns(
    row: dict[str, Any], posterior: dict[str, Any], draws: Floats, optimiser_scaling: float, posterior_scaling: float
) -> dict[str, Any]:
    """What a constant's row has besides. The scalings are VPFIT's √(χ²/ndf)."""
    return statistics.shape_of(draws, posterior["ess"]) | {
        "width_ratio": posterior["sd"] / row["optimiser_error"],
        "best_fit_shift": row["best_fit"] - row["start"],
        "optimiser_error_scaled": row["optimiser_error"] * optimiser_scaling,
        "sd_scaled": posterior["sd"] * posterior_scaling,
    }


def stated_priors(parameters: list[Parameter]) -> dict[str, Any]:
    gaussian = np.array([parameter.gaussian or (np.nan, np.nan) for parameter in parameters]).reshape(-1, 2)
    is_b = np.array([parameter.kind == Kind.B for parameter in parameters])
    return {"gaussian_mean": gaussian[:, 0], "gaussian_sd": gaussian[:, 1], "flat_in_log": is_b}


def provenance_of(model: Model) -> dict[str, Any]:
    return {
        "atomic_data": model.atomic.origin,
        "atomic_data_sha256": model.atomic.sha256,
        "inputs": [{"name": name, "sha256": digest} for name, digest in model.inputs.items()],
        "notes": list(model.notes),
    }


def interpret(target: AbsorberTarget, sample: Sample) -> Findings:
    model = target.model
    best = deepest_minimum(target, sample)
    objections = _far_above_the_minimum(target, sample, best)
    converged = sample.converged and not objections
    summary = fit_summary(target, target.fit, best)
    summary["unneeded_components"] = unneeded_clouds(target, sample)

    labelled = target.labelled_like(best[None], np.median(some_of(sample.draws, 1000), axis=0))[0]
    rows = optimiser_rows(target, target.fit, labelled)
    sentences = _sentences(summary, converged)
    scalings = [
        math.sqrt(summary[key] / target.likelihood.degrees_of_freedom) for key in ("optimiser_chi2", "best_chi2")
    ]
    for i, (name, row) in enumerate(rows.items()):
        if row["kind"] in CONSTANTS:
            posterior = sample.parameters[name]
            row |= constant_columns(row, posterior, sample.draws[..., i], *scalings)
            sentences += _constant_sentences(symbol_of(name, row), row | posterior, summary, converged)
    summary["findings"] = sentences + left_out_lines(target.likelihood)[:5]

    data = absorber_data.with_posterior(target.likelihood, best, labelled, sample)
    models = {BEST_FIT: model.with_free_values(target.to_users(best))}
    return Findings(summary, rows, data, provenance_of(model), stated_priors(model.free), models, objections)
