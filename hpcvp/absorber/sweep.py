"""The moves that `auto` makes on an absorber: Hamiltonian paths, whole and by window, jumps of clouds, and leaps."""

import numpy as np

from hpcvp.absorber.fitting.levenberg_marquardt import BestFit
from hpcvp.absorber.kernel.likelihood import Likelihood
from hpcvp.absorber.kernel.partial_update import new_workspace
from hpcvp.absorber.model.clouds import Cloud
from hpcvp.absorber.model.components import CONSTANTS
from hpcvp.absorber.modes.catalogue import Site, find_sites, is_crossed_slowly, looks_slow, scheduled, teaching_draws
from hpcvp.absorber.moves import scaled_hmc, split_merge
from hpcvp.absorber.moves.anchored_scales import AnchoredScales
from hpcvp.absorber.moves.cloud_index import NONE, index_clouds
from hpcvp.absorber.moves.scaled_hmc import NO_REFERENCE, TOLERANCE_FACTOR, Part
from hpcvp.absorber.moves.step_scales import estimate_scales
from hpcvp.absorber.moves.velocity_blocks import choose_windows, find_units, in_long_blends, inside
from hpcvp.arrays import Floats
from hpcvp.sampling.chain import Chain, Lessons, Pooled
from hpcvp.sampling.explorer import Explorer

WHOLE = 0  # the first window has no ends
LADDER_BUDGET, SCOUTS = 130, 4  # replicas × parameters; a model too large for 4 has scouts instead
# The slowest changes of a long blend span many windows. Long paths of the whole model make them, in cells.
MOST_STEPS, LONG_STEPS = 80, 200
BLEND_PATH_SHARE = 0.35  # of the sweeps, in which a window of a long blend has a path of its own
JUMPS_PER_CLOUD, SWAP_SHARE = 4, 0.35
LEAP_STEPS = 70  # about what a leap costs, for each coordinate
SITES_TIME = 1.5  # over that of the rest of a sweep
MANY_WINDOWS = 40  # with more, the ranks would wait long for the root to search them all for basins
TOLERANCE_PIXELS = 6e4  # tolerance_factor × pixels; the errors of a rough χ² add up over all that a path covers
# A run on a rough posterior lasts at least this many steps for each squared parameter count, unless that is more
# work than MOST_WORK, counted in steps times (lines + pixels/16).
STEPS_PER_SQUARED_COUNT, MOST_WORK = 250, 2.5e8
LEAST_SWEEPS = 400


class AbsorberExplorer(Explorer):
    hottest = 0.03  # χ² differences of 30 then count as 1

    def __init__(self, likelihood: Likelihood, clouds: list[Cloud], fit: BestFit) -> None:
        self.likelihood, self.start, count = likelihood, fit.x, len(fit.x)
        self.scales = estimate_scales(likelihood, fit.x, fit.information.diagonal())
        self.workspace, tables = new_workspace(likelihood), likelihood.kernel.tables
        self.segment_chi2 = likelihood.kernel.pixels.segments["chi2"]
        self.cloud_index = index_clouds(likelihood, sorted(clouds, key=lambda cloud: fit.x[cloud.z]), self.scales)
        self.units = find_units(likelihood, tables.values)
        velocities, b_kms = tables.values[self.units.z], tables.rows["b_kms"][self.units.rows[:, 0]]
        has_ladder = LADDER_BUDGET // count >= SCOUTS
        local, bridges = (np.zeros((0, 2)), []) if has_ladder else choose_windows(velocities, b_kms)
        self.windows = np.vstack([[-np.inf, np.inf], local])
        self.moves = len(self.windows)
        # Jumps, the length of paths and the boosts go by where each cloud is in the best fit.
        self.cloud_spans = [tuple(span) for span in np.searchsorted(fit.x[self.cloud_index.z], self.windows).tolist()]
        self.homes, self.counts = np.zeros(count, np.int64), np.full(self.moves, count)
        for index in reversed(range(1, self.moves)):
            coordinates = self.units.members(inside(velocities, self.windows[index]))[0]
            self.homes[coordinates], self.counts[index] = index, len(coordinates)
        self.steps = np.minimum(12 + self.counts, MOST_STEPS)
        # A site lies in a window, or in a bridge between two, which lend it their steps and their visits.
        self.site_limits = np.vstack([self.windows, *(bridge.limits for bridge in bridges)])
        self.hosts = [[index] for index in range(self.moves)] + [[b.below + 1, b.below + 2] for b in bridges]
        in_bridges = [len(self.units.members(inside(velocities, bridge.limits))[0]) for bridge in bridges]
        self.leap_times = LEAP_STEPS * np.append(self.counts, in_bridges) ** 2  # in steps of one coordinate
        blended = in_long_blends(local, velocities)
        self.is_rough = bool(blended.any())
        self.is_blended = np.append(self.is_rough, blended)
        self.cells = AnchoredScales(likelihood, self.scales) if self.is_rough else None
        if self.cells:  # its scouts need only show which of them is the best
            self.steps[WHOLE], self.scout_sweeps = LONG_STEPS, self.scout_sweeps // 2
        tolerance_factor = float(
            np.clip(TOLERANCE_PIXELS / likelihood.pixel_count, TOLERANCE_FACTOR / 5, TOLERANCE_FACTOR)
        )
        self.whole = Part(
            np.arange(count), np.zeros(0, np.int64), self.windows[WHOLE], np.ones(count), tolerance_factor
        )
        self._plan_search(count, has_ladder)

    def _plan_search(self, count: int, has_ladder: bool) -> None:
        """A small model can afford a ladder that reaches the top. A large one's would only ease its barriers."""
        most = MOST_WORK / (len(self.likelihood.lines) + self.likelihood.pixel_count / 16)
        sweeps = min(STEPS_PER_SQUARED_COUNT * count**2, most) / self.steps[WHOLE]
        if has_ladder:
            betas = min(0.7, 1 / (1 + 2.4 / count**0.5)) ** np.arange(min(LADDER_BUDGET // count, 8))
            self.betas = betas[: max(np.count_nonzero(betas > self.hottest), 2)]
            self.least_sweeps = max(int(sweeps / len(self.betas)), LEAST_SWEEPS)
            self.cooling_sweeps = max(self.least_sweeps // 4, 150)
        else:
            self.betas, self.scouts = np.ones(1), SCOUTS
            self.least_sweeps = max(int(sweeps / 15), LEAST_SWEEPS)
            self.cooling_sweeps = max(int(sweeps / 36), LEAST_SWEEPS // 4)

    def starting_point(self, rng: np.random.Generator) -> Floats:
        return self.start

    def _part(self, index: int, sizes: Floats) -> Part:
        if index == WHOLE and (self.moves == 1 or self.cells):
            return self.whole
        if index == WHOLE:  # each window's own step shows how stiff it is
            boosts = np.append(1.0, sizes[1:] / np.exp(np.log(sizes[1:]).sum() / (self.moves - 1)))
            return self.whole._replace(boosts=boosts[self.homes])
        velocities = self.workspace.kernel.tables.values[self.units.z]
        coordinates, rows = self.units.members(inside(velocities, self.windows[index]))
        return Part(coordinates, rows, self.windows[index], np.ones(len(coordinates)))

    def _log_likelihood(self) -> float:
        return -self.segment_chi2.sum() / 2

    def _visit(self, index: int, x: Floats, beta: float, sizes: Floats, rng: np.random.Generator) -> float:
        """A path and some jumps in one window. Returns the path's chance of acceptance, or NaN for no path."""
        part, (first, stop), chance = self._part(index, sizes), self.cloud_spans[index], np.nan
        rests = index != WHOLE and self.is_blended[index] and rng.random() > BLEND_PATH_SHARE
        if len(part.coordinates) and not rests:
            scales = self.cells.about(x, rng) if self.cells and index == WHOLE else self.scales
            steps = self.steps[index] if beta == 1 else min(self.steps[index], MOST_STEPS)
            info, _ = scaled_hmc.run(
                self.workspace, scales, part, NO_REFERENCE, x, np.array([beta]), sizes[index], steps, rng
            )
            chance = info.accepted
        if len(self.cloud_index.neighbours) and (index != WHOLE or self.moves == 1):
            tries = JUMPS_PER_CLOUD * (stop - first)
            split_merge.step(self.workspace, self.cloud_index, (first, stop), x, beta, tries, SWAP_SHARE, rng)
        return chance

    def step(
        self, x: Floats, current: float, beta: float, sizes: Floats, rng: np.random.Generator
    ) -> tuple[float, Floats]:
        chances = np.array([self._visit(index, x, beta, sizes, rng) for index in range(self.moves)])
        return self._log_likelihood(), chances

    def _is_worth_a_search(self, index: int, draws: Floats) -> bool:
        if index >= self.moves:
            return is_crossed_slowly(draws[:, self.cloud_index.z], self.windows[self.hosts[index][0], 1])
        return self.moves < MANY_WINDOWS or looks_slow(self.cloud_index, self.windows[index], draws)

    def learn(self, pooled: Pooled, lessons: Lessons) -> Lessons:
        known, cloud_index, density = [Site(**lesson) for lesson in lessons], self.cloud_index, self.likelihood.density
        constant = next((i for i, p in enumerate(self.likelihood.model.free) if p.kind in CONSTANTS), None)
        draws, constants = teaching_draws(pooled.draws, constant)
        sites = []
        for index, limits in list(enumerate(self.site_limits))[self.moves > 1 :]:
            # A leap holds its neighbours still, and so hardly ever succeeds in a long blend.
            if self.is_blended[self.hosts[index]].any():
                continue
            may_enter = (density.prior.lower[cloud_index.z] < limits[1]) & (
                density.prior.upper[cloud_index.z] > limits[0]
            )
            own = [site for site in known if site.window == index]
            if may_enter.any() and (own or self._is_worth_a_search(index, draws)):
                ions = np.nonzero((cloud_index.columns[may_enter] != NONE).any(axis=0))[0]
                sites += find_sites(cloud_index, index, limits, ions, draws, constants, own)
        visit_times = self.steps * self.counts * ~self.is_blended
        time = SITES_TIME * len(self.betas) * float(visit_times.sum()) / (sum(site.worth for site in sites) or 1)
        tallies = {(old.window, old.clouds): tally for old, tally in zip(known, pooled.tallies, strict=True)}
        costs = [(self.leap_times[s.window], visit_times[self.hosts[s.window]].sum()) for s in sites]
        return [
            scheduled(site, time, *cost, tallies.get((site.window, site.clouds)))._asdict()
            for site, cost in zip(sites, costs, strict=True)
        ]

    def leap(self, chain: Chain, lessons: Lessons, sweep: int) -> None:
        from hpcvp.absorber.modes import mode_jump

        x, sizes, rng = chain.positions[0], chain.explorer_sizes[0], chain.rng
        self.likelihood.chi2(x)
        for place, site in enumerate(Site(**lesson) for lesson in lessons):
            limits, hosts, phase = self.site_limits[site.window], self.hosts[site.window], place / len(lessons)
            # By the count of sweeps and not by chance, so that all chains take about equally long.
            for host in hosts * int((sweep * site.visits + phase) % 1 + site.visits):
                self._visit(host, x, 1.0, sizes, rng)
            if (sweep * site.leaps + phase) % 1 < site.leaps and len(
                inside(x[self.cloud_index.z], limits)
            ) == site.clouds:
                made = mode_jump.step(
                    self.workspace, self.scales, self.cloud_index, site, limits, x, sizes[hosts].min(), rng
                )
                chain.tallies[place] += (1, made)
        chain.log_likelihoods[0] = self._log_likelihood()
