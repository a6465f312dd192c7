"""The run: every rank advances its chains by a block of sweeps, then the root pools them and gives the next order.

Teams meet only in blocking collectives at the ends of blocks, so an error or a signal on one reaches all.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np

from hpcvp.arrays import Floats
from hpcvp.ensemble import root
from hpcvp.ensemble.signals import stop_requested
from hpcvp.ensemble.state import RunState, Trace
from hpcvp.ensemble.world import World
from hpcvp.errors import Interrupted
from hpcvp.sampling.chain import Chain, Stage
from hpcvp.sampling.methods.base import Method
from hpcvp.sampling.moments import Moments

# Ranks wait for the slowest and for the root after each block, so blocks grow with the run and with the root's work.
BLOCK_SHARE, BLOCK_SECONDS, BLOCK_COST = 0.05, (1.0, 5.0), 30
# Short runs are saved often and long ones each minute, but saving never takes over a thirtieth of the time.
CHECKPOINT_SHARE, CHECKPOINT_SECONDS, CHECKPOINT_COST = 0.1, (0.5, 60.0), 30


@dataclass(frozen=True)
class Order:
    action: Literal["sweep", "finish", "interrupt"]
    first: int = 0
    count: int = 0
    stride: int = 1
    stage: Stage | None = None  # sent only when it changes, since it holds Σ


@dataclass(frozen=True)
class Report:
    chains: dict[int, tuple[Chain, Floats]]  # by index, with the new draws
    seconds: float
    stop: bool


@dataclass(frozen=True)
class Seat:
    """Which chains a rank runs. The ranks of a team all run the same ones, and the first of them reports."""

    team: int
    teams: int
    reports: bool


def begin(method: Method, identity: dict[str, str], chains: int) -> RunState:
    """The state of a new run, for a target that has settled on its best fit."""
    target, seed = method.target, method.settings.seed
    stage = method.first_stage(chains)
    started = [method.new_chain(stream) for stream in np.random.SeedSequence(seed).spawn(chains)]
    best = np.append(target.start, target.log_likelihood(target.start))
    return RunState(
        identity, target.start, stage, started, Trace.empty(chains, method.count), best, next_check=stage.sweeps
    )


def advance(method: Method, chain: Chain, stage: Stage, order: Order, moments: Moments | None = None) -> Floats:
    """Every `order.stride`th draw of the stage that falls in the order's sweeps. All of them go into `moments`."""
    if order.first == 0:
        chain.acceptance, chain.tallies = 0.0, np.zeros((len(stage.lessons), 2))
    draws, kept = np.empty((stage.draws_per_sweep, method.count + 1)), []
    for index in range(order.first, order.first + order.count):
        chain.acceptance += method.sweep(chain, stage, index, draws)
        method.target.raise_pending_error()
        kept.append(draws[(-1 - index * len(draws)) % order.stride :: order.stride].copy())
        if moments:
            moments.add(method.in_order_of_axes(draws[:, :-1]))
    return np.concatenate(kept)


class Conductor:
    """The root's side of the loop."""

    def __init__(
        self, state: RunState, method: Method, save: Callable[[RunState], None], show: Callable[[RunState], None]
    ) -> None:
        self.state, self.method, self.save, self.show = state, method, save, show
        self.zero = time.monotonic() - state.seconds
        self.next_save, self.block, self.sent, self.stop = 0.0, 1, None, False
        self.count = 0

    def take(self, reports: list[Report]) -> None:
        began = time.monotonic()
        results = {index: result for report in reports for index, result in report.chains.items()}
        chains, draws = zip(*(results[index] for index in range(len(results))), strict=True)
        root.absorb(self.state, list(chains), np.stack(draws), self.count, self.method.settings.target_ess)
        pace = max(report.seconds for report in reports) / self.count
        seconds = np.clip(
            max(BLOCK_SHARE * self.state.seconds, BLOCK_COST * (time.monotonic() - began)), *BLOCK_SECONDS
        )
        self.block = max(min(int(seconds / pace), 8 * self.block), 1)
        self.stop = any(report.stop for report in reports)

    def decide(self) -> Order:
        state, method = self.state, self.method
        state.seconds = time.monotonic() - self.zero
        out_of_time = state.seconds >= (method.settings.max_time or np.inf) and root.has_enough_to_show(state)
        if state.sweep >= state.next_check and not root.has_converged(state, method):
            if state.stage.is_last:
                root.check(state, method, out_of_time)
            elif not out_of_time:
                root.end_stage(state, method)
        finished = root.has_converged(state, method) or out_of_time
        stopped = self.stop or stop_requested()
        if finished or stopped or state.seconds >= self.next_save:
            self._checkpoint()
        self.show(state)
        if finished or stopped:
            return Order("finish" if finished else "interrupt")
        news, self.sent = (state.stage if state.stage is not self.sent else None), state.stage  # type: ignore[assignment]
        if news:
            self.block = 1  # the new stage's sweeps may be far longer
        self.count = min(self.block, state.next_check - state.sweep)
        return Order("sweep", state.sweep, self.count, state.trace.stride, news)

    def _checkpoint(self) -> None:
        began = time.monotonic()
        self.save(self.state)
        interval = np.clip(CHECKPOINT_SHARE * self.state.seconds, *CHECKPOINT_SECONDS)
        self.next_save = self.state.seconds + max(interval, CHECKPOINT_COST * (time.monotonic() - began))


def run(world: World, seat: Seat, method: Method, conductor: Conductor | None) -> None:
    """Sample until the chains converge or the time is up. The root passes its conductor, other ranks None."""
    everyone = world.broadcast(conductor.state.chains if conductor else [])
    mine = {index: everyone[index] for index in range(seat.team, len(everyone), seat.teams)}
    stage: Stage | None = None
    moments: Moments | None = None
    reports: list[Report] = []

    def decide() -> Order:
        assert conductor
        if reports:
            conductor.take(reports)
        return conductor.decide()

    def sweep() -> Report:
        assert stage
        began = time.perf_counter()
        counted = moments if seat.reports else None
        done = {i: (chain, advance(method, chain, stage, order, counted)) for i, chain in mine.items()}
        return Report(done if seat.reports else {}, time.perf_counter() - began, stop_requested())

    while (order := world.on_root(decide)).action == "sweep":
        if order.stage:
            stage = order.stage
            moments = world.on_all(partial(method.new_moments, stage)) if stage.pools_moments else None
        # A rank that left a shared evaluation could never rejoin its team, so there an error must end the job.
        reports = world.gather(sweep() if method.team.size > 1 else world.on_all(sweep))
        if moments:
            sums = world.sum(moments.hand_over())
            if conductor:
                root.absorb_moments(conductor.state, sums)
    if order.action == "interrupt":
        raise Interrupted("Stopped by a signal, with a checkpoint saved. The same command goes on from here.")
