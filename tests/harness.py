"""One statistical test for every move: chains that start from exact draws must still hold exact draws afterwards.

The end points are independent, so their means have known errors and no autocorrelation has to be estimated.
"""

import inspect
from types import SimpleNamespace

import numba
import numpy as np

SIGMAS = 4.5  # over some 50 comparisons, a correct move fails with a chance of 3e-4


def features(draws, exact):
    """Means of these show errors of location, spread, correlation and tails."""
    standard = (draws - exact.mean(axis=0)) / exact.std(axis=0)
    return np.column_stack([standard, standard**2, standard * np.roll(standard, 1, axis=1), np.abs(standard) > 1.5])


def discrepancy(move, draw_exactly, chains, seed=0):
    """The worst difference in standard errors, and the share of chains that moved. `move(x, rng)` updates x."""
    rng = np.random.default_rng(seed)
    exact, starts = draw_exactly(rng, 200_000), draw_exactly(rng, chains)
    ends = starts.copy()
    for x in ends:
        move(x, rng)
    expected, found = features(exact, exact), features(ends, exact)
    errors = expected.std(axis=0) * np.sqrt(1 / len(ends) + 1 / len(exact)) + 1e-12
    return np.abs((found.mean(axis=0) - expected.mean(axis=0)) / errors).max(), (ends != starts).any(axis=1).mean()


def assert_invariant(move, draw_exactly, chains=3000):
    worst, moved = discrepancy(move, draw_exactly, chains)
    assert moved > 0.5  # or the test would say little
    assert worst < SIGMAS


def paired_discrepancy(before, after):
    """The worst mean change of (chain, feature), in standard errors. It suits states of no fixed length."""
    changes = np.asarray(after, float) - np.asarray(before, float)
    return (np.abs(changes.mean(axis=0)) / (changes.std(axis=0) / np.sqrt(len(changes)) + 1e-12)).max()


def broken(module, right, wrong):
    """The product's own module, compiled anew with one piece of its source changed."""
    source = inspect.getsource(module)
    assert source.count(right) == 1
    names = {"__name__": module.__name__, "uncached": numba.njit(error_model="numpy")}
    exec(source.replace(right, wrong).replace("@compiled\n", "@uncached\n"), names)
    return SimpleNamespace(**names)
