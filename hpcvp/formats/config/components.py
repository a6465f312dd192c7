"""A config's `[[component]]` and `[[interloper]]` tables as components."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from hpcvp.absorber.model.atomic_data import C_KMS, AtomicData
from hpcvp.absorber.model.components import Broadening, Component, Kind, constant_kind
from hpcvp.absorber.model.default_limits import FOREST_IONS
from hpcvp.errors import InputError
from hpcvp.formats.builtin import require_ion
from hpcvp.formats.config.schema import ComponentTable, Config, InterloperTable, Value
from hpcvp.formats.config.transitions import named
from hpcvp.formats.config.values import Values, converted
from hpcvp.formats.parameters import plain
from hpcvp.formats.text import suggestion
from hpcvp.formats.toml_file import Locator

FARTHEST_NAMED_KMS = 3000.0


def ions_of(config: Config, atomic: AtomicData, at: Locator) -> list[str]:
    """The ions of the absorber itself, in order of appearance."""
    for index, table in enumerate(config.component):
        ions = [ion.replace(" ", "") for ion in table.log_n]
        for ion, written in zip(ions, table.log_n, strict=True):
            require_ion(ion, atomic, at("component", index, "log_n", written))
        if len(set(ions)) < len(ions):
            raise InputError(f"{at('component', index, 'log_n')}: lists one ion twice.")
    return list(dict.fromkeys(ion.replace(" ", "") for table in config.component for ion in table.log_n))


def uses_any(component: Component, names: Collection[str]) -> bool:
    return any(name in names for name in component.own_parameters)


class ComponentReader:
    def __init__(self, config: Config, atomic: AtomicData, values: Values, region_names: Sequence[str]) -> None:
        self.config = config
        self.atomic = atomic
        self.values = values
        self.region_names = region_names
        self.at = values.at
        self._reference_masses: dict[str, float] = {}  # by b: a shared b is that of one ion wherever it is used
        self._tags: set[str] = set()
        self._said_to_keep: dict[str, bool] = {}  # by z
        self._with_own_broadening: set[str] = set()  # likewise
        ions = {ion.replace(" ", "") for table in config.component for ion in table.log_n}
        self._sensitive_to = {
            constant_kind(ion) for ion in ions if any(line.sensitivity is not None for line in atomic.lines[ion])
        }
        self.unmeasured: set[Kind] = set()  # constants that are free by default, but that no ion is known to move with

    def read(self) -> tuple[Component, ...]:
        clouds = [c for index, table in enumerate(self.config.component) for c in self._cloud(table, index)]
        interlopers = [self._interloper(table, index) for index, table in enumerate(self.config.interloper)]
        return (*clouds, *interlopers)

    def marked(self, components: Sequence[Component]) -> tuple[Component, ...]:
        """With `keep` set for each cloud as a whole. The values must have been made into parameters."""
        constrained = self._with_own_broadening | {c.z for c in components if uses_any(c, self.values.with_own_limits)}
        keeps = dict.fromkeys(() if self.values.is_written_out() else constrained, True) | self._said_to_keep
        return tuple(replace(component, keep=keeps.get(component.z, False)) for component in components)

    def _tag(self, name: str, where: str) -> str:
        tag = plain(name)
        if tag.lower() in self._tags:
            raise InputError(f"{where}: another component is named {name!r} too.")
        self._tags.add(tag.lower())
        return tag

    def _cloud(self, table: ComponentTable, index: int) -> list[Component]:
        def at(*keys: str) -> str:
            return self.at("component", index, *keys)

        tag = self._tag(table.name or str(index + 1), at("name"))
        first_ion = next(iter(table.log_n)).replace(" ", "")
        z_given = self._redshift(table, at("v_kms"))
        z_where = at("z" if table.z else "v_kms")
        z = self.values.use(z_given, Kind.Z, f"z_{tag}", z_where, b=table.b_kms.name or f"b_kms_{tag}")
        b = self.values.use(table.b_kms, Kind.B, f"b_kms_{tag}", at("b_kms"), first_ion)
        mass = self._reference_masses.setdefault(b, table.reference_mass_u or self.atomic.mass_u(first_ion))
        broadening = self._broadening(table, table.reference_mass_u or mass, b, at("thermal_fraction"))
        if broadening:
            self.values.keep_above(b, broadening.least_b_kms)
        if table.keep is not None:
            self._said_to_keep[z] = table.keep
        mode = "both" if table.thermal_fraction else table.broadening
        if mode not in (None, self.config.broadening or "both") or (table.temperature_k, table.b_turb_kms) != (
            None,
            None,
        ):
            self._with_own_broadening.add(z)
        region = self._region(table.region, at("region"))
        components = []
        for written, density in table.log_n.items():
            ion = written.replace(" ", "")
            where = at("log_n", written)
            log_n = self.values.use(density, Kind.LOG_N, f"log_n_{plain(ion)}_{tag}", where)
            for name in (*density.minus, *(density.scaled_by or ())):
                self.values.use(Value(), Kind.LOG_N, name, where)
            constant = self._constant(table, ion, tag, index) if density.constant else None
            sums = tuple(density.minus), density.scaled_by
            components.append(Component(ion, log_n, z, b, broadening, constant, *sums, region, table.b_floor_kms))
        return components

    def _redshift(self, table: ComponentTable, where: str) -> Value:
        if table.v_kms is None:
            return table.z or Value()
        zero = self.config.redshift
        if zero is None:
            raise InputError(f"{where}: v_kms needs a redshift at the top of the config.")
        entry = self.config.parameters.get(table.v_kms.name or "")
        if entry and entry.value is not None and C_KMS * abs(entry.value - zero) / (1 + zero) > FARTHEST_NAMED_KMS:
            raise InputError(
                f"{where}: {table.v_kms.name} is a redshift in [parameters], and {entry.value:g} is far from {zero:g}. "
                f'Give the velocity here: v_kms = {{ name = "{table.v_kms.name}", value = {entry.value:g} }}.'
            )
        return converted(table.v_kms, lambda v_kms: zero + (1 + zero) * v_kms / C_KMS)

    def _broadening(self, table: ComponentTable, mass: float, b: str, where: str) -> Broadening | None:
        if table.temperature_k is not None:
            return Broadening(mass, "temperature_k", table.temperature_k)
        if table.b_turb_kms is not None:
            return Broadening(mass, "b_turb_kms", table.b_turb_kms)
        mode = "both" if table.thermal_fraction else table.broadening or self.config.broadening
        if mode == "thermal":
            return Broadening(mass, "b_turb_kms", 0.0)
        if mode != "both":
            return None
        given = table.thermal_fraction or Value()
        automatic = f"thermal_fraction_{b.removeprefix('b_kms_')}"
        name = self.values.use(given, Kind.THERMAL_FRACTION, automatic, where, default=0.5)
        return Broadening(mass, "thermal_fraction", thermal_fraction=name)

    def _can_measure(self, kind: Kind) -> bool:
        """A constant that the config names is kept, and the checks of the model then say what it lacks."""
        return kind in self._sensitive_to or kind.value in self.config.parameters

    def _constant(self, table: ComponentTable, ion: str, tag: str, index: int) -> str | None:
        kind = constant_kind(ion)
        own: Value | None = getattr(table, kind.value)
        given = own or getattr(self.config, kind.value) or Value()
        if given.off or (own is None and ion in FOREST_IONS):
            return None
        if own is None and getattr(self.config, kind.value) is None and not self._can_measure(kind):
            self.unmeasured.add(kind)
            return None
        if given.name and not given.name.startswith(kind.value) and given.name not in self.config.parameters:
            given = given.model_copy(update={"name": f"{kind}_{given.name}"})  # a label
        where = self.at("component", index, kind.value) if own else self.at(kind.value)
        return self.values.use(given, kind, f"{kind}_{tag}" if own else kind.value, where, default=0.0)

    def _interloper(self, table: InterloperTable, index: int) -> Component:
        def at(*keys: str) -> str:
            return self.at("interloper", index, *keys)

        tag = self._tag(table.name or f"x{index + 1}", at("name"))
        ion = (table.ion or "??").replace(" ", "")
        line = named(table.transition, self.atomic, at("transition"))[0] if table.transition else None
        ion = line.ion if line else ion
        require_ion(ion, self.atomic, at("ion"))
        given = table.z or Value()
        if table.wavelength_a:
            if line is None and ion not in FOREST_IONS:
                raise InputError(f'{at("ion")}: say which line is at wavelength_a, as in transition = "CIV 1548".')
            given = Value(value=table.wavelength_a / (line or self.atomic.transitions(ion)[-1]).wavelength_a - 1)
        z = self.values.use(given, Kind.Z, f"z_{tag}", at("z"), b=table.b_kms.name or f"b_kms_{tag}")
        b = self.values.use(table.b_kms, Kind.B, f"b_kms_{tag}", at("b_kms"), ion)
        log_n = self.values.use(table.log_n, Kind.LOG_N, f"log_n_{plain(ion)}_{tag}", at("log_n"))
        self._said_to_keep[z] = True
        return Component(ion, log_n, z, b, region=self._region(table.region, at("region")))

    def _region(self, given: int | str | None, where: str) -> int | None:
        if given is None:
            return None
        found = [i for i, name in enumerate(self.region_names) if given == i + 1 or given in (name, *name.split(" + "))]
        if len(found) != 1:
            raise InputError(
                f"{where}: region must be a number from 1 to {len(self.region_names)}, or the name of exactly one."
                f"{'' if found else suggestion(str(given), self.region_names)}"
            )
        return found[0]
