"""The arrangements that the clouds in one velocity block take, found by clustering draws.

A basin is a list of reference clouds, whichever labels match them. A draw is (cloud, slot): velocity, ln b, then log N
of each ion, NaN where the cloud lacks it. What is found here never changes the density that is sampled.
"""

import math
from typing import NamedTuple

import numpy as np

from hpcvp.arrays import Floats, Ints
from hpcvp.jit.compiling import compiled

LEAST_MEMBERS = 24
MOST_BASINS = 12
TRIALS = 30
LEAST_GAIN = 2.0  # in log-density per member, for a new basin
LEAST_STAY = 12  # draws in a row, on average; the other moves deal with what changes sooner
TRIMMED = 0.06  # of the members, as strays from states too brief to be basins
OUTLYING_SD = 2.5  # beyond this a score falls only linearly
SEED_SD = (2.0, 0.5, 0.4)  # of velocity, ln b and a detected log N, about a single draw
FADED_SD = 1.0


class Basin(NamedTuple):
    """Each is (reference, slot). The narrowest references come first, so that they have first choice of the clouds."""

    mean: Floats
    sd: Floats
    presence: Floats  # how often the cloud that matches this reference has this ion


@compiled
def match_scores(draws: Floats, basin: Basin) -> Floats:
    """The log-density (draw, reference, cloud) of each cloud as each reference, with the slots taken as independent."""
    count, clouds, slots = draws.shape
    scores = np.zeros((count, clouds, clouds))
    for reference in range(clouds):
        for slot in range(slots):
            mean = basin.mean[reference, slot]
            per_sd = 1 / basin.sd[reference, slot]
            presence = basin.presence[reference, slot]
            present = math.log(presence * per_sd)
            absent = math.log(1 - presence)
            for n in range(count):
                for cloud in range(clouds):
                    distance = abs(draws[n, cloud, slot] - mean) * per_sd
                    near = min(distance, OUTLYING_SD)
                    score = absent if math.isnan(distance) else present - near * (distance - near / 2)
                    scores[n, reference, cloud] += score
    return scores


def assign(draws: Floats, basin: Basin) -> tuple[Ints, Floats]:
    """Give each reference in turn the best cloud that is left. Returns the clouds (draw, reference) and the scores."""
    scores = match_scores(draws, basin)
    every = np.arange(len(draws))
    chosen = np.empty(draws.shape[:2], np.int64)
    total = np.zeros(len(draws))
    for reference in range(draws.shape[1]):
        chosen[:, reference] = scores[:, reference].argmax(axis=1)
        total += scores[every, reference, chosen[:, reference]]
        scores[every, :, chosen[:, reference]] = -np.inf
    return chosen, total


def nearest_basin(basins: list[Basin], draws: Floats) -> Ints:
    return np.argmax([assign(draws, basin)[1] for basin in basins], axis=0)


def _by_reference(draws: Floats, basin: Basin) -> Floats:
    clouds, scores = assign(draws, basin)
    return np.take_along_axis(draws, clouds[..., None], axis=1)[scores >= np.quantile(scores, TRIMMED)]


def _narrowest_first(mean: Floats, sd: Floats, presence: Floats) -> Basin:
    order = np.argsort(np.log(sd).sum(axis=1), kind="stable")
    return Basin(mean[order], sd[order], presence[order])


def _about(draw: Floats, faintest: Floats) -> Basin:
    is_clear = draw > faintest
    sd = np.where(is_clear, np.append(SEED_SD, np.full(len(faintest), SEED_SD[-1]))[: len(faintest)], FADED_SD)
    return _narrowest_first(np.where(is_clear, draw, faintest - FADED_SD), sd, np.full(draw.shape, 0.5))


def _refitted(basin: Basin, members: Floats, faintest: Floats) -> Basin:
    matched = _by_reference(members, basin)
    count = np.isfinite(matched).sum(axis=0)
    is_known = count > 3
    mean = np.where(is_known, np.nansum(matched, axis=0) / np.maximum(count, 1), faintest - FADED_SD)
    sd = np.where(is_known, np.sqrt(np.nansum((matched - mean) ** 2, axis=0) / np.maximum(count, 1)) + 1e-4, FADED_SD)
    return _narrowest_first(mean, sd, (count + 0.5) / (len(matched) + 1))


def _settled(basins: list[Basin], draws: Floats, faintest: Floats) -> tuple[list[Basin], Floats]:
    """Refit each basin to the draws that it explains best. Also returns the scores (basin, draw)."""
    best = nearest_basin(basins, draws)
    least = min(LEAST_MEMBERS, np.bincount(best).max())
    basins = [_refitted(b, draws[best == k], faintest) for k, b in enumerate(basins) if np.sum(best == k) >= least]
    return basins, np.array([assign(draws, basin)[1] for basin in basins])


def unvisited(basins: list[Basin], draws: Floats) -> Ints:
    """Which basins have too few of these draws to be fitted again."""
    best = nearest_basin(basins, draws)
    return np.nonzero(np.bincount(best, minlength=len(basins)) < LEAST_MEMBERS)[0]


def find_basins(draws: Floats, faintest: Floats, known: list[Basin]) -> tuple[list[Basin], Ints]:
    """Refit the known basins, and grow others from single draws. Also returns each draw's basin.

    `faintest` is, by slot, the least value that is detected.
    """
    rng = np.random.default_rng(0)
    basins, scores = _settled(known or [_about(draws[0], faintest)], draws, faintest)
    basins, scores = _settled(basins, draws, faintest)
    for trial in range(TRIALS):
        best = scores.max(axis=0)
        picks = rng.integers(len(draws), size=1 if trial % 2 else 20)
        basin = _about(draws[picks[best[picks].argmin()]], faintest)
        members = np.argsort(-assign(draws, basin)[1])[: LEAST_MEMBERS * 3 // 2]
        for _ in range(3):
            basin = _refitted(basin, draws[members], faintest)
            gains = assign(draws, basin)[1] - best
            members = np.nonzero(gains > 0)[0]
            if len(members) < LEAST_MEMBERS:
                break
        stay = len(members) / max(np.count_nonzero(np.diff(gains > 0)) / 2, 1)
        is_new = len(members) >= LEAST_MEMBERS and stay > LEAST_STAY and gains[members].mean() > LEAST_GAIN
        if is_new and len(basins) < MOST_BASINS:
            basins, scores = _settled([*basins, basin], draws, faintest)
    basins, scores = _settled(basins, draws, faintest)
    return basins, scores.argmax(axis=0)


def covariance_of(basin: Basin, members: Floats) -> Floats:
    """Of a draw by reference, flattened. Correlations are shrunk, the more so the fewer the members."""
    standard = np.nan_to_num((_by_reference(members, basin) - basin.mean) / basin.sd).reshape(-1, basin.sd.size)
    correlation = standard.T @ standard / len(standard)
    spread = np.sqrt(np.maximum(np.diag(correlation), 1.0))
    correlation *= len(standard) / (len(standard) + 0.1 * len(spread) + 1) / np.outer(spread, spread)
    np.fill_diagonal(correlation, 1.0)
    return correlation * np.outer(basin.sd, basin.sd)
