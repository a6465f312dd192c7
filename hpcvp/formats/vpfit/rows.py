"""The rows of a fort.13, fort.26 or fort.18, as written and not yet interpreted."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from hpcvp.errors import InputError
from hpcvp.formats.capacity import MAX_COMPONENTS, MAX_REGIONS, refuse_above
from hpcvp.formats.text import NUMBER, last_place, number
from hpcvp.formats.vpfit.atom import split_ion

_FIELD = re.compile(r"""\"([^"]*)"|'([^']*)'|([^\s,;&]+)""")
_ENTRY = re.compile(rf"({NUMBER})([a-z]{{1,2}}|[A-Z]{{1,2}}|%|)")
_ITERATION = re.compile(r"\s*iteration\s*:", re.IGNORECASE)


@dataclass(frozen=True)
class Entry:
    value: float
    label: str
    rounding: float  # half a unit in the last printed digit


@dataclass(frozen=True)
class RegionRow:
    where: str
    file: str
    lo_a: float
    hi_a: float
    resolution: str  # such as vsig=2.5; may be empty
    comment: str


@dataclass(frozen=True, eq=False)
class ComponentRow:
    where: str
    number: int  # from 1
    ion: str
    n: Entry
    z: Entry
    b: Entry
    constant: Entry | None
    tie_mode: tuple[float, float] | None  # b_turb and T; None where a fort.26 leaves them out
    region: int  # from 1 over the whole file; 0 is every region
    fit: int = 0  # which of several stacked fits


@dataclass
class Rows:
    regions: list[RegionRow] = field(default_factory=list)
    components: list[ComponentRow] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def parse_rows(text_lines: list[str], path: Path, variables: int) -> Rows:
    """`variables` is vp_setup.dat's novars."""
    lines = [(f"{path}, line {count}", line) for count, line in enumerate(text_lines, 1)]
    if any(_ITERATION.match(line) for _, line in lines):
        rows = _fort18(lines, variables)
    elif any(line.lstrip().startswith("%%") for _, line in lines):
        rows = _fort26(lines)
    elif any(_fields(line) == ["*"] for _, line in lines):
        rows = _fort13(lines, variables)
    else:
        raise InputError(
            f"{path}: is not a model. Expected a config named *.toml, a fort.13 (with a line holding only '*'), "
            "a fort.26 (with '%%' rows) or a fort.18."
        )
    if not rows.regions or not rows.components:
        missing = "components" if rows.regions else "regions"
        raise InputError(f"{path}: lists no {missing}. In a fort.13, a line holding only '*' opens each list.")
    return rows


def _fort13(lines: list[tuple[str, str]], variables: int) -> Rows:
    rows = Rows()
    section = 0
    after_blank = False
    warned = False
    for where, line in lines:
        fields = _fields(line)
        if fields == ["*"]:
            section += 1
            if section > 2:
                raise InputError(f"{where}: a third '*'. A fort.13 has one list of regions and one of components.")
        elif not fields:
            after_blank |= section > 0 and not line.strip()
        elif section == 0:
            if sum(bool(_ENTRY.fullmatch(field)) for field in fields[1:4]) == 3:
                raise InputError(f"{where}: this row comes before the '*' that opens the regions.")
        else:
            if after_blank and not warned:
                rows.warnings.append(f"{where}: follows a blank line and is used, though VPFIT may stop at the blank.")
                warned = True
            if section == 1:
                _add_region(rows, where, line)
            else:
                _add_fort13_row(rows, where, fields, variables)
    return rows


def _fort18(lines: list[tuple[str, str]], variables: int) -> Rows:
    rows = Rows()
    last = max(index for index, (_, line) in enumerate(lines) if _ITERATION.match(line))
    # A log may hold several runs, each opened by a row of stars and the number of regions.
    counts = [i for i in range(last) if re.fullmatch(r"\s*[0-9]{1,6}\s*", lines[i][1])]
    if not counts:
        raise InputError(f"{lines[0][0]}: this fort.18 does not open with its number of regions.")
    listed = [pair for pair in lines[counts[-1] + 1 : last] if pair[1].strip()]
    for where, line in listed[: int(lines[counts[-1]][1])]:
        _add_region(rows, where, line)
    for where, line in lines[last + 1 :]:
        fields = _fields(line)
        if not fields or fields[0].lower() == "chi-squared":
            continue
        if not all(re.match(r"[-+.0-9*]|nan", field, re.I) for field in split_ion(fields)[1][:2] or [""]):
            break
        _add_fort13_row(rows, where, fields, variables)
    if not any("parameter errors" in line.lower() for _, line in lines[last:]):
        rows.warnings.append("The log ends before its parameter errors: the fit or its last iteration is unfinished.")
    rows.notes.append(f"Took the last iteration of the log ({lines[last][0]}).")
    return rows


def _fort26(lines: list[tuple[str, str]]) -> Rows:
    rows = Rows()
    fit = 0
    first_region = 0
    for where, line in lines:
        if line.lstrip().startswith("%%"):
            if rows.components and rows.components[-1].fit == fit:
                fit = fit + 1
                first_region = len(rows.regions)
            _add_region(rows, where, line.lstrip()[2:])
            continue
        head, bracket, tail = line.partition("!")[0].partition("[")
        fields = _fields(re.sub(r"\*{3,}", " nan ", head))  # an overflowing error runs into its neighbours
        if not fields or not rows.regions:
            continue
        ion, fields = split_ion(fields)
        if not 6 <= len(fields) <= 9:
            raise InputError(f"{where}: expected 'ion z error b error logN error [da/a error] region'.")
        z, b, n, *constant = (_entry(field, where) for field in fields[: len(fields) // 2 * 2 : 2])
        region = _region_number(fields[-1], where) if len(fields) % 2 else 0
        if region > len(rows.regions) - first_region:
            raise InputError(f"{where}: names region {region}, but its fit has {len(rows.regions) - first_region}.")
        tie = _fields(re.sub(r"\*{3,}", " nan ", tail).replace("]", " "))
        if bracket and len(tie) < 3:
            raise InputError(f"{where}: expected 'b_turb error T error' after the '['.")
        mode = (_plain(tie[0], where), _plain(tie[2], where)) if bracket else None
        count = len(rows.components) + 1
        refuse_above(count, MAX_COMPONENTS, "components", where)
        region += first_region if region else 0
        rows.components.append(ComponentRow(where, count, ion, n, z, b, next(iter(constant), None), mode, region, fit))
    if fit:
        rows.notes.append(
            f"Joined {fit + 1} stacked fits into one model; every component absorbs in all their regions."
        )
    return rows


def _add_region(rows: Rows, where: str, line: str) -> None:
    fields = _fields("=".join(part.strip() for part in line.split("=")))
    values = [number(field) for field in fields[1:4]]
    if len(fields) not in (4, 5) or values[0] is None or values[1] is None or values[2] is None:
        raise InputError(
            f"{where}: expected a region as 'file order low high vfwhm=...', with finite numbers and decimal points; "
            f"found {line.strip()[:80]!r}."
        )
    if not 0 < values[1] < values[2]:
        raise InputError(f"{where}: the region's wavelengths must be positive and rise, as in '5038.75 5041.36'.")
    refuse_above(len(rows.regions) + 1, MAX_REGIONS, "regions", where)
    resolution = fields[4] if len(fields) > 4 else ""
    rows.regions.append(RegionRow(where, fields[0], values[1], values[2], resolution, line.partition("!")[2]))


def _add_fort13_row(rows: Rows, where: str, fields: list[str], variables: int) -> None:
    ion, fields = split_ion(fields)
    if not 3 <= len(fields) <= 7:
        raise InputError(
            f"{where}: expected 'ion logN z b [da/a] b_turb T region' with decimal points; "
            f"found {len(fields)} values after {ion!r}."
        )
    n, z, b, *rest = (_entry(field, where) for field in fields)
    # The fourth value is Δα/α or b_turb. A label or a full row settles which.
    has_constant = len(rest) == 4 or bool(rest and rest[0].label)
    if variables == 4 and not has_constant:
        raise InputError(
            f"{where}: vp_setup.dat says 'novars 4', but this row has no Δα/α column. "
            "Write 'ion logN z b da/a b_turb T region', or use the set-up file that the model was fitted with."
        )
    tail = [*fields[3 + has_constant :], "0", "0", "0"]
    mode = (_plain(tail[0], where), _plain(tail[1], where))
    region = _region_number(tail[2], where)
    if region > len(rows.regions):
        raise InputError(f"{where}: names region {region}, but there are {len(rows.regions)}.")
    count = len(rows.components) + 1
    refuse_above(count, MAX_COMPONENTS, "components", where)
    rows.components.append(ComponentRow(where, count, ion, n, z, b, rest[0] if has_constant else None, mode, region))


def _fields(line: str) -> list[str]:
    if line.lstrip().startswith("#"):
        return []
    return ["".join(groups) for groups in _FIELD.findall(line.partition("!")[0]) if any(groups)]


def _entry(text: str, where: str) -> Entry:
    match = _ENTRY.fullmatch(text)
    value = number(match[1]) if match else None
    if not match or value is None:
        raise InputError(f"{where}: {text[:40]!r} is not a finite number, or one with a label of one or two letters.")
    return Entry(value, match[2], last_place(match[1]) / 2)


def _plain(text: str, where: str) -> float:
    value = number(text)
    if value is None or value < 0:
        raise InputError(f"{where}: b_turb and T must be numbers that are not negative; found {text[:40]!r}.")
    return value


def _region_number(text: str, where: str) -> int:
    value = number(text)
    if value is None or value < 0 or not value.is_integer():
        raise InputError(f"{where}: the last column is a region's number, or 0 for all; found {text[:40]!r}.")
    return int(value)
