"""Spectra with a known truth: the model at its own values, plus Gaussian noise."""

import math
from dataclasses import replace

import numpy as np

from hpcvp.absorber.kernel.likelihood import Likelihood
from hpcvp.absorber.model.atomic_data import C_KMS
from hpcvp.absorber.model.components import Model, Region, Simulation
from hpcvp.absorber.model.spectrum import FWHM_PER_SIGMA, GaussianProfile, Spectrum
from hpcvp.arrays import Floats
from hpcvp.errors import InputError

PIXELS_PER_FWHM = 5
MARGIN_PIXELS = 3  # of bad pixels beyond each end of a region
MOST_PIXELS = 2_000_000


def _pixel_kms(model: Model, regions: list[Region], simulation: Simulation) -> float:
    if simulation.pixel_kms:
        return simulation.pixel_kms
    sigmas = [region.instrument.sigma_kms for region in regions if isinstance(region.instrument, GaussianProfile)]
    if len(sigmas) < len(regions):
        raise InputError(
            f"{model.name}: a tabulated instrument profile needs a pixel size to simulate. Give --pixel-kms."
        )
    return min(sigmas) * FWHM_PER_SIGMA / PIXELS_PER_FWHM


def _wavelengths(model: Model, regions: list[Region], simulation: Simulation) -> Floats:
    spectrum = regions[0].spectrum
    if spectrum is not None and not simulation.pixel_kms:
        spans = [spectrum.pixels_between(region.lo_a, region.hi_a) for region in regions]
        indices = np.concatenate([np.arange(s.start - MARGIN_PIXELS, s.stop + MARGIN_PIXELS) for s in spans])
        return spectrum.wavelength_a[np.unique(np.clip(indices, 0, len(spectrum.wavelength_a) - 1))]
    step = _pixel_kms(model, regions, simulation) / C_KMS
    ends = [(math.floor(math.log(r.lo_a) / step), math.ceil(math.log(r.hi_a) / step)) for r in regions]
    if sum(hi - lo for lo, hi in ends) > MOST_PIXELS or min(hi - lo for lo, hi in ends) < 4:
        raise InputError(f"{model.name}: pixels of {step * C_KMS:g} km/s are too fine or too coarse for these regions.")
    return np.exp(
        step * np.unique(np.concatenate([np.arange(lo - MARGIN_PIXELS, hi + MARGIN_PIXELS) for lo, hi in ends]))
    )


def _spectrum_groups(model: Model) -> list[list[int]]:
    """Regions that share a spectrum; but those that overlap get one each, so that no noise is counted twice."""
    groups: list[list[int]] = []
    for index, region in enumerate(model.regions):
        for group in groups:
            others = [model.regions[i] for i in group]
            same = others[0].spectrum_name == region.spectrum_name and others[0].spectrum is region.spectrum
            if same and all(o.hi_a * (1 + 1e-6) < region.lo_a or region.hi_a * (1 + 1e-6) < o.lo_a for o in others):
                group.append(index)
                break
        else:
            groups.append([index])
    return groups


def simulated(model: Model, simulation: Simulation) -> Model:
    """The model with new spectra. Pixels outside the regions are marked bad."""
    regions = list(model.regions)
    for number, group in enumerate(_spectrum_groups(model), 1):
        wavelength_a = _wavelengths(model, [regions[i] for i in group], simulation)
        spectrum = Spectrum(wavelength_a, np.ones_like(wavelength_a), np.zeros_like(wavelength_a))
        for i in group:
            spectrum.error[spectrum.pixels_between(regions[i].lo_a, regions[i].hi_a)] = 1 / simulation.snr
            regions[i] = replace(regions[i], spectrum=spectrum, spectrum_name=f"simulated_{number}.txt")
    result = replace(model, regions=tuple(regions), simulation=simulation, error_scale=1.0, warnings=())
    likelihood = Likelihood(result)
    rng = np.random.default_rng(simulation.seed)
    for region, flux in zip(regions, likelihood.fluxes(likelihood.start), strict=True):
        assert region.spectrum
        # Rounded, so that a run begun on one CPU type finds the same data on another.
        noisy = np.round(flux + rng.standard_normal(len(flux)) / simulation.snr, 7)
        region.spectrum.flux[region.spectrum.pixels_between(region.lo_a, region.hi_a)] = noisy
    return result
