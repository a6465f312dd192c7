"""The moves of a marginalised model: on the prior alone, on posteriors, and against a direct integration."""

from dataclasses import replace

import numpy as np
import pytest
from harness import SIGMAS, broken, paired_discrepancy
from models import absorber
from population_reference import draw_prior, noise_covariance, observe
from scipy import stats

from hpcvp.absorber.kernel.likelihood import Likelihood
from hpcvp.absorber.marginal import split_merge
from hpcvp.absorber.marginal.assumptions import Assumptions
from hpcvp.absorber.marginal.sweep import Turn
from hpcvp.absorber.marginal.target import MarginalTarget
from hpcvp.absorber.model.default_limits import Limits
from hpcvp.absorber.population import AMPLITUDE, COLUMNS, FRACTION, LN_B, SWITCH, VELOCITY
from hpcvp.absorber.target import AbsorberTarget
from hpcvp.sampling.diagnostics import mcse
from hpcvp.sampling.move_log import MoveLog

ASSUMED = Assumptions(clouds_per_knot=1.5, offset_dex=0.5)
MOVES = {
    "block paths": lambda moves, turn: [moves.block_path(turn, k) for k in range(len(moves.blocks))],
    "whole path": lambda moves, turn: moves.whole_path(turn),
    "births and deaths": lambda moves, turn: [moves.births_and_deaths(turn, 0) for _ in range(2)],
    "splits and merges": lambda moves, turn: [moves.splits_and_merges(turn, 0) for _ in range(2)],
    "hyperparameters": lambda moves, turn: moves.update_hyperparameters(turn, 0),
    "noise": lambda moves, turn: moves.update_noise(turn),
}


def settled(model, assumed=ASSUMED):
    written = AbsorberTarget(Likelihood(model))
    target = MarginalTarget(written, assumed)
    target.settle_on(written.written)
    return target


def small_target(log_n=12.0, assumed=ASSUMED):
    clouds = [(0, 4, {"MgII": log_n, "FeII": log_n})]
    limits = Limits(constant_ppm=(-100, 100))
    model = absorber(clouds, ("MgII 2796", "FeII 2382"), 0.0, 18, pixel_kms=2.5, snr=30, limits=limits)
    return settled(model, assumed)


def turn_at(target, x, rng, beta=1.0):
    return Turn(x, rng, np.full(1 + len(target.cloud_moves.blocks), 0.5), beta)


def features(target, x):
    """Sums over the clouds and their pairs, and everything else that is sampled. All are bounded."""
    marginal = target.marginal
    firsts = marginal.pool.slots["first"][x[marginal.pool.slots["first"] + SWITCH] > 0]
    velocity = (x[firsts + VELOCITY] - marginal.pool.populations["lo_kms"]) / 18 - 1
    ratio = x[firsts + COLUMNS] - x[firsts + COLUMNS + 1] - np.subtract(*x[marginal.pool.ions["offset"]])
    excess = x[firsts + COLUMNS] - x[firsts + AMPLITUDE] - x[marginal.pool.ions["offset"][0]]
    own = np.tanh(
        [velocity, x[firsts + LN_B] - 1.4, 2 * x[firsts + FRACTION] - 1, x[firsts + AMPLITUDE], ratio, excess]
    )
    closeness = np.exp(-(np.subtract.outer(velocity, velocity) ** 2) / 0.05).sum() / max(len(firsts), 1)
    others = np.tanh(x[: marginal.pool.slots["first"][0]] - target.from_none[: marginal.pool.slots["first"][0]])
    others = np.append(others, x[marginal.noise : marginal.detected])
    return [len(firsts), len(firsts) > 3, closeness, *own.sum(axis=1), *(own**2).sum(axis=1), *others, *others**2]


def discrepancy(target, move, chains, prepare, beta=1.0):
    rng = np.random.default_rng(0)
    before, after = [], []
    for x in draw_prior(target, rng, chains):
        prepare(x, rng)
        before.append([target.log_likelihood(x), *features(target, x)])
        move(target.cloud_moves, turn_at(target, x, rng, beta))
        after.append([target.log_likelihood(x), *features(target, x)])
    return paired_discrepancy(before, after), (np.array(before) != np.array(after)).any(axis=1).mean()


@pytest.fixture(scope="module")
def without_likelihood():
    """The moves keep the scales that they took from the data, and the data are then switched off."""
    target = small_target()
    target.likelihood.kernel.pixels.inverse_error[:] = 0
    target.cloud_moves.noise.order[:] = -1
    return target


@pytest.mark.parametrize("name", MOVES)
def test_with_no_likelihood_the_count_and_every_cloud_follow_the_prior(without_likelihood, name):
    worst, moved = discrepancy(without_likelihood, MOVES[name], 3000, lambda x, rng: None)
    assert moved > 0.5
    assert worst < SIGMAS


def test_the_harness_fails_splits_without_part_of_their_jacobian(without_likelihood, monkeypatch):
    monkeypatch.setattr(split_merge, "step", broken(split_merge, " / (1 - t**2) / LN10", " / LN10").step)
    assert discrepancy(without_likelihood, MOVES["splits and merges"], 3000, lambda x, rng: None)[0] > SIGMAS


@pytest.mark.parametrize(("name", "beta"), [*((name, 1.0) for name in MOVES), *((n, 0.3) for n in list(MOVES)[1:5])])
def test_move_leaves_a_posterior_invariant(name, beta):
    """A truth drawn from the prior is an exact draw from the posterior of the data that it makes (Geweke 2004)."""
    target = small_target()
    worst, moved = discrepancy(target, MOVES[name], 1500, lambda x, rng: observe(target, x, rng, beta), beta)
    assert moved > 0.4
    assert worst < SIGMAS


@pytest.mark.parametrize("name", ["block paths", "whole path", "rearrangement"])
def test_move_is_exact_with_kept_clouds_beside_the_free_ones(name):
    clouds = [(v_kms, 3, {"MgII": 11.6, "FeII": 11.6}) for v_kms in (-2, 3)]
    limits = Limits(log_n=(10.3, 12.3), b_min_kms=1.5, b_max_kms=8, velocity_kms=9, constant_ppm=(-100, 100))
    model = absorber(clouds, ("MgII 2796", "FeII 2382"), 0.0, 18, pixel_kms=2.5, snr=30, limits=limits)
    target = settled(replace(model, components=tuple(replace(c, keep=True) for c in model.components)))
    move = MOVES.get(name) or (lambda moves, turn: [moves.rearrange_kept_clouds(turn) for _ in range(10)])
    worst, moved = discrepancy(target, move, 1500, lambda x, rng: observe(target, x, rng))
    assert target.marginal.kept_rows == 4
    assert moved > 0.4
    assert worst < SIGMAS


def test_the_likelihood_is_that_of_a_gaussian_with_the_noise_covariance():
    target = small_target()
    x = target.from_written.copy()
    noise = x[target.marginal.noise : target.marginal.detected] = [0.2, 0.45, -0.2, 0.1]
    expected = 0.0
    for region, model in zip(target.likelihood.pixels, target.likelihood.fluxes(x), strict=True):
        covariance = noise_covariance(np.array(noise), len(model))
        expected += stats.multivariate_normal.logpdf((region.flux - model) / region.error, cov=covariance)
    constant = target.likelihood.pixel_count * np.log(2 * np.pi) / 2
    assert target.log_likelihood(x) - constant == pytest.approx(expected, abs=1e-3)

    steps = 1e-2 * np.eye(len(x))[[0, 1, *target.marginal.pool.slots["first"][0] + np.array([VELOCITY, LN_B, COLUMNS])]]
    differences = [(target.likelihood.chi2(x + step) - target.likelihood.chi2(x - step)) / 2 for step in steps]
    assert steps @ target.likelihood.gradient(x) == pytest.approx(differences, rel=0.02, abs=2e-3)


def test_each_count_has_the_probability_that_a_direct_integration_gives():
    """The integration weights draws from the prior by their likelihood. Both hold the noise and continuum fixed."""
    target = small_target(11.05, replace(ASSUMED, continuum=1e-5, slope_per_100_kms=1e-6))
    rng = np.random.default_rng(1)
    moves, of_noise = target.cloud_moves, slice(target.marginal.noise, target.marginal.detected)
    draws = np.concatenate([draw_prior(target, rng, 10_000) for _ in range(10)])
    draws[:, of_noise] = 0.0
    log_weights = np.array([target.log_likelihood(x) for x in draws])
    weights = np.exp(log_weights - log_weights.max())
    weights /= weights.sum()
    prior_counts = draws[:, moves.switches].sum(axis=1)

    turn, counts = turn_at(target, draws[weights.argmax()].copy(), rng), []
    target.log_likelihood(turn.x)
    for _ in range(3000):
        for name in list(MOVES)[1:5]:
            MOVES[name](moves, turn)
        counts.append(turn.x[moves.switches].sum())
    assert abs(weights @ prior_counts - prior_counts.mean()) > 1  # the data matter
    for count in range(4):
        expected = weights @ (prior_counts == count)
        found = (np.reshape(counts, (4, -1)) == count).astype(float)
        error = np.hypot(mcse(found), np.linalg.norm(weights * ((prior_counts == count) - expected)))
        assert error < 0.025
        assert found.mean() == pytest.approx(expected, abs=4 * error)


def test_ranks_are_uniform_on_truths_from_the_prior():
    target, rng = small_target(), np.random.default_rng(2)
    ranks = []
    for truth in draw_prior(target, rng, 80):
        observe(target, truth, rng)
        turn, draws = turn_at(target, target.from_none.copy(), rng), []
        for sweep, beta in enumerate(np.append(np.geomspace(0.01, 1, 20), np.ones(60))):
            target.cloud_moves.sweep(replace(turn, beta=beta, is_cooling=beta < 1), sweep % 2, MoveLog())
            draws.append(turn.x.copy())
        values = np.array(
            [[x[0], x[target.cloud_moves.switches].sum(), x[target.marginal.noise]] for x in [truth, *draws[32:]]]
        )
        values += 1e-6 * rng.random(values.shape)  # breaks ties of the count
        ranks.append(((values[1:] < values[0]).sum(axis=0) + rng.random(3)) / len(values))
    assert min(stats.kstest(column, "uniform").pvalue for column in np.transpose(ranks)) > 0.003
