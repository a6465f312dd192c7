"""Commands on a model that do not sample it."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import hpcvp
from hpcvp.api.reporting import PLOT_FORMATS
from hpcvp.cli.options import Atom, Json, ModelFile, Setup, print_json
from hpcvp.errors import InputError
from hpcvp.results.orbit_text import orbit_as_text
from hpcvp.results.text import table, warning_lines, with_error
from hpcvp.symbols import SYMBOLS


def _title(result: dict) -> str:
    counts = f"{result['pixels']} pixels, {result['free_parameters']} free parameters"
    return f"{result['name']}{' [simulated data]' if result['simulated'] else ''}: χ² = {result['chi2']:.2f}, {counts}"


def check(
    model: ModelFile,
    # Typer has no option whose value may be left out, so `--plot [FILE]` is a flag and an argument.
    picture: Annotated[
        Path | None,
        Argument(metavar="[FILE]", help="After --plot: a .pdf, .png or .svg. Default: MODEL_stack.png, here."),
    ] = None,
    plot: Annotated[bool, Option("--plot", help="Draw the velocity stack at the written values, into FILE.")] = False,
    atom: Atom = None,
    setup: Setup = None,
    as_json: Json = False,
) -> None:
    """Validate a model, say what was read and assumed, and evaluate χ² at the written values."""
    if picture and not plot:
        raise InputError(f"{picture}: check takes one model. To draw into this file, put --plot before it.")
    if picture and model.suffix.lower().removeprefix(".") in PLOT_FORMATS:  # --plot FILE came first
        model, picture = picture, model
    result = hpcvp.check(model, atom, setup)
    if plot:
        result["plots"] = [str(path) for path in hpcvp.plot(model, picture or f"{model.stem}_stack.png", atom, setup)]
    if as_json:
        return print_json(result)
    if result.get("kind") == "orbit":
        return print(orbit_as_text(result))
    rows = [["region", "from (Å)", "to (Å)", "pixels", "χ²"]]
    for number, region in enumerate(result["regions"], 1):
        name = f"{number} {', '.join(region['transitions'][:3])}"
        rows.append(
            [name, f"{region['lo_a']:.3f}", f"{region['hi_a']:.3f}", str(region["pixels"]), f"{region['chi2']:.1f}"]
        )
    print(_title(result), "", *table(rows), "", *result["notes"], *result["left_out"], *warning_lines(result), sep="\n")
    if plot:
        print("Wrote", ", ".join(result["plots"]))


def fit(
    model: ModelFile,
    atom: Atom = None,
    setup: Setup = None,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="Write the fit: as TOML if the name ends in .toml, else as fort.13.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Find the χ² minimum nearest the written values, with Hessian errors, plain and scaled as VPFIT does."""
    result = hpcvp.fit(model, atom, setup, out=out)
    if as_json:
        return print_json(result)
    if result.get("kind") == "orbit":
        return print(orbit_as_text(result))
    rows, headlines = [["", "value ± error", ""]], []
    for name, row in result["parameters"].items():
        flags = [flag.replace("_", " ") for flag in ("at_limit", "unconstrained") if row[flag]]
        rows.append(
            [
                name,
                f"{row['value']:.8g}" if row["unconstrained"] else with_error(row["value"], row["error"]),
                ", ".join(flags),
            ]
        )
        if row["kind"] in SYMBOLS:
            scaled = f"± {row['error_scaled']:.3g} scaled by √(χ²/ndf), as VPFIT prints it"
            headlines.append(f"{SYMBOLS.get(name, name)} = {with_error(row['value'], row['error'])} ppm ({scaled})")
    print(
        *table(rows),
        "",
        _title(result),
        f"χ²/ndf = {result['reduced_chi2']:.3f}; χ² was {result['start_chi2']:.2f} as written",
        sep="\n",
    )
    print(*headlines, *result["notes"], *warning_lines(result), sep="\n")


def simulate(
    model: ModelFile,
    out: Annotated[
        Path, Option(metavar="DIR", help="The folder for the data and for model.toml, which points at them.")
    ],
    snr: Annotated[
        float | None, Option(help="Signal-to-noise ratio per pixel; for an orbit, K/σ. Default: the config's.")
    ] = None,
    seed: Annotated[int | None, Option(help="Seed of the noise. Default: the config's, or 0.")] = None,
    pixel_kms: Annotated[
        float | None, Option(help="Pixel size. Default: the spectrum's own, or a fifth of the FWHM.")
    ] = None,
    atom: Atom = None,
    setup: Setup = None,
) -> None:
    """Make data whose truth is the model's written values. The model's own spectra need not exist."""
    hpcvp.simulate(model, out, snr=snr, seed=seed, pixel_kms=pixel_kms, atom=atom, setup=setup)
    print(f"Wrote simulated data and {out / 'model.toml'}")
