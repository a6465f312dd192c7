"""Simulated absorbers of any size, for scaling tests and calibration."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hpcvp.absorber.model.atomic_data import C_KMS, LYMAN_ALPHA_A, AtomicData
from hpcvp.absorber.model.components import Broadening, Component, Kind, Model, Parameter, Region, Simulation
from hpcvp.absorber.model.default_limits import Limits
from hpcvp.absorber.model.spectrum import FWHM_PER_SIGMA, GaussianProfile
from hpcvp.absorber.simulation.spectra import simulated

INSTRUMENT = GaussianProfile(6.0 / FWHM_PER_SIGMA)
METAL_LINES = ("MgII 2796", "MgII 2803", "FeII 2344", "FeII 2382", "FeII 2600")
DEFAULT_LIMITS = Limits()
MARGIN_KMS, SPACING_KMS = 25.0, 12.0


class Builder:
    """Collects a model's parts. Every cloud is turbulent."""

    def __init__(self, atomic: AtomicData, redshift: float, limits: Limits = DEFAULT_LIMITS) -> None:
        self.atomic = atomic
        self.redshift = redshift
        self.limits = limits
        self.parameters: dict[str, Parameter] = {}
        self.components: list[Component] = []
        self.regions: list[Region] = []
        self.clouds = 0

    def parameter(self, name: str, kind: Kind, value: float, ion: str = "", b_kms: float = 0.0) -> str:
        self.parameters[name] = Parameter(
            name, kind, float(value), *self.limits.of(kind, float(value), ion, float(b_kms))
        )
        return name

    def cloud(
        self, v_kms: float, b_kms: float, columns: dict[str, float], constant: str | None, region: int | None = None
    ) -> None:
        first = next(iter(columns))
        k = self.clouds
        z = self.parameter(f"z_{k}", Kind.Z, (1 + self.redshift) * math.exp(v_kms / C_KMS) - 1, b_kms=b_kms)
        b = self.parameter(f"b_{k}", Kind.B, b_kms, first)
        tie = Broadening(self.atomic.mass_u(first))
        for ion, log_n in columns.items():
            self.components.append(
                Component(
                    ion, self.parameter(f"log_n_{ion}_{k}", Kind.LOG_N, log_n), z, b, tie, constant, region=region
                )
            )
        self.clouds += 1

    def region(self, rest_a: float, lo_kms: float, hi_kms: float) -> None:
        lo_a, hi_a = (rest_a * (1 + self.redshift) * math.exp(v / C_KMS) for v in (lo_kms, hi_kms))
        if self.regions and self.regions[-1].lo_a < lo_a < self.regions[-1].hi_a:  # no pixel may count twice
            self.regions[-1] = replace(self.regions[-1], hi_a=hi_a)
        else:
            self.regions.append(Region(None, lo_a, hi_a, INSTRUMENT))

    def rest_a(self, name: str) -> float:
        return next(t.wavelength_a for t in self.atomic.transitions(name.split()[0]) if t.name == name)

    def model(self, name: str, simulation: Simulation) -> Model:
        parts = self.parameters, tuple(self.components), tuple(self.regions)
        return simulated(Model(*parts, self.atomic, name, self.redshift), simulation)


def metal_absorber(
    atomic: AtomicData, clouds: int, seed: int = 0, pixel_kms: float = 1.3, transitions: Sequence[str] = METAL_LINES
) -> Model:
    """Mg II and Fe II at S/N 50, with 4·clouds + 1 parameters and a true Δα/α of zero.

    A long absorber's Mg II lines overlap each other, as real ones do.
    """
    builder = Builder(atomic, 1.2)
    rng = np.random.default_rng(seed)
    constant = builder.parameter("dalpha_ppm", Kind.DALPHA, 0.0)
    for k in range(clouds):
        log_n = rng.uniform(11.6, 12.7)
        builder.cloud(
            SPACING_KMS * (k + rng.uniform(-0.25, 0.25)),
            rng.uniform(2, 6),
            {"MgII": log_n, "FeII": log_n - rng.uniform(0, 0.5)},
            constant,
        )
    for name in transitions:
        builder.region(builder.rest_a(name), -MARGIN_KMS, SPACING_KMS * (clouds - 1) + MARGIN_KMS)
    return builder.model(f"metal absorber of {clouds} clouds", Simulation(50.0, seed, pixel_kms))


def hydrogen_absorber(atomic: AtomicData, regions: int, dmu_ppm: float, seed: int = 0, forest_lines: int = 5) -> Model:
    """Two H2 clouds in levels J = 0 to 3 at S/N 50, each line in 300 km/s of Lyman-α forest."""
    builder = Builder(atomic, 2.8)
    rng = np.random.default_rng(seed)
    constant = builder.parameter("dmu_ppm", Kind.DMU, dmu_ppm)
    columns = {"H2J0": 14.2, "H2J1": 14.8, "H2J2": 14.3, "H2J3": 14.2}
    builder.cloud(0.0, 2.5, columns, constant)
    builder.cloud(18.0, 3.5, {ion: log_n - 0.5 for ion, log_n in columns.items()}, constant)
    lines = sorted(t.wavelength_a for ion in columns for t in atomic.transitions(ion) if t.oscillator_strength > 3e-3)
    apart: list[float] = []
    for rest_a in reversed(lines):
        if not apart or C_KMS * math.log(apart[-1] / rest_a) > 310:
            apart.append(rest_a)
    for index, rest_a in enumerate(apart[:regions]):
        builder.region(rest_a, -150.0, 150.0)
        for k in range(forest_lines):
            v_kms = C_KMS * math.log(rest_a / LYMAN_ALPHA_A) - 150 + 300 * (k + rng.random()) / forest_lines
            log_n = min(12.3 + rng.exponential(0.55), 14.3)
            builder.cloud(v_kms, 24 * math.exp(0.3 * rng.standard_normal()), {"HI": log_n}, None, index)
    return builder.model(f"H2 absorber in {len(builder.regions)} regions", Simulation(50.0, seed, 2.0))
