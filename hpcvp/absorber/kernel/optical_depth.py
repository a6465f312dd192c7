"""The optical depth τ on one segment's grid of samples."""

import math
from typing import NamedTuple

import numpy as np

from hpcvp.absorber.kernel import coarse_grid
from hpcvp.absorber.kernel.convolution import fill_weights
from hpcvp.absorber.kernel.records import Kernel, Scratch, Span
from hpcvp.absorber.kernel.voigt import SMALL_DAMPING, damped_core, exp_minus, lightly_damped_core, wing
from hpcvp.absorber.model.atomic_data import C_KMS
from hpcvp.arrays import Record, Singles
from hpcvp.jit.compiling import inlined, runtime_constants
from hpcvp.jit.simd import WIDTH, Float8, counting, filled, load, store

KEPT = 3 * WIDTH  # a profile and its two derivatives, block by block
UNEDITED, EDITED, ALL = runtime_constants(1, 2, 3)  # which lines


class Grid(NamedTuple):
    lo: float  # the velocity of sample 0
    spacing_kms: float
    span: Span


@inlined
def _lyman_continuum(ramp_kms: float, u: Float8) -> tuple[Float8, Float8, Float8]:
    """(λ/λ_edge)³, falling linearly to zero over the last unit of u."""
    cube_rate = 3 * ramp_kms / C_KMS
    cube = exp_minus(u * -cube_rate)
    h = cube * min(max(-1.0 * u, 0.0), 1.0)
    on_ramp = min(max((0.25 - (u + 0.5) * (u + 0.5)) * 1e6, 0.0), 1.0)
    return h, h * cube_rate - cube * on_ramp, filled(0.0)


@inlined
def _add(
    scratch: Scratch, sample: int, kept: int, tau0: np.float32, profile: tuple[Float8, Float8, Float8], keep: bool
) -> None:
    store(scratch.samples, sample, load(scratch.samples, sample) + tau0 * profile[0])
    if keep:
        store(scratch.profiles, kept, profile[0])
        store(scratch.profiles, kept + WIDTH, profile[1])
        store(scratch.profiles, kept + 2 * WIDTH, profile[2])


@inlined
def _window(centre: float, half_width: float, span: Span) -> Span:
    """Whole blocks of samples."""
    first = int(min(max(centre - half_width + 1, span[0]), span[1])) & -WIDTH
    return first, max(first, int(min(max(centre + half_width + WIDTH, span[0]), span[1])) & -WIDTH)


@inlined
def _add_node(scratch: Scratch, line: Record, node: Record, grid: Grid, piece: Record, keep: bool) -> None:
    per_kms = 1 / grid.spacing_kms
    span = grid.span
    centre = (line.centre + node.offset_kms - grid.lo) * per_kms
    reach = max(line.core_kms, line.wing_kms * node.root_share)
    piece.first, piece.stop = _window(centre, reach * per_kms, span)
    core_first, core_stop = _window(centre, line.core_kms * per_kms, span)
    piece.tau0 = line.tau0 * node.share
    tau0 = np.float32(piece.tau0)
    a = np.float32(line.damping_kms / line.width_kms)

    # Counting from the sample nearest the centre keeps u exact in single precision.
    nearest = math.floor(centre)
    step = grid.spacing_kms / line.width_kms
    curvature = 0.0 if line.is_limit else -step * grid.spacing_kms / (2 * C_KMS)  # u = (c/b)(1 - λc/λ)
    whole = counting() + (piece.first - nearest)
    part = filled(centre - nearest)
    kept = piece.kept
    for sample in range(piece.first, piece.stop, WIDTH):
        distance = whole - part
        u = distance * (distance * curvature + step)
        if sample < core_first or sample >= core_stop:
            _add(scratch, sample, kept, tau0, wing(a, u), keep)
        elif line.is_limit:
            _add(scratch, sample, kept, tau0, _lyman_continuum(line.ramp_kms, u), keep)
        elif a <= SMALL_DAMPING:
            _add(scratch, sample, kept, tau0, lightly_damped_core(a, u), keep)
        else:
            _add(scratch, sample, kept, tau0, damped_core(a, u), keep)
        whole = whole + WIDTH
        kept = kept + KEPT


@inlined
def register_line(kernel: Kernel, index: int) -> Span:
    """Put a line into the range of each segment that it reaches. Returns the range of those segments."""
    line = kernel.tables.lines[index]
    segments = kernel.pixels.segments
    region = kernel.tables.regions[line.region]
    first = region.first_segment
    above = region.stop_segment
    while first < above:
        middle = (first + above) // 2
        first, above = (first, middle) if segments[middle].hi > line.lo else (middle + 1, above)
    stop = first
    while stop < region.stop_segment and segments[stop].lo < line.hi:
        segments[stop].first_line = min(segments[stop].first_line, index)
        segments[stop].stop_line = max(segments[stop].stop_line, index + 1)
        stop += 1
    return first, stop


@inlined
def reaches(line: Record, segment: Record, which: int) -> bool:
    return (which >> line.is_edited) & 1 and line.lo < segment.hi and line.hi > segment.lo


@inlined
def needed_spacing(kernel: Kernel, segment: Record, which: int) -> float:
    spacing_kms = kernel.tables.regions[segment.region].instrument_b_kms
    for line in kernel.tables.lines[segment.first_line : segment.stop_line]:
        if reaches(line, segment, which) and coarse_grid.has_core_near(line, segment, 0.0):
            spacing_kms = min(spacing_kms, line.spacing_kms)
    return spacing_kms


@inlined
def choose_level(kernel: Kernel, segment: Record, spacing_kms: float) -> int:
    pixels = kernel.pixels
    chosen = segment.first_level
    while chosen < segment.stop_level - 1 and pixels.levels[chosen].spacing_kms > spacing_kms:
        chosen += 1
    if not pixels.levels[chosen].ready:
        fill_weights(pixels, kernel.tables.regions[segment.region], segment, pixels.levels[chosen])
    return chosen


@inlined
def clear(samples: Singles, span: Span) -> None:
    for sample in range(span[0], span[1], WIDTH):
        store(samples, sample, filled(0.0))


@inlined
def add_lines(kernel: Kernel, segment: Record, level: Record, span: Span, which: int, keep: bool) -> int:
    """Add τ to a span of `scratch.samples`. With `keep`, list the profiles in `scratch.pieces`, and count them."""
    tables, pixels, scratch = kernel
    fine = Grid(segment.lo, level.spacing_kms, span)
    coarse_kms = level.ratio * level.spacing_kms
    coarse = Grid(segment.lo - coarse_grid.origin(level) * coarse_kms, coarse_kms, coarse_grid.coarse_span(level, span))
    clear(scratch.samples, coarse.span)
    count = kept = 0
    for k in range(segment.first_line, segment.stop_line):
        line = tables.lines[k]
        if reaches(line, segment, which):
            grid = coarse if level.ratio and coarse_grid.is_smooth(line, segment, coarse_kms) else fine
            for n in range(line.first_node, line.stop_node):
                piece = scratch.pieces[count]
                piece.line = k
                piece.kept = kept
                if keep:  # written out twice so that each copy is compiled for a constant
                    _add_node(scratch, line, tables.nodes[n], grid, piece, True)
                    count = count + 1
                    kept = kept + 3 * (piece.stop - piece.first)
                else:
                    _add_node(scratch, line, tables.nodes[n], grid, piece, False)
    coarse_grid.interpolate(pixels.stencils, level, span, scratch.samples, False)
    return count
