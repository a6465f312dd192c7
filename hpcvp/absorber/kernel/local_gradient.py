"""A quick, rough gradient of χ² for the components of an open edit, to steer Hamiltonian paths.

The other lines' τ is computed once and kept as a background, and only the pixels under the edited lines are compared.
"""

import math

import numpy as np

from hpcvp.absorber.kernel import partial_update
from hpcvp.absorber.kernel.chi2 import compare
from hpcvp.absorber.kernel.convolution import blocks_between, samples_seen
from hpcvp.absorber.kernel.line_shapes import apply_chain_rule
from hpcvp.absorber.kernel.optical_depth import (
    EDITED,
    UNEDITED,
    add_lines,
    choose_level,
    clear,
    needed_spacing,
    reaches,
)
from hpcvp.absorber.kernel.partial_update import NO_LEVEL, Edit
from hpcvp.absorber.kernel.rank_sums import is_mine, pool_slopes
from hpcvp.absorber.kernel.records import Kernel, Span
from hpcvp.arrays import Record
from hpcvp.jit.compiling import NO, YES, helper, inlined
from hpcvp.jit.simd import WIDTH, load, store

BACKGROUND_COARSENING = 1.4  # the other lines' spacings were chosen for the exact χ²
LEAST_SHARED_SEGMENTS = 4  # fewer are not worth a message
INSTRUMENT_SHARE = 0.25  # of its reach; at the ends of a line's window there is little left to spread


@inlined
def _blocks_under_edit(kernel: Kernel, segment: Record) -> Span:
    lo, hi = math.inf, -math.inf
    for line in kernel.tables.lines[segment.first_line : segment.stop_line]:
        if reaches(line, segment, EDITED):
            lo, hi = min(lo, line.lo), max(hi, line.hi)
    margin = INSTRUMENT_SHARE * kernel.tables.regions[segment.region].reach_kms
    return blocks_between(kernel.pixels, segment, lo - margin, hi + margin)


@inlined
def _add_slopes(kernel: Kernel, edit: Edit, segment: Record, blocks: Span) -> None:
    _, pixels, scratch = kernel
    if segment.background_level == NO_LEVEL:
        segment.background_spacing_kms = BACKGROUND_COARSENING * needed_spacing(kernel, segment, UNEDITED)
    chosen = choose_level(kernel, segment, min(segment.background_spacing_kms, needed_spacing(kernel, segment, EDITED)))
    level = pixels.levels[chosen]
    background = edit.backgrounds[segment.first_background :]
    if segment.background_level != chosen:
        segment.background_level = chosen
        span = (np.int64(0), level.samples)
        clear(scratch.samples, span)
        add_lines(kernel, segment, level, span, UNEDITED, NO)
        for sample in range(0, level.samples, WIDTH):
            store(background, sample, load(scratch.samples, sample))
    span = samples_seen(pixels, segment, level, blocks)
    for sample in range(span[0], span[1], WIDTH):
        store(scratch.samples, sample, load(background, sample))
    pieces = add_lines(kernel, segment, level, span, EDITED, YES)
    compare(kernel, segment, level, blocks, pieces, YES)


@helper
def update_slopes(kernel: Kernel, edit: Edit, tolerance_factor: float) -> bool:
    """Fill `scratch.value_slopes` for the values that only the edited rows use. False if those are impossible."""
    tables, pixels, scratch = kernel
    if not partial_update.reshape(kernel, edit, tolerance_factor):
        return False
    for row in edit.rows[: edit.counts[partial_update.ROWS]]:
        for link in tables.links[tables.rows[row].first_link : tables.rows[row].stop_link]:
            scratch.quantity_slopes[link.quantity] = scratch.value_slopes[link.value] = 0.0
    is_shared = edit.counts[partial_update.SEGMENTS] >= LEAST_SHARED_SEGMENTS
    for turn, index in enumerate(edit.segments[: edit.counts[partial_update.SEGMENTS]]):
        if not is_shared or is_mine(scratch, turn):
            blocks = _blocks_under_edit(kernel, pixels.segments[index])
            if blocks[0] < blocks[1]:
                _add_slopes(kernel, edit, pixels.segments[index], blocks)
    if is_shared:
        pool_slopes(scratch, edit.rows[: edit.counts[partial_update.ROWS]], 0.0)
    apply_chain_rule(
        tables, edit.rows[: edit.counts[partial_update.ROWS]], scratch.quantity_slopes, scratch.value_slopes
    )
    return True
