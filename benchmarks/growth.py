"""Time for one sweep of `auto`, and memory, from 30 to 300 clouds at equal density: python benchmarks/growth.py"""

import os

os.environ.setdefault("OMP_NUM_THREADS", "1")

import tracemalloc
from dataclasses import replace

import numpy as np
import scipy.sparse  # noqa: F401 - only a large model loads it, and a library is not the model's memory
from common import print_row, seconds_per_call

from hpcvp import Settings
from hpcvp.absorber.kernel.likelihood import Likelihood
from hpcvp.absorber.simulation.example_models import metal_absorber
from hpcvp.absorber.target import AbsorberTarget
from hpcvp.formats import builtin_atomic_data
from hpcvp.sampling.chain import Stage
from hpcvp.sampling.methods import Auto
from hpcvp.sampling.team import Team

# 300 clouds span 3,600 km/s. Transitions closer than that would overlap, and double the density of lines.
APART = ("MgII 2796", "FeII 2344", "FeII 2382", "FeII 2600")


def prepared(clouds):
    atomic = builtin_atomic_data()
    rest_a = [t.wavelength_a for name in APART for t in atomic.transitions(name[:4]) if t.name == name]
    lines = {
        ion: tuple(line for line in atomic.lines[ion] if np.abs(np.subtract(rest_a, line.wavelength_a)).min() < 0.1)
        for ion in ("MgII", "FeII")
    }
    target = AbsorberTarget(
        Likelihood(metal_absorber(replace(atomic, lines=lines, _transitions={}), clouds, transitions=APART))
    )
    target.settle_on(target.written)
    return Auto(target, Settings(), Team())


def measure(clouds):
    """Memory is the peak allocated for the model, without the interpreter and its libraries."""
    tracemalloc.start()
    method = prepared(clouds)
    allocated = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    chain, draws = method.new_chain(0, np.random.SeedSequence(0)), np.empty((1, method.count + 1))
    stage, sweeps = Stage("sampling", 1, is_last=True, betas=method.target.moves.plan.betas), iter(range(10**9))
    return seconds_per_call(lambda: method.sweep(chain, stage, next(sweeps), draws), 4.0), allocated / 2**20


def main():
    prepared(3).rehearse()
    (small_time, small_mb), (time, mb) = measure(30), measure(300)
    print_row("sweep", f"{small_time:.3f} s", f"{time:.3f} s", f"{time / small_time:.1f} times")
    print_row("memory", f"{small_mb:.0f} MB", f"{mb:.0f} MB", f"{mb / small_mb:.1f} times")


if __name__ == "__main__":
    main()
