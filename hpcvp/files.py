"""Writing that survives a kill or a full disk, and names that are safe for files."""

import hashlib
import json
import os
import re
import uuid
from contextlib import suppress
from pathlib import Path
from typing import Any

from hpcvp.errors import CannotWrite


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


def safe_name(name: str) -> str:
    """For a folder or a job. A name that had to change gets a hash of itself, so that no two become one."""
    safe = re.sub(r"[^A-Za-z0-9_.+-]+", "_", name).strip("_.+-")[:60]
    return safe if safe == name else f"{safe or 'absorber'}-{hashlib.sha256(name.encode()).hexdigest()[:8]}"
