"""From transmission on a fine grid to pixels: the instrument profile and the pixel's width as one banded matrix."""

from hpcvp.absorber.kernel.records import CUMULATIVE_POINTS, Pixels, Span
from hpcvp.arrays import Record, Singles
from hpcvp.jit.compiling import helper, inlined
from hpcvp.jit.simd import (
    SQUARE_SIZE,
    WIDTH,
    Float8,
    as_columns,
    as_rows,
    column_sums,
    load,
    load_square,
    row_sums,
    store,
)


@inlined
def _band(pixels: Pixels, segment: Record, level: Record, block: int) -> tuple[int, int]:
    """The first sample that a block of pixels sees, and where its weights start."""
    offset = pixels.edges_kms[segment.first_pixel + WIDTH * block, 0] - pixels.edges_kms[segment.first_pixel, 0]
    first_sample = WIDTH * int(offset / (WIDTH * level.spacing_kms) + 0.01)
    return first_sample, level.first_weight + (0 if segment.uniform else block * level.squares * SQUARE_SIZE)


@inlined
def samples_seen(pixels: Pixels, segment: Record, level: Record, blocks: Span) -> Span:
    last = _band(pixels, segment, level, blocks[1] - 1)[0]
    return _band(pixels, segment, level, blocks[0])[0], last + WIDTH * level.squares


@inlined
def blocks_between(pixels: Pixels, segment: Record, lo_kms: float, hi_kms: float) -> Span:
    first, stop = 0, segment.blocks
    while first < stop and pixels.edges_kms[segment.first_pixel + WIDTH * first + WIDTH - 1, 1] < lo_kms:
        first += 1
    while first < stop and pixels.edges_kms[segment.first_pixel + WIDTH * (stop - 1), 0] > hi_kms:
        stop -= 1
    return first, stop


@inlined
def _cumulative(pixels: Pixels, region: Record, offset_kms: float) -> float:
    position = min(max((offset_kms / region.reach_kms + 1) / 2, 0.0), 1 - 1e-12) * (CUMULATIVE_POINTS - 1)
    below = region.first_cumulative + int(position)
    return pixels.cumulative[below] + (position - int(position)) * (
        pixels.cumulative[below + 1] - pixels.cumulative[below]
    )


@helper
def fill_weights(pixels: Pixels, region: Record, segment: Record, level: Record) -> None:
    """Most levels are never used, so each is computed when it first is."""
    for block in range(1 if segment.uniform else segment.blocks):
        first_sample, first_weight = _band(pixels, segment, level, block)
        for lane in range(WIDTH):
            pixel = segment.first_pixel + WIDTH * block + lane
            norm = 0.0
            for normalised in (False, True):
                for j in range(WIDTH * level.squares):
                    sample_kms = segment.lo + (first_sample + j) * level.spacing_kms
                    weight = _cumulative(pixels, region, sample_kms - pixels.edges_kms[pixel, 0])
                    weight -= _cumulative(pixels, region, sample_kms - pixels.edges_kms[pixel, 1])
                    if normalised:
                        pixels.weights[first_weight + j // WIDTH * SQUARE_SIZE + lane * WIDTH + j % WIDTH] = (
                            weight / norm
                        )
                    else:
                        norm += weight
    level.ready = 1


@inlined
def observe(pixels: Pixels, segment: Record, level: Record, block: int, samples: Singles) -> Float8:
    """One block of pixels."""
    sample, weight = _band(pixels, segment, level, block)
    sums = load_square(pixels.weights, weight) * as_rows(load(samples, sample))
    for k in range(1, level.squares):
        sums = sums + load_square(pixels.weights, weight + k * SQUARE_SIZE) * as_rows(load(samples, sample + k * WIDTH))
    return row_sums(sums)


@inlined
def observe_backward(
    pixels: Pixels, segment: Record, level: Record, block: int, slopes: Float8, adjoint: Singles
) -> None:
    """The transpose of `observe`, added to `adjoint`."""
    sample, weight = _band(pixels, segment, level, block)
    columns = as_columns(slopes)
    for k in range(level.squares):
        spread = column_sums(load_square(pixels.weights, weight + k * SQUARE_SIZE) * columns)
        store(adjoint, sample + k * WIDTH, load(adjoint, sample + k * WIDTH) + spread)
