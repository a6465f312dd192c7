"""A config with an `[orbit]` table, in and out. docs/any-model.md describes its keys."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any, Literal

import tomli_w
from pydantic import Field, ValidationError

from hpcvp.errors import InputError
from hpcvp.exoplanet.orbit import MOST_ECCENTRICITY, NAMES, Campaign, Orbit
from hpcvp.formats.config.schema import NotNegative, Number, Positive, Range, Table
from hpcvp.formats.text import PathLike, write_text
from hpcvp.formats.toml_file import Locator, input_error, read_toml
from hpcvp.formats.velocities import MOST_OBSERVATIONS, read_velocities
from hpcvp.settings import Settings

ALLOWED = {"jitter_ms": (0, 1e9), "amplitude_ms": (0, 1e9), "eccentricity": (0, 0.999), "period_days": (1e-6, 1e9)}


class OrbitTable(Table):
    file: str | None = None
    velocity_unit: Literal["m/s", "km/s", "cm/s"] | None = None
    systemic_ms: Number | None = None
    jitter_ms: NotNegative | None = None
    amplitude_ms: NotNegative | None = None
    periastron_rad: Annotated[Number, Field(ge=-6.3, le=6.3)] | None = None  # refuses most angles in degrees
    eccentricity: Annotated[NotNegative, Field(le=MOST_ECCENTRICITY)] | None = None
    period_days: Positive | None = None
    phase: Annotated[Number, Field(ge=-1, le=1)] | None = None


class PriorsTable(Table):
    systemic_ms: Range | None = None
    jitter_ms: Range | None = None
    amplitude_ms: Range | None = None
    eccentricity: Range | None = None
    period_days: Range | None = None


class CampaignTable(Table):
    observations: int = Field(default=Campaign.observations, gt=len(NAMES), le=MOST_OBSERVATIONS)
    span_days: Annotated[Number, Field(ge=0.01)] = Campaign.span_days
    error_ms: Annotated[Number, Field(ge=1e-4)] | None = None
    seed: int = Field(default=0, ge=0)


class OrbitConfig(Table):
    name: str | None = None
    orbit: OrbitTable
    priors: PriorsTable = PriorsTable()
    simulation: CampaignTable | None = None
    sampler: Settings = Settings()


def is_orbit_config(path: PathLike) -> bool:
    return Path(path).suffix.lower() == ".toml" and "orbit" in read_toml(path)


def read_orbit(path: PathLike) -> Orbit:
    try:
        config = OrbitConfig.model_validate(read_toml(path))
    except ValidationError as error:
        raise input_error(error, path, OrbitConfig) from None
    where = Locator(path)
    table = config.orbit
    values = table.model_dump(include=set(NAMES), exclude_none=True)
    limits = config.priors.model_dump(exclude_none=True)
    if missing := [name for name in NAMES if name not in values and (values or not table.file)]:
        raise InputError(
            f"{where('orbit')}: [orbit] lacks {', '.join(missing)}. Give all seven values, or a `file` and none."
        )
    for name, (low, high) in limits.items():
        least, most = ALLOWED.get(name, (-1e9, 1e9))
        if low < least or high > most:
            raise InputError(f"{where('priors', name)}: the limits of {name} must lie from {least:g} to {most:g}.")
    data = read_velocities(Path(path).parent / table.file, table.velocity_unit) if table.file else None
    campaign = Campaign(**config.simulation.model_dump()) if config.simulation else None
    sampler = config.sampler.model_dump(exclude_unset=True)
    return Orbit(config.name or Path(path).stem, values, limits, data, campaign, sampler)


def write_orbit(orbit: Orbit, path: PathLike, data_file: str) -> None:
    tables: dict[str, Any] = {"orbit": {"file": data_file, **orbit.values}, "priors": dict(orbit.limits)}
    if orbit.simulation:
        tables["simulation"] = {key: value for key, value in asdict(orbit.simulation).items() if value is not None}
    tables["sampler"] = dict(orbit.sampler)
    write_text(path, tomli_w.dumps({"name": orbit.name} | {key: table for key, table in tables.items() if table}))
