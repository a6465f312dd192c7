"""The moves that `auto` makes on an absorber: scaled Hamiltonian paths, jumps of clouds, and exchanges of clumps."""

import numpy as np

from hpcvp.absorber import jumps, scaled_hamiltonian
from hpcvp.absorber.clouds import Cloud, clumps
from hpcvp.absorber.fit import BestFit
from hpcvp.absorber.likelihood import Likelihood
from hpcvp.absorber.model import CONSTANTS
from hpcvp.absorber.scales import estimate_scales
from hpcvp.arrays import Floats
from hpcvp.sampling.explorer import Explorer
from hpcvp.sampling.tempering import Parts, no_parts

LADDER_BUDGET = 130  # replicas × parameters
JUMPS_PER_CLOUD, SWAP_SHARE = 4, 0.35
# A run on a rough posterior lasts at least this many steps for each squared parameter count, unless that is more
# work than MOST_WORK, counted in steps times (lines + pixels/16).
STEPS_PER_SQUARED_COUNT, MOST_WORK = 250, 2.5e8


def _parts(likelihood: Likelihood, clouds: list[Cloud], fit: BestFit) -> Parts:
    groups = [[i for cloud in clump for i in cloud.coordinates] for clump in clumps(clouds, fit.x)]
    if len(groups) < 2:
        return no_parts(len(fit.x))
    drag, constants = np.zeros(len(fit.x)), [i for i, p in enumerate(likelihood.model.free) if p.kind in CONSTANTS]
    if constants:  # velocities follow the constant so that each cloud's best-measured lines stay put
        z = [cloud.z for cloud in clouds]
        drag[z] = -fit.information[z, constants[0]] / (fit.information[z, z] + 1)
    return Parts(np.concatenate(groups), np.cumsum([0, *map(len, groups)]), constants[0] if constants else 0, drag)


class AbsorberExplorer(Explorer):
    hottest = 0.03  # χ² differences of 30 then count as 1

    def __init__(self, likelihood: Likelihood, clouds: list[Cloud], fit: BestFit) -> None:
        self.likelihood, self.start, count = likelihood, fit.x, len(fit.x)
        self.scales = estimate_scales(likelihood, fit.x, np.diag(fit.information))
        self.layout = jumps.lay_out(likelihood, clouds, self.scales)
        self.parts = _parts(likelihood, clouds, fit)
        # A small problem can afford a ladder that reaches the top; a large one only eases its barriers.
        betas = min(0.7, 1 / (1 + 2.4 / count**0.5)) ** np.arange(np.clip(LADDER_BUDGET // count, 3, 8))
        self.betas = betas[: max(np.count_nonzero(betas > self.hottest), 2)]
        self.steps = min(12 + count, 80)
        self.jumps = JUMPS_PER_CLOUD * len(clouds) if len(self.layout.neighbours) else 0
        most = MOST_WORK / (len(likelihood.lines) + likelihood.pixel_count / 16)
        steps = min(STEPS_PER_SQUARED_COUNT * count**2, most)
        self.least_sweeps = max(int(steps / (self.steps * len(self.betas))), 400)
        self.cooling_sweeps = max(self.least_sweeps // 4, 150)

    def starting_point(self, rng: np.random.Generator) -> Floats:
        return self.start

    def step(
        self, x: Floats, current: float, beta: float, size: float, rng: np.random.Generator
    ) -> tuple[float, float]:
        density = self.likelihood.density
        current, chance = scaled_hamiltonian.step(density, self.scales, x, current, beta, size, self.steps, rng)
        if self.jumps:
            current = jumps.step(self.likelihood.kernel, density, self.layout, x, beta, self.jumps, SWAP_SHARE, rng)
        return current, chance
