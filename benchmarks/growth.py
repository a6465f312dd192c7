"""Time for one sweep of `auto`, and memory, from 30 to 300 clouds at equal density: python benchmarks/growth.py"""

import os

os.environ.setdefault("OMP_NUM_THREADS", "1")

import tracemalloc

import numpy as np
from common import print_row, seconds_per_call

from hpcvp import Settings, metal_absorber
from hpcvp.absorber.likelihood import Likelihood
from hpcvp.absorber.target import AbsorberTarget
from hpcvp.sampling.chain import Stage
from hpcvp.sampling.methods import Auto
from hpcvp.sampling.team import Team


def prepared(clouds):
    target = AbsorberTarget(Likelihood(metal_absorber(clouds)))
    target.settle_on(target.written)
    return Auto(target, Settings(), Team())


def measure(clouds):
    """Memory is the peak allocated for the model, without the interpreter and its libraries."""
    tracemalloc.start()
    method = prepared(clouds)
    allocated = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    chain, draws = method.new_chain(np.random.SeedSequence(0)), np.empty((1, method.count + 1))
    stage, sweeps = Stage("sampling", 1, is_last=True, betas=method.target.explorer.betas), iter(range(10**9))
    return seconds_per_call(lambda: method.sweep(chain, stage, next(sweeps), draws), 4.0), allocated / 2**20


def main():
    prepared(3).rehearse()
    (small_time, small_mb), (time, mb) = measure(30), measure(300)
    print_row("sweep", f"{small_time:.3f} s", f"{time:.3f} s", f"{time / small_time:.1f} times")
    print_row("memory", f"{small_mb:.0f} MB", f"{mb:.0f} MB", f"{mb / small_mb:.1f} times")


if __name__ == "__main__":
    main()
