"""What the user asks of a first model."""

import math
from dataclasses import dataclass

from hpcvp.absorber.model.atomic_data import AtomicData
from hpcvp.absorber.model.spectrum import Spectrum
from hpcvp.errors import InputError

Range = tuple[float, float]
WIDEST_KMS = 1500.0
NARROWEST_KMS = 5.0  # lines are this wide at any resolution


@dataclass(frozen=True, eq=False)
class Observation:
    name: str  # tells it from the request's other spectra
    spectrum: Spectrum
    fwhm_kms: float

    @property
    def element_kms(self) -> float:
        """The width of the narrowest feature."""
        return max(self.fwhm_kms, NARROWEST_KMS)


@dataclass(frozen=True)
class Request:
    where: str  # the spectra's files, for messages
    observations: tuple[Observation, ...]
    atomic: AtomicData
    z: float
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
            "--fwhm is the resolution in km/s, between 0.1 and 100": all(
                0.1 <= observation.fwhm_kms <= 100 for observation in self.observations
            ),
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

    @property
    def element_kms(self) -> float:
        """The width of the narrowest feature in the coarsest spectrum."""
        return max(observation.element_kms for observation in self.observations)
