"""The values of a config as parameters. A name may be used before the place that defines it."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from math import inf, isclose

from hpcvp.absorber.model.components import Kind, Parameter
from hpcvp.absorber.model.default_limits import Limits
from hpcvp.errors import InputError
from hpcvp.formats.config.schema import PriorsTable, Value
from hpcvp.formats.parameters import start_inside
from hpcvp.formats.text import suggestion
from hpcvp.formats.toml_file import Locator

_FIX = "Change the value, or widen the limits with { value = ..., limits = [low, high] } or in [priors]."
# Outside these a value has no meaning, whatever its prior.
_DOMAINS = {
    Kind.LOG_N: (-10.0, 30.0),
    Kind.Z: (-0.999, 100.0),
    Kind.B: (1e-3, 1e5),
    Kind.THERMAL_FRACTION: (0.0, 1.0),
    Kind.DALPHA: (-1e5, 1e5),
    Kind.DMU: (-1e5, 1e5),
}


@dataclass
class _Use:
    kind: Kind
    where: str
    ion: str
    b: str | None  # for a redshift: its component's b
    default: float | None
    given: list[tuple[Value, str]] = field(default_factory=list)
    least: float = -inf  # raises the default lower limit


class Values:
    def __init__(self, limits: Limits, table: Mapping[str, Value], at: Locator) -> None:
        self.limits = limits
        self.table = table
        self.at = at
        self._uses: dict[str, _Use] = {}
        self.with_own_limits: set[str] = set()  # filled by `parameters`

    def use(
        self,
        given: Value,
        kind: Kind,
        automatic_name: str,
        where: str,
        ion: str = "",
        b: str | None = None,
        default: float | None = None,
    ) -> str:
        """Note one use of a value, and return its parameter's name. `default` lets a bare name define itself."""
        if given.off:
            raise InputError(f"{where}: {kind} needs a value.")
        name = given.name or automatic_name
        if not re.fullmatch("[A-Za-z][A-Za-z0-9_]*", name):
            raise InputError(
                f"{where}: {name!r} is no name for a parameter: use a letter, then letters, digits and underscores."
            )
        use = self._uses.setdefault(name, _Use(kind, where, ion, b, default))
        if use.kind != kind:
            raise InputError(f"{where}: {name} is used as {kind} here, but as {use.kind} at {use.where}.")
        if all(given is not earlier for earlier, _ in use.given):
            use.given.append((given, where))
        use.ion = use.ion or ion
        use.b = use.b or b
        return name

    def keep_above(self, name: str, least: float) -> None:
        self._uses[name].least = max(self._uses[name].least, least)

    def parameters(self) -> dict[str, Parameter]:
        """In the order of [parameters], then in order of first use."""
        require_known(self.table, self._uses, self.at)
        merged = {name: self._merged(name) for name in (*self.table, *self._uses)}
        by_lower = {name.lower(): name for name in merged}
        result = {}
        for name, (given, value, where) in merged.items():
            use = self._uses[name]
            if by_lower[name.lower()] != name:
                raise InputError(f"{where}: the names {name} and {by_lower[name.lower()]} differ only in case.")
            lower, upper = self.limits.of(use.kind, value, use.ion, merged[use.b][1] if use.b else 0.0)
            if value < use.least and not (given.limits or given.fixed):
                raise InputError(
                    f"{where}: {name} is {value:g}, but its temperature_k or b_turb_kms alone gives {use.least:.4g}. "
                    "Raise it, or lower that."
                )
            lower = lower if given.fixed else max(lower, use.least)
            result[name] = changed(Parameter(name, use.kind, value, lower, upper), given, where)
            if given.limits and not all(map(isclose, given.limits, (lower, upper))):
                self.with_own_limits.add(name)
        return result

    def is_written_out(self) -> bool:
        """hpcvp writes every limit into [parameters]. Neither they nor the ties beside them are then the user's own."""
        return all(name in self.table and (self.table[name].limits or self.table[name].fixed) for name in self._uses)

    def _merged(self, name: str) -> tuple[Value, float, str]:
        use = self._uses[name]
        fields: dict[str, object] = {}
        where = use.where
        for given, place in use.given:
            stated = _stated(given)
            if any(fields.setdefault(key, value) != value for key, value in stated.items()):
                raise InputError(f'{place}: {name} is already defined otherwise at {where}. To tie it, write "{name}".')
            where = place if stated else where
        if name in self.table:
            fields = fields | _stated(self.table[name])
            where = self.at("parameters", name)
        value = fields.get("value", use.default)
        if not isinstance(value, float):
            defined = [other for other, its in self._uses.items() if other != name and its.kind == use.kind]
            raise InputError(
                f"{where}: {name} has no value. Give it one here or in [parameters].{suggestion(name, defined)}"
            )
        return Value.model_construct(None, **fields), value, where


def _stated(given: Value) -> dict[str, object]:
    keys = ("value", "fixed", "limits", "gaussian")
    return {key: getattr(given, key) for key in keys if getattr(given, key) is not None}


def require_known(table: Mapping[str, Value], names: Mapping[str, object], at: Locator) -> None:
    for name, given in table.items():
        if name not in names:
            raise InputError(f"{at('parameters', name)}: the model has no parameter {name!r}.{suggestion(name, names)}")
        if given.name or given.off:
            raise InputError(f"{at('parameters', name)}: {name} needs a number, or a table without a name.")


def changed(parameter: Parameter, given: Value, where: str) -> Parameter:
    """`parameter` with whatever `given` states, checked."""
    value = parameter.value if given.value is None else given.value
    free = parameter.free if given.fixed is None else not given.fixed
    lower, upper = given.limits or (parameter.lower, parameter.upper)
    if not free and not given.limits:
        lower, upper = min(lower, value), max(upper, value)
    least, most = _DOMAINS.get(parameter.kind, (-1e30, 1e30))
    if not least <= value <= most or (free and not least <= lower <= upper <= most and lower < upper):
        hint = " Column densities are log10(N)." if parameter.kind == Kind.LOG_N else ""
        raise InputError(f"{where}: {parameter.name} and its limits must lie from {least:g} to {most:g}.{hint}")
    result = Parameter(parameter.name, parameter.kind, value, lower, upper, free, given.gaussian or parameter.gaussian)
    return replace(result, value=start_inside(result, value, 0.0, where, _FIX)) if free else result


def converted(given: Value, linear: Callable[[float], float]) -> Value:
    """The same value and prior under a rising linear map, as from velocity to redshift."""
    update: dict[str, object] = {}
    if given.value is not None:
        update["value"] = linear(given.value)
    if given.limits:
        update["limits"] = tuple(map(linear, given.limits))
    if given.gaussian:
        mean, deviation = given.gaussian
        update["gaussian"] = (linear(mean), linear(mean + deviation) - linear(mean))
    return given.model_copy(update=update)


def with_priors(limits: Limits, priors: PriorsTable) -> Limits:
    if priors.b_kms:
        limits = replace(limits, b_min_kms=priors.b_kms[0], b_max_kms=priors.b_kms[1], b_cap_kms=priors.b_kms[1])
    if priors.forest_b_kms:
        lower, upper = priors.forest_b_kms
        limits = replace(limits, forest_b_min_kms=lower, forest_b_max_kms=upper, forest_b_cap_kms=upper)
    return replace(limits, **priors.model_dump(exclude_none=True, exclude={"b_kms", "forest_b_kms"}))
