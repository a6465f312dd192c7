"""Where compiled code is kept between runs. A cache that is full or damaged costs time, and nothing else."""

import hashlib
import os
import pickle
import sys
import tempfile
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core import caching, serialize

from hpcvp.jit.sources import sources_of

PROBE_BYTES = 2**16  # a full disk still takes an empty file


def _has_room(folder: Path) -> bool:
    try:
        with tempfile.TemporaryFile(dir=folder) as probe:
            probe.write(bytes(PROBE_BYTES))
    except OSError:
        return False
    return True


@cache
def _cache_root() -> Path | None:
    """Compute nodes often have a read-only home, and homes fill up. None: there is no room anywhere."""
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    usual = Path(os.environ.get("NUMBA_CACHE_DIR") or home) / "hpcvp"
    with suppress(OSError):
        usual.mkdir(parents=True, exist_ok=True)
        if _has_room(usual):
            return usual
    with suppress(OSError):
        spare = Path(tempfile.gettempdir()) / f"hpcvp-{os.getuid()}"
        spare.mkdir(mode=0o700, exist_ok=True)
        # What a cache holds is run, so a folder that another user made will not do.
        if spare.lstat().st_uid == os.getuid() and _has_room(spare):
            return spare
    return None


@cache
def _cache_folder(module: str, cpu: str) -> Path | None:
    root = _cache_root()
    if root is None:
        return None
    digest = hashlib.sha256(f"{numba.__version__} {cpu}".encode())
    for path in sources_of(module, Path(str(sys.modules[module].__file__))):
        digest.update(path.read_bytes())
    return root / digest.hexdigest()[:16]


@cache
def _say_once_that_nothing_is_kept() -> None:
    print(
        "hpcvp: there is no room to keep compiled code, so each start compiles again. "
        "Set NUMBA_CACHE_DIR to a folder with free space.",
        file=sys.stderr,
    )


class _Checksummed(caching.CompileResultCacheImpl):
    """Damaged machine code would load without complaint, and then crash or miscount."""

    def reduce(self, compiled: Any) -> tuple[int, bytes]:
        content = serialize.dumps(super().reduce(compiled))
        return zlib.crc32(content), content

    def rebuild(self, target_context: Any, payload: tuple[int, bytes]) -> Any:
        checksum, content = payload
        if zlib.crc32(content) != checksum:
            raise ValueError("the cached code is damaged")
        return super().rebuild(target_context, pickle.loads(content))


class _ForgivingCache(caching.FunctionCache):
    _impl_class = _Checksummed

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(sig, target_context)
        except Exception:  # noqa: BLE001 - a damaged pickle can raise anything
            with suppress(OSError):
                self.flush()  # empties the index, which may be the damaged file
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        try:
            super().save_overload(sig, data)
        except (OSError, EOFError, pickle.UnpicklingError):  # no room, perhaps not even to replace a damaged index
            _say_once_that_nothing_is_kept()


def cache_for(function: Callable[..., Any], cpu: str) -> Any:
    """A cache for the numba dispatcher of `function`. Nodes with two types of `cpu` may share one home."""
    folder = _cache_folder(function.__module__, cpu)
    if folder is None:
        _say_once_that_nothing_is_kept()
        return caching.NullCache()
    config: Any = numba.config
    users_folder = config.CACHE_DIR
    config.CACHE_DIR = str(folder)
    try:
        return _ForgivingCache(function)
    finally:
        config.CACHE_DIR = users_folder
