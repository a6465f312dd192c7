"""The best fit: bounded Levenberg-Marquardt on the normal equations, and the Hessian's covariance."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from hpcvp.absorber.likelihood import Likelihood
from hpcvp.absorber.model import Kind
from hpcvp.arrays import Flags, Floats

MAX_ITERATIONS = 500
SETTLED = 2e-3  # in χ², over five iterations; single precision resolves little less


@dataclass(frozen=True)
class BestFit:
    x: Floats
    chi2: float
    information: Floats  # JᵀJ
    covariance: Floats  # of the coordinates
    proposal_covariance: Floats  # the same, but no wider than the model is linear
    at_limit: Flags


def _prior_terms(likelihood: Likelihood, x: Floats) -> tuple[float, Floats, Floats]:
    """What Gaussian priors add to χ², to its gradient and to the diagonal of JᵀJ."""
    density = likelihood.density
    value = np.where(density.logarithmic, np.exp(np.where(density.logarithmic, x, 0.0)), x)
    gain, offset = np.where(density.logarithmic, value, 1.0), value - density.mean
    return float(density.precision @ offset**2), 2 * density.precision * offset * gain, density.precision * gain**2


def objective(likelihood: Likelihood, x: Floats) -> float:
    """What the best fit minimises: χ² plus any Gaussian priors."""
    return likelihood.chi2(x) + _prior_terms(likelihood, x)[0]


def _bounded_step(matrix: Floats, slopes: Floats, room_below: Floats, room_above: Floats) -> Floats:
    """Minimise slopes·s + sᵀ·matrix·s/2, pinning the coordinates that would leave their limits."""
    step = np.zeros(len(slopes))
    free = ~(((room_below >= 0) & (slopes > 0)) | ((room_above <= 0) & (slopes < 0)))
    for _ in range(4):
        step[free] = 0.0
        step[free] = np.linalg.solve(matrix[np.ix_(free, free)], -(slopes + matrix @ step)[free])
        outside = (step < room_below) | (step > room_above)
        step, free = np.clip(step, room_below, room_above), free & ~outside
        if not outside.any():
            break
    return step


def natural_steps(likelihood: Likelihood) -> Floats:
    """About the largest change of each coordinate over which the model stays linear."""
    kinds = np.array([parameter.kind for parameter in likelihood.model.free])
    most = np.select([kinds == Kind.Z, np.isin(kinds, [Kind.LOG_N, Kind.B])], [3.0, 0.5], np.inf)
    return np.minimum((likelihood.density.upper - likelihood.density.lower) / 4, most)


def minimise(
    likelihood: Likelihood, start: Floats, iterations: int = MAX_ITERATIONS, poll: Callable[[], None] = lambda: None
) -> Floats:
    """The minimum of `objective` nearest `start`. `poll` is called at each iteration, and may raise."""
    lower, upper = likelihood.density.lower, likelihood.density.upper
    x = np.clip(start, lower, upper)
    # Damping in the Hessian's own units would fling a faded component across its prior.
    natural = natural_steps(likelihood)
    damping = 10.0
    history = [objective(likelihood, x)]
    for _ in range(iterations):
        poll()
        gradient = likelihood.gradient(x)
        _, prior_slopes, prior_curvature = _prior_terms(likelihood, x)
        matrix = likelihood.information(x) + np.diag(prior_curvature)
        while damping < 1e12:
            step = _bounded_step(
                matrix + np.diag(damping / natural**2), (gradient + prior_slopes) / 2, lower - x, upper - x
            )
            trial = np.clip(x + step, lower, upper)
            cost = objective(likelihood, trial)
            if cost < history[-1]:
                x, damping = trial, max(damping / 4, 1e-4)
                history.append(cost)
                break
            damping *= 3
        if damping >= 1e12 or (len(history) > 5 and history[-6] - history[-1] < SETTLED):
            break
    return x


def describe_fit(likelihood: Likelihood, x: Floats) -> BestFit:
    lower, upper = likelihood.density.lower, likelihood.density.upper
    information = likelihood.information(x)
    matrix = information + np.diag(_prior_terms(likelihood, x)[2])
    # Enough to invert a singular Hessian, and too little to shrink an error that the data set.
    covariance = _inverse(matrix + np.diag(1e-3 / (upper - lower) ** 2))
    proposal = _inverse(matrix + np.diag(natural_steps(likelihood) ** -2))
    return BestFit(x, likelihood.chi2(x), information, covariance, proposal, (x <= lower) | (x >= upper))


def _inverse(matrix: Floats) -> Floats:
    scale = np.diag(matrix) ** -0.5
    values, vectors = np.linalg.eigh(matrix * np.outer(scale, scale))
    return (vectors / np.maximum(values, 1e-13)) @ vectors.T * np.outer(scale, scale)
