"""Metropolis in one coordinate at a time, with steps of every size up to the whole range. It needs no tuning."""

import math

import numpy as np

from hpcvp.arrays import Floats
from hpcvp.jit.compiling import compiled
from hpcvp.sampling.density import Density, log_likelihood
from hpcvp.sampling.move_info import MoveInfo
from hpcvp.sampling.prior import log_prior, reflect


@compiled
def step(
    density: Density, x: Floats, current: float, beta: float, smallest: Floats, passes: int, rng: np.random.Generator
) -> tuple[MoveInfo, float]:
    """Update `x` on prior × likelihood^beta, in steps log-uniform above `smallest`.

    Also returns its log-likelihood.
    """
    prior = log_prior(density.prior, x)
    accepted = 0.0
    for _ in range(passes):
        for i in range(len(x)):
            before = x[i]
            span = density.prior.upper[i] - density.prior.lower[i]
            x[i] += span * min(smallest[i] / math.sqrt(beta) / span, 0.1) ** rng.random() * rng.standard_normal()
            if not density.prior.periodic[i]:
                x[i] = reflect(x[i], density.prior.lower[i], density.prior.upper[i])
            proposed_prior = log_prior(density.prior, x)
            proposed = log_likelihood(density, x)
            if math.log(rng.random()) < beta * (proposed - current) + proposed_prior - prior:
                current = proposed
                prior = proposed_prior
                accepted += 1
            else:
                x[i] = before
    return MoveInfo(float(passes * len(x)), accepted, 0.0), current
