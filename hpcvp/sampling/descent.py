"""The state of an optimiser between two iterations."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

from hpcvp.arrays import Floats


@dataclass(frozen=True)
class Descent:
    """All that is needed to go on to the very minimum that an uninterrupted fit would reach."""

    x: Floats
    damping: float
    costs: tuple[float, ...]  # at the start, and after each iteration
    most_iterations: int


@runtime_checkable
class Descends(Protocol):
    """A target whose `optimise` can be watched and resumed. The run sets both before it calls that."""

    resumed_descent: Descent | None
    watch_descent: Callable[[Descent], None]
