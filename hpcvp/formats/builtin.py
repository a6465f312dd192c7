"""The built-in line list."""

import csv
import re
from functools import cache
from hashlib import sha256
from pathlib import Path

from hpcvp.absorber.model.atomic_data import AtomicData, Line, element_of
from hpcvp.errors import InputError
from hpcvp.formats.masses import STANDARD_MASSES_U
from hpcvp.formats.text import last_place, suggestion

TABLE = Path(__file__).parents[1] / "absorber" / "data" / "lines.csv"
VERSION = 2
EXTENDS = "! hpcvp extends:"  # in an atom.dat that adds to the built-in table


@cache
def builtin_atomic_data(version: int = VERSION) -> AtomicData:
    """The many-multiplet transitions with their isotopes, the Lyman series, common interlopers, H2, HD and CO."""
    if not 1 <= version <= VERSION:
        raise InputError(f"The built-in atomic data have versions 1 to {VERSION}, and no version {version}.")
    text = TABLE.read_text(encoding="utf-8")
    lines: dict[str, list[Line]] = {}
    for row in csv.DictReader(line for line in text.splitlines() if not line.startswith("#")):
        if not int(row["since"]) <= version <= int(row["until"] or VERSION):
            continue
        sensitivity = float(row["sensitivity"]) if row["sensitivity"] else None
        wavelength, strength, gamma = (float(row[key]) for key in ("wavelength_a", "f", "gamma_per_s"))
        line = Line(wavelength, strength, gamma, sensitivity, last_place(row["wavelength_a"]))
        lines.setdefault(row["ion"], []).append(line)
    return AtomicData(
        {ion: tuple(rows) for ion, rows in lines.items()},
        {element_of(ion): STANDARD_MASSES_U[element_of(ion)] for ion in lines},
        origin=f"built-in table, version {version}",
        sha256=sha256(text.encode()).hexdigest(),
    )


def builtin_version(name: str) -> int | None:
    """The version that `built-in` or `built-in-1` asks for, in the place of a file's name."""
    match = re.fullmatch(r"built-in(?:-([0-9]{1,3}))?", name)
    return int(match[1] or VERSION) if match else None


def require_ion(ion: str, atomic: AtomicData, where: str) -> None:
    if ion in atomic.faults:
        raise InputError(atomic.faults[ion])
    if ion not in atomic.lines or not atomic.transitions(ion):
        raise InputError(
            f"{where}: unknown ion {ion[:40]!r}: it is not in the atomic data ({atomic.origin})."
            f"{suggestion(ion, atomic.lines)} {how_to_add_lines(atomic)}"
        )


def how_to_add_lines(atomic: AtomicData) -> str:
    if atomic.path:
        return f"To add a line, write a row 'ion wavelength f gamma' in {atomic.path}."
    return (
        f"To add a line, give --atom a file that holds the line '{EXTENDS} built-in' "
        "and rows of 'ion wavelength f gamma'."
    )
