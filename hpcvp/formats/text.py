"""Files as text, and text as numbers."""

import gzip
import hashlib
import os
import re
import zlib
from collections.abc import Iterable, Iterator
from difflib import get_close_matches
from pathlib import Path

from hpcvp.errors import CannotWrite, InputError
from hpcvp.files import write_atomically
from hpcvp.formats.capacity import MAX_LINE_LENGTH, MAX_LINES, MAX_MODEL_BYTES, refuse_above

PathLike = str | os.PathLike[str]
NUMBER = r"[+-]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eEdD][+-]?[0-9]{1,3})?"  # D is Fortran's exponent
_NUMBER = re.compile(NUMBER)


def read_start(path: PathLike, count: int, limit: int = MAX_MODEL_BYTES) -> bytes:
    """Up to `count` bytes of a file of at most `limit`, decompressed where its name ends in .gz."""
    return next(_blocks(path, count, limit), b"")


def _blocks(path: PathLike, size: int, limit: int) -> Iterator[bytes]:
    too_large = InputError(f"{path}: is larger than the limit of {limit // 2**20} MB. Is it the right file?")
    try:
        if os.path.getsize(path) > limit:
            raise too_large
        with gzip.open(path) if str(path).lower().endswith(".gz") else open(path, "rb") as file:
            total = 0
            while block := file.read(size):
                total += len(block)
                if total > limit:
                    raise too_large
                yield block
    except InputError:
        raise
    except (OSError, EOFError, ValueError, zlib.error) as error:
        reason = "no such file" if isinstance(error, FileNotFoundError) else getattr(error, "strerror", None) or error
        raise InputError(f"{path}: cannot be read: {reason}.") from None


def read_text(path: PathLike, limit: int = MAX_MODEL_BYTES) -> str:
    """UTF-8 text, gzipped or not, with any line endings. A stray byte becomes U+FFFD, which no number holds."""
    blocks = []
    for block in _blocks(path, 2**20, limit):
        if b"\0" in block:
            raise InputError(f"{path}: holds zero bytes, so it is UTF-16, binary or damaged. Save it as UTF-8 text.")
        blocks.append(block)
    text = b"".join(blocks).decode("utf-8-sig", errors="replace")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_lines(path: PathLike) -> list[str]:
    text = read_text(path)
    refuse_above(text.count("\n"), MAX_LINES, "lines", path)
    lines = text.split("\n")
    refuse_long_lines(lines, path)
    return lines


def refuse_long_lines(lines: list[str], path: PathLike) -> None:
    longest = max(lines, key=len)
    if len(longest) > MAX_LINE_LENGTH:
        raise InputError(
            f"{path}, line {lines.index(longest) + 1}: has over {MAX_LINE_LENGTH:,} characters. "
            "Is it the right file, with one row on each line?"
        )


def write_text(path: PathLike, text: str) -> None:
    try:
        Path(path).parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise CannotWrite(f"{path}: cannot be written: {error.strerror}.") from None
    content = text.encode()
    write_atomically(Path(path), gzip.compress(content, mtime=0) if str(path).lower().endswith(".gz") else content)


def write_beside(folder: Path, names: Iterable[str], text: str) -> Path:
    """Store `text` under the first name that is unused or already holds it, so that nothing is overwritten."""
    for name in names:
        path = folder / name
        if not path.exists():
            write_text(path, text)
            return path
        if path.is_file() and path.read_bytes() == text.encode():
            return path
    raise InputError(f"{path}: exists with other content. Remove it, or write to another folder.")


def sha256_of(path: PathLike) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def number(text: str) -> float | None:
    """The number that `text` spells, or None. It is finite, and so is its square."""
    if not _NUMBER.fullmatch(text):
        return None
    value = float(text.lower().replace("d", "e"))
    return value if abs(value) < 1e150 else None


def last_place(text: str) -> float:
    """The value of one unit in the last written digit of a number."""
    mantissa, _, exponent = text.lower().replace("d", "e").partition("e")
    return float(f"1e{int(exponent or 0) - len(mantissa.partition('.')[2])}")


def suggestion(word: str, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest choice, or nothing."""
    by_lower = {choice.lower(): choice for choice in choices}
    near = get_close_matches(word.lower(), by_lower, n=1)
    return f" Did you mean {by_lower[near[0]]!r}?" if near else ""
