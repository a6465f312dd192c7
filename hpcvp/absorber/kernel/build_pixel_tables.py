"""Cut regions into segments, and give each its choice of sample grids."""

import math
from functools import cache
from itertools import pairwise

import numpy as np

from hpcvp.absorber.kernel import coarse_grid
from hpcvp.absorber.kernel.records import (
    CUMULATIVE_POINTS,
    LEVEL,
    NOISE_LAGS,
    PIECE,
    QUANTITIES,
    SEGMENT,
    TEAM,
    LineTables,
    Pixels,
    Scratch,
    record_array,
)
from hpcvp.absorber.model.components import Model
from hpcvp.absorber.model.line_selection import RegionPixels
from hpcvp.absorber.model.spectrum import GaussianProfile, Instrument
from hpcvp.arrays import Floats, Ints
from hpcvp.jit.simd import WIDTH
from hpcvp.sampling.team import Team

SEGMENT_PIXELS = 192
SAMPLES_PER_PIXEL = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 192, 256, 384, 512)
GAUSSIAN_REACH = 4.7  # in σ; 3e-6 of the profile lies beyond
UNIFORM_KMS = 2e-5
# The error allowed to each approximation, in flux: this, or a smaller share of the noise in the best spectra.
FLUX_TOLERANCE, NOISE_SHARE = 6e-5, 2.4e-3


@cache
def _instrument(instrument: Instrument, pixel_kms: float) -> tuple[Floats, float, float]:
    """The profile's integral from -reach to +reach, that reach, and the b of a Gaussian that is as sharp."""
    unit = np.linspace(-1, 1, CUMULATIVE_POINTS)
    if isinstance(instrument, GaussianProfile):
        integral = np.array([math.erf(x) for x in unit * GAUSSIAN_REACH / math.sqrt(2)])
        return integral, GAUSSIAN_REACH * instrument.sigma_kms, math.sqrt(2) * instrument.sigma_kms
    from scipy.interpolate import CubicSpline

    weights = np.pad(instrument.weights, 3)
    step = pixel_kms / instrument.steps_per_pixel
    integral = CubicSpline(np.linspace(-1, 1, len(weights)), weights).antiderivative()(unit)
    frequencies = np.fft.rfftfreq(16 * len(weights), step)
    response = np.abs(np.fft.rfft(weights / weights.sum(), 16 * len(weights)) * np.sinc(frequencies * pixel_kms))
    highest = 2 * math.pi * frequencies[np.nonzero(response > 2e-5)[0][-1]]
    return integral, step * (len(weights) - 1) / 2, 2 * math.sqrt(math.log(5e4)) / highest


def _cuts(edges: Floats) -> list[int]:
    """Segments end at gaps, and are short enough that one narrow line refines only its own surroundings."""
    gaps = np.nonzero(edges[1:, 0] - edges[:-1, 1] > 4 * np.diff(edges)[1:, 0])[0] + 1
    cuts: list[int] = []
    for first, stop in pairwise([0, *gaps, len(edges)]):
        blocks = math.ceil((stop - first) / WIDTH / math.ceil((stop - first) / SEGMENT_PIXELS))
        cuts += range(first, stop, WIDTH * blocks)
    return [*cuts, len(edges)]


def _levels(edges: Floats, uniform: bool, reach_kms: float, finest_kms: float, first_weight: int) -> list[dict]:
    pitch = float(np.median(np.diff(edges)))
    band_kms = (edges[WIDTH - 1 :: WIDTH, 1] - edges[::WIDTH, 0]).max() + 2 * reach_kms
    levels = []
    for count in SAMPLES_PER_PIXEL:
        block_kms = WIDTH * pitch / count
        squares = math.ceil(band_kms / block_kms) + (not uniform)
        samples = WIDTH * (int((edges[-WIDTH, 0] - edges[0, 0]) / block_kms + 0.02) + squares)
        stop_weight = first_weight + squares * WIDTH * (WIDTH if uniform else len(edges))
        level = {
            "samples": samples,
            "squares": squares,
            "spacing_kms": pitch / count,
            "ratio": coarse_grid.ratio_for(pitch / count),
        }
        levels.append(level | {"first_weight": first_weight, "stop_weight": stop_weight})
        first_weight = stop_weight
        if pitch / count < finest_kms:
            break
    return levels


def _padded(edges: Floats) -> tuple[Floats, bool]:
    """Edges for whole blocks, and whether every pixel is alike."""
    pitch = (edges[-1, 1] - edges[0, 0]) / len(edges)
    even = edges[0, 0] + pitch * (np.arange(len(edges) + -len(edges) % WIDTH)[:, None] + [0, 1])
    if np.abs(even[: len(edges)] - edges).max() < UNIFORM_KMS:
        return even, True
    return np.concatenate([edges, even[len(edges) :]]), False


def build_pixel_tables(
    model: Model, data: list[RegionPixels], tables: LineTables, narrowest_b_kms: float
) -> tuple[Pixels, list[Ints]]:
    """Also completes `tables.regions`. Returns, for each region, where its pixels are in the padded arrays."""
    segments: list[dict] = []
    levels: list[dict] = []
    all_edges = []
    cumulatives = []
    places = []
    count = 0
    for r, (region, record, pixels) in enumerate(zip(model.regions, tables.regions, data, strict=True)):
        pixel_kms = float(np.median(np.diff(pixels.edges_kms)))
        cumulative, reach, b_kms = _instrument(region.instrument, round(pixel_kms, 6))
        cumulatives.append(cumulative)
        b_kms = max(b_kms, pixel_kms / 16)
        noise = np.median(pixels.error[pixels.good]) if pixels.good.any() else 1.0
        tolerance = max(min(FLUX_TOLERANCE, NOISE_SHARE * noise), FLUX_TOLERANCE / 30)
        record["tolerance"] = tolerance
        record["ln_tolerance"] = math.log(tolerance)
        record["reach_kms"] = reach
        record["instrument_b_kms"] = b_kms
        record["ln_instrument_b"] = math.log(b_kms)
        record["first_cumulative"] = r * CUMULATIVE_POINTS
        record["first_segment"] = len(segments)
        place = []
        for first, stop in pairwise(_cuts(pixels.edges_kms)):
            edges, uniform = _padded(pixels.edges_kms[first:stop])
            segment = {"region": r, "first_pixel": count, "blocks": len(edges) // WIDTH, "uniform": uniform}
            segment |= {"lo": edges[0, 0] - reach, "hi": edges[stop - first - 1, 1] + reach, "first_level": len(levels)}
            finest = min(narrowest_b_kms / 10, b_kms / 2)
            levels += _levels(edges, uniform, reach, finest, levels[-1]["stop_weight"] if levels else 0)
            segments.append(segment | {"stop_level": len(levels)})
            all_edges.append(edges)
            place.append(count + np.arange(stop - first))
            count += len(edges)
        record["stop_segment"] = len(segments)
        places.append(np.concatenate(place))

    flux, inverse_error, lever, transmission, fitted = np.zeros((5, count), np.float32)
    for region, pixels, where in zip(model.regions, data, places, strict=True):
        flux[where[pixels.good]] = pixels.flux[pixels.good]
        inverse_error[where[pixels.good]] = 1 / pixels.error[pixels.good]
        lever[where] = pixels.wavelength_a / (region.pivot_a or (region.lo_a + region.hi_a) / 2) - 1
    weights = aligned_zeros(levels[-1]["stop_weight"])
    parts = (
        record_array(SEGMENT, segments),
        record_array(LEVEL, levels),
        np.concatenate(all_edges),
        np.concatenate(cumulatives),
    )
    finest = parts[1]["samples"][parts[0]["stop_level"] - 1]
    parts[0]["first_background"] = np.cumsum(finest) - finest
    parts[0]["signal"] = np.add.reduceat(((1.0 - flux) * inverse_error) ** 2, parts[0]["first_pixel"])
    stencils = coarse_grid.stencils(parts[1]["ratio"].max())
    whitening = np.zeros((NOISE_LAGS + 1, count + WIDTH), np.float32)
    by_pixel = flux, inverse_error, lever, transmission, fitted, whitening
    return Pixels(*parts, weights, stencils, *by_pixel, np.zeros(1)), places


def aligned_zeros(count: int) -> np.ndarray:
    """Sized for the worst case: pages that are never touched cost no memory."""
    spare = np.zeros(count + 16, np.float32)
    first = -spare.ctypes.data % 64 // 4
    return spare[first : first + count]


def allocate_scratch(tables: LineTables, pixels: Pixels) -> Scratch:
    samples = max(int(pixels.levels["samples"].max()), 8 * WIDTH)  # and so no coarse grid has more
    exact = tables.rules[tables.lines["stop_rule"] - 1]
    pieces = int(np.bincount(tables.lines["region"], exact["stop_node"] - exact["first_node"], 1).max()) + 1
    both = samples + samples // coarse_grid.LEAST_RATIO + 4 * WIDTH
    grids = aligned_zeros(both), aligned_zeros(both), aligned_zeros(3 * samples * pieces)
    slopes = np.zeros(QUANTITIES * len(tables.every_owner)), np.zeros(len(tables.values))
    mailbox = np.zeros((2, len(slopes[0]) + 1))
    residuals = aligned_zeros(SEGMENT_PIXELS + 3 * WIDTH), aligned_zeros(SEGMENT_PIXELS + 3 * WIDTH)
    return Scratch(*grids, *residuals, np.zeros(pieces, PIECE), *slopes, np.array([tuple(Team())], TEAM), mailbox)
