"""The moves that `auto` makes on an absorber: Hamiltonian paths, swaps and split-merges of clouds, and mode jumps."""

import time

import numpy as np

from hpcvp.absorber.fitting.levenberg_marquardt import BestFit
from hpcvp.absorber.kernel.likelihood import Likelihood
from hpcvp.absorber.kernel.partial_update import new_workspace
from hpcvp.absorber.model.clouds import Cloud
from hpcvp.absorber.modes.catalogue import BlockBasins
from hpcvp.absorber.modes.jump_plan import JumpPlanner
from hpcvp.absorber.moves import scaled_hmc, split_merge
from hpcvp.absorber.moves.anchored_scales import AnchoredScales
from hpcvp.absorber.moves.cloud_index import index_clouds
from hpcvp.absorber.moves.scaled_hmc import NO_REFERENCE, Part, whole_tolerance_factor
from hpcvp.absorber.moves.step_scales import estimate_scales
from hpcvp.absorber.moves.velocity_blocks import WHOLE, divide, find_units, inside
from hpcvp.absorber.search_plan import needs_annealing_runs, plan_search
from hpcvp.arrays import Floats
from hpcvp.sampling.chain import Chain, KnownBasins, Pooled
from hpcvp.sampling.move_log import MoveLog
from hpcvp.sampling.move_set import MoveSet
from hpcvp.sampling.tuning import Tuning

LEAST_PATH_STEPS = 12  # and one more for each coordinate


class AbsorberMoves(MoveSet):
    """Each velocity block has a step size of its own. Block `WHOLE` is the whole model."""

    def __init__(self, likelihood: Likelihood, clouds: list[Cloud], fit: BestFit, tuning: Tuning) -> None:
        count = len(fit.x)
        tables = likelihood.kernel.tables
        self.likelihood = likelihood
        self.start = fit.x
        self.tuning = tuning
        self.scales = estimate_scales(likelihood, fit.x, fit.information.diagonal())
        self.workspace = new_workspace(likelihood)
        self.cloud_index = index_clouds(likelihood, sorted(clouds, key=lambda cloud: fit.x[cloud.z]), self.scales)
        self._segment_chi2 = likelihood.kernel.pixels.segments["chi2"]

        # The blocks, their split-merges and the length of their paths go by where each cloud is in the best fit.
        self.units = find_units(likelihood, tables.values)
        b_kms = tables.rows["b_kms"][self.units.rows[:, 0]]
        self.blocks = divide(self.units, tables.values, b_kms, count, needs_annealing_runs(count, tuning))
        self.step_size_count = len(self.blocks.limits)
        spans = np.searchsorted(fit.x[self.cloud_index.z], self.blocks.limits)
        self.cloud_spans = [tuple(span) for span in spans.tolist()]
        self.path_steps = np.minimum(LEAST_PATH_STEPS + self.blocks.coordinate_counts, tuning.most_path_steps)
        has_long_blend = bool(self.blocks.in_long_blend[WHOLE])
        self.anchored_scales = AnchoredScales(likelihood, self.scales) if has_long_blend else None
        if has_long_blend:
            self.path_steps[WHOLE] = tuning.long_path_steps
        tolerance_factor = whole_tolerance_factor(likelihood.pixel_count)
        everywhere = self.blocks.limits[WHOLE]
        self.whole = Part(np.arange(count), tables.every_row, everywhere, np.ones(count), tolerance_factor, True)

        step_cost = len(likelihood.lines) + likelihood.pixel_count / 16
        self.plan = plan_search(count, step_cost, int(self.path_steps[WHOLE]), has_long_blend, tuning)
        self.jump_planner = JumpPlanner(likelihood, self.cloud_index, self.blocks, self.path_steps, tuning)

    def starting_point(self, rng: np.random.Generator) -> Floats:
        return self.start

    def _part(self, block: int, step_sizes: Floats) -> Part:
        if block == WHOLE and (len(step_sizes) == 1 or self.anchored_scales):
            return self.whole
        if block == WHOLE:  # each block's own step shows how stiff it is
            boosts = np.append(1.0, step_sizes[1:] / np.exp(np.log(step_sizes[1:]).mean()))
            return self.whole._replace(boosts=boosts[self.blocks.block_of])
        limits = self.blocks.limits[block]
        coordinates, rows = self.units.members(inside(self.workspace.kernel.tables.values[self.units.z], limits))
        return Part(coordinates, rows, limits, np.ones(len(coordinates)))

    def _log_likelihood(self) -> float:
        return float(self.likelihood.kernel.pixels.log_norm[0] - self._segment_chi2.sum() / 2)

    def _path(
        self, block: int, x: Floats, beta: float, step_sizes: Floats, rng: np.random.Generator, log: MoveLog
    ) -> float:
        """Returns the path's chance of acceptance, or NaN if there was none."""
        began = time.perf_counter()
        part = self._part(block, step_sizes)
        rests = block != WHOLE and self.blocks.in_long_blend[block] and rng.random() > self.tuning.blend_path_share
        if rests or not len(part.coordinates):
            return np.nan
        scales = self.scales
        name = "whole Hamiltonian path" if block == WHOLE else "block Hamiltonian path"
        if self.anchored_scales and block == WHOLE:
            scales = self.anchored_scales.about(x, rng)
            name = "anchored Hamiltonian path"
        steps = self.path_steps[block] if beta == 1 else min(self.path_steps[block], self.tuning.most_path_steps)
        betas = np.array([beta])
        info, _ = scaled_hmc.run(self.workspace, scales, part, NO_REFERENCE, x, betas, step_sizes[block], steps, rng)
        log.add_since(began, name, info)
        return info.accepted

    def _swaps_and_split_merges(
        self, block: int, x: Floats, beta: float, rng: np.random.Generator, log: MoveLog
    ) -> None:
        began = time.perf_counter()
        first, stop = self.cloud_spans[block]
        tries = self.tuning.split_merges_per_cloud * (stop - first)
        swaps, split_merges = split_merge.step(
            self.workspace, self.cloud_index, (first, stop), x, beta, tries, self.tuning.swap_share, rng
        )
        seconds_each = (time.perf_counter() - began) / max(swaps.tried + split_merges.tried, 1)
        log.add("swap", swaps, seconds_each * swaps.tried)
        log.add("split-merge", split_merges, seconds_each * split_merges.tried)

    def _visit(
        self, block: int, x: Floats, beta: float, step_sizes: Floats, rng: np.random.Generator, log: MoveLog
    ) -> float:
        chance = self._path(block, x, beta, step_sizes, rng, log)
        if len(self.cloud_index.neighbours) and (block != WHOLE or len(step_sizes) == 1):
            self._swaps_and_split_merges(block, x, beta, rng, log)
        return chance

    def sweep(
        self, x: Floats, current: float, beta: float, step_sizes: Floats, rng: np.random.Generator, log: MoveLog
    ) -> tuple[float, Floats]:
        chances = np.array([self._visit(block, x, beta, step_sizes, rng, log) for block in range(len(step_sizes))])
        return self._log_likelihood(), chances

    def jump(self, chain: Chain, known: KnownBasins, sweep: int) -> None:
        from hpcvp.absorber.modes import mode_jump

        x = chain.positions[0]
        step_sizes = chain.step_sizes[0]
        self.likelihood.chi2(x)
        for place, entry in enumerate(BlockBasins(**stored) for stored in known):
            span = self.blocks.jump_spans[entry.span]
            # By the count of sweeps and not by chance, so that all chains take about equally long.
            phase = place / len(known)
            for block in span.blocks * int((sweep * entry.visit_rate + phase) % 1 + entry.visit_rate):
                self._visit(block, x, 1.0, step_sizes, chain.rng, chain.moves)
            is_due = (sweep * entry.jump_rate + phase) % 1 < entry.jump_rate
            if is_due and len(inside(x[self.cloud_index.z], span.limits)) == entry.clouds:
                began = time.perf_counter()
                step_size = step_sizes[span.blocks].min()
                info = mode_jump.step(
                    self.workspace, self.scales, self.cloud_index, entry, span.limits, x, step_size, chain.rng
                )
                chain.moves.add_since(began, "mode jump", info)
                chain.jump_counts[place] += (info.tried, info.accepted)
        chain.log_likelihoods[0] = self._log_likelihood()

    def learn_basins(self, pooled: Pooled, known: KnownBasins) -> KnownBasins:
        return self.jump_planner.learn(pooled, known, len(self.plan.betas))

    def objections(self, pooled: Pooled, known: KnownBasins) -> list[str]:
        return self.jump_planner.objections(pooled, known)

    def findings(self, pooled: Pooled, known: KnownBasins) -> list[str]:
        return self.jump_planner.findings(pooled, known)
