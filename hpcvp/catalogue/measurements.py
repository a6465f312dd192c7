"""The values and errors in a table, in ppm, and which rows are left out."""

import math
import operator
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from hpcvp.catalogue import sky
from hpcvp.catalogue.ledger import CONVERGED, NOT_CONVERGED
from hpcvp.errors import InputError
from hpcvp.formats.tables import Row, Table, column_name
from hpcvp.formats.text import number

ALPHA, MU = ("dalpha_ppm", "dalpha", "da/a", "delta_alpha"), ("dmu_ppm", "dmu")
ERRORS = ("error_ppm", "dalpha_error_ppm", "error", "err")
HEADINGS = ("name", "status", *ALPHA, *MU, *ERRORS, *sky.RA, *sky.DEC)
ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


@dataclass(frozen=True)
class Measurement:
    row: Row
    value_ppm: float
    error_ppm: float
    position: sky.Position | None


@dataclass(frozen=True)
class Columns:
    value: str
    error: str
    value_ppm: float  # ppm in one unit of each
    error_ppm: float


def _ppm_in(unit: str, where: str) -> float:
    size = 1e-6 if unit.lower() == "ppm" else number(re.sub(r"^[x×]?\s*10\^?\(?(-\d+)\)?$", r"1e\1", unit))
    if not size or not 1e-12 <= size <= 1:
        raise InputError(f"{where}: the unit {unit!r} is unknown. Write ppm, or a number such as 1e-5.")
    return round(size * 1e6, 9)


def _scale(table: Table, column: str, unit: str | None) -> float:
    stated = [table.units.get(column), "ppm" if column.endswith("_ppm") else None, unit]
    sizes = {_ppm_in(text, f"{table.path}, column {column!r}") for text in stated if text}
    if not sizes:
        raise InputError(f"{table.path}: column {column!r} states no unit. Give --unit ppm or --unit 1e-5.")
    if len(sizes) > 1:
        both = " and ".join(dict.fromkeys(filter(None, stated)))
        raise InputError(f"{table.path}: column {column!r} is said to be in both {both}. Drop the wrong one.")
    return sizes.pop()


def _filled(table: Table, names: Sequence[str]) -> str | None:
    column = table.find(*names)
    return column if column and any(table.text(row, column) for row in table.rows) else None


def _errors_of(table: Table, value: str) -> str:
    """The column named after the values, or else a plain one, unless that may be the other constant's."""
    own = [f"{value.removesuffix('_ppm')}_{name}" for name in ("error_ppm", "error", "err")]
    if value in MU and _filled(table, ALPHA) and not table.find(*own):
        raise InputError(f"{table.path}: has both Δα/α and Δμ/μ, but no {own[0]}. Name the errors with --error.")
    if value in ALPHA:  # a catalogue may carry published errors beside its own
        own.insert(0, "error_ppm")
    return table.find(*own) or table.require(*ERRORS)


def choose_columns(table: Table, value: str | None, error: str | None, unit: str | None) -> Columns:
    wanted = column_name(value) if value else _filled(table, ALPHA) or _filled(table, MU)
    value = table.require(wanted) if wanted else table.require(*ALPHA)
    error = table.require(column_name(error)) if error else _errors_of(table, value)
    return Columns(value, error, _scale(table, value, unit), _scale(table, error, unit))


def category(cell: str) -> str | float:
    """Cells that differ only in letter case, or in how a number is spelled, are one value to select or group by."""
    value = number(cell.replace(",", "."))
    return cell.casefold() if value is None else value


def condition(table: Table, text: str) -> Callable[[Row], bool]:
    """A test such as `source=Keck`, `outlier!=1` or `redshift>1.8`."""
    match = re.fullmatch(r"(.+?)\s*(!=|<=|>=|==?|<|>)\s*(.*)", text.strip())
    if not match or (match[2] in ORDERS and number(match[3]) is None):
        raise InputError(f"{text!r} is not a condition. Write one like source=Keck, outlier!=1 or 'redshift>1.8'.")
    column, sign, wanted = table.require(column_name(match[1])), match[2], match[3]

    def holds(row: Row) -> bool:
        cell = table.text(row, column)
        if sign in ORDERS:
            return ORDERS[sign](table.number(row, column), number(wanted) or 0.0)
        return (category(cell) == category(wanted)) != (sign == "!=")

    return holds


def _scatter_rule(table: Table, text: str, rows: list[Row]) -> tuple[Callable[[Row], bool], float]:
    test, _, written = text.rpartition(":")
    size = number(written)
    if size is None or size < 0:
        raise InputError(f"--add-scatter {text}: give a size of 0 or more, or a condition and a size: flag=2:1.743")
    holds = condition(table, test) if test else lambda _: True
    if rows and not any(map(holds, rows)):
        raise InputError(f"--add-scatter {text}: applies to no row of {table.path}. Check the condition.")
    return holds, size


def _verdict_against(table: Table, row: Row, value: str, include_unconverged: bool) -> str | None:
    status = table.text(row, "status").lower() if table.find("status") else CONVERGED
    if status != CONVERGED and not (include_unconverged and status == NOT_CONVERGED):
        return status or "no status"
    return f"no {value}" if table.find("constant") and not table.text(row, value) else None


def select(
    table: Table, columns: Columns, where: Sequence[str], add_scatter: Sequence[str], include_unconverged: bool
) -> tuple[list[Measurement], dict[str, int]]:
    """The rows to combine, and how many were left out for each reason."""
    tests = {text: condition(table, text) for text in where}
    verdicts = [_verdict_against(table, row, columns.value, include_unconverged) for row in table.rows]
    usable = [row for row, verdict in zip(table.rows, verdicts, strict=True) if not verdict]
    rules = [_scatter_rule(table, text, usable) for text in add_scatter]
    kept, left_out = [], Counter(filter(None, verdicts))
    for row in usable:
        if reason := next((f"not {text}" for text, holds in tests.items() if not holds(row)), None):
            left_out[reason] += 1
            continue
        error = table.number(row, columns.error)
        if error < 1e-30:
            raise InputError(f"{table.path}, line {row.line}: the error is {error:g}. Give a positive one.")
        error = math.hypot(error, *(size for holds, size in rules if holds(row)))
        value = table.number(row, columns.value)
        kept.append(Measurement(row, value * columns.value_ppm, error * columns.error_ppm, sky.position(table, row)))
    return kept, dict(left_out)
