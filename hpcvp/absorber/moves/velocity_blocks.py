"""Velocity blocks: stretches of velocity whose components are moved together while the rest stand still.

A block holds whichever units lie in it at the moment, so it serves however labels have switched. A unit is the
components that share one redshift, with the coordinates that no other component uses.
"""

from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from hpcvp.absorber.kernel.likelihood import Likelihood
from hpcvp.absorber.model.components import CONSTANTS
from hpcvp.absorber.moves.cloud_index import NONE
from hpcvp.arrays import Flags, Floats, Ints

GAP_KMS = 12.0  # clouds this far apart hardly overlap, unless they are broad
FEW_UNITS, MOST_UNITS = 4, 7
WHOLE = 0  # the first block has no ends


class Units(NamedTuple):
    """By rising velocity at the best fit."""

    z: Ints
    rows: Ints  # (unit, slot), padded with NONE
    coordinates: Ints  # likewise

    def members(self, chosen: Ints) -> tuple[Ints, Ints]:
        """The coordinates and the rows of some units."""
        coordinates = self.coordinates[chosen]
        rows = self.rows[chosen]
        return coordinates[coordinates != NONE], rows[rows != NONE]


def lies_in(velocities: Floats, limits: Floats) -> Flags:
    return (velocities >= limits[0]) & (velocities < limits[1])


def inside(velocities: Floats, limits: Floats) -> Ints:
    return np.nonzero(lies_in(velocities, limits))[0]


def _padded(lists: Sequence[list[int]]) -> Ints:
    width = max(map(len, lists), default=1)
    return np.array([entries + [NONE] * (width - len(entries)) for entries in lists], np.int64).reshape(-1, width)


def find_units(likelihood: Likelihood, values: Floats) -> Units:
    """`values` are the kernel's at the best fit."""
    tables = likelihood.kernel.tables
    free = likelihood.model.free
    rows = defaultdict(list)
    users = defaultdict(set)
    for index, row in enumerate(tables.rows):
        rows[row["z"]].append(index)
        for value in tables.links["value"][row["first_link"] : row["stop_link"]]:
            users[value].add(row["z"])
    own = defaultdict(list)
    for value, redshifts in sorted(users.items()):
        if len(redshifts) == 1 and value < len(free) and free[value].kind not in CONSTANTS:
            own[min(redshifts)].append(value)
    order = sorted(own, key=lambda z: values[z])
    return Units(np.array(order, np.int64), _padded([rows[z] for z in order]), _padded([own[z] for z in order]))


def _cuts(velocities: Floats, reaches: Floats) -> list[int]:
    """Cut at the clearest gap again and again. In a long run, gaps near the middle count for more."""
    cuts = []
    waiting = [(0, len(velocities))]
    gaps = np.diff(velocities) / np.maximum(reaches[:-1], reaches[1:])
    while waiting:
        first, stop = waiting.pop()
        inner = gaps[first : stop - 1]
        count = stop - first
        if count > MOST_UNITS or (count > 1 and inner.max() > (1 if count > FEW_UNITS else 2)):
            sides = np.minimum(np.arange(1, count), np.arange(count - 1, 0, -1))
            cut = first + 1 + int(np.argmax(inner if inner.max() > 1 else (inner + 1e-9) * np.minimum(sides, 3)))
            cuts.append(cut)
            waiting += [(first, cut), (cut, stop)]
    return sorted(cuts)


def in_long_blends(blocks: Floats, velocities: Floats) -> Flags:
    """Which blocks lie in a run that overlap one another, and that holds more units than any two can."""
    order = np.argsort(blocks[:, 0], kind="stable")
    ends = np.maximum.accumulate(blocks[order, 1])
    runs = np.cumsum(blocks[order, 0] >= np.append(-np.inf, ends[:-1])) - 1
    starts = blocks[order, 0][np.unique(runs, return_index=True)[1]]
    units = np.diff(np.searchsorted(velocities, np.append(starts, np.inf)))
    return (units[runs] > 2 * MOST_UNITS)[np.argsort(order)]


class Bridge(NamedTuple):
    """A stretch across a cut at a gap. Only mode jumps use it, and only if a cloud is seen to stay on either side."""

    limits: Floats
    below: int  # the block that ends at the cut; the next one starts there


def choose_blocks(velocities: Floats, b_kms: Floats) -> tuple[Floats, list[Bridge]]:
    """(block, 2) limits, for units at rising `velocities`; none if one block would hold them all.

    The first blocks tile the axis. The rest straddle each cut that had to go through a blend, and bridges the others.
    """
    if len(velocities) < 2:
        return np.zeros((0, 2)), []
    padded = np.pad(b_kms, 2, "reflect")
    reaches = np.maximum(GAP_KMS, 2 * np.median(np.lib.stride_tricks.sliding_window_view(padded, 5), axis=1))
    cuts = _cuts(velocities, reaches)
    if not cuts:
        return np.zeros((0, 2)), []
    edges = np.concatenate([[-np.inf], (velocities[:-1] + velocities[1:]) / 2, [np.inf]])
    tiles = list(pairwise([0, *cuts, len(velocities)]))
    straddles = []
    bridges = []
    for below, ((first, cut), (_, stop)) in enumerate(pairwise(tiles)):
        span = max(cut - 3, first), min(cut + 3, stop)
        if velocities[cut] - velocities[cut - 1] < max(reaches[cut - 1 : cut + 1]):
            straddles.append(span)
        else:
            bridges.append(Bridge(edges[list(span)], below))
    return edges[np.array(tiles + straddles)], bridges


class JumpSpan(NamedTuple):
    """Where a mode jump may be tried: a block, or a bridge between two."""

    limits: Floats
    blocks: list[int]  # those that it spans, which lend it their step sizes and their visits
    coordinate_count: int


class Blocks(NamedTuple):
    """A model's blocks, from `WHOLE` on. What they hold is counted at the best fit."""

    limits: Floats  # (block, 2)
    coordinate_counts: Ints
    in_long_blend: Flags  # for `WHOLE`: whether any other is
    block_of: Ints  # by coordinate: the first that holds it, or `WHOLE` if it is shared
    jump_spans: list[JumpSpan]  # the blocks, then the bridges


def divide(units: Units, values: Floats, b_kms: Floats, count: int, wants_blocks: bool) -> Blocks:
    """`values` are the kernel's at the best fit, `b_kms` is by unit, and the model has `count` coordinates."""
    velocities = values[units.z]
    local, bridges = choose_blocks(velocities, b_kms) if wants_blocks else (np.zeros((0, 2)), [])
    limits = np.vstack([[-np.inf, np.inf], local])

    def coordinates_in(span: Floats) -> Ints:
        return units.members(inside(velocities, span))[0]

    block_of = np.full(count, WHOLE)
    for block in reversed(range(1, len(limits))):
        block_of[coordinates_in(limits[block])] = block
    counts = [count, *(len(coordinates_in(span)) for span in local)]
    spans = [JumpSpan(span, [block], counts[block]) for block, span in enumerate(limits)]
    spans += [JumpSpan(span, [below + 1, below + 2], len(coordinates_in(span))) for span, below in bridges]
    blended = in_long_blends(local, velocities)
    return Blocks(limits, np.array(counts), np.append(blended.any(), blended), block_of, spans)
