"""The best fit: bounded Levenberg-Marquardt on the normal equations, and the Hessian's errors."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hpcvp.absorber.kernel import matrices
from hpcvp.absorber.kernel.likelihood import Likelihood
from hpcvp.absorber.kernel.matrices import Matrix
from hpcvp.absorber.model.components import Kind
from hpcvp.arrays import Flags, Floats
from hpcvp.sampling.descent import Descent
from hpcvp.sampling.prior import gaussian_terms

MAX_ITERATIONS = 500
SETTLED = 2e-3  # in χ², over five iterations; single precision resolves little less


@dataclass(frozen=True)
class BestFit:
    x: Floats
    chi2: float
    information: Matrix  # JᵀJ
    precision: Matrix  # the same with the priors' curvature, and never singular
    proposal_precision: Matrix  # the same, but allowing no more than the model is linear over
    at_limit: Flags

    @cached_property
    def errors(self) -> Floats:
        """Of the coordinates."""
        return np.sqrt(matrices.inverse_diagonal(self.precision))


def _prior_terms(likelihood: Likelihood, x: Floats) -> tuple[float, Floats, Floats]:
    """What Gaussian priors add to χ², to its gradient and to the diagonal of JᵀJ."""
    exponents, slopes, curvatures = gaussian_terms(likelihood.density.prior, x)
    return -2 * float(exponents.sum()), -2 * slopes, curvatures


def objective(likelihood: Likelihood, x: Floats) -> float:
    """What the best fit minimises: χ² plus any Gaussian priors."""
    return likelihood.chi2(x) + _prior_terms(likelihood, x)[0]


def _bounded_step(matrix: Matrix, slopes: Floats, room_below: Floats, room_above: Floats) -> Floats:
    """Minimise slopes·s + sᵀ·matrix·s/2, pinning the coordinates that would leave their limits."""
    step = np.zeros(len(slopes))
    free = ~(((room_below >= 0) & (slopes > 0)) | ((room_above <= 0) & (slopes < 0)))
    for _ in range(4):
        step[free] = 0.0
        step[free] = matrices.solve(matrix[free][:, free], -(slopes + matrix @ step)[free])
        outside = (step < room_below) | (step > room_above)
        step = np.clip(step, room_below, room_above)
        free = free & ~outside
        if not outside.any():
            break
    return step


def natural_steps(likelihood: Likelihood) -> Floats:
    """About the largest change of each coordinate over which the model stays linear."""
    kinds = np.array([parameter.kind for parameter in likelihood.model.free])
    most = np.select([kinds == Kind.Z, np.isin(kinds, [Kind.LOG_N, Kind.B])], [3.0, 0.5], np.inf)
    return np.minimum((likelihood.density.prior.upper - likelihood.density.prior.lower) / 4, most)


def descend(
    likelihood: Likelihood,
    start: Floats,
    iterations: int = MAX_ITERATIONS,
    poll: Callable[[], None] = lambda: None,
    *,
    resumed: Descent | None = None,
    watch: Callable[[Descent], None] = lambda descent: None,
) -> tuple[Floats, bool]:
    """Towards the minimum of `objective` nearest `start`, and whether it was reached. `poll` may raise.

    `watch` gets the state before each iteration, which a later call can take up as `resumed`.
    """
    lower, upper = likelihood.density.prior.lower, likelihood.density.prior.upper
    x = resumed.x if resumed else np.clip(start, lower, upper)
    # Damping in the Hessian's own units would fling a faded component across its prior.
    natural = natural_steps(likelihood)
    damping = resumed.damping if resumed else 10.0
    history = list(resumed.costs) if resumed else [objective(likelihood, x)]
    for _ in range(len(history) - 1, iterations):
        watch(Descent(x, damping, tuple(history), iterations))
        poll()
        gradient = likelihood.gradient(x)
        _, prior_slopes, prior_curvature = _prior_terms(likelihood, x)
        information = likelihood.information(x)
        while damping < 1e12:
            matrix = matrices.with_diagonal(information, prior_curvature + damping / natural**2)
            step = _bounded_step(matrix, (gradient + prior_slopes) / 2, lower - x, upper - x)
            trial = np.clip(x + step, lower, upper)
            cost = objective(likelihood, trial)
            if cost < history[-1]:
                x = trial
                damping = max(damping / 4, 1e-4)
                history.append(cost)
                break
            damping *= 3
        if damping >= 1e12 or (len(history) > 5 and history[-6] - history[-1] < SETTLED):
            return x, True
    return x, False


def minimise(
    likelihood: Likelihood, start: Floats, iterations: int = MAX_ITERATIONS, poll: Callable[[], None] = lambda: None
) -> Floats:
    return descend(likelihood, start, iterations, poll)[0]


def describe_fit(likelihood: Likelihood, x: Floats) -> BestFit:
    lower, upper = likelihood.density.prior.lower, likelihood.density.prior.upper
    information = likelihood.information(x)
    curvature = _prior_terms(likelihood, x)[2]
    # Enough to invert a singular Hessian, and too little to shrink an error that the data set.
    floors = (1e-3 / (upper - lower) ** 2 + 1e-13 * information.diagonal(), natural_steps(likelihood) ** -2)
    precision, proposal = (matrices.with_diagonal(information, curvature + floor) for floor in floors)
    return BestFit(x, likelihood.chi2(x), information, precision, proposal, (x <= lower) | (x >= upper))
