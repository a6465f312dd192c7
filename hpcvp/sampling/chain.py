"""A chain's state and a stage's plan, as plain data that can be sent between ranks and saved."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from hpcvp.arrays import Floats, Ints

Lessons = list[dict[str, Any]]  # of arrays and numbers, which only the explorer that made them reads


@dataclass
class Chain:
    """A chain, not a rank, owns its random stream, so draws do not depend on where it runs."""

    rng: np.random.Generator
    positions: Floats  # (replica, coordinate); replica 0 is the chain itself, the rest are hotter
    log_likelihoods: Floats
    explorer_sizes: Floats  # (replica, move)
    size: float = 1.0  # of the move that uses the stage's covariance
    acceptance: float = 0.0  # summed over this stage's sweeps
    tallies: Floats = field(default_factory=lambda: np.zeros((0, 2)))  # leaps tried and made in this stage, by lesson


@dataclass(frozen=True)
class Stage:
    """A sweep is the least that a chain does between messages. It yields `draws_per_sweep` draws."""

    name: str
    sweeps: int  # for the last stage, the least
    draws_per_sweep: int = 1
    steps_per_draw: int = 1
    is_last: bool = False  # nothing adapts, and the draws are the result
    burn_in: float = 0.0  # the share of the draws to drop
    size: float = 0.0
    axes: Floats = field(default_factory=lambda: np.zeros((0, 0)))  # Lᵀ, for Σ = LLᵀ
    betas: Floats = field(default_factory=lambda: np.ones(1))
    lessons: Lessons = field(default_factory=list)
    explore_every: int = 1  # sweeps, for `auto`
    number: int = 0  # counts the stages of this name
    origin: Floats = field(default_factory=lambda: np.zeros(0))  # about which ranks sum moments, if they do

    @property
    def pools_moments(self) -> bool:
        return len(self.origin) > 0 and not self.is_last


@dataclass(frozen=True)
class Pooled:
    """What the root knows at the end of a stage."""

    draws: Floats  # (chain, draw, coordinate), thinned
    log_likelihoods: Floats
    acceptance: float
    size: float  # the chains' median
    tallies: Floats  # their sum
    moments: Ints = field(default_factory=lambda: np.zeros(0, np.int64))  # of every draw, if the stage pools them
