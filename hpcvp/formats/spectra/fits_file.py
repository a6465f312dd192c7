"""Which part of a FITS file holds the spectrum, and what its headers say about it."""

from pathlib import Path
from typing import Any

from hpcvp.errors import InputError
from hpcvp.formats.spectra.columns import Container, Medium, role_of, squeezed
from hpcvp.formats.spectra.fits_image import is_popler, read_image
from hpcvp.formats.spectra.fits_table import holds_spectrum, read_fits_table
from hpcvp.formats.spectra.fits_units import is_image, is_table, open_units, stated_medium
from hpcvp.formats.spectra.options import IN_CONFIG, SpectrumOptions


def read_fits_columns(path: Path, options: SpectrumOptions) -> Container:
    units = open_units(path)
    main = _main_unit(units, options, path)
    headers = [main.header, units[0].header]
    if is_table(main):
        container = read_fits_table(main, units[0].header, path, options)
        for column in container.columns:
            if column.role == "wavelength":
                column.medium = column.medium or stated_medium(*headers)
    else:
        container = read_image(main, units, path, options)
    container.default_medium = container.default_medium or _medium_of_observatory(units[0].header)
    container.says_normalised |= any(header.get("CONTNORM") is True for header in headers)
    if str(units[0].header.get("SPECSYS", "")).startswith("TOPO"):
        container.notes.append("Its wavelengths are topocentric, which offsets z but not Δα/α.")
    return container


def _medium_of_observatory(header: Any) -> Medium | None:
    return "vacuum" if str(header.get("TELESCOP", "")).upper().startswith(("HST", "FUSE", "SDSS")) else None


def _main_unit(units: list[Any], options: SpectrumOptions, path: Path) -> Any:
    filled = {index: unit for index, unit in enumerate(units) if is_image(unit) or is_table(unit)}
    if options.extension is None:
        found = _likely_units(filled, options)
    else:
        found = [
            i for i, unit in filled.items() if options.extension == i or str(options.extension).upper() == unit.name
        ]
    if not filled:
        raise InputError(f"{path}: holds no data.")
    if len(found) != 1:
        listing = ", ".join(f"{index} {filled[index].name}".strip() for index in found or filled)
        raise InputError(f"{path}: set extension to the one that holds the spectrum, of: {listing}. {IN_CONFIG}")
    return filled[found[0]]


def _likely_units(filled: dict[int, Any], options: SpectrumOptions) -> list[int]:
    """Tables of other things, such as UVES_popler's S/N by wavelength, come last."""
    images = [i for i, unit in filled.items() if is_image(unit) and role_of(unit.name) in (None, "flux")]
    if images and is_popler(filled[images[0]]):
        return images[:1]
    tables = [index for index, unit in filled.items() if is_table(unit)]
    asked = squeezed(str(options.flux_column))
    spectra = [i for i in tables if holds_spectrum(filled[i]) or asked in map(squeezed, filled[i].columns.names)]
    combined = [index for index in spectra if filled[index].name == "COADD"]  # SDSS lists its exposures too
    named = [index for index in images if role_of(filled[index].name) == "flux"]
    return combined or spectra or named or images[:1] or tables
