"""From a bare spectrum to a config."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from hpcvp import formats
from hpcvp.absorber.fitting.levenberg_marquardt import minimise
from hpcvp.absorber.kernel.likelihood import Likelihood
from hpcvp.api.absorbers import File, checked_likelihood
from hpcvp.errors import InputError
from hpcvp.first_model.build import FirstModel, build, hessian_error_ppm
from hpcvp.first_model.config_text import config_text
from hpcvp.first_model.request import Range, Request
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


def _written(first: FirstModel, config: Path) -> Likelihood:
    """Write the config and fit what it reads back as, so that all that is reported is true of the file."""
    write_text(config, config_text(first, config.parent))
    try:
        likelihood = checked_likelihood(config)
    except InputError:
        config.unlink()
        raise
    values = likelihood.coordinates.to_users(minimise(likelihood, likelihood.start))
    return Likelihood(likelihood.model.with_free_values(values))


def _texts(names: str | Sequence[str]) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names)


def init(
    spectrum: str | Path,
    z: float,
    fwhm_kms: float,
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

    `only`, `keep` and `drop` take transitions, ions or patterns. `options` say how to read the spectrum, as in
    `read_spectrum`. Returns what was used, left out and masked, and `warnings`; the fitted Δα/α is not among them.
    """
    config, picture = _new_files(out, z)
    request = Request(
        str(spectrum),
        formats.read_spectrum(spectrum, **options),
        formats.builtin_atomic_data() if atom is None else read_atom(Path(atom)),
        z,
        fwhm_kms,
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
        "transitions": [candidate.name for candidate in used],
        "left_out": {c.name: c.left_out for c in selection.candidates if c.left_out},
        "masks": [
            {"transition": c.name, "velocity_kms": [float(m.lo_kms), float(m.hi_kms)], "reason": m.reason}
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
        "warnings": list(first.warnings),
    }
