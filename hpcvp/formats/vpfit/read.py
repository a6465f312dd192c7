"""A VPFIT model, with the atomic data and set-up that belong to it."""

import os
import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from hpcvp.absorber.model.atomic_data import C_KMS, AtomicData
from hpcvp.absorber.model.components import Model
from hpcvp.absorber.model.default_limits import Limits
from hpcvp.errors import InputError
from hpcvp.formats.builtin import builtin_atomic_data, require_ion
from hpcvp.formats.sources import Sources
from hpcvp.formats.text import PathLike, read_text
from hpcvp.formats.vpfit.atom import SPECIALS, read_atom
from hpcvp.formats.vpfit.components import ComponentBuilder
from hpcvp.formats.vpfit.labels import Parameters
from hpcvp.formats.vpfit.regions import apply_specials, build_region
from hpcvp.formats.vpfit.rows import ComponentRow, parse_rows
from hpcvp.formats.vpfit.setup import Setup, read_setup

ALL_LINES = "! hpcvp lines: all"  # in a fort.13 written from a config, whose χ² it must keep
HEADLINE = "! hpcvp headline:"  # and the label that is dalpha_ppm or dmu_ppm, where there are several
COMPANIONS = {"atom": ("atom.dat", "ATOMDIR"), "setup": ("vp_setup.dat", "VPFSETUP")}


def read_vpfit(
    path: Path,
    atom: PathLike | None,
    setup: PathLike | None,
    need_spectra: bool,
    spectrum_options: dict[str, object] | None = None,
    change_limits: Callable[[Limits], Limits] = lambda limits: limits,
) -> tuple[Model, list[str]]:
    """The model, and where in the file each of its regions is written."""
    text = read_text(path)
    sources = Sources(path, need_spectra, search_parents=True)
    setup_path = _companion("setup", setup, text, sources)
    settings = read_setup(setup_path) if setup_path else Setup()
    rows = parse_rows(text, path, settings.variables)
    atom_path = _companion("atom", atom, text, sources)
    atomic = read_atom(atom_path) if atom_path else builtin_atomic_data()
    for found in filter(None, (setup_path, atom_path)):
        sources.record(found)
    if not atom_path:
        sources.notes.append("No atom.dat was found, so the built-in atomic data are used.")
    if not setup_path:
        sources.notes.append("No vp_setup.dat was found, so VPFIT's defaults are used.")
    _check_rows(rows.components, atomic, settings, sources.notes)

    parameters = Parameters(settings, change_limits(settings.limits()))
    first_labels = re.findall(rf"^\s*{HEADLINE} *([a-z]+)", text, re.MULTILINE)
    components = ComponentBuilder(rows.components, atomic, parameters).build(first_labels)
    if not components:
        raise InputError(f"{path}: has no absorbing components.")
    bare = [build_region(row, settings, sources, spectrum_options or {}) for row in rows.regions]
    regions = apply_specials(bare, rows.components, parameters, rows.notes)
    model = Model(
        parameters.by_name,
        components,
        regions,
        atomic,
        name=path.name if path.stem == "fort" else path.stem,
        line_rule="all" if ALL_LINES in text.split("\n") else "vpfit",
        everywhere_nf=settings.everywhere_nf,
        lyman_limit_log_n=settings.lyman_limit_log_n,
        error_scale=settings.error_scale,
        inputs=sources.inputs,
    )
    notes = (*sources.notes, *rows.notes, *_moved_followers(model, rows.components))
    return replace(model, notes=notes), [row.where for row in rows.regions]


def _companion(role: str, given: PathLike | None, text: str, sources: Sources) -> Path | None:
    """In order: the option, a `! hpcvp atom: FILE` comment, VPFIT's environment variable, the model's folders."""
    name, variable = COMPANIONS[role]
    named = re.search(rf"^\s*! hpcvp {role}: *(.*\S)", text, re.MULTILINE)
    beside = sources.find(name, current_folder=False)
    if given is not None:
        path, how = Path(given), "as given"
    elif named:
        path, how = sources.folder / named[1], "named in the model"
    elif os.environ.get(variable):
        path, how = Path(os.environ[variable]), f"from ${variable}"
        path = path / name if path.is_dir() else path
        if beside and path.is_file() and not beside.samefile(path):
            how += f", and not {beside}"
    elif beside:
        path, how = beside, "found with the model"
    else:
        return None
    if not path.is_file():
        raise InputError(f"{path}: no such file ({name}, {how}).")
    sources.notes.append(f"{'Atomic data' if role == 'atom' else 'Set-up'}: {path} ({how}).")
    return path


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
        z, b = model.parameters[component.z].value, model.b_kms(component)
        if abs(z - row.z.value) > 2 * row.z.rounding + 0.01 * (1 + z) / C_KMS:
            moved.append(f"{row.where}: z is written as {row.z.value:.7f}, but its tie gives {z:.7f}.")
        elif abs(b - row.b.value) > 4 * row.b.rounding + 0.02 * b:
            moved.append(f"{row.where}: b is written as {row.b.value:.3f}, but its tie gives {b:.3f}.")
    return moved[:5] + [f"{len(moved) - 5} more rows differ from their ties."] * (len(moved) > 5)
