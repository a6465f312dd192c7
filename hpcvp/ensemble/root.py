"""The root's work: pool the chains' draws in chain order, end stages, and decide when to stop.

Nothing here that shapes the draws depends on the clock or on the number of ranks.
"""

import math

import numpy as np

from hpcvp.arrays import Floats, Ints
from hpcvp.ensemble.state import RestartRecord, RunState, StageRecord, Trace, capacity_of, move_table
from hpcvp.sampling import diagnostics
from hpcvp.sampling.adaptation import unwrapped
from hpcvp.sampling.chain import Chain, Pooled, Restart, Stage
from hpcvp.sampling.methods.base import Method
from hpcvp.sampling.verdict import LEAST_DRAWS, Verdict, contradictions, judge

LEAST_GROWTH, MOST_GROWTH = 1.1, 1.5  # of the last stage between two tests
# A run that stops at its first pass stops when its errors happen to look small. So it goes on, and must pass again.
CONFIRMATION_GROWTH = 1.25
UNCONFIRMED = "The draws have passed the tests, but fresh draws have yet to confirm that."


def first_check(stage: Stage) -> int:
    """A last stage is tested early enough for a pass to be confirmed at its least length."""
    return max(int(stage.sweeps / CONFIRMATION_GROWTH), 1) if stage.is_last else stage.sweeps


def absorb(state: RunState, method: Method, chains: list[Chain], draws: Floats, sweeps: int) -> None:
    state.chains = chains
    state.sweep += sweeps
    capacity = capacity_of(state.stage, len(chains), method.target.stored_draws, method.settings.target_ess)
    state.trace.extend(draws, capacity)


def absorb_moments(state: RunState, sums: Ints) -> None:
    state.moments = state.moments + sums if len(state.moments) else sums


def stage_record(state: RunState, method: Method) -> StageRecord:
    stage = state.stage
    draws, log_likelihoods = state.trace.kept(stage.burn_in)
    recent = unwrapped(method.density, draws[:, -4096:])
    if method.target.monitored is not None:
        recent = recent[..., method.target.monitored]
    # A few coordinates at a time, since the transforms take several times the memory of the draws.
    batches = np.array_split(recent, math.ceil(recent.shape[-1] / 16), axis=-1)
    lengths = np.concatenate([diagnostics.autocorrelation_length(batch) for batch in batches])
    return StageRecord(
        name=stage.name,
        steps=state.sweep * stage.draws_per_sweep * stage.steps_per_draw,
        seconds=state.seconds - state.stage_began,
        acceptance=_acceptance(state),
        step_size=stage.step_size or float(np.median([chain.step_sizes[0, 0] for chain in state.chains])),
        replicas=len(stage.betas),
        mean_log_likelihoods=log_likelihoods.mean(axis=1),
        autocorrelation_steps=lengths * state.trace.stride * stage.steps_per_draw,
        cholesky_t=stage.cholesky_t,
        moves=move_table(state.chains),
    )


def _acceptance(state: RunState) -> float:
    return float(np.mean([chain.acceptance for chain in state.chains])) / max(state.sweep, 1)


def best_so_far(state: RunState) -> Floats:
    """The best point of any stage, then its log-likelihood."""
    draws = state.trace.draws
    if not draws.size:
        return state.best
    highest = draws[np.unravel_index(draws[..., -1].argmax(), draws.shape[:2])]
    return highest.copy() if highest[-1] > state.best[-1] else state.best


def pooled(state: RunState) -> Pooled:
    return Pooled(
        *state.trace.kept(state.stage.burn_in),
        sweeps=state.sweep,
        acceptance=_acceptance(state),
        shaped_step_size=float(np.median([chain.shaped_step_size for chain in state.chains])),
        jump_counts=np.sum([chain.jump_counts for chain in state.chains], axis=0),
        moments=state.moments,
        best=best_so_far(state),
    )


def end_stage(state: RunState, method: Method) -> None:
    _enter(state, method, method.next_stage(state.stage, pooled(state)))


def _enter(state: RunState, method: Method, stage: Stage) -> None:
    state.best = best_so_far(state)
    if state.stage.sweeps > 1:  # a single sweep only tunes a step size
        state.history.append(stage_record(state, method))
    state.sweep = 0
    state.stage_began = state.seconds
    state.trace = Trace.empty(len(state.chains), method.count)
    state.moments = state.moments[:0]
    state.tested_for_ess = 0
    _adopt(state, stage)


def _adopt(state: RunState, stage: Stage) -> None:
    state.stage = stage
    state.next_check = max(first_check(stage), state.sweep + 1)
    for chain in state.chains:
        chain.jump_counts = np.zeros((len(stage.known_basins), 2))


def _restart(state: RunState, method: Method, restart: Restart) -> None:
    keeps_draws = restart.stage.is_last
    state.restarts.append(RestartRecord(len(state.history), state.sweep, keeps_draws, restart.reason))
    if keeps_draws:
        _adopt(state, restart.stage)
    else:
        _enter(state, method, restart.stage)


def test(state: RunState, method: Method, every_reason: bool = False) -> Verdict:
    so_far = pooled(state)
    objections = method.objections(state.stage, so_far)
    return judge(method.target, so_far, method.settings.target_ess, objections, every_reason)


def _fresh_draws(state: RunState) -> int:
    """How many of each chain's stored draws came after the pass."""
    return max((state.sweep - state.passed_at) * state.stage.draws_per_sweep // state.trace.stride, 1)


def check(state: RunState, method: Method, out_of_time: bool) -> None:
    """Test the last stage, and plan the next test.

    A failure out of time changes no plan. A resumption repeats the test, and so gives the draws of an unbroken run.
    """
    verdict = test(state, method)
    reasons = verdict.reasons
    if not reasons and state.passed_at:
        reasons = contradictions(method.target, pooled(state), _fresh_draws(state))
    state.reasons = list(reasons)
    state.ess = verdict.ess
    state.rhat = verdict.rhat
    state.tested_for_ess = method.settings.target_ess
    if not reasons and not state.passed_at:
        state.reasons = [UNCONFIRMED]
        state.passed_at = state.sweep
        state.next_check = max(math.ceil(state.sweep * CONFIRMATION_GROWTH), state.stage.sweeps)
    elif reasons and not out_of_time:
        state.passed_at = 0
        state.next_check = math.ceil(state.sweep * _growth(verdict.ess, method.settings.target_ess))
        if restart := method.restart(state.stage, pooled(state), verdict.ess):
            _restart(state, method, restart)


def _growth(ess: float, target_ess: int) -> float:
    most = MOST_GROWTH if ess < 1000 else 10.0  # an ESS that is well measured can be extrapolated further
    return min(max(1.05 * target_ess / max(ess, 1.0), LEAST_GROWTH), most)


def has_converged(state: RunState, method: Method) -> bool:
    return not state.reasons and state.tested_for_ess == method.settings.target_ess


def final_verdict(state: RunState, method: Method) -> Verdict:
    """A run that ran out of time has not converged, whatever its draws so far look like."""
    if has_converged(state, method):
        return Verdict((), state.ess, state.rhat)
    stage = state.stage
    verdict = test(state, method, every_reason=True)
    reasons = list(verdict.reasons)
    if not stage.is_last:
        reasons.insert(0, f"The time ran out in warm-up ({stage.name}), so these draws are not yet from the posterior.")
    elif state.sweep < stage.sweeps:
        share = f"{state.sweep / stage.sweeps:.0%} of the least"
        reasons.insert(0, f"The run is too short to rule out basins that are seldom entered ({share}).")
    advice = "The time ran out. Give the same command a higher --max-time, and it goes on from here."
    return Verdict((*(reasons or [UNCONFIRMED]), advice), verdict.ess, verdict.rhat)


def has_enough_to_show(state: RunState) -> bool:
    return state.trace.draws.shape[1] >= LEAST_DRAWS
