"""What `auto` does with a marginalised model: cool, tune, and sample.

Chains of even index start with no clouds, and the others from the written model's. A chain that cools into an
arrangement far poorer than another's is cooled again from the highest heat, for longer, and the summary says so.
"""

import math
from collections.abc import Iterator
from dataclasses import asdict, replace
from typing import Any, Protocol, cast

import numpy as np

from hpcvp.absorber.marginal.sweep import MarginalMoves, Turn
from hpcvp.arrays import Flags, Floats
from hpcvp.sampling import diagnostics
from hpcvp.sampling.adaptation import robbins_monro
from hpcvp.sampling.chain import Chain, DroppedBasin, Pooled, Restart, Stage
from hpcvp.sampling.methods.base import Method
from hpcvp.sampling.target import Target
from hpcvp.sampling.team import Team
from hpcvp.settings import Settings

COOLING, TUNING, SAMPLING = "cooling", "tuning", "sampling"
FIRST_STEP_SIZE = 0.4
COOLED_AT = 0.85  # of the stage
STARTS_SIGMAS = 4.0


class HasFreeClouds(Protocol):
    cloud_moves: MarginalMoves
    from_written: Floats
    from_none: Floats


class Marginalised(Method):
    def __init__(self, target: Target, settings: Settings, team: Team) -> None:
        super().__init__(target, settings, team)
        source = cast(HasFreeClouds, target)
        self.moves = source.cloud_moves
        self.plan = self.moves.plan
        self.starts = (source.from_none, source.from_written)

    def tuning_record(self) -> dict[str, Any]:
        return asdict(self.plan)

    def starting_point(self, index: int, rng: np.random.Generator) -> Floats:
        return self.starts[index % 2].copy()

    def first_step_sizes(self) -> Floats:
        return np.full(1 + len(self.moves.blocks), FIRST_STEP_SIZE)

    def first_stage(self, chains: int) -> Stage:
        return Stage(COOLING, self.plan.cooling_sweeps)

    def rehearsal_stage(self) -> Stage:
        return Stage(TUNING, 1)

    def _hottest_beta(self, chain: Chain, stage: Stage) -> float:
        """1 for a chain that is not cooling."""
        if stage.name != COOLING or (stage.restarts and np.isnan(stage.starts[chain.index, 0])):
            return 1.0
        is_hottest = stage.restarts or chain.index % 2 == 0
        return self.plan.hottest_from_none if is_hottest else self.plan.hottest_from_written

    def sweep(self, chain: Chain, stage: Stage, index: int, draws: Floats) -> float:
        x = chain.positions[0]
        step_sizes = chain.step_sizes[0]
        hottest = self._hottest_beta(chain, stage)
        if hottest < 1 and stage.restarts and index == 0:
            x[:] = stage.starts[chain.index]
        beta = hottest ** max(1 - index / (COOLED_AT * stage.sweeps), 0.0)
        turn = Turn(x, chain.rng, step_sizes, beta, is_cooling=hottest < 1)
        chain.log_likelihoods[0], acceptances = self.moves.sweep(turn, index % 2, chain.moves)
        if not stage.is_last:
            # Tuning takes ever smaller steps, so that it ends near the mean of what the chain needs.
            tuned = robbins_monro(
                step_sizes, acceptances, self.plan.acceptance, 10 if turn.is_cooling else 10 + 3 * index
            )
            step_sizes[:] = np.where(np.isnan(tuned), step_sizes, np.minimum(tuned, self.plan.largest_step_size))
        draws[0, :-1] = x
        draws[0, -1] = chain.log_likelihoods[0]
        return float(acceptances[0])

    def next_stage(self, stage: Stage, pooled: Pooled) -> Stage:
        if stage.name == COOLING:
            return replace(stage, name=TUNING, sweeps=self.plan.tuning_sweeps, starts=stage.starts[:0])
        sampling = replace(stage, name=SAMPLING, sweeps=self.plan.least_sweeps, burn_in=self.plan.burn_in, is_last=True)
        return self._cooling_again(stage, pooled) or sampling

    def restart(self, stage: Stage, pooled: Pooled, ess: float) -> Restart | None:
        cooling = self._cooling_again(stage, pooled)
        return (
            Restart(cooling, "Sampling began anew, since a chain was trapped far from the best fit.")
            if cooling
            else None
        )

    def _deficits(self, pooled: Pooled) -> tuple[Floats, Flags]:
        """How far each chain's recent log-likelihood is below the best chain's, and whether it is trapped there."""
        half = pooled.log_likelihoods.shape[1] // 2
        recent = pooled.log_likelihoods[:, half:]
        detected = pooled.draws[:, half:, self.moves.marginal.detected].mean(axis=1)
        best = recent.mean(axis=1).argmax()
        deficits = recent[best].mean() - recent.mean(axis=1)
        allowed = self.plan.trapped_deficit + self.plan.trapped_sigmas * np.median(recent.std(axis=1))
        allowed += self.plan.deficit_per_interloper * self.moves.marginal.interloper_rows
        return deficits, deficits > allowed + self.plan.deficit_per_cloud * np.maximum(detected[best] - detected, 0)

    def _cooling_again(self, stage: Stage, pooled: Pooled) -> Stage | None:
        deficits, is_trapped = self._deficits(pooled)
        if not is_trapped.any() or stage.restarts >= self.plan.most_restarts:
            return None
        headline = np.stack(list(self.target.headline_values(pooled.draws).values()), axis=-1)
        means = headline.mean(axis=1)
        shifts = np.abs(means - means[deficits.argmin()]) / (headline[deficits.argmin()].std(axis=0) + 1e-300)
        dropped = [
            DroppedBasin(
                stage.name, pooled.draws[k, -1].copy(), means[k], shifts[k].max(), deficits[k], math.nan, math.nan, True
            )
            for k in np.nonzero(is_trapped)[0]
        ]
        return Stage(
            COOLING,
            round(self.plan.cooling_sweeps * self.plan.restart_growth ** (stage.restarts + 1)),
            restarts=stage.restarts + 1,
            starts=np.where(is_trapped[:, None], np.array(self.starts)[np.arange(len(is_trapped)) % 2], np.nan),
            dropped_basins=(*stage.dropped_basins, *dropped),
        )

    def objections(self, stage: Stage, pooled: Pooled) -> Iterator[str]:
        for name, values in self.target.headline_values(pooled.draws).items():
            from_none = values[0::2]
            from_written = values[1::2]
            error = np.hypot(diagnostics.mcse(from_none), diagnostics.mcse(from_written))
            sigmas = abs(from_none.mean() - from_written.mean()) / error
            if sigmas > STARTS_SIGMAS:
                yield f"Chains begun with no clouds differ from the others in {name} ({sigmas:.1f} standard errors)."

    def findings(self, stage: Stage, pooled: Pooled) -> list[str]:
        if not stage.dropped_basins:
            return []
        least = 2 * min(basin.deficit for basin in stage.dropped_basins)
        shift = max(basin.shift_sd for basin in stage.dropped_basins)
        return [
            f"{len(stage.dropped_basins)} time(s), a chain cooled into a fit poorer than the best by {least:.0f} "
            f"or more in -2 ln L, and was cooled again. Its result was then up to {shift:.1f} sd from the best "
            "chain's; see dropped_basins."
        ]
