"""Draws near a Gaussian that is cut to a box, with exact weights.

Each coordinate is drawn from its cut conditional on those before it (the GHK simulator; Geweke 1991).
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from hpcvp.arrays import Floats


class Gaussian(NamedTuple):
    centre: Floats
    factor: Floats  # L, for the covariance LLᵀ
    lower: Floats
    upper: Floats


def mass(centre: Floats, sd: Floats, lower: Floats, upper: Floats) -> Floats:
    """Of normal distributions between limits. The interval is mirrored into the lower tail, which keeps its digits."""
    middle = -np.abs((lower + upper) / 2 - centre) / sd
    half = (upper - lower) / (2 * sd)
    return ndtr(middle + half) - ndtr(middle - half)


def draw(gaussian: Gaussian, rng: np.random.Generator) -> Floats:
    x = gaussian.centre.copy()
    uniforms = rng.random(len(x))
    for i, sd in enumerate(np.diag(gaussian.factor)):
        below, above = (gaussian.lower[i] - x[i]) / sd, (gaussian.upper[i] - x[i]) / sd
        sign = -1.0 if below + above > 0 else 1.0
        first = ndtr(sign * below)
        last = ndtr(sign * above)
        x[i:] += gaussian.factor[i:, i] * min(max(sign * ndtri(first + uniforms[i] * (last - first)), below), above)
    return np.clip(x, gaussian.lower, gaussian.upper)


def log_weight(gaussian: Gaussian, x: Floats) -> float:
    """ln of the Gaussian at `x` relative to its peak, over the density with which `draw` gives `x`."""
    sd = np.diag(gaussian.factor)
    conditional = x - sd * np.linalg.solve(gaussian.factor, x - gaussian.centre)
    with np.errstate(divide="ignore"):
        return float(np.log(mass(conditional, sd, gaussian.lower, gaussian.upper) * sd * np.sqrt(2 * np.pi)).sum())
