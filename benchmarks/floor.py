"""χ² beside the least time that its arithmetic allows: python benchmarks/floor.py

The floor is the kernel's count of eight-lane operations, at the rate of fused multiply-adds that BLAS reaches here.
"""

import numpy as np
from common import print_row, published_fits, seconds_per_call
from threadpoolctl import threadpool_limits

import hpcvp
from hpcvp.absorber.kernel.likelihood import Likelihood
from hpcvp.absorber.kernel.voigt import SMALL_DAMPING
from hpcvp.jit.simd import WIDTH

# Operations on a block of eight, counted from voigt.py, transmission.py and chi2.py.
CORE, DAMPED_CORE, WING, EXPONENTIAL, PIXELS = 37, 110, 11, 14, 14


def operations(likelihood):
    likelihood.chi2(likelihood.start)
    tables, pixels, count = likelihood.kernel.tables, likelihood.kernel.pixels, 0.0
    for segment in pixels.segments:
        levels = pixels.levels[segment["first_level"] : segment["stop_level"]]
        (level,) = levels[levels["ready"] == 1]
        lines = tables.lines[segment["first_line"] : segment["stop_line"]]
        lo, hi = np.maximum(lines["lo"], segment["lo"]), np.minimum(lines["hi"], segment["hi"])
        core = np.minimum(lines["centre"] + lines["core_kms"], hi) - np.maximum(lines["centre"] - lines["core_kms"], lo)
        core, whole = np.maximum(core, 0), np.maximum(hi - lo, 0)
        per_core = np.where(lines["damping_kms"] > SMALL_DAMPING * lines["width_kms"], DAMPED_CORE, CORE)
        per_node = (per_core * core + WING * (whole - core)) / level["spacing_kms"] / WIDTH
        count += per_node @ (lines["stop_node"] - lines["first_node"]) + EXPONENTIAL * level["samples"] / WIDTH
        count += segment["blocks"] * (WIDTH * level["squares"] + PIXELS)
    return count


def main():
    matrix = np.ones((600, 600), np.float32)
    with threadpool_limits(1):
        per_second = len(matrix) ** 3 / WIDTH / seconds_per_call(lambda: matrix @ matrix)
    print_row("model", "floor µs", "χ² µs", "ratio", f"at {per_second / 1e9:.1f} operations a nanosecond")
    models = {fit["model"]: hpcvp.load_model(fit["path"]) for fit in published_fits()[5:]}
    for name, model in (models | {"h2": hpcvp.hydrogen_absorber(67)}).items():
        likelihood = Likelihood(model)
        floor = operations(likelihood) / per_second
        seconds = seconds_per_call(lambda likelihood=likelihood: likelihood.chi2(likelihood.start))
        print_row(name, f"{1e6 * floor:.1f}", f"{1e6 * seconds:.1f}", f"{seconds / floor:.1f}")


if __name__ == "__main__":
    main()
