"""Regions that share pixels. A pixel that counts twice makes every error too small."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hpcvp.absorber.model.components import CONSTANTS, Model, Region
from hpcvp.absorber.model.spectrum import good_pixels, within
from hpcvp.arrays import Floats
from hpcvp.errors import InputError

ALLOW_OVERLAP = "! hpcvp overlap: allowed"  # in a fort.13 written from a model whose shared pixels count twice
EDGE_SHARE = 0.25  # of the smaller region's pixels


def shared_wavelengths(first: Region, second: Region) -> Floats:
    """The pixels that both regions fit. They are told by their values, since a file may have been copied."""
    if second.lo_a > first.hi_a or first.lo_a > second.hi_a:
        return np.empty(0)
    (wavelength_a, flux), (other_a, other_flux) = _fitted(first), _fitted(second)
    shared_a, ours, theirs = np.intersect1d(wavelength_a, other_a, assume_unique=True, return_indices=True)
    # Two simulated spectra are equal where they have no noise and no lines.
    is_copy = np.array_equal(flux[ours], other_flux[theirs]) and len(set(flux[ours])) > 1
    return shared_a if first.spectrum is second.spectrum or is_copy else np.empty(0)


def _fitted(region: Region) -> tuple[Floats, Floats]:
    spectrum = region.spectrum
    if spectrum is None:
        return np.empty(0), np.empty(0)
    pixels = spectrum.pixels_between(region.lo_a, region.hi_a)
    wavelength_a = spectrum.wavelength_a[pixels]
    flux = spectrum.flux[pixels]
    good = good_pixels(flux, spectrum.error[pixels]) & ~within(wavelength_a, region.masks_a)
    return wavelength_a[good], flux[good]


def first_overlap(regions: Sequence[Region]) -> tuple[int, int] | None:
    for later, region in enumerate(regions):
        for earlier in range(later):
            if len(shared_wavelengths(regions[earlier], region)):
                return earlier, later
    return None


def counted_once(model: Model, places: Sequence[str]) -> tuple[Model, list[str]]:
    """A VPFIT model in which each shared pixel stays only in the first region that lists it, and its regions' places.

    Where no constant is measured, regions that only meet at their edges keep VPFIT's count, and so its χ².
    """
    keeps_edges = not any(parameter.kind in CONSTANTS for parameter in model.free)
    kept: dict[int, Region] = {}
    changed = []
    for index, written in enumerate(model.regions):
        region = written
        for earlier in kept.values():
            shared_a = shared_wavelengths(earlier, region)
            if not len(shared_a):
                continue
            smaller = min(len(_fitted(earlier)[0]), len(_fitted(written)[0]))
            if not keeps_edges or len(shared_a) > EDGE_SHARE * smaller:
                region = replace(region, masks_a=(*region.masks_a, *_runs(shared_a, region)))
        if region is not written:
            changed.append(places[index])
        if region is written or len(_fitted(region)[0]):
            kept[index] = region
        elif written.terms or any(component.region == index for component in model.components):
            raise InputError(
                f"{places[index]}: every pixel of this region is in an earlier one, and would count twice. "
                "Delete it and the rows that act on it, or set allow_overlap = true in a config that points here."
            )
    if not changed:
        return model, list(places)
    numbers = {old: new for new, old in enumerate(kept)}
    warning = (
        f"{changed[0]}: this region{f' and {len(changed) - 1} more' * (len(changed) > 1)} would count pixels of "
        "earlier regions again. Each counts once here, so χ² and the errors differ from VPFIT's."
    )
    components = tuple(c if c.region is None else replace(c, region=numbers[c.region]) for c in model.components)
    model = replace(model, regions=tuple(kept.values()), components=components, warnings=(*model.warnings, warning))
    return model, [places[index] for index in kept]


def _runs(shared_a: Floats, region: Region) -> list[tuple[float, float]]:
    """Masks that cover these of the region's pixels and no others."""
    places = np.searchsorted(_fitted(region)[0], shared_a)
    runs = np.split(shared_a, np.flatnonzero(np.diff(places) > 1) + 1)
    return [(float(run[0]) * (1 - 1e-9), float(run[-1]) * (1 + 1e-9)) for run in runs]
