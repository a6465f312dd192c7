"""The messages and the root's work for up to 1,024 chains, and a model of efficiency: python benchmarks/root_work.py

One process plays the root. It runs the real code on reports copied from one real chain. The network is left out.
"""

import math
import pickle
import tempfile
import time
from copy import deepcopy
from dataclasses import replace
from pathlib import Path

import numpy as np
from common import print_row
from threadpoolctl import threadpool_limits

import hpcvp
from hpcvp.absorber.kernel.likelihood import Likelihood
from hpcvp.absorber.target import AbsorberTarget
from hpcvp.ensemble import loop, root
from hpcvp.ensemble.state import LEAST_STORED
from hpcvp.results import checkpoint
from hpcvp.sampling.chain import Pooled, Stage
from hpcvp.sampling.methods import Auto, StagedMultipleTry
from hpcvp.sampling.team import Team

RUN_SECONDS, LEARNINGS, TESTS = 300, 2, 4  # the run that is modelled
SWEEPS = 128


def timed(work):
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def settled(model):
    target = AbsorberTarget(Likelihood(model))
    target.settle_on(target.written)
    return target


def real_chain(target):
    method = Auto(target, hpcvp.Settings(), Team())
    method.rehearse()
    stage, chain, draws, times = Stage("sampling", SWEEPS), method.new_chain(0, np.random.SeedSequence(0)), [], []
    for index in range(SWEEPS):
        command = loop.Command("sweep", index, 1)
        times.append(timed(lambda command=command: draws.append(loop.advance(method, chain, stage, command)[0])))
    return method, chain, np.array(draws), np.array(times)


def measure(method, chain, draws, chains, folder):
    rng, state = np.random.default_rng(0), loop.begin(method, {}, chains)
    state.stage, state.next_check = replace(state.stage, is_last=True, betas=np.ones(1)), 10**9
    stored = max(method.target.stored_draws // chains, LEAST_STORED)
    runs = (rng.integers(SWEEPS, size=(chains, 1)) + np.arange(stored - 4)) % SWEEPS
    root.absorb(state, method, [chain] * chains, draws[runs], stored - 4)
    # With a full store, a round brings about two draws of each chain.
    messages = [pickle.dumps(loop.Reply({i: (deepcopy(chain), draws[:2])}, 1.0, False)) for i in range(chains)]
    coordinator = loop.Coordinator(state, method, lambda _: None, lambda _: None)
    coordinator.sweeps_commanded = 2
    pooling = timed(lambda: (coordinator.take([pickle.loads(message) for message in messages]), coordinator.decide()))
    root.test(state, method)  # its imports are not part of the cost
    test = timed(lambda: root.test(state, method, every_reason=True))
    learning = timed(lambda: method.target.moves.learn_basins(root.pooled(state), []))
    saving = timed(lambda: checkpoint.save(folder / "checkpoint.h5", state))
    return len(messages[0]), pooling, test, learning, saving


def measure_moments(target):
    """What `mtm` pays for a new Σ. Only the depth of MPI's tree of additions grows with the ranks."""
    method = StagedMultipleTry(target, hpcvp.Settings(method="mtm"), Team())
    method.rehearse()
    stage, chain = replace(method.first_stage(1), origin=target.start), method.new_chain(0, np.random.SeedSequence(0))
    moments, draws = method.new_moments(stage), np.empty((stage.draws_per_sweep, method.count + 1))
    sweep = timed(lambda: method.sweep(chain, stage, 0, draws))
    summing = timed(lambda: moments.add(draws[:, :-1]))
    pooled = Pooled(draws[None, :0], draws[None, :0, -1], moments=moments.sums)
    return moments.sums.nbytes, summing / sweep, timed(lambda: method.reestimated_cholesky_t(stage, pooled))


def efficiency(chains, sweep_times, pooling, test, learning, saving):
    """The share of a run in which ranks are sampling. Each round lasts as long as the slowest of Gaussian times."""
    seconds = loop.ROUND_SECONDS[1]
    scatter = sweep_times.std() / sweep_times.mean() / math.sqrt(seconds / sweep_times.mean())
    waiting = scatter * math.sqrt(2 * math.log(chains)) + pooling / seconds
    checkpoints = min(saving / (loop.CHECKPOINT_SHARE * RUN_SECONDS / 2), 1 / loop.CHECKPOINT_COST)
    return 1 / (1 + waiting + checkpoints + (TESTS * test + LEARNINGS * learning) / RUN_SECONDS)


def main():
    print_row("parameters", "ranks", "kB a report", "round s", "test s", "learning s", "checkpoint s", "efficiency")
    with threadpool_limits(1), tempfile.TemporaryDirectory() as folder:
        targets = [settled(hpcvp.metal_absorber(20)), settled(hpcvp.hydrogen_absorber(67))]
        for target in targets:
            method, chain, draws, times = real_chain(target)
            for chains in (16, 128, 1024):
                size, *costs = measure(method, chain, draws, chains, Path(folder))
                cells = f"{size / 1e3:.1f}", *(f"{cost:.3f}" for cost in costs)
                print_row(method.count, chains, *cells, f"{efficiency(chains, times, *costs):.0%}")
        print_row("parameters", "kB of moments", "summing, over a sweep's time", "new Σ at the root s")
        for target in targets:
            size, share, seconds = measure_moments(target)
            print_row(len(target.names), f"{size / 1e3:.0f}", f"{share:.2%}", f"{seconds:.3f}")


if __name__ == "__main__":
    main()
