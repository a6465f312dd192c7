"""Right ascension and declination, as tables give them, in degrees."""

import math
import re
import warnings

from hpcvp.errors import InputError
from hpcvp.formats.layout import is_numeric
from hpcvp.formats.tables import Row, Table

RA = ("ra", "ra_deg", "raj2000", "ra_j2000")
DEC = ("dec", "dec_deg", "dej2000", "dec_j2000")
J2000_NAMES = ("j2000", "j2000_name")
DEGREES_IN = {"deg": 1.0, "degree": 1.0, "degrees": 1.0, "°": 1.0, "rad": math.degrees(1)}
DEGREES_IN |= dict.fromkeys(("h", "hr", "hour", "hours", "hourangle"), 15.0)
NOT_KNOWN = ("", "-", "--", "–", "—", "...", "?", "n/a", "#n/a", "na", "nan", "none", "null")
_J2000 = re.compile(r"J(\d\d)(\d\d)(\d\d(?:\.\d+)?)([+-]\d\d)(\d\d)(\d\d(?:\.\d+)?)")

Position = tuple[float, float]


def _sexagesimal(text: str, in_hours: bool) -> float:
    """In degrees; NaN if it is no angle. `in_hours` is for text with no unit of its own, such as 01:20:17."""
    from astropy.coordinates import Angle, IllegalMinuteWarning
    from astropy.units import UnitsError

    with warnings.catch_warnings(action="ignore"):  # of seconds that were rounded up to 60
        warnings.simplefilter("error", IllegalMinuteWarning)
        try:
            angle = Angle(text, "hourangle" if in_hours else "deg")
        except (ValueError, UnitsError, IllegalMinuteWarning):
            return math.nan
    return round(float(angle.degree), 12)  # 01:20:00 is 20, not 19.999999999999996


def unit_of(table: Table, column: str) -> str:
    """Empty if the heading states none. J2000 in its brackets is an equinox."""
    return table.units.get(column, "").lower().replace("j2000", "") or ("deg" if column.endswith("_deg") else "")


def _degrees(table: Table, row: Row, column: str) -> float:
    unit = unit_of(table, column)
    text = table.text(row, column).lstrip("'")  # a spreadsheet's mark for text
    if is_numeric(text):
        if unit and unit not in DEGREES_IN:
            raise InputError(f"{table.path}: column {column!r} is in {unit!r}. Give deg, h or rad.")
        return table.number(row, column) * DEGREES_IN.get(unit, 1.0)
    if column == "ra_deg" and re.match(r"\+?\d+[: ]", text):
        raise InputError(
            f"{table.path}, line {row.line}: {text!r} under {column!r} could be hours or degrees. "
            "Head the column `ra (h)` or `ra (deg)`."
        )
    return _sexagesimal(text, in_hours=column in RA and DEGREES_IN.get(unit) != 1.0)


def position(table: Table, row: Row) -> Position | None:
    """From the columns `ra` and `dec`, or else from a column of names such as J012017+213346. None if not known."""
    name = table.find(*J2000_NAMES)
    if table.find(*RA) or table.find(*DEC):
        columns = table.require(*RA), table.require(*DEC)
        if all(table.text(row, column).lower() in NOT_KNOWN for column in columns):
            return None
        ra, dec = (_degrees(table, row, column) for column in columns)
    elif name and (match := _J2000.fullmatch(table.text(row, name).replace("−", "-"))):
        ra = _sexagesimal(":".join(match.groups()[:3]), in_hours=True)
        dec = _sexagesimal(":".join(match.groups()[3:]), in_hours=False)
    else:
        return None
    if not (0 <= ra <= 360 and abs(dec) <= 90):
        raise InputError(
            f"{table.path}, line {row.line}: is no place on the sky. "
            "Give ra as 0 to 360 degrees or hh:mm:ss, and dec as -90 to 90 degrees or dd:mm:ss, or leave both empty."
        )
    return ra, dec
