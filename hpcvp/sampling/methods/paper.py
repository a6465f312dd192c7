"""`mtm`: the paper's staged Multiple-Try Metropolis, with g tuned before each stage and Σ re-estimated after it."""

import math
import time
from dataclasses import replace

import numpy as np

from hpcvp.arrays import Floats, Ints
from hpcvp.sampling.adaptation import centre_of, cholesky_t_of
from hpcvp.sampling.chain import Chain, Pooled, Stage
from hpcvp.sampling.methods.base import LocalMethod
from hpcvp.sampling.moves import multiple_try
from hpcvp.sampling.target import Target
from hpcvp.sampling.team import new_mailbox

SWEEP_STEPS = 250  # also the length of one tuning run
LEAST_ACCEPTED, MOST_ACCEPTED = 0.3, 0.5
TUNING = "tuning g"
SMALLEST_G, LARGEST_G = 1e-6, 1e3
MANY_PARAMETERS = 100
MOST_DENSE = 500  # parameters; beyond, a full Σ would cost as much as the likelihood


class StagedMultipleTry(LocalMethod):
    @staticmethod
    def has_work_for_a_team(target: Target) -> bool:
        return True

    @property
    def tries(self) -> int:
        """More tries buy longer steps at a higher price; they pay only where ranks can share them."""
        return self.settings.tries or (8 if self.count >= MANY_PARAMETERS else 3)

    @property
    def blocks(self) -> Ints | None:
        return self.target.blocks if self.count > MOST_DENSE else None

    def first_stage(self, chains: int) -> Stage:
        return self._tuning(1.0, cholesky_t_of(self.target.covariance, self.blocks), 1)

    def starting_point(self, index: int, rng: np.random.Generator) -> Floats:
        return self.target.near_start(rng)

    def sweep(self, chain: Chain, stage: Stage, index: int, draws: Floats) -> float:
        began = time.perf_counter()
        info = multiple_try.run(
            self.density,
            self.team,
            new_mailbox(self.team, self.tries),
            chain.positions[0],
            chain.log_likelihoods[0],
            stage.cholesky_t,
            multiple_try.runs_of(stage.cholesky_t),
            stage.step_size,
            self.tries,
            stage.steps_per_draw,
            chain.rng,
            draws,
        )
        chain.log_likelihoods[0] = draws[-1, -1]
        chain.moves.add_since(began, "multiple-try Metropolis", info)
        return info.accepted / info.tried

    def next_stage(self, stage: Stage, pooled: Pooled) -> Stage:
        if stage.name != TUNING:
            return self._tuning(stage.step_size, self.reestimated_cholesky_t(stage, pooled), stage.number + 1)
        is_too_long = pooled.acceptance < LEAST_ACCEPTED and stage.step_size > SMALLEST_G
        if is_too_long or (pooled.acceptance > MOST_ACCEPTED and stage.step_size < LARGEST_G):
            return replace(stage, step_size=stage.step_size * math.exp(2 * (pooled.acceptance - 0.4)))
        # A random walk needs some d² steps to learn d² covariances.
        sweeps = min(max(8, self.count**2 // 8), 120)
        origin = centre_of(self.density, pooled.draws)
        is_last = stage.number == self.settings.stages
        return replace(stage, name=f"stage {stage.number}", sweeps=sweeps, origin=origin, is_last=is_last)

    def _tuning(self, step_size: float, cholesky_t: Floats, number: int) -> Stage:
        steps = 5 if self.count < 10 else 25
        return Stage(TUNING, 1, SWEEP_STEPS // steps, steps, step_size=step_size, cholesky_t=cholesky_t, number=number)
