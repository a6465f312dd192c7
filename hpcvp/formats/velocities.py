"""Tables of time, radial velocity and error."""

import numpy as np

from hpcvp.errors import InputError
from hpcvp.exoplanet.orbit import NAMES, Velocities
from hpcvp.formats.tables import Table, read_table
from hpcvp.formats.text import PathLike, write_text

TIME = ("time", "time_days", "t", "bjd", "hjd", "jd", "mjd", "rjd", "bjd_tdb")
VELOCITY = ("velocity", "velocity_ms", "velocity_kms", "rv", "v", "vel", "vrad", "mnvel", "radial_velocity")
ERROR = ("error", "error_ms", "error_kms", "err", "sigma", "rv_err", "rv_error", "e_rv", "svrad", "errvel")
INSTRUMENT = ("instrument", "inst", "tel", "telescope")
METRES_PER_SECOND = {"m/s": 1.0, "ms-1": 1.0, "km/s": 1e3, "kms-1": 1e3, "cm/s": 1e-2, "cms-1": 1e-2}
DAYS = ("d", "day", "days", "jd", "bjd", "hjd", "mjd")
MOST_OBSERVATIONS = 100_000


def _columns(table: Table) -> list[str | int]:
    if table.columns:
        return [table.require(*names) for names in (TIME, VELOCITY, ERROR)]
    if len(table.rows[0].cells) != 3:
        raise InputError(
            f"{table.path}, line {table.rows[0].line}: has {len(table.rows[0].cells)} columns and no header. "
            "Add a line that names the columns time, velocity and error."
        )
    return [0, 1, 2]


def _written_factor(table: Table, column: str | int) -> float | None:
    """To m/s, from the unit in a column's heading."""
    unit = table.units.get(str(column)) or {"ms": "m/s", "kms": "km/s"}.get(str(column).rpartition("_")[2])
    if unit is None:
        return None
    factor = METRES_PER_SECOND.get("".join(mark for mark in unit.lower() if mark not in " .^*"))
    if factor is None:
        raise InputError(f"{table.path}: column {column!r} is in {unit!r}. Give it in m/s, km/s or cm/s.")
    return factor


def read_velocities(path: PathLike, unit: str | None = None) -> Velocities:
    """Times are in days. `unit` is that of velocities and errors whose headings give none; the default is m/s."""
    table = read_table(path, (*TIME, *VELOCITY, *ERROR))
    if not len(NAMES) < len(table.rows) <= MOST_OBSERVATIONS:
        raise InputError(
            f"{path}: has {len(table.rows)} observations. An orbit needs from {len(NAMES) + 1} to {MOST_OBSERVATIONS}."
        )
    columns = _columns(table)
    if table.units.get(str(columns[0]), "d").lower() not in DAYS:
        raise InputError(
            f"{path}: its times are in {table.units[str(columns[0])]!r}. Give them in days, as 'time (d)'."
        )
    values = np.array([[table.number(row, column) for column in columns] for row in table.rows])
    instrument = table.find(*INSTRUMENT)
    seen = dict[tuple[float, ...], int]()
    for row, numbers in zip(table.rows, map(tuple, values), strict=True):
        if not 1e-30 < numbers[2] < 1e30:
            raise InputError(
                f"{path}, line {row.line}: the error is {numbers[2]:g}. Give a positive one, or drop the row."
            )
        if seen.setdefault(numbers, row.line) != row.line:
            raise InputError(f"{path}, line {row.line}: repeats line {seen[numbers]}, and would count twice. Drop one.")
        if instrument and table.text(row, instrument) != table.text(table.rows[0], instrument):
            raise InputError(
                f"{path}, line {row.line}: is from a second instrument, but the model has one zero point. "
                f"Keep one instrument, or remove the offsets and the column {instrument!r}."
            )
    if not np.ptp(values[:, 0]):
        raise InputError(f"{path}: every observation has the same time. Is the time in the right column?")
    of_velocity, of_error = (_written_factor(table, column) for column in columns[1:])
    if unit and of_velocity not in (None, METRES_PER_SECOND[unit]):
        raise InputError(f"{path}: its heading contradicts velocity_unit = {unit!r}. Correct one of them.")
    if of_error and not (unit or of_velocity):
        raise InputError(f"{path}: gives a unit for the errors but none for the velocities. Add it, as in 'rv (m/s)'.")
    assumed = () if unit or of_velocity else (f"{path} gives no unit for its velocities, so they are taken as m/s.",)
    notes = (*assumed, *table.notes)
    of_velocity = of_velocity or METRES_PER_SECOND[unit or "m/s"]
    return Velocities(values[:, 0].copy(), values[:, 1] * of_velocity, values[:, 2] * (of_error or of_velocity), notes)


def write_velocities(path: PathLike, data: Velocities) -> None:
    rows = np.column_stack([data.time_days, data.velocity_ms, data.error_ms]).tolist()
    write_text(path, "".join(["time_days,velocity_ms,error_ms\n", *(",".join(map(repr, row)) + "\n" for row in rows)]))
