"""Spectra in FITS images: UVES_popler's rows, and flux with its errors in an extension or in another file."""

import json
import re
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from hpcvp.arrays import Floats
from hpcvp.errors import InputError
from hpcvp.formats.spectra.columns import ERROR_ROLES, Column, Container, Flagging, named_column
from hpcvp.formats.spectra.fits_units import header_axis, is_image, open_units, stated_medium
from hpcvp.formats.spectra.options import IN_CONFIG, SpectrumOptions

ONE_IMAGE = "a FITS image"
_POPLER_ROWS = ("Normalized flux spectrum", "Normalized error", "Norm. expected fluctuation", "Continuum", "Status")
# How a flux file's name ends, and what stands there in the name of its errors.
_ERROR_TWINS = (
    ("(f|flx|flux)$", ("e", "err", "error", "sig")),
    ("$", (".sig", ".err", "_e", "_err", "_error", "_sig", "e")),
)
_SAME_GRID = 2e-7  # what single precision keeps


def is_popler(unit: Any) -> bool:
    history = str(unit.header.get("HISTORY", ""))
    is_signed = "UVES_popler" in history or "POst Pipeline Echelle Reduction" in history
    shape = np.squeeze(unit.data).shape
    # Other programs copy the header to their own files, which have one row.
    return len(shape) == 2 and ("UP_ARR01" in unit.header or (is_signed and shape[0] == 9))


def read_image(main: Any, units: list[Any], path: Path, options: SpectrumOptions) -> Container:
    shape = np.squeeze(main.data).shape
    if len(shape) not in (1, 2):
        raise InputError(f"{path}: holds an image of shape {shape}, not a spectrum.")
    others = [unit for unit in units if unit is not main and is_image(unit) and np.squeeze(unit.data).shape == shape]
    extensions = [_extension(number, unit) for number, unit in enumerate(others, 2)]
    axis = header_axis(main.header, shape[-1])
    if axis:
        axis.medium = axis.medium or stated_medium(main.header, units[0].header)
    listed = [column for column in extensions if column.role == "wavelength"]
    if not listed and axis is None:
        raise InputError(
            f"{path}: has no linear or logarithmic wavelength scale: it needs CRVAL1, CRPIX1 and CD1_1 or CDELT1, "
            f"and has CTYPE1 = {main.header.get('CTYPE1', '')!r}. Save it as a table with a column of wavelengths."
        )
    if axis and not listed and len(shape) == 2:
        return _rows(main, axis, path, options)
    flux = Column(1, path.name, partial(_flat, main), role="flux")
    container = Container(ONE_IMAGE, [flux, *extensions], default_medium=None)
    if listed:
        _prefer_listed_wavelengths(container, listed, axis, [main.header, units[0].header])
    elif axis:
        container.columns.insert(0, axis)
    if len(shape) == 2:
        container.row_of_pixel = np.repeat(np.arange(1, shape[0] + 1), shape[1])
    if options.error_file:
        _add_error_file(container, Path(options.error_file), main, axis, path)
    return container


def _flat(unit: Any) -> Floats:
    return np.array(unit.data, float).ravel()


def _extension(number: int, unit: Any) -> Column:
    name = "" if unit.name == "PRIMARY" else unit.name
    column = named_column(number, name, partial(_flat, unit))
    if not name:
        steps = np.diff(column.read())
        column.role = "wavelength" if np.all(steps > 0) or np.all(steps < 0) else None
    if column.role == "wavelength":
        column.unit = str(unit.header.get("BUNIT", "")) or column.unit
        column.medium = column.medium or stated_medium(unit.header)
    elif column.role == "flux":
        column.role = None
    return column


def _prefer_listed_wavelengths(
    container: Container, listed: list[Column], axis: Column | None, headers: list[Any]
) -> None:
    """Programs that convert or resample a spectrum list its new wavelengths, but often keep its old header."""
    said = _linetools_record(headers[0], "METADATA").get("airvac")
    unit = _linetools_record(headers[0], "UNITS").get("wave")
    old_medium = axis.medium if axis else stated_medium(*headers)
    if said == "vac" and old_medium != "air":
        container.default_medium = "vacuum"  # linetools writes this unless it is told otherwise
    for column in listed:
        column.unit = column.unit or (str(unit.get("unit", "")) if isinstance(unit, dict) else "")
        column.medium = column.medium or ("air" if said == "air" else None)
        if axis and _lists(column, axis):
            column.read = axis.read  # which is not rounded
            column.unit = column.unit or axis.unit
            column.medium = column.medium or old_medium
        elif axis:
            container.notes.append(f"The header's wavelength scale differs from {column}, and is not used.")
        elif said is None:
            column.medium = column.medium or old_medium


def _lists(column: Column, axis: Column) -> bool:
    """Whether the column holds the axis, or its logarithm."""
    values = column.read()
    grid = axis.read()
    with np.errstate(all="ignore"):
        forms = (grid, np.log10(grid)) if len(values) == len(grid) else ()
    return any(np.allclose(values, form, rtol=_SAME_GRID, atol=0) for form in forms)


def _linetools_record(header: Any, key: str) -> dict[str, Any]:
    try:
        record = json.loads(str(header.get(key, "")))
    except ValueError:
        return {}
    return record if isinstance(record, dict) else {}


def _rows(unit: Any, axis: Column, path: Path, options: SpectrumOptions) -> Container:
    data = np.squeeze(unit.data)
    names = [str(unit.header.get(f"UP_ARR{row:02}", "")) for row in range(1, min(len(data), 99) + 1)]
    popler = is_popler(unit)
    if not popler and None in (options.flux_column, options.error_column):
        raise InputError(
            f"{path}: has {len(data)} rows and does not say what they hold. "
            f"Set flux_column and error_column to their numbers, from 1. {IN_CONFIG}"
        )
    names = names if any(names) or not popler else list(_POPLER_ROWS)
    columns = [axis]
    for index, name in enumerate(names):
        # The continuum row gets no role: it has been divided out already.
        role = next((word for word in ("fluctuation", "error", "flux", "status") if word in name.lower()), None)
        columns.append(Column(index + 1, name, partial(np.array, data[index], float), role=role))
    if not popler:
        return Container("rows of a FITS image", columns, default_medium=None)
    container = Container("UVES_popler output", columns)
    if status := next((column for column in columns if column.role == "status"), None):
        container.flagging = Flagging(str(status), lambda: status.read() != 1)
        status.role = None
    fluctuation = next((column for column in columns if column.role == "fluctuation"), None)
    if fluctuation is None or options.error_column not in (None, fluctuation.number, fluctuation.name):
        container.warnings.append(
            "Its errors are not the expected fluctuation, which VPFIT fits use, so χ² is typically 30% lower."
        )
    return container


def _add_error_file(container: Container, twin: Path, main: Any, axis: Column | None, path: Path) -> None:
    other = next(filter(is_image, open_units(twin)), None)
    is_same = other is not None and other.data.size == main.data.size
    if other is not None and is_same and axis and (its_axis := header_axis(other.header, len(axis.read()))):
        is_same = np.allclose(its_axis.read(), axis.read(), rtol=1e-8, atol=0)
    if not is_same:
        raise InputError(f"{twin}: does not have the pixels and wavelengths of {path}, so it cannot be its errors.")
    columns = [replace(column, role=None) if column.role in ERROR_ROLES else column for column in container.columns]
    number = max(column.number for column in columns) + 1
    container.columns = [*columns, Column(number, twin.name, partial(_flat, other), role="error")]


def lacks_errors(container: Container, options: SpectrumOptions) -> bool:
    has_errors = options.error_column is not None or any(column.role in ERROR_ROLES for column in container.columns)
    return container.kind == ONE_IMAGE and not has_errors


def guess_errors(container: Container, path: Path) -> None:
    """The first unnamed extension usually holds 1σ errors. The scatter of the flux must then confirm it."""
    unnamed = next((column for column in container.columns if not column.name and not column.role), None)
    if unnamed is None:
        others = ", ".join(f"{c.number} {c.name}" for c in container.columns if c.number > 1 and not c.role)
        inside = f", or error_column to one of: {others}" if others else ""
        raise InputError(f"{path}: has no errors that can be told. Set error_file to their file{inside}. {IN_CONFIG}")
    unnamed.role = "error"
    unnamed.is_guess = True


def error_twin(path: Path) -> Path | None:
    """The file of errors that goes with a file of flux by the usual names, such as x_e.fits for x_f.fits."""
    stem = _stem(path)
    if stem is None:
        return None
    wanted = set()
    for pattern, endings in _ERROR_TWINS:
        if match := re.search(pattern, stem, re.IGNORECASE):
            start = stem[: match.start()]
            wanted |= {start + ending for ending in endings} | {start + ending.upper() for ending in endings}
    try:
        found = [other for other in path.parent.iterdir() if _stem(other) in wanted and other.is_file()]
    except OSError:  # a folder that may be entered but not listed
        return None
    alike = [other for other in found if other.suffix == path.suffix] or found
    return alike[0] if len(alike) == 1 else None


def _stem(path: Path) -> str | None:
    match = re.fullmatch(r"(.*)\.(fits?|fts)(\.gz)?", path.name, re.IGNORECASE)
    return match[1] if match else None
