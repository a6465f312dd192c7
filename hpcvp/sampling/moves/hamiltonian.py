"""Hamiltonian Monte Carlo with a dense metric (Neal 2011, Handbook of MCMC, ch. 5), for near-Gaussian posteriors.

The metric belongs to exchangeable groups in sorted order, so it holds however their labels are switched.
"""

import math

import numpy as np

from hpcvp.arrays import Floats, Ints
from hpcvp.jit.compiling import compiled, helper
from hpcvp.sampling.density import Density, copy_into, log_likelihood, log_likelihood_and_gradient, record
from hpcvp.sampling.exchangeable import ExchangeableGroups
from hpcvp.sampling.move_info import MoveInfo
from hpcvp.sampling.prior import log_prior, prior_term

TOLERANCE_FACTOR = 30.0  # paths follow a rougher likelihood; the exact one decides whether they are accepted


@helper
def sort_groups(groups: ExchangeableGroups, x: Floats, order: Ints) -> None:
    """Fill `order` so that x[order] has each family's groups in rising order."""
    for i in range(len(x)):
        order[i] = i
    for family in range(len(groups.first_of_family) - 1):
        first, stop = groups.first_of_family[family], groups.first_of_family[family + 1]
        for group in range(first, stop):
            place = first
            key = x[groups.coordinates[group, 0]]
            for other in range(first, stop):
                place += (x[groups.coordinates[other, 0]], other) < (key, group)
            for slot in range(groups.coordinates.shape[1]):
                if groups.coordinates[group, slot] >= 0:
                    order[groups.coordinates[place, slot]] = groups.coordinates[group, slot]


@compiled
def with_groups_sorted(groups: ExchangeableGroups, draws: Floats) -> Floats:
    """A copy of (draw, coordinate)."""
    result = np.empty_like(draws)
    order = np.empty(draws.shape[1], np.int64)
    for n in range(len(draws)):
        sort_groups(groups, draws[n], order)
        for i in range(len(order)):
            result[n, i] = draws[n, order[i]]
    return result


@helper
def _kick(
    density: Density, cholesky_t: Floats, order: Ints, x: Floats, gradient: Floats, time: float, momentum: Floats
) -> None:
    for i in range(len(x)):
        force = time * (gradient[order[i]] + prior_term(density.prior, order[i], x[order[i]])[1])
        for j in range(i + 1):
            momentum[j] += cholesky_t[j, i] * force


@helper
def _drift(cholesky_t: Floats, order: Ints, momentum: Floats, time: float, x: Floats) -> None:
    for i in range(len(x)):
        velocity = 0.0
        for j in range(i + 1):
            velocity += cholesky_t[j, i] * momentum[j]
        x[order[i]] += time * velocity


@compiled
def run(
    density: Density,
    groups: ExchangeableGroups,
    x: Floats,
    current: float,
    cholesky_t: Floats,
    step_size: float,
    steps: int,
    rng: np.random.Generator,
    draws: Floats,
) -> MoveInfo:
    """One path for each row of `draws` (draw, coordinate + 1), updating `x`.

    `cholesky_t` is Lᵀ, for the covariance LLᵀ of the sorted coordinates. A path that leaves the limits is rejected.
    """
    count = len(x)
    gradient = np.empty(count)
    trial = np.empty(count)
    trial_gradient = np.empty(count)
    momentum = np.empty(count)
    order = np.empty(count, np.int64)
    trial_order = np.empty(count, np.int64)
    log_likelihood_and_gradient(density, x, gradient, TOLERANCE_FACTOR)
    sort_groups(groups, x, order)
    chances = diverged = 0.0
    for draw in draws:
        gain = -current - log_prior(density.prior, x)
        time = step_size * (1.2 - 0.4 * rng.random())
        for i in range(count):
            momentum[i] = rng.standard_normal()
            gain += momentum[i] ** 2 / 2
        copy_into(trial, x)
        _kick(density, cholesky_t, order, x, gradient, time / 2, momentum)
        prior = proposed = 0.0
        for step in range(steps):
            _drift(cholesky_t, order, momentum, time, trial)
            prior = log_prior(density.prior, trial)
            if not (
                prior > -math.inf
                and log_likelihood_and_gradient(density, trial, trial_gradient, TOLERANCE_FACTOR) > -math.inf
            ):
                gain = -math.inf
                diverged += 1
                break
            _kick(density, cholesky_t, order, trial, trial_gradient, time if step < steps - 1 else time / 2, momentum)
        sort_groups(groups, trial, trial_order)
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
    return MoveInfo(float(len(draws)), chances, diverged)
