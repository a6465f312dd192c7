"""The layout of the HDF5 files: the only module that uses h5py.

Files are built in memory and written whole, so a kill or a full disk cannot damage one, and no file locking is needed.
"""

import io
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from hpcvp.arrays import Floats
from hpcvp.errors import InputError
from hpcvp.files import write_atomically

FORMAT_VERSION = 3
Tree = dict[str, Any]  # of arrays, numbers, strings, trees, and lists of trees or strings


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
        file.attrs["format"], file.attrs["format_version"] = f"hpcvp {kind}", FORMAT_VERSION
        yield file
    write_atomically(path, image.getbuffer())


@contextmanager
def _reading(path: Path, kind: str) -> Iterator[h5py.File]:
    try:
        with path.open("rb") as stream, h5py.File(stream, "r") as file:
            if file.attrs.get("format") != f"hpcvp {kind}":
                raise InputError(f"{path}: not an hpcvp {kind} file. Name a folder that `hpcvp run` wrote.")
            if file.attrs["format_version"] > FORMAT_VERSION:
                raise InputError(
                    f"{path}: format version {file.attrs['format_version']} needs a newer hpcvp. Upgrade to read it."
                )
            yield file
    except FileNotFoundError as error:
        raise InputError(f"{path}: no such file. Name the --out folder of a finished run.") from error
    except (OSError, KeyError) as error:
        raise InputError(
            f"{path}: cannot be read as an hpcvp {kind} file ({error}). Restore it, or use another folder."
        ) from error


def write_checkpoint(path: Path, tree: Tree) -> None:
    with _writing(path, "checkpoint") as file:
        _write_tree(file.create_group("state", track_order=True), tree)


def read_checkpoint(path: Path) -> Tree:
    with _reading(path, "checkpoint") as file:
        return _read_tree(file["state"])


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
        run = _read_tree(file["run"])
        return Result(
            draws, derived, file["sample_stats/log_likelihood_total"][()], json.loads(run.pop("summary_json")), **run
        )
