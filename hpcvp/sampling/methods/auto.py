"""`auto`: each chain heats its replicas until they forget their start, cools them, and samples with what is needed.

A smooth posterior with one basin gets quick moves shaped by its covariance. A rough one gets only the target's
explorer, with leaps between the basins that earlier stages found, and a run long enough to meet others.
"""

import math
from dataclasses import replace

import numpy as np

from hpcvp.arrays import Floats
from hpcvp.sampling import diagnostics, hamiltonian, multiple_try, replicas
from hpcvp.sampling.adaptation import axes_of, nudged, unwrapped
from hpcvp.sampling.chain import Chain, Pooled, Stage
from hpcvp.sampling.methods.base import Method
from hpcvp.sampling.target import Target
from hpcvp.sampling.team import Team, new_mailbox
from hpcvp.settings import Settings

COOLING, SCOUTING, SURVEY, SHAPING, SAMPLING = "cooling", "scouting", "survey", "shaping", "sampling"
HAMILTONIAN_ACCEPTANCE, WALK_ACCEPTANCE = 0.8, 0.28
PATH_LENGTH = 1.6  # in standard deviations: a quarter of an orbit, at which draws are independent
SMOOTH_RHAT, SMOOTH_SIZE = 1.1, 0.12
MOST_SHAPED = 100  # parameters; beyond, a dense metric would cost more than the gradient
SETTLED_LN_SD, MOST_SHAPINGS = math.log(4), 8
SLOW_ESS = 50  # a last stage that gains less in its least length is begun again, with what its draws teach
TRAPPED_CHI2 = 35.0  # a chain whose mean χ² is so far above another's is in a basin of no weight
SHAPED_DRAWS = 40  # between visits of the explorer
# Only the explorer crosses between basins, so even a smooth run needs many visits to show that it has no minor one.
LEAST_VISITS = 100
SELDOM, OFTEN = 24, 2  # sweeps between later visits
USUAL_CHAINS, LEAST_SHARE = 4, 0.35


def _share_of(chains: int) -> float:
    """The search for basins is a job for all the chains together, so each of many does less of it."""
    return float(np.clip(USUAL_CHAINS / chains, LEAST_SHARE, 1.0))


class Auto(Method):
    crosses_basins = True

    def __init__(self, target: Target, settings: Settings, team: Team) -> None:
        super().__init__(target, settings, team)
        target.share_gradient(team)

    @staticmethod
    def has_work_for_a_team(target: Target) -> bool:
        return target.can_share_gradient

    def first_stage(self, chains: int) -> Stage:
        explorer = self.target.explorer
        scouts = np.ones(max(math.ceil(explorer.scouts * _share_of(chains)), 2))
        return Stage(COOLING, explorer.cooling_sweeps, betas=scouts if explorer.scouts else explorer.betas)

    def rehearsal_stage(self) -> Stage:
        axes = axes_of(self.target.covariance) if self._may_be_shaped else np.zeros((0, 0))
        return Stage(SHAPING, 1, size=1.0, axes=axes)

    @property
    def _may_be_shaped(self) -> bool:
        return self.count <= MOST_SHAPED or not self.target.has_gradient

    def in_order_of_axes(self, draws: Floats) -> Floats:
        return hamiltonian.with_twins_sorted(self.target.twins, np.ascontiguousarray(draws))

    def starting_point(self, rng: np.random.Generator) -> Floats:
        return self.target.explorer.starting_point(rng)

    def sweep(self, chain: Chain, stage: Stage, index: int, draws: Floats) -> float:
        explorer = self.target.explorer
        replicas.resize(self.target, chain, len(stage.betas))
        if stage.name == SCOUTING:
            return replicas.scout(explorer, chain, stage, index, draws[0])
        if index < LEAST_VISITS or index % stage.explore_every == 0:
            visit = index if index < LEAST_VISITS else index // stage.explore_every
            acceptance = (replicas.cool if stage.name == COOLING else replicas.explore)(explorer, chain, stage, visit)
        if len(stage.axes):
            return self._shaped_moves(chain, stage, index, draws)
        draws[0, :-1], draws[0, -1] = chain.positions[0], chain.log_likelihoods[0]
        return acceptance

    def _shaped_moves(self, chain: Chain, stage: Stage, index: int, draws: Floats) -> float:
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
                multiple_try.runs_of(stage.axes),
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

    def next_stage(self, stage: Stage, pooled: Pooled) -> Stage:
        explorer = self.target.explorer
        if stage.name == COOLING and explorer.scouts:
            return replace(stage, name=SCOUTING, sweeps=explorer.scout_sweeps * len(stage.betas))
        if stage.name == SCOUTING:
            sweeps = int(explorer.least_sweeps * _share_of(len(pooled.draws)) / 2)
            lessons = explorer.learn(pooled, stage.lessons)
            return Stage(SURVEY, sweeps, burn_in=0.3, lessons=lessons, number=stage.number)
        if stage.name == COOLING:
            return replace(stage, name=SURVEY, sweeps=max(stage.sweeps // 3, 100))
        if stage.name == SURVEY and (stage.number or stage.lessons or explorer.is_rough or not self._may_be_shaped):
            return self._rough_sampling(stage, pooled, stage.number)
        return self._shaped_if_smooth(stage, pooled)

    def _shaped_if_smooth(self, stage: Stage, pooled: Pooled) -> Stage:
        flat = self.in_order_of_axes(unwrapped(self.density, pooled.draws).reshape(-1, self.count))
        rhat = diagnostics.split_gelman_rubin(flat.reshape(pooled.draws.shape)).max()
        if self.target.has_gradient and (rhat > SMOOTH_RHAT or (stage.name == SHAPING and pooled.size < SMOOTH_SIZE)):
            return self._rough_sampling(stage, pooled, 0)
        if stage.name == SURVEY:
            widths = np.sqrt(flat.var(axis=0) + np.diag(self.target.covariance) * 1e-3)
            axes = self.reestimated_axes(replace(stage, axes=np.diag(widths)), pooled)
            steps = 1 if self.target.has_gradient else self.count
            shaping = Stage(SHAPING, 12, SHAPED_DRAWS, steps, size=0.4, axes=axes, betas=stage.betas, number=1)
            return replace(shaping, origin=flat.mean(axis=0))
        axes = self.reestimated_axes(stage, pooled)
        is_settled = np.abs(np.log(np.linalg.svdvals(np.linalg.solve(stage.axes.T, axes.T)))).max() < SETTLED_LN_SD
        stage = replace(stage, size=pooled.size, axes=axes, origin=flat.mean(axis=0), number=stage.number + 1)
        if stage.number <= (2 if self.target.has_gradient else 4):
            return replace(stage, sweeps=stage.sweeps * 3 // 2)
        if not is_settled and stage.number <= MOST_SHAPINGS:  # the step was tuned for a Σ that was far off
            return stage
        last = replace(stage, name=SAMPLING, sweeps=LEAST_VISITS, draws_per_sweep=SHAPED_DRAWS // 2, is_last=True)
        return replace(last, number=0, explore_every=SELDOM if rhat < 1.02 else OFTEN)

    def start_over(self, stage: Stage, pooled: Pooled, sweeps: int, ess: float) -> Stage | None:
        late = -2 * pooled.log_likelihoods[:, pooled.log_likelihoods.shape[1] // 2 :]
        chi2, halves = late.mean(axis=1), [half.mean(axis=1) for half in np.array_split(late, 2, axis=1)]
        # What chance alone would put between the highest and the lowest of so many healthy chains.
        scatter = np.median(np.abs(halves[0] - halves[1])) * math.sqrt(2 * math.log(len(chi2)))
        if chi2.max() > min(chi2.min() + TRAPPED_CHI2 + scatter, self.target.highest_plausible_chi2):
            return replace(self.first_stage(len(chi2)), number=stage.number + 1, lessons=stage.lessons)
        least_ess = min(ess, float(diagnostics.bulk_ess(pooled.log_likelihoods)))
        is_slow = least_ess < SLOW_ESS * min(sweeps / stage.sweeps, 3) * max(len(chi2) / USUAL_CHAINS, 1)
        if is_slow and stage.explore_every > 1:  # taken for smooth, but with basins that only the explorer crosses
            return replace(stage, explore_every=OFTEN)
        if not len(stage.axes) and is_slow and (lessons := self.target.explorer.learn(pooled, stage.lessons)):
            return replace(stage, sweeps=sweeps * 3 // 2, lessons=lessons)
        return None

    def _rough_sampling(self, stage: Stage, pooled: Pooled, restarts: int) -> Stage:
        explorer = self.target.explorer
        sweeps = int(explorer.least_sweeps * _share_of(len(pooled.draws)) * 1.3**restarts)
        lessons = explorer.learn(pooled, stage.lessons)
        return Stage(SAMPLING, sweeps, is_last=True, burn_in=0.1, betas=stage.betas, lessons=lessons, number=restarts)
