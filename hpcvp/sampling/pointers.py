"""Raw pointers, for log-likelihoods that are compiled to `density.SIGNATURE`."""

from typing import Any

from numba import types
from numba.core import cgutils

from hpcvp.jit.compiling import intrinsic
from hpcvp.sampling.density import DOUBLES


@intrinsic
def doubles_at(context: Any, address: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.inttoptr(values[0], context.get_value_type(DOUBLES))

    return DOUBLES(address), build


@intrinsic
def is_null(context: Any, pointer: Any) -> Any:
    return types.boolean(pointer), lambda context, builder, signature, values: cgutils.is_null(builder, values[0])
