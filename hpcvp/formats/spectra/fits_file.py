"""Spectra in FITS: UVES_popler's images, tables, and images of flux with their errors elsewhere."""

import re
import warnings
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from hpcvp.arrays import Floats
from hpcvp.errors import InputError
from hpcvp.formats.capacity import MAX_SPECTRUM_PIXELS, refuse_above
from hpcvp.formats.spectra.columns import Column, Container, Medium, named_column, role_of
from hpcvp.formats.spectra.options import IN_CONFIG, SpectrumOptions

_POPLER_ROWS = ("Normalized flux spectrum", "Normalized error", "Norm. expected fluctuation", "Continuum", "Status")
_ERROR_TWINS = ((r"([_.-])f(lux)?$", (r"\1e", r"\1err", r"\1error", r"\1sig")), ("$", (".sig", "_e", "_err", "_sig")))
ONE_IMAGE = "a FITS image"


def read_fits_columns(path: Path, options: SpectrumOptions) -> Container:
    units = _open(path)
    main = _main_unit(units, options.extension, path)
    header = main.header
    if main.data.dtype.names:
        container = _table(main, path)
    elif np.squeeze(main.data).ndim == 1:
        container = _flux_image(main, units, path, options)
    else:
        container = _rows(main, path, options)
    for source in (header, units[0].header):
        stated = {True: "vacuum", False: "air"}.get(source.get("VACUUM")) or str(source.get("AIRORVAC", "")).lower()
        for column in container.columns:
            if column.role == "wavelength" and not column.medium and stated.startswith(("air", "vac")):
                column.medium = "air" if stated.startswith("air") else "vacuum"
    if str(units[0].header.get("SPECSYS", "")).startswith("TOPO"):
        container.notes.append("Its wavelengths are topocentric, which offsets z but not Δα/α.")
    return container


def _open(path: Path) -> list[Any]:
    from astropy.io import fits

    try:
        with warnings.catch_warnings(action="ignore"), fits.open(path, memmap=False) as file:
            for unit in file:
                rows = unit.header.get("NAXIS2" if isinstance(unit, fits.BinTableHDU) else "NAXIS1", 0)
                refuse_above(rows, MAX_SPECTRUM_PIXELS, "pixels", path)
                _ = unit.data  # read it while the file is open
            return list(file)
    except (OSError, ValueError, TypeError, KeyError, EOFError, fits.VerifyError) as error:
        raise InputError(f"{path}: is damaged, cut short or not FITS: {error}") from None


def _main_unit(units: list[Any], extension: int | str | None, path: Path) -> Any:
    filled = [(index, unit) for index, unit in enumerate(units) if unit.data is not None and unit.data.size]
    listing = ", ".join(f"{index} {unit.name}" for index, unit in filled) or "none"
    if extension is not None:
        found = [unit for index, unit in filled if extension == index or str(extension).upper() == unit.name]
    else:
        found = [u for _, u in filled if "wavelength" in map(role_of, u.data.dtype.names or ())]
        found = found or [unit for _, unit in filled if role_of(unit.name) in (None, "flux")][:1]
    if len(found) != 1:
        raise InputError(f"{path}: set extension to the one that holds the spectrum. Those with data: {listing}.")
    return found[0]


def _table(unit: Any, path: Path) -> Container:
    def read(name: str) -> Floats:
        values = np.asarray(unit.data[name])
        if values.dtype.kind not in "fiub" or np.squeeze(values).ndim > 1:
            raise InputError(f"{path}: column {name!r} is not one spectrum of numbers. Merge echelle orders first.")
        refuse_above(values.size, MAX_SPECTRUM_PIXELS, "pixels", path)
        return values.astype(float).ravel()

    columns = []
    for number, described in enumerate(unit.columns, 1):
        column = named_column(number, described.name, partial(read, described.name), described.unit or "")
        # ESO's phase-3 standard marks air with obs.atmos, and vacuum by its absence.
        descriptor = str(unit.header.get(f"TUCD{number}", ""))
        if column.role == "wavelength" and descriptor.startswith("em.wl") and not column.medium:
            column.medium = "air" if "obs.atmos" in descriptor else "vacuum"
        columns.append(column)
    return Container("a FITS table", columns, default_medium=None)


def _rows(unit: Any, path: Path, options: SpectrumOptions) -> Container:
    data, header = np.squeeze(unit.data), unit.header
    if data.ndim != 2:
        raise InputError(f"{path}: holds an image of shape {data.shape}, not a spectrum.")
    names = [str(header.get(f"UP_ARR{row:02}", "")) for row in range(1, min(len(data), 99) + 1)]
    popler = any(names) or ("UVES_popler" in str(header.get("HISTORY", "")) and len(data) == 9)
    if not popler and None in (options.flux_column, options.error_column):
        raise InputError(
            f"{path}: has {len(data)} rows and does not say what they hold. "
            f"Set flux_column and error_column to their numbers, from 1. {IN_CONFIG}"
        )
    names = names if any(names) or not popler else list(_POPLER_ROWS)
    columns = [_axis(header, data.shape[1], path)]
    for index, name in enumerate(names):
        # The continuum row gets no role: it has been divided out already.
        role = next((word for word in ("fluctuation", "error", "flux", "status") if word in name.lower()), None)
        columns.append(Column(index + 1, name, partial(np.array, data[index], float), role=role))
    if not popler:
        return Container("rows of a FITS image", columns, default_medium=None)
    container = Container("UVES_popler output", columns)
    fluctuation = next((column for column in columns if column.role == "fluctuation"), None)
    if fluctuation is None or options.error_column not in (None, fluctuation.number, fluctuation.name):
        container.notes.append("VPFIT fits use the expected fluctuation; with the error row χ² is typically 30% lower.")
    return container


def _flux_image(unit: Any, units: list[Any], path: Path, options: SpectrumOptions) -> Container:
    axis = _axis(unit.header, unit.data.size, path)
    columns = [axis, Column(1, path.name, partial(_flat, unit), role="flux")]
    for other in units:
        role = role_of(other.name)
        if role not in (None, "flux", "wavelength") and other.data is not None and other.data.size == unit.data.size:
            columns.append(Column(len(columns), other.name, partial(_flat, other), role=role))
    if options.error_file:
        twin = Path(options.error_file)
        other = _main_unit(_open(twin), None, twin)
        same = other.data.dtype.names is None and other.data.size == unit.data.size
        if same and "CRVAL1" in other.header:
            same = np.allclose(_axis(other.header, other.data.size, twin).read(), axis.read(), rtol=1e-8, atol=0)
        if not same:
            raise InputError(f"{twin}: does not have the pixels and wavelengths of {path}, so it cannot be its errors.")
        columns = [column for column in columns if column.role not in ("error", "variance", "inverse_variance")]
        columns.append(Column(len(columns), twin.name, partial(_flat, other), role="error"))
    return Container(ONE_IMAGE, columns, default_medium=None)


def error_twin(path: Path) -> Path | None:
    """The file of errors that goes with a file of flux by the usual names, such as x_e.fits for x_f.fits."""
    stem, dot, suffix = path.name.rpartition(".fit")
    names = [
        re.sub(pattern, ending, stem, count=1) + dot + suffix
        for pattern, endings in _ERROR_TWINS
        if re.search(pattern, stem)
        for ending in endings
    ]
    found = [path.with_name(name) for name in names if dot and path.with_name(name).is_file()]
    return found[0] if len(found) == 1 else None


def _flat(unit: Any) -> Floats:
    return np.array(unit.data, float).ravel()


def _axis(header: Any, count: int, path: Path) -> Column:
    kind = str(header.get("CTYPE1", "")).upper()
    start, pixel = header.get("CRVAL1"), header.get("CRPIX1")
    step = header.get("CD1_1", header.get("CDELT1"))
    plain = kind in ("", "LINEAR", "LOGLIN", "LAMBDA", "WAVE", "AWAV", "WAVE-LOG", "AWAV-LOG") or "WAVELENGTH" in kind
    if not plain or not all(isinstance(value, int | float) for value in (start, pixel, step)):
        raise InputError(
            f"{path}: has no linear or logarithmic wavelength scale: it needs CRVAL1, CRPIX1 and CD1_1 or CDELT1, "
            f"and has CTYPE1 = {kind!r}. Save it as a table with a column of wavelengths."
        )
    offset = (np.arange(count) + 1 - pixel) * step * (1 if "CD1_1" in header else header.get("PC1_1", 1))
    with np.errstate(over="ignore"):
        if header.get("DC-FLAG") == 1 or kind == "LOGLIN":
            values = 10 ** (start + offset)
        else:
            values = start * np.exp(offset / (start or np.nan)) if kind.endswith("-LOG") else start + offset
    media: dict[str, Medium] = {"WAVE": "vacuum", "AWAV": "air"}
    medium = media.get(kind.removesuffix("-LOG"))
    return Column(0, "", lambda: values, str(header.get("CUNIT1", "")), medium, "wavelength")
