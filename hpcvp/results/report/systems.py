"""Which components belong to one absorber, and what the table and the ticks call them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from hpcvp.absorber.model.atomic_data import C_KMS
from hpcvp.arrays import Floats, Ints

GAP_KMS = 600.0  # components further apart than this are in different absorbers
UNIDENTIFIED, HYDROGEN = ("??",), ("HI", "DI")
NO_SYSTEM = -1


@dataclass(frozen=True)
class Systems:
    """Absorber 0 is the one nearest the model's reference redshift."""

    redshifts: list[float]  # each absorber's zero of velocity
    of_component: Ints  # NO_SYSTEM for a forest line or an unidentified one
    cloud_numbers: Ints  # for each component, from 1, by absorber and then by redshift; tied ions share one


def velocity_kms(z: Any, zero: float) -> Any:
    return C_KMS * (z - zero) / (1 + zero)


def _clusters(rows: Ints, places_kms: Floats) -> list[Ints]:
    rows = rows[np.argsort(places_kms[rows])]
    return np.split(rows, np.flatnonzero(np.diff(places_kms[rows]) > GAP_KMS) + 1) if len(rows) else []


def find_systems(data: dict[str, Any]) -> Systems:
    """Metals and molecules define the absorbers. Hydrogen joins one if it is near, since forest lines would chain."""
    components, reference = data["components"], data["redshift"]
    z, ions = components["z"], components["ion"]
    places_kms = C_KMS * np.log((1 + z) / (1 + reference))
    is_hydrogen = np.isin(ions, HYDROGEN)
    groups = _clusters(np.flatnonzero(~is_hydrogen & ~np.isin(ions, UNIDENTIFIED)), places_kms)
    groups = groups or _clusters(np.flatnonzero(is_hydrogen & (np.abs(places_kms) < GAP_KMS / 2)), places_kms)
    groups.sort(key=lambda rows: np.abs(places_kms[rows]).min())
    system, redshifts = np.full(len(z), NO_SYSTEM), []
    for index, rows in enumerate(groups):
        is_near = np.abs(places_kms[:, None] - places_kms[rows]).min(axis=1) < GAP_KMS / 4
        system[is_hydrogen & is_near & (system == NO_SYSTEM)] = index
        system[rows] = index
        holds_reference = index == 0 and np.abs(places_kms[rows]).min() < GAP_KMS
        redshifts.append(float(reference if holds_reference else z[rows[components["log_n"][rows].argmax()]]))
    order = np.lexsort((z, system % (len(groups) + 1)))
    numbers = {name: n for n, name in enumerate(dict.fromkeys(components["z_name"][i] for i in order), 1)}
    return Systems(redshifts, system, np.array([numbers[name] for name in components["z_name"]]))
