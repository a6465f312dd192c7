"""What the user asks of a first model."""

import math
from dataclasses import dataclass

from hpcvp.absorber.model.atomic_data import AtomicData
from hpcvp.absorber.model.spectrum import Spectrum
from hpcvp.errors import InputError

Range = tuple[float, float]
WIDEST_KMS = 1500.0


@dataclass(frozen=True)
class Request:
    where: str  # the spectrum's file, for messages
    spectrum: Spectrum
    atomic: AtomicData
    z: float
    fwhm_kms: float
    velocity_kms: Range | None
    z_em: float | None
    only: tuple[str, ...]
    keep: tuple[str, ...]
    drop: tuple[str, ...]
    masks_kms: tuple[Range, ...]
    masks_a: tuple[Range, ...]
    broadening: str
    max_components: int

    def __post_init__(self) -> None:
        ranges = (*self.masks_kms, *self.masks_a, *([self.velocity_kms] if self.velocity_kms else []))
        rules = {
            "--z must lie between -0.1 and 20": -0.1 < self.z < 20,
            "--fwhm is the resolution in km/s, between 0.1 and 100": 0.1 <= self.fwhm_kms <= 100,
            "--z-em must lie between 0 and 20": self.z_em is None or 0 <= self.z_em < 20,
            "a range is two numbers, the lower first": all(
                len(pair) == 2 and -math.inf < pair[0] < pair[1] < math.inf for pair in ranges
            ),
            f"--velocity must lie within ±{WIDEST_KMS:.0f} km/s": all(
                abs(v) <= WIDEST_KMS for v in self.velocity_kms or ()
            ),
            "--broadening is both, turbulent or thermal": self.broadening in ("both", "turbulent", "thermal"),
            "--max-components must lie between 1 and 100": 1 <= self.max_components <= 100,
        }
        for rule, holds in rules.items():
            if not holds:
                raise InputError(f"{self.where}: {rule}.")
