"""Spectra in FITS tables, with the conventions of ESO, STScI, PypeIt and specutils."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from hpcvp.arrays import Floats
from hpcvp.errors import InputError
from hpcvp.formats.capacity import MAX_SPECTRUM_PIXELS, refuse_above
from hpcvp.formats.spectra.columns import (
    Column,
    Container,
    Flagging,
    asked_column,
    follow_specutils,
    named_column,
    role_of,
)
from hpcvp.formats.spectra.options import SpectrumOptions

_PYPEIT_FLUXES = ("OPT_FLAM", "OPT_COUNTS", "BOX_FLAM", "BOX_COUNTS")  # the best first


def holds_spectrum(unit: Any) -> bool:
    names = [name.upper() for name in unit.columns.names]
    roles = set(map(role_of, names))
    has_flux = bool(roles & {"flux", "other_flux"})
    return ("wavelength" in roles and has_flux) or any(name in names for name in _PYPEIT_FLUXES)


def read_fits_table(unit: Any, primary: Any, path: Path, options: SpectrumOptions) -> Container:
    columns = []
    for number, described in enumerate(unit.columns, 1):
        read = partial(_values, unit, described.name, path)
        column = named_column(number, described.name, read, described.unit or "")
        # ESO's phase-3 standard marks air with obs.atmos, and vacuum by its absence.
        descriptor = str(unit.header.get(f"TUCD{number}", ""))
        if descriptor.startswith("em.wl") and not column.medium:
            column.medium = "air" if "obs.atmos" in descriptor else "vacuum"
        columns.append(column)
    container = Container("a FITS table", columns, default_medium=None)
    by_name = {column.name.upper(): column for column in columns}
    _follow_pypeit(container, by_name, [unit.header, primary], options, path)
    _follow_stsci(container, by_name, unit.header)
    follow_specutils(columns)
    _follow_squad(container, by_name)
    cells = [unit.data[column.name] for column in columns if column.role == "wavelength"]
    if cells and len(unit.data) > 1 and np.size(cells[0][0]) > 1:
        container.row_of_pixel = np.repeat(np.arange(1, len(unit.data) + 1), [np.size(cell) for cell in cells[0]])
    return container


def _values(unit: Any, name: str, path: Path) -> Floats:
    values = np.asarray(unit.data[name])
    if values.dtype == object:  # rows of different lengths
        values = np.concatenate([np.asarray(row) for row in values])
    if values.dtype.kind not in "fiub" or np.squeeze(values).ndim > 2:
        raise InputError(f"{path}: column {name!r} does not hold a spectrum of numbers.")
    refuse_above(values.size, MAX_SPECTRUM_PIXELS, "pixels", path)
    return values.astype(float).ravel()


def _follow_pypeit(
    container: Container, by_name: dict[str, Column], headers: list[Any], options: SpectrumOptions, path: Path
) -> None:
    """PypeIt's wavelengths are in vacuum, and its masks are true where a pixel is good."""
    fluxes = [name for name in _PYPEIT_FLUXES if name in by_name]
    signed = any("VERSPYP" in h or "PYP_SPEC" in h or str(h.get("PIPELINE")).upper() == "PYPEIT" for h in headers)
    if not fluxes and not signed:
        return
    container.kind = "PypeIt output"
    container.default_medium = "vacuum"
    prefix = ""
    if fluxes:
        flux = by_name[fluxes[0]]
        if options.flux_column is not None:
            flux = asked_column(container.columns, "flux", options.flux_column, str(path))
        flux.role = "other_flux"  # so that it gets the errors named after it
        prefix = flux.name.upper()[:4]
    for name, role in ((f"{prefix}WAVE", "wavelength"), (f"{prefix}MASK", "marks_good")):
        if name in by_name:
            by_name[name].role = role


def _follow_squad(container: Container, by_name: dict[str, Column]) -> None:
    """UVES SQUAD's phase-3 tables hold UVES_popler's arrays, whose status is 1 or negative."""
    if "STATUS" not in by_name or "CONTINUUM" not in by_name:
        return
    status = by_name["STATUS"].read()
    container.says_normalised = bool(np.all((status == 1) | (status < 0)))


def _follow_stsci(container: Container, by_name: dict[str, Column], header: Any) -> None:
    """Not every DQ bit spoils a pixel. COS gives its verdict in DQ_WGT, and STIS lists the serious bits."""
    quality = by_name.get("DQ")
    weight = by_name.get("DQ_WGT")
    serious = header.get("SDQFLAGS")
    if weight:
        container.flagging = Flagging(str(weight), lambda: ~(weight.read() > 0))
    elif quality and isinstance(serious, int):
        container.flagging = Flagging(str(quality), lambda: quality.read().astype(np.int64) & serious != 0)
    else:
        return
    for column in filter(None, (quality, weight)):
        column.role = None
