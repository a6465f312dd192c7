"""Writing that survives a kill or a full disk and spares users' own files, and names that are safe for files."""

import hashlib
import json
import os
import re
import uuid
from contextlib import suppress
from pathlib import Path
from typing import Any

from hpcvp.errors import CannotWrite, InputError


def write_atomically(path: Path, content: bytes | memoryview) -> None:
    """Readers see the old file or the new one, never a part."""
    temporary = path.with_name(f".{path.name}.{uuid.uuid4().hex}.tmp")
    try:
        with temporary.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(path)
    except OSError as error:
        with suppress(OSError):
            temporary.unlink()
        raise CannotWrite(
            f"{path}: cannot write ({error.strerror}). What was saved before is intact: "
            "free some space or fix the permissions, and run the same command again."
        ) from error
    with suppress(OSError):  # some network file systems cannot sync a folder
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def write_json(path: Path, content: Any) -> None:
    write_atomically(path, (json.dumps(content, indent=1, ensure_ascii=False, allow_nan=False) + "\n").encode())


def bears(path: Path, mark: str) -> bool:
    """Whether this is a file that holds `mark`, which is text that hpcvp puts in every file of that kind."""
    try:
        return mark.encode() in path.read_bytes()
    except OSError:
        return False


def is_foreign(path: Path, mark: str | None = None) -> bool:
    """Whether writing here would destroy something of the user's. With no `mark`, anything but an empty file is."""
    try:
        return path.stat().st_size > 0 and not (mark and bears(path, mark))
    except OSError:
        return False


def foreign_file(path: Path) -> InputError:
    return InputError(f"{path}: hpcvp did not write this, and leaves it as it is. Move it, or use another folder.")


def refuse_foreign(path: Path, mark: str | None = None) -> None:
    if is_foreign(path, mark):
        raise foreign_file(path)


def configs_folder() -> Path:
    """The example configs. A wheel holds them inside the package, and a checkout beside it."""
    package = Path(__file__).parent
    return package / "configs" if (package / "configs").is_dir() else package.parent / "configs"


def safe_name(name: str) -> str:
    """For a folder or a job. A name that had to change gets a hash of itself, so that no two become one."""
    safe = re.sub(r"[^A-Za-z0-9_.+-]+", "_", name).strip("_.+-")[:60]
    return safe if safe == name else f"{safe or 'absorber'}-{hashlib.sha256(name.encode()).hexdigest()[:8]}"
