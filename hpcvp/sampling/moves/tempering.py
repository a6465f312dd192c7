"""Exchanges between a chain's own replicas at neighbouring temperatures. No state passes between chains."""

import numpy as np

from hpcvp.arrays import Floats
from hpcvp.sampling.move_info import MoveInfo


def exchange(positions: Floats, currents: Floats, betas: Floats, parity: int, rng: np.random.Generator) -> MoveInfo:
    """Offer the whole state between every other pair of replicas.

    Alternating `parity` carries states up and down the ladder without diffusing (Syed et al. 2022, JRSS B 84, 321).
    """
    pairs = range(parity, len(betas) - 1, 2)
    accepted = 0
    for k in pairs:
        if rng.standard_exponential() > (betas[k] - betas[k + 1]) * (currents[k] - currents[k + 1]):
            positions[k : k + 2] = positions[k : k + 2][::-1]
            currents[k], currents[k + 1] = currents[k + 1], currents[k]
            accepted += 1
    return MoveInfo(len(pairs), accepted, 0)
