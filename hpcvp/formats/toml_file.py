"""TOML files, and messages that point at the line of a bad key."""

import re
import tomllib
from collections.abc import Iterable, Sequence
from typing import Any

from pydantic import BaseModel, ValidationError

from hpcvp.errors import InputError
from hpcvp.formats.text import PathLike, read_text, suggestion

Location = tuple[str | int, ...]
# tomllib's time and memory grow with the square of a key's parts.
_DEEP_KEY = re.compile(r"""(?:\.[ \t]*+(?:[\w-]++|"[^"\n]{0,99}+"|'[^'\n]{0,99}+')[ \t]*+){50}""")


def read_toml(path: PathLike) -> dict[str, Any]:
    text = read_text(path)
    if deep := _DEEP_KEY.search(text):
        line = text.count("\n", 0, deep.start()) + 1
        raise InputError(f"{path}, line {line}: has a key of over 50 dotted parts. Is it the right file?")
    try:
        return tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError, ValueError) as error:
        at = re.search(r" \(at line ([0-9]+), column [0-9]+\)", str(error))
        if not at:
            raise InputError(f"{path}: is not valid TOML: {error}.") from None
        *above, row = (written.strip() for written in text.split("\n")[: int(at[1])])
        if all(written[:1] in ("", "#") for written in above) and not re.match(r"\[|[\w.\"'-]+\s*=", row):
            raise InputError(
                f"{path}, line {at[1]}: {row[:80]!r} looks like a title, which TOML does not allow. "
                "Put a '#' before it."
            ) from None
        raise InputError(
            f"{path}, line {at[1]}: is not valid TOML: {str(error).replace(at[0], '')}, in {row[:80]!r}. "
            "Text needs straight quotes, numbers a decimal point, and comments a '#'."
        ) from None


class Locator:
    """Finds the line of a key, which tomllib does not keep."""

    def __init__(self, path: PathLike) -> None:
        self.path = path
        self._lines: dict[Location, int] = {}
        table: Location = ()
        counts: dict[Location, int] = {}
        for count, line in enumerate(read_text(path).split("\n"), 1):
            if header := re.match(r"\s*(\[\[?)\s*([A-Za-z_\"'][^\[\],]*)\]\]?\s*(#.*)?$", line):
                table = _keys(header[2])
                if len(table) > 1 and table[:1] in counts:
                    table = (table[0], counts[table[:1]], *table[1:])
                self._lines.setdefault(table, count)
                if header[1] == "[[":
                    counts[table] = counts.get(table, -1) + 1
                    table = (*table, counts[table])
                self._lines.setdefault(table, count)
            elif key := re.match(r"\s*([^=#{\[]+?)\s*=", line.strip()[:300]):
                self._lines.setdefault((*table, *_keys(key[1])), count)

    def __call__(self, *location: str | int) -> str:
        """`path, line 12`, for the nearest written key at or above `location`."""
        location = tuple(key.lower() if isinstance(key, str) else key for key in location)
        for stop in range(len(location), 0, -1):
            # A single [table] stands for a list of one.
            for keys in (location[:stop], tuple(key for key in location[:stop] if key != 0)):
                if keys in self._lines:
                    return f"{self.path}, line {self._lines[keys]}"
        return str(self.path)


def _keys(dotted: str) -> Location:
    return tuple("".join(parts).lower() for parts in re.findall(r"\"([^\"]*)\"|'([^']*)'|([^.\s]+)", dotted))


def input_error(error: ValidationError, path: PathLike, schema: type[BaseModel] | None = None) -> InputError:
    """One message for a config that failed validation. With `schema`, an unknown key gets a suggestion."""
    problems = error.errors()
    # A misspelt key also shows up as a missing one; the misspelling is the cause.
    problem = next((p for p in problems if p["type"] == "extra_forbidden"), problems[0])
    location = problem["loc"]
    where = Locator(path)(*location)
    key = ".".join(part for part in location if isinstance(part, str))
    if problem["type"] == "extra_forbidden":
        word = str(location[-1])
        hint = suggestion(word, _keys_at(schema, location[:-1])) if schema else ""
        if schema and len(location) > 1 and word in schema.model_fields:
            hint = " It belongs at the top of the file, above the first [table]."
        return InputError(f"{where}: unknown key {key!r}.{hint}")
    if problem["type"] == "missing":
        problem_text = "needs more values" if isinstance(location[-1], int) else "is missing"
        return InputError(f"{where}: {key!r} {problem_text}.")
    message = problem["msg"].removeprefix("Value error, ").replace("Input should", "should").rstrip(".")
    message = re.sub(r"a valid dictionary( or instance of \w+)?", "a table", message).replace("valid tuple", "list")
    found = "" if isinstance(problem["input"], dict) else f"; found {str(problem['input'])[:60]!r}"
    return InputError(f"{where}: {f'{key}: ' if key else ''}{message}{found}.")


def _keys_at(schema: type[BaseModel], location: Sequence[str | int]) -> Iterable[str]:
    for part in location:
        if isinstance(part, str) and part in schema.model_fields:
            schema = next(_models_in(schema.model_fields[part].annotation), schema)
    return schema.model_fields


def _models_in(annotation: Any) -> Any:
    if isinstance(annotation, type) and not hasattr(annotation, "__args__") and issubclass(annotation, BaseModel):
        yield annotation
    for inner in getattr(annotation, "__args__", ()):
        yield from _models_in(inner)
