"""The root's work: pool the chains' draws in chain order, end stages, and decide when to stop.

Nothing here that shapes the draws depends on the clock or on the number of ranks.
"""

import math

import numpy as np

from hpcvp.arrays import Floats, Ints
from hpcvp.ensemble.state import RunState, StageRecord, Trace, capacity_of
from hpcvp.sampling import diagnostics
from hpcvp.sampling.adaptation import unwrapped
from hpcvp.sampling.chain import Chain, Pooled, Stage
from hpcvp.sampling.methods.base import Method
from hpcvp.sampling.verdict import LEAST_DRAWS, Verdict, judge

LEAST_GROWTH, MOST_GROWTH = 1.1, 1.5  # of the last stage between two tests


def absorb(state: RunState, chains: list[Chain], draws: Floats, sweeps: int, target_ess: int) -> None:
    state.chains, state.sweep = chains, state.sweep + sweeps
    state.trace.extend(draws, capacity_of(state.stage, len(chains), target_ess))


def absorb_moments(state: RunState, sums: Ints) -> None:
    state.moments = state.moments + sums if len(state.moments) else sums


def stage_record(state: RunState, method: Method) -> StageRecord:
    stage, (draws, log_likelihoods) = state.stage, state.trace.kept(state.stage.burn_in)
    # A few coordinates at a time, since the transforms take several times the memory of the draws.
    batches = np.array_split(unwrapped(method.density, draws[:, -4096:]), math.ceil(method.count / 16), axis=-1)
    lengths = np.concatenate([diagnostics.autocorrelation_length(batch) for batch in batches])
    return StageRecord(
        name=stage.name,
        steps=state.sweep * stage.draws_per_sweep * stage.steps_per_draw,
        seconds=state.seconds - state.stage_began,
        acceptance=_acceptance(state),
        size=stage.size or float(np.median([chain.explorer_sizes[0, 0] for chain in state.chains])),
        replicas=len(stage.betas),
        mean_chi2=-2 * log_likelihoods.mean(axis=1),
        autocorrelation_steps=lengths * state.trace.stride * stage.steps_per_draw,
        axes=stage.axes,
    )


def _acceptance(state: RunState) -> float:
    return float(np.mean([chain.acceptance for chain in state.chains])) / max(state.sweep, 1)


def _note_best(state: RunState) -> None:
    flat = state.trace.draws.reshape(-1, state.trace.draws.shape[-1])
    state.best = max(state.best, flat[flat[:, -1].argmax()].copy(), key=lambda draw: draw[-1])


def pooled(state: RunState) -> Pooled:
    size = float(np.median([chain.size for chain in state.chains]))
    tallies = np.sum([chain.tallies for chain in state.chains], axis=0)
    return Pooled(*state.trace.kept(state.stage.burn_in), _acceptance(state), size, tallies, state.moments)


def end_stage(state: RunState, method: Method) -> None:
    _enter(state, method, method.next_stage(state.stage, pooled(state)))


def _enter(state: RunState, method: Method, stage: Stage) -> None:
    _note_best(state)
    if state.stage.sweeps > 1:  # a single sweep only tunes a step size
        state.history.append(stage_record(state, method))
    state.stage = stage
    state.sweep, state.next_check, state.stage_began = 0, state.stage.sweeps, state.seconds
    state.trace, state.moments = Trace.empty(len(state.chains), method.count), state.moments[:0]


def test(state: RunState, method: Method, every_reason: bool = False) -> Verdict:
    draws, log_likelihoods = state.trace.kept(state.stage.burn_in)
    return judge(method.target, draws, log_likelihoods, method.settings.target_ess, method.crosses_basins, every_reason)


def check(state: RunState, method: Method, out_of_time: bool) -> None:
    """Test the last stage, and plan the next test. Out of time, that is left to a resumption, so the draws stay."""
    verdict, wanted = test(state, method), method.settings.target_ess
    state.reasons, state.ess, state.rhat, state.tested_for_ess = (
        list(verdict.reasons),
        verdict.ess,
        verdict.rhat,
        wanted,
    )
    # An ESS that is well measured can be extrapolated further.
    growth = min(max(1.05 * wanted / max(verdict.ess, 1.0), LEAST_GROWTH), MOST_GROWTH if verdict.ess < 1000 else 10.0)
    if verdict.reasons and not out_of_time:
        state.next_check = math.ceil(state.sweep * growth)
        if stage := method.start_over(state.stage, pooled(state), state.sweep, verdict.ess):
            _enter(state, method, stage)


def has_converged(state: RunState, method: Method) -> bool:
    return not state.reasons and state.tested_for_ess == method.settings.target_ess


def final_verdict(state: RunState, method: Method) -> Verdict:
    """A run that ran out of time has not converged, whatever its draws so far look like."""
    if has_converged(state, method):
        return Verdict((), state.ess, state.rhat)
    verdict, stage = test(state, method, every_reason=True), state.stage
    reasons = list(verdict.reasons)
    if not stage.is_last:
        reasons.insert(0, f"The time ran out in warm-up ({stage.name}), so these draws are not yet from the posterior.")
    elif state.sweep < stage.sweeps:
        share = state.sweep / stage.sweeps
        reasons.insert(
            0, f"The run is too short to rule out basins that are seldom entered ({share:.0%} of the least)."
        )
    advice = "The time ran out. Give the same command a higher --max-time, and it goes on from here."
    return Verdict((*reasons, advice), verdict.ess, verdict.rhat)


def has_enough_to_show(state: RunState) -> bool:
    return state.trace.draws.shape[1] >= LEAST_DRAWS
