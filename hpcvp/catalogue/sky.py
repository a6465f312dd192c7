"""Right ascension and declination, as tables give them, in degrees."""

import math
import re

from hpcvp.errors import InputError
from hpcvp.formats.tables import Row, Table

RA, DEC = ("ra", "ra_deg", "raj2000", "ra_j2000"), ("dec", "dec_deg", "dej2000", "dec_j2000")
J2000_NAMES = ("j2000", "j2000_name")
DEGREES_IN = {"deg": 1.0, "degree": 1.0, "degrees": 1.0, "°": 1.0, "rad": math.degrees(1)}
DEGREES_IN |= dict.fromkeys(("h", "hr", "hour", "hours", "hourangle"), 15.0)
_SEXAGESIMAL = re.compile(r"([+-]?)(\d{1,3})([:hd° ]) ?(\d\d?)[:m'′ ] ?(\d\d?(?:\.\d*)?)[s\"″]?")
_J2000 = re.compile(r"J(\d\d)(\d\d)(\d\d(?:\.\d+)?)([+-])(\d\d)(\d\d)(\d\d(?:\.\d+)?)")

Position = tuple[float, float]


def _sexagesimal(sign: str, whole: str, minutes: str, seconds: str) -> float:
    if int(minutes) >= 60 or float(seconds) > 60:
        return math.nan
    return (-1 if sign == "-" else 1) * (int(whole) + int(minutes) / 60 + float(seconds) / 3600)


def unit_of(table: Table, column: str) -> str:
    """Empty if the heading states none. J2000 in its brackets is an equinox."""
    return table.units.get(column, "").lower().replace("j2000", "") or ("deg" if column.endswith("_deg") else "")


def _degrees(table: Table, row: Row, column: str) -> float:
    unit = unit_of(table, column)
    if match := _SEXAGESIMAL.fullmatch(table.text(row, column).replace("−", "-").lstrip("'")):
        sign, whole, mark, minutes, seconds = match.groups()
        if column == "ra_deg" and mark in ": ":
            raise InputError(
                f"{table.path}, line {row.line}: {match[0]!r} under {column!r} could be hours or degrees. "
                "Head the column `ra (h)` or `ra (deg)`."
            )
        in_hours = mark == "h" or (column in RA and mark not in "d°" and DEGREES_IN.get(unit) != 1.0)
        return _sexagesimal(sign, whole, minutes, seconds) * (15 if in_hours else 1)
    if unit and unit not in DEGREES_IN:
        raise InputError(f"{table.path}: column {column!r} is in {unit!r}. Give deg, h or rad.")
    return table.number(row, column) * DEGREES_IN.get(unit, 1.0)


def position(table: Table, row: Row) -> Position | None:
    """From the columns `ra` and `dec`, or else from a column of names such as J012017+213346. None if left empty."""
    ra, dec, name = table.find(*RA), table.find(*DEC), table.find(*J2000_NAMES)
    if ra or dec:
        ra, dec = table.require(*RA), table.require(*DEC)
        if not (table.text(row, ra) or table.text(row, dec)):
            return None
        found = _degrees(table, row, ra), _degrees(table, row, dec)
    elif name and (match := _J2000.fullmatch(table.text(row, name).replace("−", "-"))):
        found = 15 * _sexagesimal("+", *match.groups()[:3]), _sexagesimal(*match.groups()[3:])
    else:
        return None
    if not (0 <= found[0] <= 360 and abs(found[1]) <= 90):
        raise InputError(
            f"{table.path}, line {row.line}: is no place on the sky. "
            "Give ra as 0 to 360 degrees or hh:mm:ss, and dec as -90 to 90 degrees or dd:mm:ss."
        )
    return found
