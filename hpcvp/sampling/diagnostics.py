"""Convergence diagnostics. Every function takes (chain, draw, ...) and keeps the trailing axes."""

import math
import warnings
from typing import Any

import numpy as np

from hpcvp.arrays import Floats

AUTOCORRELATION_WINDOW = 5  # Sokal's rule: sum out to this many autocorrelation lengths


def _arviz(name: str, draws: Floats, stuck: float, **options: Any) -> Floats:
    """A quantity that never moves gets `stuck`, where ArviZ would call it perfectly mixed or give NaN."""
    from arviz_stats.base import array_stats

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)
        result = getattr(array_stats, name)(np.moveaxis(draws, (0, 1), (-2, -1)), **options)
    return np.where(np.isfinite(result) & (np.ptp(draws, axis=1) > 0).any(axis=0), result, stuck)


def rank_rhat(draws: Floats) -> Floats:
    """Rank-normalised, folded, split R-hat (Vehtari et al. 2021, Bayesian Analysis 16, 667)."""
    return _arviz("rhat", draws, np.inf, method="rank")


def bulk_ess(draws: Floats) -> Floats:
    return _arviz("ess", draws, 1.0, method="bulk")


def tail_ess(draws: Floats) -> Floats:
    return _arviz("ess", draws, 1.0, method="tail", prob=(0.05, 0.95))


def mcse(draws: Floats) -> Floats:
    """The Monte Carlo error of the mean: from the autocorrelation, or from the scatter of half-chains if larger.

    The first misses a basin that is rarely entered and slowly left; the second does not.
    """
    halves = _split(draws).mean(axis=1)
    return np.maximum(_arviz("mcse", draws, np.inf, method="mean"), halves.std(axis=0, ddof=1) / np.sqrt(len(halves)))


def _split(draws: Floats) -> Floats:
    half = draws.shape[1] // 2
    return np.concatenate([draws[:, :half], draws[:, -half:]])


def gelman_rubin(draws: Floats) -> Floats:
    """The classical potential scale reduction (Gelman & Rubin 1992)."""
    length = draws.shape[1]
    within = draws.var(axis=1, ddof=1).mean(axis=0)
    between = draws.mean(axis=1).var(axis=0, ddof=1)
    return np.sqrt(
        (length - 1) / length + np.divide(between, within, out=np.full_like(within, np.inf), where=within > 0)
    )


def split_gelman_rubin(draws: Floats) -> Floats:
    return gelman_rubin(_split(draws))


def autocorrelation(draws: Floats) -> Floats:
    """(lag, ...), about the mean of all chains, so that chains which disagree show as a slow decay."""
    length = draws.shape[1]
    power = np.abs(np.fft.rfft(draws - draws.mean(axis=(0, 1)), 2 * length, axis=1)) ** 2
    covariance = np.fft.irfft(power.mean(axis=0), axis=0)[:length]
    return np.divide(covariance, covariance[0], out=np.ones_like(covariance), where=covariance[0] > 0)


def autocorrelation_length(draws: Floats) -> Floats:
    """The integrated autocorrelation time, in draws."""
    running = 2 * np.cumsum(autocorrelation(draws), axis=0) - 1
    lags = np.arange(len(running)).reshape(-1, *[1] * (running.ndim - 1))
    enough = (lags >= AUTOCORRELATION_WINDOW * np.maximum(running, 1)) | (lags == len(running) - 1)
    return np.maximum(np.take_along_axis(running, enough.argmax(axis=0)[None], axis=0)[0], 0.1)


def drift(draws: Floats) -> float:
    """The change from the first third of (chain, draw) to the last, in its own standard errors."""
    third = draws.shape[1] // 3
    early = draws[:, :third]
    late = draws[:, -third:]
    return float((late.mean() - early.mean()) / np.hypot(mcse(early), mcse(late)))


def normal_scores(draws: Floats) -> Floats:
    """(chain, draw), each replaced by the standard normal quantile of its rank among all. Ties share a rank."""
    from scipy.special import ndtri

    ordered = np.sort(draws, axis=None)
    ranks = (np.searchsorted(ordered, draws, "left") + np.searchsorted(ordered, draws, "right")) / 2
    return ndtri(ranks / draws.size)


def correlations(first: Floats, second: Floats) -> Floats:
    """(i, j), between (chain, draw, i) and (chain, draw, j)."""

    def standardised(draws: Floats) -> Floats:
        flat = draws.reshape(-1, draws.shape[-1])
        return (flat - flat.mean(axis=0)) / (flat.std(axis=0) + 1e-300)

    return standardised(first).T @ standardised(second) / math.prod(first.shape[:2])
