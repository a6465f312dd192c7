"""An orbit's move set: tempered steps in each coordinate, and jumps between the aliases of the period."""

import math
import time

import numpy as np

from hpcvp.arrays import Floats
from hpcvp.exoplanet.peaks import Peak
from hpcvp.jit.compiling import compiled, inlined
from hpcvp.sampling.density import Density, copy_into, log_likelihood
from hpcvp.sampling.move_info import MoveInfo
from hpcvp.sampling.move_log import MoveLog
from hpcvp.sampling.move_set import UNTUNED, GeneralMoves
from hpcvp.sampling.prior import log_prior
from hpcvp.sampling.target import Target

FROM_PRIOR = 0.2  # of jumps; without them a chain far from every peak could never jump
JUMPS = 4
WIDENING = 1.2
COOLING_SWEEPS = 120


@inlined
def _proposal_density(density: Density, x: Floats, centres: Floats, widths: Floats, scale: float) -> float:
    total = 0.0
    for k in range(len(centres)):
        term = (1 - FROM_PRIOR) / len(centres)
        for i in range(len(x)):
            span = density.prior.upper[i] - density.prior.lower[i]
            offset = x[i] - centres[k, i]
            width = scale * widths[k, i]
            if density.prior.periodic[i]:
                offset -= span * np.rint(offset / span)
            term *= span / (width * math.sqrt(2 * math.pi)) * math.exp(-((offset / width) ** 2) / 2)
        total += term
    return total + FROM_PRIOR


@compiled
def jump(
    density: Density, x: Floats, current: float, beta: float, centres: Floats, widths: Floats, rng: np.random.Generator
) -> tuple[MoveInfo, float]:
    """Independence Metropolis-Hastings from a mixture of the prior and a Gaussian at each (peak, coordinate)."""
    trial = np.empty(len(x))
    scale = WIDENING / math.sqrt(beta)
    accepted = 0.0
    for _ in range(JUMPS):
        from_prior = rng.random() < FROM_PRIOR
        k = int(rng.random() * len(centres))
        possible = True
        for i in range(len(x)):
            span = density.prior.upper[i] - density.prior.lower[i]
            offset = scale * widths[k, i] * rng.standard_normal()
            trial[i] = density.prior.lower[i] + span * rng.random() if from_prior else centres[k, i] + offset
            # The density above counts only the nearest image of an angle, so no other may be proposed.
            possible &= from_prior or not density.prior.periodic[i] or abs(offset) < span / 2
        if possible and log_prior(density.prior, trial) > -math.inf:
            proposed = log_likelihood(density, trial)
            back = _proposal_density(density, x, centres, widths, scale)
            forth = _proposal_density(density, trial, centres, widths, scale)
            if math.log(rng.random()) < beta * (proposed - current) + math.log(back / forth):
                copy_into(x, trial)
                current = proposed
                accepted += 1
    return MoveInfo(float(JUMPS), accepted, 0.0), current


class OrbitMoves(GeneralMoves):
    passes = 2

    def __init__(self, target: Target, peaks: list[Peak]) -> None:
        self.centres = np.array([peak.x for peak in peaks])
        self.widths = np.sqrt([np.diag(peak.covariance) for peak in peaks])
        smallest_steps = self.widths.min(axis=0) / 2
        super().__init__(target.density, target.from_prior, peaks[0].log_likelihood, smallest_steps, COOLING_SWEEPS)

    def sweep(
        self, x: Floats, current: float, beta: float, step_sizes: Floats, rng: np.random.Generator, log: MoveLog
    ) -> tuple[float, Floats]:
        current, _ = super().sweep(x, current, beta, step_sizes, rng, log)
        began = time.perf_counter()
        info, current = jump(self.density, x, current, beta, self.centres, self.widths, rng)
        log.add_since(began, "jump between periods", info)
        return current, UNTUNED
