"""Whether a model and its spectra belong together. Each fault here would otherwise give a wrong answer in silence."""

from collections.abc import Sequence
from dataclasses import replace
from math import inf

import numpy as np

from hpcvp.absorber.model.components import Model, Region
from hpcvp.absorber.model.spectrum import Spectrum, good_pixels, within
from hpcvp.arrays import Floats
from hpcvp.errors import InputError
from hpcvp.formats.capacity import MAX_COMPONENTS, MAX_FITTED_PIXELS, MAX_REGIONS, refuse_above
from hpcvp.formats.overlaps import first_overlap
from hpcvp.formats.sketch import Sketch
from hpcvp.formats.spectra.levels import NORMALISE
from hpcvp.formats.spectra.options import IN_CONFIG
from hpcvp.formats.spectra.wavelengths import air_index

LEVEL_TOLERANCE = 0.08  # beyond this, a spectrum's continuum is not the model's
ABSENT_SHARE = 0.1  # data that show less of the model's absorption cannot be fitted from there
DAMPED_LOG_N = 17.0  # hydrogen this thick lowers the flux far from its lines


def validated(model: Model, places: Sequence[str], path: object) -> Model:
    """The model with notes and warnings added. `places` says where each region is written."""
    refuse_above(len(model.components), MAX_COMPONENTS, "components", path)
    refuse_above(len(model.regions), MAX_REGIONS, "regions", path)
    for component in model.components:
        if model.log_n(component) == -inf:
            raise InputError(f"{path}: the total {component.log_n} is below the sum of {', '.join(component.minus)}.")
    by_spectrum: dict[Spectrum, list[Region]] = {}
    notes: list[str] = []
    warnings = list(model.warnings)
    count = 0
    for region, where in zip(model.regions, places, strict=True):
        if region.spectrum is not None:
            count += _count_pixels(region, region.spectrum, where, notes)
            refuse_above(count, MAX_FITTED_PIXELS, "fitted pixels", where)
            by_spectrum.setdefault(region.spectrum, []).append(region)
    if pair := first_overlap(model.regions):
        region = model.regions[pair[1]]
        warnings.append(
            f"{region.spectrum_name}: regions {pair[0] + 1} and {pair[1] + 1} overlap. Shared pixels count twice, "
            "as in VPFIT, which makes errors too small."
        )
    sketch = Sketch(model)
    for spectrum, regions in by_spectrum.items():
        _check_fill_values(spectrum, regions, warnings)
        _check_medium(spectrum, regions, sketch, model.reference_z, warnings)
        if not spectrum.options.get("normalised"):
            _check_level(model, spectrum, regions, sketch, warnings)
    # A config that was written from a model repeats what its files will say again.
    return replace(model, notes=(*model.notes, *notes), warnings=tuple(dict.fromkeys(warnings)))


def _pixels(region: Region, spectrum: Spectrum, stretch: float = 1.0) -> tuple[Floats, Floats, Floats]:
    """The region's good pixels, were the spectrum's wavelengths multiplied by `stretch`."""
    pixels = spectrum.pixels_between(region.lo_a / stretch, region.hi_a / stretch)
    wavelength_a = spectrum.wavelength_a[pixels] * stretch
    flux = spectrum.flux[pixels]
    error = spectrum.error[pixels]
    good = good_pixels(flux, error) & ~within(wavelength_a, region.masks_a)
    return wavelength_a[good], flux[good], error[good]


def _count_pixels(region: Region, spectrum: Spectrum, where: str, notes: list[str]) -> int:
    first, last = spectrum.wavelength_a[[0, -1]]
    said = f"{where}: the region from {region.lo_a:.2f} to {region.hi_a:.2f} Å"
    if region.hi_a < first or region.lo_a > last:
        raise InputError(
            f"{said} lies outside {region.spectrum_name}, which runs from {first:.2f} to {last:.2f} Å. "
            "Check the region, and the spectrum's wavelength_unit."
        )
    wavelength_a, _, _ = _pixels(region, spectrum)
    if not len(wavelength_a):
        raise InputError(f"{said} has no good pixels in {region.spectrum_name}: they are missing, bad or masked.")
    present = spectrum.wavelength_a[spectrum.pixels_between(region.lo_a, region.hi_a)]
    if len(present) > 2:
        steps = np.diff([region.lo_a, *present, region.hi_a])
        if steps.max() > 3.5 * np.median(steps):
            notes.append(f"{said} has {steps.max():.2f} Å without pixels.")
    return len(wavelength_a)


def _check_fill_values(spectrum: Spectrum, regions: list[Region], warnings: list[str]) -> None:
    filled_a = np.array(spectrum.filled_a)
    fitted = np.zeros(len(filled_a), bool)
    for region in regions:
        fitted |= within(filled_a, [(region.lo_a, region.hi_a)]) & ~within(filled_a, region.masks_a)
    if fitted.any():
        first = np.searchsorted(spectrum.wavelength_a, filled_a[fitted][0])
        warnings.append(
            f"{regions[0].spectrum_name}: {np.count_nonzero(fitted):,} pixels in the regions hold values that cannot "
            f"be measurements, and are left out. The first, at {spectrum.wavelength_a[first]:.2f} Å, has a flux "
            f"of {spectrum.flux[first]:.4g} and an error of {abs(spectrum.error[first]):.2g}."
        )


def _check_medium(spectrum: Spectrum, regions: list[Region], sketch: Sketch, z: float, warnings: list[str]) -> None:
    """Air wavelengths put the lines 83 km/s to the blue of the model's, unless its redshift came from them."""
    if min(region.lo_a for region in regions) < 2000:
        return

    def agreement(power: int) -> tuple[float, float, float]:
        """χ² per pixel, the share of the model's absorption that the data show, and its significance."""
        sums = np.zeros(4)
        for region in regions:
            wavelength_a, flux, error = _pixels(region, spectrum, float(air_index(np.array(region.lo_a))) ** power)
            expected = 1 - sketch.transmission(region, wavelength_a)
            seen = 1 - flux
            weight = 1 / (error**2 + 0.02**2)  # the sketch is no better than this
            sums[0] += len(flux)
            sums[1:] += np.array([(seen - expected) ** 2, seen * expected, expected**2]) @ weight
        return sums[1] / max(sums[0], 1), sums[2] / max(sums[3], 1e-30), sums[3] ** 0.5

    chi2, share, _ = agreement(0)
    for power, cause in ((1, "to the blue, as if its wavelengths were in air"), (-1, "to the red of the model's")):
        other_chi2, other_share, significance = agreement(power)
        if significance > 10 and 2 * other_chi2 < chi2 and share + 0.15 < other_share < 2 and other_share > 0.5:
            said = f"{regions[0].spectrum_name}: its lines lie about 83 km/s {cause}."
            if power == 1 and spectrum.options.get("medium") is None:
                raise InputError(f'{said} Set medium = "air", or correct the redshift and set "vacuum". {IN_CONFIG}')
            better_z = (1 + z) / float(air_index(np.array(regions[0].lo_a))) ** power - 1
            said += f" Check the medium; if it is right, the redshift is near {better_z:.5f}, and not {z:.5f}."
            if share < ABSENT_SHARE:
                raise InputError(said)
            warnings.append(said)


def _check_level(model: Model, spectrum: Spectrum, regions: list[Region], sketch: Sketch, warnings: list[str]) -> None:
    """Compare the flux between the lines with the continuum that the model has or may take."""
    damped = any(c.ion[0] == "H" and c.ion[1] != "e" and model.log_n(c) > DAMPED_LOG_N for c in model.components)
    offsets = []
    for region in regions:
        wavelength_a, flux, error = _pixels(region, spectrum)
        clear = sketch.transmission(region, wavelength_a) > 0.99
        if np.count_nonzero(clear) < 10:
            continue
        flux = flux[clear]
        noise = float(np.median(error[clear]))
        level = model.parameters[region.continuum] if region.continuum else None
        lower, upper = (1, 1) if level is None else (level.lower, level.upper) if level.free else (level.value,) * 2
        # Lines that the model lacks only lower the flux, so a low level is judged by the highest pixels.
        margin = LEVEL_TOLERANCE + 4 * noise / len(flux) ** 0.5
        scatter = 1.05 * float(np.median(np.abs(np.diff(flux))))  # as σ, where the stated errors are too large
        middle = float(np.median(flux))
        top = float(np.percentile(flux, 90)) - 1.28 * min(noise, scatter)
        off = middle if middle > upper + margin else top if top < lower - margin and not damped else None
        offsets.append((region, off))
    wrong = [(region, off) for region, off in offsets if off is not None]
    if len(wrong) > 0.7 * len(offsets):
        raise InputError(
            f"{regions[0].spectrum_name}: is not normalised: between the model's lines its flux is "
            f"{np.median([off for _, off in wrong]):.3g}. {NORMALISE}"
        )
    warnings += [
        f"{region.spectrum_name}: between the model's lines the flux near {region.lo_a:.1f} Å is {off:.2f}. "
        "Is the continuum off there, or is there a blend?"
        for region, off in wrong
    ]
