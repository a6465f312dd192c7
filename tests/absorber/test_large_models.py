"""What keeps a model of many parameters cheap must give what the dense way gives."""

import numpy as np
import pytest
from scipy import sparse

from hpcvp.absorber.fitting.levenberg_marquardt import describe_fit, minimise
from hpcvp.absorber.kernel import matrices
from hpcvp.absorber.kernel.likelihood import Likelihood
from hpcvp.absorber.simulation.example_models import hydrogen_absorber
from hpcvp.formats import builtin_atomic_data
from hpcvp.sampling import truncated_gaussian


def test_the_sparse_fit_is_the_dense_one(monkeypatch):
    likelihood, fits = Likelihood(hydrogen_absorber(builtin_atomic_data(), 8, 10.0, forest_lines=3)), []
    for most_dense in (1000, 0):
        monkeypatch.setattr(matrices, "MOST_DENSE", most_dense)
        fits.append(describe_fit(likelihood, minimise(likelihood, likelihood.start, 6)))
    assert sparse.issparse(fits[1].information) and fits[1].information.nnz < fits[0].information.size / 2
    assert fits[1].chi2 < likelihood.chi2(likelihood.start) - 30
    assert (fits[1].x - fits[0].x) / fits[0].errors == pytest.approx(0, abs=0.01)
    assert fits[1].errors == pytest.approx(fits[0].errors, rel=0.01)


def test_weighted_draws_in_a_box_are_those_of_rejection_sampling():
    rng, factor = np.random.default_rng(0), np.array([[1.0, 0.0], [0.9, 0.5]])
    gaussian = truncated_gaussian.Gaussian(np.zeros(2), factor, np.array([-0.5, 0.3]), np.array([2.0, 1.0]))
    draws = np.array([truncated_gaussian.draw(gaussian, rng) for _ in range(5000)])
    weights = np.exp([truncated_gaussian.log_weight(gaussian, x) for x in draws])
    plain = rng.standard_normal((400_000, 2)) @ factor.T
    kept = plain[((plain > gaussian.lower) & (plain < gaussian.upper)).all(axis=1)]
    assert weights.mean() == pytest.approx(2 * np.pi * 0.5 * len(kept) / len(plain), rel=0.03)
    assert np.average(draws, axis=0, weights=weights) == pytest.approx(kept.mean(axis=0), abs=0.03)
