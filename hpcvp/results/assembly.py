"""From the ensemble's final state to a result, for any target."""

import platform
from dataclasses import dataclass, field
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

import numpy as np

from hpcvp.arrays import Floats
from hpcvp.ensemble import root
from hpcvp.ensemble.state import RunState
from hpcvp.results import statistics
from hpcvp.results.hdf5 import FORMAT_VERSION, Result, Tree
from hpcvp.sampling.adaptation import unwrapped
from hpcvp.sampling.methods.base import Method

LIBRARIES = ("hpcvp", "numpy", "scipy", "numba", "h5py", "mpi4py", "arviz-stats")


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
    best_fit: Floats | None = None  # in users' units, with the labels that keep it inside the prior; it is not stored
    objections: tuple[str, ...] = ()  # reasons against convergence that the draws cannot show


def _stages(state: RunState, method: Method) -> list[Tree]:
    stages = [dict(vars(record)) for record in (*state.history, root.stage_record(state, method))]
    for stage in stages:
        axes = stage.pop("axes")
        stage["covariance"] = axes.T @ axes if len(axes) else None
    return stages


def _stage_line(stage: Tree, headline: list[int]) -> Tree:
    lengths = stage["autocorrelation_steps"]
    line = {name: stage[name] for name in ("name", "steps", "seconds", "acceptance", "size", "replicas")}
    line |= {"mean_chi2": stage["mean_chi2"].mean(), "longest_autocorrelation_steps": lengths.max()}
    return line | {"headline_autocorrelation_steps": lengths[headline or slice(None)].max()}


def assemble(state: RunState, method: Method, interpret: Any, launch: Tree) -> tuple[Result, Findings]:
    """`interpret(sample)` gives the target's own `Findings`. `launch` describes the ranks."""
    target, density, verdict = method.target, method.density, root.final_verdict(state, method)
    raw, log_likelihoods = state.trace.kept(state.stage.burn_in)
    coordinates = target.relabel(unwrapped(density, raw))
    draws = dict(zip(target.names, np.moveaxis(target.to_users(coordinates), -1, 0), strict=True))
    derived = target.label_free(raw)
    parameters = statistics.describe(draws)
    highest = np.unravel_index(log_likelihoods.argmax(), log_likelihoods.shape)
    best = raw[highest] if log_likelihoods[highest] > state.best[-1] else state.best[:-1]
    findings: Findings = interpret(Sample(coordinates, raw, log_likelihoods, best, parameters, verdict.converged))
    reached = statistics.limits_reached(coordinates, *target.twins.widest(density.prior.lower, density.prior.upper))
    for name, limits, wraps in zip(target.names, reached, density.prior.periodic, strict=True):
        parameters[name] |= {"limits_reached": [] if wraps else limits} | findings.parameters.get(name, {})

    stages, settings = _stages(state, method), method.settings
    headline = [target.names.index(name) for name in target.headline if name in target.names]
    reasons = (*findings.objections, *verdict.reasons)
    summary = {"format_version": FORMAT_VERSION, "converged": not reasons, "reasons": reasons}
    summary |= {"method": settings.method, "seed": settings.seed, "chains": len(raw), "draws_per_chain": raw.shape[1]}
    summary |= {
        "steps_per_draw": state.trace.stride * state.stage.steps_per_draw,
        "acceptance": stages[-1]["acceptance"],
    }
    summary |= {"seconds": state.seconds, "ranks": launch["ranks"], "headline": target.headline or target.names}
    summary |= {
        "blinded": False,
        "simulated": False,
        "findings": [],
        "start_chi2": -2 * target.log_likelihood(state.start),
    }
    summary |= {"best_chi2": -2 * target.log_likelihood(best)} | findings.summary
    summary |= {"unmixed": [name for name, row in parameters.items() if not row["mixed"]]}
    summary |= {
        "prior_limited": {name: row["limits_reached"] for name, row in parameters.items() if row["limits_reached"]}
    }
    summary |= {"parameters": parameters, "derived": statistics.describe(derived | {"chi2": -2 * log_likelihoods})}
    summary |= {"stages": [_stage_line(stage, headline) for stage in stages]}

    priors = {
        "names": list(target.names),
        "lower": target.to_users(density.prior.lower),
        "upper": target.to_users(density.prior.upper),
    }
    provenance = launch | {
        "written": datetime.now(UTC).isoformat(timespec="seconds"),
        "python": platform.python_version(),
    }
    provenance |= {
        "versions": {name: version(name) for name in LIBRARIES},
        "settings": settings.model_dump(),
        "fingerprint": state.identity,
    }
    result = Result(
        draws,
        derived,
        log_likelihoods,
        statistics.plain(summary),
        stages,
        priors | findings.priors,
        provenance | findings.provenance,
        findings.data,
    )
    return result, findings
