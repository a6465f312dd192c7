"""From the ensemble's final state to a result, for any target."""

import math
import platform
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

import numpy as np

from hpcvp import __version__
from hpcvp.arrays import Floats
from hpcvp.ensemble import root
from hpcvp.ensemble.state import RunState, StageRecord
from hpcvp.results import statistics
from hpcvp.results.hdf5 import FORMAT_VERSION, Result, Tree
from hpcvp.sampling.adaptation import unwrapped
from hpcvp.sampling.chain import DroppedBasin
from hpcvp.sampling.methods.base import Method
from hpcvp.sampling.move_log import COLUMNS
from hpcvp.sampling.target import Target

LIBRARIES = ("numpy", "scipy", "numba", "h5py", "mpi4py", "arviz-stats")


@dataclass(frozen=True)
class Sample:
    """The kept draws as coordinates (chain, draw, coordinate), with label switching undone."""

    draws: Floats
    raw: Floats  # as sampled, and so inside the prior
    log_likelihoods: Floats
    best: Floats  # the best coordinates of any stage
    parameters: dict[str, dict[str, Any]]  # statistics by name, in users' units
    converged: bool


@dataclass(frozen=True)
class Findings:
    """What one kind of target adds to a result."""

    summary: Tree  # holds at least `kind` and `name`; `findings` is a list of sentences
    parameters: dict[str, dict[str, Any]] = field(default_factory=dict)
    data: Tree = field(default_factory=dict)
    provenance: Tree = field(default_factory=dict)
    priors: Tree = field(default_factory=dict)
    models: dict[str, Any] = field(default_factory=dict)  # to write beside the result, by the stem of the file's name
    objections: tuple[str, ...] = ()  # reasons against convergence that the draws cannot show


def _stored_stage(record: StageRecord) -> Tree:
    return {
        "name": record.name,
        "steps": record.steps,
        "seconds": record.seconds,
        "acceptance": record.acceptance,
        "size": record.step_size,
        "replicas": record.replicas,
        "mean_chi2": -2 * record.mean_log_likelihoods,
        "autocorrelation_steps": record.autocorrelation_steps,
        "covariance": record.cholesky_t.T @ record.cholesky_t if len(record.cholesky_t) else None,
        "moves": {name: dict(zip(COLUMNS, table.T, strict=True)) for name, table in record.moves.items()},
    }


def _stage_line(stage: Tree, target: Target) -> Tree:
    monitored = np.array(target.names)[slice(None) if target.monitored is None else target.monitored]
    is_headline = np.isin(monitored, target.headline)
    lengths = stage["autocorrelation_steps"]
    return {name: stage[name] for name in ("name", "steps", "seconds", "acceptance", "size", "replicas")} | {
        "mean_chi2": stage["mean_chi2"].mean(),
        "longest_autocorrelation_steps": lengths.max(),
        "headline_autocorrelation_steps": (lengths[is_headline] if is_headline.any() else lengths).max(),
        "moves": {name: {key: move[key].sum() for key in COLUMNS} for name, move in stage["moves"].items()},
    }


def _dropped_basin_line(basin: DroppedBasin) -> Tree:
    """Only differences, which give nothing away in a blinded run."""
    return {
        "stage": basin.stage,
        "delta_chi2": 2 * basin.deficit,
        "log_weight": basin.log_weight,
        "shift_sd": basin.shift_sd,
        "settled": bool(basin.is_settled),
    }


def _search_findings(state: RunState, method: Method) -> Iterator[str]:
    extensions = [record for record in state.restarts if record.draws_kept]
    yield from (record.reason for record in state.restarts if not record.draws_kept)
    if extensions:
        yield extensions[-1].reason + (f" That happened {len(extensions)} times." if len(extensions) > 1 else "")
    tuning = method.target.tuning
    differing = [basin for basin in state.stage.dropped_basins if basin.shift_sd > tuning.distinct_shift_sd]
    if weights := [basin.log_weight for basin in differing if math.isfinite(basin.log_weight)]:
        yield (
            f"The search left {len(differing)} stretch(es) of draws that gave another result. The largest of their "
            f"estimated weights is {math.exp(min(max(weights), 50)):.0e} of the best basin's; see dropped_basins."
        )
    yield from method.findings(state.stage, root.pooled(state))


def _note_limits(target: Target, draws: Floats, parameters: dict[str, dict[str, Any]]) -> None:
    prior = target.density.prior
    reached = statistics.limits_reached(draws, *target.exchangeable.widest(prior.lower, prior.upper))
    by_name = {
        name: sides for name, sides, wraps in zip(target.names, reached, prior.periodic, strict=True) if not wraps
    }
    for name, row in parameters.items():
        row["limits_reached"] = by_name.get(name, [])


def _priors(target: Target, parameters: dict[str, dict[str, Any]]) -> Tree:
    reported = [index for index, name in enumerate(target.names) if name in parameters]
    return {
        "names": [target.names[index] for index in reported],
        "lower": target.to_users(target.density.prior.lower)[reported],
        "upper": target.to_users(target.density.prior.upper)[reported],
    }


def _provenance(state: RunState, method: Method, launch: Tree) -> Tree:
    return launch | {
        "written": datetime.now(UTC).isoformat(timespec="seconds"),
        "python": platform.python_version(),
        "versions": {"hpcvp": __version__} | {name: version(name) for name in LIBRARIES},
        "settings": method.settings.model_dump(),
        "tuning": method.tuning_record(),
        "fingerprint": state.identity,
    }


def assemble(
    state: RunState, method: Method, interpret: Callable[[Sample], Findings], launch: Tree
) -> tuple[Result, Findings]:
    """`launch` describes the ranks. χ² here is -2 × the log-likelihood, unless the target gives its own."""
    target = method.target
    verdict = root.final_verdict(state, method)
    raw, log_likelihoods = state.trace.kept(state.stage.burn_in)
    labelled = target.relabel(unwrapped(target.density, raw))
    draws = target.parameters(labelled)
    derived = target.derived(raw)
    parameters = statistics.describe(draws)
    derived_rows = statistics.describe(derived | {"chi2": derived.get("chi2", -2 * log_likelihoods)})
    best = root.best_so_far(state)
    findings = interpret(Sample(labelled, raw, log_likelihoods, best[:-1], parameters, verdict.converged))
    _note_limits(target, labelled, parameters)
    for name, row in parameters.items():
        row |= findings.parameters.get(name, {})

    stages = [_stored_stage(record) for record in (*state.history, root.stage_record(state, method))]
    varying = {name: row for name, row in derived_rows.items() if name != "chi2" and row["sd"] > 0}
    reasons = (*findings.objections, *verdict.reasons)
    summary = {
        "format_version": FORMAT_VERSION,
        "converged": not reasons,
        "reasons": reasons,
        "method": method.settings.method,
        "seed": method.settings.seed,
        "chains": len(raw),
        "draws_per_chain": raw.shape[1],
        "steps_per_draw": state.trace.stride * state.stage.steps_per_draw,
        "acceptance": stages[-1]["acceptance"],
        "seconds": state.seconds,
        "ranks": launch["ranks"],
        "headline": target.headline or target.names,
        "blinded": False,
        "simulated": False,
        "marginalised": False,
        "warnings": [],
        "start_chi2": -2 * target.first_best()[-1],
        "best_chi2": -2 * best[-1],
        **findings.summary,
        "findings": [*findings.summary.get("findings", []), *_search_findings(state, method)],
        "unmixed": [name for name, row in (parameters | varying).items() if not row["mixed"]],
        "prior_limited": {name: row["limits_reached"] for name, row in parameters.items() if row["limits_reached"]},
        "parameters": parameters,
        "derived": derived_rows,
        "stages": [_stage_line(stage, target) for stage in stages],
        "restarts": [
            {
                "stage": record.stage,
                "sweep": record.sweep,
                "draws_kept": bool(record.draws_kept),
                "reason": record.reason,
            }
            for record in state.restarts
        ],
        "dropped_basins": [_dropped_basin_line(basin) for basin in state.stage.dropped_basins],
    }
    result = Result(
        draws,
        derived,
        log_likelihoods,
        statistics.plain(summary),
        stages,
        _priors(target, parameters) | findings.priors,
        _provenance(state, method, launch) | findings.provenance,
        findings.data,
    )
    return result, findings
