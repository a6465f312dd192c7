"""The input table: one absorber to a row."""

from dataclasses import dataclass
from pathlib import Path

from hpcvp.catalogue import sky
from hpcvp.errors import InputError
from hpcvp.formats.tables import Row, Table, read_table

REDSHIFT = ("z", "z_abs", "zabs", "redshift")
FWHM = ("fwhm_kms", "fwhm")
KMS = ("km/s", "kms", "kms-1")  # without blanks
NOT_CARRIED = ("name", "atom", "setup", *sky.RA, *sky.DEC)
HEADINGS = (*NOT_CARRIED, "model", "spectrum", *REDSHIFT, *FWHM)


@dataclass(frozen=True)
class BareSpectrum:
    """What `init` needs to make a row's model."""

    file: Path
    z: float
    fwhm_kms: float
    z_em: float | None


@dataclass(frozen=True)
class Entry:
    name: str
    model: Path | BareSpectrum
    atom: Path | None
    setup: Path | None
    position: sky.Position | None
    carried: dict[str, str]  # the cells that pass to the output table, by heading


def _is_filled(table: Table, row: Row, column: str) -> bool:
    return bool(table.find(column) and table.text(row, column))


def _file(table: Table, row: Row, column: str) -> Path | None:
    return Path(table.path).parent / table.text(row, column) if _is_filled(table, row, column) else None


def _bare_spectrum(table: Table, row: Row) -> BareSpectrum:
    file = _file(table, row, "spectrum")
    if file is None:
        raise InputError(
            f"{table.path}, line {row.line}: has no model. Give one, or a spectrum with z and fwhm_kms, "
            "or remove the row."
        )
    fwhm = table.require(*FWHM)
    unit = table.units.get(fwhm, "km/s" if fwhm == "fwhm_kms" else "")
    if unit.lower().replace(" ", "") not in KMS:
        raise InputError(f"{table.path}: give the column {fwhm!r} in km/s, and head it `fwhm_kms`.")
    z_em = table.number(row, "z_em") if _is_filled(table, row, "z_em") else None
    return BareSpectrum(file, table.number(row, table.require(*REDSHIFT)), table.number(row, fwhm), z_em)


def _entry(table: Table, row: Row) -> Entry:
    name = table.text(row, table.require("name"))
    table.require("model", "spectrum")
    if not name:
        raise InputError(f"{table.path}, line {row.line}: has no name. Give one, or remove the row.")
    carried = {
        f"{column} ({table.units[column]})" if column in table.units else column: table.text(row, column)
        for column in table.columns
        if column and column not in NOT_CARRIED and table.find(column)
    }
    model = _file(table, row, "model") or _bare_spectrum(table, row)
    return Entry(name, model, _file(table, row, "atom"), _file(table, row, "setup"), sky.position(table, row), carried)


def read_entries(path: str | Path) -> tuple[list[Entry], list[str]]:
    """The rows, and notes for the user. Paths start from the table's own folder, and are not opened here."""
    table = read_table(path, HEADINGS)
    entries = [_entry(table, row) for row in table.rows]
    if not entries:
        advice = " ".join(table.notes) or "Give a header `name,model` and a row for each."
        raise InputError(f"{path}: lists no absorbers. {advice}")
    lines: dict[str, int] = {}
    for row, entry in zip(table.rows, entries, strict=True):
        first = lines.setdefault(entry.name.casefold(), row.line)  # some file systems ignore case
        if first != row.line:
            raise InputError(f"{path}, line {row.line}: the name {entry.name!r} is on line {first} too. Rename one.")
    return entries, table.notes
