"""Hamiltonian paths whose step in each coordinate follows the strength of its component.

The flow is dx_i = s_i·p_i, dp_i = s_i·∂ ln π/∂x_i. It conserves energy and volume whenever no s_i depends on its own
x_i. So velocities scale with N and b, widths with N, and columns move in a fixed coordinate of their own.
Each drift is then a shear, and their symmetric sequence is exactly reversible.
"""

import math

import numpy as np

from hpcvp.absorber.gas import LN10
from hpcvp.absorber.scales import COLUMN, PLAIN, VELOCITY, WIDTH, Scales, column_at, column_position, update_scales
from hpcvp.arrays import Floats
from hpcvp.compiled import compiled, helper
from hpcvp.sampling.density import Density, copy_into, log_likelihood, log_likelihood_and_gradient, prior_term, reflect

SLACK = 50.0  # paths follow a rougher χ²; the exact one decides whether they are accepted
DIVERGED = 50.0
POSITION, LOWER, UPPER, MOMENTUM, RATE, BEND, TRIAL, GRADIENT = range(8)  # rows of the work array


@helper
def _place(scales: Scales, work: Floats, i: int, root_beta: float) -> None:
    axis = scales.axes[i]
    work[TRIAL, i] = work[POSITION, i]
    if axis.kind == COLUMN:
        ln_column, rate, work[BEND, i] = column_at(axis, work[POSITION, i], root_beta)
        work[TRIAL, i], work[RATE, i], axis.linear = ln_column / LN10, rate / LN10, math.exp(ln_column)
    elif axis.kind == WIDTH:
        axis.linear = math.exp(work[POSITION, i])


@helper
def _drift(scales: Scales, work: Floats, kind: int, time: float, root_beta: float) -> None:
    for i in range(work.shape[1]):
        if scales.axes[i].kind == kind:
            moved = work[POSITION, i] + time * scales.axes[i].scale * work[MOMENTUM, i]
            work[POSITION, i], direction = reflect(moved, work[LOWER, i], work[UPPER, i])
            work[MOMENTUM, i] *= direction
            _place(scales, work, i, root_beta)


@helper
def _kick(density: Density, scales: Scales, work: Floats, beta: float, time: float) -> None:
    for i in range(work.shape[1]):
        force = (beta * work[GRADIENT, i] + prior_term(density, i, work[TRIAL, i])[1]) * work[RATE, i] + work[BEND, i]
        work[MOMENTUM, i] += time * scales.axes[i].scale * force


@helper
def _energy(density: Density, work: Floats) -> float:
    """All but the likelihood's part."""
    energy = 0.0
    for i in range(work.shape[1]):
        energy += work[MOMENTUM, i] ** 2 / 2 - prior_term(density, i, work[TRIAL, i])[0] - math.log(work[RATE, i])
    return energy


@helper
def _begin(density: Density, scales: Scales, work: Floats, x: Floats, beta: float) -> None:
    root_beta = math.sqrt(beta)
    for i in range(len(x)):
        axis = scales.axes[i]
        axis.scale = 1.0 if axis.kind == COLUMN else 1 / math.sqrt(axis.prior + beta * axis.fixed)
        work[RATE, i], work[BEND, i] = 1.0, 0.0
        for row, value in ((POSITION, x[i]), (LOWER, density.lower[i]), (UPPER, density.upper[i])):
            work[row, i] = column_position(axis, value, root_beta) if axis.kind == COLUMN else value
        _place(scales, work, i, root_beta)
    update_scales(scales, WIDTH, beta)
    update_scales(scales, VELOCITY, beta)


@helper
def _follow(density: Density, scales: Scales, work: Floats, beta: float, size: float, steps: int) -> bool:
    """False if the path met an impossible state or blew up."""
    root_beta = math.sqrt(beta)
    log_likelihood_and_gradient(density, work[TRIAL], work[GRADIENT], SLACK)
    _kick(density, scales, work, beta, size / 2)
    for step in range(steps):
        # A test of the state alone, unlike one of the energy error, is the same for a path and its reverse.
        for momentum in work[MOMENTUM]:
            if not abs(momentum) < DIVERGED:
                return False
        _drift(scales, work, VELOCITY, size / 2, root_beta)
        _drift(scales, work, WIDTH, size / 2, root_beta)
        _drift(scales, work, COLUMN, size, root_beta)
        _drift(scales, work, PLAIN, size, root_beta)
        update_scales(scales, WIDTH, beta)
        _drift(scales, work, WIDTH, size / 2, root_beta)
        update_scales(scales, VELOCITY, beta)
        _drift(scales, work, VELOCITY, size / 2, root_beta)
        if not math.isfinite(log_likelihood_and_gradient(density, work[TRIAL], work[GRADIENT], SLACK)):
            return False
        _kick(density, scales, work, beta, size if step < steps - 1 else size / 2)
    return True


@compiled
def step(
    density: Density,
    scales: Scales,
    x: Floats,
    current: float,
    beta: float,
    size: float,
    steps: int,
    rng: np.random.Generator,
) -> tuple[float, float]:
    """One path on prior × likelihood^beta, updating `x`. Returns its log-likelihood and the chance of acceptance."""
    work = np.empty((8, len(x)))
    _begin(density, scales, work, x, beta)
    for i in range(len(x)):
        work[MOMENTUM, i] = rng.standard_normal()
    before = _energy(density, work) - beta * current
    if not _follow(density, scales, work, beta, size * (1.2 - 0.6 * rng.random()), steps):
        return current, 0.0
    for i in range(len(x)):
        work[TRIAL, i] = min(max(work[TRIAL, i], density.lower[i]), density.upper[i])
    proposed = log_likelihood(density, work[TRIAL])
    gain = before - _energy(density, work) + beta * proposed
    chance = math.exp(min(gain, 0.0)) if math.isfinite(gain) else 0.0
    if rng.random() >= chance:
        return current, chance
    copy_into(x, work[TRIAL])
    return proposed, chance
