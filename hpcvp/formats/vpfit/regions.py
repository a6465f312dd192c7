"""The regions of a VPFIT model, with the continuum, zero-level and shift rows that act on them."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from hpcvp.absorber.model.atomic_data import LYMAN_ALPHA_A
from hpcvp.absorber.model.components import Kind, Region
from hpcvp.absorber.model.spectrum import FWHM_PER_SIGMA, GaussianProfile, Instrument
from hpcvp.errors import InputError
from hpcvp.formats.capacity import MAX_SPECTRUM_BYTES
from hpcvp.formats.sources import Sources
from hpcvp.formats.text import number, read_start, sha256_of
from hpcvp.formats.vpfit.atom import CONTINUUM, SHIFT, SPECIALS, ZERO
from hpcvp.formats.vpfit.labels import Column, Parameters
from hpcvp.formats.vpfit.rows import ComponentRow, RegionRow, Rows
from hpcvp.formats.vpfit.setup import Setup

_RESOLUTION_WIDTH = 32  # VPFIT cuts this field of a fort.26 there
# For each special ion: the field of `Region` that it sets, from which column, of which kind.
_EFFECTS = {
    CONTINUUM: (("continuum", "n", Kind.CONTINUUM), ("slope", "b", Kind.SLOPE)),
    ZERO: (("zero", "n", Kind.ZERO),),
    SHIFT: (("shift", "b", Kind.SHIFT),),
}


def build_region(row: RegionRow, setup: Setup, sources: Sources, options: dict[str, object]) -> Region:
    path = sources.find(row.file) or sources.find(row.file + ".fits")
    spectrum = sources.spectrum(path, row.file, row.where, options, vacuum_unless_stated=True)
    named = re.search(r"\b([A-Z][a-z]?) ?([IVX]+\**) ?([0-9]{3,4})\b", row.comment)
    name = f"{named[1]}{named[2]} {named[3]}" if named else ""
    return Region(spectrum, row.lo_a, row.hi_a, _instrument(row, path, setup, sources), name, spectrum_name=row.file)


def _instrument(row: RegionRow, spectrum: Path | None, setup: Setup, sources: Sources) -> Instrument:
    keyword, _, text = row.resolution.partition("=")
    keyword = keyword.lower()
    if keyword == "pfinst":
        if setup.subpixels[0] != setup.subpixels[1] or setup.subpixels[0] < 1:
            raise InputError(
                f"{row.where}: each row of a pfinst file is one sub-pixel, so their number in a pixel must be known. "
                "Set nsubmin and nsubmax to that number in vp_setup.dat."
            )
        table = sources.profile_table(_profile_path(text, row, sources))
        if not table.is_line_image:
            table = replace(table, offsets=None)  # VPFIT centres a profile on its middle row
        return table.profile(
            table.column_for(None, (row.lo_a + row.hi_a) / 2, row.where), setup.subpixels[0], row.where
        )
    if not keyword and spectrum:
        stated = re.search(rb"(?i)^\W*RESVEL\s+([0-9.]+)", read_start(spectrum, 200, MAX_SPECTRUM_BYTES))
        keyword, text = ("vfwhm", stated[1].decode()) if stated else ("", "")
    width = number(text)
    if keyword not in ("vsig", "vfwhm") or width is None or not 0 < width < 1e4:
        raise InputError(
            f"{row.where}: give the resolution as vfwhm= or vsig= in km/s, above zero, or as pfinst=FILE; "
            f"found {row.resolution or 'nothing'}."
        )
    return GaussianProfile(width if keyword == "vsig" else width / FWHM_PER_SIGMA)


def _profile_path(name: str, row: RegionRow, sources: Sources) -> Path:
    if found := sources.find(name):
        return found
    candidates = sources.starting_with(name) if len(row.resolution) == _RESOLUTION_WIDTH else []
    if not candidates:
        raise InputError(f"{row.where}: the instrument profile {name!r} was not found from {sources.folder}/.")
    if len(set(map(sha256_of, candidates))) > 1:
        raise InputError(
            f"{row.where}: VPFIT cut the path {name!r} short, and {len(candidates)} files start so, such as "
            f"{candidates[0]} and {candidates[1]}. Write the whole path, which the fort.13 has."
        )
    sources.note(f"The path {name!r} is cut short, and is taken to be {candidates[0]}.")
    return candidates[0]


def apply_specials(regions: Sequence[Region], written: Rows, parameters: Parameters) -> tuple[Region, ...]:
    rows = written.components
    result = list(regions)
    columns = {"n": Column(rows, "n"), "b": Column(rows, "b")}
    targets = {row: _target(row, regions) for row in rows if row.ion in SPECIALS}
    for row, index in targets.items():
        if index is None:
            written.warnings.append(f"{row.where}: this {row.ion} row lies in no region, so it has no effect.")
            continue
        if row.ion == ZERO and row.b.value != 0:
            raise InputError(f"{row.where}: a zero-level row must have b = 0; what VPFIT does with another is unknown.")
        used = {column for _, column, _ in _EFFECTS[row.ion]}
        if any(not getattr(row, column).label.isupper() for column in {"n", "z", "b"} - used):
            written.notes.append(
                f"{row.where}: the unused entries of this {row.ion} row are not counted as free parameters."
            )
        for field, column, kind in _EFFECTS[row.ion]:
            if getattr(result[index], field):
                raise InputError(f"{row.where}: region {index + 1} already has a {row.ion} row. Keep one.")
            owner = columns[column].owner(row)
            if owner.ion != row.ion:
                raise InputError(
                    f"{row.where}: its label ties it to the {owner.ion} row at {owner.where}. Use another."
                )
            if kind == Kind.CONTINUUM and owner.n.value <= 0:
                raise InputError(f"{owner.where}: the continuum level must be above zero.")
            home = targets[owner]
            name = parameters.of(owner, column, kind, f"{kind}_{(index if home is None else home) + 1}")
            result[index] = replace(result[index], **{field: name})  # type: ignore[arg-type]
        if row.ion == CONTINUUM:
            if row.z.value <= -1:
                raise InputError(f"{row.where}: the redshift must be above -1.")
            result[index] = replace(result[index], pivot_a=LYMAN_ALPHA_A * (1 + row.z.value))
    return tuple(result)


def _target(row: ComponentRow, regions: Sequence[Region]) -> int | None:
    if row.region:
        return row.region - 1
    pivot_a = LYMAN_ALPHA_A * (1 + row.z.value)
    holding = [index for index, region in enumerate(regions) if region.lo_a <= pivot_a <= region.hi_a]
    if len(holding) > 1:
        raise InputError(
            f"{row.where}: this {row.ion} row lies in regions {holding[0] + 1} and {holding[1] + 1}. "
            "Put the number of the one that it acts on in its last column."
        )
    return holding[0] if holding else None
