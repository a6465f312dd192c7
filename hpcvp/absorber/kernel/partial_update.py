"""Change some components and pay only for the segments that their lines reach.

An edit runs: `include` each row, write the new values, `reshape`, `rescore` the listed segments, and `close`.
"""

from typing import NamedTuple

import numpy as np

from hpcvp.absorber.kernel.build_pixel_tables import aligned_zeros
from hpcvp.absorber.kernel.chi2 import evaluate_segment
from hpcvp.absorber.kernel.likelihood import Likelihood
from hpcvp.absorber.kernel.line_shapes import update_rows
from hpcvp.absorber.kernel.optical_depth import register_line
from hpcvp.absorber.kernel.records import Kernel
from hpcvp.arrays import Ints, Singles
from hpcvp.jit.compiling import NO, helper, inlined
from hpcvp.sampling.density import Density

ROWS, SEGMENTS = range(2)
NO_LEVEL = -1
HOPELESS = 5.0  # in log-likelihood


class Edit(NamedTuple):
    rows: Ints
    segments: Ints  # those with the most signal first, since they refuse a bad edit soonest
    counts: Ints  # how many of each are in use
    backgrounds: Singles  # for the local gradient


class Workspace(NamedTuple):
    """Moves expect the kernel as an exact evaluation of `density` at their coordinates leaves it, and leave it so."""

    kernel: Kernel
    density: Density
    edit: Edit


def new_workspace(likelihood: Likelihood) -> Workspace:
    kernel = likelihood.kernel
    segments = kernel.pixels.segments
    levels = kernel.pixels.levels
    lists = (np.zeros(count, np.int64) for count in (len(kernel.tables.rows), len(segments), 2))
    backgrounds = aligned_zeros(segments["first_background"][-1] + levels["samples"][-1])
    return Workspace(kernel, likelihood.density, Edit._make([*lists, backgrounds]))


@inlined
def _list_segments(kernel: Kernel, edit: Edit, row: int) -> None:
    tables = kernel.tables
    segments = kernel.pixels.segments
    for line in tables.line_order[tables.rows[row].first_line : tables.rows[row].stop_line]:
        tables.lines[line].is_edited = 1
        first, stop = register_line(kernel, line)
        for index in range(first, stop):
            segment = segments[index]
            at = edit.counts[SEGMENTS]
            if not segment.is_edited:
                segment.is_edited = 1
                segment.chi2_before = segment.chi2
                segment.background_level = NO_LEVEL
                while at > 0 and segments[edit.segments[at - 1]].signal < segment.signal:
                    edit.segments[at] = edit.segments[at - 1]
                    at = at - 1
                edit.segments[at] = index
                edit.counts[SEGMENTS] += 1


@helper
def include(kernel: Kernel, edit: Edit, row: int) -> None:
    edit.rows[edit.counts[ROWS]] = row
    edit.counts[ROWS] += 1
    _list_segments(kernel, edit, row)


@helper
def reshape(kernel: Kernel, edit: Edit, tolerance_factor: float) -> bool:
    """Bring the included rows up to date with the kernel's values. False if those are impossible."""
    if not update_rows(kernel.tables, edit.rows[: edit.counts[ROWS]], tolerance_factor):
        return False
    for row in edit.rows[: edit.counts[ROWS]]:
        _list_segments(kernel, edit, row)
    return True


@helper
def rescore(kernel: Kernel, index: int) -> float:
    """What one listed segment gains in log-likelihood."""
    segment = kernel.pixels.segments[index]
    evaluate_segment(kernel, segment, NO)
    return (segment.chi2_before - segment.chi2) / 2


@helper
def total_gain(kernel: Kernel, edit: Edit) -> float:
    """Reshape, and rescore every listed segment."""
    if not reshape(kernel, edit, 1.0):
        return -np.inf
    gain = 0.0
    for index in edit.segments[: edit.counts[SEGMENTS]]:
        gain += rescore(kernel, index)
    return gain


@helper
def is_accepted(kernel: Kernel, edit: Edit, gain: float, beta: float, rng: np.random.Generator) -> bool:
    """Reshape, and make the Metropolis test. `gain` is the log of the acceptance ratio but for the likelihood's part.

    It is a delayed acceptance (Christen & Fox 2005), so that most bad changes cost one segment. What a segment gains
    or loses beyond a bound is tested at once, and the rest at the end. The bound is the same for the reverse change.
    """
    if not reshape(kernel, edit, 1.0):
        return False
    bound = HOPELESS + abs(gain)
    for index in edit.segments[: edit.counts[SEGMENTS]]:
        change = beta * rescore(kernel, index)
        bounded = max(min(change, bound), -bound)
        if not (change >= bounded or -rng.standard_exponential() < change - bounded):
            return False
        gain += bounded
    return -rng.standard_exponential() < gain


@helper
def close(kernel: Kernel, edit: Edit, keep: bool) -> None:
    """To undo an edit, first put the kernel's values back."""
    tables = kernel.tables
    segments = kernel.pixels.segments
    if not keep:
        update_rows(tables, edit.rows[: edit.counts[ROWS]], 1.0)
    for row in edit.rows[: edit.counts[ROWS]]:
        for line in tables.line_order[tables.rows[row].first_line : tables.rows[row].stop_line]:
            tables.lines[line].is_edited = 0
    for index in edit.segments[: edit.counts[SEGMENTS]]:
        segments[index].is_edited = 0
        if not keep:
            segments[index].chi2 = segments[index].chi2_before
    edit.counts[ROWS] = edit.counts[SEGMENTS] = 0
