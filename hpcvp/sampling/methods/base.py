"""The shape of a method."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from hpcvp.arrays import Floats, Ints, some_of
from hpcvp.sampling.adaptation import centre_of
from hpcvp.sampling.chain import Chain, Pooled, Restart, Stage
from hpcvp.sampling.moments import Moments
from hpcvp.sampling.target import Target
from hpcvp.sampling.team import Team
from hpcvp.sampling.verdict import listed, unmixed_parameters
from hpcvp.settings import Settings

FIRST_STEP_SIZE = 0.3
MOST_POOLED = 32_768  # draws, where the root sums their moments while all ranks wait


class Method:
    """A subclass gives at least `first_stage`, `starting_point`, `sweep` and `next_stage`."""

    def __init__(self, target: Target, settings: Settings, team: Team) -> None:
        self.target = target
        self.settings = settings
        self.team = team
        self.density = target.density
        self.count = len(target.names)

    @staticmethod
    def has_work_for_a_team(target: Target) -> bool:
        return False

    def first_stage(self, chains: int) -> Stage:
        raise NotImplementedError

    def starting_point(self, index: int, rng: np.random.Generator) -> Floats:
        """Of the chain with this index."""
        raise NotImplementedError

    def first_step_sizes(self) -> Floats:
        """What each chain's `step_sizes[0]` starts as."""
        return np.full(1, FIRST_STEP_SIZE)

    def new_chain(self, index: int, seed: np.random.SeedSequence) -> Chain:
        rng = np.random.default_rng(seed)
        x = self.starting_point(index, rng)
        log_likelihood = self.target.log_likelihood(x)
        return Chain(index, rng, np.array([x]), np.array([log_likelihood]), np.array([self.first_step_sizes()]))

    def sweep(self, chain: Chain, stage: Stage, index: int, draws: Floats) -> float:
        """Advance the chain, add to `chain.moves`, and fill `draws` (draw, coordinates then the log-likelihood).

        Returns the share of the main move's proposals that were accepted.
        """
        raise NotImplementedError

    def next_stage(self, stage: Stage, pooled: Pooled) -> Stage:
        raise NotImplementedError

    def objections(self, stage: Stage, pooled: Pooled) -> Iterator[str]:
        """Reasons against convergence that only this method knows of."""
        yield from ()

    def restart(self, stage: Stage, pooled: Pooled, ess: float) -> Restart | None:
        """Called when the last stage has failed its test. None lets it go on as it is."""
        return None

    def findings(self, stage: Stage, pooled: Pooled) -> list[str]:
        """Sentences for the summary."""
        return []

    def tuning_record(self) -> dict[str, Any]:
        """The numbers that set the method's effort, to store with the result."""
        return {}

    @property
    def blocks(self) -> Ints | None:
        """The shape of Σ, as in `Target.blocks`; None for a full one."""
        return None

    def in_covariance_order(self, draws: Floats) -> Floats:
        """(draw, coordinate), with the labels that the stage's Σ describes."""
        return draws

    def new_moments(self, stage: Stage) -> Moments:
        return Moments(self.density, stage.origin, stage.cholesky_t, self.blocks)

    def reestimated_cholesky_t(self, stage: Stage, pooled: Pooled) -> Floats:
        """From the stage's moments, or from its stored draws if it pools none."""
        if stage.pools_moments:
            moments = self.new_moments(stage)
            moments.sums += pooled.moments
        else:
            draws = self.in_covariance_order(some_of(pooled.draws, MOST_POOLED))
            moments = self.new_moments(replace(stage, origin=centre_of(self.density, draws)))
            moments.add(draws)
        return moments.reestimated_cholesky_t()

    def rehearse(self) -> None:
        """Run each move once, so that it is compiled before the clock starts."""
        stage = replace(self.rehearsal_stage(), steps_per_draw=1)
        self.sweep(self.new_chain(0, np.random.SeedSequence(0)), stage, 0, np.empty((1, self.count + 1)))
        self.target.raise_pending_error()

    def rehearsal_stage(self) -> Stage:
        return self.first_stage(1)


class LocalMethod(Method):
    """It seldom leaves a basin, so one parameter that has not mixed may be the only sign of a wrong one."""

    def objections(self, stage: Stage, pooled: Pooled) -> Iterator[str]:
        if not self.target.headline:  # every parameter has then met a stricter test
            return
        unmixed, rhat = unmixed_parameters(self.target, pooled.draws)
        if unmixed:
            yield (
                f"Some parameters have not mixed: {listed(unmixed)} (R-hat up to {rhat:.2f}). "
                "This method seldom leaves a basin, so a better one may be unseen; --method auto searches for it."
            )
