"""A team of ranks that follow one chain divides the segments of each rough gradient among them.

Every term of a slope is a multiple of one small power of two. Sums are then exact in any order, so the draws do not
depend on the size of the team.
"""

import numpy as np

from hpcvp.absorber.kernel.records import QUANTITIES, Scratch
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
def pool_slopes(scratch: Scratch, owners: Ints, chi2: float) -> float:
    """Add up the team's χ², and its slopes by the quantities of some components or regions."""
    if scratch.team[0].size == 1:
        return chi2
    sent, received = scratch.mailbox[0], scratch.mailbox[1]
    count = QUANTITIES * len(owners)
    for n in range(count):
        sent[n] = scratch.quantity_slopes[_quantity(owners, n)]
    sent[count] = chi2
    add_up(scratch.team[0], sent[: count + 1], received)
    for n in range(count):
        scratch.quantity_slopes[_quantity(owners, n)] = received[n]
    return received[count]


@inlined
def _quantity(owners: Ints, n: int) -> int:
    return QUANTITIES * owners[n // QUANTITIES] + n % QUANTITIES
