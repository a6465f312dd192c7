"""Clouds as plain numbers, the model that they make, and its best fit."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import log

from hpcvp.absorber.fitting.levenberg_marquardt import minimise
from hpcvp.absorber.kernel.likelihood import Likelihood
from hpcvp.absorber.model.atomic_data import C_KMS
from hpcvp.absorber.model.components import Broadening, Component, Kind, Model, Parameter, Region, constant_kind
from hpcvp.absorber.model.default_limits import Limits
from hpcvp.absorber.model.spectrum import FWHM_PER_SIGMA, GaussianProfile
from hpcvp.arrays import Floats
from hpcvp.first_model.candidates import Candidate, in_use
from hpcvp.first_model.request import Range
from hpcvp.first_model.screening import Selection
from hpcvp.formats.parameters import plain

CONTINUUM_SD, ZERO_SD = 0.02, 0.01
SLOPE_SD = 30.0  # 1% in 100 km/s
SHIFT_SD_KMS = 1.0  # of a spectrum against the first, as from the quasar's place in the slit
CHARGED_IONS = 3  # of a cloud, in the criterion: trace ions must not price out the clouds that strong lines need
BLACK = 0.03  # a core this dark shows the zero level
OF_CLOUDS = (Kind.Z, Kind.B, Kind.LOG_N, Kind.THERMAL_FRACTION)


@dataclass(frozen=True)
class Cloud:
    v_kms: float
    b_kms: float  # of the first ion
    log_n: Mapping[str, float]
    thermal_fraction: float = 0.3


@dataclass(frozen=True)
class Residuals:
    velocity_kms: Floats
    sigmas: Floats  # (data - model)/error
    error: Floats
    model: Floats


@dataclass(frozen=True)
class Draft:
    """A fitted model."""

    clouds: tuple[Cloud, ...]
    others: Mapping[str, float]  # the constant, the levels and the shifts, by name
    likelihood: Likelihood
    x: Floats
    chi2: float

    @property
    def misfit(self) -> float:
        """χ² per degree of freedom, or 1 if that is less."""
        return max(self.chi2 / self.likelihood.degrees_of_freedom, 1.0)

    @property
    def criterion(self) -> float:
        """The Bayesian information criterion, with a χ² above one per pixel taken as further noise."""
        pixels = self.likelihood.pixel_count
        chi2 = self.chi2
        uncharged = sum(max(len(cloud.log_n) - CHARGED_IONS, 0) for cloud in self.clouds)
        fit = chi2 if chi2 < pixels else pixels * (1 + log(chi2 / pixels))
        return fit + (len(self.x) - uncharged) * log(pixels)

    def residuals(self, candidates: Sequence[Candidate]) -> dict[Candidate, Residuals]:
        found = {}
        for candidate, p, flux in zip(candidates, self.likelihood.pixels, self.likelihood.fluxes(self.x), strict=True):
            error = p.error[p.good]
            model = flux[p.good]
            velocity = candidate.velocities_kms(p.wavelength_a[p.good])
            found[candidate] = Residuals(velocity, (p.flux[p.good] - model) / error, error, model)
        return found


class Fitter:
    """Fits clouds to the transitions that are in use when it is made."""

    def __init__(self, selection: Selection) -> None:
        self.request = selection.request
        self.span_kms = selection.span_kms
        self.candidates = in_use(selection.candidates)
        strongest_first = sorted(self.candidates, key=lambda candidate: -candidate.strength)
        self.ions = list(dict.fromkeys(candidate.ion for candidate in strongest_first))
        self.constant = constant_kind(self.ions[0])
        # Ions of one mass cannot tell thermal from turbulent widths.
        masses = {self.request.atomic.mass_u(ion) for ion in self.ions}
        self.broadening = self.request.broadening if len(masses) > 1 else None
        self.observations = [o for o in self.request.observations if any(c.observation is o for c in self.candidates)]
        self.element_kms = min(observation.element_kms for observation in self.observations)
        cores = (candidate.pixels(self.request, self.span_kms)[1] < BLACK for candidate in self.candidates)
        self.is_saturated = any(core.sum() >= 3 for core in cores)

    def model(self, clouds: Sequence[Cloud], others: Mapping[str, float], shifts: bool = False) -> Model:
        request = self.request
        parameters = {}

        def free(name: str, kind: Kind, value: float, sd: float = 0.0, limits: Sequence[float] = ()) -> str:
            lower, upper = limits or Limits().of(kind, value)
            start = min(max(others.get(name, value), lower), upper)
            parameters[name] = Parameter(name, kind, start, lower, upper, gaussian=(value, sd) if sd else None)
            return name

        constant = free(self.constant.value, self.constant, 0.0)
        components = []
        mass_u = request.atomic.mass_u(self.ions[0])
        z_limits = [self._z(v) for v in self.span_kms]
        for k, cloud in enumerate(clouds, 1):
            z = free(f"z_{k}", Kind.Z, self._z(cloud.v_kms), limits=z_limits)
            b = free(f"b_kms_{k}", Kind.B, cloud.b_kms, limits=(Limits.b_min_kms, Limits.b_max_kms))
            tie = Broadening(mass_u, "b_turb_kms") if self.broadening == "thermal" else None
            if self.broadening == "both":
                fraction = free(f"thermal_fraction_{k}", Kind.THERMAL_FRACTION, cloud.thermal_fraction)
                tie = Broadening(mass_u, "thermal_fraction", thermal_fraction=fraction)
            for ion in self.ions:
                log_n = free(f"log_n_{plain(ion)}_{k}", Kind.LOG_N, cloud.log_n[ion])
                components.append(Component(ion, log_n, z, b, tie, constant))
        offsets = {o: free(f"shift_{k}", Kind.SHIFT, 0.0, SHIFT_SD_KMS) for k, o in enumerate(self.observations) if k}
        regions = []
        for c in self.candidates:
            tag = f"{plain(c.name)}_{request.observations.index(c.observation)}"
            shift = offsets.get(c.observation)
            if shifts:
                shift = free(f"own_shift_{tag}", Kind.SHIFT, parameters[shift].value if shift else 0.0)
            regions.append(
                Region(
                    c.observation.spectrum,
                    *c.wavelengths_a(*self.span_kms),
                    GaussianProfile(c.observation.fwhm_kms / FWHM_PER_SIGMA),
                    c.name,
                    self._masks_a(c),
                    continuum=free(f"continuum_{tag}", Kind.CONTINUUM, 1.0, CONTINUUM_SD),
                    slope=free(f"slope_{tag}", Kind.SLOPE, 0.0, SLOPE_SD),
                    zero=free(f"zero_{tag}", Kind.ZERO, 0.0, ZERO_SD) if self.is_saturated else None,
                    shift=shift,
                    spectrum_name=c.observation.name,
                )
            )
        if shifts:
            parameters = {name: parameter for name, parameter in parameters.items() if name not in offsets.values()}
        return Model(parameters, tuple(components), tuple(regions), request.atomic, request.where, request.z)

    def fit(self, clouds: Sequence[Cloud], others: Mapping[str, float], iterations: int) -> Draft:
        likelihood = Likelihood(self.model(clouds, others))
        x = minimise(likelihood, likelihood.start, iterations)
        values = dict(zip(likelihood.model.parameters, likelihood.coordinates.to_users(x).tolist(), strict=True))
        fitted = self.clouds_in(values)
        others = {
            name: value for name, value in values.items() if likelihood.model.parameters[name].kind not in OF_CLOUDS
        }
        return Draft(fitted, others, likelihood, x, likelihood.chi2(x))

    def clouds_in(self, values: Mapping[str, float]) -> tuple[Cloud, ...]:
        """From parameters named as a config names them."""
        count = sum(name.startswith("z_") for name in values)
        return tuple(
            Cloud(
                C_KMS * (values[f"z_{k}"] - self.request.z) / (1 + self.request.z),
                values[f"b_kms_{k}"],
                {ion: values[f"log_n_{plain(ion)}_{k}"] for ion in self.ions},
                values.get(f"thermal_fraction_{k}", 0.0),
            )
            for k in range(1, count + 1)
        )

    def _masks_a(self, candidate: Candidate) -> tuple[Range, ...]:
        """As in a config, a mask holds for its whole spectrum, and so for a transition that falls beside its own."""
        beside = [other for other in self.candidates if other.observation is candidate.observation]
        lo_a, hi_a = candidate.wavelengths_a(*self.span_kms)
        masks = dict.fromkeys(mask for other in beside for mask in other.masks_a(self.request))
        return tuple(mask for mask in masks if mask[0] < hi_a and mask[1] > lo_a)

    def _z(self, v_kms: float) -> float:
        return self.request.z + (1 + self.request.z) * v_kms / C_KMS
