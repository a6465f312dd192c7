"""`auto`: each chain heats its replicas until they forget their start, cools them, and samples with what is needed.

A smooth posterior with one basin gets quick moves shaped by its covariance. A rough one gets only the target's
explorer, and a run long enough to meet basins that are seldom entered.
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

COOLING, SURVEY, SHAPING, SAMPLING = "cooling", "survey", "shaping", "sampling"
EXPLORER_ACCEPTANCE, HAMILTONIAN_ACCEPTANCE, WALK_ACCEPTANCE = 0.7, 0.8, 0.28
PATH_LENGTH = 1.6  # in standard deviations: a quarter of an orbit, at which draws are independent
SMOOTH_RHAT, SMOOTH_SIZE = 1.1, 0.12
# The first replica is only warmed, so that a chain whose others all cool into poor basins still has the best fit's.
FIRST_REPLICA_HEAT = 0.35
TRAPPED_CHI2 = 35.0  # a chain whose mean χ² is so far above another's is in a basin of no weight
SHAPED_DRAWS = 40  # between visits of the explorer
# Only the explorer crosses between basins, so even a smooth run needs many visits to show that it has no minor one.
LEAST_VISITS = 100


class Auto(Method):
    crosses_basins = True

    def first_stage(self) -> Stage:
        return Stage(COOLING, self.target.explorer.cooling_sweeps, betas=self.target.explorer.betas)

    def rehearsal_stage(self) -> Stage:
        return Stage(SHAPING, 1, size=1.0, axes=axes_of(self.target.covariance), betas=self.target.explorer.betas)

    def starting_point(self, rng: np.random.Generator) -> Floats:
        return self.target.explorer.starting_point(rng)

    def sweep(self, chain: Chain, stage: Stage, index: int, draws: Floats) -> float:
        if index < LEAST_VISITS or index % stage.explore_every == 0:
            acceptance = self._explore(chain, stage, index if index < LEAST_VISITS else index // stage.explore_every)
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
            heat = np.full(len(betas), min(1.0, max(0.0, 1.1 - 1.2 * index / stage.sweeps)))
            heat[0] *= 0.0 if stage.number else FIRST_REPLICA_HEAT
            betas = np.minimum(betas, explorer.hottest**heat)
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
        if stage.name == COOLING and stage.number:
            return self._rough_sampling(stage.number)
        if stage.name == COOLING:
            return replace(stage, name=SURVEY, sweeps=max(stage.sweeps // 3, 100))
        flat = unwrapped(self.density, pooled.draws).reshape(-1, self.count)
        flat = hamiltonian.with_twins_sorted(self.target.twins, flat)
        rhat = diagnostics.split_gelman_rubin(flat.reshape(pooled.draws.shape)).max()
        if self.target.has_gradient and (rhat > SMOOTH_RHAT or (stage.name == SHAPING and pooled.size < SMOOTH_SIZE)):
            return self._rough_sampling(0)
        if stage.name == SURVEY:
            axes = reestimated_axes(flat, axes_of(np.diag(flat.var(axis=0) + np.diag(self.target.covariance) * 1e-3)))
            steps = 1 if self.target.has_gradient else self.count
            return Stage(SHAPING, 12, SHAPED_DRAWS, steps, size=0.4, axes=axes, betas=stage.betas, number=1)
        stage = replace(stage, size=pooled.size, axes=reestimated_axes(flat, stage.axes), number=stage.number + 1)
        if stage.number <= (2 if self.target.has_gradient else 4):
            return replace(stage, sweeps=stage.sweeps * 3 // 2)
        last = replace(stage, name=SAMPLING, sweeps=LEAST_VISITS, draws_per_sweep=SHAPED_DRAWS // 2, is_last=True)
        return replace(last, number=0, explore_every=24 if rhat < 1.02 else 2)

    def start_over(self, stage: Stage, log_likelihoods: Floats) -> Stage | None:
        chi2 = -2 * log_likelihoods.mean(axis=1)
        trapped = chi2.max() > min(chi2.min() + TRAPPED_CHI2, self.target.highest_plausible_chi2)
        return replace(self.first_stage(), number=stage.number + 1) if trapped else None

    def _rough_sampling(self, restarts: int) -> Stage:
        explorer = self.target.explorer
        sweeps = int(explorer.least_sweeps * 1.3**restarts)
        return Stage(SAMPLING, sweeps, is_last=True, burn_in=0.1, betas=explorer.betas, number=restarts)
