"""What keeps a model of many parameters cheap must give what the dense way gives."""

import numpy as np
import pytest
from scipy import sparse

from hpcvp.absorber import matrices
from hpcvp.absorber.fit import describe_fit, minimise
from hpcvp.absorber.likelihood import Likelihood
from hpcvp.absorber.synthetic import hydrogen_absorber
from hpcvp.formats import builtin_atomic_data
from hpcvp.sampling import truncated_gaussian
from hpcvp.sampling.adaptation import axes_of, reestimated_axes
from hpcvp.sampling.multiple_try import runs_of


def test_the_sparse_fit_is_the_dense_one(monkeypatch):
    likelihood, fits = Likelihood(hydrogen_absorber(builtin_atomic_data(), 8, 10.0, forest_lines=3)), []
    for most_dense in (1000, 0):
        monkeypatch.setattr(matrices, "MOST_DENSE", most_dense)
        fits.append(describe_fit(likelihood, minimise(likelihood, likelihood.start, 6)))
    assert sparse.issparse(fits[1].information) and fits[1].information.nnz < fits[0].information.size / 2
    assert fits[1].chi2 < likelihood.chi2(likelihood.start) - 30
    assert (fits[1].x - fits[0].x) / fits[0].errors == pytest.approx(0, abs=0.01)
    assert fits[1].errors == pytest.approx(fits[0].errors, rel=0.01)


def test_blocks_keep_a_covariance_that_has_their_shape_and_cost_only_its_entries():
    rng, blocks = np.random.default_rng(0), np.array([2, 0, 1, 1, 2, 3, 0, 3, 1])
    allowed = (blocks[:, None] == blocks) | (blocks[:, None] == 0)
    truth = rng.standard_normal((9, 9)) * allowed + 3 * np.eye(9)
    axes = axes_of(truth.T @ truth, blocks)
    assert axes.T @ axes == pytest.approx(truth.T @ truth)
    learnt = reestimated_axes(rng.standard_normal((50_000, 9)) @ truth, axes_of(np.eye(9), blocks), blocks)
    assert learnt.T @ learnt == pytest.approx(truth.T @ truth, abs=0.5)
    covered = np.zeros((9, 9), bool)
    for row, first, stop in runs_of(learnt):
        covered[row, first:stop] = True
    assert (covered == (learnt != 0)).all() and not covered[~allowed].any()


def test_weighted_draws_in_a_box_are_those_of_rejection_sampling():
    rng, factor = np.random.default_rng(0), np.array([[1.0, 0.0], [0.9, 0.5]])
    gaussian = truncated_gaussian.Gaussian(np.zeros(2), factor, np.array([-0.5, 0.3]), np.array([2.0, 1.0]))
    draws = np.array([truncated_gaussian.draw(gaussian, rng) for _ in range(5000)])
    weights = np.exp([truncated_gaussian.log_weight(gaussian, x) for x in draws])
    plain = rng.standard_normal((400_000, 2)) @ factor.T
    kept = plain[((plain > gaussian.lower) & (plain < gaussian.upper)).all(axis=1)]
    assert weights.mean() == pytest.approx(2 * np.pi * 0.5 * len(kept) / len(plain), rel=0.03)
    assert np.average(draws, axis=0, weights=weights) == pytest.approx(kept.mean(axis=0), abs=0.03)
