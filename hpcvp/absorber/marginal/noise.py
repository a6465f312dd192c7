"""Each spectrum's noise: its stated errors times a scale, and an autoregression over neighbouring pixels.

The parameters are ln(scale) and the partial autocorrelations, which give a stationary series whatever their values.
After a bad pixel, or at the start of a segment, the series begins anew, so a pixel's order is the number of good
pixels just before it, up to NOISE_LAGS.
"""

import math
from typing import NamedTuple

import numpy as np

from hpcvp.absorber.kernel.likelihood import Likelihood
from hpcvp.absorber.kernel.records import NOISE_LAGS, Pixels
from hpcvp.arrays import Floats, Ints
from hpcvp.jit.compiling import compiled, helper
from hpcvp.sampling.move_info import MoveInfo
from hpcvp.sampling.prior import Prior, prior_term

PARAMETERS = NOISE_LAGS + 1  # of each spectrum
BAD = -1
ROUNDS = 6  # of Metropolis steps, which cost nothing once the residuals are summed


class Noise(NamedTuple):
    first: int  # coordinate
    spectra: int
    spectrum: Ints  # by pixel
    order: Ints  # by pixel


def new_noise(likelihood: Likelihood, spectra: list[int], first: int) -> Noise:
    """`spectra` numbers each region's spectrum. From now on the kernel whitens every region."""
    pixels = likelihood.kernel.pixels
    likelihood.kernel.tables.regions["is_whitened"] = 1
    starts = pixels.segments["first_pixel"]
    places = np.arange(len(pixels.flux))
    is_good = pixels.inverse_error > 0
    run_starts = np.where(is_good, 0, places + 1)
    run_starts[starts] = np.maximum(run_starts[starts], starts)
    order = np.where(is_good, np.minimum(places - np.maximum.accumulate(run_starts), NOISE_LAGS), BAD)
    spectrum = np.repeat(np.array(spectra)[pixels.segments["region"]], np.diff(starts, append=len(places)))
    return Noise(first, max(spectra) + 1, spectrum, order)


@helper
def _fill_filters(parameters: Floats, filters: Floats) -> None:
    """The whitening weights (order, lag), by the Levinson-Durbin recursion."""
    filters[0, 0] = math.exp(-parameters[0])
    for order in range(1, PARAMETERS):
        correlation = parameters[order]
        filters[order - 1, order] = 0.0
        for lag in range(order + 1):
            unscaled = filters[order - 1, lag] - correlation * filters[order - 1, order - lag]
            filters[order, lag] = unscaled / math.sqrt(1 - correlation**2)


@compiled
def set_filters(pixels: Pixels, noise: Noise, x: Floats) -> None:
    """Make the kernel whiten with the noise in `x`. It must then be evaluated again."""
    filters = np.zeros((noise.spectra, PARAMETERS, PARAMETERS))
    log_norms = np.zeros((noise.spectra, PARAMETERS))
    for spectrum in range(noise.spectra):
        _fill_filters(x[noise.first + PARAMETERS * spectrum :], filters[spectrum])
        for order in range(PARAMETERS):
            log_norms[spectrum, order] = math.log(filters[spectrum, order, 0])
    pixels.log_norm[0] = 0.0
    for pixel, order in enumerate(noise.order):
        if order != BAD:
            pixels.log_norm[0] += log_norms[noise.spectrum[pixel], order]
            for lag in range(order + 1):
                pixels.whitening[lag, pixel] = filters[noise.spectrum[pixel], order, lag]


@helper
def _log_likelihood(parameters: Floats, counts: Floats, products: Floats, filters: Floats) -> float:
    _fill_filters(parameters, filters)
    result = 0.0
    for order in range(PARAMETERS):
        result += counts[order] * math.log(filters[order, 0])
        for j in range(order + 1):
            for k in range(order + 1):
                result -= filters[order, j] * filters[order, k] * products[order, j, k] / 2
    return result


@compiled
def step(pixels: Pixels, prior: Prior, noise: Noise, x: Floats, beta: float, rng: np.random.Generator) -> MoveInfo:
    """Update the noise in `x`, from the residuals of the kernel's last evaluation, which must be a whole one at `x`."""
    residuals = np.empty(len(noise.order))
    counts = np.zeros((noise.spectra, PARAMETERS))
    products = np.zeros((noise.spectra, PARAMETERS, PARAMETERS, PARAMETERS))  # (spectrum, order, lag, lag)
    for pixel, order in enumerate(noise.order):
        residuals[pixel] = (pixels.flux[pixel] - pixels.model[pixel]) * pixels.inverse_error[pixel]
        if order != BAD:
            counts[noise.spectrum[pixel], order] += 1
            for j in range(order + 1):
                for k in range(order + 1):
                    products[noise.spectrum[pixel], order, j, k] += residuals[pixel - j] * residuals[pixel - k]

    filters = np.zeros((PARAMETERS, PARAMETERS))
    accepted = 0.0
    for spectrum in range(noise.spectra):
        first = noise.first + PARAMETERS * spectrum
        current = _log_likelihood(x[first:], counts[spectrum], products[spectrum], filters)
        for turn in range(ROUNDS * PARAMETERS):
            i = first + turn % PARAMETERS
            before = x[i]
            x[i] += 2 * rng.standard_normal() / math.sqrt(prior.precision[i] + beta * counts[spectrum].sum())
            gain = proposed = -math.inf
            if prior.lower[i] < x[i] < prior.upper[i]:
                proposed = _log_likelihood(x[first:], counts[spectrum], products[spectrum], filters)
                gain = beta * (proposed - current) + prior_term(prior, i, x[i])[0] - prior_term(prior, i, before)[0]
            if math.log(rng.random()) < gain:
                current = proposed
                accepted += 1
            else:
                x[i] = before
    return MoveInfo(float(noise.spectra * ROUNDS * PARAMETERS), accepted, 0.0)
