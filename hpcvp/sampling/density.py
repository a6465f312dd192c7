"""What compiled moves know of a target: a log-likelihood at a C address, and a prior on a box."""

import ctypes
import math
from typing import NamedTuple

import numpy as np
from numba import types

from hpcvp.arrays import Flags, Floats, Ints
from hpcvp.jit.compiling import call, compiled_in_place, inlined

# log_likelihood(data, x, gradient or null, len(x), slack). A slack above 1 permits a quicker, rougher answer.
DOUBLES = types.CPointer(types.float64)
SIGNATURE = types.float64(types.int64, DOUBLES, DOUBLES, types.int64, types.float64)
PROTOTYPE = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_int64, *[ctypes.c_void_p] * 2, ctypes.c_int64, ctypes.c_double)


class Density(NamedTuple):
    """The prior is flat in each coordinate, times a Gaussian where `precision` is above zero."""

    function: int
    data: int
    lower: Floats
    upper: Floats
    periodic: Flags
    mean: Floats
    precision: Floats
    logarithmic: Flags  # the Gaussian is in exp(x)


def evaluate(density: Density, x: Floats, gradient: Floats | None = None, slack: float = 1.0) -> float:
    """The log-likelihood, from Python. `gradient` must be contiguous."""
    x = np.ascontiguousarray(x, dtype=float).reshape(density.lower.shape)
    slopes = None if gradient is None else gradient.reshape(x.shape).ctypes.data
    return float(PROTOTYPE(density.function)(density.data, x.ctypes.data, slopes, len(x), slack))


@inlined
def log_likelihood(density: Density, x: Floats) -> float:
    return call(density.function, (density.data, x.ctypes.data, 0, len(x), 1.0), 0.0)


@inlined
def log_likelihood_and_gradient(density: Density, x: Floats, gradient: Floats, slack: float) -> float:
    return call(density.function, (density.data, x.ctypes.data, gradient.ctypes.data, len(x), slack), 0.0)


@inlined
def prior_term(density: Density, i: int, x: float) -> tuple[float, float]:
    """One coordinate's log-prior inside its limits, and the derivative."""
    if density.precision[i] == 0:
        return 0.0, 0.0
    value = math.exp(x) if density.logarithmic[i] else x
    pull = density.precision[i] * (density.mean[i] - value)
    term = pull * (value - density.mean[i]) / 2
    return (term + x, pull * value + 1) if density.logarithmic[i] else (term, pull)


@inlined
def log_prior(density: Density, x: Floats) -> float:
    """Wraps periodic coordinates in place."""
    result = 0.0
    for i in range(len(x)):
        if not density.lower[i] <= x[i] <= density.upper[i]:
            if not (density.periodic[i] and math.isfinite(x[i])):
                return -math.inf
            x[i] = density.lower[i] + (x[i] - density.lower[i]) % (density.upper[i] - density.lower[i])
        result += prior_term(density, i, x[i])[0]
    return result


@compiled_in_place
def log_prior_of(density: Density, coordinates: Ints, values: Floats) -> float:
    """Of some coordinates that are inside their limits."""
    result = 0.0
    for n, i in enumerate(coordinates):
        result += prior_term(density, i, values[n])[0]
    return result


@inlined
def reflect(x: float, lower: float, upper: float) -> float:
    """Fold a position back between its limits."""
    if lower <= x <= upper:
        return x
    span = upper - lower
    folded = (x - lower) % (2 * span)
    return lower + folded if folded <= span else max(upper + span - folded, lower)


@inlined
def copy_into(destination: Floats, source: Floats) -> None:
    """Slice assignment does the same, but takes seconds to compile."""
    for i in range(len(source)):
        destination[i] = source[i]


@inlined
def record(draw: Floats, x: Floats, current: float) -> None:
    """A draw is the coordinates, then the log-likelihood."""
    copy_into(draw, x)
    draw[len(x)] = current
