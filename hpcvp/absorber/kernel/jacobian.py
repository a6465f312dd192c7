"""The Jacobian of the weighted residuals, one segment at a time, so that it is never held whole."""

import numpy as np

from hpcvp.absorber.kernel import coarse_grid
from hpcvp.absorber.kernel.chi2 import evaluate_segment, flux_derivatives
from hpcvp.absorber.kernel.convolution import blocks_between, observe, samples_seen
from hpcvp.absorber.kernel.line_shapes import line_gains
from hpcvp.absorber.kernel.optical_depth import clear
from hpcvp.absorber.kernel.records import (
    CONSTANT,
    CONTINUUM,
    LN_B,
    LN_N,
    QUANTITIES,
    SHIFT,
    SLOPE,
    VELOCITY,
    ZERO,
    Kernel,
    Span,
)
from hpcvp.arrays import Ints, Record, Singles
from hpcvp.jit.compiling import YES, compiled_in_place, helper, inlined
from hpcvp.jit.simd import WIDTH, load, store


@helper
def _accumulate(jacobian: Singles, used: Ints, value: int, blocks: Span, factor: float) -> None:
    """Add a multiple of the last row."""
    if value < len(used) and factor:
        if not used[value]:
            used[value] = 1
            jacobian[value, :] = np.float32(0)
        row = value * jacobian.shape[1]
        last = len(used) * jacobian.shape[1]
        for pixel in range(WIDTH * blocks[0], WIDTH * blocks[1], WIDTH):
            store(jacobian, row + pixel, load(jacobian, row + pixel) + factor * load(jacobian, last + pixel))


@inlined
def _accumulate_region(
    kernel: Kernel, region: Record, quantity: int, jacobian: Singles, used: Ints, blocks: Span, factor: float
) -> None:
    for link in kernel.tables.links[region.first_link : region.stop_link]:
        if link.quantity % QUANTITIES == quantity:
            _accumulate(jacobian, used, link.value, blocks, factor * link.derivative)


@inlined
def _spread(kernel: Kernel, level: Record, span: Span, pieces: Span, quantity: int) -> None:
    """Leave in `scratch.adjoint` the transmission times one of the three profiles of a line's pieces."""
    _, pixels, scratch = kernel
    clear(scratch.adjoint, span)
    clear(scratch.adjoint, coarse_grid.coarse_span(level, span))
    for piece in scratch.pieces[pieces[0] : pieces[1]]:
        for sample in range(piece.first, piece.stop, WIDTH):
            profile = load(scratch.profiles, piece.kept + 3 * (sample - piece.first) + WIDTH * quantity)
            store(scratch.adjoint, sample, load(scratch.adjoint, sample) + piece.tau0 * profile)
    if scratch.pieces[pieces[0]].first >= level.samples:
        coarse_grid.interpolate(pixels.stencils, level, span, scratch.adjoint, False)
    for sample in range(span[0], span[1], WIDTH):
        store(scratch.adjoint, sample, load(scratch.adjoint, sample) * load(scratch.samples, sample))


@inlined
def _add_line(kernel: Kernel, segment: Record, level: Record, pieces: Span, jacobian: Singles, used: Ints) -> None:
    tables, pixels, scratch = kernel
    line = tables.lines[scratch.pieces[pieces[0]].line]
    region = tables.regions[segment.region]
    blocks = blocks_between(pixels, segment, line.lo - region.reach_kms, line.hi + region.reach_kms)
    if blocks[0] == blocks[1]:
        return
    row, (per_constant, per_shift, per_ln_b) = tables.rows[line.row], line_gains(tables, line)
    for quantity, gain in ((LN_N, -1.0), (VELOCITY, 1 / line.width_kms), (LN_B, -per_ln_b)):
        _spread(kernel, level, samples_seen(pixels, segment, level, blocks), pieces, quantity)
        for block in range(blocks[0], blocks[1]):
            pixel = segment.first_pixel + WIDTH * block
            slopes = (
                observe(pixels, segment, level, block, scratch.adjoint) * flux_derivatives(kernel, region, pixel)[0]
            )
            store(jacobian, len(used) * jacobian.shape[1] + WIDTH * block, slopes * load(pixels.inverse_error, pixel))
        for link in tables.links[row.first_link : row.stop_link]:
            if link.quantity % QUANTITIES == quantity:
                _accumulate(jacobian, used, link.value, blocks, gain * link.derivative)
            elif link.quantity % QUANTITIES == CONSTANT and quantity == VELOCITY:
                _accumulate(jacobian, used, link.value, blocks, gain * per_constant)
        if quantity == VELOCITY:
            _accumulate_region(kernel, region, SHIFT, jacobian, used, blocks, gain * per_shift)


@compiled_in_place
def segment_jacobian(kernel: Kernel, index: int, jacobian: Singles, used: Ints) -> None:
    """∂(model/error)/∂x as (free coordinate, pixel), in the rows that it marks in `used`. Lines must be up to date.

    `jacobian` has one more row, to work in.
    """
    tables, pixels, scratch = kernel
    segment = pixels.segments[index]
    region = tables.regions[segment.region]
    chosen, pieces = evaluate_segment(kernel, segment, YES)
    used[:] = 0
    for quantity in (CONTINUUM, SLOPE, ZERO):
        for block in range(segment.blocks):
            pixel = segment.first_pixel + WIDTH * block
            slopes = flux_derivatives(kernel, region, pixel)[quantity + 1] * load(pixels.inverse_error, pixel)
            store(jacobian, len(used) * jacobian.shape[1] + WIDTH * block, slopes)
        _accumulate_region(kernel, region, quantity, jacobian, used, (np.int64(0), segment.blocks), 1.0)

    first = 0
    for stop in range(1, pieces + 1):
        if stop == pieces or scratch.pieces[stop].line != scratch.pieces[first].line:
            _add_line(kernel, segment, pixels.levels[chosen], (first, stop), jacobian, used)
            first = stop
