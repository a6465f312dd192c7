"""Which absorbers a written model holds, and which of its clouds are only a starting point."""

from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from hpcvp.absorber.kernel.likelihood import Likelihood
from hpcvp.absorber.model.atomic_data import C_KMS
from hpcvp.absorber.model.components import CONSTANTS, Component, Model
from hpcvp.absorber.model.default_limits import FOREST_IONS
from hpcvp.absorber.model.line_selection import VISIBLE_TAU

GAP_KMS = 400.0  # clouds further apart than this belong to different absorbers
FARTHEST_KMS = 100.0  # how far beyond its written clouds an absorber may reach, where its regions go on
NEAREST_KMS = 5.0  # and how far it reaches in any case
TOKEN_B_KMS = 0.2

Rows = list[int]  # indices of components


@dataclass(frozen=True)
class Absorber:
    constants: dict[str, str | None]  # by ion
    rows: Rows
    plain_clouds: list[Rows]  # which free clouds replace
    z_limits: tuple[float, float]

    @property
    def ions(self) -> list[str]:
        return list(self.constants)


def _is_interloper(model: Model, cloud: list[Component]) -> bool:
    """Beside a free constant, that includes the forest, and whatever the user keeps that is not tied to one."""
    has_constant = any(parameter.kind in CONSTANTS for parameter in model.free)
    is_bystander = has_constant and all((c.keep or c.ion in FOREST_IONS) and not c.constant for c in cloud)
    return is_bystander or any(c.ion == "??" or c.region is not None for c in cloud)


def has_fixed_width(component: Component) -> bool:
    """Whether its tie states a temperature or a turbulent width. A fort.13 marks a turbulent tie by 1 K."""
    return component.broadening is not None and component.broadening.least_b_kms > TOKEN_B_KMS


def _is_plain(model: Model, cloud: list[Component], clouds_using: Counter[str]) -> bool:
    """Whether the user said nothing of a cloud but where to start."""
    names = {name for c in cloud for name in c.own_parameters}
    parameters = [model.parameters[name] for name in names]
    return (
        all(p.free and not p.gaussian and clouds_using[p.name] == 1 for p in parameters)
        and not any(c.keep or c.minus or c.scaled_by or has_fixed_width(c) for c in cloud)
        and len({c.log_n for c in cloud}) == len({c.ion for c in cloud}) == len(cloud)
    )


def _velocity(model: Model, row: int) -> float:
    return C_KMS * float(np.log1p(model.parameters[model.components[row].z].value))


def _constants(model: Model, rows: Rows) -> dict[str, str | None]:
    return {model.components[row].ion: model.components[row].constant for row in rows}


def _belong_together(model: Model, first: Rows, second: Rows) -> bool:
    """They lie close, and share an ion, and no ion that they share is tied to different constants."""
    ours = _constants(model, first)
    theirs = _constants(model, second)
    shared = ours.keys() & theirs.keys()
    gap = np.abs(np.subtract.outer([_velocity(model, r) for r in first], [_velocity(model, r) for r in second])).min()
    return bool(shared) and gap < GAP_KMS and all(ours[ion] == theirs[ion] for ion in shared)


def _z_limits(likelihood: Likelihood, rows: Rows) -> tuple[float, float]:
    """Out to the ends of the regions in which the absorber is seen."""
    model = likelihood.model
    velocities = [_velocity(model, row) for row in rows]
    lo = min(velocities) - NEAREST_KMS
    hi = max(velocities) + NEAREST_KMS
    own = set(rows)
    for placed in likelihood.lines:
        if placed.row in own and placed.tau > VISIBLE_TAU and not placed.transition.is_lyman_limit:
            region = model.regions[placed.region]
            first, last = C_KMS * np.log(np.array([region.lo_a, region.hi_a]) / placed.transition.wavelength_a)
            if first < _velocity(model, placed.row) < last:
                lo = min(lo, max(first, min(velocities) - FARTHEST_KMS))
                hi = max(hi, min(last, max(velocities) + FARTHEST_KMS))
    return float(np.expm1(lo / C_KMS)), float(np.expm1(hi / C_KMS))


def _kept_apart(model: Model, absorbers: list[Absorber]) -> list[Absorber]:
    """Two populations of one ion could each explain the other's lines, and so trade their constants.

    They meet midway between their written clouds. If those interleave, the later stays as it was written.
    """
    apart = dict(enumerate(absorbers))
    for pair in combinations(range(len(absorbers)), 2):
        if not all(k in apart for k in pair) or set(apart[pair[0]].ions).isdisjoint(apart[pair[1]].ions):
            continue
        velocities = {k: [_velocity(model, row) for row in apart[k].rows] for k in pair}
        blue, red = sorted(pair, key=lambda k: min(velocities[k]))
        if max(velocities[blue]) >= min(velocities[red]):
            del apart[pair[1]]
            continue
        middle = float(np.expm1((max(velocities[blue]) + min(velocities[red])) / 2 / C_KMS))
        apart[blue] = replace(apart[blue], z_limits=(apart[blue].z_limits[0], min(apart[blue].z_limits[1], middle)))
        apart[red] = replace(apart[red], z_limits=(max(apart[red].z_limits[0], middle), apart[red].z_limits[1]))
    return list(apart.values())


def find_absorbers(likelihood: Likelihood) -> list[Absorber]:
    """Those with a free constant come first."""
    model = likelihood.model
    by_z: dict[str, Rows] = defaultdict(list)
    for row, component in enumerate(model.components):
        by_z[component.z].append(row)
    members = {z: [model.components[row] for row in rows] for z, rows in by_z.items()}
    clouds_using = Counter(n for cloud in members.values() for n in {n for c in cloud for n in c.own_parameters})

    groups: list[Rows] = []
    for z, rows in by_z.items():
        if not _is_interloper(model, members[z]):
            for group in list(groups):
                if _belong_together(model, group, rows):
                    groups.remove(group)
                    rows = group + rows
            groups.append(rows)

    absorbers = []
    with_lines = {placed.row for placed in likelihood.lines}
    for rows in map(sorted, groups):
        redshifts = dict.fromkeys(model.components[row].z for row in rows)
        plain = [by_z[z] for z in redshifts if _is_plain(model, members[z], clouds_using)]
        # Nothing could be learnt of an ion with no line in any region.
        if constants := _constants(model, [row for row in rows if row in with_lines]):
            absorbers.append(Absorber(constants, rows, plain, _z_limits(likelihood, rows)))
    free = {parameter.name for parameter in model.free}
    absorbers.sort(key=lambda absorber: (free.isdisjoint(absorber.constants.values()), absorber.rows[0]))
    return _kept_apart(model, absorbers)
