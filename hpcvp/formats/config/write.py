"""Any model as a config that reads back the same."""

import re
from collections.abc import Mapping
from dataclasses import asdict
from itertools import groupby, pairwise
from pathlib import Path
from typing import Any

import tomli_w

from hpcvp.absorber.model.components import Broadening, Component, Model, Parameter, Region, constant_kind
from hpcvp.absorber.model.default_limits import FOREST_IONS
from hpcvp.absorber.model.spectrum import FWHM_PER_SIGMA, GaussianProfile, Instrument
from hpcvp.formats.builtin import builtin_atomic_data
from hpcvp.formats.companions import is_on_disk, relative, store_atomic, store_spectrum
from hpcvp.formats.overlaps import first_overlap
from hpcvp.formats.parameters import Names
from hpcvp.formats.text import PathLike, write_text
from hpcvp.formats.vpfit.file_search import atom_files_in

Keys = dict[str, Any]


def write_toml(model: Model, path: PathLike, held_at: PathLike | None = None) -> None:
    """Atomic data other than the built-in table, and spectra that are in no file, are stored beside it.

    With `held_at`, the config itself is written there, to be moved to `path` later.
    """
    path = Path(path)
    sections = [table_text("", _top(model, path))]
    if model.simulation:
        sections.append(table_text("[simulation]", asdict(model.simulation)))
    if model.sampler:
        sections.append(table_text("[sampler]", model.sampler))
    spectra, regions = _spectra_and_regions(model, path)
    sections += [table_text("[[spectrum]]", keys) for keys in spectra]
    sections += [table_text("[[region]]", keys) for keys in regions]
    sections += [table_text("[[component]]", keys) for keys in _clouds(model)]
    used = _names_in_use(model)
    parameters = {name: _parameter(parameter) for name, parameter in model.parameters.items() if name in used}
    sections.append(table_text("[parameters]", parameters))
    write_text(held_at or path, "\n".join(sections))


def _top(model: Model, path: Path) -> Keys:
    keys: Keys = {"name": model.name, "redshift": model.redshift}
    builtin = builtin_atomic_data()
    if (model.atomic.lines, model.atomic.masses_u) != (builtin.lines, builtin.masses_u):
        keys["atom"] = store_atomic(model.atomic, path).name
    elif atom_files_in(path.parent):
        keys["atom"] = "built-in"
    for key in ("line_rule", "everywhere_nf", "lyman_limit_log_n", "error_scale", "broadening"):
        if getattr(model, key) != getattr(Model, key):
            keys[key] = getattr(model, key)
    spans = sorted((r.spectrum_name, id(r.spectrum), r.lo_a, r.hi_a) for r in model.regions)
    if any(a[:2] == b[:2] and b[2] < a[3] for a, b in pairwise(spans)) or first_overlap(model.regions):
        keys["allow_overlap"] = True
    keys["warnings"] = model.warnings or None
    return keys


def _spectra_and_regions(model: Model, path: Path) -> tuple[list[Keys], list[Keys]]:
    names = Names()
    spectra: dict[tuple[str, int], tuple[Keys, Instrument]] = {}
    regions = []
    for region in model.regions:
        key = (region.spectrum_name, id(region.spectrum))
        if key not in spectra:
            keys = {"name": names.claim(region.spectrum_name), **_file(region, model, path)}
            spectra[key] = keys | _instrument(region.instrument), region.instrument
        spectrum, instrument = spectra[key]
        regions.append(
            {
                "name": region.name or None,
                "spectrum": spectrum["name"],
                "wavelength_a": [region.lo_a, region.hi_a],
                **(_instrument(region.instrument) if region.instrument != instrument else {}),
                "masks_a": region.masks_a or None,
                "continuum": region.continuum,
                "slope": region.slope,
                "pivot_a": region.pivot_a,
                "zero": region.zero,
                "shift_kms": region.shift,
            }
        )
    if len(spectra) == 1:
        regions = [keys | {"spectrum": None} for keys in regions]
    return [
        keys | {"name": None} if keys["name"] == keys.get("file") else keys for keys, _ in spectra.values()
    ], regions


def _file(region: Region, model: Model, path: Path) -> Keys:
    spectrum = region.spectrum
    if spectrum is None:
        return {"file": None if model.simulation else region.spectrum_name or None}
    # A VPFIT model takes as vacuum a file for which a config must say so.
    ways = (dict(spectrum.options), {"medium": "vacuum", **spectrum.options})
    options = next((way for way in ways if is_on_disk(spectrum, way)), None)
    if spectrum.path and options is not None:
        return file_keys(spectrum.path, options, path.parent)
    # The arrays are the model's own, so the checks on levels that a strange file gets do not apply.
    stored = store_spectrum(spectrum, region.spectrum_name, path)
    return {"file": stored.name, "normalised": True, "error_kind": "sigma"}


def file_keys(file: str, options: Mapping[str, object], folder: Path) -> Keys:
    """The keys that read a spectrum's file again, from a config in `folder`."""
    errors = {"error_file": relative(str(options["error_file"]), folder)} if "error_file" in options else {}
    return {"file": relative(file, folder), **options, **errors}


def _instrument(instrument: Instrument) -> Keys:
    if not isinstance(instrument, GaussianProfile):
        return {"profile_steps_per_pixel": instrument.steps_per_pixel, "profile_weights": instrument.weights}
    fwhm_kms = round(instrument.sigma_kms * FWHM_PER_SIGMA, 6)
    exact = fwhm_kms / FWHM_PER_SIGMA == instrument.sigma_kms
    return {"fwhm_kms": fwhm_kms} if exact else {"sigma_kms": instrument.sigma_kms}


def _clouds(model: Model) -> list[Keys]:
    """Neighbouring components that differ only in their ion share a table."""
    clouds: list[Keys] = []
    for _, run in groupby(model.components, lambda c: (c.z, c.b, c.broadening, c.region, c.b_floor_kms, c.constant)):
        start = len(clouds)
        for component in run:
            if len(clouds) == start or component.ion in clouds[-1]["log_n"]:
                clouds.append(_cloud(component))
                if model.broadening == "thermal" and component.broadening is None:
                    clouds[-1]["broadening"] = "turbulent"
            clouds[-1]["log_n"][component.ion] = _density(component)
            kind = constant_kind(component.ion)
            if component.constant != (None if component.ion in FOREST_IONS else kind.value):
                clouds[-1][kind.value] = component.constant or False
    return clouds


def _cloud(component: Component) -> Keys:
    return {
        "z": component.z,
        "b_kms": component.b,
        "log_n": {},
        **_broadening(component.broadening),
        "b_floor_kms": component.b_floor_kms or None,
        "region": None if component.region is None else component.region + 1,
        "keep": component.keep or None,
    }


def _broadening(tie: Broadening | None) -> Keys:
    if tie is None:
        return {}
    known = tie.thermal_fraction if tie.given == "thermal_fraction" else tie.value
    return {tie.given: known, "reference_mass_u": tie.reference_mass_u}


def _density(component: Component) -> str | Keys:
    if not component.minus and not component.scaled_by:
        return component.log_n
    return {"name": component.log_n, "minus": component.minus or None, "scaled_by": component.scaled_by}


def _parameter(parameter: Parameter) -> Keys:
    limits = [parameter.lower, parameter.upper]
    return {
        "value": parameter.value,
        "fixed": None if parameter.free else True,
        "limits": limits if -1e300 < limits[0] < limits[1] < 1e300 else None,
        "gaussian": parameter.gaussian,
    }


def _names_in_use(model: Model) -> set[str | None]:
    of_regions = {term.parameter for region in model.regions for term in region.terms}
    return of_regions | {name for c in model.components for name in (*c.own_parameters, c.constant)}


def table_text(header: str, keys: Mapping[str, Any]) -> str:
    """One line a key, which tomli-w does not offer for inline tables and short lists."""
    return "".join(f"{line}\n" for line in (header, *_pairs(keys)) if line)


def _pairs(keys: Mapping[str, Any]) -> list[str]:
    return [
        f"{key if re.fullmatch('[A-Za-z0-9_]+', key) else inline(key)} = {inline(value)}"
        for key, value in keys.items()
        if value is not None
    ]


def inline(value: Any) -> str:
    if isinstance(value, Mapping):
        return f"{{ {', '.join(_pairs(value))} }}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(inline, value))}]"
    plain = value.item() if hasattr(value, "item") else value  # NumPy's scalars
    return tomli_w.dumps({"x": plain}).removeprefix("x = ").rstrip("\n")
