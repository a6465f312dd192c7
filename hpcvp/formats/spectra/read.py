"""A spectrum from a file or from arrays."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hpcvp.absorber.model.spectrum import Spectrum, good_pixels
from hpcvp.arrays import Floats
from hpcvp.errors import InputError
from hpcvp.formats.capacity import MAX_SPECTRUM_BYTES, MAX_SPECTRUM_PIXELS, refuse_above
from hpcvp.formats.spectra import levels, wavelengths
from hpcvp.formats.spectra.columns import Chosen, Column, Container, choose_columns
from hpcvp.formats.spectra.fits_file import ONE_IMAGE, error_twin, read_fits_columns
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
    if twin is None and container.kind == ONE_IMAGE and len(container.columns) == 2 and (twin := error_twin(path)):
        container = read_fits_columns(path, checked.model_copy(update={"error_file": str(twin)}))
    again = checked.model_dump(exclude_defaults=True) | ({"error_file": str(twin.resolve())} if twin else {})
    if vacuum_unless_stated:
        container.default_medium = "vacuum"
    return Spectrum(*_arrays(container, checked, str(path)), str(path.resolve()), again, tuple(container.notes))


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
    container = Container("arrays", columns)
    arrays = _arrays(container, checked, "arrays")
    return Spectrum(*arrays, options={"normalised": True} if checked.normalised else {}, notes=tuple(container.notes))


def _arrays(container: Container, options: SpectrumOptions, where: str) -> tuple[Floats, Floats, Floats]:
    chosen, notes = choose_columns(container, options, where), container.notes
    with np.errstate(all="ignore"):  # bad pixels may hold anything
        written = chosen.wavelength.read()
        flux, error = _flux_and_error(chosen, options, where, notes)
        if not len(written) == len(flux) == len(error):
            raise InputError(f"{where}: its wavelength, flux and error differ in length.")
        placed = np.isfinite(written) & (written > 0)
        lost = np.flatnonzero(~placed & good_pixels(flux, error))
        if len(lost):
            raise InputError(f"{where}, {container.lines(int(lost[0]))}: the wavelength is {written[lost[0]]}.")
        kept = np.flatnonzero(placed)  # tables may be padded with empty pixels
        if np.count_nonzero(good_pixels(flux, error)) < 2:
            raise InputError(f"{where}: has no good pixels. Those need a finite flux and an error above zero.")
        kept = kept[wavelengths.rising_order(written[kept], where, lambda at: container.lines(int(kept[at])))]
        flux, error = flux[kept], error[kept]
        wavelength_a = _vacuum_angstroms(written[kept], chosen.wavelength, container, options, where)
        if options.running_continuum_kms:
            continuum = levels.running_continuum(wavelength_a, flux, error, options.running_continuum_kms)
            flux, error = flux / continuum, error / continuum
            notes.append(f"Divided by a running continuum over {options.running_continuum_kms:g} km/s, which is rough.")
        level = levels.level(flux, error)
        if not options.normalised and not levels.is_near_one(level):
            raise InputError(f"{where}: is not normalised: its flux between lines is {level:.3g}. {levels.NORMALISE}")
        levels.check_errors(flux, error, chosen.error, options.error_kind is not None, where, notes)
    bad = len(flux) - np.count_nonzero(good_pixels(flux, error))
    notes.append(f"{len(flux):,} pixels ({bad:,} bad), {wavelength_a[0]:.2f} to {wavelength_a[-1]:.2f} Å.")
    return wavelength_a, flux, error


def _flux_and_error(chosen: Chosen, options: SpectrumOptions, where: str, notes: list[str]) -> tuple[Floats, Floats]:
    flux, error = chosen.flux.read(), chosen.error.read()
    kind = options.error_kind or chosen.error.role
    if kind in ("variance", "inverse_variance"):
        error = np.where(error > 0, error ** (0.5 if kind == "variance" else -0.5), 0.0)
        notes.append(f"The errors are taken from the {kind.replace('_', ' ')}.")
    scaled = [chosen.flux, chosen.continuum, None if kind in ("variance", "inverse_variance") else chosen.error]
    units = {column.unit for column in scaled if column and column.unit}
    if len({unit.lower().replace(" ", "") for unit in units}) > 1:
        raise InputError(f"{where}: flux, error and continuum must share one unit; found {', '.join(sorted(units))}.")
    if chosen.flagged:
        error = np.where(chosen.flagged() & (error > 0), -error, error)
    if chosen.continuum:
        asked = options.continuum_column is not None
        if asked or not chosen.has_fluctuation or not levels.is_near_one(levels.level(flux, error)):
            return levels.divide_by_continuum(flux, error, chosen.continuum, asked, where, notes)
        notes.append(f"As in UVES_popler's files, the flux is taken as already divided by {chosen.continuum}.")
    return flux, error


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
        container.notes.append(f"The file itself says {column.medium}; the wrong medium gives a wrong Δα/α.")
    wavelength_a = scale * wavelengths.undo_rounding(written, where, container.notes, column.is_logarithm)
    if medium == "vacuum":
        return wavelength_a
    if wavelength_a[0] < 1999:
        raise InputError(f"{where}: starts at {wavelength_a[0]:.0f} Å, but air wavelengths are defined above 2000 Å.")
    return wavelengths.air_to_vacuum(wavelength_a)
