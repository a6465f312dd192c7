"""A model as a fort.13, with the set-up and atomic data that it needs."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from hpcvp.absorber.model.components import CONSTANTS, Component, Kind, Model, Region
from hpcvp.absorber.model.default_limits import FOREST_IONS, Limits
from hpcvp.absorber.model.spectrum import GaussianProfile, TabulatedProfile, within
from hpcvp.formats.companions import is_on_disk, names_like, relative, store_atomic, store_spectrum
from hpcvp.formats.overlaps import ALLOW_OVERLAP, first_overlap
from hpcvp.formats.text import PathLike, write_beside, write_text
from hpcvp.formats.vpfit.read import ALL_LINES, HEADLINE
from hpcvp.formats.vpfit.write_rows import LAST_ORDINARY, RowWriter, inexpressible


def write_fort13(model: Model, path: PathLike, held_at: PathLike | None = None) -> list[str]:
    """Returns a sentence for each thing that the format cannot hold, such as priors.

    Its set-up and atomic data go beside it under its own name, since plain names would apply to its neighbours too.
    With `held_at`, the model itself is written there, to be moved to `path` later.
    """
    path = Path(path)
    writer = RowWriter(model)
    rows = [row.text() for row in writer.rows()]
    setup = write_beside(path.parent, names_like(f"{path.stem}_vp_setup.dat"), _setup_text(model))
    atom = store_atomic(model.atomic, path)
    files: dict[object, str] = {}
    regions = []
    for region in model.regions:
        # A masked copy of a spectrum is cut to its own region.
        key = (region.spectrum_name, id(region.spectrum), region.masks_a, region.masks_a and (region.lo_a, region.hi_a))
        if key not in files:
            files[key] = _spectrum_file(region, path)
        extent = f"{float(region.lo_a)!r} {float(region.hi_a)!r} {_resolution(region, path)}"
        regions.append(f"{_quoted(files[key])} 1 {extent}" + f" ! {' '.join(region.name.split())}" * bool(region.name))
    lost = _what_is_lost(model)
    head = [f"! hpcvp atom: {atom.name}", f"! hpcvp setup: {setup.name}"]
    several = [kind for kind in CONSTANTS if sum(parameter.kind == kind for parameter in model.free) > 1]
    head += [f"{HEADLINE} {writer.constant.given[kind]}" for kind in several if kind in writer.constant.given]
    head += [ALL_LINES] * (model.line_rule == "all") + [f"! {sentence}" for sentence in lost]
    head += [ALLOW_OVERLAP] * bool(first_overlap(model.regions))
    write_text(held_at or path, "\n".join([*head, "   *", *regions, "   *", *rows, ""]))
    return lost


def _quoted(name: str) -> str:
    if set(name) & set('!"\n'):
        raise inexpressible(f"the path {name!r} holds a '!' or a quote")
    return f'"{name}"' if set(name) & set(" \t,;&'#=%") else name


def _spectrum_file(region: Region, path: Path) -> str:
    spectrum = region.spectrum
    if spectrum is None:
        if region.masks_a:
            raise inexpressible("it has masks, and no spectrum to mark them in")
        return region.spectrum_name or "spectrum.txt"
    if region.masks_a:
        # VPFIT has no masks, but leaves out pixels with a negative error.
        near = spectrum.pixels_between(region.lo_a * 0.99, region.hi_a * 1.01)
        wavelength_a = spectrum.wavelength_a[near]
        flux = spectrum.flux[near]
        error = spectrum.error[near]
        masked = within(wavelength_a, region.masks_a)
        spectrum = replace(spectrum, wavelength_a=wavelength_a, flux=flux, error=np.where(masked, -1.0, error))
    elif spectrum.path and is_on_disk(spectrum, {}, vacuum_unless_stated=True):
        return relative(spectrum.path, path.parent)
    return store_spectrum(spectrum, region.spectrum_name, path).name


def _resolution(region: Region, path: Path) -> str:
    if isinstance(region.instrument, GaussianProfile):
        return f"vsig={float(region.instrument.sigma_kms)!r}"
    weights = "".join(f"{float(weight)!r}\n" for weight in region.instrument.weights)
    return f"pfinst={write_beside(path.parent, names_like('profile.dat'), weights).name}"


def _lower_b_limit(model: Model, component: Component, floor_kms: float) -> float:
    """A limit that a tie has raised is raised again on reading. As bvalmin, it would hold up the heavier ions."""
    lower = model.parameters[component.b].lower
    tie = component.broadening
    return lower if not tie or lower > tie.least_b_kms else min(floor_kms or Limits().b_min_kms, lower)


def _b_limits(model: Model, forest: bool) -> tuple[float, float]:
    floors_kms = {c.b: c.b_floor_kms for c in sorted(model.components, key=lambda c: c.b_floor_kms)}  # the highest
    ours = [c for c in model.components if (c.ion in FOREST_IONS) == forest and model.parameters[c.b].free]
    lower = [min(_lower_b_limit(model, c, floors_kms[c.b]), model.b_kms(c)) for c in ours]
    upper = [max(model.parameters[c.b].upper, model.b_kms(c)) for c in ours]
    return float(min(lower, default=Limits().b_min_kms)), float(max(upper, default=Limits().forest_b_max_kms))


def _setup_text(model: Model) -> str:
    """Its limits are the widest that the model has, so that every value lies inside them."""
    defaults = Limits()
    (b_min, b_max), (forest_min, forest_max) = _b_limits(model, False), _b_limits(model, True)
    log_n_min = min((p.lower for p in model.free if p.kind == Kind.LOG_N), default=defaults.log_n[0])
    steps = {r.instrument.steps_per_pixel for r in model.regions if isinstance(r.instrument, TabulatedProfile)}
    if len(steps) > 1:
        raise inexpressible("its tabulated profiles differ in their steps per pixel")
    subpixels = next(iter(steps), 9)
    keywords = {
        "lastchtied": LAST_ORDINARY,
        "novars": 4,
        "daoaunit": "1e-6",
        "bvalmin": f"{b_min!r} {forest_min!r}",
        "bvalmax": f"{b_max!r} {forest_max!r}",
        "cvalmin": float(log_n_min),
        "nsubmin": subpixels,
        "nsubmax": subpixels,
        "fcollallzn": float(model.everywhere_nf),
        "llscollim": float(model.lyman_limit_log_n),
        "sigscalemult": float(model.error_scale),
    }
    if zeros := [p.lower for p in model.free if p.kind == Kind.ZERO and p.lower < defaults.zero[0]]:
        keywords["zerolevels"] = f"{float(min(zeros))!r} {defaults.zero[1]!r}"
    return "".join(f"{keyword} {value}\n" for keyword, value in keywords.items())


def _what_is_lost(model: Model) -> list[str]:
    lost = ["A fort.13 holds no priors: limits are set afresh from its values and from the set-up file."]
    if gaussian := [parameter.name for parameter in model.free if parameter.gaussian]:
        lost.append(f"The Gaussian priors on {', '.join(gaussian)} are left out.")
    floors = {forest: _b_limits(model, forest)[0] for forest in (False, True)}
    if any(component.b_floor_kms > floors[component.ion in FOREST_IONS] for component in model.components):
        lost.append("b_floor_kms is left out, so a tied width may now fall to bvalmin.")
    if model.sampler:
        lost.append("The sampler settings are left out.")
    if model.simulation:
        lost.append("The spectra are simulated.")
    return lost
