"""Exchanges between a chain's own replicas at neighbouring temperatures. No state passes between chains."""

import math
from typing import NamedTuple

import numpy as np

from hpcvp.arrays import Floats, Ints
from hpcvp.compiled import compiled
from hpcvp.sampling.density import Density, copy_into, log_likelihood, log_prior

MOST_OFFERED = 16  # parts at a time; each costs two whole likelihoods


class Parts(NamedTuple):
    """Sets of coordinates that hardly depend on the rest, and so can be exchanged alone."""

    coordinates: Ints
    first: Ints  # (part + 1,)
    driver: int  # a shared coordinate that the others follow ...
    drag: Floats  # ... at these rates


def no_parts(count: int) -> Parts:
    return Parts(np.zeros(0, np.int64), np.zeros(1, np.int64), 0, np.zeros(count))


@compiled
def exchange(
    density: Density,
    parts: Parts,
    positions: Floats,
    currents: Floats,
    betas: Floats,
    parity: int,
    rng: np.random.Generator,
) -> None:
    """Offer each part, then the whole state, between every other pair of replicas.

    Alternating `parity` carries states up and down the ladder without diffusing (Syed et al. 2022, JRSS B 84, 321).
    """
    cold_trial, hot_trial = np.empty(positions.shape[1]), np.empty(positions.shape[1])
    for k in range(parity, len(betas) - 1, 2):
        cold, hot = positions[k], positions[k + 1]
        count = len(parts.first) - 1
        offered, first_offered = min(count, MOST_OFFERED), int(rng.random() * count) if count > MOST_OFFERED else 0
        for turn in range(offered + 1):
            part = (first_offered + turn) % max(count, 1)
            if turn == offered:
                copy_into(cold_trial, hot)
                copy_into(hot_trial, cold)
                cold_value, hot_value, gain = currents[k + 1], currents[k], 0.0
            else:
                copy_into(cold_trial, cold)
                copy_into(hot_trial, hot)
                for i in parts.coordinates[parts.first[part] : parts.first[part + 1]]:
                    shift = parts.drag[i] * (cold[parts.driver] - hot[parts.driver])
                    cold_trial[i], hot_trial[i] = hot[i] + shift, cold[i] - shift
                gain = log_prior(density, cold_trial) + log_prior(density, hot_trial)
                if gain == -math.inf:
                    continue
                gain -= log_prior(density, cold) + log_prior(density, hot)
                cold_value, hot_value = log_likelihood(density, cold_trial), log_likelihood(density, hot_trial)
            gain += betas[k] * (cold_value - currents[k]) + betas[k + 1] * (hot_value - currents[k + 1])
            if math.log(rng.random()) < gain:
                copy_into(cold, cold_trial)
                copy_into(hot, hot_trial)
                currents[k], currents[k + 1] = cold_value, hot_value
