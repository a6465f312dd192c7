"""vp_setup.dat: the keywords that change the model or its limits."""

import re
from dataclasses import dataclass, replace
from itertools import takewhile
from pathlib import Path

from hpcvp.absorber.model.default_limits import FOREST_IONS, Limits
from hpcvp.errors import InputError
from hpcvp.formats.text import number, read_lines

VPFIT_B_MIN_KMS = 0.05
_POSITIVE = ("daoaunit", "bvalmin", "bvalmax", "nsubmin", "nsubmax", "fcollallzn", "sigscalemult")
_NUMERIC = (*_POSITIVE, "novars", "cvalmin", "cvalmax", "zerolevels", "llscollim")


@dataclass(frozen=True)
class Setup:
    """The defaults are VPFIT's."""

    path: Path | None = None
    variables: int = 3
    constant_unit: float | None = None  # None: not stated, which VPFIT takes as 1
    last_ordinary_label: str = "z"
    b_min_kms: tuple[float, float] | None = None  # metals, forest lines
    b_max_kms: tuple[float, float] | None = None
    log_n_min: float | None = None
    log_n_max: float | None = None
    zero: tuple[float, float] | None = None
    subpixels: tuple[int, int] = (1, 11)
    everywhere_nf: float = 4.162e18
    error_scale: float = 1.0
    lyman_limit_log_n: float = 15.0

    def b_floor_kms(self, ion: str) -> float:
        return (self.b_min_kms or (VPFIT_B_MIN_KMS, VPFIT_B_MIN_KMS))[ion in FOREST_IONS]

    def limits(self) -> Limits:
        """Lower limits are taken as they stand. Upper ones guard an optimiser, so they can only tighten ours."""
        limits = Limits()
        lower, upper = limits.log_n
        lower = lower if self.log_n_min is None else self.log_n_min
        upper = upper if self.log_n_max is None else min(upper, self.log_n_max)
        limits = replace(limits, log_n=(lower, upper))
        if self.b_min_kms:
            limits = replace(limits, b_min_kms=self.b_min_kms[0], forest_b_min_kms=self.b_min_kms[1])
        if self.b_max_kms:
            limits = replace(limits, b_cap_kms=self.b_max_kms[0], forest_b_cap_kms=self.b_max_kms[1])
        if self.zero:
            limits = replace(limits, zero=(self.zero[0], min(self.zero[1], limits.zero[1])))
        return limits


def read_setup(path: Path) -> Setup:
    given: dict[str, list[float]] = {}
    last_label = Setup.last_ordinary_label
    for line, text in enumerate(read_lines(path), 1):
        keyword, *fields = re.findall(r"[^\s,;]+", text.partition("!")[0].lower()) or [""]
        where = f"{path}, line {line}"
        if keyword == "lastchtied":
            if not fields or not re.fullmatch("[a-z]", fields[0]):
                raise InputError(f"{where}: lastchtied needs one letter, as in 'lastchtied v'.")
            last_label = fields[0]
        elif keyword in _NUMERIC:
            if re.match(r"\s*\w+\s+[+-]?[0-9]+,[0-9]", text):
                raise InputError(f"{where}: write the value of {keyword} with a decimal point, not a comma.")
            values = [value for value in takewhile(lambda v: v is not None, map(number, fields)) if value is not None]
            if len(values) < (2 if keyword == "zerolevels" else 1):
                raise InputError(
                    f"{where}: {keyword} needs {'two numbers' if keyword == 'zerolevels' else 'a number'}."
                )
            if keyword in _POSITIVE and min(values[:2]) <= 0:
                raise InputError(f"{where}: {keyword} must be above zero.")
            if keyword == "novars" and values[0] not in (3, 4):
                raise InputError(f"{where}: novars must be 3 or 4.")
            given[keyword] = values

    def pair(keyword: str) -> tuple[float, float] | None:
        return (given[keyword][0], given[keyword][:2][-1]) if keyword in given else None

    first = {keyword: values[0] for keyword, values in given.items()}
    return Setup(
        path=path,
        variables=int(first.get("novars", Setup.variables)),
        constant_unit=first.get("daoaunit"),
        last_ordinary_label=last_label,
        b_min_kms=pair("bvalmin"),
        b_max_kms=pair("bvalmax"),
        log_n_min=first.get("cvalmin"),
        log_n_max=first.get("cvalmax"),
        zero=pair("zerolevels"),
        subpixels=(int(first.get("nsubmin", Setup.subpixels[0])), int(first.get("nsubmax", Setup.subpixels[1]))),
        everywhere_nf=first.get("fcollallzn", Setup.everywhere_nf),
        error_scale=first.get("sigscalemult", Setup.error_scale),
        lyman_limit_log_n=first.get("llscollim", Setup.lyman_limit_log_n),
    )
