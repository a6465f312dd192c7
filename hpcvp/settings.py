"""Sampler settings, as a config's `[sampler]` table, the command line and the API all give them."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

MAX_CHAINS = 4096

Method = Literal["auto", "mtm", "metropolis"]


class Settings(BaseModel):
    """How to sample. A run can be resumed with another `target_ess`, `max_time` or `ranks_per_chain`."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    method: Method = "auto"
    seed: int = Field(default=0, ge=0, lt=2**63)
    chains: int | None = Field(default=None, ge=2, le=MAX_CHAINS)  # None: 4, or one for each group of ranks
    target_ess: int = Field(default=400, ge=100, le=1_000_000)
    max_time: float | None = Field(default=None, gt=0)  # seconds, summed over all resumptions
    ranks_per_chain: int = Field(default=1, ge=1)
    tries: int | None = Field(default=None, ge=1, le=1024)  # mtm: k; None: 3, or 8 from 100 parameters up
    stages: int = Field(default=6, ge=2, le=20)  # mtm: the last is the result
    step_fraction: float = Field(default=0.02, gt=0, le=1)  # metropolis: step as a share of each range
