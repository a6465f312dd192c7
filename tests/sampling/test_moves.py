"""Every general move on targets that can be drawn from exactly."""

import math

import numba
import numpy as np
import pytest
from harness import SIGMAS, assert_invariant, discrepancy
from scipy import integrate, stats

from hpcvp.sampling.density import SIGNATURE, Density, evaluate
from hpcvp.sampling.exchangeable import NO_GROUPS, ExchangeableGroups
from hpcvp.sampling.moves import hamiltonian, metropolis, multiple_try, one_at_a_time
from hpcvp.sampling.moves.tempering import exchange
from hpcvp.sampling.prior import new_prior
from hpcvp.sampling.team import Team, new_mailbox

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
    else:  # the two coordinates are exchangeable, one near -1 and one near 1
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


CHOLESKY_T = np.array([[1.0, 0.4], [0.0, 0.7]])
DRAWS = np.empty((12, 3))


def tries(count):
    def move(density, x, rng, draws=DRAWS):
        mailbox = new_mailbox(Team(), count)
        multiple_try.run(
            density,
            Team(),
            mailbox,
            x,
            evaluate(density, x),
            CHOLESKY_T,
            multiple_try.runs_of(CHOLESKY_T),
            1.0,
            count,
            2,
            rng,
            draws,
        )

    return move


def hamiltonian_paths(density, x, rng, groups=NO_GROUPS):
    hamiltonian.run(density, groups, x, evaluate(density, x), CHOLESKY_T, rng.choice([0.1, 0.2, 0.45]), 3, rng, DRAWS)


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


def test_hamiltonian_paths_with_exchangeable_groups_whose_priors_differ():
    density, groups = density_of(MIRRORED), ExchangeableGroups(np.array([[0], [1]]), np.array([0, 2]))
    assert_invariant(lambda x, rng: hamiltonian_paths(density, x, rng, groups), exact_draws(MIRRORED))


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
def test_the_harness_fails_multiple_tries_that_leave_out_their_reference_points(shape, monkeypatch):
    """The product's own source, run by Python so that one of its parts can be broken."""
    density = density_of(shape)

    def blind_to_reference_points(density, team, points, likelihoods, posteriors, mailbox):
        for k, point in enumerate(points):
            is_inside = ((point > density.prior.lower) & (point < density.prior.upper)).all()
            likelihoods[k] = evaluate(density, point) if is_inside and len(points) in seen_counts else -np.inf
            posteriors[k] = likelihoods[k]

    monkeypatch.setattr(multiple_try, "evaluate_all", blind_to_reference_points)
    monkeypatch.setattr(multiple_try, "log_prior", lambda prior, x: 0.0)
    for name in ("run", "radius", "_displace", "_log_sum_exp", "copy_into", "record"):
        monkeypatch.setattr(multiple_try, name, getattr(multiple_try, name).py_func)
    monkeypatch.setattr("hpcvp.sampling.density.copy_into", multiple_try.copy_into)

    def move(x, rng):
        tries(8)(density, x, rng, DRAWS[:3])

    seen_counts = {7, 8}
    assert discrepancy(move, exact_draws(shape), 3000)[0] < SIGMAS
    seen_counts = {8}
    assert discrepancy(move, exact_draws(shape), 3000)[0] > SIGMAS


def test_radii_follow_the_papers_formula():
    grid = np.linspace(0, 40, 40_001)
    cumulative = integrate.cumulative_trapezoid(
        2 / 3 * grid**2 * np.exp(-(grid**2) / 2) + np.exp(-grid) / 3, grid, initial=0
    )
    rng = np.random.default_rng(0)
    radii = [multiple_try.radius(rng) for _ in range(20_000)]
    assert stats.kstest(radii, lambda r: np.interp(r, grid, cumulative / cumulative[-1])).pvalue > 1e-3
