"""The shape of a method."""

from dataclasses import replace

import numpy as np

from hpcvp.arrays import Floats, Ints, some_of
from hpcvp.sampling.adaptation import centre_of
from hpcvp.sampling.chain import Chain, Pooled, Stage
from hpcvp.sampling.moments import Moments
from hpcvp.sampling.target import Target
from hpcvp.sampling.team import Team
from hpcvp.settings import Settings

FIRST_SIZE = 0.3
MOST_POOLED = 32_768  # draws, where the root sums their moments while all ranks wait


class Method:
    crosses_basins = False  # if not, one parameter that has not mixed may be the only sign of a wrong basin

    def __init__(self, target: Target, settings: Settings, team: Team) -> None:
        self.target, self.settings, self.team = target, settings, team
        self.density, self.count = target.density, len(target.names)

    @staticmethod
    def has_work_for_a_team(target: Target) -> bool:
        return False

    def first_stage(self, chains: int) -> Stage:
        raise NotImplementedError

    def starting_point(self, rng: np.random.Generator) -> Floats:
        raise NotImplementedError

    def sweep(self, chain: Chain, stage: Stage, index: int, draws: Floats) -> float:
        """Advance the chain and fill `draws` (draw, coordinate + 1). Returns the share of proposals accepted."""
        raise NotImplementedError

    def next_stage(self, stage: Stage, pooled: Pooled) -> Stage:
        raise NotImplementedError

    def start_over(self, stage: Stage, pooled: Pooled, sweeps: int, ess: float) -> Stage | None:
        """A new stage, where the last stage has failed its test in a way that more draws would not mend."""
        return None

    @property
    def blocks(self) -> Ints | None:
        """The shape of Σ, as in `Target.blocks`; None for a full one."""
        return None

    def in_order_of_axes(self, draws: Floats) -> Floats:
        """(draw, coordinate), with the labels that the stage's Σ describes."""
        return draws

    def new_moments(self, stage: Stage) -> Moments:
        return Moments(self.density, stage.origin, stage.axes, self.blocks)

    def reestimated_axes(self, stage: Stage, pooled: Pooled) -> Floats:
        """A survey pools no moments, nor does a stage from a checkpoint before format 3, so their draws serve."""
        if stage.pools_moments:
            moments = self.new_moments(stage)
            moments.sums += pooled.moments
        else:
            draws = self.in_order_of_axes(some_of(pooled.draws, MOST_POOLED))
            moments = self.new_moments(replace(stage, origin=centre_of(self.density, draws)))
            moments.add(draws)
        return moments.reestimated_axes()

    def rehearse(self) -> None:
        """Run each move once, so that it is compiled before the clock starts."""
        stage, chain = self.rehearsal_stage(), self.new_chain(np.random.SeedSequence(0))
        self.sweep(chain, replace(stage, steps_per_draw=1), 0, np.empty((1, self.count + 1)))
        self.target.raise_pending_error()

    def rehearsal_stage(self) -> Stage:
        return self.first_stage(1)

    def new_chain(self, seed: np.random.SeedSequence) -> Chain:
        rng = np.random.default_rng(seed)
        x = self.starting_point(rng)
        return Chain(rng, np.array([x]), np.array([self.target.log_likelihood(x)]), np.array([[FIRST_SIZE]]))
