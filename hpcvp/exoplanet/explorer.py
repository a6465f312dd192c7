"""The explorer for an orbit: tempered steps in each coordinate, and leaps between the aliases of the period."""

import math

import numpy as np

from hpcvp.arrays import Floats
from hpcvp.exoplanet.peaks import Peak
from hpcvp.jit.compiling import compiled, inlined
from hpcvp.sampling import one_at_a_time
from hpcvp.sampling.density import Density, copy_into, log_likelihood
from hpcvp.sampling.explorer import UNTUNED, GeneralExplorer
from hpcvp.sampling.prior import log_prior
from hpcvp.sampling.target import Target

FROM_PRIOR = 0.2  # of leaps; without them a chain far from every peak could never leap
LEAPS, WIDENING, COOLING_SWEEPS = 4, 1.2, 120


@inlined
def _proposal_density(density: Density, x: Floats, centres: Floats, widths: Floats, scale: float) -> float:
    total = 0.0
    for k in range(len(centres)):
        term = (1 - FROM_PRIOR) / len(centres)
        for i in range(len(x)):
            span, offset, width = (
                density.prior.upper[i] - density.prior.lower[i],
                x[i] - centres[k, i],
                scale * widths[k, i],
            )
            if density.prior.periodic[i]:
                offset -= span * np.rint(offset / span)
            term *= span / (width * math.sqrt(2 * math.pi)) * math.exp(-((offset / width) ** 2) / 2)
        total += term
    return total + FROM_PRIOR


@compiled
def leap(
    density: Density, x: Floats, current: float, beta: float, centres: Floats, widths: Floats, rng: np.random.Generator
) -> float:
    """Independence Metropolis-Hastings from a mixture of the prior and a Gaussian at each (peak, coordinate)."""
    trial, scale = np.empty(len(x)), WIDENING / math.sqrt(beta)
    for _ in range(LEAPS):
        from_prior, k, possible = rng.random() < FROM_PRIOR, int(rng.random() * len(centres)), True
        for i in range(len(x)):
            span, offset = density.prior.upper[i] - density.prior.lower[i], scale * widths[k, i] * rng.standard_normal()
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
    return current


class OrbitExplorer(GeneralExplorer):
    def __init__(self, target: Target, peaks: list[Peak]) -> None:
        self.centres = np.array([peak.x for peak in peaks])
        self.widths = np.sqrt([np.diag(peak.covariance) for peak in peaks])
        super().__init__(target, peaks[0].log_likelihood, self.widths.min(axis=0) / 2)
        self.cooling_sweeps = COOLING_SWEEPS

    def step(
        self, x: Floats, current: float, beta: float, sizes: Floats, rng: np.random.Generator
    ) -> tuple[float, Floats]:
        current = one_at_a_time.step(self.target.density, x, current, beta, self.smallest_steps, 2, rng)
        return leap(self.target.density, x, current, beta, self.centres, self.widths, rng), UNTUNED
