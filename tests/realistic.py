"""Absorbers and spectra as nature and a pipeline make them, with a known Δα/α.

Nothing here comes from the sampler's prior or from the kernel: the sizes are those of real Mg II absorbers
(Churchill et al. 2003, 2020), and the profiles are those of `reference`. The wavelength scale is exact, and the
isotopes are terrestrial.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import reference
from reference import C

import hpcvp
from hpcvp.formats import builtin_atomic_data

COVERAGE_A = (3150.0, 9800.0)
SHORTEST_REST_A = 1500.0  # bluer lines usually lie in the forest
WINDOW_KMS = 1500.0  # of spectrum on each side of a transition
WINGS_KMS = 300.0  # further from a cloud than this, its optical depth is below 1e-4
STEPS_PER_PIXEL = 7
THERMAL_KMS = 0.12895  # b of one atomic mass unit at 1 K

# The range of an absorber's typical log N(ion)/N(Mg II).
USUAL_IONS = {"FeII": (-0.6, -0.1), "MgI": (-2.1, -1.6)}
FURTHER_IONS = {"SiII": (0.0, 0.4), "AlII": (-1.3, -0.9), "MnII": (-2.5, -2.0), "CaII": (-2.5, -1.8)}
DEPLETED_WITH_IRON = ("FeII", "MnII", "CaII")


@dataclass(frozen=True)
class Cloud:
    v_kms: float
    temperature_k: float
    b_turbulent_kms: float
    log_n: dict[str, float]

    def b_kms(self, mass_u):
        return np.hypot(self.b_turbulent_kms, THERMAL_KMS * np.sqrt(self.temperature_k / mass_u))


@dataclass(frozen=True)
class Truth:
    wavelength_a: np.ndarray
    flux: np.ndarray
    error: np.ndarray  # as the pipeline states it
    redshift: float
    fwhm_kms: float
    dalpha_ppm: float
    clouds: tuple[Cloud, ...]
    snr: float  # of a pixel, by the stated errors
    noise_scale: float  # the true scatter of a pixel over its stated error
    noise_correlation: float  # between neighbouring pixels


def _velocities_kms(rng, count):
    """A main clump at zero, and in richer absorbers up to three smaller ones beside it."""
    outlying = rng.integers(0, 1 + min(count // 4, 3))
    centres = np.append(0.0, rng.choice([-1, 1], outlying) * rng.uniform(30, 130, outlying))
    shares = np.append(3.0, np.ones(outlying))
    clump = rng.choice(len(centres), count, p=shares / shares.sum())
    clump[0] = 0
    widths = rng.uniform(4, 9, len(centres)) * np.sqrt(np.bincount(clump, minlength=len(centres)))
    return np.sort(centres[clump] + widths[clump] * rng.standard_normal(count))


def _magnesium_columns(rng, count):
    """log N from a power law, dn/dN ∝ N^-slope, between 10^11.6 and 10^14.3."""
    exponent = 1 - rng.uniform(1.45, 1.8)
    lowest, highest = 10 ** (11.6 * exponent), 10 ** (14.3 * exponent)
    return np.log10(rng.uniform(highest, lowest, count)) / exponent


def _gradient(rng, v_kms):
    """A slow change along the profile, in dex."""
    return rng.uniform(0, 0.4) * np.sin(2 * np.pi * (v_kms / rng.uniform(60, 300) + rng.random()))


def _clouds(rng, count, ions):
    v_kms = _velocities_kms(rng, count)
    columns = {"MgII": _magnesium_columns(rng, count)}
    iron_poor = np.where(rng.random(count) < 0.1, rng.uniform(0.7, 1.5, count), 0.0)
    depletion = _gradient(rng, v_kms) - iron_poor
    for ion, typical in ions.items():
        trend = depletion if ion in DEPLETED_WITH_IRON else _gradient(rng, v_kms)
        scatter = rng.normal(0, rng.uniform(0.12, 0.35), count)
        columns[ion] = columns["MgII"] + rng.uniform(*typical) + trend + scatter
    temperature_k = 10 ** rng.normal(rng.uniform(3.7, 4.2), 0.25, count)
    b_turbulent_kms = np.minimum(rng.uniform(2, 4.5) * rng.lognormal(0, 0.55, count), 15.0)
    return tuple(
        Cloud(v_kms[k], temperature_k[k], b_turbulent_kms[k], {ion: log_n[k] for ion, log_n in columns.items()})
        for k in range(count)
    )


def _measurable_clouds(rng):
    """Observers choose absorbers with clear Fe II, and quote the redshift of the strong lines."""
    count = rng.integers(3, 21)
    ions = USUAL_IONS | (FURTHER_IONS if rng.random() < 0.3 else {})
    while True:
        clouds = _clouds(rng, count, ions)
        if any(cloud.log_n["FeII"] > 12.4 and abs(cloud.v_kms) < 40 for cloud in clouds):
            return clouds


def _transitions(ions):
    return [transition for ion in ions for transition in builtin_atomic_data().transitions(ion)]


def _windows(transitions, redshift, pixel_kms):
    """Runs of pixels about the covered transitions, as c·ln(λ/Å) on one even grid."""
    centres_a = [t.wavelength_a * (1 + redshift) for t in transitions if t.wavelength_a > SHORTEST_REST_A]
    centres = [round(C * np.log(a) / pixel_kms) for a in centres_a if COVERAGE_A[0] < a < COVERAGE_A[1]]
    half = round(WINDOW_KMS / pixel_kms)
    pixels = np.unique(np.add.outer(centres, np.arange(-half, half + 1)))
    return [run * pixel_kms for run in np.split(pixels, np.flatnonzero(np.diff(pixels) > 1) + 1)]


def _optical_depth(position_kms, transitions, clouds, redshift, dalpha_ppm):
    wavelength_a = np.exp(position_kms / C)
    tau = np.zeros_like(wavelength_a)
    for transition in transitions:
        mass_u = builtin_atomic_data().mass_u(transition.ion)
        for cloud in clouds:
            stretch = (1 + redshift) * (1 + cloud.v_kms / C)
            middle_kms = C * np.log(transition.wavelength_a * stretch)
            near = slice(*np.searchsorted(position_kms, [middle_kms - WINGS_KMS, middle_kms + WINGS_KMS]))
            if near.start == near.stop:
                continue
            column = 10 ** cloud.log_n[transition.ion]
            for line in transition.lines:
                centre_a = reference.moved_by_alpha(line, 1e-6 * dalpha_ppm) * stretch
                tau[near] += reference.line_depth(line, wavelength_a[near], centre_a, column, cloud.b_kms(mass_u))
    return tau


def _transmission(pixels_kms, fwhm_kms, *absorber):
    """What the instrument records of a flat continuum. `absorber` is passed on to `_optical_depth`."""
    pixel_kms = (pixels_kms[-1] - pixels_kms[0]) / (len(pixels_kms) - 1)
    step_kms = pixel_kms / STEPS_PER_PIXEL
    sigma_kms = fwhm_kms / np.sqrt(8 * np.log(2))
    reach = int((7 * sigma_kms + pixel_kms) / step_kms)
    fine_kms = pixels_kms[0] + step_kms * np.arange(-reach, (len(pixels_kms) - 1) * STEPS_PER_PIXEL + reach + 1)
    offsets_kms = step_kms * np.arange(-reach, reach + 1)
    response = reference.pixel_response(offsets_kms, -pixel_kms / 2, pixel_kms / 2, sigma_kms)
    return np.convolve(np.exp(-_optical_depth(fine_kms, *absorber)), response, "valid")[::STEPS_PER_PIXEL]


def _continuum(rng, pixels_kms, size):
    """What is left after normalising: an offset, and waves of some hundreds to thousands of km/s."""
    periods_kms = rng.uniform([500, 1200], [1200, 4000])
    waves = np.sin(2 * np.pi * (pixels_kms[:, None] / periods_kms + rng.random(2)))
    return 1 + size * (rng.standard_normal() + waves @ rng.normal(0, [0.4, 0.8]))


def absorber(seed):
    rng = np.random.default_rng(seed)
    redshift = round(rng.uniform(0.5, 2.3), 5)
    dalpha_ppm = rng.choice([-1, 1]) * rng.uniform(2, 20)
    clouds = _measurable_clouds(rng)
    transitions = _transitions(clouds[0].log_n)

    fwhm_kms = round(rng.uniform(5, 8), 2)
    pixel_kms = fwhm_kms / rng.uniform(2.4, 4)
    snr = np.exp(rng.uniform(np.log(30), np.log(200)))
    background_share = rng.uniform(0.1, 0.5)  # of the variance in the continuum
    continuum_error = rng.uniform(0.002, 0.01)
    noise_scale = rng.uniform(0.85, 1.35)
    # Redispersion gives each pixel some of its neighbours' noise.
    leak = rng.uniform(0.08, 0.24) if rng.random() < 0.8 else 0.0
    mixing = np.array([leak, 1, leak]) / np.sqrt(1 + 2 * leak**2)

    pieces = []
    for pixels_kms in _windows(transitions, redshift, pixel_kms):
        seen = _transmission(pixels_kms, fwhm_kms, transitions, clouds, redshift, dalpha_ppm)
        error = np.sqrt(background_share + (1 - background_share) * seen) / (snr * rng.uniform(0.8, 1.2))
        noise = np.convolve(rng.standard_normal(len(seen) + 2), mixing, "valid")
        flux = seen * _continuum(rng, pixels_kms, continuum_error) + noise_scale * error * noise
        pieces.append((np.exp(pixels_kms / C), flux, error))
    wavelength_a, flux, error = np.concatenate(pieces, axis=1)
    correlation = mixing[1:] @ mixing[:-1]
    return Truth(wavelength_a, flux, error, redshift, fwhm_kms, dalpha_ppm, clouds, snr, noise_scale, correlation)


def write_spectrum(truth, path):
    np.savetxt(path, np.column_stack([truth.wavelength_a, truth.flux, truth.error]), fmt="%.8f")
    return path


def first_model(truth, folder):
    """The config that `init` writes when it is told the redshift and the resolution, and nothing else."""
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    spectrum = write_spectrum(truth, folder / "spectrum.txt")
    hpcvp.init(spectrum, truth.redshift, truth.fwhm_kms, folder / "first.toml", plot=False)
    return folder / "first.toml"
