"""A chain's state and a stage's plan, as plain data that can be sent between ranks and saved."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from hpcvp.arrays import Floats, Ints
from hpcvp.sampling.move_log import MoveLog

KnownBasins = list[dict[str, Any]]  # of arrays and numbers, which only the move set that made them reads


@dataclass
class Chain:
    """A chain, not a rank, owns its random stream, so draws do not depend on where it runs."""

    index: int
    rng: np.random.Generator
    positions: Floats  # (replica, coordinate); replica 0 is the chain itself
    log_likelihoods: Floats  # (replica,)
    step_sizes: Floats  # (replica, move)
    shaped_step_size: float = 1.0  # of the move that uses the stage's covariance
    acceptance: float = 0.0  # summed over this stage's sweeps
    jump_counts: Floats = field(default_factory=lambda: np.zeros((0, 2)))  # tried and made, by entry of `known_basins`
    moves: MoveLog = field(default_factory=MoveLog)  # of this stage


@dataclass(frozen=True)
class DroppedBasin:
    """A basin that some draws were in, and that no chain went on from. It is compared with the best at that time."""

    stage: str
    point: Floats  # one of its draws
    headline_means: Floats
    shift_sd: float  # the largest difference of those means
    deficit: float  # in mean log-likelihood
    log_mass: float  # estimated, up to a constant of the target; NaN if the deficit left no need
    log_weight: float  # the same, less the best basin's
    is_settled: bool  # it has no weight or makes no difference; if not, the verdict must account for it


@dataclass(frozen=True)
class Stage:
    """A sweep is the least that a chain does between messages. It yields `draws_per_sweep` draws."""

    name: str
    sweeps: int  # for the last stage, the least
    draws_per_sweep: int = 1
    steps_per_draw: int = 1
    is_last: bool = False  # step sizes are frozen, and the draws are the result
    burn_in: float = 0.0  # the share of the draws to drop
    step_size: float = 0.0
    cholesky_t: Floats = field(default_factory=lambda: np.zeros((0, 0)))  # Lᵀ, for Σ = LLᵀ
    origin: Floats = field(default_factory=lambda: np.zeros(0))  # about which ranks sum moments, if they do
    betas: Floats = field(default_factory=lambda: np.ones(1))
    number: int = 0  # counts the stages of this name
    # The rest serve `auto`.
    restarts: int = 0  # returns to warm-up so far
    starts: Floats = field(default_factory=lambda: np.zeros((0, 0)))  # (chain, coordinate); empty: where they are
    move_set_interval: int = 1  # in sweeps
    known_basins: KnownBasins = field(default_factory=list)
    known_since: int = 0  # the sweep of this stage from which those are used
    dropped_basins: tuple[DroppedBasin, ...] = ()

    @property
    def pools_moments(self) -> bool:
        return len(self.origin) > 0 and not self.is_last


@dataclass(frozen=True)
class Pooled:
    """What the root knows of a stage so far."""

    draws: Floats  # (chain, draw, coordinate), thinned
    log_likelihoods: Floats  # (chain, draw)
    sweeps: int = 0
    acceptance: float = 0.0
    shaped_step_size: float = 0.0  # the chains' median
    jump_counts: Floats = field(default_factory=lambda: np.zeros((0, 2)))  # their sum
    moments: Ints = field(default_factory=lambda: np.zeros(0, np.int64))  # of every draw, if the stage pools them
    best: Floats = field(default_factory=lambda: np.full(1, -np.inf))  # the run's best point, then its log-likelihood


class Restart(NamedTuple):
    """What to do with a last stage that more of the same would not mend. The summary gives the reason.

    If `stage` is a last one, the old one goes on under it: every draw is kept, and `sweeps` counts from their start.
    Otherwise the run returns to warm-up.
    """

    stage: Stage
    reason: str
