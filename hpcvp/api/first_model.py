"""From bare spectra to a config."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import cycle
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from hpcvp import formats
from hpcvp.absorber.fitting.levenberg_marquardt import minimise
from hpcvp.absorber.kernel.likelihood import Likelihood
from hpcvp.absorber.model.components import CONSTANTS, Model
from hpcvp.api.absorbers import File, checked_likelihood
from hpcvp.errors import InputError
from hpcvp.first_model.build import FirstModel, build, hessian_error_ppm
from hpcvp.first_model.config_text import config_text
from hpcvp.first_model.request import Observation, Range, Request
from hpcvp.formats.text import write_text
from hpcvp.formats.vpfit.atom import read_atom


def _new_files(out: File, z: float) -> tuple[Path, Path]:
    config = Path(out or f"z{z}.toml")
    if config.suffix.lower() != ".toml":
        raise InputError(f"{config}: a config's name must end in .toml. Choose another --out.")
    files = config, config.with_suffix(".png")
    for path in (*files, config.with_name(f"{config.stem}_2.png")):  # a large stack goes on in further files
        if path.exists() or path.is_symlink():
            raise InputError(f"{path}: exists already, and is left as it is. Remove it, or choose another --out.")
    return files


def _best_fit(model: Model) -> Model:
    likelihood = Likelihood(model)
    return model.with_free_values(likelihood.coordinates.to_users(minimise(likelihood, likelihood.start)))


def _with_constant_held(model: Model) -> Model:
    held = {p.name: replace(p, free=False) for p in model.free if p.kind in CONSTANTS}
    return replace(model, parameters={**model.parameters, **held})


def _written(first: FirstModel, config: Path) -> Likelihood:
    """Write the config at its own best fit for a constant of 0, and return its best fit with the constant free.

    Both fits are of what the file reads back as, so that all that is reported is true of the file.
    """
    write_text(config, config_text(first, config.parent))
    try:
        start = _best_fit(_with_constant_held(checked_likelihood(config).model))
        write_text(config, config_text(first, config.parent, start))
        return Likelihood(_best_fit(checked_likelihood(config).model))
    except InputError:
        config.unlink()
        raise


def _observations(
    files: Sequence[str | Path], fwhm_kms: float | Sequence[float], options: dict[str, Any], where: str
) -> tuple[Observation, ...]:
    widths_kms = np.atleast_1d(fwhm_kms).tolist()
    if not files:
        raise InputError("init needs at least one spectrum.")
    if len(widths_kms) not in (1, len(files)):
        raise InputError(f"{where}: give --fwhm once, or once for each spectrum, and not {len(widths_kms)} times.")
    if len({Path(file).resolve() for file in files}) < len(files):
        raise InputError(f"{where}: a spectrum is given twice, so its pixels would count twice. Give each once.")
    if len(files) > 1 and options.get("error_file"):
        raise InputError(
            f"{where}: --error-file fits one spectrum only. Name each pair of files as in a_f.fits and a_e.fits."
        )
    names = [Path(file).name for file in files]
    if len(set(names)) < len(names):
        names = [str(file) for file in files]
    return tuple(
        Observation(name, formats.read_spectrum(file, **options), width)
        for name, file, width in zip(names, files, cycle(widths_kms))
    )


def _texts(names: str | Sequence[str]) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names)


def init(
    spectrum: str | Path | Sequence[str | Path],
    z: float,
    fwhm_kms: float | Sequence[float],
    out: File = None,
    *,
    velocity_kms: Range | None = None,
    z_em: float | None = None,
    only: str | Sequence[str] = (),
    keep: str | Sequence[str] = (),
    drop: str | Sequence[str] = (),
    masks_kms: Sequence[Range] = (),
    masks_a: Sequence[Range] = (),
    broadening: str = "both",
    max_components: int = 30,
    atom: File = None,
    plot: bool = True,
    progress: Callable[[str], None] = lambda line: None,
    **options: Any,
) -> dict[str, Any]:
    """Write a first model of the absorber at `z` to the new config `out`, and its velocity stack beside it.

    `spectrum` may be several files, with one `fwhm_kms` for all or one for each.
    `only`, `keep` and `drop` take transitions, ions or patterns. `options` say how to read the spectra, as in
    `read_spectrum`. Returns what was used, left out and masked, and `warnings`; the fitted Δα/α is not among them.
    """
    config, picture = _new_files(out, z)
    files = [spectrum] if isinstance(spectrum, str | PathLike) else list(spectrum)
    where = ", ".join(map(str, files))
    request = Request(
        where,
        _observations(files, fwhm_kms, options, where),
        formats.builtin_atomic_data() if atom is None else read_atom(Path(atom)),
        z,
        velocity_kms,
        z_em,
        *(_texts(only), _texts(keep), _texts(drop), tuple(masks_kms), tuple(masks_a)),
        broadening,
        max_components,
    )
    with threadpool_limits(1):
        first = build(request, progress)
        fitted = _written(first, config)
    if plot:
        from hpcvp.api.reporting import plot_model

        plot_model(fitted, picture)
    selection, used = first.selection, first.fitter.candidates
    return {
        "config": str(config),
        "plot": str(picture) if plot else None,
        "velocity_kms": list(selection.span_kms),
        "transitions": [candidate.label for candidate in used],
        "left_out": {c.label: c.left_out for c in selection.candidates if c.left_out},
        "masks": [
            {"transition": c.label, "velocity_kms": [float(m.lo_kms), float(m.hi_kms)], "reason": m.reason}
            for c in used
            for m in c.masks
        ],
        "forest_ends_a": selection.forest_limit_a,
        "components": len(first.draft.clouds),
        "chi2": fitted.chi2(fitted.start),
        "pixels": fitted.pixel_count,
        "free_parameters": len(fitted.start),
        "constant": first.fitter.constant.value,
        "error_ppm": hessian_error_ppm(fitted, fitted.start, first.fitter.constant),
        "notes": list(fitted.model.notes),
        "warnings": list(fitted.model.warnings),
    }
