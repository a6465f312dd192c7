"""A marginalised absorber's stored profiles, on the stack's zero of velocity, and where each ion is fitted."""

from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np

from hpcvp.absorber.model.atomic_data import C_KMS
from hpcvp.arrays import Flags, Floats
from hpcvp.results.report.systems import GAP_KMS, find_systems, velocity_kms

NOTABLE_UNSEEN_SHARE = 0.03  # of an ion's column


@dataclass(frozen=True)
class DepthProfile:
    absorber: int  # from 1, as in the summary
    zero_z: float
    velocities_kms: Floats
    transitions: list[str]
    tau_quantiles: Floats  # (quantile, transition, velocity)
    is_fitted: Flags  # (transition, velocity): whether a region covers any line of its ion there
    constant: str | None
    constraint_edges_kms: Floats
    constraint_shares: Floats

    def partly_unseen_ions(self) -> list[str]:
        """Those whose 68% band puts a notable column at velocities where none of their lines is fitted."""
        _, _, median, high, _ = self.tau_quantiles
        is_notable = (high * ~self.is_fitted).sum(axis=1) > NOTABLE_UNSEEN_SHARE * median.sum(axis=1)
        return [_ion_of(transition) for transition in compress(self.transitions, is_notable)]


def _ion_of(transition: str) -> str:
    return transition.rpartition(" ")[0]


def _is_fitted(transition: str, z: Floats, regions: list[dict[str, Any]]) -> Flags:
    """True throughout for an ion of which the stored model has no lines, since nothing is then known."""
    lines = (line for region in regions for line in zip(region["line_name"], region["line_rest_a"], strict=True))
    rest_a = np.unique([wavelength_a for name, wavelength_a in lines if _ion_of(name) == _ion_of(transition)])
    if not len(rest_a):
        return np.ones(len(z), bool)
    observed_a = np.outer(rest_a, 1 + z)
    good = [np.interp(observed_a, region["wavelength_a"], region["good"].astype(float), 0, 0) for region in regions]
    return np.max(good, axis=(0, 1)) > 0


def _rezeroed(absorber: int, stored: dict[str, Any], data: dict[str, Any], stack_zeros: list[float]) -> DepthProfile:
    """On the zero of velocity of the absorber's own stack, or on its middle if it has no stack."""

    def redshifts(key: str) -> Floats:
        return (1 + data["redshift"]) * np.exp(np.asarray(stored.get(key, [])) / C_KMS) - 1

    z = redshifts("velocity_kms")
    distances = {zero: np.abs(velocity_kms(z, zero)).min() for zero in stack_zeros}
    near = [zero for zero, distance in distances.items() if distance < GAP_KMS]
    zero_z = min(near, key=distances.__getitem__, default=float(z.mean()))
    return DepthProfile(
        absorber,
        zero_z,
        velocity_kms(z, zero_z),
        list(stored["transitions"]),
        stored["tau_quantiles"],
        np.array([_is_fitted(transition, z, data["regions"]) for transition in stored["transitions"]]),
        stored.get("constant"),
        velocity_kms(redshifts("constraint_edges_kms"), zero_z),
        np.asarray(stored.get("constraint_shares", [])),
    )


def depth_profiles(data: dict[str, Any]) -> list[DepthProfile]:
    """One for each absorber that has a transition in a region."""
    zeros = find_systems(data).redshifts
    numbered = enumerate(data["profiles"], 1)
    return [_rezeroed(number, stored, data, zeros) for number, stored in numbered if len(stored["transitions"])]
