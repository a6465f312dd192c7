"""Blinding: a hidden offset in every value of a constant that a run shows.

The true results wait in a sealed subfolder, and unblinding moves them into place.
"""

import copy
import random
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from hpcvp.errors import InputError
from hpcvp.files import bears, write_atomically, write_json
from hpcvp.results.folder import SUMMARY, read_json
from hpcvp.results.lock import locked
from hpcvp.results.text import is_constant

if TYPE_CHECKING:
    from hpcvp.results.hdf5 import Result

SEALED, KEY = ".sealed", "offset.json"
# `cp DIR/*` leaves out the sealed folder, but takes this along.
NOTICE = "hpcvp-blinded.txt"
NOTICE_TEXT = f"This folder is blinded. A copy of it needs the hidden folder {SEALED}/ to be resumed or unblinded.\n"
OFFSET_PPM = (5.0, 50.0)  # its size; the sign is random too
LOCATIONS = ("mean", "median", "q025", "q16", "q84", "q975", "optimiser", "best_fit")
# With the model file at hand, these would give the offset away.
WITHHELD, WITHHELD_PHRASE = ("start",), "from its starting value"


def is_blinded(folder: Path) -> bool:
    """Folders from before version 0.2 have no notice, and only their summary tells of a lost key."""
    return (folder / SEALED / KEY).exists() or (folder / NOTICE).exists() or bears(folder / SUMMARY, '"blinded": true')


def lost_key(folder: Path) -> InputError:
    return InputError(
        f"{folder}: is blinded, but has lost the hidden folder {SEALED}/ that holds its offset, as `cp DIR/*` would "
        f"cause. Copy {SEALED}/ from the original folder into this one, or start afresh in another."
    )


def offset_of(folder: Path) -> float | None:
    """None if the folder is not blinded. One that is, but has lost its offset, is refused."""
    path = folder / SEALED / KEY
    if path.exists():
        return float(read_json(path, "Restore it from a copy.")["offset_ppm"])
    if is_blinded(folder):
        raise lost_key(folder)
    return None


def blind(folder: Path, offset_ppm: float | None = None) -> float:
    """Mark a folder as blinded, with the offset that it already has, the one given, or a new one from the system."""
    known = offset_of(folder)
    if known is None:
        chance = random.SystemRandom()
        known = offset_ppm if offset_ppm is not None else chance.choice((-1, 1)) * chance.uniform(*OFFSET_PPM)
        (folder / SEALED).mkdir(parents=True, exist_ok=True)
        write_json(folder / SEALED / KEY, {"offset_ppm": known})
    write_atomically(folder / NOTICE, NOTICE_TEXT.encode())
    return known


def blinded(result: "Result", offset_ppm: float) -> "Result":
    summary, draws, priors = copy.deepcopy(result.summary), dict(result.draws), copy.deepcopy(result.priors)
    for name, row in summary["parameters"].items():
        if is_constant(row):
            draws[name] = draws[name] + offset_ppm
            row |= {key: row[key] + offset_ppm for key in LOCATIONS if row[key] is not None}
            row |= dict.fromkeys((*WITHHELD, "best_fit_shift"))
            for key in ("lower", "upper", "gaussian_mean"):
                priors[key][priors["names"].index(name)] = float("nan")
    summary["findings"] = [sentence for sentence in summary["findings"] if WITHHELD_PHRASE not in sentence]
    summary["findings"].append("Blinded: every value of the constant carries a hidden offset until `hpcvp unblind`.")
    return replace(result, draws=draws, priors=priors, summary=summary | {"blinded": True})


def unseal(folder: Path, first: Callable[[Path], None]) -> float:
    """Put a run's true results in place of its blinded ones, after `first(folder)`. Returns the offset."""
    offset_ppm = offset_of(folder)
    if offset_ppm is None:
        raise InputError(f"{folder}: not blinded, so there is nothing to do.")
    with locked(folder):
        first(folder)
        for path in sorted((folder / SEALED).iterdir()):
            if path.name != KEY:
                path.replace(folder / path.name)
        (folder / NOTICE).unlink(missing_ok=True)
        (folder / SEALED / KEY).unlink()  # last, so that an interrupted unblinding can be run again
        (folder / SEALED).rmdir()
    return offset_ppm
