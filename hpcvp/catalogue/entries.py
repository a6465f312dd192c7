"""The input table: one absorber to a row."""

from dataclasses import dataclass
from pathlib import Path

from hpcvp.catalogue import sky
from hpcvp.errors import InputError
from hpcvp.formats.tables import Row, Table, read_table

FILES = ("model", "atom", "setup")
KNOWN = ("name", *FILES, *sky.RA, *sky.DEC)


@dataclass(frozen=True)
class Entry:
    name: str
    model: Path
    atom: Path | None
    setup: Path | None
    position: sky.Position | None
    carried: dict[str, str]  # the cells that pass to the output table, by heading


def _entry(table: Table, row: Row) -> Entry:
    for column in ("name", "model"):
        if not table.text(row, table.require(column)):
            raise InputError(f"{table.path}, line {row.line}: has no {column}. Give one, or remove the row.")
    home = Path(table.path).parent
    model, atom, setup = (
        home / table.text(row, column) if table.find(column) and table.text(row, column) else None for column in FILES
    )
    carried = {
        f"{column} ({table.units[column]})" if column in table.units else column: table.text(row, column)
        for column in table.columns
        if column and (column == "model" or column not in KNOWN) and table.find(column)
    }
    assert model
    return Entry(table.text(row, "name"), model, atom, setup, sky.position(table, row), carried)


def read_entries(path: str | Path) -> list[Entry]:
    """Paths in the table start from its own folder. The files that they name are not opened here."""
    table, lines = read_table(path, KNOWN), dict[str, int]()
    entries = [_entry(table, row) for row in table.rows]
    if not entries:
        raise InputError(f"{path}: lists no absorbers. Give a header `name,model` and a row for each.")
    for row, entry in zip(table.rows, entries, strict=True):
        first = lines.setdefault(entry.name.casefold(), row.line)  # some file systems ignore case
        if first != row.line:
            raise InputError(f"{path}, line {row.line}: the name {entry.name!r} is on line {first} too. Rename one.")
    return entries
