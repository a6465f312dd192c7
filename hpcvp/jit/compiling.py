"""How hot loops are compiled and cached, and how compiled code reaches a target that it was not compiled with."""

import platform
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from llvmlite import binding, ir
from numba import extending, types
from numba.core import ccallback, sigutils

from hpcvp.jit.cache import cache_for

F = TypeVar("F", bound=Callable[..., Any])
intrinsic: Any = extending.intrinsic  # callers leave out the first argument, which its annotations miss
_njit: Any = numba.njit  # its annotations lack some options


def cpu_type() -> str:
    return f"{platform.machine()} {binding.get_host_cpu_name()}"


def _cached(function: F, **options: Any) -> F:
    dispatcher = _njit(**options)(function)
    dispatcher._cache = cache_for(function, cpu_type())  # numba has no public way to choose a function's cache
    return cast(F, dispatcher)


# Not all of fast-math: infinities mark states that the prior excludes.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": {"contract"}, "no_cfunc_wrapper": True}


def runtime_constants(*values: int) -> Any:
    """Constants that are passed to helpers. For each plain integer or boolean, numba would compile one anew."""
    return np.array(values)


NO, YES = runtime_constants(False, True)


def compiled(function: F) -> F:
    """Compile a function that Python calls, and keep the result between runs."""
    return _cached(function, **_OPTIONS)


def compiled_in_place(function: F) -> F:
    """As `compiled`, for a function that allocates nothing and so needs no reference counts."""
    return _cached(function, _nrt=False, **_OPTIONS)


def helper(function: F) -> F:
    """Compile a function that allocates nothing and that only compiled code calls."""
    return cast(F, _njit(_nrt=False, no_cpython_wrapper=True, **_OPTIONS)(function))


def inlined(function: F) -> F:
    """As `helper`, and always merged into its callers."""
    return cast(F, _njit(_nrt=False, no_cpython_wrapper=True, forceinline=True, **_OPTIONS)(function))


def exported(signature: Any, function: F) -> Any:
    """Compile a function to a C address, which `call` takes."""
    callback: Any = ccallback.CFunc(function, sigutils.normalize_signature(signature), {}, {"error_model": "numpy"})
    callback._cache = cache_for(function, cpu_type())
    callback.compile()
    return callback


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
