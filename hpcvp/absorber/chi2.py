"""χ², and its gradient by one reverse pass."""

import math

from hpcvp.absorber.gas import apply_chain_rule, line_gains, update_rows
from hpcvp.absorber.instrument import observe, observe_backward
from hpcvp.absorber.lanes import WIDTH, Lanes, filled, load, store, total
from hpcvp.absorber.records import CONSTANT, LN_B, LN_N, VELOCITY, Kernel
from hpcvp.absorber.transmission import KEPT, announce, transmit
from hpcvp.arrays import Floats, Record
from hpcvp.compiled import helper, inlined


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
        scratch.quantity_slopes[4 * line.row + LN_N] -= piece.tau0 * total(by_height)
        scratch.quantity_slopes[4 * line.row + VELOCITY] += by_centre
        scratch.quantity_slopes[4 * line.row + LN_B] -= piece.tau0 * per_ln_b * total(by_width)
        scratch.quantity_slopes[4 * line.row + CONSTANT] += by_centre * per_constant
        scratch.value_slopes[region.shift] += by_centre * per_shift


@inlined
def _pixels_backward(kernel: Kernel, region: Record, segment: Record, level: Record) -> None:
    """Leaves -∂χ²/∂τ in `scratch.adjoint`."""
    _, pixels, scratch = kernel
    for sample in range(0, level.samples, WIDTH):
        store(scratch.adjoint, sample, filled(0.0))
    by_continuum, by_slope, by_zero = filled(0.0), filled(0.0), filled(0.0)
    for block in range(segment.blocks):
        pixel = segment.first_pixel + WIDTH * block
        weight = load(pixels.inverse_error, pixel)
        by_model = 2.0 * weight * weight * (load(pixels.model, pixel) - load(pixels.flux, pixel))
        per_transmission, per_continuum, per_slope, per_zero = level_terms(kernel, region, pixel)
        observe_backward(pixels, segment, level, block, by_model * per_transmission, scratch.adjoint)
        by_continuum = by_continuum + by_model * per_continuum
        by_slope, by_zero = by_slope + by_model * per_slope, by_zero + by_model * per_zero
    scratch.value_slopes[region.continuum] += total(by_continuum)
    scratch.value_slopes[region.slope] += total(by_slope)
    scratch.value_slopes[region.zero] += total(by_zero)
    for sample in range(0, level.samples, WIDTH):
        store(scratch.adjoint, sample, load(scratch.adjoint, sample) * load(scratch.samples, sample))


@helper
def evaluate_segment(kernel: Kernel, segment: Record, with_slopes: bool) -> tuple[int, int]:
    """Set `segment.chi2` and add to the slopes, for lines that are up to date. Returns what `transmit` does."""
    gas, pixels, scratch = kernel
    region = gas.regions[segment.region]
    chosen, pieces = transmit(kernel, segment, with_slopes)
    level = pixels.levels[chosen]
    squares = filled(0.0)
    for block in range(segment.blocks):
        pixel = segment.first_pixel + WIDTH * block
        transmission = observe(pixels, segment, level, block, scratch.samples)
        store(pixels.transmission, pixel, transmission)
        model = gas.values[region.zero] + level_terms(kernel, region, pixel)[0] * transmission
        store(pixels.model, pixel, model)
        residual = (load(pixels.flux, pixel) - model) * load(pixels.inverse_error, pixel)
        squares = squares + residual * residual
    segment.chi2 = total(squares)
    if with_slopes:
        _pixels_backward(kernel, region, segment, level)
        _lines_backward(kernel, region, pieces)
    return chosen, pieces


@helper
def evaluate(kernel: Kernel, x: Floats, with_slopes: bool, slack: float) -> float:
    """χ² at the free coordinates `x`, infinite where a sum is impossible. Its gradient goes to `scratch.value_slopes`.

    `slack` multiplies the tolerances: above 1 the result is quicker and good only for guiding proposals.
    """
    gas, pixels, scratch = kernel
    for i in range(len(x)):
        gas.values[i] = x[i]
    if not update_rows(gas, 0, len(gas.rows), slack):
        return math.inf
    for segment in pixels.segments:
        segment.first_line, segment.stop_line = len(gas.lines), 0
    for index in range(len(gas.lines)):
        announce(kernel, index)
    if with_slopes:
        scratch.quantity_slopes[:] = 0.0
        scratch.value_slopes[:] = 0.0
    chi2 = 0.0
    for segment in pixels.segments:
        evaluate_segment(kernel, segment, with_slopes)
        chi2 += segment.chi2
    if with_slopes:
        apply_chain_rule(gas, scratch.quantity_slopes, scratch.value_slopes)
    return chi2
