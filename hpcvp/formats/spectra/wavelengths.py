"""Wavelengths as written, to rising vacuum wavelengths in Å at full precision."""

from collections.abc import Callable

import numpy as np

from hpcvp.absorber.model.atomic_data import C_KMS
from hpcvp.arrays import Floats, Ints
from hpcvp.errors import InputError
from hpcvp.formats.spectra.columns import Container
from hpcvp.formats.spectra.options import IN_CONFIG

_ANGSTROMS_IN = {
    **dict.fromkeys(("a", "aa", "ang", "angstrom", "angstroem", "å", "ångström", "0.1nm"), 1.0),
    **dict.fromkeys(("nm", "nanometer", "nanometre"), 10.0),
    **dict.fromkeys(("um", "µm", "μm", "micron"), 1e4),
}
SHORTEST_AIR_A = 1999.0  # wavelengths are never given in air below 2000 Å
SHORTEST_UNSTATED_A = 900.0  # below the Lyman limit; numbers so small are nm, µm or logarithms
HARMLESS_ROUNDING_KMS = 0.005
TOLERABLE_ROUNDING_KMS = 0.05


def air_index(vacuum_a: Floats) -> Floats:
    """The refractive index of standard air (Birch & Downs 1994, the IAU's convention)."""
    wavenumber2 = (1e4 / vacuum_a) ** 2
    return 1 + 8.34254e-5 + 2.406147e-2 / (130 - wavenumber2) + 1.5998e-4 / (38.9 - wavenumber2)


def air_to_vacuum(air_a: Floats) -> Floats:
    vacuum_a = air_a
    for _ in range(3):  # each round gains five digits
        vacuum_a = air_a * air_index(vacuum_a)
    return vacuum_a


def angstroms_in(unit: str, where: str) -> float:
    known = _ANGSTROMS_IN.get(unit.lower().replace(" ", "").removesuffix("s"))
    if known:
        return known
    from astropy import units

    try:
        return float(units.Unit(unit).to(units.AA))
    except (ValueError, TypeError):
        raise InputError(
            f'{where}: {unit!r} is not a unit of wavelength. Set wavelength_unit = "angstrom" or "nm". {IN_CONFIG}'
        ) from None


def rising_order(wavelength: Floats, where: str, place: Callable[[int], str]) -> Ints:
    """The order that makes the pixels rise. They may fall, or come in separate pieces, but may not overlap."""
    steps = np.diff(wavelength)
    order = np.argsort(wavelength, kind="stable")
    direction = 1 if 2 * np.count_nonzero(steps > 0) >= len(steps) else -1
    turns = np.flatnonzero(direction * steps <= 0)
    # Sorting whole pieces breaks the sequence about once for each piece; interleaving breaks it at every pixel.
    breaks = np.count_nonzero(np.diff(order) != direction)
    if breaks > 2 * len(turns) or np.any(np.diff(wavelength[order]) == 0):
        at = int(turns[0]) + 1
        raise InputError(
            f"{where}, {place(at)}: wavelength {wavelength[at]:.10g} repeats or overlaps earlier ones. "
            "Write wavelengths with more digits, or merge overlapping orders, or list them as separate spectra."
        )
    return order


def undo_rounding(wavelength: Floats, where: str, container: Container, is_logarithm: bool = False) -> Floats:
    """Restore a regular grid that was stored in single precision or with few decimals, in the file's own unit."""
    rounding, cause = _rounding_of_logarithms(wavelength) if is_logarithm else _rounding(wavelength, range(6))
    worst_kms = C_KMS * float(np.max(rounding / wavelength))
    if worst_kms < HARMLESS_ROUNDING_KMS:
        return wavelength
    steps = np.diff(wavelength) / wavelength[1:]
    starts = np.flatnonzero(steps > 5 * np.median(steps)) + 1
    pieces = [_regular(*pair) for pair in zip(np.split(wavelength, starts), np.split(rounding, starts), strict=True)]
    said = f"Its wavelengths are rounded by up to {1000 * worst_kms:.0f} m/s ({cause})"
    if all(piece is not None for piece in pieces):
        restored = np.concatenate([piece for piece in pieces if piece is not None])
        if np.allclose(restored, wavelength, rtol=1e-10, atol=0):
            return wavelength  # round numbers, and exact
        container.notes.append(f"{said}; the regular grid that they lie on was restored.")
        return restored
    if worst_kms > TOLERABLE_ROUNDING_KMS:
        raise InputError(f"{where}: {said}, and lie on no regular grid. Save them with at least 4 decimals in Å.")
    container.warnings.append(f"{said}, and are used as they stand.")
    return wavelength


def _rounding_of_logarithms(wavelength: Floats) -> tuple[Floats, str]:
    rounding, cause = _rounding(np.log10(wavelength), range(4, 9))
    is_exact = cause == "4 decimals"  # these are whole pixels, not roundings
    return wavelength * np.log(10) * rounding * (not is_exact), f"{cause} in their logarithms"


def _rounding(wavelength: Floats, all_decimals: range) -> tuple[Floats, str]:
    for decimals in all_decimals:
        scaled = wavelength * 10.0**decimals
        if np.all(np.abs(scaled - np.rint(scaled)) < 1e-5):
            return np.full_like(wavelength, 0.5 * 10.0**-decimals), f"{decimals} decimals"
    single = wavelength.astype(np.float32)
    if np.allclose(single, wavelength, rtol=1e-14, atol=0):
        return np.spacing(single).astype(float) / 2, "single precision"
    return np.zeros_like(wavelength), ""


def _regular(piece: Floats, rounding: Floats) -> Floats | None:
    if len(piece) < 4:
        return piece
    index = np.arange(len(piece)) - (len(piece) - 1) / 2

    def line(values: Floats) -> Floats:
        return np.asarray(values.mean() + index * (index @ (values - values.mean())) / (index @ index))

    grid = min(line(piece), np.exp(line(np.log(piece))), key=lambda grid: float(np.sum((grid - piece) ** 2)))
    # Rounding alone leaves residuals of at most one unit, and the fit adds a little.
    return grid if np.all(np.abs(grid - piece) <= 1.5 * rounding) else None
