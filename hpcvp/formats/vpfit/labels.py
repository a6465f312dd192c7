"""What VPFIT's labels mean: which entries are free, which follow another, and which are fixed."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from hpcvp.absorber.model.atomic_data import C_KMS
from hpcvp.absorber.model.components import Kind, Parameter
from hpcvp.absorber.model.default_limits import Limits
from hpcvp.errors import InputError
from hpcvp.formats.parameters import Names, start_inside
from hpcvp.formats.vpfit.rows import ComponentRow, Entry
from hpcvp.formats.vpfit.setup import Setup

SAME_CLOUD_KMS = 5.0


class Column:
    """The labels of one column. Labels in different columns are unrelated."""

    def __init__(self, rows: Sequence[ComponentRow], name: str) -> None:
        self.name = name
        self._leaders: dict[str, list[ComponentRow]] = defaultdict(list)
        for row in rows:
            entry = getattr(row, name)
            if entry and entry.label.islower():
                self._leaders[entry.label].append(row)

    def entry(self, row: ComponentRow) -> Entry:
        entry: Entry = getattr(row, self.name)
        return entry

    def leaders(self, row: ComponentRow) -> list[ComponentRow]:
        """The rows that carry this row's label in lower case: in its own fit, or else in the other stacked fits."""
        everywhere = self._leaders.get(self.entry(row).label.lower(), [])
        own = [leader for leader in everywhere if leader.fit == row.fit]
        if everywhere and not own and self.name == "z":
            apart_kms = C_KMS * abs(everywhere[0].z.value - row.z.value) / (1 + abs(row.z.value))
            if apart_kms > SAME_CLOUD_KMS:
                raise InputError(
                    f"{row.where}: label {row.z.label} ties this redshift to one {apart_kms:.0f} km/s away in another "
                    f"of the stacked fits ({everywhere[0].where}). Relabel one of them, or split the file."
                )
        return own or everywhere

    def owner(self, row: ComponentRow) -> ComponentRow:
        """The row whose entry is the parameter: the leader for a follower, and otherwise the row itself."""
        label = self.entry(row).label
        leaders = self.leaders(row) if label.isupper() else []
        if len(leaders) > 1:
            raise InputError(
                f"{row.where}: label {label} has {len(leaders)} leaders ({leaders[0].where} and {leaders[1].where}). "
                "Keep it in lower case on one row only."
            )
        return leaders[0] if leaders else row


class Parameters:
    """Makes one parameter for each entry that owns one."""

    def __init__(self, setup: Setup, limits: Limits) -> None:
        self.setup = setup
        self.limits = limits
        self.by_name: dict[str, Parameter] = {}
        self._names = Names()
        self._made: dict[tuple[int, str], str] = {}

    def is_special(self, label: str) -> bool:
        """On N and b, a label whose first letter comes after `lastchtied` marks a sum or a pair of leaders."""
        return label.isalpha() and label[0].lower() > self.setup.last_ordinary_label

    def of(self, row: ComponentRow, column: str, kind: Kind, *wishes: str, entry: Entry | None = None) -> str:
        """The name of the parameter that this entry owns. `entry` stands in for the written one."""
        key = (row.number, column)
        if key not in self._made:
            entry = entry or getattr(row, column)
            name = self._names.claim(*wishes)
            lower, upper = self.limits.of(kind, entry.value, row.ion, row.b.value)
            parameter = Parameter(name, kind, entry.value, lower, upper, free=not entry.label.isupper())
            if parameter.free:
                value = start_inside(parameter, entry.value, entry.rounding, row.where, self._fix(kind))
                parameter = replace(parameter, value=value)
            else:
                parameter = replace(parameter, lower=min(lower, entry.value), upper=max(upper, entry.value))
            self.by_name[name] = parameter
            self._made[key] = name
        name = self._made[key]
        if self.by_name[name].kind != kind:
            raise InputError(
                f"{row.where}: its label ties {self.by_name[name].kind} to {kind} on another row. Use separate labels."
            )
        return name

    def keep_above(self, name: str, least: float) -> None:
        """Raise a lower limit, unless the written value shows that the fit was made without it."""
        parameter = self.by_name[name]
        if parameter.free and parameter.lower < least <= parameter.value:
            self.by_name[name] = replace(parameter, lower=least)

    def _fix(self, kind: Kind) -> str:
        if kind == Kind.B:
            return "Change the value, or bvalmin and bvalmax in vp_setup.dat."
        if kind == Kind.LOG_N:
            return "Column densities are log10(N). Change the value, or cvalmin and cvalmax in vp_setup.dat."
        if kind in (Kind.DALPHA, Kind.DMU):
            return "Is the column's unit right? For values in ppm, vp_setup.dat needs 'daoaunit 1e-6'."
        return "Change the value."
