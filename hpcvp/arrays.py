"""Names for array types, and a way to thin draws."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[Any]  # doubles; NumPy's own annotations lose track of the precision
Singles: TypeAlias = NDArray[np.float32]
Ints: TypeAlias = NDArray[np.int64]
Flags: TypeAlias = NDArray[np.bool_]
Records: TypeAlias = Any  # a structured array, whose fields compiled code reads as attributes
Record: TypeAlias = Any


def some_of(draws: Floats, most: int) -> Floats:
    """(draw, ...): at most so many of (chain, draw, ...), evenly spread, without copying the rest."""
    count = draws.shape[0] * draws.shape[1]
    return draws[np.unravel_index(np.arange(0, count, -(-count // most)), draws.shape[:2])]
