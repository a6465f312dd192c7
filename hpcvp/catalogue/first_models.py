"""The config that `init` makes for a row with a bare spectrum, and the record that lets a later launch reuse it."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from hpcvp.catalogue.entries import BareSpectrum
from hpcvp.errors import InputError
from hpcvp.files import write_json
from hpcvp.formats.text import sha256_of
from hpcvp.formats.vpfit.atom import read_atom
from hpcvp.results.folder import read_json

CONFIG = "first_model.toml"
RECORD = "first_model.json"  # written last, so a config without it is the remains of a killed `init`
AFRESH = "Remove the folder to start this row afresh."

Request = dict[str, Any]


def request_of(spectrum: BareSpectrum, atom: Path | None) -> Request:
    """All that decides what `init` writes. Files count by their content, so that they can be moved."""
    try:
        files = {"spectrum": sha256_of(spectrum.file), "atom": read_atom(atom).sha256 if atom else None}
    except OSError as error:
        raise InputError(f"{error.filename}: cannot be read: {error.strerror}.") from None
    return files | {"z": spectrum.z, "fwhm_kms": spectrum.fwhm_kms, "z_em": spectrum.z_em}


def _record(folder: Path, request: Request) -> dict[str, Any] | None:
    if not ((folder / RECORD).exists() and (folder / CONFIG).exists()):
        return None
    record = read_json(folder / RECORD, AFRESH)
    if changed := [key for key, value in request.items() if record.get(key) != value]:
        raise InputError(
            f"{folder}: holds the model of a different row, which is left as it is. "
            f"What differs: {', '.join(changed)}. Undo the change, or remove the folder to start this row afresh."
        )
    return record


def is_edited(folder: Path, request: Request) -> bool:
    """Whether the user has changed the config since `init` wrote it. Refuses one made for another request."""
    record = _record(folder, request)
    return record is not None and record.get("config") != sha256_of(folder / CONFIG)


def kept_config(folder: Path, request: Request, write: Callable[[Path], object]) -> Path:
    """The row's config. `write` makes it, unless an earlier launch has."""
    config = folder / CONFIG
    if _record(folder, request) is None:
        for remains in (config, *folder.glob(f"{config.stem}*.png")):
            remains.unlink(missing_ok=True)
        write(config)
        write_json(folder / RECORD, request | {"config": sha256_of(config)})
    return config
