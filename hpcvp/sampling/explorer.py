"""An explorer is the move that `auto` relies on where the posterior is rough. This one works on any target."""

import math
from typing import TYPE_CHECKING

import numpy as np

from hpcvp.arrays import Floats
from hpcvp.sampling import one_at_a_time
from hpcvp.sampling.chain import Chain, Lessons, Pooled
from hpcvp.sampling.tempering import exchange

if TYPE_CHECKING:
    from hpcvp.sampling.target import Target

MOST_REPLICAS = 24
PRIOR_DRAWS = 64
UNTUNED = np.full(1, math.nan)


class Explorer:
    hottest: float  # the β from which chains are cooled
    cooling_sweeps: int
    betas: Floats  # of a chain's replicas once cooled, from 1 down
    least_sweeps: int  # before a rough posterior can be called converged
    moves = 1  # each has a step size of its own
    scouts = 0  # where there is no ladder: the replicas that are cooled to look for basins
    is_rough = False  # known beforehand, whatever the chains may seem to show
    scout_sweeps = 120  # of each

    def starting_point(self, rng: np.random.Generator) -> Floats:
        raise NotImplementedError

    def step(
        self, x: Floats, current: float, beta: float, sizes: Floats, rng: np.random.Generator
    ) -> tuple[float, Floats]:
        """Update `x` on prior × likelihood^beta. Returns its log-likelihood, and each move's acceptance or NaN."""
        raise NotImplementedError

    def learn(self, pooled: Pooled, lessons: Lessons) -> Lessons:
        """What `leap` needs to know of the basins, from a stage and the lessons that it used."""
        return []

    def leap(self, chain: Chain, lessons: Lessons, sweep: int) -> None:
        """Try to carry the chain's coldest replica to other basins."""
        raise NotImplementedError


class GeneralExplorer(Explorer):
    """Parallel tempering from draws of the prior, up to a temperature at which the likelihood hardly counts."""

    def __init__(self, target: "Target", best_log_likelihood: float, smallest_steps: Floats) -> None:
        self.target, self.smallest_steps = target, smallest_steps
        count, rng = len(target.names), np.random.default_rng(0)
        typical = np.median([target.log_likelihood(target.from_prior(rng)) for _ in range(PRIOR_DRAWS)])
        self.hottest = min(count / max(best_log_likelihood - typical, 1.0), 0.5)
        replicas = 1 + math.ceil(-math.log(self.hottest) / math.log(1 + 2.6 / math.sqrt(count)))
        self.betas = np.geomspace(1, self.hottest, min(replicas, MOST_REPLICAS))
        self.cooling_sweeps = self.least_sweeps = 400

    def starting_point(self, rng: np.random.Generator) -> Floats:
        return self.target.from_prior(rng)

    def step(
        self, x: Floats, current: float, beta: float, sizes: Floats, rng: np.random.Generator
    ) -> tuple[float, Floats]:
        return one_at_a_time.step(self.target.density, x, current, beta, self.smallest_steps, 3, rng), UNTUNED


def search(target: "Target", rng: np.random.Generator) -> Floats:
    """The best point that one tempered chain finds, for a target that has no optimiser."""
    density = target.density
    best = max((target.from_prior(rng) for _ in range(PRIOR_DRAWS)), key=target.log_likelihood)
    highest = target.log_likelihood(best)
    for _ in range(2):  # the first pass shows how deep a ladder is needed
        explorer = GeneralExplorer(target, highest, 1e-4 * (density.prior.upper - density.prior.lower))
        betas = explorer.betas
        positions, currents = np.tile(best, (len(betas), 1)), np.full(len(betas), highest)
        for sweep in range(explorer.cooling_sweeps):
            currents[:] = [
                explorer.step(positions[k], currents[k], beta, UNTUNED, rng)[0] for k, beta in enumerate(betas)
            ]
            exchange(positions, currents, betas, sweep % 2, rng)
            target.raise_pending_error()
            if currents[0] > highest:
                best, highest = positions[0].copy(), currents[0]
    return best
