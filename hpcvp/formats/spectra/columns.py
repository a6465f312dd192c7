"""Which column of a file is which."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal

from hpcvp.arrays import Flags, Floats, Ints
from hpcvp.errors import InputError
from hpcvp.formats.spectra.options import IN_CONFIG, SpectrumOptions

Medium = Literal["vacuum", "air"]

_FLUX = "(?:flux|flam|fl|fx|f|spec|spectrum|data)"
_NORMAL = "(?:n|norm|normed|normali[sz]ed)"
_ERROR = "(?:e|d|er|err|errs|error|errors|sig|sigma|noise|unc|uncert|uncertainty|std|stddev)"
_WAVELENGTH = "(?:w|wa|wl|wv|wav|awav|wave|wavelength|lam|lambda|λ)"
_SUFFIX = "(?:air|vac|vacuum|obs|a|aa|ang|angstroms?|å|nm|um|microns?)"
# Headings in lower case, without blanks or underscores.
_ROLES = {
    "wavelength": f"(?:air|vac|vacuum|obs|log|log10)?{_WAVELENGTH}{_SUFFIX}{{0,2}}",
    "flux": f"{_NORMAL}?{_FLUX}{_NORMAL}?",
    "other_flux": "fluxreduced",  # ESO's phase 3; used where there is no other
    "fluctuation": f"{_NORMAL}?(?:exp|expected)?(?:fluc|fluct|fluctuation)",
    "error": f"{_NORMAL}?(?:{_FLUX}?{_NORMAL}?{_ERROR}|{_ERROR}{_NORMAL}?{_FLUX}){_NORMAL}?",
    "variance": f"{_FLUX}?(?:var|variance)",
    "inverse_variance": f"{_FLUX}?(?:ivar|invvar|inversevariance)",
    "continuum": "co|cont|conti|continuum",
    "marks_bad": "qual|quality|dq|bpm|andmask|masked|(?:is)?bad(?:pix|pixels?)?(?:mask)?",
    "marks_good": "dqwgt|gpm|(?:is)?(?:good|valid)(?:pix|pixels?)?(?:mask)?",
    "status": "status",
    "mask": "(?:pix|pixel|flux|spec|data|bit|qual|quality|dq)?(?:mask|flag)s?",  # in either sense
}
ERROR_ROLES = ("fluctuation", "error", "variance", "inverse_variance")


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
    is_guess: bool = False  # its role is taken from its place, which conventions disagree on

    @property
    def is_normalised(self) -> bool:
        return "norm" in self.name.lower() or squeezed(self.name) == "nflux"

    def __str__(self) -> str:
        return repr(self.name) if self.name else f"column {self.number}"


@dataclass(frozen=True)
class Flagging:
    """Bad pixels, by a rule that the file's format fixes."""

    source: str
    read: Callable[[], Flags]


@dataclass
class Container:
    """A file's columns, and what else it says."""

    kind: str
    columns: list[Column]
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    default_medium: Medium | None = "vacuum"  # where no column states it; None: the user must
    lines: Callable[[int], str] = lambda index: f"pixel {index + 1}"
    flagging: Flagging | None = None
    row_of_pixel: Ints | None = None  # from 1, where the file has a row for each segment or order
    says_normalised: bool = False  # that the flux has been divided by the continuum that comes with it


@dataclass(frozen=True)
class Chosen:
    wavelength: Column
    flux: Column
    error: Column
    continuum: Column | None


def asked_column(columns: Sequence[Column], key: str, asked: int | str, where: str) -> Column:
    for column in columns:
        if asked == column.number or (column.name and squeezed(str(asked)) == squeezed(column.name)):
            return column
    raise InputError(f"{where}: {key}_column = {asked!r} is not one of its columns: {_listing(columns)}.")


def choose_columns(container: Container, options: SpectrumOptions, where: str) -> Chosen:
    columns = container.columns
    taken: list[Column] = []

    def pick(key: str, *roles: str, prefer: Callable[[Column], bool] = lambda _: False) -> Column | None:
        asked = getattr(options, f"{key}_column")
        if asked is not None:
            matches = [asked_column(columns, key, asked, where)]
        else:
            by_role = ([c for c in columns if c.role == role and c not in taken] for role in roles)
            matches = next(filter(None, by_role), [])
            matches = [c for c in matches if prefer(c)] or matches
        if len(matches) > 1:
            raise InputError(
                f"{where}: both {matches[0]} and {matches[1]} could be the {key}. Set {key}_column. {IN_CONFIG}"
            )
        if not matches or matches[0] in taken:
            return None
        taken.append(matches[0])
        return matches[0]

    wavelength = pick("wavelength", "wavelength", prefer=lambda column: column.medium != "air")
    flux = pick("flux", "flux", "other_flux", prefer=lambda column: column.is_normalised)
    if flux and flux.role != "flux":
        _adopt_errors_of(flux, columns)
    is_normalised = bool(flux and flux.is_normalised)
    error = pick("error", *ERROR_ROLES, prefer=lambda column: column.is_normalised == is_normalised)
    if wavelength is None or flux is None or error is None:
        missing = [key for key, found in (("wavelength", wavelength), ("flux", flux), ("error", error)) if not found]
        raise InputError(
            f"{where}: cannot tell which is the {' or the '.join(missing)} among: {_listing(columns)}. "
            f"Set {' and '.join(f'{key}_column' for key in missing)}, or add what is missing to the file. {IN_CONFIG}"
        )
    second_flux = next((c for c in columns if c.role == "flux" and c.is_normalised != flux.is_normalised), None)
    if second_flux and error.is_normalised != flux.is_normalised and options.error_column is None:
        raise InputError(
            f"{where}: {error} could be the error of {flux} or of {second_flux}. "
            f"Set flux_column to the one that it belongs to, and error_column. {IN_CONFIG}"
        )
    if wavelength.medium is None and any(c.medium == "air" and c.role == "wavelength" for c in columns):
        wavelength.medium = "vacuum"  # it has a twin in air, as in ESPRESSO's tables
    skip = options.continuum_column == "none" or (
        options.continuum_column is None and (options.normalised or flux.is_normalised)
    )
    continuum = None if skip else pick("continuum", "continuum")
    sources = (("wavelengths", wavelength), ("flux", flux), ("1σ error", error))
    used = ", ".join(f"{key} from {column}" for key, column in sources if column.number)
    container.notes.insert(0, f"Read as {container.kind}: {used}.")
    return Chosen(wavelength, flux, error, continuum)


def _listing(columns: Sequence[Column]) -> str:
    return ", ".join(f"{column.number} {column.name[:40]}".strip() for column in columns[:60] if column.number)


def _adopt_errors_of(flux: Column, columns: Sequence[Column]) -> None:
    """A further kind of flux has errors of its own: ERR_REDUCED for FLUX_REDUCED, OPT_FLAM_SIG for OPT_FLAM."""
    name = squeezed(flux.name)
    roles = {f"{name}ivar": "inverse_variance", f"{name}var": "variance"}
    for word in ("err", "error", "sig"):
        roles |= dict.fromkeys((name + word, word + name, name.replace("flux", word)), "error")
    own = [column for column in columns if column is not flux and squeezed(column.name) in roles]
    if not flux.name or not own:
        return
    for column in columns:
        if column in own:
            column.role = roles[squeezed(column.name)]
        elif column.role in ERROR_ROLES:
            column.role = None


def follow_specutils(columns: Sequence[Column]) -> None:
    """Beside `uncertainty`, a `mask` is that of astropy and specutils, which is true where a pixel is bad."""
    by_name = {column.name.lower(): column for column in columns}
    if "uncertainty" in by_name and "mask" in by_name:
        by_name["mask"].role = "marks_bad"


def named_column(number: int, name: str, read: Callable[[], Floats], unit: str = "") -> Column:
    """A column whose heading says what it holds, and perhaps its unit and medium: `wave_air_nm`, `lambda (vac, Å)`."""
    column = Column(number, name, read, unit, role=role_of(name))
    if column.role != "wavelength" and (column.role or "wav" not in name.lower()):
        return column
    text = f"{name} {unit}".lower()
    column.medium = "air" if "air" in text or "awav" in text else "vacuum" if "vac" in text else None
    # An Å that was not saved as UTF-8 arrives as U+FFFD.
    column.unit = re.sub(r"(?i)\b(in|air|vacuum|vac|observed|obs)\b|,|\ufffd(?!\w)", "", unit).strip()
    suffix = re.search(r"(?<![a-z])(a|aa|ang|å)(?![a-z])|nm|um(?<!vacuum)|micron|angstrom", name.lower())
    if column.role == "wavelength":
        column.unit = column.unit or (suffix[0] if suffix else "")
        if squeezed(name).startswith("log"):
            column.read = lambda: 10 ** read().astype(float)
            column.is_logarithm = True
    return column
