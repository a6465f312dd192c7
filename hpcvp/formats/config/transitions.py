"""Transitions by name: "MgII 2796", "Mg II 2796.35", "H2J0 *", "H2J* *" or "all covered"."""

import re
from collections.abc import Sequence

from hpcvp.absorber.model.atomic_data import C_KMS, COARSEST_WAVELENGTH_KMS, AtomicData, Transition, is_molecule
from hpcvp.absorber.model.default_limits import FOREST_IONS
from hpcvp.errors import InputError
from hpcvp.formats.builtin import how_to_add_lines, require_ion
from hpcvp.formats.text import last_place


def is_pattern(text: str) -> bool:
    return text.strip().lower() in ("all", "all covered", "*") or text.rstrip().endswith(" *")


def matching(pattern: str, ions: Sequence[str], atomic: AtomicData, where: str) -> list[Transition]:
    """The transitions of `ions` that a pattern means. Of an ion with any known q or K, only those that have one."""
    if pattern.rstrip().endswith(" *"):
        wanted = pattern.rstrip()[:-1].replace(" ", "")
        # A star after a J stands for any level; elsewhere it is part of the name, as in CII*.
        ions = [ion for ion in ions if ion == wanted or (wanted.endswith("J*") and ion.startswith(wanted[:-1]))]
        if not ions:
            raise InputError(f"{where}: no component has an ion that {pattern!r} matches.")
    else:
        ions = [ion for ion in ions if ion not in FOREST_IONS]
    found = []
    for ion in ions:
        lines = [transition for transition in atomic.transitions(ion) if not transition.is_lyman_limit]
        sensitive = [transition for transition in lines if transition.sensitivity is not None]
        found += list(filter(_is_more_than_a_blend, sensitive)) or sensitive or lines
    return found


def _is_more_than_a_blend(transition: Transition) -> bool:
    """Cr II 2026 has a q for the sake of Zn II 2026, which it lies in. Its own wavelength is too coarse to fit."""
    step_kms = C_KMS * max(line.wavelength_step_a for line in transition.lines) / transition.wavelength_a
    return is_molecule(transition.ion) or step_kms <= COARSEST_WAVELENGTH_KMS


def named(text: str, atomic: AtomicData, where: str) -> list[Transition]:
    """The transition that `text` names; several where they share the name, as the two of TiII 1910 do."""
    parts = re.fullmatch(r"\s*(.*?\S)[\s_]+([0-9]+\.?[0-9]*)\s*", text) or re.fullmatch(
        r"\s*(.*?(?:J[0-9]|[^0-9]))([0-9]{3,}\.?[0-9]*)\s*", text
    )
    if not parts:
        raise InputError(f'{where}: {text[:40]!r} does not name a transition. Write it as in "MgII 2796".')
    ion = parts[1].replace(" ", "")
    wavelength = float(parts[2])
    require_ion(ion, atomic, where)
    known = [transition for transition in atomic.transitions(ion) if not transition.is_lyman_limit]
    step = last_place(parts[2])
    cut = [t for t in known if step == 1 and int(t.wavelength_a) == wavelength]
    found = cut or [t for t in known if abs(t.wavelength_a - wavelength) <= max(step / 2, 0.02)]
    if not found:
        nearest = min(known, key=lambda transition: abs(transition.wavelength_a - wavelength))
        raise InputError(
            f"{where}: the atomic data ({atomic.origin}) have no transition {text!r}. "
            f"The nearest is {nearest.name!r}, at {nearest.wavelength_a:.3f} Å in vacuum. "
            f"{how_to_add_lines(atomic)}"
        )
    return found
