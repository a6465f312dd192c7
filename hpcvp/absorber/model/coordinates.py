"""Between users' units and sampled coordinates: log N, velocity in km/s, ln b, and the rest as they are."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from hpcvp.absorber.model.atomic_data import C_KMS
from hpcvp.absorber.model.components import Kind, Model, Parameter
from hpcvp.arrays import Flags, Floats


@dataclass(frozen=True)
class Coordinates:
    """Arrays may have any leading axes; the last runs over `parameters`."""

    parameters: tuple[Parameter, ...]
    reference_z: float
    is_z: Flags
    is_b: Flags

    @classmethod
    def of(cls, model: Model, parameters: list[Parameter]) -> Self:
        kinds = np.array([parameter.kind for parameter in parameters], dtype=str)
        # From the limits, so that the coordinates stay the same when only the starting values change.
        reference_z = np.median([p.lower if p.free else p.value for p in model.parameters.values() if p.kind == Kind.Z])
        return cls(tuple(parameters), float(reference_z), kinds == Kind.Z, kinds == Kind.B)

    def from_users(self, values: Floats) -> Floats:
        x = np.array(values, dtype=float)
        x[..., self.is_z] = C_KMS * np.log1p((x[..., self.is_z] - self.reference_z) / (1 + self.reference_z))
        x[..., self.is_b] = np.log(x[..., self.is_b])
        return x

    def to_users(self, x: Floats) -> Floats:
        values = np.array(x, dtype=float)
        values[..., self.is_z] = self.reference_z + (1 + self.reference_z) * np.expm1(values[..., self.is_z] / C_KMS)
        values[..., self.is_b] = np.exp(values[..., self.is_b])
        return values

    def gains(self, x: Floats) -> Floats:
        """d(users' value)/d(coordinate)."""
        values = self.to_users(x)
        return np.where(self.is_z, (1 + values) / C_KMS, np.where(self.is_b, values, 1.0))

    def field(self, name: str) -> Floats:
        """The parameters' `value`, `lower` or `upper`, as coordinates."""
        return self.from_users(np.array([getattr(parameter, name) for parameter in self.parameters]))
