"""Flux and errors on the right scale: the continuum, and checks that catch a wrong column."""

import numpy as np

from hpcvp.absorber.model.atomic_data import C_KMS
from hpcvp.absorber.model.spectrum import good_pixels
from hpcvp.arrays import Floats
from hpcvp.errors import InputError
from hpcvp.formats.spectra.columns import Column
from hpcvp.formats.spectra.options import IN_CONFIG

NORMALISE = (
    "Divide it by its continuum, name a continuum_column, or set running_continuum_kms = 3000 and let each region's "
    f"continuum vary. If the level is as it should be, set normalised = true. {IN_CONFIG}"
)


def level(flux: Floats, error: Floats) -> float:
    """The flux between the lines: a high percentile of the better half of the pixels, which noise barely raises."""
    good = good_pixels(flux, error)
    if not good.any():
        return float("nan")
    flux = flux[good]
    error = error[good]
    clear = np.abs(flux) / error >= np.median(np.abs(flux) / error)
    return float(np.percentile(flux[clear], 60))


def is_near_one(value: float) -> bool:
    """Loose, since a spectrum may be mostly forest. The regions of a model are checked more closely."""
    return 0.2 < value < 2.5


def _unevenness(flux: Floats, error: Floats) -> float:
    """How far the level typically is from 1, in ten parts of the spectrum."""
    good = good_pixels(flux, error)
    parts = zip(np.array_split(flux[good], 10), np.array_split(error[good], 10), strict=True)
    return float(np.median([abs(level(*part) - 1) for part in parts]))


def divide_by_continuum(
    flux: Floats, error: Floats, column: Column, asked: bool, where: str, notes: list[str]
) -> tuple[Floats, Floats]:
    continuum = column.read()
    usable = np.where(continuum > 0, continuum, np.nan)
    divided = flux / usable, error / usable
    if not asked and is_near_one(level(flux, error)):
        good = good_pixels(*divided)
        like_an_error = good.any() and 0.2 < np.median(continuum[good] / error[good]) < 5
        has_lines = good.any() and np.min(np.diff(continuum[good]) / continuum[good][1:], initial=0) < -0.03
        helps = is_near_one(level(*divided))
        if not column.name and (has_lines if helps else like_an_error):
            kind = "a model" if helps else "an error"
            raise InputError(
                f"{where}: the flux looks normalised already, and column 4 looks like {kind} "
                f'rather than a continuum. Set continuum_column = 4 or "none", and error_column. {IN_CONFIG}'
            )
        if helps and 2 * _unevenness(flux, error) + 0.02 < _unevenness(*divided):
            raise InputError(
                f"{where}: the flux is nearer to 1 before it is divided by {column} than after, so it may be "
                f'normalised already. Set continuum_column = "none", or {column.number} to divide. {IN_CONFIG}'
            )
        if not helps:
            notes.append(f"The flux is normalised already, so it is not divided by {column}.")
            return flux, error
    notes.append(f"Flux and error are divided by the continuum in {column}.")
    return divided


def running_continuum(wavelength_a: Floats, flux: Floats, error: Floats, width_kms: float) -> Floats:
    """Straight lines between the unabsorbed levels of blocks `width_kms` wide."""
    good = good_pixels(flux, error)
    wavelength_a, all_a, flux, error = wavelength_a[good], wavelength_a, flux[good], error[good]
    block = (C_KMS * np.log(wavelength_a / wavelength_a[0]) // width_kms).astype(int)
    knots = []
    levels = []
    for pixels in np.split(np.arange(len(block)), np.flatnonzero(np.diff(block)) + 1):
        kept = pixels
        for _ in range(6):  # absorption only lowers the flux, so clip from below
            kept = pixels[flux[pixels] >= np.median(flux[kept]) - 2.5 * error[pixels]]
        knots.append(wavelength_a[kept].mean())
        levels.append(np.median(flux[kept]))
    continuum = np.interp(all_a, knots, levels)
    return np.where(continuum > 0, continuum, np.nan)


def check_errors(flux: Floats, error: Floats, column: Column, insisted: bool, where: str, warnings: list[str]) -> None:
    """Compare the errors with the scatter between pixels, which lines barely affect."""
    good = good_pixels(flux, error)
    flux = flux[good]
    error = error[good]
    if len(flux) < 100:
        return
    # Next-but-one pixels, as resampling correlates neighbours; the lower quartile of |N(0, 1)| is 0.3186.
    curvature = np.abs(2 * flux[2:-2] - flux[:-4] - flux[4:]) / (6**0.5 * 0.3186)
    scatter = np.percentile(curvature, 25)
    ratio = np.percentile(curvature / error[2:-2], 25)
    # Noise turns up or down at two pixels in three. A simulation may have too little to measure.
    slopes = np.diff(flux)
    noisy = np.mean(slopes[1:] * slopes[:-1] < 0) > 0.4 and scatter > 1e-4
    lowest, highest = (0.5, 1.5) if column.is_guess else (0.15, 4)
    wrong = (noisy and not lowest < ratio < highest) or (ratio < 0.15 and np.median(error) > 0.7)
    if wrong and not insisted:
        raise InputError(
            f"{where}: the flux scatters by {ratio:.2g} times the errors in {column}, so those are not its 1σ errors. "
            f'Set error_column, or error_kind = "variance" or "inverse_variance"; "sigma" insists. {IN_CONFIG}'
        )
    slack = 1 + 2 / len(flux) ** 0.5  # the quartile of a short spectrum is uncertain
    if wrong or (noisy and not 0.65 / slack < ratio < 1.35 * slack):
        warnings.append(
            f"The flux scatters by {ratio:.2g} times its errors, lines included. Check the errors: "
            "the errors of a fit are wrong by as much as they are."
        )
