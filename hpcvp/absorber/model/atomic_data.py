"""Atomic and molecular data, and how each line moves with a fundamental constant."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field

C_KMS = 299792.458
LYMAN_ALPHA_A = 1215.6701
# Isotopic and hyperfine structure spans up to 5 km/s (Mn II); distinct transitions lie further apart.
STRUCTURE_KMS = 6.0
COARSEST_WAVELENGTH_KMS = 0.1  # to measure a constant with; 1 ppm moves an iron line by 0.02 km/s
TAU_PER_NF_LAMBDA, DAMPING_KMS = 1.497364e-15, 1e-13 / (4 * math.pi)  # for λ in Å and b in km/s


def element_of(ion: str) -> str:
    """`MgII` gives `Mg`, `CIV` gives `C` and `H2J1` gives `H2`, by VPFIT's rule; `COJ0` gives `CO`."""
    if is_molecule(ion):
        return re.split("[vJ]", ion)[0]
    return ion[0] if ion[1:2].isupper() else ion[:2]


def is_molecule(ion: str) -> bool:
    """A rotational level, such as `H2J1` or `COJ0`, whose lines move with Δμ/μ and not with Δα/α."""
    return "J" in ion[1:]


@dataclass(frozen=True)
class Line:
    """One isotopic or hyperfine component, with the abundance folded into its oscillator strength."""

    wavelength_a: float  # vacuum
    oscillator_strength: float
    gamma_per_s: float
    sensitivity: float | None = None  # q in 1/cm, or K for a molecule; None where unknown
    wavelength_step_a: float = 0.0  # the last written decimal place; 0 where unknown


@dataclass(frozen=True)
class Transition:
    """The lines of one transition, which share their damping and their sensitivity."""

    ion: str
    lines: tuple[Line, ...]

    @property
    def oscillator_strength(self) -> float:
        return sum(line.oscillator_strength for line in self.lines)

    @property
    def wavelength_a(self) -> float:
        return sum(line.wavelength_a * line.oscillator_strength for line in self.lines) / self.oscillator_strength

    @property
    def gamma_per_s(self) -> float:
        return self.lines[0].gamma_per_s

    @property
    def strength(self) -> float:
        """τ0 = this·N/b."""
        return TAU_PER_NF_LAMBDA * self.oscillator_strength * self.wavelength_a

    @property
    def damping_kms(self) -> float:
        """The Voigt parameter a = this/b."""
        return DAMPING_KMS * self.gamma_per_s * self.wavelength_a

    @property
    def sensitivity(self) -> float | None:
        return self.lines[0].sensitivity

    @property
    def name(self) -> str:
        return f"{self.ion} {int(self.wavelength_a)}"

    @property
    def is_lyman_limit(self) -> bool:
        """VPFIT's tables list the limit as a line, with the cross-section in place of f."""
        return self.ion == "HI" and self.wavelength_a < 912.0 and self.oscillator_strength < 1e-15

    def shift_kms(self) -> tuple[float, float]:
        """The line moves by s1·x + s2·x² km/s, for x = Δα/α or Δμ/μ in ppm; returns (s1, s2).

        This is c·ln(λ/λ0) to second order, for ω = ω0 + q((1 + x)² - 1) or λ = λ0(1 + K·x).
        """
        sensitivity = self.sensitivity or 0.0
        if is_molecule(self.ion):
            first = sensitivity
            second = -(sensitivity**2) / 2
        else:
            ratio = sensitivity * self.wavelength_a * 1e-8
            first = -2 * ratio
            second = 2 * ratio**2 - ratio
        return C_KMS * 1e-6 * first, C_KMS * 1e-12 * second


@dataclass(frozen=True)
class AtomicData:
    """A line list. Ion names have no blanks."""

    lines: Mapping[str, tuple[Line, ...]]
    masses_u: Mapping[str, float]  # by `element_of`; complete for every ion in `lines`
    origin: str  # a description for results: the built-in table's version, or the file's name
    sha256: str
    path: str | None = None  # absolute; None for the built-in table
    faults: Mapping[str, str] = field(default_factory=dict)  # why an ion that the file lists could not be read
    _transitions: dict[str, tuple[Transition, ...]] = field(default_factory=dict, compare=False, repr=False)

    def mass_u(self, ion: str) -> float:
        return self.masses_u[element_of(ion)]

    def transitions(self, ion: str) -> tuple[Transition, ...]:
        """The ion's lines grouped into transitions, from blue to red."""
        if ion not in self._transitions:
            groups: list[list[Line]] = []
            for line in sorted(self.lines[ion], key=lambda line: line.wavelength_a):
                if line.oscillator_strength <= 0:
                    continue
                if groups and _same_transition(groups[-1][0], line):
                    groups[-1].append(line)
                else:
                    groups.append([line])
            self._transitions[ion] = tuple(Transition(ion, tuple(group)) for group in groups)
        return self._transitions[ion]


def _same_transition(first: Line, other: Line) -> bool:
    close = C_KMS * (other.wavelength_a / first.wavelength_a - 1) < STRUCTURE_KMS
    return close and (first.gamma_per_s, first.sensitivity) == (other.gamma_per_s, other.sensitivity)
