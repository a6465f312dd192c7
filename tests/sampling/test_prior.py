import numpy as np
import pytest
from scipy import integrate, stats

from hpcvp.sampling import prior

# Flat; a Gaussian cut on one side; one far in its tail; one in exp(x).
PRIOR = prior.new_prior(
    np.array([-1.0, 0.0, 9.0, 0.0]),
    np.array([3.0, 5.0, 12.0, 2.0]),
    mean=np.array([0.0, 0.5, 0.0, 3.0]),
    precision=np.array([0.0, 1.0, 1.0, 0.5]),
    logarithmic=np.array([False, False, False, True]),
)


@pytest.mark.parametrize("i", range(4))
def test_each_term_is_normalised_and_is_what_draws_follow(i):
    grid = np.linspace(PRIOR.lower[i], PRIOR.upper[i], 2001)
    density = np.exp([prior.log_prior_of(PRIOR, np.array([i]), np.array([x])) for x in grid])
    cumulative = integrate.cumulative_simpson(density, x=grid, initial=0)
    assert cumulative[-1] == pytest.approx(1, abs=1e-6)

    rng = np.random.default_rng(i)
    draws = [prior.draw(PRIOR, rng)[i] for _ in range(300)]
    assert stats.kstest(draws, lambda x: np.interp(x, grid, cumulative)).pvalue > 0.003
