"""Clouds: the components that share one redshift and one width, which some moves treat as a whole."""

from collections import Counter, defaultdict
from dataclasses import dataclass, replace

import numpy as np

from hpcvp.absorber.model.components import Model
from hpcvp.arrays import Floats, Ints


@dataclass(frozen=True)
class Cloud:
    """Indices of free coordinates that no other component uses."""

    z: int
    b: int
    columns: dict[str, int]  # by ion, where it is free
    rows: tuple[int, ...]
    kind: tuple  # clouds of one kind can trade values and leave the likelihood as it was
    fractions: tuple[int, ...] = ()  # its thermal share, if that is its own and free

    @property
    def coordinates(self) -> list[int]:
        return [self.z, self.b, *(self.columns[ion] for ion in sorted(self.columns)), *self.fractions]


def find_clouds(model: Model) -> list[Cloud]:
    index = {parameter.name: i for i, parameter in enumerate(model.free)}
    uses = Counter(name for c in model.components for name in (c.z, c.b, c.log_n, *c.minus, *(c.scaled_by or ())))
    groups = defaultdict(list)
    sharers = defaultdict(set)
    for row, component in enumerate(model.components):
        groups[component.z, component.b].append(row)
        sharers[component.broadening and component.broadening.thermal_fraction].add(component.b)
    clouds = []
    for (z, b), rows in groups.items():
        members = sorted((model.components[row] for row in rows), key=lambda c: c.ion)
        own = uses[z] == uses[b] == len({c.ion for c in members}) == len(rows)
        plain = all(uses[c.log_n] == 1 and not c.minus and not c.scaled_by for c in members)
        columns = {c.ion: index[c.log_n] for c in members if c.log_n in index}
        if own and plain and columns and z in index and b in index:
            fixed = [None if c.ion in columns else model.parameters[c.log_n].value for c in members]
            ties = [c.broadening for c in members]
            fractions = tuple[int, ...]()
            name = ties[0].thermal_fraction if ties[0] and len(set(ties)) == 1 else None
            if name and name in index and sharers[name] == {b}:
                ties = [tie and replace(tie, thermal_fraction=None) for tie in ties]
                fractions = (index[name],)
            kind = (*((c.ion, c.constant, c.region, c.b_floor_kms) for c in members), *ties, *fixed)
            clouds.append(Cloud(index[z], index[b], columns, tuple(rows), kind, fractions))
    return clouds


def neighbours(clouds: list[Cloud], lower: Floats, upper: Floats) -> Ints:
    """Pairs (pair, 2) that share an ion and whose priors let them meet."""
    z = [cloud.z for cloud in clouds]
    meet = np.triu((lower[z][:, None] < upper[z]) & (upper[z][:, None] > lower[z]), 1)
    pairs = [
        (j, k) for j, k in zip(*np.nonzero(meet), strict=True) if clouds[j].columns.keys() & clouds[k].columns.keys()
    ]
    return np.array(pairs, dtype=np.int64).reshape(-1, 2)
