"""Which column of a file is which."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from hpcvp.arrays import Floats
from hpcvp.errors import InputError
from hpcvp.formats.spectra.options import IN_CONFIG, SpectrumOptions

Medium = Literal["vacuum", "air"]

_FLUX = "(?:flux|fl|f|spec|spectrum|data)"
_NORMAL = "(?:n|norm|normed|normali[sz]ed)"
_ERROR = "(?:e|d|er|err|errs|error|errors|sig|sigma|noise|unc|uncertainty|std|stddev)"
_SUFFIX = "(?:air|vac|vacuum|obs|a|aa|ang|angstroms?|å|nm|um|microns?)"
# Headings in lower case, without blanks or underscores.
_ROLES = {
    "wavelength": f"(?:air|vac|vacuum|obs|log|log10)?(?:w|wa|wl|wv|wav|wave|wavelength|lam|lambda|λ){_SUFFIX}{{0,2}}",
    "flux": f"{_NORMAL}?{_FLUX}{_NORMAL}?",
    "fluctuation": f"{_NORMAL}?(?:expected)?fluctuation",
    "error": f"{_NORMAL}?(?:{_FLUX}?{_NORMAL}?{_ERROR}|{_ERROR}{_NORMAL}?{_FLUX}){_NORMAL}?",
    "variance": f"{_FLUX}?(?:var|variance)",
    "inverse_variance": f"{_FLUX}?(?:ivar|invvar|inversevariance)",
    "continuum": "co|cont|conti|continuum",
    "quality": "qual|quality",
    "status": "status",
}


def squeezed(heading: str) -> str:
    return re.sub(r"[(\[].*|[\s_.-]", "", heading.lower())


def role_of(heading: str) -> str | None:
    return next((role for role, pattern in _ROLES.items() if re.fullmatch(pattern, squeezed(heading))), None)


@dataclass
class Column:
    number: int  # from 1; 0 for an axis that a header describes
    name: str  # empty in a file of bare columns
    read: Callable[[], Floats]  # columns that are not used need not be numbers
    unit: str = ""
    medium: Medium | None = None
    role: str | None = None
    is_logarithm: bool = False  # in the file; `read` undoes it

    @property
    def is_normalised(self) -> bool:
        return "norm" in self.name.lower() or squeezed(self.name) == "nflux"

    def __str__(self) -> str:
        return repr(self.name) if self.name else f"column {self.number}"


@dataclass
class Container:
    """A file's columns, and what else it says."""

    kind: str
    columns: list[Column]
    notes: list[str] = field(default_factory=list)
    default_medium: Medium | None = "vacuum"  # where no column states it; None: the user must
    lines: Callable[[int], str] = lambda index: f"pixel {index + 1}"


@dataclass(frozen=True)
class Chosen:
    wavelength: Column
    flux: Column
    error: Column
    continuum: Column | None
    flagged: Callable[[], np.ndarray] | None  # pixels that the file marks as bad
    has_fluctuation: bool  # the mark of UVES_popler, whose flux is already divided by its continuum


def choose_columns(container: Container, options: SpectrumOptions, where: str) -> Chosen:
    columns = container.columns
    listing = ", ".join(f"{column.number} {column.name}".strip() for column in columns if column.number)

    def pick(key: str, *roles: str, prefer: Callable[[Column], bool] = lambda _: False) -> Column | None:
        asked = getattr(options, f"{key}_column")
        if asked is not None:
            matches = [c for c in columns if asked == c.number or (c.name and squeezed(str(asked)) == squeezed(c.name))]
            if not matches:
                raise InputError(f"{where}: {key}_column = {asked!r} is not one of its columns: {listing}.")
            return matches[0]
        for role in roles:
            matches = [c for c in columns if c.role == role and c not in taken]
            matches = [c for c in matches if prefer(c)] or matches
            if len(matches) > 1:
                raise InputError(
                    f"{where}: both {matches[0]} and {matches[1]} could be the {key}. Set {key}_column. {IN_CONFIG}"
                )
            if matches:
                return matches[0]
        return None

    def need(key: str, *roles: str, prefer: Callable[[Column], bool] = lambda _: False) -> Column:
        column = pick(key, *roles, prefer=prefer)
        if column is None or column in taken:
            fix = "error_column or error_file" if key == "error" else f"{key}_column"
            raise InputError(f"{where}: cannot tell which is the {key} among: {listing}. Set {fix}. {IN_CONFIG}")
        taken.append(column)
        return column

    taken: list[Column] = []
    wavelength = need("wavelength", "wavelength", prefer=lambda column: column.medium != "air")
    flux = need("flux", "flux", prefer=lambda column: column.is_normalised)
    error = need(
        "error",
        *("fluctuation", "error", "variance", "inverse_variance"),
        prefer=lambda column: column.is_normalised == flux.is_normalised,
    )
    other_flux = next((c for c in columns if c.role == "flux" and c.is_normalised != flux.is_normalised), None)
    if other_flux and error.is_normalised != flux.is_normalised and options.error_column is None:
        raise InputError(
            f"{where}: {error} could be the error of {flux} or of {other_flux}. "
            f"Set flux_column to the one that it belongs to, and error_column. {IN_CONFIG}"
        )
    if wavelength.medium is None and any(c.medium == "air" for c in columns):
        wavelength.medium = "vacuum"  # it has a twin in air, as in ESPRESSO's tables
    skip = options.continuum_column == "none" or (
        options.continuum_column is None and (options.normalised or flux.is_normalised)
    )
    continuum = None if skip else pick("continuum", "continuum")
    used = [f"{key} from {column}" for key, column in (("flux", flux), ("1σ error", error)) if column.number]
    container.notes.insert(0, f"Read as {container.kind}" + (f": {', '.join(used)}." if used else "."))
    flags = [column for column in columns if column.role in ("quality", "status")]
    container.notes += [f"Pixels that {column} flags are left out." for column in flags]
    container.notes += [
        f"{column} is not used; give bad pixels an error of 0." for column in columns if "mask" in column.name.lower()
    ]

    def flagged() -> np.ndarray:
        return np.any([column.read() != (column.role == "status") for column in flags], axis=0)

    has_fluctuation = any(column.role == "fluctuation" for column in columns)
    return Chosen(wavelength, flux, error, continuum, flagged if flags else None, has_fluctuation)


def named_column(number: int, name: str, read: Callable[[], Floats], unit: str = "") -> Column:
    """A column whose heading says what it holds, and perhaps its unit and medium: `wave_air_nm`, `lambda (vac, Å)`."""
    column = Column(number, name, read, unit, role=role_of(name))
    if column.role == "wavelength":
        text = f"{name} {unit}".lower()
        column.medium = "air" if "air" in text else "vacuum" if "vac" in text else None
        column.unit = re.sub(r"(?i)\b(in|air|vacuum|vac|observed|obs)\b|,", "", unit).strip()
        suffix = re.search(r"(?<![a-z])(a|aa|ang|å)(?![a-z])|nm|um(?<!vacuum)|micron|angstrom", name.lower())
        column.unit = column.unit or (suffix[0] if suffix else "")
        if squeezed(name).startswith("log"):
            column.read, column.is_logarithm = lambda: 10 ** read().astype(float), True
    return column
