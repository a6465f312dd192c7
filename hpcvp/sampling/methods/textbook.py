"""`metropolis`: start from a draw of the prior, take steps of a fixed share of each range, and drop a burn-in."""

import time

import numpy as np

from hpcvp.arrays import Floats
from hpcvp.sampling.chain import Chain, Pooled, Stage
from hpcvp.sampling.methods.base import LocalMethod
from hpcvp.sampling.moves import metropolis

DRAWS_PER_SWEEP, STEPS_PER_DRAW = 50, 10


class TextbookMetropolis(LocalMethod):
    def first_stage(self, chains: int) -> Stage:
        return Stage("burn-in", 20, DRAWS_PER_SWEEP, STEPS_PER_DRAW)

    def starting_point(self, index: int, rng: np.random.Generator) -> Floats:
        return self.target.from_prior(rng)

    def sweep(self, chain: Chain, stage: Stage, index: int, draws: Floats) -> float:
        step_sizes = self.settings.step_fraction * (self.density.prior.upper - self.density.prior.lower)
        x = chain.positions[0]
        current = chain.log_likelihoods[0]
        began = time.perf_counter()
        info = metropolis.run(self.density, x, current, step_sizes, stage.steps_per_draw, chain.rng, draws)
        chain.log_likelihoods[0] = draws[-1, -1]
        chain.moves.add_since(began, "Metropolis", info)
        return info.accepted / info.tried

    def next_stage(self, stage: Stage, pooled: Pooled) -> Stage:
        # How long the chains take to arrive is unknown, so the burn-in grows with the run.
        return Stage("sampling", 40, DRAWS_PER_SWEEP, STEPS_PER_DRAW, is_last=True, burn_in=1 / 3)
