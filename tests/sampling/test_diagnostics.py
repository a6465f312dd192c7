import numpy as np
import pytest
from scipy.signal import lfilter

from hpcvp.sampling import diagnostics


def autoregressive(rho, shape, seed=0):
    """Unit variance, and an autocorrelation time of (1 + rho)/(1 - rho)."""
    noise = np.random.default_rng(seed).standard_normal(shape)
    return lfilter([np.sqrt(1 - rho**2)], [1, -rho], noise, axis=1)


def test_ess_length_and_error_of_a_known_process():
    draws = autoregressive(0.9, (8, 20_000))
    assert diagnostics.autocorrelation(draws)[10] == pytest.approx(0.9**10, abs=0.03)
    assert diagnostics.autocorrelation_length(draws) == pytest.approx(19, rel=0.15)
    assert diagnostics.bulk_ess(draws) == pytest.approx(draws.size / 19, rel=0.15)
    assert 0.9 < diagnostics.mcse(draws) / np.sqrt(19 / draws.size) < 1.6


def test_gelman_rubin_by_hand():
    draws = np.array([[1.0, 2, 3, 4], [3, 4, 5, 6]])  # within 5/3, variance of the means 2
    assert diagnostics.gelman_rubin(draws) == pytest.approx(np.sqrt(3 / 4 + 2 / (5 / 3)))


def test_chains_that_never_move_are_not_converged():
    draws = np.ones((4, 100))
    assert diagnostics.rank_rhat(draws) == np.inf
    assert diagnostics.bulk_ess(draws) == 1
