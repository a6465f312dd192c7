"""What compiled moves know of a target: a log-likelihood at a C address, and a prior."""

import ctypes
from typing import NamedTuple

import numpy as np
from numba import types

from hpcvp.arrays import Floats
from hpcvp.jit.compiling import call, inlined
from hpcvp.sampling.prior import Prior

# log_likelihood(data, x, gradient or null, len(x), tolerance_factor). A factor above 1 permits
# a quicker, rougher answer.
DOUBLES = types.CPointer(types.float64)
SIGNATURE = types.float64(types.int64, DOUBLES, DOUBLES, types.int64, types.float64)
PROTOTYPE = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_int64, *[ctypes.c_void_p] * 2, ctypes.c_int64, ctypes.c_double)


class Density(NamedTuple):
    function: int  # the address of the log-likelihood
    data: int  # its first argument
    prior: Prior


def evaluate(density: Density, x: Floats, gradient: Floats | None = None, tolerance_factor: float = 1.0) -> float:
    """The log-likelihood, from Python. `gradient` must be contiguous."""
    x = np.ascontiguousarray(x, dtype=float).reshape(density.prior.lower.shape)
    slopes = None if gradient is None else gradient.reshape(x.shape).ctypes.data
    return float(PROTOTYPE(density.function)(density.data, x.ctypes.data, slopes, len(x), tolerance_factor))


@inlined
def log_likelihood(density: Density, x: Floats) -> float:
    return call(density.function, (density.data, x.ctypes.data, 0, len(x), 1.0), 0.0)


@inlined
def log_likelihood_and_gradient(density: Density, x: Floats, gradient: Floats, tolerance_factor: float) -> float:
    return call(density.function, (density.data, x.ctypes.data, gradient.ctypes.data, len(x), tolerance_factor), 0.0)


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
