"""A first model as the config that a person would write."""

import textwrap
from collections.abc import Iterator
from pathlib import Path

from hpcvp.first_model.build import FirstModel
from hpcvp.first_model.candidates import UNDETECTED
from hpcvp.first_model.draft import CONTINUUM_SD, SLOPE_SD, ZERO_SD
from hpcvp.formats.companions import relative
from hpcvp.formats.config.write import file_keys, inline, table_text
from hpcvp.symbols import SYMBOLS


def _comment(text: str) -> list[str]:
    return textwrap.wrap(text, 118, initial_indent="# ", subsequent_indent="# ")


def _transitions(first: FirstModel) -> Iterator[str]:
    candidates = first.selection.candidates
    yield "# Put a # before a transition to drop it, or remove one to restore it."
    yield "# To restore an ion that the components lack, run `hpcvp init` with --keep."
    yield "transitions = ["
    for c in candidates:
        if c.left_out != UNDETECTED:
            entry = f"{'# ' if c.left_out else ''}{inline(c.name)},"
            yield f"  {entry:<18} # {c.centre_a:.0f} Å{f': {c.left_out}' if c.left_out else ''}"
    yield "]"
    if undetected := [c.name for c in candidates if c.left_out == UNDETECTED]:
        yield from _comment(f"Covered but not detected: {', '.join(undetected)}.")


def _masks(first: FirstModel) -> Iterator[str]:
    request = first.selection.request
    if request.masks_kms:
        yield f"masks_kms = {inline(request.masks_kms)}"
    yield "# Ranges to leave out, in observed vacuum Å."
    rows = [f"  {inline(pair)}," for pair in request.masks_a]
    for candidate in first.fitter.candidates:
        for mask in sorted(candidate.masks, key=lambda mask: mask.lo_kms):
            lo_a, hi_a = candidate.wavelengths_a(mask.lo_kms, mask.hi_kms)
            where = f"{candidate.name}, {mask.lo_kms:.0f} to {mask.hi_kms:.0f} km/s"
            rows.append(f"  [{lo_a:.3f}, {hi_a:.3f}], # {where}: {mask.reason}")
    yield from ["masks_a = [", *rows, "]"] if rows else ["masks_a = []"]


def _components(first: FirstModel) -> Iterator[str]:
    for cloud in sorted(first.draft.clouds, key=lambda cloud: cloud.v_kms):
        keys = {
            "v_kms": round(cloud.v_kms, 2),
            "b_kms": round(cloud.b_kms, 2),
            "thermal_fraction": round(cloud.thermal_fraction, 2) if first.fitter.broadening == "both" else None,
            "log_n": {ion: round(value, 3) for ion, value in cloud.log_n.items()},
        }
        yield table_text("[[component]]", keys)


def config_text(first: FirstModel, folder: Path) -> str:
    """Paths start from `folder`. The constant's fitted value is left out, so that the run can still be blinded."""
    request, fitter = first.selection.request, first.fitter
    lines = [
        f"# A first model from `hpcvp init`. {SYMBOLS[fitter.constant]} was free while it was built, and starts at 0."
    ]
    for warning in first.warnings:
        lines += _comment(f"WARNING: {warning}")
    lines += ["", f"redshift = {inline(request.z)}", f"velocity_kms = {inline(first.selection.span_kms)}"]
    if request.atomic.path:
        lines.append(f"atom = {inline(relative(request.atomic.path, folder))}")
    lines += ["", *_transitions(first), "", *_masks(first), ""]
    lines.append(f"continuum = {{ value = 1.0, gaussian = [1.0, {CONTINUUM_SD}] }} # one for each transition")
    lines.append(f"slope = {{ value = 0.0, gaussian = [0.0, {SLOPE_SD}] }} # 30 is 1% in 100 km/s")
    if fitter.is_saturated:
        lines.append(
            f"zero = {{ value = 0.0, gaussian = [0.0, {ZERO_SD}] }} # saturated lines depend on the zero level"
        )
    lines += [f"broadening = {inline(fitter.broadening)} # b_kms is that of the first ion in log_n", ""]
    spectrum = file_keys(str(request.spectrum.path), request.spectrum.options, folder) | {"fwhm_kms": request.fwhm_kms}
    return "\n".join([*lines, table_text("[spectrum]", spectrum), *_components(first)])
