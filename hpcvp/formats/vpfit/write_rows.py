"""A model's components and regional parameters as the labelled rows of a fort.13."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from string import ascii_lowercase

from hpcvp.absorber.model.atomic_data import LYMAN_ALPHA_A
from hpcvp.absorber.model.components import CONSTANTS, Broadening, Component, Kind, Model
from hpcvp.errors import InputError
from hpcvp.formats.vpfit.atom import CONTINUUM, SHIFT, ZERO, spaced

LAST_ORDINARY = "v"
FIXED = "SZ"
# D and E would read as the start of an exponent in Fortran, and S marks fixed values.
_ORDINARY_FIRST, _SPECIAL_FIRST = "abcfghijklmnoprtuv", "wxyz"


def inexpressible(reason: str) -> InputError:
    return InputError(f"This model cannot be written as a fort.13: {reason}. Write it as a .toml config.")


@dataclass
class Row:
    ion: str
    n: str = ""
    z: str = ""
    b: str = ""
    constant: str = f"0.0{FIXED}"
    b_turb_kms: float = 0.0
    temperature_k: float = 0.0
    region: int = 0

    def text(self) -> str:
        values = f"{self.n:>22} {self.z:>22} {self.b:>22} {self.constant:>22}"
        return f" {spaced(self.ion):<6}{values} {self.b_turb_kms!r} {self.temperature_k!r} {self.region}"


class _Labels:
    """The labels of one column. A parameter that came with a label keeps it, and so its name."""

    def __init__(self, model: Model, uses: Sequence[str | None], first_letters: str = _ORDINARY_FIRST) -> None:
        self.model = model
        self.counts = Counter(uses)
        pool = [first + second for first, second in product(first_letters, ascii_lowercase)]
        self._kept: dict[str, str] = {}
        for name in self.counts:
            wish = "qa" if name in CONSTANTS else (name or "").rpartition("_")[2]
            usable = wish.isascii() and wish.isalpha() and wish.islower() and len(wish) <= 2 and wish != FIXED.lower()
            fits = usable and (wish[0] > LAST_ORDINARY) == (first_letters == _SPECIAL_FIRST)
            if name and fits and wish not in self._kept.values():
                self._kept[name] = wish
        self._unused: Iterator[str] = (label for label in pool if label not in self._kept.values())
        self.given: dict[str, str] = {}

    def label(self, name: str) -> str:
        if name not in self.given:
            label = self._kept.get(name) or next(self._unused, None)
            if label is None:
                raise inexpressible("it has more ties than two-letter labels can tell apart")
            self.given[name] = label
        return self.given[name]

    def entry(self, name: str | None, default: float = 0.0) -> str:
        """The first use of a parameter leads, and later ones follow."""
        if name is None:
            return f"{default!r}{FIXED}"
        parameter = self.model.parameters[name]
        seen = name in self.given
        if not parameter.free:
            return f"{float(parameter.value)!r}{FIXED}"
        # A column density is named after its redshift's label, and needs none of its own.
        keeps = name in self._kept and parameter.kind != Kind.LOG_N
        label = self.label(name) if self.counts[name] > 1 or keeps or name in CONSTANTS else ""
        return f"{float(parameter.value)!r}{label.upper() if seen else label}"


class RowWriter:
    def __init__(self, model: Model) -> None:
        self.model = model
        components = model.components
        regions = model.regions
        self.n = _Labels(model, [*(c.log_n for c in components), *(n for r in regions for n in (r.continuum, r.zero))])
        self.b = _Labels(model, [*(c.b for c in components), *(n for r in regions for n in (r.slope, r.shift))])
        self.z = _Labels(model, [c.z for c in components])
        self.constant = _Labels(model, [c.constant for c in components])
        self.sums = _Labels(model, [], _SPECIAL_FIRST)
        self.pairs = _Labels(model, [c.b for c in components], _SPECIAL_FIRST)

    def rows(self) -> list[Row]:
        ordered = self._with_densities()
        groups: dict[str, list[tuple[Component, Row]]] = {}
        for component, row in ordered:
            row.z = self.z.entry(component.z)
            row.constant = self.constant.entry(component.constant)
            row.region = 0 if component.region is None else component.region + 1
            groups.setdefault(component.b, []).append((component, row))
        for name, group in groups.items():
            self._widths(name, group)
        return [row for _, row in ordered] + list(self._specials())

    def _value(self, name: str) -> float:
        return float(self.model.parameters[name].value)

    def _with_densities(self) -> list[tuple[Component, Row]]:
        """The members of a sum must be adjacent, in the order of the pattern."""
        left = dict(enumerate(self.model.components))
        blocks: dict[int, list[Component]] = {}
        for index, head in [(index, c) for index, c in left.items() if c.minus]:
            blocks[index] = [left.pop(index)]
            for name in head.minus:
                same = (head.ion, name, (), head.scaled_by)
                at = next((i for i, c in left.items() if (c.ion, c.log_n, c.minus, c.scaled_by) == same), None)
                if at is None:
                    raise inexpressible(f"{name} is part of a sum, but no {head.ion} component of its own")
                blocks[index].append(left.pop(at))
        if any(component.scaled_by for component in left.values()):
            raise inexpressible("scaled_by is used on a column density that is not in a sum")
        patterns = {block[0].log_n: block[0].minus for block in blocks.values() if not block[0].scaled_by}
        ordered = []
        for index in sorted([*blocks, *left]):
            if index in left:
                ordered.append((left[index], Row(left[index].ion, self.n.entry(left[index].log_n))))
                continue
            head = blocks[index][0]
            own, other = head.scaled_by or (head.log_n, head.log_n)
            if other != head.log_n or patterns.get(other) != head.minus:
                raise inexpressible(f"{own} scales a pattern that is not the sum of another ion")
            if not all(self.model.parameters[name].free for name in (own, other, *head.minus)):
                raise inexpressible(f"the sum {own} has a fixed member")
            if shared := {own, *head.minus} & {component.log_n for component in left.values()}:
                raise inexpressible(f"{min(shared)} is part of a sum, and is used outside it too")
            label = self.sums.label(other)
            offset = self._value(own) - self._value(other)
            for member in blocks[index]:
                mark = label if not head.scaled_by else "%" if member is head else label.upper()
                value = self._value(own) if member is head else self._value(member.log_n) + offset
                ordered.append((member, Row(member.ion, f"{value!r}{mark}")))
        return ordered

    def _widths(self, name: str, group: list[tuple[Component, Row]]) -> None:
        ties = {component.broadening for component, _ in group}
        tie = next(iter(ties))
        fraction = self.model.parameters[tie.thermal_fraction] if tie and tie.thermal_fraction else None
        if not self.model.parameters[name].free and not (fraction and fraction.free):
            for component, row in group:
                row.b = f"{self.model.b_kms(component)!r}{FIXED}"
            return
        if all(self.model.b_terms(component) == (0.0, 1.0, 0.0) for component, _ in group) and not fraction:
            tie = tie if len(ties) == 1 else None
        elif len(ties) > 1:
            raise inexpressible(f"the components that share {name} differ in their broadening")
        by_mass = sorted(group, key=lambda pair: self.model.atomic.mass_u(pair[0].ion))
        masses = [self.model.atomic.mass_u(component.ion) for component, _ in by_mass]
        if fraction:
            everyone = self.model.components
            if not (fraction.free and self.model.parameters[name].free) or masses[0] == masses[-1]:
                raise inexpressible(f"{name} and {fraction.name} must both be free, and tie different elements")
            if any(c.b != name and c.broadening and c.broadening.thermal_fraction == fraction.name for c in everyone):
                raise inexpressible(f"several widths share {fraction.name}")
            label = self.pairs.label(name)
            leaders = [by_mass[0][1], by_mass[-1][1]]
        else:
            # The leader's b is the parameter, so it should be an ion of the reference mass.
            reference = (row for c, row in group if tie and self.model.atomic.mass_u(c.ion) == tie.reference_mass_u)
            leaders = [next(reference, group[0][1])]
            label = self.b.label(name) if len(group) > 1 or tie else ""
            leaders[0].b_turb_kms, leaders[0].temperature_k = _tie_mode(tie) if label else (0.0, 0.0)
        for component, row in group:
            leads = any(row is leader for leader in leaders)
            row.b = f"{self.model.b_kms(component)!r}{label if leads else label.upper()}"

    def _specials(self) -> Iterator[Row]:
        for number, region in enumerate(self.model.regions, 1):
            z = f"{float(region.pivot_a or (region.lo_a + region.hi_a) / 2) / LYMAN_ALPHA_A - 1!r}{FIXED}"
            if region.continuum or region.slope:
                yield Row(CONTINUUM, self.n.entry(region.continuum, 1.0), z, self.b.entry(region.slope), region=number)
            if region.zero:
                yield Row(ZERO, self.n.entry(region.zero), z, self.b.entry(None), region=number)
            if region.shift:
                yield Row(SHIFT, self.n.entry(None, 1.0), z, self.b.entry(region.shift), region=number)


def _tie_mode(tie: Broadening | None) -> tuple[float, float]:
    if tie and tie.given == "b_turb_kms":
        return float(tie.value), 0.0
    # T = 0 would mean thermal. The usual T = 1 moves b by up to 8 m/s, and this by nothing measurable.
    return 0.0, float(tie.value) if tie and tie.value else 1e-6
