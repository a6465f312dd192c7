"""A VPFIT model, with the atomic data and set-up that belong to it."""

import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from hpcvp.absorber.model.atomic_data import C_KMS, AtomicData
from hpcvp.absorber.model.components import Model
from hpcvp.absorber.model.default_limits import Limits
from hpcvp.errors import InputError
from hpcvp.formats.builtin import builtin_atomic_data, require_ion
from hpcvp.formats.overlaps import ALLOW_OVERLAP, counted_once
from hpcvp.formats.sources import Sources
from hpcvp.formats.text import PathLike, read_lines
from hpcvp.formats.vpfit.atom import SPECIALS, read_atom
from hpcvp.formats.vpfit.components import ComponentBuilder
from hpcvp.formats.vpfit.file_search import find_companion
from hpcvp.formats.vpfit.labels import Parameters
from hpcvp.formats.vpfit.regions import apply_specials, build_region
from hpcvp.formats.vpfit.rows import ComponentRow, parse_rows
from hpcvp.formats.vpfit.setup import VPFIT_B_MIN_KMS, Setup, read_setup

ALL_LINES = "! hpcvp lines: all"  # in a fort.13 written from a config, whose χ² it must keep
HEADLINE = "! hpcvp headline:"  # and the label that is dalpha_ppm or dmu_ppm, where there are several


def read_vpfit(
    path: Path,
    atom: PathLike | None,
    setup: PathLike | None,
    need_spectra: bool,
    spectrum_options: dict[str, object] | None = None,
    change_limits: Callable[[Limits], Limits] = lambda limits: limits,
    allow_overlap: bool = False,
) -> tuple[Model, list[str]]:
    """The model, and where in the file each of its regions is written."""
    lines = read_lines(path)
    sources = Sources(path, need_spectra, search_parents=True)
    setup_path = find_companion("setup", setup, lines, sources)
    settings = read_setup(setup_path) if setup_path else Setup()
    rows = parse_rows(lines, path, settings.variables)
    atom_path = find_companion("atom", atom, lines, sources)
    atomic = read_atom(atom_path) if atom_path else builtin_atomic_data()
    if not atom_path:
        sources.warnings.append(
            "No atom.dat was found, so the built-in atomic data are used, which may differ from those that the model "
            "was fitted with. Give that file with --atom, or confirm with --atom built-in."
        )
    if not setup_path:
        sources.notes.append("No vp_setup.dat was found, so VPFIT's defaults are used.")
    _check_rows(rows.components, atomic, settings, sources.notes)

    parameters = Parameters(settings, change_limits(_limits(settings, rows.components, sources.notes)))
    first_labels = [match[1] for line in lines if (match := re.match(rf"\s*{HEADLINE} *([a-z]+)", line))]
    components = ComponentBuilder(rows.components, atomic, parameters).build(first_labels)
    if not components:
        raise InputError(f"{path}: has no absorbing components.")
    bare = [build_region(row, settings, sources, spectrum_options or {}) for row in rows.regions]
    regions = apply_specials(bare, rows, parameters)
    model = Model(
        parameters.by_name,
        components,
        regions,
        atomic,
        name=path.name if path.stem == "fort" else path.stem,
        line_rule="all" if ALL_LINES in lines else "vpfit",
        everywhere_nf=settings.everywhere_nf,
        lyman_limit_log_n=settings.lyman_limit_log_n,
        error_scale=settings.error_scale,
        inputs=sources.inputs,
    )
    warnings = (*sources.warnings, *rows.warnings, *_moved_followers(model, rows.components))
    model = replace(model, notes=(*sources.notes, *rows.notes), warnings=warnings)
    places = [row.where for row in rows.regions]
    return (model, places) if allow_overlap or ALLOW_OVERLAP in lines else counted_once(model, places)


def _limits(setup: Setup, rows: list[ComponentRow], notes: list[str]) -> Limits:
    """A free b below our limit shows that the fit was made with VPFIT's own."""
    limits = setup.limits()
    widths = [row.b for row in rows if row.ion not in SPECIALS and not row.b.label.isupper()]
    if setup.b_min_kms or all(b.value + b.rounding >= limits.b_min_kms for b in widths):
        return limits
    notes.append(f"A b is below {limits.b_min_kms:g} km/s, so the lower limit is VPFIT's {VPFIT_B_MIN_KMS:g} km/s.")
    return replace(limits, b_min_kms=VPFIT_B_MIN_KMS, forest_b_min_kms=VPFIT_B_MIN_KMS)


def _check_rows(rows: list[ComponentRow], atomic: AtomicData, setup: Setup, notes: list[str]) -> None:
    """Refuse what cannot be read without the set-up file that the model was fitted with."""
    absorbing = [row for row in rows if row.ion not in SPECIALS]
    for row in absorbing:
        require_ion(row.ion, atomic, row.where)
        if setup.path is None and any(entry.label.islower() and entry.label >= "w" for entry in (row.n, row.b)):
            raise InputError(
                f"{row.where}: a label from w to z on N or b is a tie, a sum or a pair of leaders, as lastchtied in "
                "vp_setup.dat decides, and no such file was found. Give it with --setup."
            )
    with_constant = [row for row in absorbing if row.constant]
    if with_constant and len(with_constant) < len(absorbing):
        short = next(row for row in absorbing if not row.constant)
        raise InputError(f"{short.where}: has no Δα/α column, though {with_constant[0].where} has one.")
    nonzero = next((row for row in with_constant if row.constant and row.constant.value), None)
    if nonzero and setup.variables != 4:
        cause = f"{setup.path} lacks 'novars 4'" if setup.path else "no vp_setup.dat was found"
        raise InputError(
            f"{nonzero.where}: the unit of the Δα/α column is unknown, because {cause}. Give the set-up file with "
            "--setup; for values in ppm it needs 'novars 4' and 'daoaunit 1e-6'."
        )
    if nonzero:
        source = "daoaunit" if setup.constant_unit else "VPFIT's default, as daoaunit is not set"
        notes.append(f"The Δα/α or Δμ/μ column is in units of {setup.constant_unit or 1:g} ({source}).")


def _moved_followers(model: Model, rows: list[ComponentRow]) -> list[str]:
    """Followers whose written values contradict their ties: the sign of a wrong set-up file or a slip in editing."""
    moved = []
    for component, row in zip(model.components, (row for row in rows if row.ion not in SPECIALS), strict=True):
        z = model.parameters[component.z].value
        b = model.b_kms(component)
        if abs(z - row.z.value) > 2 * row.z.rounding + 0.01 * (1 + z) / C_KMS:
            moved.append(f"{row.where}: z is written as {row.z.value:.7f}, but its tie gives {z:.7f}.")
        elif abs(b - row.b.value) > 4 * row.b.rounding + 0.02 * b:
            moved.append(f"{row.where}: b is written as {row.b.value:.3f}, but its tie gives {b:.3f}.")
    return moved[:5] + [f"{len(moved) - 5} more rows differ from their ties."] * (len(moved) > 5)
