"""Text tables as people and spreadsheets save them, with every cell kept as text beside its line number."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from hpcvp.errors import InputError
from hpcvp.formats.layout import Layout, find_layout, holds_data, is_comment, is_numeric, split
from hpcvp.formats.text import PathLike, number, read_text, suggestion


@dataclass(frozen=True)
class Row:
    line: int  # from 1
    cells: tuple[str, ...]  # one for each column; missing ones at the end are empty


@dataclass(frozen=True)
class Table:
    path: str
    columns: tuple[str, ...]  # as `column_name` gives them; empty where the table has no header
    rows: tuple[Row, ...]
    units: Mapping[str, str] = field(default_factory=dict)  # by column, from brackets in its heading or from ECSV
    commented_out: tuple[int, ...] = ()  # the lines of comments that look like rows

    @property
    def notes(self) -> list[str]:
        if not self.commented_out:
            return []
        lines = ", ".join(map(str, self.commented_out[:10])) + (", ..." if len(self.commented_out) > 10 else "")
        return [
            f"{len(self.commented_out)} row(s) of {self.path} start with # or !, and are left out as comments "
            f"(line {lines}). To keep one, put its first cell in double quotes."
        ]

    def find(self, *names: str) -> str | None:
        """The first of `names` that is a column."""
        found = next((name for name in names if name in self.columns), None)
        if found and self.columns.count(found) > 1:
            raise InputError(f"{self.path}: has two columns named {found!r}. Rename one.")
        return found

    def require(self, *names: str) -> str:
        found = self.find(*names)
        if found is None:
            have = f"Its columns are: {', '.join(self.columns)}." if self.columns else "It has no header line."
            raise InputError(f"{self.path}: needs a column {names[0]!r}. {have}{suggestion(names[0], self.columns)}")
        return found

    def text(self, row: Row, column: str | int) -> str:
        """A cell, by the column's name or its index from 0."""
        return row.cells[column if isinstance(column, int) else self.columns.index(column)]

    def number(self, row: Row, column: str | int) -> float:
        """A cell as a finite number. A decimal comma is read where it cannot be a thousands separator."""
        written = self.text(row, column)
        cell = written.replace("−", "-")
        where = f"{self.path}, line {row.line}, column {column + 1 if isinstance(column, int) else repr(column)}"
        if "," in cell and number(cell.replace(",", ".")) is not None:
            if _GROUPED.fullmatch(cell) and not self._has_decimal_commas:
                raise InputError(f"{where}: {written!r} could be thousands or a decimal. Write a decimal point.")
            cell = cell.replace(",", ".")
        value = number(cell)
        if value is None:
            raise InputError(
                f"{where}: expected a finite number, found {repr(written[:40]) if written else 'nothing'}."
            )
        return value

    @cached_property
    def _has_decimal_commas(self) -> bool:
        cells = (cell for row in self.rows for cell in row.cells if "," in cell)
        return any(number(cell.replace(",", ".")) is not None and not _GROUPED.fullmatch(cell) for cell in cells)


_GROUPED = re.compile(r"[+-]?[1-9][0-9]{0,2},[0-9]{3}")
_UNIT = re.compile(r"\s*[(\[](.*)[)\]]\s*$")


def column_name(heading: str) -> str:
    """`Error PPM` and `error-ppm` give `error_ppm`; `Time (d)` gives `time`."""
    return re.sub(r"[\s_-]+", "_", _UNIT.sub("", heading).strip().lower())


def read_table(path: PathLike, expect: Collection[str] = ()) -> Table:
    """Read CSV, TSV, ECSV, or columns between semicolons or blanks, gzipped or not.

    `expect` lists column names, in lower case, that tell the header from a title line. The header may be a comment.
    """
    return parse_table(read_text(path), path, expect)


def parse_table(text: str, path: PathLike, expect: Collection[str] = ()) -> Table:
    """As `read_table`, for text in memory. `path` names it in messages."""
    lines = text.split("\n")
    layout = find_layout(lines, lambda heading: column_name(heading) in expect)
    if layout is None:
        raise InputError(f"{path}: holds no rows.")
    table = table_of(lines, layout, path)
    if table.rows and table.rows[-1].cells[0].lower().rstrip(":") in ("total", "sum", "mean", "average"):
        last = table.rows[-1]
        raise InputError(f"{path}, line {last.line}: {last.cells[0]!r} sums up the rows above it. Remove that row.")
    return replace(table, commented_out=_commented_out(lines, layout, table))


def _commented_out(lines: Sequence[str], layout: Layout, table: Table) -> tuple[int, ...]:
    """The comments below the header that have a row's cells, with numbers where every row has them."""
    numeric = [i for i in range(layout.width) if table.rows and all(is_numeric(row.cells[i]) for row in table.rows)]
    found = []
    for count, line in enumerate(lines[layout.first :], layout.first + 1):
        cells = split(line.lstrip(" \t#!"), layout.delimiter) if is_comment(line) else []
        fits = len(cells) == layout.width or (layout.delimiter is not None and len(cells) < layout.width)
        has_numbers = all(index < len(cells) and is_numeric(cells[index]) for index in numeric)
        if not (fits and has_numbers and sum(map(bool, cells)) > 1):
            continue
        if 0 not in numeric and (name := re.match(r"[#!][0-9]+\b(?![.+-])", line)):
            raise InputError(
                f"{table.path}, line {count}: {name[0]} could be a name or begin a comment. To keep the row, put "
                f"its first cell in double quotes. To leave it out, put a blank after the {line[0]}."
            )
        found.append(count)
    return tuple(found)


def table_of(lines: Sequence[str], layout: Layout, path: PathLike) -> Table:
    rows = []
    for count, line in enumerate(lines[layout.first :], layout.first + 1):
        if not holds_data(line):
            continue
        cells = split(line, layout.delimiter)
        if line.count('"') % 2:
            raise InputError(f"{path}, line {count}: has an unclosed quote. A cell cannot hold a line break.")
        if tuple(cells) == layout.header:
            continue  # tables joined end to end repeat their header
        # Between blanks a missing cell cannot be placed, and would shift the others.
        if any(cells[layout.width :]) or (layout.delimiter is None and len(cells) < layout.width):
            raise InputError(
                f"{path}, line {count}: has {len(cells)} cells, where the table has {layout.width} columns."
            )
        rows.append(Row(count, tuple(cells[: layout.width]) + ("",) * (layout.width - len(cells))))
    columns = tuple(map(column_name, layout.header))
    return Table(str(path), columns, tuple(rows), units_of(layout, path))


def units_of(layout: Layout, path: PathLike) -> dict[str, str]:
    units = {column_name(text): match[1].strip() for text in layout.header if (match := _UNIT.search(text))}
    if any(line.startswith("# %ECSV") for line in layout.preamble):
        from astropy.table.meta import YamlParseError, get_header_from_yaml

        start = next(index for index, line in enumerate(layout.preamble) if line.startswith("# %ECSV"))
        header = [line[2:] for line in layout.preamble[start + 1 :] if line.startswith("# ")]
        try:
            described = get_header_from_yaml(header)["datatype"]
            units |= {column_name(str(one["name"])): str(one["unit"]) for one in described if "unit" in one}
        except (YamlParseError, KeyError, TypeError):
            raise InputError(f"{path}: its ECSV header is damaged, so the columns' units are unknown.") from None
    return units
