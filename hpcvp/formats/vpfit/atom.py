"""atom.dat: rows of `ion wavelength f gamma [mass [q]] free text`."""

import re
from pathlib import Path

from hpcvp.absorber.model.atomic_data import AtomicData, Line, element_of
from hpcvp.errors import InputError
from hpcvp.formats.masses import STANDARD_MASSES_U
from hpcvp.formats.text import last_place, number, read_text, sha256_of

CONTINUUM, ZERO, SHIFT = "<>", "__", ">>"
SPECIALS = (CONTINUUM, ZERO, SHIFT)


def split_ion(fields: list[str]) -> tuple[str, list[str]]:
    """The ion without blanks, and the other fields. `C IV` is two fields."""
    if len(fields) > 1 and fields[1][:1].isupper() and fields[1].lower() not in ("nan", "inf", "infinity"):
        return fields[0] + fields[1], fields[2:]
    return fields[0].replace(" ", ""), fields[1:]


def read_atom(path: Path) -> AtomicData:
    lines: dict[str, list[Line]] = {}
    masses: dict[str, float] = {}
    for count, text in enumerate(read_text(path).split("\n"), 1):
        fields = re.findall(r'[^\s,;"]+', re.split("[!#]", text)[0])
        if not fields:
            continue
        ion, fields = split_ion(fields)
        if ion.lower() == "end":
            break
        values = _leading_numbers(fields)
        if not values and not lines:
            continue  # a title or a header
        where = f"{path}, line {count}"
        if len(values) < 3 or values[0] <= 0 or min(values[:4]) < 0 or re.search(r"\s[0-9]+,[0-9]+[\s;]", text[:24]):
            raise InputError(
                f"{where}: expected an ion, then its wavelength, oscillator strength and damping constant as "
                f"positive numbers with decimal points; found {text.strip()[:60]!r}."
            )
        if len(values) > 3 and values[3] > 0:
            if not 0.9 < values[3] < 300:
                raise InputError(f"{where}: {values[3]:g} is no atomic mass. The mass comes before q.")
            masses.setdefault(element_of(ion), values[3])
        if ion not in (*SPECIALS, "<<"):
            sensitivity = values[4] if len(values) > 4 else None
            lines.setdefault(ion, []).append(Line(values[0], values[1], values[2], sensitivity, last_place(fields[0])))
    known = STANDARD_MASSES_U | masses
    usable = {ion: tuple(rows) for ion, rows in lines.items() if element_of(ion) in known}
    if not usable:
        raise InputError(f"{path}: holds no atomic data. Each row is 'ion wavelength f gamma [mass [q]]'.")
    masses = {element_of(ion): known[element_of(ion)] for ion in usable}
    return AtomicData(usable, masses, origin=path.name, sha256=sha256_of(path), path=str(path.resolve()))


def _leading_numbers(fields: list[str]) -> list[float]:
    """Free text follows with no marker and may hold numbers, so the first word ends the row."""
    values = []
    for field in fields[:5]:
        if (value := number(field)) is None:
            break
        values.append(value)
    return values


def atom_text(atomic: AtomicData) -> str:
    """The table as an atom.dat that VPFIT reads too."""
    rows = [f"! Written by hpcvp from: {atomic.origin}"]
    rows += [f"{special:<6} 1215.6701 0.4164 6.265E8 1.0" for special in SPECIALS]
    for ion, lines in atomic.lines.items():
        for line in lines:
            wavelength = repr(line.wavelength_a)
            if 0 < line.wavelength_step_a < last_place(wavelength):  # trailing zeros say how well it is known
                wavelength = f"{line.wavelength_a:.{f'{line.wavelength_step_a:.15f}'.index('1') - 1}f}"
            sensitivity = "" if line.sensitivity is None else f" {line.sensitivity!r}"
            rows.append(
                f"{spaced(ion):<6} {wavelength} {line.oscillator_strength!r} {line.gamma_per_s!r} "
                f"{atomic.mass_u(ion)!r}{sensitivity}"
            )
    return "\n".join([*rows, "end 0.0 0.0 0.0", ""])


def spaced(ion: str) -> str:
    """VPFIT gives the element two characters: `C IV`."""
    return f"{ion[0]} {ion[1:]}" if re.match("[A-Z][IVX]", ion) else ion
