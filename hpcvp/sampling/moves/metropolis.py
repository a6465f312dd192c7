"""Textbook Metropolis-Hastings: an independent Gaussian step in every coordinate, reflected at the limits.

Reflection keeps the proposal symmetric only because the steps are uncorrelated.
"""

import math

import numpy as np

from hpcvp.arrays import Floats
from hpcvp.jit.compiling import compiled
from hpcvp.sampling.density import Density, copy_into, log_likelihood, record
from hpcvp.sampling.move_info import MoveInfo
from hpcvp.sampling.prior import log_prior, reflect


@compiled
def run(
    density: Density,
    x: Floats,
    current: float,
    step_sizes: Floats,
    steps_per_draw: int,
    rng: np.random.Generator,
    draws: Floats,
) -> MoveInfo:
    """Fill `draws` (draw, coordinate + 1), updating `x`."""
    trial = np.empty(len(x))
    accepted = 0.0
    for step in range(len(draws) * steps_per_draw):
        for i in range(len(x)):
            trial[i] = x[i] + step_sizes[i] * rng.standard_normal()
            if not density.prior.periodic[i]:
                trial[i] = reflect(trial[i], density.prior.lower[i], density.prior.upper[i])
        gain = log_prior(density.prior, trial) - log_prior(density.prior, x)
        proposed = log_likelihood(density, trial)
        if math.log(rng.random()) < gain + proposed - current:
            copy_into(x, trial)
            current = proposed
            accepted += 1
        record(draws[step // steps_per_draw], x, current)
    return MoveInfo(float(len(draws) * steps_per_draw), accepted, 0.0)
