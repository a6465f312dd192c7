"""The Jacobian of the weighted residuals, one segment at a time, so that it is never held whole."""

import numpy as np

from hpcvp.absorber import coarse_grid
from hpcvp.absorber.chi2 import evaluate_segment, level_terms
from hpcvp.absorber.gas import line_gains
from hpcvp.absorber.instrument import observe, samples_seen
from hpcvp.absorber.lanes import WIDTH, Lanes, load, store
from hpcvp.absorber.records import CONSTANT, LN_B, LN_N, VELOCITY, Kernel
from hpcvp.absorber.transmission import clear
from hpcvp.arrays import Ints, Singles
from hpcvp.compiled import YES, compiled_in_place, helper


@helper
def _accumulate(jacobian: Singles, used: Ints, value: int, block: int, slopes: Lanes) -> None:
    if value < len(used):
        if not used[value]:
            used[value] = 1
            jacobian[value, :] = np.float32(0)
        at = value * jacobian.shape[1] + WIDTH * block
        store(jacobian, at, load(jacobian, at) + slopes)


@compiled_in_place
def segment_jacobian(kernel: Kernel, index: int, jacobian: Singles, used: Ints) -> None:
    """∂(model/error)/∂x as (free coordinate, pixel), in the rows that it marks in `used`. Lines must be up to date."""
    gas, pixels, scratch = kernel
    segment = pixels.segments[index]
    region = gas.regions[segment.region]
    chosen, pieces = evaluate_segment(kernel, segment, YES)
    level = pixels.levels[chosen]
    span, used[:] = samples_seen(pixels, segment, level, (np.int64(0), segment.blocks)), 0
    for block in range(segment.blocks):
        weight = load(pixels.inverse_error, segment.first_pixel + WIDTH * block)
        terms = level_terms(kernel, region, segment.first_pixel + WIDTH * block)
        for k, value in enumerate((region.continuum, region.slope, region.zero)):
            _accumulate(jacobian, used, value, block, weight * terms[k + 1])

    first = 0
    while first < pieces:
        line, stop = gas.lines[scratch.pieces[first].line], first + 1
        while stop < pieces and scratch.pieces[stop].line == scratch.pieces[first].line:
            stop += 1
        row = gas.rows[line.row]
        per_constant, per_shift, per_ln_b = line_gains(gas, line)
        for quantity, gain in ((LN_N, -1.0), (VELOCITY, 1 / line.width_kms), (LN_B, -per_ln_b)):
            clear(scratch.adjoint, (0, coarse_grid.coarse_span(level, span)[1]))
            for p in range(first, stop):
                piece = scratch.pieces[p]
                for sample in range(piece.first, piece.stop, WIDTH):
                    profile = load(scratch.profiles, piece.kept + 3 * (sample - piece.first) + WIDTH * quantity)
                    store(scratch.adjoint, sample, load(scratch.adjoint, sample) + (gain * piece.tau0) * profile)
            if scratch.pieces[first].first >= level.samples:
                coarse_grid.interpolate(pixels.stencils, level, span, scratch.adjoint, False)
            for sample in range(span[0], span[1], WIDTH):
                store(scratch.adjoint, sample, load(scratch.adjoint, sample) * load(scratch.samples, sample))
            for block in range(segment.blocks):
                pixel = segment.first_pixel + WIDTH * block
                slopes = observe(pixels, segment, level, block, scratch.adjoint)
                slopes = slopes * level_terms(kernel, region, pixel)[0] * load(pixels.inverse_error, pixel)
                for k in range(row.first_link, row.stop_link):
                    link = gas.links[k]
                    if link.quantity % 4 == quantity:
                        _accumulate(jacobian, used, link.value, block, link.derivative * slopes)
                    elif link.quantity % 4 == CONSTANT and quantity == VELOCITY:
                        _accumulate(jacobian, used, link.value, block, per_constant * slopes)
                if quantity == VELOCITY:
                    _accumulate(jacobian, used, region.shift, block, per_shift * slopes)
        first = stop
