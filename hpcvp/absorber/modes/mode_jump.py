"""A mode jump carries one block's clouds from their basin to another that warm-up found, however high the barrier.

It follows Karagiannis & Andrieu (2013, JCGS 22, 623), with annealed importance weights (Neal 2001, Stat. Comput. 11,
125). Let x be the coordinates of the clouds in the block, with all else held still, p their prior and L the likelihood.

A *place* k is a basin and an assignment of the clouds to its reference clouds. It has a Gaussian, cut by the limits of
the prior and of the block. Drawing from that one coordinate at a time has a known, normalised density g_k. Write G_k
for exp(-½ of its quadratic form). The levels 0 = β_0 < … < β_m = 1 have densities f_i ∝ p · L^β_i · G_k^(1 - β_i).

1. Draw the place a that x is in, with chance r(a | x) (`recognise`).
2. Draw a place c in another basin, with chance q(c | a) (`aim`).
3. Draw y_0 from g_c, and get y_i from y_(i-1) by a Hamiltonian path that is reversible for f_i, for i = 1 … m - 1.
   The last, y_(m-1), is the proposal y. The weight of this run is

       W_c = p(y_0) G_c(y_0) / g_c(y_0) · Π_(i = 1 … m) [L(y_(i-1)) / G_c(y_(i-1))]^(β_i - β_(i-1)).

4. From x_(m-1) = x, take the same levels of place a in reverse order, down to x_0. W_a is the same expression in them.
5. Accept y with chance min(1, A), where

       A = [W_c · r(c | y) · q(a | c)] / [W_a · r(a | x) · q(c | a)].

Why: by the reversibility of each path, p(y) L(y) times the density of walking from y down to y_0 is W_c times the
density of drawing y_0 and walking up to y. The same holds for x and W_a. Exchanging (x, a, its run) with (y, c, its
run) is an involution with unit Jacobian, and A is the ratio of the joint densities after and before. So the move is
exact however poor the Gaussians are. Both runs stay inside the block, so the same clouds and entry serve the way back.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hpcvp.absorber.kernel.partial_update import Workspace
from hpcvp.absorber.modes.catalogue import BlockBasins, slots_of
from hpcvp.absorber.modes.clustering import Basin, assign, match_scores
from hpcvp.absorber.moves import scaled_hmc
from hpcvp.absorber.moves.cloud_index import NONE, CloudIndex
from hpcvp.absorber.moves.scaled_hmc import Part, ReferenceGaussian
from hpcvp.absorber.moves.step_scales import Scales
from hpcvp.absorber.moves.velocity_blocks import inside
from hpcvp.arrays import Floats, Ints
from hpcvp.sampling import truncated_gaussian
from hpcvp.sampling.move_info import MoveInfo
from hpcvp.sampling.prior import log_prior_of

LEVELS_PER_COORDINATE = 3
PATH_STEPS = 8
SCHEDULE_POWER = 2.0
BALANCINGS = 12
STEP_SIZE_SHARE = 0.65  # of the block's own, since a rejected path wastes its level
UP, DOWN = 1, -1


class Place(NamedTuple):
    basin: int
    clouds: Ints  # by reference cloud


def _log_chances(scores: Floats) -> Floats:
    return scores - np.logaddexp.reduce(scores)


def _pick(log_chances: Floats, rng: np.random.Generator) -> int:
    return int(np.argmax(log_chances + rng.gumbel(size=len(log_chances))))


def _assignment(scores: Floats, rng: np.random.Generator, given: Place | None) -> tuple[Ints, float]:
    """Draw a cloud for each reference in turn by (reference, cloud) scores, or follow `given`; and ln(chance)."""
    chosen = np.empty(len(scores), np.int64)
    taken = np.zeros(len(scores))
    log_chance = 0.0
    for reference, row in enumerate(scores):
        log_chances = _log_chances(row + taken)
        chosen[reference] = given.clouds[reference] if given else _pick(log_chances, rng)
        log_chance += log_chances[chosen[reference]]
        taken[chosen[reference]] = -np.inf
    return chosen, log_chance


@dataclass
class Attempt:
    workspace: Workspace
    scales: Scales
    entry: BlockBasins
    slots: Ints  # (cloud, slot)
    part: Part
    limits: Floats  # of velocity
    step_size: float
    rng: np.random.Generator

    def _box(self) -> tuple[Floats, Floats]:
        prior = self.workspace.density.prior
        lower, upper = prior.lower[self.slots], prior.upper[self.slots]
        lower[:, 0], upper[:, 0] = np.clip([lower[:, 0], upper[:, 0]], *self.limits)
        return lower, upper

    def recognise(self, x: Floats, given: Place | None = None) -> tuple[Place, float]:
        """Draw the place that `x` is in. Also returns ln r of that place, or of the given one."""
        draw = np.where(self.slots == NONE, np.nan, x[self.slots])[None]
        basins = [self.entry.basin(k) for k in range(len(self.entry.weights))]
        log_chances = _log_chances(np.array([assign(draw, basin)[1][0] for basin in basins]))
        index = given.basin if given else _pick(log_chances, self.rng)
        clouds, log_chance = _assignment(match_scores(draw, basins[index])[0], self.rng, given)
        return Place(index, clouds), log_chances[index] + log_chance

    def _fitness(self, basin: Basin) -> Floats:
        """(reference, cloud): whether the cloud has the reference's ions, and its prior allows that velocity."""
        presence = basin.presence[:, None, 2:]
        lower, upper = self._box()
        ions = np.log(np.where(self.slots[:, 2:] == NONE, 1 - presence, presence)).sum(axis=-1)
        allowed = truncated_gaussian.mass(basin.mean[:, :1], basin.sd[:, :1], lower[:, 0], upper[:, 0])
        fitness = np.exp(ions) * (allowed + 1e-9)
        for _ in range(BALANCINGS):  # so that an early reference leaves a cloud to a later one that has no other
            fitness /= fitness.sum(axis=1, keepdims=True)
            fitness /= fitness.sum(axis=0)
        return np.log(fitness)

    def aim(self, origin: Place, given: Place | None = None) -> tuple[Place, float]:
        """As `recognise`, for the place to go to and ln q."""
        weights = self.entry.weights
        log_chances = _log_chances(np.where(np.arange(len(weights)) == origin.basin, -np.inf, np.log(weights)))
        index = given.basin if given else _pick(log_chances, self.rng)
        clouds, log_chance = _assignment(self._fitness(self.entry.basin(index)), self.rng, given)
        return Place(index, clouds), log_chances[index] + log_chance

    def gaussian(self, place: Place) -> truncated_gaussian.Gaussian:
        has = self.slots != NONE
        order = np.arange(self.slots.size).reshape(self.slots.shape)[np.argsort(place.clouds)][has]
        factor = np.linalg.cholesky(self.entry.covariances[place.basin][np.ix_(order, order)])
        lower, upper = self._box()
        centre = self.entry.basin(place.basin).mean.ravel()[order]
        return truncated_gaussian.Gaussian(centre, factor, lower[has], upper[has])

    def paths(self, x: Floats, reference: ReferenceGaussian, betas: Floats) -> Floats:
        """One at each β. Returns ln(L/G) before each and after the last."""
        _, log_ratios = scaled_hmc.run(
            self.workspace, self.scales, self.part, reference, x, betas, self.step_size, PATH_STEPS, self.rng
        )
        return log_ratios

    def anneal(self, x: Floats, gaussian: truncated_gaussian.Gaussian, direction: int) -> float:
        """UP from the Gaussian to the posterior, or DOWN, updating `x`. Returns ln W."""
        coordinates = self.part.coordinates
        whitening = np.linalg.inv(gaussian.factor)
        reference = ReferenceGaussian(gaussian.centre, whitening.T @ whitening)
        betas = np.linspace(0, 1, round(LEVELS_PER_COORDINATE * len(coordinates)) + 1) ** SCHEDULE_POWER
        first = x[coordinates]
        log_ratios = self.paths(x, reference, betas[1:-1][::direction].copy())[::direction]
        bottom = first if direction == UP else x[coordinates]
        log_prior = log_prior_of(self.workspace.density.prior, coordinates, bottom)
        return log_prior + truncated_gaussian.log_weight(gaussian, bottom) + float(np.diff(betas) @ log_ratios)


def step(
    workspace: Workspace,
    scales: Scales,
    cloud_index: CloudIndex,
    entry: BlockBasins,
    limits: Floats,
    x: Floats,
    step_size: float,
    rng: np.random.Generator,
) -> MoveInfo:
    """Try one jump between velocity `limits` that hold the entry's number of clouds, updating `x`."""
    clouds = inside(x[cloud_index.z], limits)
    slots = slots_of(cloud_index, clouds, entry.ions)
    rows = cloud_index.rows[clouds]
    coordinates = slots[slots != NONE]
    part = Part(coordinates, rows[rows != NONE], limits, np.ones(len(coordinates)))
    attempt = Attempt(workspace, scales, entry, slots, part, limits, STEP_SIZE_SHARE * step_size, rng)

    origin, log_recognised = attempt.recognise(x)
    goal, log_aimed = attempt.aim(origin)
    gaussian = attempt.gaussian(goal)
    trial = x.copy()
    trial[coordinates] = truncated_gaussian.draw(gaussian, rng)
    log_ratio = attempt.anneal(trial, gaussian, UP)
    log_ratio += attempt.recognise(trial, goal)[1] + attempt.aim(goal, origin)[1]
    log_ratio -= attempt.anneal(x.copy(), attempt.gaussian(origin), DOWN) + log_recognised + log_aimed

    accepted = math.log(rng.random()) < log_ratio < math.inf  # a weight that underflowed must bar both directions
    if accepted:
        x[coordinates] = trial[coordinates]
    attempt.paths(x, scaled_hmc.NO_REFERENCE, np.zeros(0))  # brings the kernel back to x
    return MoveInfo(1.0, float(accepted), float(not math.isfinite(log_ratio)))
