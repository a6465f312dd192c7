"""The run: every rank advances its chains by a round of sweeps, then the root pools them and gives the next command.

Teams meet only in blocking collectives at the ends of rounds, so an error or a signal on one reaches all.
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
from hpcvp.sampling.move_log import MoveLog

# Ranks wait for the slowest and for the root after each round, so rounds grow with the run and with the root's work.
ROUND_SHARE = 0.05
ROUND_SECONDS = (1.0, 5.0)
ROUND_COST = 30
# Short runs are saved often and long ones each minute, but saving never takes over a thirtieth of the time.
CHECKPOINT_SHARE = 0.1
CHECKPOINT_SECONDS = (0.5, 60.0)
CHECKPOINT_COST = 30


@dataclass(frozen=True)
class Command:
    action: Literal["sweep", "finish", "interrupt"]
    first: int = 0
    count: int = 0
    stride: int = 1
    stage: Stage | None = None  # sent only when it changes, since it holds Σ


@dataclass(frozen=True)
class Reply:
    chains: dict[int, tuple[Chain, Floats]]  # by index, with the new draws
    seconds: float
    stop: bool


@dataclass(frozen=True)
class RankRole:
    """Which chains a rank runs. The ranks of a team all run the same ones, and the first of them replies."""

    team: int
    teams: int
    replies: bool


def begin(method: Method, identity: dict[str, str], chains: int) -> RunState:
    """The state of a new run, for a target that has settled on its best fit."""
    target = method.target
    stage = method.first_stage(chains)
    streams = np.random.SeedSequence(method.settings.seed).spawn(chains)
    return RunState(
        identity=identity,
        start=target.start,
        stage=stage,
        chains=[method.new_chain(index, stream) for index, stream in enumerate(streams)],
        trace=Trace.empty(chains, method.count),
        best=target.first_best(),
        next_check=root.first_check(stage),
    )


def advance(method: Method, chain: Chain, stage: Stage, command: Command, moments: Moments | None = None) -> Floats:
    """Every `command.stride`th draw of the stage that falls in the command's sweeps. All of them go into `moments`."""
    if command.first == 0:
        chain.acceptance = 0.0
        chain.moves = MoveLog()
    if command.first == stage.known_since:
        chain.jump_counts = np.zeros((len(stage.known_basins), 2))
    draws = np.empty((stage.draws_per_sweep, method.count + 1))
    kept = []
    for index in range(command.first, command.first + command.count):
        chain.acceptance += method.sweep(chain, stage, index, draws)
        method.target.raise_pending_error()
        kept.append(draws[(-1 - index * len(draws)) % command.stride :: command.stride].copy())
        if moments:
            moments.add(method.in_covariance_order(draws[:, :-1]))
    return np.concatenate(kept)


class Coordinator:
    """The root's side of the loop."""

    def __init__(
        self, state: RunState, method: Method, save: Callable[[RunState], None], show: Callable[[RunState], None]
    ) -> None:
        self.state = state
        self.method = method
        self.save = save
        self.show = show
        self.clock_zero = time.monotonic() - state.seconds
        self.next_save = 0.0
        self.round_sweeps = 1
        self.sweeps_commanded = 0
        self.stage_sent: Stage | None = None
        self.stop = False

    def take(self, replies: list[Reply]) -> None:
        began = time.monotonic()
        results = {index: result for reply in replies for index, result in reply.chains.items()}
        chains, draws = zip(*(results[index] for index in range(len(results))), strict=True)
        root.absorb(self.state, self.method, list(chains), np.stack(draws), self.sweeps_commanded)
        seconds_per_sweep = max(reply.seconds for reply in replies) / self.sweeps_commanded
        wanted_seconds = max(ROUND_SHARE * self.state.seconds, ROUND_COST * (time.monotonic() - began))
        wanted_sweeps = int(np.clip(wanted_seconds, *ROUND_SECONDS) / seconds_per_sweep)
        self.round_sweeps = max(min(wanted_sweeps, 8 * self.round_sweeps), 1)
        self.stop = any(reply.stop for reply in replies)

    def decide(self) -> Command:
        state = self.state
        method = self.method
        state.seconds = time.monotonic() - self.clock_zero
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
            return Command("finish" if finished else "interrupt")
        new_stage = None if state.stage is self.stage_sent else state.stage
        self.stage_sent = state.stage
        if new_stage:
            self.round_sweeps = 1  # its sweeps may be far longer
        self.sweeps_commanded = min(self.round_sweeps, state.next_check - state.sweep)
        return Command("sweep", state.sweep, self.sweeps_commanded, state.trace.stride, new_stage)

    def _checkpoint(self) -> None:
        began = time.monotonic()
        self.save(self.state)
        interval = np.clip(CHECKPOINT_SHARE * self.state.seconds, *CHECKPOINT_SECONDS)
        self.next_save = self.state.seconds + max(interval, CHECKPOINT_COST * (time.monotonic() - began))


def run(world: World, role: RankRole, method: Method, coordinator: Coordinator | None) -> None:
    """Sample until the chains converge or the time is up. The root passes its coordinator, other ranks None."""
    everyone = world.broadcast(coordinator.state.chains if coordinator else [])
    mine = everyone[role.team :: role.teams]
    stage: Stage | None = None
    moments: Moments | None = None
    replies: list[Reply] = []

    def decide() -> Command:
        assert coordinator
        if replies:
            coordinator.take(replies)
        return coordinator.decide()

    def sweep() -> Reply:
        assert stage
        began = time.perf_counter()
        counted = moments if role.replies else None
        done = {chain.index: (chain, advance(method, chain, stage, command, counted)) for chain in mine}
        return Reply(done if role.replies else {}, time.perf_counter() - began, stop_requested())

    while (command := world.on_root(decide)).action == "sweep":
        if command.stage:
            stage = command.stage
            moments = world.on_all(partial(method.new_moments, stage)) if stage.pools_moments else None
        # A rank that left a shared evaluation could never rejoin its team, so there an error must end the job.
        replies = world.gather(sweep() if method.team.size > 1 else world.on_all(sweep))
        if moments:
            sums = world.sum(moments.hand_over())
            if coordinator:
                root.absorb_moments(coordinator.state, sums)
    if command.action == "interrupt":
        raise Interrupted("Stopped by a signal, with a checkpoint saved. The same command goes on from here.")
