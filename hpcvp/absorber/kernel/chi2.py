"""χ², and its gradient by one reverse pass."""

import math

import numpy as np

from hpcvp.absorber.kernel import coarse_grid
from hpcvp.absorber.kernel.convolution import observe, observe_backward, samples_seen
from hpcvp.absorber.kernel.line_shapes import apply_chain_rule, line_gains, update_rows
from hpcvp.absorber.kernel.optical_depth import ALL, KEPT, add_lines, choose_level, clear, needed_spacing, register_line
from hpcvp.absorber.kernel.rank_sums import is_mine, pool_slopes, summable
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
from hpcvp.absorber.kernel.region_terms import apply_region_chain_rule, update_regions
from hpcvp.absorber.kernel.voigt import exp_minus
from hpcvp.absorber.kernel.whitening import place_of, whitened_chi2
from hpcvp.arrays import Floats, Record
from hpcvp.jit.compiling import helper, inlined
from hpcvp.jit.simd import WIDTH, Float8, filled, load, store, total


@inlined
def flux_derivatives(kernel: Kernel, region: Record, pixel: int) -> tuple[Float8, Float8, Float8, Float8]:
    """The model's derivatives by transmission, continuum, slope and zero level."""
    lever = load(kernel.pixels.lever, pixel)
    transmission = load(kernel.pixels.transmission, pixel)
    continuum = region.continuum + region.slope * lever
    span = 1 - region.zero
    return span * continuum, span * transmission, span * transmission * lever, 1.0 - continuum * transmission


@inlined
def _lines_backward(kernel: Kernel, region: Record, pieces: int) -> None:
    tables, _, scratch = kernel
    for p in range(pieces):
        piece = scratch.pieces[p]
        by_height = filled(0.0)
        by_u = filled(0.0)
        by_width = filled(0.0)
        kept = piece.kept
        for sample in range(piece.first, piece.stop, WIDTH):
            slope = load(scratch.adjoint, sample)
            by_height = by_height + slope * load(scratch.profiles, kept)
            by_u = by_u + slope * load(scratch.profiles, kept + WIDTH)
            by_width = by_width + slope * load(scratch.profiles, kept + 2 * WIDTH)
            kept += KEPT
        line = tables.lines[piece.line]
        per_constant, per_shift, per_ln_b = line_gains(tables, line)
        by_centre = piece.tau0 / line.width_kms * total(by_u)
        scratch.quantity_slopes[QUANTITIES * line.row + LN_N] -= summable(piece.tau0 * total(by_height))
        scratch.quantity_slopes[QUANTITIES * line.row + VELOCITY] += summable(by_centre)
        scratch.quantity_slopes[QUANTITIES * line.row + LN_B] -= summable(piece.tau0 * per_ln_b * total(by_width))
        scratch.quantity_slopes[QUANTITIES * line.row + CONSTANT] += summable(by_centre * per_constant)
        scratch.quantity_slopes[region.first_quantity + SHIFT] += summable(by_centre * per_shift)


@inlined
def _pixels_backward(kernel: Kernel, segment: Record, level: Record, blocks: Span, span: Span) -> None:
    """Leaves -∂χ²/∂τ in `scratch.adjoint`."""
    tables, pixels, scratch = kernel
    region = tables.regions[segment.region]
    clear(scratch.adjoint, span)
    by_continuum = filled(0.0)
    by_slope = filled(0.0)
    by_zero = filled(0.0)
    for block in range(blocks[0], blocks[1]):
        pixel = segment.first_pixel + WIDTH * block
        by_model = -2.0 * load(pixels.inverse_error, pixel) * load(scratch.residuals, place_of(block))
        per_transmission, per_continuum, per_slope, per_zero = flux_derivatives(kernel, region, pixel)
        observe_backward(pixels, segment, level, block, by_model * per_transmission, scratch.adjoint)
        by_continuum = by_continuum + by_model * per_continuum
        by_slope = by_slope + by_model * per_slope
        by_zero = by_zero + by_model * per_zero
    scratch.quantity_slopes[region.first_quantity + CONTINUUM] += summable(total(by_continuum))
    scratch.quantity_slopes[region.first_quantity + SLOPE] += summable(total(by_slope))
    scratch.quantity_slopes[region.first_quantity + ZERO] += summable(total(by_zero))
    for sample in range(span[0], span[1], WIDTH):
        store(scratch.adjoint, sample, load(scratch.adjoint, sample) * load(scratch.samples, sample))
    clear(scratch.adjoint, coarse_grid.coarse_span(level, span))
    coarse_grid.interpolate(pixels.stencils, level, span, scratch.adjoint, True)


@inlined
def compare(kernel: Kernel, segment: Record, level: Record, blocks: Span, pieces: int, with_slopes: bool) -> float:
    """χ² of some blocks of pixels, from τ in `scratch.samples`, which becomes exp(-τ). Adds to the slopes."""
    tables, pixels, scratch = kernel
    region = tables.regions[segment.region]
    span = samples_seen(pixels, segment, level, blocks)
    for sample in range(span[0], span[1], WIDTH):
        store(scratch.samples, sample, exp_minus(load(scratch.samples, sample)))
    squares = filled(0.0)
    for block in range(blocks[0], blocks[1]):
        pixel = segment.first_pixel + WIDTH * block
        transmission = observe(pixels, segment, level, block, scratch.samples)
        store(pixels.transmission, pixel, transmission)
        model = region.zero + flux_derivatives(kernel, region, pixel)[0] * transmission
        store(pixels.model, pixel, model)
        residual = (load(pixels.flux, pixel) - model) * load(pixels.inverse_error, pixel)
        store(scratch.residuals, place_of(block), residual)
        squares = squares + residual * residual
    chi2 = whitened_chi2(kernel, segment, blocks, with_slopes) if region.is_whitened else total(squares)
    if with_slopes:
        _pixels_backward(kernel, segment, level, blocks, span)
        _lines_backward(kernel, region, pieces)
    return chi2


@helper
def evaluate_segment(kernel: Kernel, segment: Record, with_slopes: bool) -> tuple[int, int]:
    """Set `segment.chi2` and add to the slopes, for lines that are up to date. Returns the level and the pieces."""
    _, pixels, scratch = kernel
    chosen = choose_level(kernel, segment, needed_spacing(kernel, segment, ALL))
    level = pixels.levels[chosen]
    blocks = (np.int64(0), segment.blocks)
    span = samples_seen(pixels, segment, level, blocks)
    clear(scratch.samples, span)
    pieces = add_lines(kernel, segment, level, span, ALL, with_slopes)
    segment.chi2 = compare(kernel, segment, level, blocks, pieces, with_slopes)
    return chosen, pieces


@helper
def evaluate(kernel: Kernel, x: Floats, with_slopes: bool, tolerance_factor: float) -> float:
    """χ² at the free coordinates `x`, infinite where a sum is impossible. Its gradient goes to `scratch.value_slopes`.

    `tolerance_factor` multiplies the tolerances: above 1 the result is quicker and good only for guiding proposals,
    and a team of ranks shares the work.
    """
    tables, pixels, scratch = kernel
    for i in range(len(x)):
        tables.values[i] = x[i]
    update_regions(tables)
    if not update_rows(tables, tables.every_row, tolerance_factor):
        return math.inf
    for segment in pixels.segments:
        segment.first_line, segment.stop_line = len(tables.lines), 0
    for row in tables.rows:
        for index in tables.line_order[row.first_line : row.first_line if row.is_absent else row.stop_line]:
            register_line(kernel, index)
    if with_slopes:
        scratch.quantity_slopes[:] = 0.0
        scratch.value_slopes[:] = 0.0
    chi2 = 0.0
    for index, segment in enumerate(pixels.segments):
        if tolerance_factor == 1 or is_mine(scratch, index):
            evaluate_segment(kernel, segment, with_slopes)
            chi2 += segment.chi2
    if tolerance_factor != 1:
        chi2 = pool_slopes(scratch, tables.every_owner, chi2)
    if with_slopes:
        apply_chain_rule(tables, tables.every_row, scratch.quantity_slopes, scratch.value_slopes)
        apply_region_chain_rule(tables, scratch.quantity_slopes, scratch.value_slopes)
    return chi2


@inlined
def current_log_likelihood(kernel: Kernel) -> float:
    """At the values of the last exact evaluation, or of the partial updates since."""
    result = kernel.pixels.log_norm[0]
    for segment in kernel.pixels.segments:
        result -= segment.chi2 / 2
    return result
