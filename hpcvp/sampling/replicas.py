"""What `auto` does with a chain's replicas: cool them, try each as a scout, or keep them on a ladder."""

import numpy as np

from hpcvp.arrays import Floats
from hpcvp.sampling.adaptation import nudged
from hpcvp.sampling.chain import Chain, Stage
from hpcvp.sampling.explorer import UNTUNED, Explorer
from hpcvp.sampling.target import Target
from hpcvp.sampling.tempering import exchange

ACCEPTANCE, LARGEST_SIZE = 0.7, 1.5
# The first replica is only warmed, so that a chain whose others all cool into poor basins still has the best fit's.
FIRST_REPLICA_HEAT, FIRST_SCOUT_HEAT = 0.35, 0.2
SCOUT_FORGETTING = 0.04


def resize(target: Target, chain: Chain, count: int) -> None:
    """A stage with fewer replicas goes on from the best; one with more starts them as copies of the first."""
    shape = (len(chain.positions), target.explorer.moves)
    if chain.explorer_sizes.shape != shape:
        chain.explorer_sizes = np.broadcast_to(chain.explorer_sizes, shape).copy()
    if count != len(chain.positions):
        kept = np.full(count, chain.log_likelihoods.argmax() if count < len(chain.positions) else 0)
        chain.positions, chain.explorer_sizes = chain.positions[kept], chain.explorer_sizes[kept]
        chain.log_likelihoods = np.full(count, target.log_likelihood(chain.positions[0]))


def _step(explorer: Explorer, chain: Chain, k: int, beta: float, stage: Stage, index: int) -> float:
    x, sizes = chain.positions[k], chain.explorer_sizes[k]
    chain.log_likelihoods[k], acceptance = explorer.step(x, chain.log_likelihoods[k], beta, sizes, chain.rng)
    if not stage.is_last and acceptance is not UNTUNED:
        tuned = nudged(sizes, acceptance, ACCEPTANCE, index)
        sizes[:] = np.where(np.isnan(tuned), sizes, np.minimum(tuned, LARGEST_SIZE))
    return acceptance[0]


def cool(explorer: Explorer, chain: Chain, stage: Stage, index: int) -> float:
    """Scouts start from different heats and keep apart. When cooling is repeated, the first replica stays cold."""
    count = len(stage.betas)
    heats = np.linspace(0, count / explorer.scouts, count) ** 0.7 if explorer.scouts else np.ones(count)
    heats[0] = 0.0 if stage.number else FIRST_SCOUT_HEAT if explorer.scouts else FIRST_REPLICA_HEAT
    betas = np.minimum(stage.betas, explorer.hottest ** (heats * np.clip(1.1 - 1.2 * index / stage.sweeps, 0, 1)))
    accepted = [_step(explorer, chain, k, beta, stage, index) for k, beta in enumerate(betas)]
    if not explorer.scouts:
        exchange(chain.positions, chain.log_likelihoods, betas, index % 2, chain.rng)
    return accepted[0]


def scout(explorer: Explorer, chain: Chain, stage: Stage, index: int, draw: Floats) -> float:
    """Each replica in turn gives draws. Its log-likelihood is kept as a running mean, to choose the best by."""
    k = index * len(stage.betas) // stage.sweeps
    before, acceptance = chain.log_likelihoods[k], _step(explorer, chain, k, 1.0, stage, index)
    draw[:-1], draw[-1] = chain.positions[k], chain.log_likelihoods[k]
    chain.log_likelihoods[k] = before + SCOUT_FORGETTING * (chain.log_likelihoods[k] - before)
    return acceptance


def explore(explorer: Explorer, chain: Chain, stage: Stage, index: int) -> float:
    accepted = [_step(explorer, chain, k, beta, stage, index) for k, beta in enumerate(stage.betas)]
    if stage.lessons:
        explorer.leap(chain, stage.lessons, index)
    exchange(chain.positions, chain.log_likelihoods, stage.betas, index % 2, chain.rng)
    return accepted[0]
