"""A FITS file's units, and the wavelength scale that a header describes."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np

from hpcvp.errors import InputError
from hpcvp.formats.capacity import MAX_SPECTRUM_PIXELS, refuse_above
from hpcvp.formats.spectra.columns import Column, Medium

_PLAIN_AXES = ("", "LINEAR", "LOGLIN", "LAMBDA", "WAVE", "AWAV", "WAVE-LOG", "AWAV-LOG")


def open_units(path: Path) -> list[Any]:
    from astropy.io import fits

    try:
        with warnings.catch_warnings(action="ignore"), fits.open(path, memmap=False) as file:
            for unit in file:
                rows = unit.header.get("NAXIS2" if isinstance(unit, fits.BinTableHDU) else "NAXIS1", 0)
                refuse_above(rows, MAX_SPECTRUM_PIXELS, "pixels", path)
                _ = unit.data  # read it while the file is open
                if is_table(unit):
                    _ = [unit.data[name] for name in unit.columns.names]  # and so, arrays of variable length
            return list(file)
    except (OSError, ValueError, TypeError, KeyError, EOFError, fits.VerifyError) as error:
        raise InputError(f"{path}: is damaged, cut short or not FITS: {error}") from None


def is_table(unit: Any) -> bool:
    return bool(unit.data is not None and unit.data.size and unit.data.dtype.names)


def is_image(unit: Any) -> bool:
    return bool(unit.data is not None and unit.data.size and not unit.data.dtype.names)


def stated_medium(*headers: Any) -> Medium | None:
    for header in headers:
        said = {True: "vac", False: "air"}.get(header.get("VACUUM")) or str(header.get("AIRORVAC", "")).lower()
        if said.startswith(("air", "vac")):
            return "air" if said.startswith("air") else "vacuum"
    return None


def header_axis(header: Any, count: int) -> Column | None:
    """None unless the header describes a linear or a logarithmic scale."""
    kind = str(header.get("CTYPE1", "")).upper()
    start = header.get("CRVAL1")
    pixel = header.get("CRPIX1")
    step = header.get("CD1_1", header.get("CDELT1"))
    is_plain = kind in _PLAIN_AXES or "WAVELENGTH" in kind
    if not is_plain or not all(isinstance(value, int | float) for value in (start, pixel, step)):
        return None
    offset = (np.arange(count) + 1 - pixel) * step * (1 if "CD1_1" in header else header.get("PC1_1", 1))
    with np.errstate(over="ignore"):
        if header.get("DC-FLAG") == 1 or kind == "LOGLIN":
            values = 10 ** (start + offset)
        else:
            values = start * np.exp(offset / (start or np.nan)) if kind.endswith("-LOG") else start + offset
    media: dict[str, Medium] = {"WAVE": "vacuum", "AWAV": "air"}
    medium = media.get(kind.removesuffix("-LOG"))
    return Column(0, "", lambda: values, str(header.get("CUNIT1", "")), medium, "wavelength")
