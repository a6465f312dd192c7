"""What a user can say about a spectrum's file, in a config's `[spectrum]` table or as keywords."""

from collections.abc import Mapping
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from hpcvp.errors import InputError
from hpcvp.formats.text import suggestion

# Ends messages whose fix is one of these options.
IN_CONFIG = "(These keys go in a config's [spectrum] table; a config can point at a VPFIT model.)"


class SpectrumOptions(BaseModel):
    """A column is given by its name or its number from 1; the rows of a FITS image count as columns."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    medium: Literal["vacuum", "air"] | None = None
    wavelength_unit: str | None = None
    wavelength_column: int | str | None = None
    flux_column: int | str | None = None
    error_column: int | str | None = None
    continuum_column: int | str | None = None  # "none": there is none to divide by
    mask_column: int | str | None = None  # "none": use no mask or quality flag
    mask_marks: Literal["bad", "good"] | None = None  # the pixels in which the mask is true or non-zero
    error_kind: Literal["sigma", "variance", "inverse_variance"] | None = None
    error_file: str | None = Field(default=None, min_length=1)
    extension: int | str | None = None  # of a FITS file; the primary is 0
    row: int | None = Field(default=None, ge=1)  # of a file with several segments, orders or spectra
    normalised: bool = False  # take the flux as it stands, whatever its level
    running_continuum_kms: float | None = Field(default=None, ge=100)

    @field_validator("medium", "error_kind", "mask_marks", mode="before")
    @classmethod
    def _any_case(cls, value: Any) -> Any:
        return value.lower() if isinstance(value, str) else value


def checked_options(options: Mapping[str, object], where: object) -> SpectrumOptions:
    try:
        return SpectrumOptions.model_validate(options)
    except ValidationError as error:
        problem = error.errors()[0]
        key = str(problem["loc"][0])
        if problem["type"] == "extra_forbidden":
            raise InputError(
                f"{where}: unknown option {key!r}.{suggestion(key, SpectrumOptions.model_fields)}"
            ) from None
        raise InputError(f"{where}: {key}: {problem['msg']}.") from None
