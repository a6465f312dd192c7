"""A second, coarser grid, so that one very narrow line does not make every line near it costly.

The lines that are smooth across a segment are summed on it, and their τ is interpolated to the fine grid once.
Its samples follow the fine ones in the same arrays, with a spare block before and after.
"""

import numpy as np

from hpcvp.absorber.kernel.records import Span
from hpcvp.arrays import Record, Singles
from hpcvp.jit.compiling import inlined
from hpcvp.jit.simd import (
    SQUARE_SIZE,
    WIDTH,
    as_columns,
    as_rows,
    column_sums,
    load,
    load_square,
    row_sums,
    store,
)

COARSE_KMS = 0.45  # on which lines with b above about 2 km/s are smooth
LEAST_RATIO, MOST_RATIO = 3, 32  # of the two spacings
# Eight-point interpolation errs by about 3·τ₀·(spacing/b)⁸, and is allowed a third of the tolerance.
CORE_ERROR, CLEARANCE = 9.0, 12  # the second is in coarse samples, between a segment and the core of a narrow line


def ratio_for(spacing_kms: float) -> int:
    """0 where a second grid would save too little."""
    ratio = min(int(COARSE_KMS / spacing_kms), MOST_RATIO)
    return ratio if ratio >= LEAST_RATIO else 0


def stencils(most_ratio: int) -> Singles:
    """Lagrange's weights (coarse sample, fine sample), for each ratio from 1 up and each block until they repeat."""
    ratios, blocks = (indices[:, None] for indices in np.tril_indices(most_ratio))
    positions = (WIDTH * blocks + np.arange(WIDTH)) / (ratios + 1)
    positions -= np.floor(positions.mean(axis=1, keepdims=True)) - (WIDTH // 2 - 1)
    weights = np.ones((len(positions), WIDTH, WIDTH))
    for own, other in np.argwhere(~np.eye(WIDTH, dtype=bool)):
        weights[:, own] *= (positions - other) / (own - other)
    return weights.astype(np.float32).ravel()


@inlined
def origin(level: Record) -> int:
    """The coarse sample that lies at the first fine one."""
    return level.samples + WIDTH


@inlined
def _first_tap(level: Record, sample: int) -> int:
    return origin(level) + int((sample + (WIDTH - 1) / 2) * (1 / level.ratio)) - (WIDTH // 2 - 1)


@inlined
def coarse_span(level: Record, span: Span) -> Span:
    """The whole blocks from which a span of fine samples is interpolated."""
    if not level.ratio:
        return level.samples, level.samples
    return _first_tap(level, span[0]) & -WIDTH, (_first_tap(level, span[1] - WIDTH) + 2 * WIDTH - 1) & -WIDTH


@inlined
def has_core_near(line: Record, segment: Record, margin_kms: float) -> bool:
    reach_kms = line.core_kms + line.spread_kms + margin_kms
    return segment.lo - reach_kms < line.centre < segment.hi + reach_kms


@inlined
def is_smooth(line: Record, segment: Record, spacing_kms: float) -> bool:
    if not has_core_near(line, segment, CLEARANCE * spacing_kms):
        return True
    return not line.is_limit and CORE_ERROR * line.tau0 * spacing_kms**8 < line.tolerance * line.width_kms**8


@inlined
def interpolate(weights: Singles, level: Record, span: Span, samples: Singles, backward: bool) -> None:
    """Add the coarse samples to a span of the fine ones, or, `backward`, apply the transpose."""
    if not level.ratio:
        return
    first = level.ratio * (level.ratio - 1) // 2
    phase = span[0] // WIDTH % level.ratio
    for sample in range(span[0], span[1], WIDTH):
        square = load_square(weights, (first + phase) * SQUARE_SIZE)
        tap = _first_tap(level, sample)
        if backward:
            store(samples, tap, load(samples, tap) + row_sums(square * as_rows(load(samples, sample))))
        else:
            store(samples, sample, load(samples, sample) + column_sums(square * as_columns(load(samples, tap))))
        phase = phase + 1 if phase + 1 < level.ratio else 0
