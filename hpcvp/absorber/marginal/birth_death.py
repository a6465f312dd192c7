"""Births from the prior, and deaths (Geyer & Møller 1994, Scand. J. Stat. 21, 359).

A birth draws a cloud from the intensity, whose integral is Λ. The reverse death picks that cloud from the K + 1.
So a birth is accepted with the likelihood ratio times Λ/(K + 1), and a death with its ratio times K/Λ.
"""

import math

import numpy as np

from hpcvp.absorber.kernel.partial_update import Workspace
from hpcvp.absorber.marginal.slots import NO_SLOT, is_inside, list_slots, settle
from hpcvp.absorber.population import SWITCH, Populations, draw_cloud, expected_count
from hpcvp.arrays import Floats
from hpcvp.jit.compiling import compiled
from hpcvp.sampling.move_info import MoveInfo


@compiled
def step(
    workspace: Workspace, pool: Populations, index: int, x: Floats, beta: float, tries: int, rng: np.random.Generator
) -> MoveInfo:
    """Try some births and deaths in one population, updating `x`."""
    population = pool.populations[index]
    values = workspace.kernel.tables.values
    present = np.empty(len(pool.slots), np.int64)
    changed = np.empty(1, np.int64)
    expected = expected_count(population, values)
    accepted = 0.0
    for _ in range(tries):
        count, idle = list_slots(pool, population, x, present)
        if rng.random() < 0.5:
            if idle == NO_SLOT:
                continue
            changed[0] = idle
            draw_cloud(pool, idle, values, rng)
            is_possible = is_inside(workspace.density.prior, pool, idle, values)
            gain = math.log(expected / (count + 1)) if is_possible else -math.inf
        else:
            if count == 0:
                continue
            changed[0] = present[int(rng.random() * count)]
            values[pool.slots[changed[0]].first + SWITCH] = 0.0
            gain = math.log(count / expected)
        accepted += settle(workspace, pool, changed, x, gain, beta, rng)
    return MoveInfo(float(tries), accepted, 0.0)
