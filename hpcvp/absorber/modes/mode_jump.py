"""A leap carries one window's clouds from their basin to another that warm-up found, however high the barrier.

The clouds are annealed from the posterior into a Gaussian fitted to their basin, drawn afresh from the other basin's
Gaussian, and annealed back. Each half is an annealed importance run (Neal 2001, Stat. Comput. 11, 125), whose weight
estimates its basin's share of the posterior. Accepting by the ratio of the weights is exact, however poor the
Gaussians are (after Karagiannis & Andrieu 2013, JCGS 22, 623).
"""

import math
from dataclasses import dataclass

import numpy as np

from hpcvp.absorber.kernel.partial_update import Workspace
from hpcvp.absorber.modes.catalogue import Site, slots_of
from hpcvp.absorber.modes.clustering import Basin, cast, role_scores
from hpcvp.absorber.moves import scaled_hmc
from hpcvp.absorber.moves.cloud_index import NONE, CloudIndex
from hpcvp.absorber.moves.scaled_hmc import Part, ReferenceGaussian
from hpcvp.absorber.moves.step_scales import Scales
from hpcvp.absorber.moves.velocity_blocks import inside
from hpcvp.arrays import Floats, Ints
from hpcvp.sampling import truncated_gaussian
from hpcvp.sampling.prior import log_prior_of

LEVELS_PER_COORDINATE, STEPS, SCHEDULE_POWER = 3, 8, 2.0
BALANCINGS = 12
SIZE_SHARE = 0.65  # of the window's own step, since a rejected path wastes its level


def _log_chances(scores: Floats) -> Floats:
    return scores - np.logaddexp.reduce(scores)


def _pick(log_chances: Floats, rng: np.random.Generator) -> int:
    return int(np.argmax(log_chances + rng.gumbel(size=len(log_chances))))


def _casting(scores: Floats, rng: np.random.Generator, given: Ints | None = None) -> tuple[Ints, float]:
    """Draw a cloud for each role in turn by (role, cloud) scores, or follow a given draw. Also returns ln(chance)."""
    chosen, taken, log_chance = np.empty(len(scores), np.int64), np.zeros(len(scores)), 0.0
    for role, row in enumerate(scores):
        log_chances = _log_chances(row + taken)
        chosen[role] = _pick(log_chances, rng) if given is None else given[role]
        log_chance, taken[chosen[role]] = log_chance + log_chances[chosen[role]], -np.inf
    return chosen, log_chance


@dataclass
class Leap:
    """One attempt. A place is a basin and the cloud in each of its roles."""

    workspace: Workspace
    scales: Scales
    site: Site
    slots: Ints  # (cloud, slot)
    part: Part
    size: float
    rng: np.random.Generator

    def _limits(self) -> tuple[Floats, Floats]:
        lower, upper = self.workspace.density.prior.lower[self.slots], self.workspace.density.prior.upper[self.slots]
        lower[:, 0], upper[:, 0] = np.clip([lower[:, 0], upper[:, 0]], *self.part.window)
        return lower, upper

    def recognise(self, x: Floats, given: tuple[int, Ints] | None = None) -> tuple[tuple[int, Ints], float]:
        """Draw the place that `x` is in. Also returns ln(chance) of that place, or of the given one."""
        draw, site = np.where(self.slots == NONE, np.nan, x[self.slots])[None], self.site
        log_chances = _log_chances(np.array([cast(draw, site.basin(k))[1][0] for k in range(len(site.weights))]))
        index = given[0] if given else _pick(log_chances, self.rng)
        clouds, log_chance = _casting(role_scores(draw, site.basin(index))[0], self.rng, given[1] if given else None)
        return (index, clouds), log_chances[index] + log_chance

    def _fitness(self, basin: Basin) -> Floats:
        """(role, cloud): whether the cloud has the role's ions, and its prior allows the role's velocity."""
        presence, (lower, upper) = basin.presence[:, None, 2:], self._limits()
        ions = np.log(np.where(self.slots[:, 2:] == NONE, 1 - presence, presence)).sum(axis=-1)
        centre, spread = basin.mean[:, :1], basin.sd[:, :1]
        fitness = np.exp(ions) * (truncated_gaussian.mass(centre, spread, lower[:, 0], upper[:, 0]) + 1e-9)
        for _ in range(BALANCINGS):  # so that an early role leaves a cloud to a later one that has no other
            fitness /= fitness.sum(axis=1, keepdims=True)
            fitness /= fitness.sum(axis=0)
        return np.log(fitness)

    def aim(self, origin: int, given: tuple[int, Ints] | None = None) -> tuple[tuple[int, Ints], float]:
        """As `recognise`, for the place to go to from a basin."""
        weights = self.site.weights
        log_chances = _log_chances(np.where(np.arange(len(weights)) == origin, -np.inf, np.log(weights)))
        index = given[0] if given else _pick(log_chances, self.rng)
        clouds, log_chance = _casting(self._fitness(self.site.basin(index)), self.rng, given[1] if given else None)
        return (index, clouds), log_chances[index] + log_chance

    def gaussian(self, place: tuple[int, Ints]) -> truncated_gaussian.Gaussian:
        index, clouds = place
        has = self.slots != NONE
        order = np.arange(self.slots.size).reshape(self.slots.shape)[np.argsort(clouds)][has]
        factor = np.linalg.cholesky(self.site.covariances[index][np.ix_(order, order)])
        lower, upper = self._limits()
        return truncated_gaussian.Gaussian(self.site.basin(index).mean.ravel()[order], factor, lower[has], upper[has])

    def paths(self, x: Floats, reference: ReferenceGaussian, betas: Floats) -> Floats:
        run = scaled_hmc.run
        return run(self.workspace, self.scales, self.part, reference, x, betas, self.size, STEPS, self.rng)[1]

    def anneal(self, x: Floats, gaussian: truncated_gaussian.Gaussian, direction: int) -> float:
        """From the Gaussian to the posterior (1) or back (-1), updating `x`. Returns the log of the run's weight."""
        coordinates, whitening = self.part.coordinates, np.linalg.inv(gaussian.factor)
        betas = np.linspace(0, 1, round(LEVELS_PER_COORDINATE * len(coordinates)) + 1) ** SCHEDULE_POWER
        first = x[coordinates]
        log_ratios = self.paths(
            x, ReferenceGaussian(gaussian.centre, whitening.T @ whitening), betas[1:-1][::direction].copy()
        )
        free = first if direction == 1 else x[coordinates]
        log_prior = log_prior_of(self.workspace.density.prior, coordinates, free)
        return (
            truncated_gaussian.log_weight(gaussian, free) + log_prior + float(np.diff(betas) @ log_ratios[::direction])
        )


def step(
    workspace: Workspace,
    scales: Scales,
    cloud_index: CloudIndex,
    site: Site,
    window: Floats,
    x: Floats,
    size: float,
    rng: np.random.Generator,
) -> bool:
    """Try one leap in a window that holds the site's number of clouds, updating `x`. Returns whether it was made."""
    clouds = inside(x[cloud_index.z], window)
    slots, rows = slots_of(cloud_index, clouds, site.ions), cloud_index.rows[clouds]
    coordinates = slots[slots != NONE]
    part = Part(coordinates, rows[rows != NONE], window, np.ones(len(coordinates)))
    leap, trial = Leap(workspace, scales, site, slots, part, SIZE_SHARE * size, rng), x.copy()
    origin, recognised = leap.recognise(x)
    goal, aimed = leap.aim(origin[0])
    gaussian = leap.gaussian(goal)
    trial[coordinates] = truncated_gaussian.draw(gaussian, rng)
    gain = leap.anneal(trial, gaussian, 1) + leap.recognise(trial, goal)[1] + leap.aim(goal[0], origin)[1]
    gain -= leap.anneal(x.copy(), leap.gaussian(origin), -1) + recognised + aimed
    accepted = math.log(rng.random()) < gain < math.inf  # a weight that underflowed must bar both directions
    if accepted:
        x[coordinates] = trial[coordinates]
    leap.paths(x, scaled_hmc.NO_REFERENCE, np.zeros(0))  # brings the kernel back to x
    return accepted
