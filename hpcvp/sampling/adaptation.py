"""Step sizes and covariances, learnt from draws that are not kept."""

import math
from typing import Any

import numpy as np

from hpcvp.arrays import Floats, Ints
from hpcvp.sampling.density import Density


def nudged(size: Any, acceptance: Any, wanted: float, sweep: int) -> Any:
    """Robbins-Monro on the logarithm of a step size, or of each in an array."""
    return size * np.exp((acceptance - wanted) * max(0.02, 1 / math.sqrt(4 + sweep)))


def unwrapped(density: Density, draws: Floats) -> Floats:
    """Draws (..., coordinate) with each periodic coordinate cut opposite its circular mean."""
    if not density.periodic.any():
        return draws
    lower, period = density.lower[density.periodic], (density.upper - density.lower)[density.periodic]
    values = draws[..., density.periodic]
    turns = (
        np.angle(np.exp(2j * np.pi * (values - lower) / period).reshape(-1, len(period)).mean(axis=0)) / (2 * np.pi) % 1
    )
    cut = lower + (turns - 0.5) * period
    result = draws.copy()
    result[..., density.periodic] = cut + (values - cut) % period
    return result


def reestimated_axes(draws: Floats, previous_axes: Floats, blocks: Ints | None = None) -> Floats:
    """Lᵀ for the covariance LLᵀ of (draw, coordinate), shrunk towards the previous one so that it stays positive.

    Shrinking is done after whitening, and with few distinct points it leaves the previous shape in place.
    """
    count = draws.shape[1]
    whitened = np.linalg.solve(previous_axes.T, (draws - draws.mean(axis=0)).T)
    sample = whitened @ whitened.T / len(draws)
    distinct = np.count_nonzero(np.diff(draws, axis=0).any(axis=1))
    trust = distinct / (distinct + (count if blocks is None else np.bincount(blocks).max()) + 5)
    typical = min(max(float(np.median(np.diag(sample))), 1e-4), 1.0)
    return axes_of(trust * sample + (1 - trust) * typical * np.eye(count), blocks) @ previous_axes


def axes_of(covariance: Floats, blocks: Ints | None = None) -> Floats:
    """Lᵀ. With `blocks`, a number for each coordinate, those in different blocks are tied only through block 0."""
    if blocks is None:
        return np.ascontiguousarray(np.linalg.cholesky(covariance).T)
    order, shared = np.argsort(blocks, kind="stable"), np.count_nonzero(blocks == 0)
    axes, own = axes_of(covariance[np.ix_(order, order)]), blocks[order[shared:]]
    rest = axes[shared:, shared:]
    rest[:] = axes_of(rest.T @ rest * (own[:, None] == own))
    return axes[np.ix_(np.argsort(order), np.argsort(order))]
