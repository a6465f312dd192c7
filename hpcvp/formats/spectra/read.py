"""A spectrum from a file or from arrays."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hpcvp.absorber.model.spectrum import Spectrum, good_pixels
from hpcvp.arrays import Flags, Floats, Ints
from hpcvp.errors import InputError
from hpcvp.formats.capacity import MAX_SPECTRUM_BYTES, MAX_SPECTRUM_PIXELS, refuse_above
from hpcvp.formats.spectra import bad_pixels, levels, segments, wavelengths
from hpcvp.formats.spectra.columns import Chosen, Column, Container, choose_columns
from hpcvp.formats.spectra.fits_file import read_fits_columns
from hpcvp.formats.spectra.fits_image import ONE_IMAGE, error_twin, guess_errors, lacks_errors
from hpcvp.formats.spectra.options import IN_CONFIG, SpectrumOptions, checked_options
from hpcvp.formats.spectra.text_file import read_text_columns
from hpcvp.formats.text import PathLike, read_start


def read_spectrum(path: PathLike, **options: Any) -> Spectrum:
    """Read text, CSV, ECSV or FITS. `options` are the fields of `SpectrumOptions`."""
    return read_with_options(Path(path), options)


def read_with_options(path: Path, options: Mapping[str, object], vacuum_unless_stated: bool = False) -> Spectrum:
    """`vacuum_unless_stated` is for VPFIT's models, which were fitted that way."""
    given = {key: os.fspath(value) if isinstance(value, Path) else value for key, value in options.items()}
    checked = checked_options(given, path)
    is_fits = read_start(path, 9, MAX_SPECTRUM_BYTES) == b"SIMPLE  ="
    container = (read_fits_columns if is_fits else read_text_columns)(path, checked)
    if checked.error_file and container.kind != ONE_IMAGE:
        raise InputError(f"{path}: error_file goes with a FITS image of flux alone, and this is {container.kind}.")
    twin = Path(checked.error_file) if checked.error_file else None
    if lacks_errors(container, checked):
        if twin := error_twin(path):
            container = read_fits_columns(path, checked.model_copy(update={"error_file": str(twin)}))
        else:
            guess_errors(container, path)
    again = checked.model_dump(exclude_defaults=True) | ({"error_file": str(twin.resolve())} if twin else {})
    if vacuum_unless_stated:
        container.default_medium = "vacuum"
    return replace(_spectrum(container, checked, str(path)), path=str(path.resolve()), options=again)


def spectrum_from_arrays(
    wavelength: ArrayLike, flux: ArrayLike, error: ArrayLike, continuum: ArrayLike | None = None, **options: Any
) -> Spectrum:
    """A spectrum with the checks that files get. Wavelengths are vacuum Å, unless `options` or a unit say not."""
    checked = checked_options(options, "arrays")
    columns: list[Column] = []
    for role, values in (("wavelength", wavelength), ("flux", flux), ("error", error), ("continuum", continuum)):
        if values is None:
            continue
        try:
            array = np.where(getattr(values, "mask", False), np.nan, np.array(values, dtype=float))
        except (TypeError, ValueError):
            raise InputError(f"arrays: {role} must be numbers.") from None
        if array.ndim != 1 or (columns and array.shape != columns[0].read().shape):
            raise InputError(f"arrays: {role} has shape {array.shape}; all need one dimension, of one length.")
        refuse_above(array.size, MAX_SPECTRUM_PIXELS, "pixels", "arrays")
        unit = str(getattr(values, "unit", None) or "")
        columns.append(Column(len(columns) + 1, role, array.copy, unit, role=role))
    if continuum is not None:
        checked = checked.model_copy(update={"continuum_column": "continuum"})
    spectrum = _spectrum(Container("arrays", columns), checked, "arrays")
    return replace(spectrum, options={"normalised": True} if checked.normalised else {})


def _spectrum(container: Container, options: SpectrumOptions, where: str) -> Spectrum:
    chosen = choose_columns(container, options, where)
    notes = container.notes
    with np.errstate(all="ignore"):  # bad pixels may hold anything
        written = chosen.wavelength.read()
        flux, error = _flux_and_error(chosen, options, where, notes)
        if not len(written) == len(flux) == len(error):
            raise InputError(f"{where}: its wavelength, flux and error differ in length.")
        error = bad_pixels.left_out(error, bad_pixels.flagged(container, good_pixels(flux, error), options, where))
        filled = bad_pixels.far_below_zero(flux, error)
        error = bad_pixels.left_out(error, filled)
        kept = _pixels_in_order(written, good_pixels(flux, error), container, options, where)
        flux, error = _divided(flux, error, chosen, container, options, where)
        flux = flux[kept]
        error = error[kept]
        filled = filled[kept]
        _require_good_pixels(good_pixels(flux, error), where)
        wavelength_a = _vacuum_angstroms(written[kept], chosen.wavelength, container, options, where)
        if options.running_continuum_kms:
            continuum = levels.running_continuum(wavelength_a, flux, error, options.running_continuum_kms)
            flux = flux / continuum
            error = error / continuum
            notes.append(f"Divided by a running continuum over {options.running_continuum_kms:g} km/s, which is rough.")
        level = levels.level(flux, error)
        if levels.is_near_one(level):
            filled |= bad_pixels.impossible(flux, error, max(level, 1.0))
            error = bad_pixels.left_out(error, filled)
        elif not options.normalised:
            raise InputError(f"{where}: is not normalised: its flux between lines is {level:.3g}. {levels.NORMALISE}")
        levels.check_errors(flux, error, chosen.error, options.error_kind is not None, where, container.warnings)
    if filled.any():
        notes.append(bad_pixels.fill_note(wavelength_a, flux, error, filled))
    bad = len(flux) - np.count_nonzero(good_pixels(flux, error))
    notes.append(f"{len(flux):,} pixels ({bad:,} bad), {wavelength_a[0]:.2f} to {wavelength_a[-1]:.2f} Å.")
    return Spectrum(
        wavelength_a,
        flux,
        error,
        notes=tuple(notes),
        warnings=tuple(container.warnings),
        filled_a=tuple(wavelength_a[filled].tolist()),
    )


def _require_good_pixels(good: Flags, where: str) -> None:
    if np.count_nonzero(good) < 2:
        raise InputError(
            f"{where}: has no good pixels. Those need a finite flux, an error and a continuum above zero, and no flag."
        )


def _pixels_in_order(written: Floats, good: Flags, container: Container, options: SpectrumOptions, where: str) -> Ints:
    """The places of the pixels that make up the spectrum, from blue to red."""
    wanted = np.isfinite(written) & (written > 0)  # tables may be padded with empty pixels
    lost = np.flatnonzero(good & ~wanted)
    if len(lost):
        raise InputError(f"{where}, {container.lines(int(lost[0]))}: the wavelength is {written[lost[0]]}.")
    _require_good_pixels(good, where)
    rows = container.row_of_pixel
    row_count = 1 if rows is None else int(rows[-1])
    if options.row and options.row > row_count:
        raise InputError(f"{where}: row = {options.row}, but the last row that holds a spectrum is {row_count}.")
    if rows is not None:
        wanted &= rows == options.row if options.row else segments.joined(written, good, rows, where, container.notes)
    _require_good_pixels(good & wanted, where)
    kept = np.flatnonzero(wanted)
    return kept[wavelengths.rising_order(written[kept], where, lambda at: container.lines(int(kept[at])))]


def _flux_and_error(chosen: Chosen, options: SpectrumOptions, where: str, notes: list[str]) -> tuple[Floats, Floats]:
    flux = chosen.flux.read()
    error = chosen.error.read()
    kind = options.error_kind or chosen.error.role
    if kind in ("variance", "inverse_variance"):
        error = np.where(error > 0, error ** (0.5 if kind == "variance" else -0.5), 0.0)
        notes.append(f"The errors are taken from the {kind.replace('_', ' ')}.")
    else:
        _require_one_unit(chosen.flux, chosen.error, where)
    return flux, error


def _require_one_unit(flux: Column, other: Column, where: str) -> None:
    if flux.unit and other.unit and flux.unit.lower().replace(" ", "") != other.unit.lower().replace(" ", ""):
        raise InputError(f"{where}: {flux} is in {flux.unit} and {other} in {other.unit}. They must share one unit.")


def _divided(
    flux: Floats, error: Floats, chosen: Chosen, container: Container, options: SpectrumOptions, where: str
) -> tuple[Floats, Floats]:
    if chosen.continuum is None:
        return flux, error
    asked = options.continuum_column is not None
    # The expected fluctuation is the mark of UVES_popler, which divides before it writes.
    says_normalised = container.says_normalised or any(column.role == "fluctuation" for column in container.columns)
    if says_normalised and not asked and levels.is_near_one(levels.level(flux, error)):
        container.notes.append(f"By the file's convention, the flux is already divided by {chosen.continuum}.")
        return flux, error
    _require_one_unit(chosen.flux, chosen.continuum, where)
    if len(chosen.continuum.read()) != len(flux):
        raise InputError(f'{where}: {chosen.continuum} is not as long as the flux. Set continuum_column = "none".')
    return levels.divide_by_continuum(flux, error, chosen.continuum, asked, where, container.notes)


def _vacuum_angstroms(
    written: Floats, column: Column, container: Container, options: SpectrumOptions, where: str
) -> Floats:
    unit = options.wavelength_unit or column.unit
    if not unit and not wavelengths.SHORTEST_UNSTATED_A <= written[0] < 1e5:
        raise InputError(
            f"{where}: its wavelengths run from {written[0]:.6g} to {written[-1]:.6g} in no stated unit, which is "
            f'unlikely to be Å. Set wavelength_unit = "nm", "um" or "angstrom". {IN_CONFIG}'
        )
    scale = wavelengths.angstroms_in(unit, where) if unit else 1.0
    medium = options.medium or column.medium or container.default_medium
    if medium is None and scale * written[-1] < wavelengths.SHORTEST_AIR_A:
        medium = "vacuum"
    if medium is None:
        raise InputError(
            f"{where}: does not say whether its wavelengths are in air or vacuum, and the wrong one shifts Δα/α by "
            f'tens of ppm. Set medium = "air" or "vacuum". {IN_CONFIG}'
        )

    def source(option: object, stated: object) -> str:
        return "as given" if option else "as the file says" if stated else "assumed"

    container.notes.append(
        f"Wavelengths in {unit or 'Å'} ({source(options.wavelength_unit, column.unit)}) and in {medium} "
        f"({source(options.medium, column.medium)}){', converted to vacuum' if medium == 'air' else ''}."
    )
    if options.medium and column.medium and options.medium != column.medium:
        container.warnings.append(
            f"It is read as {options.medium}, but says {column.medium} itself. The wrong medium gives a wrong Δα/α."
        )
    wavelength_a = scale * wavelengths.undo_rounding(written, where, container, column.is_logarithm)
    if medium == "vacuum":
        return wavelength_a
    if wavelength_a[0] < wavelengths.SHORTEST_AIR_A:
        raise InputError(
            f"{where}: starts at {wavelength_a[0]:.0f} Å, but air wavelengths are defined above 2000 Å. "
            f'Cut it there, or set medium = "vacuum" if that is what it is in. {IN_CONFIG}'
        )
    return wavelengths.air_to_vacuum(wavelength_a)
