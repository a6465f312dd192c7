"""Noise that is correlated between neighbouring pixels, or larger than its stated errors.

With r = (flux - model)/error, the filter e[i] = Σ w[lag, i]·r[i - lag] makes independent unit Gaussians, so that
χ² = Σ e². Each segment is a series of its own.
"""

from hpcvp.absorber.kernel.records import NOISE_LAGS, Kernel, Span
from hpcvp.arrays import Record
from hpcvp.jit.compiling import inlined
from hpcvp.jit.simd import WIDTH, filled, load, store, total


@inlined
def place_of(block: int) -> int:
    """Where a block of a segment is in `scratch.residuals`, which has a spare block at each end."""
    return WIDTH * (block + 1)


@inlined
def whitened_chi2(kernel: Kernel, segment: Record, blocks: Span, with_slopes: bool) -> float:
    """From r in `scratch.residuals`, taken as zero beyond `blocks`. `with_slopes` replaces it by ∂(χ²/2)/∂r."""
    _, pixels, scratch = kernel
    per_lag = pixels.whitening.shape[1]
    store(scratch.residuals, place_of(blocks[0] - 1), filled(0.0))
    store(scratch.whitened, place_of(blocks[1]), filled(0.0))
    squares = filled(0.0)
    for block in range(blocks[0], blocks[1]):
        pixel = segment.first_pixel + WIDTH * block
        white = filled(0.0)
        for lag in range(NOISE_LAGS + 1):
            white = white + load(pixels.whitening, lag * per_lag + pixel) * load(
                scratch.residuals, place_of(block) - lag
            )
        store(scratch.whitened, place_of(block), white)
        squares = squares + white * white
    for block in range(blocks[0], blocks[1] if with_slopes else 0):
        pixel = segment.first_pixel + WIDTH * block
        slope = filled(0.0)
        for lag in range(NOISE_LAGS + 1):
            weight = load(pixels.whitening, lag * per_lag + pixel + lag)
            slope = slope + weight * load(scratch.whitened, place_of(block) + lag)
        store(scratch.residuals, place_of(block), slope)
    return total(squares)
