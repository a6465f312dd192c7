"""One sweep of a marginalised model: every move, in turn."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from hpcvp.absorber.kernel.partial_update import new_workspace
from hpcvp.absorber.marginal import birth_death, hyperparameters, noise, split_merge
from hpcvp.absorber.marginal.blocks import EVERYWHERE, NO_POPULATION, Block, kept_units, lay_out_blocks
from hpcvp.absorber.marginal.cloud_scales import anchor_clouds, new_cloud_scales
from hpcvp.absorber.marginal.plan import Plan
from hpcvp.absorber.marginal.pool import MarginalModel, with_light_tails
from hpcvp.absorber.marginal.slots import fill_significances
from hpcvp.absorber.model.clouds import find_clouds
from hpcvp.absorber.moves import scaled_hmc
from hpcvp.absorber.moves import split_merge as kept_split_merge
from hpcvp.absorber.moves.cloud_index import index_clouds
from hpcvp.absorber.moves.scaled_hmc import NO_REFERENCE, TOLERANCE_FACTOR, Part, whole_tolerance_factor
from hpcvp.absorber.moves.velocity_blocks import WHOLE, inside, lies_in
from hpcvp.absorber.population import SWITCH, VELOCITY, Populations
from hpcvp.arrays import Floats, Ints
from hpcvp.sampling.density import evaluate
from hpcvp.sampling.move_info import MoveInfo
from hpcvp.sampling.move_log import MoveLog

DETECTED_CHI2 = 25.0  # a cloud is detected if χ² would rise by more without it
KEPT_TRIES_PER_CLOUD, KEPT_SWAP_SHARE = 2, 0.35
NOT_TRIED = MoveInfo(0.0, 0.0, 0.0)
NOTHING = np.zeros(0, np.int64)


@dataclass(frozen=True)
class Turn:
    """What the moves of one sweep share. They update `x`."""

    x: Floats
    rng: np.random.Generator
    step_sizes: Floats  # of the whole path, then of each block's
    beta: float = 1.0
    # While a chain cools, whatever could explain a poor fit away stands still, and ratios have no outliers.
    is_cooling: bool = False


class MarginalMoves:
    """Each move expects the kernel to be at `x`, as `log_likelihood` leaves it."""

    def __init__(self, marginal: MarginalModel, start: Floats, plan: Plan) -> None:
        """`start` must fit the spectrum."""
        self.marginal = marginal
        self.plan = plan
        self.likelihood = marginal.likelihood
        self.pool = marginal.pool
        self.cooling_pool = with_light_tails(marginal.pool)
        self.switches = self.pool.slots["first"] + SWITCH
        self.velocities = self.pool.slots["first"] + VELOCITY

        self.workspace = new_workspace(self.likelihood)
        self.cloud_scales = new_cloud_scales(marginal, start)
        self.noise = noise.new_noise(self.likelihood, marginal.spectra, marginal.noise)
        self.kept = kept_units(marginal)
        kept_clouds = [cloud for cloud in find_clouds(self.likelihood.model) if cloud.rows[0] < marginal.kept_rows]
        self.kept_index = index_clouds(self.likelihood, kept_clouds, self.cloud_scales.scales)

        self.blocks = lay_out_blocks(marginal, self.kept, plan.block_kms)
        free = [k for k, block in enumerate(self.blocks) if block.population != NO_POPULATION]
        self._free_blocks = np.array(sorted(free, key=lambda k: self.blocks[k].limits[0]), np.int64)
        self._free_centres = np.array([self.blocks[k].limits.mean() for k in self._free_blocks])
        self._block_of = np.full(marginal.named, -1)  # by named coordinate: a block that holds it at the start
        for k, block in enumerate(self.blocks):
            self._block_of[self._kept_inside(block)[0]] = k

    def log_likelihood(self, x: Floats) -> float:
        noise.set_filters(self.likelihood.kernel.pixels, self.noise, x)
        return evaluate(self.likelihood.density, x)

    def significances(self, enough: float) -> Floats:
        """By slot: the rise in χ² without its cloud, or some number above `enough`."""
        result = np.empty(len(self.pool.slots))
        fill_significances(self.workspace, self.pool, enough, result)
        return result

    def _pool_for(self, turn: Turn) -> Populations:
        return self.cooling_pool if turn.is_cooling else self.pool

    def _kept_inside(self, block: Block) -> tuple[Ints, Ints]:
        return self.kept.members(inside(self.likelihood.kernel.tables.values[self.kept.z], block.limits))

    def _path(self, turn: Turn, part: Part, step_size: float, steps: int) -> MoveInfo:
        scales = self.cloud_scales.scales
        betas = np.array([turn.beta])
        return scaled_hmc.run(self.workspace, scales, part, NO_REFERENCE, turn.x, betas, step_size, steps, turn.rng)[0]

    def block_path(self, turn: Turn, index: int) -> MoveInfo:
        block = self.blocks[index]
        is_there = (turn.x[self.switches] > 0) & lies_in(turn.x[self.velocities], block.limits)
        slots = np.nonzero(is_there & (self.pool.slots["population"] == block.population))[0]
        coordinates, rows, boosts, _ = anchor_clouds(self.cloud_scales, self.pool, slots, turn.x, turn.rng)
        if len(self.kept.z) and not turn.is_cooling:
            kept, kept_rows = self._kept_inside(block)
            coordinates = np.append(kept, coordinates)
            rows = np.append(kept_rows, rows)
            boosts = np.append(np.ones(len(kept)), boosts)
        if not len(coordinates):
            return NOT_TRIED
        part = Part(coordinates, rows, block.limits, boosts, TOLERANCE_FACTOR, False, self._pool_for(turn), slots)
        return self._path(turn, part, turn.step_sizes[1 + index], self.plan.block_steps)

    def whole_path(self, turn: Turn) -> MoveInfo:
        """Each block's own step size shows how stiff its clouds are."""
        slots = np.nonzero(turn.x[self.switches])[0]
        coordinates, rows, boosts, anchors = anchor_clouds(self.cloud_scales, self.pool, slots, turn.x, turn.rng)
        block_sizes = turn.step_sizes[1:]
        boosts *= np.interp(anchors, self._free_centres, block_sizes[self._free_blocks])
        named = np.nonzero((self._block_of < 0) | (not turn.is_cooling))[0]
        named_boosts = np.where(self._block_of < 0, self.plan.shared_step_size, block_sizes[self._block_of])[named]
        part = Part(
            np.append(named, coordinates),
            np.append(np.arange(self.marginal.kept_rows), rows),
            EVERYWHERE,
            np.append(named_boosts, boosts),
            whole_tolerance_factor(self.likelihood.pixel_count),
            True,
            self._pool_for(turn),
            slots,
        )
        most_steps = self.plan.most_whole_steps if turn.beta == 1 else self.plan.least_whole_steps
        steps = min(max(len(part.coordinates), self.plan.least_whole_steps), most_steps)
        return self._path(turn, part, turn.step_sizes[WHOLE], steps)

    def births_and_deaths(self, turn: Turn, population: int) -> MoveInfo:
        tries = self.plan.births_per_knot * int(self.pool.populations["knots"][population])
        return birth_death.step(self.workspace, self._pool_for(turn), population, turn.x, turn.beta, tries, turn.rng)

    def splits_and_merges(self, turn: Turn, population: int) -> MoveInfo:
        tries = self.plan.splits_per_knot * int(self.pool.populations["knots"][population])
        return split_merge.step(self.workspace, self._pool_for(turn), population, turn.x, turn.beta, tries, turn.rng)

    def update_hyperparameters(self, turn: Turn, population: int) -> MoveInfo:
        scatters = turn.x[self.pool.ions["scatter"]]
        info = hyperparameters.step(self.workspace, self._pool_for(turn), population, turn.x, turn.beta, turn.rng)
        if turn.is_cooling:
            turn.x[self.pool.ions["scatter"]] = scatters
            self.likelihood.kernel.tables.values[self.pool.ions["scatter"]] = scatters
        return info

    def rearrange_kept_clouds(self, turn: Turn) -> MoveInfo:
        count = len(self.kept_index.z)
        tries = KEPT_TRIES_PER_CLOUD * count
        swaps, splits = kept_split_merge.step(
            self.workspace, self.kept_index, (0, count), turn.x, turn.beta, tries, KEPT_SWAP_SHARE, turn.rng
        )
        return MoveInfo(swaps.tried + splits.tried, swaps.accepted + splits.accepted, 0.0)

    def update_noise(self, turn: Turn) -> MoveInfo:
        """The kernel's last evaluation must be a whole one, as after a whole path. It must then be evaluated again."""
        kernel, density, _ = self.workspace
        return noise.step(kernel.pixels, density.prior, self.noise, turn.x, turn.beta, turn.rng)

    def sweep(self, turn: Turn, parity: int, log: MoveLog) -> tuple[float, Floats]:
        """Every second block moves, by `parity`. Returns the log-likelihood, and each step size's acceptance or NaN."""

        def logged(name: str, move: Callable[[Turn], MoveInfo]) -> float:
            began = time.perf_counter()
            info = move(turn)
            log.add_since(began, name, info)
            return info.accepted / info.tried if info.tried else np.nan

        acceptances = np.full(len(turn.step_sizes), np.nan)
        self.log_likelihood(turn.x)
        for index in range(parity, len(self.blocks), 2):
            acceptances[1 + index] = logged("block Hamiltonian path", partial(self.block_path, index=index))
        for population in range(len(self.pool.populations)):
            logged("birth or death", partial(self.births_and_deaths, population=population))
            logged("split or merge", partial(self.splits_and_merges, population=population))
            logged("shift of an ion", partial(self.update_hyperparameters, population=population))
        if len(self.kept_index.neighbours) and not turn.is_cooling:
            logged("rearrangement of kept clouds", self.rearrange_kept_clouds)
        acceptances[WHOLE] = logged("whole Hamiltonian path", self.whole_path)
        if not turn.is_cooling:
            logged("noise", self.update_noise)
        log_likelihood = self.log_likelihood(turn.x)
        if not turn.is_cooling:
            self._note_statistics(turn.x)
        return log_likelihood, acceptances

    def _note_statistics(self, x: Floats) -> None:
        """These travel with the draw, since the root could not afford to work them out for every chain."""
        pixels = self.likelihood.kernel.pixels
        residuals = (pixels.flux - pixels.model) * pixels.inverse_error
        x[self.marginal.chi2] = np.square(residuals).sum(dtype=float)
        x[self.marginal.detected] = np.count_nonzero(self.significances(DETECTED_CHI2) > DETECTED_CHI2)
