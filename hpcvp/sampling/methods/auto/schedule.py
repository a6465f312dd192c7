"""The stages of `auto`, and which follows which. `SCHEDULE`, at the end, is the whole of it.

cooling ─→ (mode search) ─→ survey ─┬─→ shaping, 2 to 8 times ─┬─→ sampling, shaped by the covariance
                                    └──────────────────────────┴─→ sampling, with the move set alone
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hpcvp.arrays import Floats
from hpcvp.sampling import diagnostics
from hpcvp.sampling.adaptation import unwrapped
from hpcvp.sampling.chain import Pooled, Stage
from hpcvp.sampling.methods.auto.basin_choice import choose_starts
from hpcvp.sampling.methods.base import Method
from hpcvp.sampling.target import Target

COOLING, MODE_SEARCH, SURVEY, SHAPING, SAMPLING = "cooling", "mode search", "survey", "shaping", "sampling"


def least_rough_sweeps(target: Target, chains: int) -> int:
    """Of each chain. Their sum never falls as chains are added."""
    share = np.clip(target.tuning.usual_chains / chains, target.tuning.least_share, 1.0)
    return math.ceil(target.moves.plan.least_sweeps * share)


def following(before: Stage, name: str, sweeps: int) -> Stage:
    """A plain stage, with all that the run has learnt so far."""
    return Stage(
        name,
        sweeps,
        betas=before.betas,
        restarts=before.restarts,
        known_basins=before.known_basins,
        dropped_basins=before.dropped_basins,
    )


def cooling(target: Target, chains: int) -> Stage:
    """However many chains share them, there are at least as many heated annealing runs as the usual chains have."""
    plan = target.moves.plan
    if not plan.annealing_runs:
        return Stage(COOLING, plan.cooling_sweeps, betas=plan.betas)
    heated = math.ceil((plan.annealing_runs - 1) * min(target.tuning.usual_chains / chains, 1))
    return Stage(COOLING, plan.cooling_sweeps, betas=np.ones(1 + heated))


def survey_from(target: Target, before: Stage, starts: Floats) -> Stage:
    """Chains that start in different basins get time here to jump between them."""
    stage = following(before, SURVEY, math.ceil(least_rough_sweeps(target, len(starts)) / 2))
    return replace(stage, betas=target.moves.plan.betas, burn_in=target.tuning.survey_burn_in, starts=starts)


@dataclass
class Outcome:
    """A stage that has ended."""

    method: Method
    stage: Stage
    pooled: Pooled

    @property
    def target(self) -> Target:
        return self.method.target

    @cached_property
    def sorted_draws(self) -> Floats:
        """(draw, coordinate), with the labels that a covariance describes."""
        draws = unwrapped(self.target.density, self.pooled.draws)
        return self.method.in_covariance_order(draws.reshape(-1, self.method.count))

    @cached_property
    def rhat(self) -> float:
        return float(diagnostics.split_gelman_rubin(self.sorted_draws.reshape(self.pooled.draws.shape)).max())

    @cached_property
    def cholesky_t(self) -> Floats:
        """Of the draws' covariance. The first estimate is shrunk towards a diagonal."""
        stage = self.stage
        if not len(stage.cholesky_t):
            variances = self.sorted_draws.var(axis=0) + np.diag(self.target.covariance) * 1e-3
            stage = replace(stage, cholesky_t=np.diag(np.sqrt(variances)))
        return self.method.reestimated_cholesky_t(stage, self.pooled)


def always(ended: Outcome) -> bool:
    return True


def has_annealing_runs(ended: Outcome) -> bool:
    return ended.target.moves.plan.annealing_runs > 0


def is_known_to_be_rough(ended: Outcome) -> bool:
    return bool(ended.stage.restarts or ended.stage.known_basins or ended.target.moves.plan.is_rough)


def chains_disagree(ended: Outcome) -> bool:
    """Without a gradient the shaped move is a random walk, which is always worth having."""
    return ended.target.has_gradient and ended.rhat > ended.target.tuning.smooth_rhat


def paths_need_short_steps(ended: Outcome) -> bool:
    return ended.target.has_gradient and ended.pooled.shaped_step_size < ended.target.tuning.least_smooth_step_size


def has_had_few_shapings(ended: Outcome) -> bool:
    tuning = ended.target.tuning
    least = tuning.least_shapings_with_gradient if ended.target.has_gradient else tuning.least_shapings_without_gradient
    return ended.stage.number < least


def covariance_is_unsettled(ended: Outcome) -> bool:
    """The step size was then tuned for a covariance that was far off."""
    tuning = ended.target.tuning
    width_ratios = np.linalg.svdvals(np.linalg.solve(ended.stage.cholesky_t.T, ended.cholesky_t.T))
    has_changed = np.abs(np.log(width_ratios)).max() >= math.log(tuning.settled_width_ratio)
    return has_changed and ended.stage.number < tuning.most_shapings


def mode_search(ended: Outcome) -> Stage:
    return following(ended.stage, MODE_SEARCH, ended.target.moves.plan.mode_search_sweeps * len(ended.stage.betas))


def survey_of_ladder(ended: Outcome) -> Stage:
    return following(ended.stage, SURVEY, max(ended.stage.sweeps // 3, ended.target.tuning.least_survey_sweeps))


def survey_of_chosen_runs(ended: Outcome) -> Stage:
    target = ended.target
    stage = ended.stage
    starts, dropped = choose_starts(target, stage, ended.pooled)
    return replace(
        survey_from(target, stage, starts),
        known_basins=target.moves.learn_basins(ended.pooled, stage.known_basins),
        dropped_basins=(*stage.dropped_basins, *dropped),
    )


def first_shaping(ended: Outcome) -> Stage:
    tuning = ended.target.tuning
    return replace(
        following(ended.stage, SHAPING, tuning.first_shaping_sweeps),
        draws_per_sweep=tuning.shaped_draws_per_sweep,
        steps_per_draw=1 if ended.target.has_gradient else ended.method.count,
        step_size=tuning.first_shaped_step_size,
        cholesky_t=ended.cholesky_t,
        origin=ended.sorted_draws.mean(axis=0),
        number=1,
    )


def another_shaping(ended: Outcome) -> Stage:
    return replace(
        ended.stage,
        step_size=ended.pooled.shaped_step_size,
        cholesky_t=ended.cholesky_t,
        origin=ended.sorted_draws.mean(axis=0),
        number=ended.stage.number + 1,
    )


def longer_shaping(ended: Outcome) -> Stage:
    return replace(another_shaping(ended), sweeps=ended.stage.sweeps * 3 // 2)


def shaped_sampling(ended: Outcome) -> Stage:
    tuning = ended.target.tuning
    return replace(
        another_shaping(ended),
        name=SAMPLING,
        sweeps=tuning.least_move_set_sweeps,
        draws_per_sweep=tuning.shaped_draws_per_sweep // 2,
        is_last=True,
        number=0,
        move_set_interval=tuning.long_interval if ended.rhat < tuning.very_smooth_rhat else tuning.short_interval,
    )


def rough_sampling(ended: Outcome) -> Stage:
    target = ended.target
    stage = ended.stage
    sweeps = least_rough_sweeps(target, len(ended.pooled.draws)) * target.tuning.restart_growth**stage.restarts
    return replace(
        following(stage, SAMPLING, math.ceil(sweeps)),
        is_last=True,
        burn_in=target.tuning.sampling_burn_in,
        known_basins=target.moves.learn_basins(ended.pooled, stage.known_basins),
    )


class Rule(NamedTuple):
    after: str
    when: Callable[[Outcome], bool]
    then: Callable[[Outcome], Stage]


# The first rule that applies gives the next stage.
SCHEDULE = (
    Rule(COOLING, has_annealing_runs, mode_search),
    Rule(COOLING, always, survey_of_ladder),
    Rule(MODE_SEARCH, always, survey_of_chosen_runs),
    Rule(SURVEY, is_known_to_be_rough, rough_sampling),
    Rule(SURVEY, chains_disagree, rough_sampling),
    Rule(SURVEY, always, first_shaping),
    Rule(SHAPING, chains_disagree, rough_sampling),
    Rule(SHAPING, paths_need_short_steps, rough_sampling),
    Rule(SHAPING, has_had_few_shapings, longer_shaping),
    Rule(SHAPING, covariance_is_unsettled, another_shaping),
    Rule(SHAPING, always, shaped_sampling),
)
