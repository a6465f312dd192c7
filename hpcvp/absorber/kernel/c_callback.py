"""The kernel behind a C address, so that samplers need know nothing of it and are compiled only once."""

from typing import Any

import numba

from hpcvp.absorber.kernel.chi2 import evaluate
from hpcvp.absorber.kernel.records import Kernel, empty_kernel
from hpcvp.jit.compiling import compiled_in_place, exported, loader, store_at
from hpcvp.sampling.density import SIGNATURE

_load_kernel = loader(numba.typeof(empty_kernel()))


def _log_likelihood(data: int, x: Any, gradient: Any, count: int, tolerance_factor: float) -> float:
    kernel = _load_kernel(data)
    slopes = numba.carray(gradient, count)
    with_slopes = slopes.ctypes.data != 0
    chi2 = evaluate(kernel, numba.carray(x, count), with_slopes, tolerance_factor)
    for i in range(count if with_slopes else 0):
        slopes[i] = -kernel.scratch.value_slopes[i] / 2
    return kernel.pixels.log_norm[0] - chi2 / 2


LOG_LIKELIHOOD = exported(SIGNATURE, _log_likelihood)


@compiled_in_place
def publish(address: int, kernel: Kernel) -> None:
    store_at(address, kernel)
