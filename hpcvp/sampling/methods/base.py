"""The shape of a method."""

from dataclasses import replace

import numpy as np

from hpcvp.arrays import Floats
from hpcvp.sampling.chain import Chain, Pooled, Stage
from hpcvp.sampling.target import Target
from hpcvp.sampling.team import Team
from hpcvp.settings import Settings


class Method:
    shares_tries = False
    crosses_basins = False  # if not, one parameter that has not mixed may be the only sign of a wrong basin

    def __init__(self, target: Target, settings: Settings, team: Team) -> None:
        self.target, self.settings, self.team = target, settings, team
        self.density, self.count = target.density, len(target.names)

    def first_stage(self) -> Stage:
        raise NotImplementedError

    def starting_point(self, rng: np.random.Generator) -> Floats:
        raise NotImplementedError

    def sweep(self, chain: Chain, stage: Stage, index: int, draws: Floats) -> float:
        """Advance the chain and fill `draws` (draw, coordinate + 1). Returns the share of proposals accepted."""
        raise NotImplementedError

    def next_stage(self, stage: Stage, pooled: Pooled) -> Stage:
        raise NotImplementedError

    def start_over(self, stage: Stage, log_likelihoods: Floats) -> Stage | None:
        """More warm-up, where the last stage has failed its test in a way that more draws would not mend."""
        return None

    def rehearse(self) -> None:
        """Run each move once, so that it is compiled before the clock starts."""
        stage, chain = self.rehearsal_stage(), self.new_chain(np.random.SeedSequence(0))
        self.sweep(chain, replace(stage, steps_per_draw=1), 0, np.empty((1, self.count + 1)))
        self.target.raise_pending_error()

    def rehearsal_stage(self) -> Stage:
        return self.first_stage()

    def new_chain(self, seed: np.random.SeedSequence) -> Chain:
        rng = np.random.default_rng(seed)
        x = self.starting_point(rng)
        replicas = np.ones(len(self.first_stage().betas))
        return Chain(rng, np.outer(replicas, x), replicas * self.target.log_likelihood(x), replicas * 0.3)
