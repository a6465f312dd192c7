"""Everything that a run needs to go on from where it stopped."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from hpcvp.arrays import Floats, Ints
from hpcvp.sampling.chain import Chain, Stage
from hpcvp.sampling.move_log import COLUMNS
from hpcvp.sampling.verdict import LEAST_DRAWS

LEAST_STORED = 128  # of each chain


def capacity_of(stage: Stage, chains: int, stored_draws: int, target_ess: int) -> int:
    """The most draws of each chain that the root keeps. Beside moments, they serve only the diagnostics."""
    in_all = max(stored_draws, 4 * target_ess if stage.is_last else 0)
    return max(in_all // chains, 2 * LEAST_DRAWS if stage.pools_moments else LEAST_STORED)


@dataclass
class Trace:
    """One stage's draws at the root. It stays bounded by keeping every second draw whenever it fills."""

    draws: Floats  # (chain, draw, coordinate + 1)
    stride: int = 1
    _store: Floats = field(default_factory=lambda: np.zeros((0, 0, 0)), init=False)  # `draws`, and room for more

    @classmethod
    def empty(cls, chains: int, count: int) -> Self:
        return cls(np.zeros((chains, 0, count + 1)))

    def extend(self, new: Floats, capacity: int) -> None:
        chains, length, width = self.draws.shape
        stop = length + new.shape[1]
        if stop > self._store.shape[1]:
            self._store = np.empty((chains, min(2 * stop, stop + capacity // 4), width))
            self._store[:, :length] = self.draws
        self._store[:, length:stop] = new
        while stop > capacity:
            for chain in self._store:
                chain[: stop // 2] = chain[1:stop:2]
            stop //= 2
            self.stride *= 2
        self.draws = self._store[:, :stop]

    def kept(self, burn_in: float) -> tuple[Floats, Floats]:
        """Coordinates (chain, draw, coordinate) and log-likelihoods (chain, draw)."""
        length = self.draws.shape[1]
        first = min(int(burn_in * length), max(length - LEAST_DRAWS, 0))
        return self.draws[:, first:, :-1], self.draws[:, first:, -1]


@dataclass(frozen=True)
class StageRecord:
    name: str
    steps: int  # of each chain
    seconds: float
    acceptance: float
    step_size: float
    replicas: int
    mean_log_likelihoods: Floats  # by chain
    autocorrelation_steps: Floats  # by monitored coordinate
    cholesky_t: Floats  # Lᵀ, for the Σ = LLᵀ that the stage used
    moves: dict[str, Floats]  # as `move_table` gives them


def move_table(chains: list[Chain]) -> dict[str, Floats]:
    """By the name of each move: (chain, column of `MoveLog`)."""
    names = sorted({name for chain in chains for name in chain.moves.totals})
    unused = [0.0] * len(COLUMNS)
    return {name: np.array([chain.moves.totals.get(name, unused) for chain in chains]) for name in names}


@dataclass(frozen=True)
class RestartRecord:
    stage: int  # its place among the run's stages
    sweep: int
    draws_kept: bool
    reason: str


@dataclass
class RunState:
    """Only the root holds one."""

    identity: dict[str, str]  # what must not change when resuming
    start: Floats  # the best fit
    stage: Stage
    chains: list[Chain]
    trace: Trace
    best: Floats  # the best point of the stages that have ended, then its log-likelihood
    moments: Ints = field(default_factory=lambda: np.zeros(0, np.int64))  # of this stage, summed over the chains
    sweep: int = 0
    next_check: int = 0
    seconds: float = 0.0
    stage_began: float = 0.0
    history: list[StageRecord] = field(default_factory=list)
    restarts: list[RestartRecord] = field(default_factory=list)
    passed_at: int = 0  # the sweep at which the last stage passed the tests, if it has not failed since
    reasons: list[str] = field(default_factory=lambda: ["Not yet tested."])  # from the latest test
    tested_for_ess: int = 0
    ess: float = 0.0
    rhat: float = np.inf
