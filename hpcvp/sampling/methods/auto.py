"""`auto`: heat each chain until it forgets its start, cool it, and then sample with the moves that the posterior needs.

A smooth posterior with one basin gets quick moves shaped by its covariance. A rough one gets the target's explorer at
several temperatures, and a run long enough to meet basins that are seldom entered.
"""

import math
from dataclasses import replace

import numpy as np

from hpcvp.arrays import Floats
from hpcvp.sampling import diagnostics, hamiltonian, multiple_try
from hpcvp.sampling.adaptation import axes_of, nudged, reestimated_axes, unwrapped
from hpcvp.sampling.chain import Chain, Pooled, Stage
from hpcvp.sampling.methods.base import Method
from hpcvp.sampling.team import Team, new_mailbox
from hpcvp.sampling.tempering import exchange

COOLING, SURVEY, SHAPING, LADDER, SAMPLING = "cooling", "survey", "shaping", "tempering", "sampling"
EXPLORER_ACCEPTANCE, HAMILTONIAN_ACCEPTANCE, WALK_ACCEPTANCE = 0.7, 0.8, 0.28
PATH_LENGTH = 1.6  # in standard deviations: a quarter of an orbit, at which draws are independent
SMOOTH_RHAT, SMOOTH_SIZE = 1.1, 0.12
SHAPED_DRAWS = 40  # between visits of the explorer


class Auto(Method):
    crosses_basins = True

    def first_stage(self) -> Stage:
        return Stage(COOLING, self.target.explorer.cooling_sweeps, betas=self.target.explorer.cooling_betas)

    def rehearsal_stage(self) -> Stage:
        return Stage(SHAPING, 1, size=1.0, axes=axes_of(self.target.covariance), betas=np.array([1.0, 0.5]))

    def starting_point(self, rng: np.random.Generator) -> Floats:
        return self.target.explorer.starting_point(rng)

    def sweep(self, chain: Chain, stage: Stage, index: int, draws: Floats) -> float:
        acceptance = self._explore(chain, stage, index)
        if not len(stage.axes):
            draws[0, :-1], draws[0, -1] = chain.positions[0], chain.log_likelihoods[0]
            return acceptance
        if index == 0:
            chain.size = stage.size
        x, current = chain.positions[0], chain.log_likelihoods[0]
        if self.target.has_gradient:
            wanted, steps = HAMILTONIAN_ACCEPTANCE, min(math.ceil(PATH_LENGTH / chain.size), 32)
            acceptance = hamiltonian.run(
                self.density, self.target.twins, x, current, stage.axes, chain.size, steps, chain.rng, draws
            )
        else:
            wanted, alone = WALK_ACCEPTANCE, Team()
            acceptance = multiple_try.run(
                self.density,
                alone,
                new_mailbox(alone, 1),
                x,
                current,
                stage.axes,
                chain.size,
                1,
                stage.steps_per_draw,
                chain.rng,
                draws,
            )
        chain.log_likelihoods[0] = draws[-1, -1]
        if not stage.is_last:
            chain.size = nudged(chain.size, 3 * acceptance, 3 * wanted, index)
        return acceptance

    def _explore(self, chain: Chain, stage: Stage, index: int) -> float:
        explorer, betas = self.target.explorer, stage.betas
        if stage.name == COOLING:
            betas = np.minimum(betas, explorer.hottest ** min(1.0, max(0.0, 1.1 - 1.2 * index / stage.sweeps)))
        elif stage.name == LADDER:  # the new replicas are heated and cooled too, so that each finds its own basin
            betas = np.append(1.0, np.minimum(betas[1:], explorer.hottest ** max(0.0, 1 - 1.2 * index / stage.sweeps)))
        if len(chain.positions) != len(betas):  # a new replica starts as a copy of its colder neighbour
            source = np.minimum(np.arange(len(betas)), len(chain.positions) - 1)
            chain.positions, chain.log_likelihoods = chain.positions[source], chain.log_likelihoods[source]
            chain.explorer_sizes = chain.explorer_sizes[source]
        accepted = []
        for k, beta in enumerate(betas):
            size = chain.explorer_sizes[k]
            chain.log_likelihoods[k], acceptance = explorer.step(
                chain.positions[k], chain.log_likelihoods[k], beta, size, chain.rng
            )
            accepted.append(acceptance)
            if not stage.is_last and not math.isnan(acceptance):
                chain.explorer_sizes[k] = min(nudged(size, acceptance, EXPLORER_ACCEPTANCE, index), 1.5)
        if len(betas) > 1:
            exchange(self.density, explorer.parts, chain.positions, chain.log_likelihoods, betas, index % 2, chain.rng)
        return accepted[0]

    def next_stage(self, stage: Stage, pooled: Pooled) -> Stage:
        explorer = self.target.explorer
        if stage.name == COOLING:
            return replace(stage, name=SURVEY, sweeps=max(stage.sweeps // 2, 100))
        if stage.name == LADDER:
            return replace(stage, name=SAMPLING, sweeps=explorer.least_sweeps, is_last=True, burn_in=0.2)
        flat = hamiltonian.with_twins_sorted(
            self.target.twins, unwrapped(self.density, pooled.draws).reshape(-1, self.count)
        )
        rhat = diagnostics.split_gelman_rubin(flat.reshape(pooled.draws.shape))
        if self.target.has_gradient and (
            rhat.max() > SMOOTH_RHAT or (stage.name == SHAPING and pooled.size < SMOOTH_SIZE)
        ):
            return Stage(LADDER, explorer.least_sweeps // 4, betas=explorer.rough_betas)
        if stage.name == SURVEY:
            axes = reestimated_axes(flat, axes_of(np.diag(flat.var(axis=0) + np.diag(self.target.covariance) * 1e-3)))
            steps = 1 if self.target.has_gradient else self.count
            return Stage(SHAPING, 12, SHAPED_DRAWS, steps, size=0.4, axes=axes, betas=stage.betas, number=1)
        stage = replace(stage, size=pooled.size, axes=reestimated_axes(flat, stage.axes), number=stage.number + 1)
        if stage.number <= (2 if self.target.has_gradient else 4):
            return replace(stage, sweeps=stage.sweeps * 3 // 2)
        # Chains that have agreed from the first need few further visits of the explorer.
        return replace(
            stage, name=SAMPLING, sweeps=8, draws_per_sweep=SHAPED_DRAWS * (3 if rhat.max() < 1.02 else 1), is_last=True
        )
