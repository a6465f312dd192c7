"""The built-in line list."""

import csv
from functools import cache
from hashlib import sha256
from pathlib import Path

from hpcvp.absorber.model.atomic_data import AtomicData, Line, element_of
from hpcvp.errors import InputError
from hpcvp.formats.masses import STANDARD_MASSES_U
from hpcvp.formats.text import last_place, suggestion

TABLE = Path(__file__).parents[1] / "absorber" / "data" / "lines.csv"
VERSION = 1


@cache
def builtin_atomic_data() -> AtomicData:
    """The many-multiplet transitions with their isotopes, the Lyman series, common interlopers, H2 and HD."""
    text = TABLE.read_text(encoding="utf-8")
    lines: dict[str, list[Line]] = {}
    for row in csv.DictReader(line for line in text.splitlines() if not line.startswith("#")):
        sensitivity = float(row["sensitivity"]) if row["sensitivity"] else None
        wavelength, strength, gamma = (float(row[key]) for key in ("wavelength_a", "f", "gamma_per_s"))
        line = Line(wavelength, strength, gamma, sensitivity, last_place(row["wavelength_a"]))
        lines.setdefault(row["ion"], []).append(line)
    return AtomicData(
        {ion: tuple(rows) for ion, rows in lines.items()},
        {element_of(ion): STANDARD_MASSES_U[element_of(ion)] for ion in lines},
        origin=f"built-in table, version {VERSION}",
        sha256=sha256(text.encode()).hexdigest(),
    )


def require_ion(ion: str, atomic: AtomicData, where: str) -> None:
    if ion not in atomic.lines or not atomic.transitions(ion):
        raise InputError(
            f"{where}: unknown ion {ion[:40]!r}: it is not in the atomic data ({atomic.origin})."
            f"{suggestion(ion, atomic.lines)} Another line list can be given with --atom."
        )
