"""Step sizes and covariances, learnt from draws that are not kept."""

import math
from typing import Any

import numpy as np

from hpcvp.arrays import Floats, Ints
from hpcvp.sampling.density import Density


def robbins_monro(step_size: Any, acceptance: Any, wanted: float, sweep: int) -> Any:
    """One update of the logarithm of a step size, or of each in an array."""
    return step_size * np.exp((acceptance - wanted) * max(0.02, 1 / math.sqrt(4 + sweep)))


def unwrapped(density: Density, draws: Floats) -> Floats:
    """Draws (..., coordinate) with each periodic coordinate cut opposite its circular mean."""
    if not density.prior.periodic.any():
        return draws
    lower = density.prior.lower[density.prior.periodic]
    period = density.prior.upper[density.prior.periodic] - lower
    values = draws[..., density.prior.periodic]
    turns = (
        np.angle(np.exp(2j * np.pi * (values - lower) / period).reshape(-1, len(period)).mean(axis=0)) / (2 * np.pi) % 1
    )
    cut = lower + (turns - 0.5) * period
    result = draws.copy()
    result[..., density.prior.periodic] = cut + (values - cut) % period
    return result


def centre_of(density: Density, draws: Floats) -> Floats:
    """The mean of (..., coordinate)."""
    return unwrapped(density, draws).reshape(-1, draws.shape[-1]).mean(axis=0)


def cholesky_t_of(covariance: Floats, blocks: Ints | None = None) -> Floats:
    """Lᵀ. With `blocks`, a number for each coordinate, those in different blocks are tied only through block 0."""
    if blocks is None:
        return np.ascontiguousarray(np.linalg.cholesky(covariance).T)
    cholesky_t = np.zeros_like(covariance)
    shared = blocks == 0
    rest = ~shared
    cholesky_t[np.ix_(shared, shared)] = common = cholesky_t_of(covariance[np.ix_(shared, shared)])
    cholesky_t[np.ix_(shared, rest)] = ties = np.linalg.solve(common.T, covariance[np.ix_(shared, rest)])
    is_one_block = blocks[rest, None] == blocks[rest]
    cholesky_t[np.ix_(rest, rest)] = cholesky_t_of((covariance[np.ix_(rest, rest)] - ties.T @ ties) * is_one_block)
    return cholesky_t
