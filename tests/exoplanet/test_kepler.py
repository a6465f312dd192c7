from pathlib import Path

import numpy as np
import orbit_reference
import pytest
from scipy.optimize import brentq

from hpcvp.api.orbits import target_of
from hpcvp.exoplanet.kepler import velocity_curve
from hpcvp.sampling.density import evaluate

CONFIG = Path(__file__).parents[2] / "configs" / "orbit.toml"


@pytest.mark.parametrize("e", [0.0, 1e-9, 0.1, 0.5, 0.9, 0.97, 0.99])
def test_keplers_equation_agrees_with_a_bracketing_solver(e):
    near_periastron = np.geomspace(1e-12, 0.1, 50)
    turns = np.concatenate([np.linspace(-0.4999, 0.4999, 401), near_periastron, -near_periastron, [0.5]])
    anomalies = np.array([brentq(lambda a, m=m: a - e * np.sin(a) - m, -4, 4, xtol=1e-18) for m in 2 * np.pi * turns])
    true = 2 * np.arctan2(np.sqrt(1 + e) * np.sin(anomalies / 2), np.sqrt(1 - e) * np.cos(anomalies / 2))
    for periastron in (0.0, np.pi / 2):  # these give cos f and sin f
        found = velocity_curve(np.array([0, 0, 1, periastron, e, 1, 0]), turns)
        np.testing.assert_allclose(found, np.cos(true + periastron) + e * np.cos(periastron), rtol=0, atol=1e-11)


def test_periastron_is_the_phase_before_the_first_observation():
    days = np.linspace(0, 10, 1001)
    curve = velocity_curve(np.array([5, 0, 2, 0, 0.6, 10, 0.3]), days)
    assert days[curve.argmax()] == pytest.approx(7.0)
    assert curve.max() == pytest.approx(5 + 2 * 1.6)


def test_likelihood_and_gradient_match_plain_numpy():
    target, rng = target_of(CONFIG), np.random.default_rng(0)
    for _ in range(50):
        x, gradient = target.from_prior(rng), np.empty(7)
        expected = orbit_reference.log_likelihood(target.to_users(x), target.data)
        assert evaluate(target.density, x, gradient) == pytest.approx(expected, rel=1e-9)
        slopes = [(target.log_likelihood(x + h) - target.log_likelihood(x - h)) / 2e-7 for h in 1e-7 * np.eye(7)]
        np.testing.assert_allclose(gradient, slopes, rtol=1e-4, atol=1e-3)
        np.testing.assert_allclose(target.from_users(target.to_users(x)), x, atol=1e-10)
