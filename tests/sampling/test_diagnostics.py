import numpy as np
import pytest
from scipy.signal import lfilter

from hpcvp.sampling import diagnostics
from hpcvp.sampling.function_target import FunctionTarget
from hpcvp.sampling.verdict import judge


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


class Headlined(FunctionTarget):
    headline = ("a",)


def reasons(draws, log_likelihoods, crosses_basins=True):
    target = Headlined(lambda x: 0.0, {"a": (-99, 99), "b": (-99, 99)})
    return " ".join(judge(target, draws, log_likelihoods, 400, crosses_basins, every_reason=True).reasons)


def test_the_verdict_names_each_fault():
    draws, chi2 = autoregressive(0.2, (4, 1000, 2)), autoregressive(0.2, (4, 1000), seed=1)
    last = np.array([0, 0, 0, 1.0])[:, None]
    assert reasons(draws, chi2) == ""
    assert "disagree on a" in reasons(draws + last[..., None] * [1, 0], chi2)
    assert "Too few" in reasons(autoregressive(0.97, (4, 1000, 2)), chi2)
    assert "disagree on χ²" in reasons(draws, chi2 + last)
    assert "still falling" in reasons(draws, chi2 + np.linspace(0, 0.4, 1000))


def test_an_unmixed_parameter_spoils_only_a_method_that_cannot_cross_basins():
    draws, chi2 = autoregressive(0.2, (4, 1000, 2)), autoregressive(0.2, (4, 1000), seed=1)
    draws[0, :, 1] += 5
    assert reasons(draws, chi2, crosses_basins=True) == ""
    assert "not mixed: b" in reasons(draws, chi2, crosses_basins=False)
