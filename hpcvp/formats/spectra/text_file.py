"""Spectra in text: bare or named columns, CSV and ECSV."""

import re
import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from hpcvp.absorber.model.spectrum import Spectrum
from hpcvp.arrays import Floats
from hpcvp.errors import InputError
from hpcvp.formats.capacity import MAX_SPECTRUM_BYTES, MAX_SPECTRUM_PIXELS, refuse_above
from hpcvp.formats.layout import SPREADSHEET_ERROR, Layout, find_layout, holds_data, is_numeric, split
from hpcvp.formats.spectra.columns import Column, Container, named_column, role_of
from hpcvp.formats.spectra.options import IN_CONFIG, SpectrumOptions
from hpcvp.formats.tables import Table, column_name, table_of, units_of
from hpcvp.formats.text import read_text

_MISSING = ("", "nan", "inf", "-inf", "na", "n/a", "#n/a", "null", "--")
_BARE_ROLES = ("wavelength", "flux", "error", "continuum")


def read_text_columns(path: Path, options: SpectrumOptions) -> Container:
    text = read_text(path, MAX_SPECTRUM_BYTES)
    refuse_above(text.count("\n"), MAX_SPECTRUM_PIXELS, "lines", path)
    lines = text.split("\n")
    layout = find_layout(lines, lambda heading: role_of(heading) is not None)
    first = next((i for i in range(layout.first, len(lines)) if _is_pixel(lines[i], layout)), None) if layout else None
    if layout is None or first is None:
        raise InputError(f"{path}: holds no rows of numbers. Expected columns of wavelength, flux and error.")
    remarks = [*layout.preamble, *lines[layout.first : first]]
    asked = (options.wavelength_column, options.flux_column, options.error_column)
    if sum(role_of(heading) is not None for heading in layout.header) < 2 and str not in map(type, asked):
        remarks.append(" ".join(layout.header))  # a title that happens to have a word for each column
        layout = replace(layout, header=())
    layout = replace(layout, first=first)
    # NumPy would drop a row that starts with a spreadsheet's error as a comment.
    values = None if SPREADSHEET_ERROR.search(text) else _all_numbers(lines, layout)
    read = partial(_numbers, table_of(lines, layout, path)) if values is None else partial(np.take, values, axis=1)
    if layout.header:
        units = units_of(layout, path)
        columns = [
            named_column(index + 1, heading, partial(read, index), units.get(column_name(heading), ""))
            for index, heading in enumerate(layout.header)
        ]
    else:
        width = len([cell for cell in split(lines[first], layout.delimiter)[: layout.width] if cell])
        columns = _bare_columns(max(width, layout.width - 1), read, options, path)
    _heed_remarks(" ".join(remarks), columns, options, path)

    def line_of(index: int) -> str:
        return f"line {[i for i in range(first, len(lines)) if holds_data(lines[i])][index] + 1}"

    return Container("text", columns, lines=line_of)


def _is_pixel(line: str, layout: Layout) -> bool:
    return holds_data(line) and sum(map(is_numeric, split(line, layout.delimiter))) > 1


def _all_numbers(lines: list[str], layout: Layout) -> Floats | None:
    """The quick way. None where the table must be read cell by cell, which takes more spellings and names lines."""
    try:
        with warnings.catch_warnings(action="ignore"):
            values = np.loadtxt(lines[layout.first :], delimiter=layout.delimiter, ndmin=2)
    except ValueError:
        return None
    return values if values.shape[1] == layout.width else None


def _numbers(table: Table, index: int) -> Floats:
    return np.array(
        [np.nan if row.cells[index].lower() in _MISSING else table.number(row, index) for row in table.rows]
    )


def _bare_columns(width: int, read: Callable[[int], Floats], options: SpectrumOptions, path: Path) -> list[Column]:
    if width > 4 and options.error_column is None:
        raise InputError(
            f"{path}: has {width} columns and no header, so which is the error is not known. In UVES_popler's .dat "
            "files the flux is already normalised and χ² uses the expected fluctuation: set error_column = 4. "
            f"Or add a header line such as 'wavelength flux error fluctuation continuum'. {IN_CONFIG}"
        )
    roles = _BARE_ROLES if width <= 4 else _BARE_ROLES[:2]
    return [
        Column(index + 1, "", partial(read, index), role=roles[index] if index < len(roles) else None)
        for index in range(width)
    ]


def _heed_remarks(remarks: str, columns: list[Column], options: SpectrumOptions, path: Path) -> None:
    """Prose is too loose to act on, but too telling to ignore."""
    wavelengths = [column for column in columns if column.role == "wavelength"]
    if options.medium is None and not any(column.medium for column in wavelengths):
        air = re.search(r"(?i)(?<![a-z])air(?![a-z]| ?mass)", remarks)
        if air and not re.search(r"(?i)(to|into|in) vac", remarks):
            raise InputError(f'{path}: its header mentions air. Set medium = "air" or "vacuum". {IN_CONFIG}')
    unstated = options.wavelength_unit is None and not any(column.unit for column in wavelengths)
    if unstated and re.search(r"(?i)(?<![a-z0-9/])(?<![0-9] )(nm|nanomet\w+)(?![a-z])", remarks):
        raise InputError(f'{path}: its header mentions nm. Set wavelength_unit = "nm" or "angstrom". {IN_CONFIG}')


def spectrum_text(spectrum: Spectrum) -> str:
    rows = zip(spectrum.wavelength_a.tolist(), spectrum.flux.tolist(), spectrum.error.tolist(), strict=True)
    return "# wavelength_vacuum_angstrom normalised_flux error\n" + "".join(f"{w!r} {f!r} {e!r}\n" for w, f, e in rows)
