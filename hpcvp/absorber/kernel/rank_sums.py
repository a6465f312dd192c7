"""A team of ranks that follow one chain divides the segments of each rough gradient among them.

Every term of a slope is a multiple of one small power of two. Sums are then exact in any order, so the draws do not
depend on the size of the team.
"""

from typing import Any

import numpy as np

from hpcvp.absorber.kernel.records import Scratch
from hpcvp.arrays import Ints
from hpcvp.jit.compiling import helper, inlined
from hpcvp.sampling.team import add_up

PER_UNIT = 2.0**24  # sums stay exact up to 5e8, far beyond any slope that a path survives


@inlined
def summable(term: float) -> float:
    return np.rint(term * PER_UNIT) * (1 / PER_UNIT)


@inlined
def is_mine(scratch: Scratch, turn: int) -> bool:
    return scratch.team[0].size == 1 or turn % scratch.team[0].size == scratch.team[0].member


@helper
def pool_slopes(scratch: Scratch, rows: Ints, value_count: Any, chi2: float) -> float:
    """Add up the team's χ², its slopes for some rows, and its first few `value_slopes`."""
    if scratch.team[0].size == 1:
        return chi2
    sent, received, count = scratch.mailbox[0], scratch.mailbox[1], value_count + 4 * len(rows)
    for n in range(value_count):
        sent[n] = scratch.value_slopes[n]
    for n in range(count - value_count):
        sent[value_count + n] = scratch.quantity_slopes[_quantity(rows, n)]
    sent[count] = chi2
    add_up(scratch.team[0], sent[: count + 1], received)
    for n in range(value_count):
        scratch.value_slopes[n] = received[n]
    for n in range(count - value_count):
        scratch.quantity_slopes[_quantity(rows, n)] = received[value_count + n]
    return received[count]


@inlined
def _quantity(rows: Ints, n: int) -> int:
    return 4 * rows[n >> 2] + (n & 3)
