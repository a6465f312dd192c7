"""The absorbing rows of a VPFIT model as components: ties in z, b and Δα/α, and summed column densities."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import groupby, takewhile
from typing import NamedTuple

from hpcvp.absorber.model.atomic_data import AtomicData
from hpcvp.absorber.model.components import Broadening, Component, Kind, constant_kind
from hpcvp.absorber.model.default_limits import FOREST_IONS
from hpcvp.errors import InputError
from hpcvp.formats.parameters import plain
from hpcvp.formats.vpfit.atom import SPECIALS
from hpcvp.formats.vpfit.labels import Column, Parameters
from hpcvp.formats.vpfit.rows import ComponentRow, Entry


class Density(NamedTuple):
    log_n: str
    minus: tuple[str, ...] = ()
    scaled_by: tuple[str, str] | None = None


def _tag(row: ComponentRow, entry: Entry) -> str:
    return entry.label if entry.label.islower() else str(row.number)


class ComponentBuilder:
    def __init__(self, rows: Sequence[ComponentRow], atomic: AtomicData, parameters: Parameters) -> None:
        self.rows = [row for row in rows if row.ion not in SPECIALS]
        self.atomic = atomic
        self.parameters = parameters
        self.n = Column(rows, "n")
        self.b = Column(rows, "b")
        self.z, self.constant = Column(rows, "z"), Column(self.rows, "constant")
        self._fixed_constants: dict[tuple[Kind, float], str] = {}

    def build(self, first_labels: Collection[str]) -> tuple[Component, ...]:
        """The first free constant of each kind takes the plain name. Those with `first_labels` come first."""
        ranked = sorted(self.rows, key=lambda row: not (row.constant and row.constant.label in first_labels))
        constants = {row: self._constant(row) for row in ranked}
        summed = self._sums()
        components = []
        for row in self.rows:
            z = self._z(row)
            b, broadening, floor = self._b(row)
            log_n, minus, scaled_by = summed.get(row) or Density(self._log_n(row))
            region = row.region - 1 if row.region else None
            components.append(
                Component(row.ion, log_n, z, b, broadening, constants[row], minus, scaled_by, region, floor)
            )
        return tuple(components)

    def _owner(self, column: Column, row: ComponentRow) -> ComponentRow:
        if column.entry(row).label == "%":
            raise InputError(f"{row.where}: '%' belongs on a column density, where it opens a copied pattern.")
        owner = column.owner(row)
        if owner.ion in SPECIALS:
            raise InputError(f"{row.where}: its label ties it to the {owner.ion} row at {owner.where}. Use another.")
        return owner

    def _z(self, row: ComponentRow) -> str:
        owner = self._owner(self.z, row)
        if not -1 < owner.z.value < 100:
            raise InputError(f"{owner.where}: the redshift must lie between -1 and 100. Are the columns in order?")
        return self.parameters.of(owner, "z", Kind.Z, f"z_{_tag(owner, owner.z)}")

    def _log_n(self, row: ComponentRow, total: bool = False) -> str:
        owner = row if total else self._owner(self.n, row)
        if abs(owner.n.value - row.n.value) > owner.n.rounding + row.n.rounding:
            raise InputError(
                f"{row.where}: log N follows {owner.where} but starts at another value, and whether VPFIT keeps them "
                "equal or keeps their ratio is not known. Write equal values, or use summed column densities."
            )
        if not -10 < owner.n.value < 30:
            raise InputError(f"{owner.where}: column densities are written as log10(N); found {owner.n.value:g}.")
        stem = f"log_n_{'total_' if total else ''}{plain(owner.ion)}"
        cloud = _tag(self.z.owner(owner), self.z.owner(owner).z)
        return self.parameters.of(owner, "n", Kind.LOG_N, f"{stem}_{cloud}", f"{stem}_{owner.number}")

    def _sums(self) -> dict[ComponentRow, Density]:
        densities: dict[ComponentRow, Density] = {}
        blocks: dict[ComponentRow, list[ComponentRow]] = {}  # by first row
        for (_, label, _), members in groupby(self.rows, lambda row: (row.ion, row.n.label, row.fit)):
            first, *others = block = list(members)
            if label.islower() and self.parameters.is_special(label):
                total = self._log_n(first, total=bool(others))
                densities |= {row: Density(self._log_n(row)) for row in others}
                densities[first] = Density(total, tuple(densities[row].log_n for row in others))
                blocks[first] = block
        for index, row in enumerate(self.rows):
            if row.n.label == "%":
                copies, pattern = self._copied_pattern(index, blocks)
                scale = (self._log_n(row, total=True), densities[pattern[0]].log_n)
                densities |= {a: densities[b]._replace(scaled_by=scale) for a, b in zip(copies, pattern, strict=True)}
            elif row not in densities and self.parameters.is_special(row.n.label) and self.n.leaders(row):
                raise InputError(f"{row.where}: label {row.n.label} copies a sum, so its block must open with '%'.")
        return densities

    def _copied_pattern(
        self, index: int, blocks: dict[ComponentRow, list[ComponentRow]]
    ) -> tuple[list[ComponentRow], list[ComponentRow]]:
        """The block that the `%` row at `index` opens, and the summed block that it copies."""
        first = self.rows[index]
        later = self.rows[index + 1 :]
        label = later[0].n.label if later else ""
        copies = [first, *takewhile(lambda row: (row.ion, row.n.label) == (first.ion, label), later)]
        sources = [row for row in self.n.leaders(copies[-1]) if row in blocks] if label.isupper() else []
        if len(sources) > 1:  # several ions are summed under one label: the redshifts tell which is meant
            sources = [row for row in sources if self.z.owner(row) is self.z.owner(first)]
        if len(sources) != 1 or len(blocks[sources[0]]) != len(copies):
            raise InputError(
                f"{first.where}: after '%' come rows of the same ion with an upper-case label such as X, as many "
                "in all as in the one block with x. vp_setup.dat must make that label special, as 'lastchtied v' does."
            )
        return copies, blocks[sources[0]]

    def _b(self, row: ComponentRow) -> tuple[str, Broadening | None, float]:
        floor = self.parameters.setup.b_floor_kms(row.ion)
        if self.parameters.is_special(row.b.label) and self.b.leaders(row):
            return (*self._b_with_two_leaders(row), floor)
        owner = self._owner(self.b, row)
        name = self._b_parameter(owner)
        if not owner.b.label.islower():
            return name, None, 0.0
        mass = self.atomic.mass_u(owner.ion)
        if owner.tie_mode is None or min(owner.tie_mode) > 0:
            if self.atomic.mass_u(row.ion) == mass:
                return name, None, 0.0
            raise InputError(
                f"{owner.where}: leads a tied b, so it needs b_turb or T (after a '[' in a fort.26), and not both. "
                "T = 1 is turbulent, and two zeros are thermal."
            )
        b_turb, temperature = owner.tie_mode
        tie = Broadening(mass, "temperature_k", temperature) if temperature else Broadening(mass, "b_turb_kms", b_turb)
        self.parameters.keep_above(name, tie.least_b_kms)
        return name, tie, 0.0 if row is owner else floor

    def _b_parameter(self, row: ComponentRow) -> str:
        if not 1e-3 <= row.b.value <= 1e5:
            raise InputError(f"{row.where}: b must lie between 0.001 and 100000 km/s.")
        return self.parameters.of(row, "b", Kind.B, f"b_kms_{_tag(row, row.b)}")

    def _b_with_two_leaders(self, row: ComponentRow) -> tuple[str, Broadening]:
        leaders = sorted((r for r in self.b.leaders(row) if r.ion not in SPECIALS), key=self._mass)
        if len(leaders) != 2 or self._mass(leaders[0]) == self._mass(leaders[1]):
            raise InputError(
                f"{row.where}: label {row.b.label} comes after lastchtied, so it frees both b_turb and T. "
                "That needs it in lower case on exactly two rows, of different elements."
            )
        light, heavy = leaders
        name = self._b_parameter(light)
        share = (1 - (heavy.b.value / light.b.value) ** 2) / (1 - self._mass(light) / self._mass(heavy))
        entry = Entry(min(max(share, 0.0), 1.0), "", 0.0)
        wish = f"thermal_fraction_{light.b.label}"
        fraction = self.parameters.of(heavy, "b", Kind.THERMAL_FRACTION, wish, entry=entry)
        return name, Broadening(self._mass(light), "thermal_fraction", thermal_fraction=fraction)

    def _mass(self, row: ComponentRow) -> float:
        return self.atomic.mass_u(row.ion)

    def _constant(self, row: ComponentRow) -> str | None:
        if row.constant is None:
            return None
        owner = self._owner(self.constant, row)
        entry = self.constant.entry(owner)
        if row.ion in FOREST_IONS and not any(line.sensitivity for line in self.atomic.lines[row.ion]):
            return None  # forest lines carry the column only because every row must
        ppm = (self.parameters.setup.constant_unit or 1.0) / 1e-6
        entry = replace(entry, value=entry.value * ppm, rounding=0.0)
        kind = constant_kind(row.ion)
        if not entry.label.isupper():
            named = (kind.value, f"{kind}_{_tag(owner, entry)}")
            return self.parameters.of(owner, "constant", kind, *named, entry=entry)
        if entry.value == 0:
            return None
        if abs(entry.value) > self.parameters.limits.constant_ppm[1]:
            raise InputError(
                f"{row.where}: {kind} is fixed at {entry.value:g}. Is the column's unit right? "
                "For values in ppm, vp_setup.dat needs 'daoaunit 1e-6'."
            )
        if (kind, entry.value) not in self._fixed_constants:
            name = self.parameters.of(row, "constant", kind, f"{kind}_fixed", entry=entry)
            self._fixed_constants[kind, entry.value] = name
        return self._fixed_constants[kind, entry.value]
