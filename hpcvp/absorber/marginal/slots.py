"""What the moves that change the number of clouds share: finding slots, and accepting or undoing a change to them.

A move writes its proposal into the kernel's values, while `x` still holds the present state.
"""

import math

import numpy as np

from hpcvp.absorber.kernel import partial_update
from hpcvp.absorber.kernel.partial_update import Workspace
from hpcvp.absorber.population import COLUMNS, SWITCH, Populations
from hpcvp.arrays import Floats, Ints, Record
from hpcvp.jit.compiling import NO, compiled_in_place, helper, inlined
from hpcvp.sampling.prior import Prior

NO_SLOT = -1


@helper
def list_slots(pool: Populations, population: Record, x: Floats, present: Ints) -> tuple[int, int]:
    """Put the slots in use into `present`. Returns their number, and the first idle slot if there is one."""
    count = 0
    idle = NO_SLOT
    for slot in range(population.first_slot, population.stop_slot):
        if x[pool.slots[slot].first + SWITCH]:
            present[count] = slot
            count += 1
        elif idle == NO_SLOT:
            idle = slot
    return count, idle


@inlined
def coordinates_of(pool: Populations, slot: int) -> range:
    first = pool.slots[slot].first
    return range(first, first + COLUMNS + pool.populations[pool.slots[slot].population].ions)


@inlined
def rows_of(pool: Populations, slot: int) -> range:
    first = pool.slots[slot].first_row
    return range(first, first + pool.populations[pool.slots[slot].population].ions)


@helper
def is_inside(prior: Prior, pool: Populations, slot: int, values: Floats) -> bool:
    for i in coordinates_of(pool, slot):  # noqa: SIM110  (numba has no generator expressions)
        if not prior.lower[i] <= values[i] <= prior.upper[i]:
            return False
    return True


@helper
def settle(
    workspace: Workspace, pool: Populations, slots: Ints, x: Floats, gain: float, beta: float, rng: np.random.Generator
) -> bool:
    """Accept or undo the change to some slots. `gain` is the log of the acceptance ratio, but for the likelihood."""
    kernel, _, edit = workspace
    values = kernel.tables.values
    accepted = False
    if gain > -math.inf:
        for slot in slots:
            for row in rows_of(pool, slot):
                partial_update.include(kernel, edit, row)
        accepted = partial_update.is_accepted(kernel, edit, gain, beta, rng)
    for slot in slots:
        for i in coordinates_of(pool, slot):
            x[i] = values[i] = values[i] if accepted else x[i]
    partial_update.close(kernel, edit, accepted)
    return accepted


@compiled_in_place
def fill_significances(workspace: Workspace, pool: Populations, enough: float, significances: Floats) -> None:
    """For each slot, how far χ² would rise without its cloud, all else unchanged. Counting stops above `enough`."""
    kernel, _, edit = workspace
    values = kernel.tables.values
    for slot in range(len(pool.slots)):
        switch = pool.slots[slot].first + SWITCH
        significances[slot] = 0.0
        if values[switch]:
            for row in rows_of(pool, slot):
                partial_update.include(kernel, edit, row)
            values[switch] = 0.0
            partial_update.reshape(kernel, edit, 1.0)
            for segment in edit.segments[: edit.counts[partial_update.SEGMENTS]]:
                if significances[slot] <= enough:
                    significances[slot] -= 2 * partial_update.rescore(kernel, segment)
            values[switch] = 1.0
            partial_update.close(kernel, edit, NO)
