"""Default limits. Flat priors with no limits would be improper: χ² stays finite as N or b goes to zero."""

from dataclasses import dataclass

from hpcvp.absorber.model.atomic_data import C_KMS
from hpcvp.absorber.model.components import Kind

FOREST_IONS = ("HI", "DI", "??")


@dataclass(frozen=True)
class Limits:
    """The rules that give each parameter its limits, unless it has its own."""

    log_n: tuple[float, float] = (8.0, 22.0)
    b_min_kms: float = 0.5
    b_max_kms: float = 50.0  # or twice the model's value, if that is larger
    b_cap_kms: float = float("inf")  # never above this
    forest_b_min_kms: float = 0.5
    forest_b_max_kms: float = 150.0
    forest_b_cap_kms: float = float("inf")
    velocity_kms: float = 15.0  # or 2b, if that is larger, on each side of the model's z
    constant_ppm: tuple[float, float] = (-1000.0, 1000.0)
    zero: tuple[float, float] = (-0.5, 0.5)

    def of(self, kind: Kind, value: float, ion: str = "", b_kms: float = 0.0) -> tuple[float, float]:
        """Limits for a parameter written as `value`. b needs its `ion`, and z its component's `b_kms`."""
        match kind:
            case Kind.LOG_N:
                return self.log_n
            case Kind.B if ion in FOREST_IONS:
                return self.forest_b_min_kms, min(max(self.forest_b_max_kms, 2 * value), self.forest_b_cap_kms)
            case Kind.B:
                return self.b_min_kms, min(max(self.b_max_kms, 2 * value), self.b_cap_kms)
            case Kind.Z:
                reach = (1 + value) * max(self.velocity_kms, 2 * b_kms) / C_KMS
                return value - reach, value + reach
            case Kind.THERMAL_FRACTION | Kind.LATENT:
                return 0.0, 1.0
            case Kind.DALPHA | Kind.DMU:
                return self.constant_ppm
            case Kind.CONTINUUM:
                return value / 2, value * 1.5
            case Kind.SLOPE:
                return value - 1000.0, value + 1000.0
            case Kind.ZERO:
                return self.zero
            case Kind.SHIFT:
                return value - 10.0, value + 10.0
