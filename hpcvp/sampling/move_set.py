"""A move set is what `auto` relies on where the posterior is rough. A target brings its own, or the general one."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from hpcvp.arrays import Floats
from hpcvp.sampling.chain import Chain, KnownBasins, Pooled
from hpcvp.sampling.density import Density, evaluate
from hpcvp.sampling.move_log import MoveLog
from hpcvp.sampling.moves import one_at_a_time

MOST_REPLICAS = 24
PRIOR_DRAWS = 64
GENERAL_SWEEPS = 400
UNTUNED = np.full(1, math.nan)


@dataclass(frozen=True)
class SearchPlan:
    """How hot and how long the search for basins must be."""

    hottest_beta: float  # from which chains are cooled
    cooling_sweeps: int
    betas: Floats  # of a chain's replicas once cooled, from 1 down
    least_sweeps: int  # before a rough posterior can be called converged
    annealing_runs: int = 0  # where the ladder is too short to search with: replicas that are cooled apart
    mode_search_sweeps: int = 0  # of each of those
    is_rough: bool = False  # known beforehand, whatever the chains may seem to show
    crosses_basins: bool = True  # some move is built to, wherever they lie


class MoveSet:
    plan: SearchPlan
    step_size_count = 1

    def starting_point(self, rng: np.random.Generator) -> Floats:
        raise NotImplementedError

    def sweep(
        self, x: Floats, current: float, beta: float, step_sizes: Floats, rng: np.random.Generator, log: MoveLog
    ) -> tuple[float, Floats]:
        """Update `x` on prior × likelihood^beta. Returns its log-likelihood, and each step size's acceptance or NaN."""
        raise NotImplementedError

    def learn_basins(self, pooled: Pooled, known: KnownBasins) -> KnownBasins:
        """What `jump` needs to know of the basins, from a stage and from what that knew."""
        return []

    def jump(self, chain: Chain, known: KnownBasins, sweep: int) -> None:
        """Try to carry the chain's coldest replica to other basins."""
        raise NotImplementedError

    def objections(self, pooled: Pooled, known: KnownBasins) -> list[str]:
        """Reasons against convergence, from jumps that never succeeded."""
        return []

    def findings(self, pooled: Pooled, known: KnownBasins) -> list[str]:
        """What the summary should say of the jumps."""
        return []


class GeneralMoves(MoveSet):
    """Parallel tempering from draws of the prior, up to a temperature at which the likelihood hardly counts."""

    passes = 3  # over all coordinates, in a sweep

    def __init__(
        self,
        density: Density,
        from_prior: Callable[[np.random.Generator], Floats],
        best_log_likelihood: float,
        smallest_steps: Floats,
        cooling_sweeps: int = GENERAL_SWEEPS,
    ) -> None:
        self.density = density
        self.from_prior = from_prior
        self.smallest_steps = smallest_steps
        count = len(smallest_steps)
        rng = np.random.default_rng(0)
        typical = np.median([evaluate(density, from_prior(rng)) for _ in range(PRIOR_DRAWS)])
        hottest = min(count / max(best_log_likelihood - typical, 1.0), 0.5)
        replicas = 1 + math.ceil(-math.log(hottest) / math.log(1 + 2.6 / math.sqrt(count)))
        betas = np.geomspace(1, hottest, min(replicas, MOST_REPLICAS))
        self.plan = SearchPlan(hottest, cooling_sweeps, betas, GENERAL_SWEEPS)

    def starting_point(self, rng: np.random.Generator) -> Floats:
        return self.from_prior(rng)

    def sweep(
        self, x: Floats, current: float, beta: float, step_sizes: Floats, rng: np.random.Generator, log: MoveLog
    ) -> tuple[float, Floats]:
        began = time.perf_counter()
        info, current = one_at_a_time.step(self.density, x, current, beta, self.smallest_steps, self.passes, rng)
        log.add_since(began, "one at a time", info)
        return current, UNTUNED
