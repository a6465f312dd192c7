"""What a marginalised run found, in numbers and in sentences, beside the optimiser's answer for the written model."""

import math
from dataclasses import asdict
from typing import Any

import numpy as np

from hpcvp.absorber.kernel.likelihood import Likelihood
from hpcvp.absorber.marginal import profiles, representative
from hpcvp.absorber.marginal.quantities import cloud_counts, noise_parameters
from hpcvp.absorber.marginal.target import MarginalTarget
from hpcvp.absorber.model.components import CONSTANTS, Model
from hpcvp.arrays import Floats, some_of
from hpcvp.results import absorber_data, absorber_findings
from hpcvp.results.assembly import Findings, Sample
from hpcvp.results.folder import BEST_FIT, REPRESENTATIVE
from hpcvp.results.hdf5 import Tree
from hpcvp.results.report.depth_profiles import depth_profiles
from hpcvp.results.text import symbol_of

NOTABLE_CONTINUUM, NOTABLE_SIGMAS = 0.02, 4.0
NOTABLE_NOISE = 0.1  # in the scale, or in the correlation
NOTABLE_SHIFT_SD = 1.0


def _absorbers(target: MarginalTarget, draws: Floats) -> list[Tree]:
    marginal = target.marginal
    counts = cloud_counts(marginal, draws)
    return [
        {
            "ions": absorber.ions,
            "z_limits": absorber.z_limits,
            "written_clouds_freed": len(absorber.plain_clouds),
            "components_kept": len(absorber.rows) - sum(map(len, absorber.plain_clouds)),
            "mean_clouds": counts[..., index].mean(),
            "most_clouds": counts[..., index].max(),
            "slots": population["stop_slot"] - population["first_slot"],
        }
        for index, (absorber, population) in enumerate(zip(marginal.absorbers, marginal.pool.populations, strict=True))
    ]


def _full_pools(absorbers: list[Tree]) -> tuple[str, ...]:
    return tuple(
        f"Absorber {number} filled all its {absorber['slots']} slots for clouds, which cuts off its posterior. "
        f"Start a new run from {REPRESENTATIVE}.toml, whose many clouds earn it more."
        for number, absorber in enumerate(absorbers, 1)
        if absorber["most_clouds"] >= absorber["slots"]
    )


def _structure_sentences(target: MarginalTarget, sample: Sample) -> list[str]:
    marginal = target.marginal
    low, median, high = np.quantile(sample.raw[..., marginal.detected], [0.16, 0.5, 0.84])
    freed = sum(len(absorber.plain_clouds) for absorber in marginal.absorbers)
    sentences = [
        f"Marginalised over the clouds, the continuum and the noise: {median:.0f} free clouds are detected "
        f"({low:.0f} to {high:.0f}), in place of {freed} written ones. Wavelength distortions and isotopic abundances "
        "are taken as the model has them, and are not in the error."
    ]
    if marginal.kept_rows:
        sentences.append(
            f"{marginal.kept_rows} component(s) are kept as written beside them, since they are interlopers or have "
            "fixed or tied values, limits or priors of their own. Free clouds can take column from them and from "
            "their sums, so quote an ion's total_log_n."
        )
    return sentences


def _continuum_sentences(model: Model, rows: dict[str, dict[str, Any]]) -> list[str]:
    levels = [rows[region.continuum] for region in model.regions if region.continuum in rows]
    offsets = [
        row["mean"] - 1 for row in levels if abs(row["mean"] - 1) > max(NOTABLE_CONTINUUM, NOTABLE_SIGMAS * row["sd"])
    ]
    if not offsets:
        return []
    worst = max(offsets, key=abs)
    return [
        f"The continuum is not at 1 in {len(offsets)} of {len(model.regions)} regions: the unabsorbed flux is up to "
        f"{abs(worst):.0%} too {'high' if worst > 0 else 'low'}. The result allows for that."
    ]


def _noise_sentences(target: MarginalTarget, sample: Sample) -> list[str]:
    means = [values.mean() for values in noise_parameters(target.marginal, sample.raw).values()]
    return [
        f"The noise{f' of spectrum {number}' if len(means) > 2 else ''} is {scale:.2f} times the stated errors, and "
        f"neighbouring pixels correlate by {correlation:.2f}. The result allows for that."
        for number, (scale, correlation) in enumerate(zip(means[0::2], means[1::2], strict=True), 1)
        if max(abs(scale - 1), abs(correlation)) > NOTABLE_NOISE
    ]


def _constant_sentences(label: str, row: dict[str, Any]) -> list[str]:
    sentences = [absorber_findings.shape_sentence(label, row)]
    shift = (row["optimiser"] - row["mean"]) / row["sd"]
    if abs(shift) > NOTABLE_SHIFT_SD:
        sentences.append(f"The optimiser's {label} for the written model is {abs(shift):.1f} sd from the posterior's.")
    return sentences


def _parameter_rows(target: MarginalTarget, sample: Sample) -> dict[str, dict[str, Any]]:
    """What the written model lacks has no optimiser's values."""
    written = absorber_findings.optimiser_rows(target.written, target.fit, target.fit.x)
    unwritten = dict.fromkeys(next(iter(written.values())))
    kinds = {parameter.name: parameter.kind for parameter in target.likelihood.model.free}
    rows = {name: written.get(name, unwritten) | {"kind": str(kinds.get(name, "noise"))} for name in sample.parameters}
    scaling = math.sqrt(target.fit.chi2 / target.written.likelihood.degrees_of_freedom)
    for name, row in rows.items():
        if row["kind"] in CONSTANTS:
            draws = sample.draws[..., target.names.index(name)]
            row |= absorber_findings.constant_columns(row, sample.parameters[name], draws, scaling, 1.0)
    return rows


def _profiles(target: MarginalTarget, draws: Floats) -> list[Tree]:
    marginal = target.marginal
    entries = []
    for index, absorber in enumerate(marginal.absorbers):
        profile = profiles.optical_depths(marginal, index, draws)
        entry: Tree = {
            "velocity_kms": profile.velocities_kms,
            "transitions": [transition.name for transition in profile.transitions],
            "tau_quantiles": np.quantile(profile.depths, absorber_data.BAND_QUANTILES, axis=0),
        }
        if constant := next((name for name in target.headline if name in absorber.constants.values()), None):
            edges, shares = profiles.constraint_shares(marginal, index, target.names.index(constant), draws, profile)
            entry |= {"constant": constant, "constraint_edges_kms": edges, "constraint_shares": shares}
        entries.append(entry)
    return entries


def interpret(target: MarginalTarget, sample: Sample) -> Findings:
    written = target.written
    absorbers = _absorbers(target, sample.raw)
    objections = _full_pools(absorbers)
    rows = _parameter_rows(target, sample)

    sentences = _structure_sentences(target, sample)
    if sample.converged and not objections:
        for name in (name for name in target.headline if name in rows):
            sentences += _constant_sentences(symbol_of(name, rows[name]), rows[name] | sample.parameters[name])
    sentences += _noise_sentences(target, sample) + _continuum_sentences(target.likelihood.model, sample.parameters)
    summary = absorber_findings.fit_summary(written, target.fit, target.fit.x)
    summary |= {"marginalised": True, "absorbers": absorbers, "findings": sentences}
    summary |= {"start_is_best_minimum": None, "unneeded_components": {}}  # a question for a run as written

    typical = representative.as_model(target, representative.typical_draw(target, sample.raw, sample.log_likelihoods))
    typical_likelihood = Likelihood(typical)
    band_draws = some_of(sample.raw, absorber_data.BAND_DRAWS)
    data = absorber_data.for_plots(typical_likelihood, typical_likelihood.start)
    data["components"] |= absorber_data.own_intervals(typical_likelihood, typical_likelihood.start[None])
    absorber_data.add_model_bands(data, target.likelihood, band_draws)
    data["profiles"] = _profiles(target, band_draws)
    if unseen := dict.fromkeys(ion for profile in depth_profiles(data) for ion in profile.partly_unseen_ions()):
        sentences.append(
            f"No line of {' or '.join(unseen)} is fitted over part of the absorber, so the total column there rests "
            "on the ratios elsewhere. Do not quote it."
        )

    named = target.likelihood.model.free[: target.marginal.named]
    priors = absorber_findings.stated_priors(named) | {"assumptions": asdict(target.assumptions)}
    models = {BEST_FIT: written.model.with_free_values(written.to_users(target.fit.x)), REPRESENTATIVE: typical}
    return Findings(summary, rows, data, absorber_findings.provenance_of(written.model), priors, models, objections)
