"""The one model type that every reader builds and every command takes.

Components and regions refer to parameters by name, so a tie is two references to one name.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from math import inf, log10
from typing import Any, Literal, Self

import numpy as np

from hpcvp.absorber.model.atomic_data import AtomicData, is_molecule
from hpcvp.absorber.model.spectrum import Instrument, Spectrum

THERMAL_KMS2_PER_K = 0.0166289  # 2k/u
SMALLEST_B_KMS = 0.01


class Kind(StrEnum):
    LOG_N = "log_n"
    Z = "z"
    B = "b_kms"
    THERMAL_FRACTION = "thermal_fraction"
    DALPHA = "dalpha_ppm"
    DMU = "dmu_ppm"
    CONTINUUM = "continuum"
    SLOPE = "slope"
    ZERO = "zero"
    SHIFT = "shift_kms"
    LATENT = "latent"  # of a marginalised model: no line or region has a slope by it


CONSTANTS = (Kind.DALPHA, Kind.DMU)


def total_name(ion: str) -> str:
    return "total_log_n_" + ion.replace("*", "_star").replace("??", "unidentified")


def constant_kind(ion: str) -> Kind:
    return Kind.DMU if is_molecule(ion) else Kind.DALPHA


@dataclass(frozen=True)
class Parameter:
    """A value in users' units. Its prior is flat between the limits (in log b for b), or a Gaussian cut by them."""

    name: str  # letters, digits and underscores
    kind: Kind
    value: float
    lower: float
    upper: float
    free: bool = True
    gaussian: tuple[float, float] | None = None  # mean, standard deviation


@dataclass(frozen=True)
class Broadening:
    """How an ion's b follows from the tied parameter, which is the b of an ion of mass `reference_mass_u`.

    Every tied group obeys b² = b_turb² + κT/m. `given` says what is known besides the reference b:
    the temperature (0 is purely turbulent), the turbulent width (0 is purely thermal), or
    a parameter that holds the thermal share of the reference b².
    """

    reference_mass_u: float
    given: Literal["temperature_k", "b_turb_kms", "thermal_fraction"] = "temperature_k"
    value: float = 0.0
    thermal_fraction: str | None = None

    @property
    def least_b_kms(self) -> float:
        """The fixed part of the reference b. Below it, the other part's square would be negative."""
        if self.given == "temperature_k":
            return (THERMAL_KMS2_PER_K * self.value / self.reference_mass_u) ** 0.5
        return self.value

    def terms(self, mass_u: float) -> tuple[float, float, float]:
        """(c0, c1, c2) in b² = c0 + b_ref²·(c1 + c2·thermal_fraction)."""
        ratio = self.reference_mass_u / mass_u
        if self.given == "temperature_k":
            return THERMAL_KMS2_PER_K * self.value * (1 / mass_u - 1 / self.reference_mass_u), 1.0, 0.0
        if self.given == "b_turb_kms":
            return self.value**2 * (1 - ratio), ratio, 0.0
        return 0.0, 1.0, ratio - 1


@dataclass(frozen=True)
class Component:
    """One ion in one cloud. Its column density is (10^log_n - Σ 10^minus) × 10^(scaled_by[0] - scaled_by[1])."""

    ion: str
    log_n: str
    z: str
    b: str
    broadening: Broadening | None = None  # None: b is the parameter itself
    constant: str | None = None  # Δα/α, or Δμ/μ for a molecule; None: zero
    minus: tuple[str, ...] = ()  # where `log_n` is a total: the other members of the sum
    scaled_by: tuple[str, str] | None = None  # where another ion's pattern is copied: own total, that ion's total
    region: int | None = None  # index of the only region that it absorbs in
    b_floor_kms: float = 0.0  # a tied b is held at or above this
    # Neither of these changes the written model, so the fingerprint leaves them out.
    keep: bool = field(default=False, repr=False)  # the user constrained it, so a marginalised run keeps it as written
    switch: str | None = field(default=None, repr=False)  # a parameter that is 0 while the component is absent

    @property
    def own_parameters(self) -> tuple[str, ...]:
        """All that its N, z and b depend on."""
        fraction = (self.broadening.thermal_fraction,) if self.broadening and self.broadening.thermal_fraction else ()
        return (self.z, self.b, self.log_n, *self.minus, *(self.scaled_by or ()), *fraction)


@dataclass(frozen=True)
class Term:
    """`coefficient` times a parameter, added to a region's continuum, slope, zero level or shift."""

    quantity: Kind
    parameter: str
    coefficient: float = 1.0


@dataclass(frozen=True)
class Region:
    """Pixels to fit, modelled as zero + (1 - zero)·(continuum + slope·(λ/pivot - 1))·transmission."""

    spectrum: Spectrum | None  # None in a template that is yet to be simulated
    lo_a: float
    hi_a: float
    instrument: Instrument
    name: str = ""
    masks_a: tuple[tuple[float, float], ...] = ()
    continuum: str | None = None
    slope: str | None = None
    pivot_a: float | None = None  # None: the middle of the region
    zero: str | None = None
    shift: str | None = None  # positive moves the model redward
    spectrum_name: str = ""  # as the model file gives it; regions with one name share one spectrum
    shared_terms: tuple[Term, ...] = ()  # such as its part in a distortion of the whole spectrum

    @property
    def terms(self) -> tuple[Term, ...]:
        own = {Kind.CONTINUUM: self.continuum, Kind.SLOPE: self.slope, Kind.ZERO: self.zero, Kind.SHIFT: self.shift}
        return (*(Term(quantity, name) for quantity, name in own.items() if name), *self.shared_terms)


@dataclass(frozen=True)
class Simulation:
    """How to make spectra from the model's own values."""

    snr: float  # per pixel, in the continuum
    seed: int = 0
    pixel_kms: float | None = None  # None: the spectrum's own pixels, or a fifth of the instrument's FWHM


@dataclass(frozen=True)
class Model:
    parameters: Mapping[str, Parameter]
    components: tuple[Component, ...]
    regions: tuple[Region, ...]
    atomic: AtomicData
    name: str = "model"
    redshift: float | None = None  # the zero of velocity in plots; None: that of the strongest component
    # "vpfit": a line counts in a region if it starts near it or has N·f above `everywhere_nf`.
    # "all": every line that can absorb there.
    line_rule: Literal["all", "vpfit"] = "all"
    everywhere_nf: float = 4.162e18
    lyman_limit_log_n: float = 15.0  # H I that starts above this absorbs in the Lyman continuum too
    error_scale: float = 1.0  # multiplies every pixel's error
    broadening: Literal["turbulent", "thermal"] | None = None  # where a config states it for every cloud
    simulation: Simulation | None = None  # set where the spectra are, or are to be, simulated
    sampler: Mapping[str, object] = field(default_factory=dict)  # fields of `Settings`
    inputs: Mapping[str, str] = field(default_factory=dict)  # SHA-256 of each file read, by its name
    notes: tuple[str, ...] = ()  # what the reader assumed, for `check`
    warnings: tuple[str, ...] = ()  # what a reader or `init` noticed that must be shown with every result

    @property
    def free(self) -> list[Parameter]:
        return [parameter for parameter in self.parameters.values() if parameter.free]

    def with_values(self, values: Mapping[str, float]) -> Self:
        """The same model and priors at other values."""
        changed = {name: replace(self.parameters[name], value=float(value)) for name, value in values.items()}
        return replace(self, parameters={**self.parameters, **changed})

    def with_free_values(self, values: Any) -> Self:
        """`values` are in the order of `free`. Rounding may have put them just past their limits."""
        pairs = zip(self.free, values, strict=True)
        return self.with_values({p.name: min(max(value, p.lower), p.upper) for p, value in pairs})

    def _value(self, name: str, values: Mapping[str, Any] | None) -> Any:
        return values[name] if values and name in values else self.parameters[name].value

    def column(self, component: Component, values: Mapping[str, Any] | None = None) -> Any:
        """The component's own N, after its sum or its pattern. `values`, which may be arrays, replace the model's."""
        total, *others = (10 ** self._value(name, values) for name in (component.log_n, *component.minus))
        own, other = (self._value(name, values) for name in component.scaled_by) if component.scaled_by else (0, 0)
        return (total - sum(others)) * 10 ** (own - other)

    def log_n(self, component: Component) -> float:
        """-inf where the other members of the component's sum exceed the total."""
        column = self.column(component)
        return log10(column) if column > 0 else -inf

    def b_terms(self, component: Component) -> tuple[float, float, float]:
        tie = component.broadening
        return tie.terms(self.atomic.mass_u(component.ion)) if tie else (0.0, 1.0, 0.0)

    def b_kms(self, component: Component, values: Mapping[str, Any] | None = None) -> Any:
        """The component's own b, after its tie. `values` are as for `column`."""
        constant, share, per_fraction = self.b_terms(component)
        if component.broadening and component.broadening.thermal_fraction:
            share += per_fraction * self._value(component.broadening.thermal_fraction, values)
        floor_kms = max(component.b_floor_kms, SMALLEST_B_KMS)
        own = np.maximum(constant + share * self._value(component.b, values) ** 2, floor_kms**2) ** 0.5
        return own if values else float(own)

    @property
    def reference_z(self) -> float:
        if self.redshift is not None:
            return self.redshift
        probes = [c for c in self.components if c.constant and self.parameters[c.constant].free] or self.components
        return self.parameters[max(probes, key=self.log_n).z].value
