"""Hamiltonian Monte Carlo with a dense metric (Neal 2011, Handbook of MCMC, ch. 5), for near-Gaussian posteriors.

The metric belongs to twins in sorted order, so it holds however their labels are switched.
"""

import math

import numpy as np

from hpcvp.arrays import Floats, Ints
from hpcvp.jit.compiling import compiled, helper
from hpcvp.sampling.density import Density, copy_into, log_likelihood, log_likelihood_and_gradient, record
from hpcvp.sampling.prior import log_prior, prior_term
from hpcvp.sampling.target import Twins

TOLERANCE_FACTOR = 30.0  # paths follow a rougher likelihood; the exact one decides whether they are accepted


@helper
def sort_twins(twins: Twins, x: Floats, order: Ints) -> None:
    """Fill `order` so that x[order] has each family's twins in rising order."""
    for i in range(len(x)):
        order[i] = i
    for family in range(len(twins.first_of_family) - 1):
        first, stop = twins.first_of_family[family], twins.first_of_family[family + 1]
        for twin in range(first, stop):
            place, key = first, x[twins.coordinates[twin, 0]]
            for other in range(first, stop):
                place += (x[twins.coordinates[other, 0]], other) < (key, twin)
            for slot in range(twins.coordinates.shape[1]):
                if twins.coordinates[twin, slot] >= 0:
                    order[twins.coordinates[place, slot]] = twins.coordinates[twin, slot]


@compiled
def with_twins_sorted(twins: Twins, draws: Floats) -> Floats:
    """A copy of (draw, coordinate)."""
    result, order = np.empty_like(draws), np.empty(draws.shape[1], np.int64)
    for n in range(len(draws)):
        sort_twins(twins, draws[n], order)
        for i in range(len(order)):
            result[n, i] = draws[n, order[i]]
    return result


@helper
def _kick(
    density: Density, axes: Floats, order: Ints, x: Floats, gradient: Floats, time: float, momentum: Floats
) -> None:
    for i in range(len(x)):
        force = time * (gradient[order[i]] + prior_term(density.prior, order[i], x[order[i]])[1])
        for j in range(i + 1):
            momentum[j] += axes[j, i] * force


@helper
def _drift(axes: Floats, order: Ints, momentum: Floats, time: float, x: Floats) -> None:
    for i in range(len(x)):
        velocity = 0.0
        for j in range(i + 1):
            velocity += axes[j, i] * momentum[j]
        x[order[i]] += time * velocity


@compiled
def run(
    density: Density,
    twins: Twins,
    x: Floats,
    current: float,
    axes: Floats,
    size: float,
    steps: int,
    rng: np.random.Generator,
    draws: Floats,
) -> float:
    """One path for each row of `draws` (draw, coordinate + 1), updating `x`. Returns the mean chance of acceptance.

    `axes` is Lᵀ, for the covariance LLᵀ of the sorted coordinates. A path that leaves the limits is rejected.
    """
    count = len(x)
    gradient, trial, trial_gradient, momentum = np.empty(count), np.empty(count), np.empty(count), np.empty(count)
    order, trial_order = np.empty(count, np.int64), np.empty(count, np.int64)
    log_likelihood_and_gradient(density, x, gradient, TOLERANCE_FACTOR)
    sort_twins(twins, x, order)
    chances = 0.0
    for draw in draws:
        gain, time = -current - log_prior(density.prior, x), size * (1.2 - 0.4 * rng.random())
        for i in range(count):
            momentum[i] = rng.standard_normal()
            gain += momentum[i] ** 2 / 2
        copy_into(trial, x)
        _kick(density, axes, order, x, gradient, time / 2, momentum)
        prior = proposed = 0.0
        for step in range(steps):
            _drift(axes, order, momentum, time, trial)
            prior = log_prior(density.prior, trial)
            if not (
                prior > -math.inf
                and log_likelihood_and_gradient(density, trial, trial_gradient, TOLERANCE_FACTOR) > -math.inf
            ):
                gain = -math.inf
                break
            _kick(density, axes, order, trial, trial_gradient, time if step < steps - 1 else time / 2, momentum)
        sort_twins(twins, trial, trial_order)
        for i in range(count):
            gain -= momentum[i] ** 2 / 2 if trial_order[i] == order[i] else math.inf
        if gain > -math.inf:
            proposed = log_likelihood(density, trial)
            gain += proposed + prior
        chance = math.exp(min(gain, 0.0)) if gain > -math.inf else 0.0
        if rng.random() < chance:
            copy_into(x, trial)
            copy_into(gradient, trial_gradient)
            current = proposed
        chances += chance
        record(draw, x, current)
    return chances / len(draws)
