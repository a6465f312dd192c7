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
from hpcvp.formats.capacity import MAX_LINE_LENGTH, MAX_SPECTRUM_BYTES, MAX_SPECTRUM_PIXELS, refuse_above
from hpcvp.formats.layout import SPREADSHEET_ERROR, Layout, find_layout, holds_data, is_numeric, split
from hpcvp.formats.spectra.columns import Column, Container, follow_specutils, named_column, role_of
from hpcvp.formats.spectra.options import IN_CONFIG, SpectrumOptions
from hpcvp.formats.tables import Table, column_name, table_of, units_of
from hpcvp.formats.text import read_start, read_text, refuse_long_lines

_MISSING = ("", "nan", "inf", "-inf", "na", "n/a", "#n/a", "null", "--")
_WORDS = {**dict.fromkeys(_MISSING, np.nan), "true": 1.0, "false": 0.0}
_BARE_ROLES = ("wavelength", "flux", "error", "continuum")
_MOST_TITLE_LINES = 10_000
_MENTIONS_AIR = re.compile(
    r"(?<![a-z])(air(?![a-z]|[ _-]?(mass|temp|press|glow))|awav|airwav|airtovac|vactoair)"
    r"|(?<![a-z])(no|not|non|never|without|before|needs?)(?![a-z])[^\n.;]{0,40}(?<![a-z])vac"
    r"|vac(uum)?[\s=:'\"]+(f|false|no)(?![a-z])",
    re.IGNORECASE,
)


def read_text_columns(path: Path, options: SpectrumOptions) -> Container:
    # The start shows most junk, before up to a gigabyte of it is read.
    start = read_start(path, 2 * MAX_LINE_LENGTH, MAX_SPECTRUM_BYTES)
    if b"\0" not in start:
        refuse_long_lines([line.decode(errors="replace") for line in start.splitlines()] or [""], path)
    text = read_text(path, MAX_SPECTRUM_BYTES)
    refuse_above(text.count("\n"), MAX_SPECTRUM_PIXELS, "lines", path)
    lines = text.split("\n")
    refuse_long_lines(lines, path)
    layout = find_layout(lines, lambda heading: role_of(heading) is not None)
    top = lines[:_MOST_TITLE_LINES]
    first = next((i for i in range(layout.first, len(top)) if _is_pixel(top[i], layout)), None) if layout else None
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
    _heed_air(lines[:first], columns, options, path)
    _heed_nanometres(" ".join(remarks), columns, options, path)
    follow_specutils(columns)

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
    cells = ((row, row.cells[index].lower()) for row in table.rows)
    return np.array([_WORDS[cell] if cell in _WORDS else table.number(row, index) for row, cell in cells])


def _bare_columns(width: int, read: Callable[[int], Floats], options: SpectrumOptions, path: Path) -> list[Column]:
    if width > 4 and options.error_column is None:
        raise InputError(
            f"{path}: has {width} columns and no header, so which is the error is not known. In UVES_popler's .dat "
            "files the flux is already normalised and χ² uses the expected fluctuation: set error_column = 4. "
            f"Or add a header line such as 'wavelength flux error fluctuation continuum'. {IN_CONFIG}"
        )
    roles: tuple[str, ...] = _BARE_ROLES if width <= 4 else _BARE_ROLES[:2]
    if width == 4 and options.continuum_column is None and np.isin(read(3), (0, 1)).all():
        roles = (*_BARE_ROLES[:3], "mask")
    return [
        Column(index + 1, "", partial(read, index), role=roles[index] if index < len(roles) else None)
        for index in range(width)
    ]


def _heed_air(header: list[str], columns: list[Column], options: SpectrumOptions, path: Path) -> None:
    """Prose is too loose to act on, but too telling to ignore: "converted to vacuum" may follow a "not"."""
    if options.medium or any(column.medium for column in columns if column.role == "wavelength"):
        return
    for line, text in enumerate(header, 1):
        if _MENTIONS_AIR.search(text):
            raise InputError(
                f"{path}, line {line}: its header mentions air, or doubts vacuum: {text.strip()[:80]!r}. "
                f'Set medium = "air" or "vacuum". {IN_CONFIG}'
            )


def _heed_nanometres(remarks: str, columns: list[Column], options: SpectrumOptions, path: Path) -> None:
    wavelengths = [column for column in columns if column.role == "wavelength"]
    unstated = options.wavelength_unit is None and not any(column.unit for column in wavelengths)
    if unstated and re.search(r"(?i)(?<![a-z0-9/])(?<![0-9] )(nm|nanomet\w+)(?![a-z])", remarks):
        raise InputError(f'{path}: its header mentions nm. Set wavelength_unit = "nm" or "angstrom". {IN_CONFIG}')


def spectrum_text(spectrum: Spectrum) -> str:
    rows = zip(spectrum.wavelength_a.tolist(), spectrum.flux.tolist(), spectrum.error.tolist(), strict=True)
    return "# wavelength_vacuum_angstrom normalised_flux error\n" + "".join(f"{w!r} {f!r} {e!r}\n" for w, f, e in rows)
