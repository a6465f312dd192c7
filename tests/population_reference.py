"""The prior of a marginalised model with one absorber and one spectrum, written anew from the manual."""

import numpy as np
from scipy import linalg

from hpcvp.absorber.population import AMPLITUDE, COLUMNS, FRACTION, LN_B, SWITCH, VELOCITY


def _candidates(target, rng, count):
    marginal, assumed, prior = target.marginal, target.assumptions, target.density.prior
    (population,), ions, firsts = marginal.pool.populations, marginal.pool.ions, marginal.pool.slots["first"]
    knots, shape = population["knots"], (count, len(firsts))
    x = np.tile(target.from_none, (count, 1))
    for i in (*range(marginal.named), *range(marginal.noise, marginal.detected)):
        flat = rng.uniform(prior.lower[i], prior.upper[i], count)
        x[:, i] = rng.normal(prior.mean[i], prior.precision[i] ** -0.5, count) if prior.precision[i] else flat

    rates = x[:, population["counts"] + np.arange(knots)] = rng.exponential(assumed.clouds_per_knot, (count, knots))
    per_interval = (rates[:, :-1] + rates[:, 1:]) / 2
    clouds = rng.poisson(per_interval.sum(axis=1))
    shares = np.cumsum(per_interval, axis=1) / per_interval.sum(axis=1, keepdims=True)
    interval = (rng.random(shape)[..., None] > shares[:, None, :-1]).sum(axis=-1)
    left, right = (np.take_along_axis(rates, interval + k, axis=1) for k in (0, 1))
    along = (np.sqrt(left**2 + rng.random(shape) * (right**2 - left**2)) - left) / (right - left)
    median = x[:, population["ln_b_median"]] = rng.normal(np.log(assumed.b_kms), assumed.ln_b_median_sd, count)
    x[:, firsts + VELOCITY] = population["lo_kms"] + (interval + along) * population["knot_kms"]
    x[:, firsts + LN_B] = rng.normal(median[:, None], assumed.ln_b_sd, shape)
    x[:, firsts + FRACTION] = rng.random(shape)
    x[:, firsts + AMPLITUDE] = rng.gumbel(0, assumed.amplitude_dex, shape)
    for k, ion in enumerate(ions):
        offset = x[:, ion["offset"]] = rng.normal(ion["offset_mean"], ion["offset_sd"], count)
        trend = rng.normal(0, assumed.trend_dex * (ion["offset_sd"] > 0), (count, knots))
        x[:, ion["trend"] + np.arange(knots)] = trend
        degrees = assumed.scatter_degrees
        scatter = x[:, ion["scatter"]] = assumed.scatter_dex * np.sqrt(degrees / rng.chisquare(degrees, count))
        left, right = (np.take_along_axis(trend, interval + k, axis=1) for k in (0, 1))
        expected = x[:, firsts + AMPLITUDE] + offset[:, None] + left + along * (right - left)
        x[:, firsts + COLUMNS + k] = expected + scatter[:, None] * rng.standard_t(assumed.tail_degrees, shape)

    x[:, firsts + SWITCH] = np.arange(len(firsts)) < clouds[:, None]
    for offset in range(VELOCITY, COLUMNS + len(ions)):
        x[:, firsts + offset] = np.where(
            x[:, firsts + SWITCH], x[:, firsts + offset], target.from_none[firsts + offset]
        )
    return x[(clouds <= len(firsts)) & ((x >= prior.lower) & (x <= prior.upper)).all(axis=1)]


def draw_prior(target, rng, count):
    """Exact draws: a whole state is drawn again if any of it lies outside the limits."""
    x = _candidates(target, rng, count * 3 // 2 + 20)
    assert len(x) >= count
    return np.ascontiguousarray(x[:count])


def noise_covariance(parameters, pixels):
    """Of residual/error, from ln(scale) and the partial autocorrelations."""
    weights, correlations = np.zeros(0), [1.0]
    for partial in (*parameters[1:], *np.zeros(pixels)):
        past = np.array(correlations[:0:-1])
        correlations.append(weights @ past + partial * (1 - weights @ past[::-1]))
        weights = np.append(weights - partial * weights[::-1], partial)
    return np.exp(2 * parameters[0]) * linalg.toeplitz(correlations[:pixels])


def observe(target, x, rng, beta=1.0):
    """Put new data into the kernel, of which `x` is an exact posterior draw at this β. Each region is one segment."""
    target.log_likelihood(x)
    pixels, marginal = target.likelihood.kernel.pixels, target.marginal
    longest = max(len(region.flux) for region in target.likelihood.pixels)
    factor = np.linalg.cholesky(noise_covariance(x[marginal.noise : marginal.detected], longest) / beta)
    for first, region in zip(pixels.segments["first_pixel"], target.likelihood.pixels, strict=True):
        count = len(region.flux)
        noise = factor[:count, :count] @ rng.standard_normal(count)
        pixels.flux[first : first + count] = pixels.model[first : first + count] + region.error * noise
