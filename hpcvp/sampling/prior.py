"""The prior of each coordinate: flat between its limits, or a Gaussian cut by them. It is normalised."""

import math
from typing import NamedTuple

import numpy as np

from hpcvp.arrays import Flags, Floats, Ints
from hpcvp.jit.compiling import compiled, compiled_in_place, inlined


class Prior(NamedTuple):
    """Every array is by coordinate. Make one with `new_prior`."""

    lower: Floats
    upper: Floats
    periodic: Flags
    mean: Floats
    precision: Floats  # 0 where the prior is flat
    logarithmic: Flags  # the Gaussian is in exp(x)
    log_norm: Floats


def _standardised_limits(prior: Prior, i: int) -> Floats:
    limits = np.array([prior.lower[i], prior.upper[i]])
    return ((np.exp(limits) if prior.logarithmic[i] else limits) - prior.mean[i]) * math.sqrt(prior.precision[i])


def _log_gaussian_mass(low: float, high: float) -> float:
    from scipy.special import log_ndtr

    if low > 0:  # the lower tail keeps its precision
        low, high = -high, -low
    return float(log_ndtr(high) + math.log(-math.expm1(log_ndtr(low) - log_ndtr(high))))


def new_prior(
    lower: Floats,
    upper: Floats,
    *,
    periodic: Flags | None = None,
    mean: Floats | None = None,
    precision: Floats | None = None,
    logarithmic: Flags | None = None,
) -> Prior:
    """What is not given is flat and does not wrap round."""
    lower = np.array(lower, float)
    upper = np.array(upper, float)
    prior = Prior(
        lower,
        upper,
        np.zeros(len(lower), bool) if periodic is None else periodic,
        np.zeros(len(lower)) if mean is None else mean,
        np.zeros(len(lower)) if precision is None else precision,
        np.zeros(len(lower), bool) if logarithmic is None else logarithmic,
        -np.log(upper - lower),
    )
    for i in np.nonzero(prior.precision)[0].tolist():
        peak = 0.5 * math.log(prior.precision[i] / (2 * math.pi))
        prior.log_norm[i] = peak - _log_gaussian_mass(*_standardised_limits(prior, i))
    return prior


def draw(prior: Prior, rng: np.random.Generator) -> Floats:
    x = rng.uniform(prior.lower, prior.upper)
    for i in np.nonzero(prior.precision)[0].tolist():
        from scipy.stats import truncnorm

        share = (x[i] - prior.lower[i]) / (prior.upper[i] - prior.lower[i])
        value = prior.mean[i] + truncnorm.ppf(share, *_standardised_limits(prior, i)) / math.sqrt(prior.precision[i])
        x[i] = math.log(value) if prior.logarithmic[i] else value
    return x


@inlined
def _gaussian_term(prior: Prior, i: int, x: float) -> tuple[float, float, float]:
    """The Gaussian's exponent, its slope by x, and its Gauss-Newton curvature."""
    value = math.exp(x) if prior.logarithmic[i] else x
    gain = value if prior.logarithmic[i] else 1.0
    offset = value - prior.mean[i]
    return -prior.precision[i] * offset**2 / 2, -prior.precision[i] * offset * gain, prior.precision[i] * gain**2


@compiled
def gaussian_terms(prior: Prior, x: Floats) -> Floats:
    """(3, coordinate): `_gaussian_term` of each. A best fit uses these, since it is a mode in users' units."""
    terms = np.zeros((3, len(x)))
    for i in range(len(x)):
        if prior.precision[i] > 0:
            terms[0, i], terms[1, i], terms[2, i] = _gaussian_term(prior, i, x[i])
    return terms


@inlined
def prior_term(prior: Prior, i: int, x: float) -> tuple[float, float]:
    """One coordinate's log-density inside its limits, and the slope."""
    if prior.precision[i] == 0:
        return prior.log_norm[i], 0.0
    exponent, slope, _ = _gaussian_term(prior, i, x)
    if prior.logarithmic[i]:  # d exp(x)/dx
        return prior.log_norm[i] + exponent + x, slope + 1
    return prior.log_norm[i] + exponent, slope


@inlined
def log_prior(prior: Prior, x: Floats) -> float:
    """Wraps periodic coordinates in place."""
    result = 0.0
    for i in range(len(x)):
        if not prior.lower[i] <= x[i] <= prior.upper[i]:
            if not (prior.periodic[i] and math.isfinite(x[i])):
                return -math.inf
            x[i] = prior.lower[i] + (x[i] - prior.lower[i]) % (prior.upper[i] - prior.lower[i])
        result += prior_term(prior, i, x[i])[0]
    return result


@compiled_in_place
def log_prior_of(prior: Prior, coordinates: Ints, values: Floats) -> float:
    """Of some coordinates that are inside their limits."""
    result = 0.0
    for n, i in enumerate(coordinates):
        result += prior_term(prior, i, values[n])[0]
    return result


@inlined
def reflect(x: float, lower: float, upper: float) -> float:
    """Fold a position back between its limits."""
    if lower <= x <= upper:
        return x
    span = upper - lower
    folded = (x - lower) % (2 * span)
    return lower + folded if folded <= span else max(upper + span - folded, lower)
