"""Which pixels and which lines each region has. Both are chosen once, so that χ² has no jumps."""

import math
from dataclasses import dataclass

import numpy as np

from hpcvp.absorber.model.atomic_data import C_KMS, Transition
from hpcvp.absorber.model.components import Component, Model, Region
from hpcvp.absorber.model.spectrum import GaussianProfile, good_pixels, within
from hpcvp.arrays import Flags, Floats
from hpcvp.errors import InputError

VPFIT_MARGIN_PIXELS, VPFIT_TABULATED_MARGIN_PIXELS = 20.57, 50.0
NEGLIGIBLE_TAU, VISIBLE_TAU = 1e-7, 1e-3


@dataclass(frozen=True)
class RegionPixels:
    wavelength_a: Floats
    flux: Floats
    error: Floats
    good: Flags
    edges_kms: Floats  # (pixel, 2), as c·ln(λ/region.lo_a)


@dataclass(frozen=True)
class Placed:
    """A transition of a component in a region."""

    region: int
    row: int
    transition: Transition
    tau: float  # the most that it absorbs there at the model's values, roughly


def region_pixels(model: Model, region: Region) -> RegionPixels:
    spectrum = region.spectrum
    if spectrum is None:
        raise InputError(f"{model.name}: the spectrum {region.spectrum_name!r} is missing. Put it beside the model.")
    inside = spectrum.pixels_between(region.lo_a, region.hi_a)
    first = max(inside.start - 1, 0)
    centres = C_KMS * np.log(spectrum.wavelength_a[first : inside.stop + 1] / region.lo_a)
    steps = np.pad(np.diff(centres), 1, "edge")
    before, after = steps[:-1], steps[1:]
    # Beside a gap, a pixel is as wide as on its other side.
    before, after = np.where(before > 1.5 * after, after, before), np.where(after > 1.5 * before, before, after)
    # Between two gaps, it is as wide as most of those around it.
    usual = np.median(np.lib.stride_tricks.sliding_window_view(np.pad(steps, (7, 6), "reflect"), 15), axis=1)
    before, after = (np.where(side > 1.5 * usual, usual, side) for side in (before, after))
    edges = np.column_stack([centres - before / 2, centres + after / 2])[inside.start - first : inside.stop - first]
    wavelength = spectrum.wavelength_a[inside]
    flux = spectrum.flux[inside]
    error = spectrum.error[inside]
    good = good_pixels(flux, error) & ~within(wavelength, region.masks_a)
    return RegionPixels(wavelength, flux, error * model.error_scale, good, edges)


def _tau_at(distance_kms: Floats, column: float, b_kms: float, strengths: Floats, dampings_kms: Floats) -> Floats:
    core = np.exp(-((distance_kms / b_kms) ** 2))
    wing = dampings_kms * b_kms / math.sqrt(math.pi) / (distance_kms**2 + b_kms**2)
    return column * strengths / b_kms * (core + wing)


def _extents(model: Model, pixels: list[RegionPixels]) -> Floats:
    """(region, 5): its ends, VPFIT's margin at each, and how far its instrument can spread a line, in km/s."""
    rows = []
    for region, own in zip(model.regions, pixels, strict=True):
        is_gaussian = isinstance(region.instrument, GaussianProfile)
        margins = (VPFIT_MARGIN_PIXELS if is_gaussian else VPFIT_TABULATED_MARGIN_PIXELS) * np.diff(
            own.edges_kms[[0, -1]]
        )
        spread = 40.0 + 5 * getattr(region.instrument, "sigma_kms", 0.0)
        rows.append([*C_KMS * np.log(own.wavelength_a[[0, -1]]), *margins[:, 0], spread])
    return np.array(rows)


def _near(model: Model, extents: Floats, component: Component, table: Floats) -> tuple[Flags, Floats]:
    """Whether each (region, transition) counts, and its optical depth there."""
    lo, hi, margin_below, margin_above, instrument = extents.T[..., None]
    rest_a, oscillator, strengths, dampings = table
    z = model.parameters[component.z]
    b = model.parameters[component.b]
    centres = C_KMS * np.log(rest_a * (1 + z.value))
    distance = np.maximum(np.maximum(lo - centres, centres - hi), 0.0)
    column = 10 ** model.log_n(component)
    b_kms = model.b_kms(component)
    tau = _tau_at(distance, column, b_kms, strengths, dampings)
    if model.line_rule == "vpfit":
        margins = np.where(centres < lo, margin_below, margin_above)
        return (distance <= margins) | (column * oscillator > model.everywhere_nf), tau
    drift = C_KMS * max(z.upper - z.value, z.value - z.lower) / (1 + z.value) if z.free else 0.0
    broadest = b_kms * (b.upper / b.value if b.free else 1.0)
    nearest = np.maximum(distance - drift - instrument, 0.0)
    return (nearest < 3 * broadest) | (
        _tau_at(nearest, 3 * column, broadest, strengths, dampings) > NEGLIGIBLE_TAU
    ), tau


def place_lines(model: Model, pixels: list[RegionPixels]) -> tuple[list[Placed], list[Placed]]:
    """The lines that count, by region; and those left out that would absorb visibly."""
    counted: list[Placed] = []
    left_out: list[Placed] = []
    tables: dict[str, Floats] = {}
    extents = _extents(model, pixels)
    for row, component in enumerate(model.components):
        transitions = model.atomic.transitions(component.ion)
        if component.ion not in tables:
            tables[component.ion] = np.array(
                [(t.wavelength_a, t.oscillator_strength, t.strength, t.damping_kms) for t in transitions]
            ).T
        near, tau = _near(model, extents, component, tables[component.ion])
        if transitions[0].is_lyman_limit:
            edge_a = transitions[1].wavelength_a * (1 + model.parameters[component.z].upper)
            thick = model.log_n(component) > model.lyman_limit_log_n or model.line_rule == "all"
            near[:, 0] = [thick and p.wavelength_a[0] < edge_a * 1.0002 for p in pixels]
        for region, k in zip(*np.nonzero(near | (tau > VISIBLE_TAU)), strict=True):
            if component.region in (None, region):
                (counted if near[region, k] else left_out).append(
                    Placed(int(region), row, transitions[k], tau[region, k])
                )
    redshifts = [model.parameters[component.z].lower for component in model.components]
    counted.sort(key=lambda placed: (placed.region, placed.transition.wavelength_a * (1 + redshifts[placed.row])))
    return counted, left_out
