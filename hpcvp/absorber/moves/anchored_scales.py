"""Anchors, which let a path's steps follow what the spectrum shows where each component now is.

A line in a black trough, or beyond its region's end, is far freer than its strength suggests. But no step may depend
on its own coordinate. So each velocity and width x gets an anchor a, drawn with the density exp(-((x - a)/half)⁴), and
the steps are set from the anchors alone. The path then follows the posterior times that density. Both are Gibbs steps
on the joint distribution of x and a, whose marginal is the posterior. A velocity's `half` depends on the anchor of b
and not on b, so the density's norm stays the same along a path.
"""

import math
from typing import NamedTuple

import numpy as np

from hpcvp.absorber.kernel.likelihood import Likelihood
from hpcvp.absorber.kernel.records import LineTables, record_type
from hpcvp.absorber.kernel.voigt import INV_SQRT_PI, exp_minus
from hpcvp.absorber.moves.step_scales import (
    VELOCITY_AXIS,
    WIDTH_AXIS,
    Scales,
    most_column_information,
    set_column_scales,
)
from hpcvp.arrays import Floats, Record, Records, Singles
from hpcvp.jit import simd
from hpcvp.jit.compiling import compiled_in_place, helper, inlined
from hpcvp.jit.simd import filled, load, total

HALF_LN_B, HALF_WIDTHS = (
    1.0,
    1.5,
)  # how far a path strays from an anchor; the second is in observed line widths
LOOKED_AT = 0.7  # of each half; a path seldom strays further
ANCHOR_STIFFNESS = 2.5
WING_TAU = 0.01  # pixels count out to where the best fit's line is this deep
VIEW = record_type(ints="first stop", floats="offset_kms")  # a line's pixels, and its centre less its velocity
Anchor = tuple[float, float]  # its value, and about how far each way a path may stray from it


class PixelWeights(NamedTuple):
    """Every good fit has about the best fit's transmission F, so a change of τ shows in proportion to F/error."""

    views: Records
    velocities: Singles  # by pixel
    weights: Singles  # (F/error)²


def pixel_weights_of(likelihood: Likelihood) -> PixelWeights:
    (tables, pixels, _), density = likelihood.kernel, likelihood.density
    lines = tables.lines
    rows = tables.rows[tables.lines["row"]]
    velocities = pixels.edges_kms.mean(axis=1)
    lower, upper = (
        np.append(limit, tables.values[len(limit) :]) for limit in (density.prior.lower, density.prior.upper)
    )
    views = np.zeros(len(lines), VIEW)
    views["offset_kms"] = lines["centre"] - tables.values[rows["z"]]
    reach = np.sqrt(lines["tau0"] * lines["width_kms"] * lines["damping_kms"] / WING_TAU)
    reach += (
        2 * rows["b_kms"] * np.exp((upper - tables.values)[rows["b"]]) + tables.regions["reach_kms"][lines["region"]]
    )
    lo, hi = views["offset_kms"] + lower[rows["z"]] - reach, views["offset_kms"] + upper[rows["z"]] + reach
    starts = np.append(pixels.segments["first_pixel"], len(velocities))
    for region in tables.regions:
        own = slice(region["first_line"], region["stop_line"])
        first = starts[region["first_segment"]]
        blocks = velocities[first : starts[region["stop_segment"]] : simd.WIDTH]
        views["first"][own] = first + simd.WIDTH * np.searchsorted(blocks[1:], lo[own])
        views["stop"][own] = first + simd.WIDTH * np.searchsorted(blocks, hi[own])
    views["stop"][lines["is_limit"] == 1] = 0
    return PixelWeights(views, velocities.astype(np.float32), (pixels.transmission * pixels.inverse_error) ** 2)


@inlined
def _overlaps(
    pixel_weights: PixelWeights, view: Record, line: Record, velocity: float, width: float
) -> tuple[float, float, float]:
    """Σ(F·change/error)², for changes in column, velocity and width, without the powers of the width in each."""
    column = filled(0.0)
    shift = filled(0.0)
    spread = filled(0.0)
    for pixel in range(view.first, view.stop, simd.WIDTH):
        u = (load(pixel_weights.velocities, pixel) - (view.offset_kms + velocity)) * (1 / width)
        weight = load(pixel_weights.weights, pixel)
        core_u = min(max(u, -4.0), 4.0)
        gaussian = exp_minus(core_u * core_u)
        profile = gaussian + INV_SQRT_PI * line.damping_kms / width / (u * u + 2.0)
        by_shift = 2.0 * core_u * gaussian
        by_spread = (2.0 * core_u * core_u - 1.0) * gaussian
        column = column + weight * profile * profile
        shift = shift + weight * by_shift * by_shift
        spread = spread + weight * by_spread * by_spread
    factor = line.strength**2 / width
    return factor * total(column), factor * total(shift), factor * total(spread)


@helper
def look_at(
    tables: LineTables, pixel_weights: PixelWeights, row: int, signal: Record, velocity: Anchor, ln_b: Anchor
) -> None:
    """Give a component the strongest signals that it would have at six points near its anchors."""
    signal.seen_column = signal.seen_shift = signal.column_information = signal.width_information = 1e-60
    for side in (-LOOKED_AT, LOOKED_AT):
        signal.widest_kms = signal.b_ratio * math.exp(ln_b[0] + side * ln_b[1])
        width = math.sqrt(signal.widest_kms**2 + signal.instrument_b2)
        for place in (-LOOKED_AT, 0.0, LOOKED_AT):
            centre = velocity[0] + place * velocity[1]
            column = shift = spread = 0.0
            for k in tables.line_order[tables.rows[row].first_line : tables.rows[row].stop_line]:
                terms = _overlaps(pixel_weights, pixel_weights.views[k], tables.lines[k], centre, width)
                column += terms[0]
                shift += terms[1]
                spread += terms[2]
            signal.seen_column = max(signal.seen_column, math.sqrt(column))
            signal.seen_shift = max(signal.seen_shift, math.sqrt(shift))
            signal.column_information = max(signal.column_information, column / width)
            signal.width_information = max(signal.width_information, spread * signal.widest_kms**4 / width**5)


@compiled_in_place
def _look(tables: LineTables, scales: Scales, pixel_weights: PixelWeights) -> None:
    for row, signal in enumerate(scales.signals):
        z = scales.axes[signal.z]
        b = scales.axes[signal.b]
        look_at(tables, pixel_weights, row, signal, (z.anchor, z.half), (b.anchor, b.half))


def most_information(signals: Records) -> Floats:
    """On ln N. The transmission already shows the saturation of a line that is resolved."""
    unresolved = signals["instrument_b2"] / (signals["widest_kms"] ** 2 + signals["instrument_b2"])
    return most_column_information(signals, signals["widest_kms"]) / unresolved**2


class AnchoredScales:
    def __init__(self, likelihood: Likelihood, scales: Scales) -> None:
        """The kernel must hold the best fit."""
        self.tables = likelihood.kernel.tables
        self.pixel_weights = pixel_weights_of(likelihood)
        self.priors = scales.axes["prior"].copy()
        self.scales = Scales(scales.axes.copy(), scales.signals.copy())
        self.scales.signals["is_anchored"] = True

    def about(self, x: Floats, rng: np.random.Generator) -> Scales:
        """The scales for one path of every coordinate, about new anchors."""
        (axes, signals), values = self.scales, np.append(x, self.tables.values[len(x) :])
        offsets = rng.gamma(0.25, size=len(axes)) ** 0.25 * rng.choice([-1, 1], len(axes))
        half = np.where(axes["kind"] == WIDTH_AXIS, HALF_LN_B, 0.0)
        b_kms = signals["b_ratio"] * np.exp((values + half * offsets)[signals["b"]])
        moves = axes["kind"][signals["z"]] == VELOCITY_AXIS
        half[signals["z"]] = moves * HALF_WIDTHS * np.sqrt(b_kms**2 + signals["instrument_b2"])
        axes["half"] = half
        axes["anchor"] = values + half * offsets
        axes["prior"] = np.maximum(self.priors, (ANCHOR_STIFFNESS / np.where(half > 0, half, np.inf)) ** 2)
        _look(self.tables, self.scales, self.pixel_weights)
        set_column_scales(self.scales, signals["column_information"], most_information(signals))
        return self.scales
