"""Reading, checking, fitting and simulating an absorber."""

import math
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from hpcvp import formats
from hpcvp.absorber.fitting.checks import check_atomic_data, left_out_lines, validate
from hpcvp.absorber.fitting.levenberg_marquardt import MAX_ITERATIONS, descend, describe_fit
from hpcvp.absorber.kernel.likelihood import Likelihood
from hpcvp.absorber.model.components import CONSTANTS, Model, Simulation
from hpcvp.absorber.model.line_selection import VISIBLE_TAU
from hpcvp.absorber.simulation.spectra import simulated
from hpcvp.errors import InputError

Source = Model | str | Path
File = str | Path | None
SIMULATED_MODEL = "model.toml"
UNSETTLED = f"NOT A MINIMUM: χ² was still falling after {MAX_ITERATIONS} iterations. Write it with --out, and fit that."


def _with_warnings_of_spectra(model: Model) -> Model:
    """A model has the warnings of the files that it read, but not those of spectra made from arrays."""
    of_spectra = dict.fromkeys(text for region in model.regions if region.spectrum for text in region.spectrum.warnings)
    unsaid = [text for text in of_spectra if not any(warning.endswith(text) for warning in model.warnings)]
    return replace(model, warnings=(*model.warnings, *unsaid)) if unsaid else model


def load_model(source: Source, atom: File = None, setup: File = None) -> Model:
    """Read a TOML config or a VPFIT file. A config that only describes a simulation gets its spectra here."""
    model = source if isinstance(source, Model) else formats.load_model(source, atom, setup)
    if model.simulation and any(region.spectrum is None for region in model.regions):
        if any(region.spectrum for region in model.regions):
            raise InputError(
                f"{model.name}: only some of its spectra name a file, and [simulation] would replace those too. "
                "Name a file for every spectrum, or for none."
            )
        return simulated(model, model.simulation)
    return _with_warnings_of_spectra(model)


def checked_likelihood(source: Source, atom: File = None, setup: File = None, *, to_vary: bool = False) -> Likelihood:
    likelihood = Likelihood(load_model(source, atom, setup))
    validate(likelihood)
    if to_vary and not likelihood.model.free:
        raise InputError(
            f"{likelihood.model.name}: every value is fixed, so there is nothing to fit. Free at least one."
        )
    return likelihood


def describe_check(likelihood: Likelihood) -> dict[str, Any]:
    model, regions = likelihood.model, []
    for index, (region, pixels, flux) in enumerate(
        zip(model.regions, likelihood.pixels, likelihood.fluxes(likelihood.start), strict=True)
    ):
        lines = sorted((p for p in likelihood.lines if p.region == index and p.tau > VISIBLE_TAU), key=lambda p: -p.tau)
        chi2 = float(np.sum(((pixels.flux - flux)[pixels.good] / pixels.error[pixels.good]) ** 2))
        entry = {"lo_a": region.lo_a, "hi_a": region.hi_a, "pixels": int(pixels.good.sum()), "chi2": chi2}
        regions.append(entry | {"transitions": list(dict.fromkeys(p.transition.name for p in lines))})
    # A model's notes hold those of the files that it read, but not those of spectra made from arrays.
    spectra = dict.fromkeys(" ".join(r.spectrum.notes) for r in model.regions if r.spectrum and r.spectrum.notes)
    unsaid = [text for text in spectra if not any(note.endswith(text) for note in model.notes)]
    notes = list(dict.fromkeys([*model.notes, *unsaid]))
    counts = {"pixels": likelihood.pixel_count, "free_parameters": len(model.free), "components": len(model.components)}
    about = {"name": model.name, "simulated": model.simulation is not None, "atomic_data": model.atomic.origin}
    return (
        about
        | {"chi2": likelihood.chi2(likelihood.start)}
        | counts
        | {"regions": regions, "notes": notes, "warnings": list(model.warnings), "left_out": left_out_lines(likelihood)}
    )


def check(source: Source, atom: File = None, setup: File = None) -> dict[str, Any]:
    """Validate a model and evaluate it at its written values: `chi2`, `pixels`, `free_parameters` and more."""
    return describe_check(checked_likelihood(source, atom, setup))


def write_model(model: Model, path: Path, held_at: Path | None = None) -> list[str]:
    """As TOML if the name ends in .toml, else as a fort.13. Returns sentences on what the format cannot hold.

    With `held_at`, the file is written there, to be moved to `path` later.
    """
    if path.suffix.lower() == ".toml":
        formats.write_toml(model, path, held_at)
        return []
    return list(formats.write_fort13(model, path, held_at))


def fit(source: Source, atom: File = None, setup: File = None, *, out: File = None) -> dict[str, Any]:
    """The χ² minimum nearest the written values, with Hessian errors. `out` names a new fort.13 or TOML file."""
    if out and Path(out).exists():
        raise InputError(f"{out}: exists already, and is left as it is. Choose another name.")
    likelihood = checked_likelihood(source, atom, setup, to_vary=True)
    x, settled = descend(likelihood, likelihood.start, MAX_ITERATIONS)
    check_atomic_data(likelihood, x)
    model, best = likelihood.model, describe_fit(likelihood, x)
    values, errors = (
        likelihood.coordinates.to_users(best.x),
        best.errors * likelihood.coordinates.gains(best.x),
    )
    reduced = best.chi2 / likelihood.degrees_of_freedom
    result: dict[str, Any] = {"name": model.name, "simulated": model.simulation is not None, "chi2": best.chi2}
    result |= {
        "start_chi2": likelihood.chi2(likelihood.start),
        "reduced_chi2": reduced,
        "pixels": likelihood.pixel_count,
    }
    result |= {"free_parameters": len(values), "dalpha_ppm": None, "dalpha_error_ppm": None, "parameters": {}}
    for parameter, value, error, at_limit in zip(
        model.free, values.tolist(), errors.tolist(), best.at_limit.tolist(), strict=True
    ):
        row = {"value": value, "error": error, "error_scaled": error * math.sqrt(reduced), "at_limit": at_limit}
        result["parameters"][parameter.name] = row | {
            "kind": str(parameter.kind),
            "unconstrained": error > parameter.upper - parameter.lower,
        }
        if parameter.name in CONSTANTS:
            stem = parameter.name.removesuffix("_ppm")
            result |= {
                parameter.name: value,
                f"{stem}_error_ppm": error,
                f"{stem}_scaled_error_ppm": row["error_scaled"],
            }
    fitted = model.with_free_values(values)
    notes = [] if settled else [UNSETTLED]
    notes += write_model(fitted, Path(out)) if out else []
    return result | {"settled": settled, "notes": notes, "warnings": list(model.warnings)}


def simulate(
    source: Source,
    out: File = None,
    *,
    snr: float | None = None,
    seed: int | None = None,
    pixel_kms: float | None = None,
    atom: File = None,
    setup: File = None,
) -> Model:
    """The model with spectra made from its own values. With `out`, writes them and `model.toml` to that folder.

    What is not given comes from the config's `[simulation]` table.
    """
    model = source if isinstance(source, Model) else formats.load_model(source, atom, setup, need_spectra=False)
    given = {
        key: value for key, value in {"snr": snr, "seed": seed, "pixel_kms": pixel_kms}.items() if value is not None
    }
    simulation = replace(model.simulation or Simulation(math.nan), **given)  # type: ignore[arg-type]
    if not 0 < simulation.snr <= 1e4 or simulation.seed < 0 or not 0 < (simulation.pixel_kms or 1) < math.inf:
        raise InputError(
            f"{model.name}: give --snr between 0 and 10,000, a --seed of 0 or more, and a positive --pixel-kms if any."
        )
    if out and (Path(out) / SIMULATED_MODEL).exists():
        raise InputError(f"{out}: holds a {SIMULATED_MODEL} already, which is left as it is. Choose another --out.")
    result = simulated(model, simulation)
    if out:
        formats.write_toml(result, Path(out) / SIMULATED_MODEL)
    return result
