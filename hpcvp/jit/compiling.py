"""How hot loops are compiled and cached, and how compiled code reaches a target that it was not compiled with."""

import hashlib
import os
import platform
import sys
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from llvmlite import binding, ir
from numba import extending, types

from hpcvp.jit.sources import sources_of

F = TypeVar("F", bound=Callable[..., Any])
intrinsic: Any = extending.intrinsic  # callers leave out the first argument, which its annotations miss
_njit: Any = numba.njit  # its annotations lack some options


@cache
def _cache_root() -> Path:
    home = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))
    root = Path(os.environ.get("NUMBA_CACHE_DIR") or home) / "hpcvp"
    try:
        root.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=root).close()
    except OSError:  # compute nodes often have a read-only home
        root = Path(tempfile.gettempdir()) / f"hpcvp-{os.getuid()}"
        root.mkdir(mode=0o700, exist_ok=True)
    return root


def cpu_type() -> str:
    return f"{platform.machine()} {binding.get_host_cpu_name()}"


@cache
def _cache_folder(module: str) -> str:
    # Nodes of two CPU types may share one home.
    digest = hashlib.sha256(f"{numba.__version__} {cpu_type()}".encode())
    for path in sources_of(module, Path(str(sys.modules[module].__file__))):
        digest.update(path.read_bytes())
    return str(_cache_root() / digest.hexdigest()[:16])


def _cached(decorator: Callable[[F], Any], function: F) -> F:
    users_folder = numba.config.CACHE_DIR  # type: ignore[attr-defined]
    numba.config.CACHE_DIR = _cache_folder(function.__module__)  # type: ignore[attr-defined]
    try:
        return cast(F, decorator(function))
    finally:
        numba.config.CACHE_DIR = users_folder  # type: ignore[attr-defined]


# Not all of fast-math: infinities mark states that the prior excludes.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": {"contract"}, "no_cfunc_wrapper": True}


def runtime_constants(*values: int) -> Any:
    """Constants that are passed to helpers. For each plain integer or boolean, numba would compile one anew."""
    return np.array(values)


NO, YES = runtime_constants(False, True)


def compiled(function: F) -> F:
    """Compile a function that Python calls, and keep the result between runs."""
    return _cached(_njit(cache=True, **_OPTIONS), function)


def compiled_in_place(function: F) -> F:
    """As `compiled`, for a function that allocates nothing and so needs no reference counts."""
    return _cached(_njit(cache=True, _nrt=False, **_OPTIONS), function)


def helper(function: F) -> F:
    """Compile a function that allocates nothing and that only compiled code calls."""
    return cast(F, _njit(_nrt=False, no_cpython_wrapper=True, **_OPTIONS)(function))


def inlined(function: F) -> F:
    """As `helper`, and always merged into its callers."""
    return cast(F, _njit(_nrt=False, no_cpython_wrapper=True, forceinline=True, **_OPTIONS)(function))


def exported(signature: Any, function: F) -> Any:
    """Compile a function to a C address, which `call` takes."""
    return _cached(numba.cfunc(signature, cache=True, error_model="numpy"), function)


@intrinsic
def call(context: Any, address: Any, arguments: Any, result: Any) -> Any:
    """Call the C function at `address` with a tuple of arguments; `result` is a value of the type that it returns."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        passed = [builder.extract_value(values[1], i) for i in range(len(arguments))]
        function = ir.FunctionType(values[2].type, [value.type for value in passed])
        return builder.call(builder.inttoptr(values[0], function.as_pointer()), passed)

    return types.unliteral(result)(types.int64, arguments, types.unliteral(result)), build


@intrinsic
def store_at(context: Any, address: Any, value: Any) -> Any:
    """Copy a tuple to memory. The caller keeps its arrays alive."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[1], builder.inttoptr(values[0], values[1].type.as_pointer()))

    return types.void(types.int64, value), build


def loader(value_type: Any) -> Any:
    """An intrinsic that reads back what `store_at` wrote."""

    @intrinsic
    def load_from(context: Any, address: Any) -> Any:
        def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            value = builder.load(builder.inttoptr(values[0], context.get_value_type(value_type).as_pointer()))
            if context.enable_nrt:
                context.nrt.incref(builder, value_type, value)
            return value

        return value_type(types.int64), build

    return load_from
