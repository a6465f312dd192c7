"""A best fit for a target that has no optimiser."""

import numpy as np

from hpcvp.arrays import Floats
from hpcvp.sampling.move_log import MoveLog
from hpcvp.sampling.move_set import PRIOR_DRAWS, UNTUNED, GeneralMoves
from hpcvp.sampling.moves.tempering import exchange
from hpcvp.sampling.target import Target


def search(target: Target, rng: np.random.Generator) -> Floats:
    """The best point that one tempered chain finds."""
    smallest_steps = 1e-4 * (target.density.prior.upper - target.density.prior.lower)
    best = max((target.from_prior(rng) for _ in range(PRIOR_DRAWS)), key=target.log_likelihood)
    highest = target.log_likelihood(best)
    log = MoveLog()
    for _ in range(2):  # the first pass shows how deep a ladder is needed
        moves = GeneralMoves(target.density, target.from_prior, highest, smallest_steps)
        betas = moves.plan.betas
        positions = np.tile(best, (len(betas), 1))
        currents = np.full(len(betas), highest)
        for sweep in range(moves.plan.cooling_sweeps):
            for k, beta in enumerate(betas):
                currents[k] = moves.sweep(positions[k], currents[k], beta, UNTUNED, rng, log)[0]
            exchange(positions, currents, betas, sweep % 2, rng)
            target.raise_pending_error()
            if currents[0] > highest:
                best = positions[0].copy()
                highest = currents[0]
    return best
