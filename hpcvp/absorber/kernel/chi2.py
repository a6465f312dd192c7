"""χ², and its gradient by one reverse pass."""

import math

import numpy as np

from hpcvp.absorber.kernel import coarse_grid
from hpcvp.absorber.kernel.convolution import observe, observe_backward, samples_seen
from hpcvp.absorber.kernel.line_shapes import apply_chain_rule, line_gains, update_rows
from hpcvp.absorber.kernel.optical_depth import ALL, KEPT, add_lines, announce, choose_level, clear, needed_spacing
from hpcvp.absorber.kernel.rank_sums import is_mine, pool_slopes, summable
from hpcvp.absorber.kernel.records import CONSTANT, LN_B, LN_N, VELOCITY, Kernel, Span
from hpcvp.absorber.kernel.voigt import exp_minus
from hpcvp.arrays import Floats, Record
from hpcvp.jit.compiling import helper, inlined
from hpcvp.jit.simd import WIDTH, Lanes, filled, load, store, total


@inlined
def level_terms(kernel: Kernel, region: Record, pixel: int) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """The model's derivatives by transmission, continuum, slope and zero level."""
    values, pixels = kernel.gas.values, kernel.pixels
    lever, transmission = load(pixels.lever, pixel), load(pixels.transmission, pixel)
    continuum, span = values[region.continuum] + values[region.slope] * lever, 1 - values[region.zero]
    return span * continuum, span * transmission, span * transmission * lever, 1.0 - continuum * transmission


@inlined
def _lines_backward(kernel: Kernel, region: Record, pieces: int) -> None:
    gas, _, scratch = kernel
    for p in range(pieces):
        piece = scratch.pieces[p]
        by_height, by_u, by_width, kept = filled(0.0), filled(0.0), filled(0.0), piece.kept
        for sample in range(piece.first, piece.stop, WIDTH):
            slope = load(scratch.adjoint, sample)
            by_height = by_height + slope * load(scratch.profiles, kept)
            by_u = by_u + slope * load(scratch.profiles, kept + WIDTH)
            by_width = by_width + slope * load(scratch.profiles, kept + 2 * WIDTH)
            kept += KEPT
        line = gas.lines[piece.line]
        per_constant, per_shift, per_ln_b = line_gains(gas, line)
        by_centre = piece.tau0 / line.width_kms * total(by_u)
        scratch.quantity_slopes[4 * line.row + LN_N] -= summable(piece.tau0 * total(by_height))
        scratch.quantity_slopes[4 * line.row + VELOCITY] += summable(by_centre)
        scratch.quantity_slopes[4 * line.row + LN_B] -= summable(piece.tau0 * per_ln_b * total(by_width))
        scratch.quantity_slopes[4 * line.row + CONSTANT] += summable(by_centre * per_constant)
        scratch.value_slopes[region.shift] += summable(by_centre * per_shift)


@inlined
def _pixels_backward(kernel: Kernel, segment: Record, level: Record, blocks: Span, span: Span) -> None:
    """Leaves -∂χ²/∂τ in `scratch.adjoint`."""
    gas, pixels, scratch = kernel
    region = gas.regions[segment.region]
    clear(scratch.adjoint, span)
    by_continuum, by_slope, by_zero = filled(0.0), filled(0.0), filled(0.0)
    for block in range(blocks[0], blocks[1]):
        pixel = segment.first_pixel + WIDTH * block
        weight = load(pixels.inverse_error, pixel)
        by_model = 2.0 * weight * weight * (load(pixels.model, pixel) - load(pixels.flux, pixel))
        per_transmission, per_continuum, per_slope, per_zero = level_terms(kernel, region, pixel)
        observe_backward(pixels, segment, level, block, by_model * per_transmission, scratch.adjoint)
        by_continuum = by_continuum + by_model * per_continuum
        by_slope, by_zero = by_slope + by_model * per_slope, by_zero + by_model * per_zero
    scratch.value_slopes[region.continuum] += summable(total(by_continuum))
    scratch.value_slopes[region.slope] += summable(total(by_slope))
    scratch.value_slopes[region.zero] += summable(total(by_zero))
    for sample in range(span[0], span[1], WIDTH):
        store(scratch.adjoint, sample, load(scratch.adjoint, sample) * load(scratch.samples, sample))
    clear(scratch.adjoint, coarse_grid.coarse_span(level, span))
    coarse_grid.interpolate(pixels.stencils, level, span, scratch.adjoint, True)


@inlined
def compare(kernel: Kernel, segment: Record, level: Record, blocks: Span, pieces: int, with_slopes: bool) -> float:
    """χ² of some blocks of pixels, from τ in `scratch.samples`, which becomes exp(-τ). Adds to the slopes."""
    gas, pixels, scratch = kernel
    region, span = gas.regions[segment.region], samples_seen(pixels, segment, level, blocks)
    for sample in range(span[0], span[1], WIDTH):
        store(scratch.samples, sample, exp_minus(load(scratch.samples, sample)))
    squares = filled(0.0)
    for block in range(blocks[0], blocks[1]):
        pixel = segment.first_pixel + WIDTH * block
        transmission = observe(pixels, segment, level, block, scratch.samples)
        store(pixels.transmission, pixel, transmission)
        model = gas.values[region.zero] + level_terms(kernel, region, pixel)[0] * transmission
        store(pixels.model, pixel, model)
        residual = (load(pixels.flux, pixel) - model) * load(pixels.inverse_error, pixel)
        squares = squares + residual * residual
    if with_slopes:
        _pixels_backward(kernel, segment, level, blocks, span)
        _lines_backward(kernel, region, pieces)
    return total(squares)


@helper
def evaluate_segment(kernel: Kernel, segment: Record, with_slopes: bool) -> tuple[int, int]:
    """Set `segment.chi2` and add to the slopes, for lines that are up to date. Returns the level and the pieces."""
    _, pixels, scratch = kernel
    chosen = choose_level(kernel, segment, needed_spacing(kernel, segment, ALL))
    level, blocks = pixels.levels[chosen], (np.int64(0), segment.blocks)
    span = samples_seen(pixels, segment, level, blocks)
    clear(scratch.samples, span)
    pieces = add_lines(kernel, segment, level, span, ALL, with_slopes)
    segment.chi2 = compare(kernel, segment, level, blocks, pieces, with_slopes)
    return chosen, pieces


@helper
def evaluate(kernel: Kernel, x: Floats, with_slopes: bool, slack: float) -> float:
    """χ² at the free coordinates `x`, infinite where a sum is impossible. Its gradient goes to `scratch.value_slopes`.

    `slack` multiplies the tolerances: above 1 the result is quicker and good only for guiding proposals, and a team
    of ranks shares the work.
    """
    gas, pixels, scratch = kernel
    for i in range(len(x)):
        gas.values[i] = x[i]
    if not update_rows(gas, gas.every_row, slack):
        return math.inf
    for segment in pixels.segments:
        segment.first_line, segment.stop_line = len(gas.lines), 0
    for index in range(len(gas.lines)):
        announce(kernel, index)
    if with_slopes:
        scratch.quantity_slopes[:] = 0.0
        scratch.value_slopes[:] = 0.0
    chi2 = 0.0
    for index, segment in enumerate(pixels.segments):
        if slack == 1 or is_mine(scratch, index):
            evaluate_segment(kernel, segment, with_slopes)
            chi2 += segment.chi2
    if slack != 1:
        chi2 = pool_slopes(scratch, gas.every_row, len(gas.values), chi2)
    if with_slopes:
        apply_chain_rule(gas, gas.every_row, scratch.quantity_slopes, scratch.value_slopes)
    return chi2
