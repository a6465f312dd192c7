"""The likelihood's highest peaks. It has one near each alias of the period, which local moves do not cross."""

import math
from typing import NamedTuple

import numpy as np

from hpcvp.arrays import Floats
from hpcvp.exoplanet.orbit import PERIOD, Velocities
from hpcvp.sampling.density import Density, evaluate
from hpcvp.sampling.moves import one_at_a_time

OVERSAMPLING = 8
CANDIDATES = 8
AT_ONCE = 500_000
MULTIPLES = (1, 2, 3)  # an eccentric orbit may show most power at a harmonic
CLIMBING_BETAS = (0.3, 1.0, 10.0)
CLIMBING_PASSES = 15
NEGLIGIBLE = 25.0  # in log-likelihood below the highest


class Peak(NamedTuple):
    x: Floats
    log_likelihood: float
    covariance: Floats

    @property
    def log_mass(self) -> float:
        """Laplace's approximation, up to a constant."""
        return self.log_likelihood + float(np.linalg.slogdet(self.covariance)[1]) / 2


def _sinusoids(time: Floats, data: Velocities, frequencies: Floats) -> Floats:
    """Least-squares fits (frequency, [drop in χ², constant, cosine, sine]): a periodogram with a floating mean."""
    angles = 2 * np.pi * frequencies[:, None] * time
    weights = data.error_ms**-2
    mean = np.average(data.velocity_ms, weights=weights)
    basis = np.stack([np.ones_like(angles), np.cos(angles), np.sin(angles)], axis=1)
    normal = (basis * weights) @ basis.swapaxes(1, 2)
    overlap = basis @ (weights * (data.velocity_ms - mean))
    fits = np.linalg.solve(normal + 1e-9 * weights.sum() * np.eye(3), overlap[..., None])[..., 0]
    return np.column_stack([(fits * overlap).sum(axis=1), fits + np.array([mean, 0, 0])])


def _guesses(density: Density, time: Floats, data: Velocities) -> list[Floats]:
    low, high = math.exp(-density.prior.upper[PERIOD]), math.exp(-density.prior.lower[PERIOD])
    frequencies = np.linspace(low, high, 3 + int(OVERSAMPLING * (high - low) * data.span_days))
    pieces = np.array_split(frequencies, 1 + len(frequencies) * len(time) // AT_ONCE)
    fits = np.concatenate([_sinusoids(time, data, piece) for piece in pieces])
    power = np.pad(fits[:, 0], 1, constant_values=-np.inf)
    tops = np.flatnonzero((power[1:-1] >= power[:-2]) & (power[1:-1] >= power[2:]))
    guesses = []
    for rank, i in enumerate(tops[np.argsort(-fits[tops, 0])][:CANDIDATES]):
        _, mean, cosine, sine = fits[i]
        longitude = math.atan2(-sine, cosine) / (2 * np.pi) % 1
        jitter = np.median(data.error_ms)
        for multiple in MULTIPLES if rank < 3 else (1,):
            x = [mean, jitter, math.hypot(cosine, sine), 0.0, 0.1, math.log(multiple / frequencies[i]), longitude]
            guesses.append(np.clip(x, density.prior.lower, density.prior.upper))
    return guesses


def _polished(density: Density, x: Floats, scales: Floats) -> Floats:
    from scipy.optimize import minimize

    def cost(offset: Floats) -> tuple[float, Floats]:
        gradient = np.empty(len(x))
        return -evaluate(density, x + scales * offset, gradient), -scales * gradient

    free = np.where(density.prior.periodic, np.inf, 0.0)
    bounds = np.column_stack([density.prior.lower - free - x, density.prior.upper + free - x]) / scales[:, None]
    best = x + scales * minimize(cost, np.zeros(len(x)), jac=True, method="L-BFGS-B", bounds=bounds).x
    return np.where(
        density.prior.periodic, best % density.prior.upper, np.clip(best, density.prior.lower, density.prior.upper)
    )


def _covariance(density: Density, x: Floats, scales: Floats) -> Floats:
    """The inverse Hessian, held within the prior's own width where the data say nothing."""
    above = np.empty(len(x))
    below = np.empty(len(x))
    columns = []
    for step in 1e-5 * np.diag(scales):
        evaluate(density, x + step, above)
        evaluate(density, x - step, below)
        columns.append(scales * (below - above) / 2e-5)
    hessian = np.array(columns) + np.diag(12 * (scales / (density.prior.upper - density.prior.lower)) ** 2)
    curvatures, directions = np.linalg.eigh((hessian + hessian.T) / 2)
    return (directions / np.abs(curvatures)) @ directions.T * np.outer(scales, scales)


def find_peaks(density: Density, time: Floats, data: Velocities, scales: Floats) -> list[Peak]:
    """Highest first. `time` is from the epoch, and `scales` are rough widths of a peak. Every rank finds the same."""
    rng = np.random.default_rng(0)
    climbed = []
    for x in _guesses(density, time, data):
        value = evaluate(density, x)
        for beta in CLIMBING_BETAS:
            _, value = one_at_a_time.step(density, x, value, beta, scales / 3, CLIMBING_PASSES, rng)
        climbed.append((value, x))
    least = max(value for value, _ in climbed) - NEGLIGIBLE
    tops = [_polished(density, x, scales) for value, x in climbed if value > least]
    peaks: list[Peak] = []
    for x in sorted(tops, key=lambda x: -evaluate(density, x)):
        if not any(same_period(x[PERIOD], peak.x[PERIOD], data) for peak in peaks):
            peaks.append(Peak(x, evaluate(density, x), _covariance(density, x, scales)))
    return peaks


def same_period(log_period: Floats, other: float, data: Velocities) -> Floats:
    """Whether two periods drift apart by less than half a turn over the observations."""
    return np.abs(np.exp(-log_period) - math.exp(-other)) * data.span_days < 0.5
