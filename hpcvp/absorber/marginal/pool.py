"""The marginalised model: what the user constrained in a written one, beside a pool of slots for free clouds."""

import math
from dataclasses import asdict, dataclass, replace

import numpy as np

from hpcvp.absorber.kernel.likelihood import Likelihood
from hpcvp.absorber.kernel.records import NOISE_LAGS, record_array
from hpcvp.absorber.marginal.absorbers import Absorber, find_absorbers, has_fixed_width
from hpcvp.absorber.marginal.assumptions import Assumptions
from hpcvp.absorber.marginal.region_terms import with_free_levels
from hpcvp.absorber.model.atomic_data import C_KMS
from hpcvp.absorber.model.components import Broadening, Component, Kind, Model, Parameter
from hpcvp.absorber.model.default_limits import Limits
from hpcvp.absorber.moves.step_scales import detection_columns
from hpcvp.absorber.population import ION, POPULATION, SLOT, Populations
from hpcvp.errors import InputError

SLOTS_PER_KNOT, SLOTS_PER_WRITTEN_CLOUD, SPARE_SLOTS = 5, 2, 30
HELIUM_U = 4.5  # b is that of the lightest ion above this mass, if there is one
AMPLITUDE_LIMITS = (-4.0, 14.0)
NOISE_SCALE_LIMITS, CORRELATION_LIMIT = (0.4, 5.0), 0.9
UNBOUNDED = 1e12
LIGHT_TAIL_DEGREES = 100.0


@dataclass(frozen=True)
class MarginalModel:
    """Every index is of a coordinate of `likelihood`."""

    likelihood: Likelihood
    absorbers: list[Absorber]
    pool: Populations
    named: int  # the coordinates before this one are those of the kept components and of the regions
    kept_rows: int  # likewise for the components
    spectra: list[int]  # each region's spectrum
    noise: int  # the first of each spectrum's ln scale and partial autocorrelations
    detected: int  # where a draw holds its number of detected clouds
    chi2: int  # and its χ², with the errors as stated
    interloper_rows: int  # how many of the kept components belong to no absorber


def _t_log_norm(degrees: float) -> float:
    return math.lgamma((degrees + 1) / 2) - math.lgamma(degrees / 2) - math.log(math.pi * degrees) / 2


def with_light_tails(pool: Populations) -> Populations:
    """The same prior, but for ion ratios that are nearly Gaussian."""
    populations = pool.populations.copy()
    populations["tail_degrees"] = LIGHT_TAIL_DEGREES
    populations["t_log_norm"] = _t_log_norm(LIGHT_TAIL_DEGREES)
    return pool._replace(populations=populations)


class _Builder:
    def __init__(self, written: Model, assumptions: Assumptions, free: list[Parameter], kept: list[Component]) -> None:
        self.written = written
        self.assumptions = assumptions
        self.free = free
        self.components = kept
        self.populations: list[dict[str, float]] = []
        self.ions: list[dict[str, float]] = []
        self.slots: list[dict[str, float]] = []

    def add(self, kind: Kind, value: float, lower: float, upper: float, sd: float | None = None) -> str:
        name = f"({len(self.free)})"  # no user's name can be like it
        self.free.append(Parameter(name, kind, value, lower, upper, gaussian=(value, sd) if sd else None))
        return name

    def add_unbounded(self, count: int, value: float) -> int:
        """Returns the index of the first. No path moves these, and a hyperparameter's prior is in its Gibbs step."""
        for _ in range(count):
            self.add(Kind.LATENT, value, -UNBOUNDED, UNBOUNDED)
        return len(self.free) - count

    def _limits(self, absorber: Absorber, field: str) -> tuple[float, float]:
        """The widest that the absorber's written clouds have, so that a set-up file or `[priors]` still applies."""
        rows = [row for cloud in absorber.plain_clouds for row in cloud]
        parameters = [self.written.parameters[getattr(self.written.components[row], field)] for row in rows]
        default = (Limits.b_min_kms, Limits.forest_b_max_kms) if field == "b" else Limits.log_n
        return (min(p.lower for p in parameters), max(p.upper for p in parameters)) if rows else default

    def _add_slot(self, absorber: Absorber, b_kms: float, reference_mass_u: float) -> None:
        population = len(self.populations)
        self.slots.append({"population": population, "first": len(self.free), "first_row": len(self.components)})
        b_limits = self._limits(absorber, "b")
        column_limits = self._limits(absorber, "log_n")
        switch = self.add(Kind.LATENT, 1.0, 0.0, 1.0)
        z = self.add(Kind.Z, float(np.mean(absorber.z_limits)), *absorber.z_limits)
        b = self.add(Kind.B, float(np.clip(b_kms, *b_limits)), *b_limits)
        fraction = self.add(Kind.THERMAL_FRACTION, 0.5, 0.0, 1.0)
        self.add(Kind.LATENT, 0.0, *AMPLITUDE_LIMITS)
        ties = {
            None: Broadening(reference_mass_u, "thermal_fraction", thermal_fraction=fraction),
            "turbulent": Broadening(reference_mass_u),
            "thermal": Broadening(reference_mass_u, "b_turb_kms"),
        }
        for ion, constant in absorber.constants.items():
            # Lines are chosen at this column, so that the damping wings of a strong cloud count wherever they reach.
            strongest = max(
                self.written.log_n(self.written.components[row]) for row in _rows_of(self.written, absorber, ion)
            )
            log_n = self.add(Kind.LOG_N, float(np.clip(strongest, *column_limits)), *column_limits)
            self.components.append(Component(ion, log_n, z, b, ties[self.written.broadening], constant, switch=switch))

    def add_population(self, absorber: Absorber) -> None:
        assumed = self.assumptions
        masses = sorted(self.written.atomic.mass_u(ion) for ion in absorber.ions)
        reference_mass_u = next((mass for mass in masses if mass > HELIUM_U), masses[0])
        b_kms = assumed.hydrogen_b_kms if reference_mass_u < 1.5 else assumed.b_kms
        span_kms = C_KMS * float(np.diff(np.log1p(absorber.z_limits))[0])
        knots = math.ceil(span_kms / assumed.knot_kms - 1e-6) + 1
        slots = SPARE_SLOTS + max(SLOTS_PER_KNOT * knots, SLOTS_PER_WRITTEN_CLOUD * len(absorber.plain_clouds))
        population = asdict(assumed) | {
            "first_slot": len(self.slots),
            "stop_slot": len(self.slots) + slots,
            "first_ion": len(self.ions),
            "ions": len(absorber.ions),
            "knots": knots,
            "knot_kms": span_kms / (knots - 1),
            "counts": self.add_unbounded(knots, assumed.clouds_per_knot),
            "ln_b_median": self.add_unbounded(1, math.log(b_kms)),
            "ln_b_centre": math.log(b_kms),
            "t_log_norm": _t_log_norm(assumed.tail_degrees),
        }
        for _ in absorber.ions:
            offset = self.add_unbounded(1, 0.0)
            scatter = self.add_unbounded(1, assumed.scatter_dex)
            self.ions.append({"offset": offset, "scatter": scatter, "trend": self.add_unbounded(knots, 0.0)})
        for _ in range(slots):
            self._add_slot(absorber, b_kms, reference_mass_u)
        self.populations.append(population)

    def add_noise(self) -> None:
        lower, upper = map(math.log, NOISE_SCALE_LIMITS)
        self.add(Kind.LATENT, 0.0, lower, upper, self.assumptions.ln_noise_scale)
        for lag in range(1, NOISE_LAGS + 1):
            self.add(Kind.LATENT, 0.0, -CORRELATION_LIMIT, CORRELATION_LIMIT, self.assumptions.noise_correlation / lag)


def _rows_of(model: Model, absorber: Absorber, ion: str) -> list[int]:
    return [row for row in absorber.rows if model.components[row].ion == ion]


def _centre_columns(marginal: MarginalModel, written: Likelihood, assumptions: Assumptions) -> None:
    """Place each ion's prior by the column that the spectrum can detect. The most strongly detected ion leads."""
    likelihood = marginal.likelihood
    likelihood.chi2(likelihood.start)
    detections = detection_columns(likelihood)
    for absorber, population in zip(marginal.absorbers, marginal.pool.populations, strict=True):
        slot = marginal.pool.slots[population["first_slot"]]
        population["lo_kms"] = likelihood.density.prior.lower[likelihood.kernel.tables.rows["z"][slot["first_row"]]]
        ions = marginal.pool.ions[population["first_ion"] :][: population["ions"]]
        ions["detection"] = np.minimum(detections[slot["first_row"] :][: len(ions)], 1e18)
        ions["offset_mean"] = np.log10(assumptions.turnover_snr * ions["detection"])
        ions["offset_sd"] = assumptions.offset_dex
        model = written.model
        columns = [
            np.median([model.column(model.components[r]) for r in _rows_of(model, absorber, ion)])
            for ion in absorber.ions
        ]
        ions["offset_sd"][np.argmax(columns / ions["detection"])] = 0.0


def _with_thermal_shares(
    model: Model, absorbers: list[Absorber], replaced: set[int]
) -> tuple[list[Component], list[Parameter]]:
    """The components that are kept, and their new parameters. A tie of b that nobody stated is freed here too."""
    components = list(model.components)
    fractions = []
    for b in dict.fromkeys(components[row].b for a in absorbers for row in a.rows if row not in replaced):
        rows = [row for row, component in enumerate(components) if component.b == b]
        tied = [components[row] for row in rows]
        masses = [model.atomic.mass_u(component.ion) for component in tied]
        is_stated = any(c.keep or has_fixed_width(c) or (c.broadening and c.broadening.thermal_fraction) for c in tied)
        if not (is_stated or model.broadening) and min(masses) < max(masses) and model.parameters[b].free:
            old = tied[0].broadening or Broadening(min(masses))
            share = float(old.given == "b_turb_kms")
            fractions.append(Parameter(f"thermal_fraction_{b}", Kind.THERMAL_FRACTION, share, 0.0, 1.0))
            tie = Broadening(old.reference_mass_u, "thermal_fraction", thermal_fraction=fractions[-1].name)
            for row in rows:
                components[row] = replace(components[row], broadening=tie)
    return [component for row, component in enumerate(components) if row not in replaced], fractions


def marginalise(written: Likelihood, assumptions: Assumptions) -> MarginalModel:
    model = written.model
    absorbers = find_absorbers(written)
    if not absorbers:
        raise InputError(
            f"{model.name}: has only interlopers, so there are no clouds to marginalise. Use --as-written."
        )
    replaced = {row for absorber in absorbers for cloud in absorber.plain_clouds for row in cloud}
    gone = {name for row in replaced for name in model.components[row].own_parameters}
    kept, fractions = _with_thermal_shares(model, absorbers, replaced)
    regions, levels = with_free_levels(written, assumptions)
    named = [parameter for parameter in model.free if parameter.name not in gone] + fractions + levels

    builder = _Builder(model, assumptions, list(named), list(kept))
    for absorber in absorbers:
        builder.add_population(absorber)
    noise = len(builder.free)
    distinct = list(dict.fromkeys(region.spectrum for region in regions))
    for _ in distinct:
        builder.add_noise()
    detected = builder.add_unbounded(1, 0.0)
    chi2 = builder.add_unbounded(1, 0.0)

    fixed = [parameter for parameter in model.parameters.values() if not parameter.free]
    whole = replace(
        model,
        parameters={parameter.name: parameter for parameter in (*builder.free, *fixed)},
        components=tuple(builder.components),
        regions=tuple(regions),
        line_rule="all",
        redshift=model.reference_z,
    )
    pool = Populations(
        record_array(POPULATION, builder.populations),
        record_array(ION, builder.ions),
        record_array(SLOT, builder.slots),
    )
    spectra = [distinct.index(region.spectrum) for region in regions]
    interloper_rows = len(model.components) - sum(len(absorber.rows) for absorber in absorbers)
    marginal = MarginalModel(
        Likelihood(whole), absorbers, pool, len(named), len(kept), spectra, noise, detected, chi2, interloper_rows
    )
    _centre_columns(marginal, written, assumptions)
    return marginal
