"""Sampler settings, as a config's `[sampler]` table, the command line and the API all give them."""

from collections.abc import Mapping
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from hpcvp.errors import InputError

MAX_CHAINS = 4096
MARGINALISED = "marginalised model (its priors, or the clouds that are kept)"  # a key of such a run's identity

Method = Literal["auto", "mtm", "metropolis"]


class Settings(BaseModel):
    """How to sample. A run can be resumed with another `target_ess`, `max_time` or `ranks_per_chain`."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    method: Method = "auto"
    marginalise: bool | None = None  # False: as written; None: where a constant is free and the method is auto
    seed: int = Field(default=0, ge=0, lt=2**63)
    chains: int | None = Field(default=None, ge=2, le=MAX_CHAINS)  # None: 4, or one for each group of ranks
    target_ess: int = Field(default=400, ge=100, le=1_000_000)
    max_time: float | None = Field(default=None, gt=0)  # seconds, summed over all resumptions
    ranks_per_chain: int = Field(default=1, ge=1)
    tries: int | None = Field(default=None, ge=1, le=1024)  # mtm: k; None: 3, or 8 from 100 parameters up
    stages: int = Field(default=6, ge=2, le=20)  # mtm: the last is the result
    step_fraction: float = Field(default=0.02, gt=0, le=1)  # metropolis: step as a share of each range

    @model_validator(mode="before")
    @classmethod
    def _read_as_written(cls, given: Any) -> Any:
        """`as_written = true` is how users say `marginalise = false`. `as_written = false` leaves the default."""
        if not isinstance(given, Mapping) or "as_written" not in given:
            return given
        fields = dict(given)
        as_written = fields.pop("as_written")
        if not isinstance(as_written, bool):
            raise ValueError(f"as_written = {as_written!r}: give true or false")
        if as_written and fields.get("marginalise"):
            raise ValueError("as-written and marginalise contradict each other. Drop one")
        if as_written:
            fields["marginalise"] = False
        return fields


def merged_settings(*layers: Mapping[str, Any]) -> Settings:
    """Later layers win; None means not given."""
    merged: dict[str, Any] = {}
    try:
        for layer in layers:
            given = {key: value for key, value in layer.items() if value is not None}
            merged |= Settings(**given).model_dump(exclude_unset=True)
    except ValidationError as error:
        first = error.errors()[0]
        if not first["loc"]:
            raise InputError(f"{first['ctx']['error']}.") from error
        raise InputError(f"{str(first['loc'][0]).replace('_', '-')} = {first['input']!r}: {first['msg']}.") from error
    return Settings(**merged)
