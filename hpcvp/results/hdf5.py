"""The layout of the HDF5 files: the only module that uses h5py.

Files are built in memory and written whole, so a kill or a full disk cannot damage one, and no file locking is needed.
Each ends with the SHA-256 of the bytes before it, past the end that HDF5 readers look at.
"""

import hashlib
import io
import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import h5py
import numpy as np

from hpcvp.arrays import Floats
from hpcvp.errors import InputError
from hpcvp.files import write_atomically

FORMAT_VERSION = 4
FIRST_WITH_CHECKSUM = 4
CHECKSUM_MARK = b"\nhpcvp sha256 "
CHECKSUM_LENGTH = 64
SECTOR_NUMBERS = 64  # doubles in the least that a disk loses
T = TypeVar("T")
Tree = dict[str, Any]  # of arrays, numbers, strings, trees, and lists of trees or strings


class DamagedFile(InputError):
    """Its bytes are not those that were written."""


@dataclass(frozen=True)
class Result:
    """What `posterior.h5` holds. Draws are (chain, draw), in users' units."""

    draws: Mapping[str, Floats]
    derived: Mapping[str, Floats]
    log_likelihood: Floats
    summary: Tree  # as in summary.json
    stages: list[Tree]
    priors: Tree
    provenance: Tree
    data: Tree = field(default_factory=dict)  # what the report draws; it depends on the kind of target


def _write_tree(group: h5py.Group, tree: Mapping[str, Any]) -> None:
    for name, value in tree.items():
        if isinstance(value, Mapping):
            _write_tree(group.create_group(name, track_order=True), value)
        elif isinstance(value, list | tuple) and not (value and isinstance(value[0], str)):
            items = group.create_group(name, track_order=True)
            items.attrs["is_list"] = 1
            _write_tree(items, {str(i): item for i, item in enumerate(value)})
        elif isinstance(value, list | tuple):
            group[name] = np.array(value, dtype=h5py.string_dtype())
        elif isinstance(value, np.ndarray):
            group[name] = value.astype(np.int8) if value.dtype == bool else value  # netCDF has no booleans
        elif value is not None:
            group.attrs[name] = int(value) if isinstance(value, bool | np.bool_) else value


def _read_tree(group: h5py.Group) -> Any:
    tree = {name: value.item() if isinstance(value, np.generic) else value for name, value in group.attrs.items()}
    for name, item in group.items():
        if isinstance(item, h5py.Group):
            tree[name] = _read_tree(item)
        else:
            tree[name] = list(item.asstr()[()]) if item.dtype == object else item[()]
    return [tree[str(i)] for i in range(len(tree))] if tree.pop("is_list", False) else tree


def _write_draws(group: h5py.Group, variables: Mapping[str, Floats], shape: tuple[int, ...]) -> None:
    scales = [
        group.create_dataset(name, data=np.arange(length))
        for name, length in zip(("chain", "draw"), shape, strict=True)
    ]
    for scale in scales:
        scale.make_scale(scale.name.rpartition("/")[2])
    for name, values in variables.items():
        dataset = group.create_dataset(name, shape, data=values)
        for axis, scale in zip(dataset.dims, scales, strict=True):
            axis.attach_scale(scale)


@contextmanager
def _writing(path: Path, kind: str) -> Iterator[h5py.File]:
    image = io.BytesIO()
    with h5py.File(image, "w") as file:
        file.attrs["format"] = f"hpcvp {kind}"
        file.attrs["format_version"] = FORMAT_VERSION
        yield file
    checksum = hashlib.sha256(image.getbuffer()).hexdigest()
    image.seek(0, io.SEEK_END)
    image.write(CHECKSUM_MARK + checksum.encode())
    write_atomically(path, image.getbuffer())


def refuse_holes(*arrays: Floats) -> None:
    """For a file from before checksums. Draws never hold a disk sector's worth of zeros."""
    for array in arrays:
        nonzero = np.flatnonzero(np.concatenate([[True], array.ravel() != 0, [True]]))
        if np.diff(nonzero).max() > SECTOR_NUMBERS or np.isnan(array).any():
            raise ValueError("some of its draws are lost")


def _has_checksum(content: bytes) -> bool:
    """Raises ValueError if it has one that is wrong."""
    end = len(content) - CHECKSUM_LENGTH - len(CHECKSUM_MARK)
    if content[end:-CHECKSUM_LENGTH] != CHECKSUM_MARK:
        return False
    if hashlib.sha256(memoryview(content)[:end]).hexdigest().encode() != content[-CHECKSUM_LENGTH:]:
        raise ValueError("its checksum does not match")
    return True


_REPAIRS = {
    "checkpoint": "Any result beside it is left as it is. Restore it from a copy, or choose another --out.",
    "posterior": "Repeat the `hpcvp run` command, which writes it again from the checkpoint, or restore a copy.",
}


@contextmanager
def _reading(path: Path, kind: str) -> Iterator[h5py.File]:
    try:
        content = path.read_bytes()
    except FileNotFoundError as error:
        raise InputError(f"{path}: no such file. Name the --out folder of a finished run.") from error
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}). Check the file and its permissions.") from error
    try:
        has_checksum = _has_checksum(content)  # first, since damage can crash the HDF5 library
        with h5py.File(io.BytesIO(content), "r") as file:
            if file.attrs.get("format") != f"hpcvp {kind}":
                raise InputError(f"{path}: not an hpcvp {kind} file. Name a folder that `hpcvp run` wrote.")
            version = file.attrs["format_version"]
            if version > FORMAT_VERSION:
                raise InputError(f"{path}: format version {version} needs a newer hpcvp. Upgrade to read it.")
            if version >= FIRST_WITH_CHECKSUM and not has_checksum:
                raise ValueError("its checksum is missing")
            yield file
    except InputError:
        raise
    except (OSError, LookupError, ValueError, TypeError, AttributeError, RuntimeError) as error:
        raise DamagedFile(f"{path}: damaged, or changed since it was written ({error}). {_REPAIRS[kind]}") from error


def write_checkpoint(path: Path, tree: Tree) -> None:
    with _writing(path, "checkpoint") as file:
        _write_tree(file.create_group("state", track_order=True), tree)


def read_checkpoint(path: Path, build: Callable[[Tree, int], T]) -> T:
    """`build` takes the contents and their format version. What it finds amiss is reported as damage."""
    with _reading(path, "checkpoint") as file:
        return build(_read_tree(file["state"]), int(file.attrs["format_version"]))


def write_result(path: Path, result: Result) -> None:
    shape = result.log_likelihood.shape
    with _writing(path, "posterior") as file:
        _write_draws(file.create_group("posterior", track_order=True), result.draws, shape)
        _write_draws(file.create_group("sample_stats"), {"log_likelihood_total": result.log_likelihood}, shape)
        if result.derived:
            _write_draws(file.create_group("derived", track_order=True), result.derived, shape)
        rest = {"stages": result.stages, "priors": result.priors, "provenance": result.provenance, "data": result.data}
        _write_tree(file.create_group("run", track_order=True), rest | {"summary_json": json.dumps(result.summary)})


def read_result(path: Path) -> Result:
    with _reading(path, "posterior") as file:
        draws, derived = (
            {n: v[()] for n, v in file.get(g, {}).items() if v.ndim == 2} for g in ("posterior", "derived")
        )
        log_likelihood = file["sample_stats/log_likelihood_total"][()]
        run = _read_tree(file["run"])
        summary = json.loads(run.pop("summary_json"))
        if file.attrs["format_version"] < FIRST_WITH_CHECKSUM:
            refuse_holes(*(draws[name] for name, row in summary["parameters"].items() if row["sd"]))
        return Result(draws, derived, log_likelihood, summary, **run)
