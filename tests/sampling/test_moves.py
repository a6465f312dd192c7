"""Every general move on targets that can be drawn from exactly."""

import math

import numba
import numpy as np
import pytest
from harness import SIGMAS, assert_invariant, discrepancy
from scipy import integrate, stats

from hpcvp.sampling import hamiltonian, metropolis, multiple_try, one_at_a_time
from hpcvp.sampling.density import SIGNATURE, Density, evaluate
from hpcvp.sampling.prior import new_prior
from hpcvp.sampling.target import NO_TWINS, Twins
from hpcvp.sampling.team import Team, new_mailbox
from hpcvp.sampling.tempering import exchange

GAUSSIAN, BANANA, BOUNDED, MIRRORED = range(4)


@numba.cfunc(SIGNATURE)
def log_likelihood(shape, x, gradient, count, tolerance_factor):
    if shape == GAUSSIAN:  # x1 = 0.9·x0 + noise
        off = (x[1] - 0.9 * x[0]) / 0.3
        value, slopes = -(x[0] ** 2 + off**2) / 2, (-x[0] + 3 * off, -off / 0.3)
    elif shape == BANANA:
        off = (x[1] - 0.5 * x[0] ** 2) / 0.5
        value, slopes = -(x[0] ** 2 + off**2) / 2, (-x[0] + 2 * x[0] * off, -off / 0.5)
    elif shape == BOUNDED:
        value, slopes = -2 * x[0] - x[1] ** 2 / 2, (-2.0, -x[1])
    else:  # the two coordinates are twins, one near -1 and one near 1
        low, high = min(x[0], x[1]), max(x[0], x[1])
        value, pulls = -((low + 1) ** 2) / 0.5 - (high - 1) ** 2 / 2, (-4 * (low + 1), 1 - high)
        slopes = pulls if x[0] < x[1] else (pulls[1], pulls[0])
    out = numba.carray(gradient, 2)
    if out.ctypes.data:
        out[0], out[1] = slopes
    return value


def density_of(shape):
    lower, upper = {BOUNDED: ([0, -0.5], [1.5, 4]), MIRRORED: ([-5, -1.2], [1.5, 6])}.get(shape, ([-8, -8], [8, 30]))
    return Density(log_likelihood.address, shape, new_prior(lower, upper))


def exact_draws(shape, beta=1.0):
    def draw(rng, count):
        first, second = rng.standard_normal((2, 4 * count)) / math.sqrt(beta)
        if shape == BOUNDED:
            points = np.column_stack([rng.exponential(0.5 / beta, 4 * count), second])
        elif shape == MIRRORED:
            points = np.column_stack([first / 2 - 1, second + 1])
            points = rng.permuted(points[points[:, 0] < points[:, 1]], axis=1)
        else:
            points = np.column_stack(
                [first, 0.9 * first + 0.3 * second if shape == GAUSSIAN else first**2 / 2 + second / 2]
            )
        density = density_of(shape)
        return np.ascontiguousarray(
            points[((points > density.prior.lower) & (points < density.prior.upper)).all(axis=1)][:count]
        )

    return draw


AXES = np.array([[1.0, 0.4], [0.0, 0.7]])
DRAWS = np.empty((12, 3))


def tries(count):
    def move(density, x, rng):
        mailbox = new_mailbox(Team(), count)
        multiple_try.run(
            density,
            Team(),
            mailbox,
            x,
            evaluate(density, x),
            AXES,
            multiple_try.runs_of(AXES),
            1.0,
            count,
            2,
            rng,
            DRAWS,
        )

    return move


def hamiltonian_paths(density, x, rng, twins=NO_TWINS):
    hamiltonian.run(density, twins, x, evaluate(density, x), AXES, rng.choice([0.1, 0.2, 0.45]), 3, rng, DRAWS)


MOVES = {
    "one try": tries(1),
    "five tries": tries(5),
    "hamiltonian": hamiltonian_paths,
    "metropolis": lambda density, x, rng: metropolis.run(
        density, x, evaluate(density, x), np.full(2, 0.8), 3, rng, DRAWS
    ),
    "one at a time": lambda density, x, rng: one_at_a_time.step(
        density, x, evaluate(density, x), 1.0, np.full(2, 0.1), 12, rng
    ),
}


@pytest.mark.parametrize("shape", [GAUSSIAN, BANANA, BOUNDED])
@pytest.mark.parametrize("name", MOVES)
def test_move_leaves_the_target_invariant(name, shape):
    density = density_of(shape)
    assert_invariant(lambda x, rng: MOVES[name](density, x, rng), exact_draws(shape))


def test_hamiltonian_paths_with_twins_whose_priors_differ():
    density, twins = density_of(MIRRORED), Twins(np.array([[0], [1]]), np.array([0, 2]))
    assert_invariant(lambda x, rng: hamiltonian_paths(density, x, rng, twins), exact_draws(MIRRORED))


@pytest.mark.parametrize("shape", [GAUSSIAN, BANANA, BOUNDED])
def test_exchanges_leave_both_replicas_invariant(shape):
    density, betas = density_of(shape), np.array([1.0, 0.5])

    def move(x, rng):
        pair = x.reshape(2, 2)
        for _ in range(3):
            one_at_a_time.step(density, pair[1], evaluate(density, pair[1]), 0.5, np.full(2, 0.1), 1, rng)
            exchange(pair, np.array([evaluate(density, point) for point in pair]), betas, 0, rng)

    assert_invariant(move, lambda rng, count: np.hstack([exact_draws(shape, beta)(rng, count) for beta in betas]))


@pytest.mark.parametrize("shape", [GAUSSIAN, BANANA, BOUNDED])
def test_the_harness_fails_multiple_tries_without_reference_points(shape):
    density = density_of(shape)

    def broken(x, rng):
        for _ in range(4):
            points = x + 0.5 * rng.standard_normal((4, 2))
            points = points[((points > density.prior.lower) & (points < density.prior.upper)).all(axis=1)]
            weights = np.exp([evaluate(density, point) for point in points])
            if len(points):
                pick = rng.choice(len(points), p=weights / weights.sum())
                if rng.random() < weights[pick] / math.exp(evaluate(density, x)):
                    x[:] = points[pick]

    assert discrepancy(broken, exact_draws(shape), 3000)[0] > SIGMAS


def test_radii_follow_the_papers_formula():
    grid = np.linspace(0, 40, 40_001)
    cumulative = integrate.cumulative_trapezoid(
        2 / 3 * grid**2 * np.exp(-(grid**2) / 2) + np.exp(-grid) / 3, grid, initial=0
    )
    rng = np.random.default_rng(0)
    radii = [multiple_try.radius(rng) for _ in range(20_000)]
    assert stats.kstest(radii, lambda r: np.interp(r, grid, cumulative / cumulative[-1])).pvalue > 1e-3
