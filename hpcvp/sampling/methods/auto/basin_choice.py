"""Which basins the chains go on from.

A basin's posterior mass is its mean likelihood times the volume that it fills, so one that fits worse can hold more.
Likelihood alone therefore decides only between basins that agree on the headline quantities. One that differs is
left only if an estimate of its mass is negligible, and every basin that is left in this way is recorded.
"""

import math
from functools import cache

import numpy as np

from hpcvp.arrays import Floats
from hpcvp.sampling.adaptation import unwrapped
from hpcvp.sampling.chain import DroppedBasin, Pooled, Stage
from hpcvp.sampling.target import Target


class Stretches:
    """Stretches of draws (stretch, draw, coordinate), each taken to lie in one basin."""

    def __init__(self, target: Target, stage_name: str, draws: Floats, log_likelihoods: Floats) -> None:
        self.target = target
        self.stage_name = stage_name
        self.draws = draws
        self.levels = log_likelihoods.mean(axis=1)
        self.best = int(self.levels.argmax())
        self._unwrapped = unwrapped(target.density, draws)
        headline = np.stack(list(target.headline_values(self._unwrapped).values()), axis=-1)
        self.means = headline.mean(axis=1)
        self.sd = np.median(headline.std(axis=1), axis=0) + 1e-300
        self.log_mass = cache(self._log_mass)

    def _log_mass(self, index: int) -> float:
        return float(self.levels[index]) + self.target.log_volume(self._unwrapped[index])

    def shifts_sd(self, index: int, others: list[int]) -> Floats:
        return (np.abs(self.means[others] - self.means[index]) / self.sd).max(axis=1)

    def differs(self, index: int, others: list[int]) -> bool:
        """From every one of the others."""
        return bool((self.shifts_sd(index, others) > self.target.tuning.distinct_shift_sd).all())

    def weighed(self, index: int) -> DroppedBasin:
        """The record that the stretch would leave, if no chain went on from it."""
        tuning = self.target.tuning
        deficit = float(self.levels[self.best] - self.levels[index])
        is_hopeless = deficit > tuning.hopeless_deficit
        log_mass = math.nan if is_hopeless else self.log_mass(index)
        log_weight = math.nan if is_hopeless else log_mass - self.log_mass(self.best)
        is_negligible = is_hopeless or log_weight < tuning.negligible_log_weight
        return DroppedBasin(
            stage=self.stage_name,
            point=self.draws[index, -1].copy(),
            headline_means=self.means[index],
            shift_sd=float(self.shifts_sd(index, [self.best])[0]),
            deficit=deficit,
            log_mass=log_mass,
            log_weight=log_weight,
            is_settled=is_negligible or not self.differs(index, [self.best]),
        )


def _annealing_runs(target: Target, stage: Stage, pooled: Pooled) -> Stretches:
    """The later half of each replica's draws in the mode search, chain after chain."""
    count = len(stage.betas)
    length = pooled.draws.shape[1] // count

    def by_run(values: Floats) -> Floats:
        return values[:, : count * length].reshape(-1, length, *values.shape[2:])[:, length // 2 :]

    return Stretches(target, stage.name, by_run(pooled.draws), by_run(pooled.log_likelihoods))


def _spare_chain(runs: Stretches, chosen: list[int]) -> int | None:
    """The chain with the poorest run that another chain's stands in for."""
    for chain in np.argsort(runs.levels[chosen]).tolist():
        if chosen[chain] != runs.best and not runs.differs(chosen[chain], chosen[:chain] + chosen[chain + 1 :]):
            return chain
    return None


def choose_starts(target: Target, stage: Stage, pooled: Pooled) -> tuple[Floats, list[DroppedBasin]]:
    """After the mode search: where each chain goes on (chain, coordinate), and the differing basins that are left.

    A chain takes its best annealing run. A run that differs from all of those and may have weight takes a spare chain.
    """
    runs = _annealing_runs(target, stage, pooled)
    count = len(stage.betas)
    own_best = runs.levels.reshape(-1, count).argmax(axis=1)
    chosen = [count * chain + int(replica) for chain, replica in enumerate(own_best)]
    dropped = []
    for index in np.argsort(-runs.levels).tolist():
        if not runs.differs(index, chosen):
            continue
        basin = runs.weighed(index)
        spare = None if basin.is_settled else _spare_chain(runs, chosen)
        if spare is None:
            dropped.append(basin)
        else:
            chosen[spare] = index
    return runs.draws[chosen, -1], dropped


def trapped_chains(target: Target, stage: Stage, pooled: Pooled) -> dict[int, DroppedBasin]:
    """By index: the chains that lie far below the best one in likelihood, in basins that it is safe to leave."""
    half = pooled.draws.shape[1] // 2
    late = pooled.log_likelihoods[:, half:]
    levels = late.mean(axis=1)
    first, second = (part.mean(axis=1) for part in np.array_split(late, 2, axis=1))
    # What chance alone would put between the highest and the lowest of so many healthy chains.
    scatter = np.median(np.abs(first - second)) * math.sqrt(2 * math.log(len(levels)))
    low = np.nonzero(levels < levels.max() - target.tuning.trapped_deficit - scatter)[0].tolist()
    if not low:
        return {}
    chains = Stretches(target, stage.name, pooled.draws[:, half:], late)
    basins = {index: chains.weighed(index) for index in low}
    return {index: basin for index, basin in basins.items() if basin.is_settled}


def unaccounted_basins(target: Target, stage: Stage, pooled: Pooled) -> list[DroppedBasin]:
    """Those that were left for want of a chain, that these draws do not cover, and that may still have weight."""
    waiting = [basin for basin in stage.dropped_basins if not basin.is_settled]
    if not waiting:
        return []
    tuning = target.tuning
    chains = Stretches(target, stage.name, pooled.draws, pooled.log_likelihoods)
    least_log_mass = chains.log_mass(chains.best) + tuning.negligible_log_weight
    return [
        basin
        for basin in waiting
        if basin.log_mass > least_log_mass
        and (np.abs(basin.headline_means - chains.means.mean(axis=0)) > tuning.uncovered_shift_sd * chains.sd).any()
    ]
