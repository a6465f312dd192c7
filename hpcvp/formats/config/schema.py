"""The keys of a config. docs/config.md describes each."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from hpcvp.formats.capacity import MAX_COMPONENTS, MAX_REGIONS
from hpcvp.formats.spectra.options import SpectrumOptions
from hpcvp.settings import Settings


def _rising(pair: tuple[float, float]) -> tuple[float, float]:
    if not pair[0] < pair[1]:
        raise ValueError("should be [low, high], with low below high")
    return pair


def _not_a_flag(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("should be a number")
    return value


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


def _as_table(value: Any) -> Any:
    """A number is a free value, text is the name of a parameter, and `false` is none at all."""
    if value is False:
        return {"off": True}
    if isinstance(value, str) and not value[:1].isalpha():
        raise ValueError("should be a number without quotes, or a parameter's name, which starts with a letter")
    if isinstance(value, str):
        return {"name": value}
    if isinstance(value, dict | Value):
        return value
    if isinstance(value, int | float) and value is not True:
        return {"value": value}
    raise ValueError("should be a number, a parameter's name, or a table such as { value = 1.0, fixed = true }")


def _lower_case(value: Any) -> Any:
    return value.lower() if isinstance(value, str) else value


Number = Annotated[float, Field(gt=-1e100, lt=1e100), BeforeValidator(_not_a_flag)]
Positive = Annotated[Number, Field(gt=0)]
NotNegative = Annotated[Number, Field(ge=0)]
Width = Annotated[Number, Field(gt=0, lt=1e4)]
Range = Annotated[tuple[Number, Number], AfterValidator(_rising)]
PositiveRange = Annotated[tuple[Positive, Positive], AfterValidator(_rising)]
Ranges = Annotated[
    list[Range], BeforeValidator(lambda v: [v] if isinstance(v, list) and v and not isinstance(v[0], list) else v)
]
Texts = Annotated[list[str], BeforeValidator(_as_list)]
Mode = Annotated[Literal["turbulent", "thermal", "both"], BeforeValidator(_lower_case)]


class Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _keys_in_any_case(cls, table: Any) -> Any:
        if not isinstance(table, dict):
            return table
        # Two spellings of one key stay apart, so that one of them is refused as unknown.
        lowered = {key.lower(): value for key, value in table.items()}
        return lowered if len(lowered) == len(table) else table


class Value(Table):
    value: Number | None = None
    name: str | None = None
    fixed: bool | None = None
    limits: Range | None = None
    gaussian: tuple[Number, Positive] | None = None  # mean, standard deviation
    off: bool = False


class Density(Value):
    minus: Texts = Field(default_factory=list)
    scaled_by: tuple[str, str] | None = None
    constant: bool = True  # false: this ion's lines do not move with Δα/α or Δμ/μ


Given = Annotated[Value, BeforeValidator(_as_table)]
GivenDensity = Annotated[Density, BeforeValidator(_as_table)]


class Resolution(Table):
    fwhm_kms: Width | None = None
    sigma_kms: Width | None = None
    resolving_power: Annotated[Number, Field(gt=30)] | None = None
    profile_file: str | None = None
    profile_weights: list[Number] | None = None
    profile_steps_per_pixel: Annotated[Number, Field(ge=0.01, le=1000)] | None = None
    profile_column: int | str | None = None

    @model_validator(mode="after")
    def _at_most_one(self) -> Self:
        tabulated = [self.profile_file, self.profile_weights]
        if sum(given is not None for given in (self.fwhm_kms, self.sigma_kms, self.resolving_power, *tabulated)) > 1:
            raise ValueError("give only one of fwhm_kms, sigma_kms, resolving_power, profile_file and profile_weights")
        if self.profile_file is None and (self.profile_weights is None) != (self.profile_steps_per_pixel is None):
            raise ValueError("a tabulated profile and profile_steps_per_pixel go together")
        if self.profile_file is None and self.profile_column is not None:
            raise ValueError("profile_column goes with profile_file")
        return self


class Nuisances(Table):
    """Given for a region, for a spectrum or at the top; the nearest wins."""

    continuum: Given | None = None
    slope: Given | None = None
    zero: Given | None = None
    shift_kms: Given | None = None
    masks_a: Ranges = Field(default_factory=list)


class SpectrumTable(SpectrumOptions, Resolution, Nuisances):
    file: str | None = None
    name: str | None = None
    wavelength_a: Range | None = None  # only this part is used for `transitions`


class RegionTable(Resolution, Nuisances):
    transition: str | None = None
    wavelength_a: Range | None = None
    velocity_kms: Range | None = None
    spectrum: str | None = None
    name: str | None = None
    masks_kms: Ranges = Field(default_factory=list)
    pivot_a: Positive | None = None

    @model_validator(mode="after")
    def _one_extent(self) -> Self:
        if (self.transition is None) == (self.wavelength_a is None):
            raise ValueError("give either transition or wavelength_a")
        if self.wavelength_a and (self.velocity_kms or self.masks_kms):
            raise ValueError("velocity_kms and masks_kms need a transition; with wavelength_a use masks_a")
        return self


class ComponentTable(Table):
    name: str | None = None
    z: Given | None = None
    v_kms: Given | None = None
    b_kms: Given
    log_n: dict[str, GivenDensity] = Field(min_length=1)
    broadening: Mode | None = None
    temperature_k: NotNegative | None = None
    b_turb_kms: NotNegative | None = None
    thermal_fraction: Given | None = None
    reference_mass_u: Positive | None = None
    b_floor_kms: NotNegative = 0.0
    dalpha_ppm: Given | None = None
    dmu_ppm: Given | None = None
    region: int | str | None = None
    keep: bool | None = None  # None: if it has limits or a broadening of its own

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if (self.z is None) == (self.v_kms is None):
            raise ValueError("give either z or v_kms")
        known = [given for given in (self.temperature_k, self.b_turb_kms, self.thermal_fraction) if given is not None]
        if len(known) > 1 or (known and self.broadening not in (None, "both")):
            raise ValueError('give only one of temperature_k, b_turb_kms and thermal_fraction, with broadening "both"')
        return self


class InterloperTable(Table):
    name: str | None = None
    ion: str | None = None
    transition: str | None = None
    wavelength_a: Positive | None = None
    z: Given | None = None
    b_kms: Given
    log_n: Given
    region: int | str | None = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if (self.z is None) == (self.wavelength_a is None):
            raise ValueError("give either z or wavelength_a")
        if self.ion and self.transition:
            raise ValueError("give either ion or transition")
        return self


class PriorsTable(Table):
    log_n: Range | None = None
    b_kms: PositiveRange | None = None
    forest_b_kms: PositiveRange | None = None
    velocity_kms: Positive | None = None
    constant_ppm: Range | None = None
    zero: Range | None = None


class SimulationTable(Table):
    snr: Positive
    seed: int = Field(default=0, ge=0, lt=2**63)
    pixel_kms: Width | None = None


class Shared(Table):
    """What both kinds of config hold."""

    name: str | None = None
    redshift: Annotated[Number, Field(gt=-1, lt=100)] | None = None
    atom: str | None = None
    line_rule: Literal["all", "vpfit"] | None = None
    everywhere_nf: Positive | None = None
    lyman_limit_log_n: Number | None = None
    error_scale: Positive | None = None
    allow_overlap: bool = False
    warnings: Texts = Field(default_factory=list)
    parameters: dict[str, Given] = Field(default_factory=dict)
    priors: PriorsTable = Field(default_factory=PriorsTable)
    sampler: Settings | None = None
    simulation: SimulationTable | None = None


class Config(Shared, Nuisances):
    spectrum: Annotated[list[SpectrumTable], BeforeValidator(_as_list)] = Field(min_length=1, max_length=MAX_REGIONS)
    transitions: Texts = Field(default_factory=list, max_length=MAX_REGIONS)
    velocity_kms: Range | None = None
    masks_kms: Ranges = Field(default_factory=list)
    broadening: Mode | None = None
    dalpha_ppm: Given | None = None
    dmu_ppm: Given | None = None
    region: Annotated[list[RegionTable], BeforeValidator(_as_list)] = Field([], max_length=MAX_REGIONS)
    component: Annotated[list[ComponentTable], BeforeValidator(_as_list)] = Field([], max_length=MAX_COMPONENTS)
    interloper: Annotated[list[InterloperTable], BeforeValidator(_as_list)] = Field([], max_length=MAX_COMPONENTS)


class VpfitConfig(Shared):
    vpfit: str
    setup: str | None = None
    spectrum: SpectrumOptions | None = None  # for every spectrum that the model names
    masks_a: Ranges = Field(default_factory=list)
