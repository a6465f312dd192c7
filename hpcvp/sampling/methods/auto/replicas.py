"""What `auto` does with a chain's replicas: cool them, sample each on its own, or keep them on a ladder."""

import time

import numpy as np

from hpcvp.arrays import Floats
from hpcvp.sampling.adaptation import robbins_monro
from hpcvp.sampling.chain import Chain, Stage
from hpcvp.sampling.move_set import UNTUNED
from hpcvp.sampling.moves.tempering import exchange
from hpcvp.sampling.target import Target


def begin_stage(target: Target, chain: Chain, stage: Stage) -> None:
    """Give the chain the stage's number of replicas. If that or its place changes, they all start at one point."""
    count = len(stage.betas)
    if count == len(chain.positions) and not len(stage.starts):
        return
    x = stage.starts[chain.index] if len(stage.starts) else chain.positions[0]
    chain.positions = np.tile(x, (count, 1))
    chain.log_likelihoods = np.full(count, target.log_likelihood(x))
    chain.step_sizes = np.tile(np.median(chain.step_sizes, axis=0), (count, 1))


def _sweep_replica(target: Target, chain: Chain, k: int, beta: float, stage: Stage, index: int) -> float:
    step_sizes = chain.step_sizes[k]
    chain.log_likelihoods[k], acceptance = target.moves.sweep(
        chain.positions[k], chain.log_likelihoods[k], beta, step_sizes, chain.rng, chain.moves
    )
    if not stage.is_last and acceptance is not UNTUNED:
        tuned = robbins_monro(step_sizes, acceptance, target.tuning.move_set_acceptance, index)
        step_sizes[:] = np.where(np.isnan(tuned), step_sizes, np.minimum(tuned, target.tuning.largest_step_size))
    return acceptance[0]


def _exchange(chain: Chain, betas: Floats, index: int) -> None:
    began = time.perf_counter()
    info = exchange(chain.positions, chain.log_likelihoods, betas, index % 2, chain.rng)
    chain.moves.add_since(began, "replica exchange", info)


def heats(target: Target, chain_index: int, stage: Stage) -> Floats:
    """The power of the hottest β from which each of a chain's replicas is cooled.

    Annealing runs have a range of heats, which is dealt out across the chains, the hottest first.
    After a restart the first replica stays cold.
    """
    count = len(stage.betas)
    usual_count = target.moves.plan.annealing_runs
    result = np.ones(count)
    result[0] = target.tuning.first_replica_heat
    if usual_count:
        levels = np.linspace(1, 0, usual_count)[:-1] ** 0.7
        result[1:] = levels[(chain_index * (count - 1) + np.arange(count - 1)) % len(levels)]
        result[0] = target.tuning.first_annealing_run_heat
    if stage.restarts:
        result[0] = 0.0
    return result


def cool(target: Target, chain: Chain, stage: Stage, index: int) -> float:
    """Replicas of a ladder trade states as they cool. Annealing runs keep apart."""
    plan = target.moves.plan
    heat_left = np.clip(1.1 - 1.2 * index / stage.sweeps, 0, 1)
    betas = np.minimum(stage.betas, plan.hottest_beta ** (heats(target, chain.index, stage) * heat_left))
    accepted = [_sweep_replica(target, chain, k, beta, stage, index) for k, beta in enumerate(betas)]
    if not plan.annealing_runs:
        _exchange(chain, betas, index)
    return accepted[0]


def sample_in_turn(target: Target, chain: Chain, stage: Stage, index: int, draw: Floats) -> float:
    """Each replica gives an equal stretch of the stage's draws."""
    k = index * len(stage.betas) // stage.sweeps
    acceptance = _sweep_replica(target, chain, k, 1.0, stage, index)
    draw[:-1] = chain.positions[k]
    draw[-1] = chain.log_likelihoods[k]
    return acceptance


def sample_ladder(target: Target, chain: Chain, stage: Stage, index: int) -> float:
    accepted = [_sweep_replica(target, chain, k, beta, stage, index) for k, beta in enumerate(stage.betas)]
    if stage.known_basins:
        target.moves.jump(chain, stage.known_basins, index)
    _exchange(chain, stage.betas, index)
    return accepted[0]
