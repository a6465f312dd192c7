"""The command that makes a first model."""

import shlex
import sys
import textwrap
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import hpcvp
from hpcvp.cli.options import Json, print_json
from hpcvp.errors import InputError
from hpcvp.symbols import SYMBOLS

NAMES = 'A transition such as "FeII 2382", an ion, or a pattern. May be repeated.'
COLUMN = "a name or a number from 1; in a FITS image, a row."


def _range(text: str, option: str) -> tuple[float, float]:
    try:
        low, high = map(float, text.split(":"))
    except ValueError:
        raise InputError(f"{option} {text!r}: write a range as LOW:HIGH, as in -60:80.") from None
    return low, high


def _number_or_name(text: str | None) -> int | str | None:
    return int(text) if text and text.isdecimal() else text


def _describe(result: dict[str, Any]) -> str:
    by_reason: dict[str, list[str]] = {}
    for name, reason in result["left_out"].items():
        by_reason.setdefault(reason, []).append(name)
    low, high = result["velocity_kms"]
    lines = [*result["notes"], "", f"Using, from {low:.0f} to {high:.0f} km/s: {', '.join(result['transitions'])}."]
    lines += [f"Left out ({reason}): {', '.join(names)}." for reason, names in by_reason.items()]
    for mask in result["masks"]:
        low, high = mask["velocity_kms"]
        lines.append(f"Masked ({mask['reason']}): {mask['transition']} from {low:.0f} to {high:.0f} km/s.")
    lines += [
        "",
        f"{result['components']} component(s): χ² = {result['chi2']:.1f}, {result['pixels']} pixels, "
        f"{result['free_parameters']} free parameters. The Hessian error of {SYMBOLS[result['constant']]} is "
        f"{result['error_ppm']:.1f} ppm.",
        *(f"WARNING: {warning}" for warning in result["warnings"]),
    ]
    wrapped = [textwrap.fill(line, 120, subsequent_indent="  ") for line in lines]
    wrapped.append(f"Wrote {result['config']} and {result['plot']}. Look at both, then:")
    return "\n".join([*wrapped, f"  hpcvp run {shlex.quote(result['config'])} --out DIR"])


def init(
    spectra: Annotated[
        list[Path], Argument(metavar="SPECTRUM...", help="One or more spectra: FITS, text, CSV or ECSV.")
    ],
    z: Annotated[float, Option("--z", help="The absorber's redshift, to about 100 km/s.")],
    fwhm: Annotated[list[float], Option(help="The resolution, as a FWHM in km/s: once, or once for each spectrum.")],
    out: Annotated[
        Path | None, Option(metavar="FILE", help="The new config; the plot goes beside it. Default: zZ.toml.")
    ] = None,
    velocity: Annotated[
        str | None, Option(metavar="LOW:HIGH", help="The range to fit, in km/s. Default: found from the data.")
    ] = None,
    z_em: Annotated[
        float | None, Option(help="The quasar's redshift, where the forest ends. Default: found from the data.")
    ] = None,
    only: Annotated[
        list[str] | None,
        Option(metavar="NAME", help=f"Consider only these, even in the forest or a telluric band. {NAMES}"),
    ] = None,
    keep: Annotated[list[str] | None, Option(metavar="NAME", help=f"Use this whatever it looks like. {NAMES}")] = None,
    drop: Annotated[list[str] | None, Option(metavar="NAME", help=f"Leave this out. {NAMES}")] = None,
    mask_kms: Annotated[
        list[str] | None, Option(metavar="LOW:HIGH", help="Velocities to leave out everywhere. May be repeated.")
    ] = None,
    mask_a: Annotated[
        list[str] | None, Option(metavar="LOW:HIGH", help="Observed vacuum Å to leave out. May be repeated.")
    ] = None,
    broadening: Annotated[
        str, Option(metavar="KIND", help="turbulent, thermal, or both, which fits the thermal share.")
    ] = "both",
    max_components: Annotated[int, Option(help="Add no more components than this.")] = 30,
    atom: Annotated[Path | None, Option(metavar="FILE", help="VPFIT's atom.dat. Default: the built-in table.")] = None,
    medium: Annotated[str | None, Option(metavar="KIND", help="vacuum or air. Default: as the file says.")] = None,
    wavelength_unit: Annotated[str | None, Option(metavar="UNIT", help="angstrom, nm, um or another length.")] = None,
    wavelength_column: Annotated[str | None, Option(metavar="COLUMN", help=f"The wavelengths: {COLUMN}")] = None,
    flux_column: Annotated[str | None, Option(metavar="COLUMN", help=f"The flux: {COLUMN}")] = None,
    error_column: Annotated[str | None, Option(metavar="COLUMN", help=f"The errors: {COLUMN}")] = None,
    continuum_column: Annotated[
        str | None, Option(metavar="COLUMN", help=f"The continuum to divide by, or none: {COLUMN}")
    ] = None,
    error_kind: Annotated[str | None, Option(metavar="KIND", help="sigma, variance or inverse_variance.")] = None,
    error_file: Annotated[Path | None, Option(metavar="FILE", help="The FITS file that holds the errors.")] = None,
    extension: Annotated[str | None, Option(metavar="NAME", help="The FITS extension, by name or number.")] = None,
    normalised: Annotated[bool, Option("--normalised", help="Take the flux at whatever level it has.")] = False,
    running_continuum_kms: Annotated[
        float | None, Option(help="Divide by a rough continuum, from blocks this wide; try 3000.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Find an absorber's usable transitions and its components, and write a config and a velocity stack."""
    columns = {"wavelength_column": wavelength_column, "flux_column": flux_column, "error_column": error_column}
    columns |= {"continuum_column": continuum_column, "extension": extension}
    options: dict[str, Any] = {key: _number_or_name(text) for key, text in columns.items()}
    options |= {"medium": medium, "wavelength_unit": wavelength_unit, "error_kind": error_kind}
    options |= {"error_file": error_file, "normalised": normalised, "running_continuum_kms": running_continuum_kms}
    try:
        result = hpcvp.init(
            spectra,
            z,
            fwhm,
            out,
            velocity_kms=None if velocity is None else _range(velocity, "--velocity"),
            z_em=z_em,
            only=only or (),
            keep=keep or (),
            drop=drop or (),
            masks_kms=[_range(text, "--mask-kms") for text in mask_kms or ()],
            masks_a=[_range(text, "--mask-a") for text in mask_a or ()],
            broadening=broadening,
            max_components=max_components,
            atom=atom,
            progress=lambda line: print(line, file=sys.stderr, flush=True),
            **options,
        )
    except InputError as error:
        from hpcvp.formats.spectra.options import IN_CONFIG

        as_flags = "(Here these keys are options: error_column is --error-column, and so on.)"
        raise InputError(str(error).replace(IN_CONFIG, as_flags)) from None
    print_json(result) if as_json else print(_describe(result))
