"""The Gaussian log-likelihood with variance σ² + s², and its gradient, at a C address.

The coordinates are V, s, K, ϖ, e, log P and λ, the mean longitude in turns at the data's mean time. The data fix λ
where they fix neither ϖ nor χ (small e), and λ hardly depends on P. It is a shear of χ, so its prior is flat too.
"""

import math
from functools import cache
from typing import Any

import numba
import numpy as np

from hpcvp.arrays import Floats
from hpcvp.exoplanet.kepler import TURN, true_anomalies
from hpcvp.jit.compiling import exported
from hpcvp.sampling.density import SIGNATURE
from hpcvp.sampling.pointers import doubles_at, is_null


def packed(days_since_epoch: Floats, velocity_ms: Floats, error_ms: Floats) -> Floats:
    """The count, then rows of time, velocity and variance, then room for sin f and cos f."""
    count = len(velocity_ms)
    return np.concatenate([[count], days_since_epoch, velocity_ms, error_ms**2, np.zeros(2 * count)])


def _log_likelihood(address: int, x: Any, gradient: Any, count: int, tolerance_factor: float) -> float:
    data = numba.carray(doubles_at(address + 8), (5, int(doubles_at(address)[0])))
    times = data[0]
    velocities = data[1]
    variances = data[2]
    sines = data[3]
    cosines = data[4]
    systemic = x[0]
    jitter = x[1]
    amplitude = x[2]
    e = x[4]
    rate = TURN * math.exp(-x[5])
    sin_w = math.sin(x[3])
    cos_w = math.cos(x[3])
    at_epoch = TURN * x[6] - x[3]
    total = 0.0
    product = 1.0
    by_v = by_s = by_k = by_f = by_e = by_m = by_rate = 0.0
    true_anomalies(times, rate, at_epoch, e, sines, cosines)
    for i, time in enumerate(times):
        sin_f = sines[i]
        cos_f = cosines[i]
        variance = variances[i] + jitter * jitter
        shape = (cos_f + e) * cos_w - sin_f * sin_w
        residual = velocities[i] - systemic - amplitude * shape
        weight = 1 / variance
        pull = residual * weight
        total += residual * pull
        product *= TURN * variance
        if not 1e-100 < product < 1e100:  # one logarithm serves many observations
            total += math.log(product)
            product = 1.0
        if is_null(gradient):
            continue
        along_f = -pull * amplitude * (sin_f * cos_w + cos_f * sin_w)
        along_m = along_f * (1 + e * cos_f) ** 2
        by_v += pull
        by_s += pull * pull - weight
        by_k += pull * shape
        by_f += along_f
        by_e += along_f * sin_f * (2 + e * cos_f)
        by_m += along_m
        by_rate += along_m * time
    if not is_null(gradient):
        stretch = (1 - e * e) ** -1.5
        gradient[0] = by_v
        gradient[1] = jitter * by_s
        gradient[2] = by_k
        gradient[3] = by_f - stretch * by_m - by_v * amplitude * e * sin_w
        gradient[4] = by_e / (1 - e * e) + by_v * amplitude * cos_w
        gradient[5] = -rate * stretch * by_rate
        gradient[6] = TURN * stretch * by_m
    return -(total + math.log(product)) / 2


@cache
def compiled_log_likelihood() -> Any:
    return exported(SIGNATURE, _log_likelihood)
