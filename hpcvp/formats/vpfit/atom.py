"""atom.dat: rows of `ion wavelength f gamma [mass [q]] free text`."""

import re
from pathlib import Path

from hpcvp.absorber.model.atomic_data import C_KMS, STRUCTURE_KMS, AtomicData, Line, element_of
from hpcvp.errors import InputError
from hpcvp.formats.builtin import EXTENDS, builtin_atomic_data, builtin_version
from hpcvp.formats.masses import STANDARD_MASSES_U
from hpcvp.formats.text import last_place, number, read_lines, sha256_of

CONTINUUM, ZERO, SHIFT = "<>", "__", ">>"
SPECIALS = (CONTINUUM, ZERO, SHIFT)
_ION = re.compile(r"\w{2,6}J[0-9]+|[A-Z][a-z]?[0-9]?[IVX]+\**|\?\?")


def split_ion(fields: list[str]) -> tuple[str, list[str]]:
    """The ion without blanks, and the other fields. `C IV` is two fields."""
    if len(fields) > 1 and fields[1][:1].isupper() and fields[1].lower() not in ("nan", "inf", "infinity"):
        return fields[0] + fields[1], fields[2:]
    return fields[0].replace(" ", ""), fields[1:]


def read_atom(path: Path) -> AtomicData:
    """`built-in` or `built-in-1` in the place of a file is that table."""
    if not path.is_file() and (version := builtin_version(path.name)) is not None:
        return builtin_atomic_data(version)
    rows = read_lines(path)
    lines: dict[str, list[Line]] = {}
    masses: dict[str, float] = {}
    faults: dict[str, str] = {}
    for count, text in enumerate(rows, 1):
        fields = re.findall(r'[^\s,;"]+', re.split("[!#]", text)[0])
        if not fields:
            continue
        ion, fields = split_ion(fields)
        if ion.lower() == "end":
            break
        values = _leading_numbers(fields)
        named = _ION.match(ion)
        if not values and not lines and not (named and any(map(number, fields))):
            continue  # a title or a header
        if fault := _fault(ion, values, text):
            if not named:
                raise InputError(f"{path}, line {count}: {fault}")
            # It matters only to a model that uses the ion. A slip may have joined the name to the next field.
            for name in (ion, named[0]):
                faults.setdefault(name, f"{path}, line {count}: {fault}")
            continue
        if len(values) > 3 and values[3] > 0:
            masses.setdefault(element_of(ion), values[3])
        if ion not in (*SPECIALS, "<<"):
            sensitivity = values[4] if len(values) > 4 else None
            lines.setdefault(ion, []).append(Line(values[0], values[1], values[2], sensitivity, last_place(fields[0])))
    base = _extended_table(rows, path)
    if base:
        lines = {ion: _merged(base, ion, lines.get(ion, [])) for ion in (*base.lines, *lines)}
    known = STANDARD_MASSES_U | masses
    usable = {ion: tuple(own) for ion, own in lines.items() if element_of(ion) in known and ion not in faults}
    for ion in lines.keys() - usable.keys():
        faults.setdefault(ion, f"{path}: the mass of {ion} is not known. Write it after the damping constant.")
    if not usable:
        empty = f"{path}: holds no atomic data. Each row is 'ion wavelength f gamma [mass [q]]'."
        raise InputError(next(iter(faults.values()), empty))
    masses = {element_of(ion): known[element_of(ion)] for ion in usable}
    origin = f"{path.name} added to the {base.origin}" if base else path.name
    return AtomicData(usable, masses, origin, sha256_of(path), str(path.resolve()), faults)


def _fault(ion: str, values: list[float], text: str) -> str | None:
    has_decimal_comma = re.search(r"\s[0-9]+,[0-9]+[\s;]", text[:24])
    if len(values) < 3 or values[0] <= 0 or min(values[:4]) < 0 or has_decimal_comma or "." in ion:
        return (
            "expected an ion, then its wavelength, oscillator strength and damping constant as "
            f"positive numbers with decimal points; found {text.strip()[:60]!r}."
        )
    if len(values) > 3 and values[3] > 0 and not 0.9 < values[3] < 300:
        return f"{values[3]:g} is no atomic mass. The mass comes before q."
    return None


def _extended_table(rows: list[str], path: Path) -> AtomicData | None:
    for count, text in enumerate(rows, 1):
        if text.strip().startswith(EXTENDS):
            version = builtin_version(text.strip().removeprefix(EXTENDS).strip())
            if version is None:
                raise InputError(f"{path}, line {count}: expected '{EXTENDS} built-in'.")
            return builtin_atomic_data(version)
    return None


def _merged(base: AtomicData, ion: str, added: list[Line]) -> list[Line]:
    """An added line takes the place of the table's transition at its wavelength, with all its isotopes."""
    kept: list[Line] = []
    for transition in base.transitions(ion) if ion in base.lines else ():
        if all(C_KMS * abs(line.wavelength_a / transition.wavelength_a - 1) > STRUCTURE_KMS for line in added):
            kept += transition.lines
    return [*kept, *added]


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
