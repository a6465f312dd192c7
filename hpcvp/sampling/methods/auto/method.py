"""`auto` as a method.

A smooth posterior with one basin gets quick moves shaped by its covariance. A rough one gets only the target's move
set, with jumps between the basins that earlier stages found, and a run long enough to meet others.
"""

import math
import time
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

import numpy as np

from hpcvp.arrays import Floats
from hpcvp.sampling.adaptation import robbins_monro
from hpcvp.sampling.chain import Chain, Pooled, Restart, Stage
from hpcvp.sampling.methods.auto import replicas, restarts, schedule
from hpcvp.sampling.methods.auto.basin_choice import unaccounted_basins
from hpcvp.sampling.methods.base import FIRST_STEP_SIZE, Method
from hpcvp.sampling.move_info import MoveInfo
from hpcvp.sampling.moves import hamiltonian, multiple_try
from hpcvp.sampling.target import Target
from hpcvp.sampling.team import Team, new_mailbox
from hpcvp.sampling.verdict import listed, unmixed_parameters
from hpcvp.settings import Settings

BEARING_CORRELATION = 0.3  # a parameter with this much explains a tenth of a headline quantity's variance


class Auto(Method):
    def __init__(self, target: Target, settings: Settings, team: Team) -> None:
        super().__init__(target, settings, team)
        self.tuning = target.tuning
        target.share_gradient(team)

    @staticmethod
    def has_work_for_a_team(target: Target) -> bool:
        return target.can_share_gradient

    def tuning_record(self) -> dict[str, Any]:
        return asdict(self.tuning) | {"plan": asdict(self.target.moves.plan)}

    def first_stage(self, chains: int) -> Stage:
        return schedule.cooling(self.target, chains)

    def next_stage(self, stage: Stage, pooled: Pooled) -> Stage:
        ended = schedule.Outcome(self, stage, pooled)
        return next(rule for rule in schedule.SCHEDULE if rule.after == stage.name and rule.when(ended)).then(ended)

    def rehearsal_stage(self) -> Stage:
        return Stage(schedule.SHAPING, 1, step_size=1.0, cholesky_t=np.eye(self.count))

    def in_covariance_order(self, draws: Floats) -> Floats:
        return hamiltonian.with_groups_sorted(self.target.exchangeable, np.ascontiguousarray(draws))

    def starting_point(self, index: int, rng: np.random.Generator) -> Floats:
        return self.target.moves.starting_point(rng)

    def first_step_sizes(self) -> Floats:
        return np.full(self.target.moves.step_size_count, FIRST_STEP_SIZE)

    def sweep(self, chain: Chain, stage: Stage, index: int, draws: Floats) -> float:
        if index == 0:
            replicas.begin_stage(self.target, chain, stage)
        if stage.name == schedule.MODE_SEARCH:
            return replicas.sample_in_turn(self.target, chain, stage, index, draws[0])
        if stage.name == schedule.COOLING:
            acceptance = replicas.cool(self.target, chain, stage, index)
        elif index < self.tuning.least_move_set_sweeps:
            acceptance = replicas.sample_ladder(self.target, chain, stage, index)
        elif index % stage.move_set_interval == 0:
            acceptance = replicas.sample_ladder(self.target, chain, stage, index // stage.move_set_interval)
        if len(stage.cholesky_t):
            return self._shaped_moves(chain, stage, index, draws)
        draws[0, :-1] = chain.positions[0]
        draws[0, -1] = chain.log_likelihoods[0]
        return acceptance

    def _shaped_moves(self, chain: Chain, stage: Stage, index: int, draws: Floats) -> float:
        if index == 0:
            chain.shaped_step_size = stage.step_size
        began = time.perf_counter()
        if self.target.has_gradient:
            info = self._hamiltonian_paths(chain, stage, draws)
            chain.moves.add_since(began, "shaped Hamiltonian path", info)
            wanted = self.tuning.hamiltonian_acceptance
        else:
            info = self._random_walk(chain, stage, draws)
            chain.moves.add_since(began, "shaped random walk", info)
            wanted = self.tuning.random_walk_acceptance
        chain.log_likelihoods[0] = draws[-1, -1]
        acceptance = info.accepted / info.tried
        if not stage.is_last:  # a sweep holds many proposals, so it can bear a larger correction
            chain.shaped_step_size = robbins_monro(chain.shaped_step_size, 3 * acceptance, 3 * wanted, index)
        return acceptance

    def _hamiltonian_paths(self, chain: Chain, stage: Stage, draws: Floats) -> MoveInfo:
        steps = min(math.ceil(self.tuning.path_length_sd / chain.shaped_step_size), self.tuning.most_shaped_steps)
        return hamiltonian.run(
            self.density,
            self.target.exchangeable,
            chain.positions[0],
            chain.log_likelihoods[0],
            stage.cholesky_t,
            chain.shaped_step_size,
            steps,
            chain.rng,
            draws,
        )

    def _random_walk(self, chain: Chain, stage: Stage, draws: Floats) -> MoveInfo:
        alone = Team()
        return multiple_try.run(
            self.density,
            alone,
            new_mailbox(alone, 1),
            chain.positions[0],
            chain.log_likelihoods[0],
            stage.cholesky_t,
            multiple_try.runs_of(stage.cholesky_t),
            chain.shaped_step_size,
            1,
            stage.steps_per_draw,
            chain.rng,
            draws,
        )

    def objections(self, stage: Stage, pooled: Pooled) -> Iterator[str]:
        headline = listed(self.target.headline or self.target.names)
        if basins := unaccounted_basins(self.target, stage, pooled):
            yield f"Warm-up left {len(basins)} basin(s) that differ in {headline} and may have weight."
        yield from self.target.moves.objections(pooled, stage.known_basins)
        if not self.target.moves.plan.crosses_basins:
            unmixed, rhat = unmixed_parameters(self.target, pooled.draws, BEARING_CORRELATION)
            if unmixed:
                yield f"Parameters that move {headline} have not mixed: {listed(unmixed)} (R-hat up to {rhat:.2f})."

    def restart(self, stage: Stage, pooled: Pooled, ess: float) -> Restart | None:
        return (
            restarts.return_to_the_best_fit(self.target, stage, pooled)
            or restarts.free_trapped_chains(self.target, stage, pooled)
            or restarts.revisit_dropped_basins(self.target, stage, pooled)
            or restarts.change_the_moves(self.target, stage, pooled, ess)
        )

    def findings(self, stage: Stage, pooled: Pooled) -> list[str]:
        return self.target.moves.findings(pooled, stage.known_basins)
