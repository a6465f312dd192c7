"""Parameters as a reader collects them: unique names, and starting values inside their limits."""

import re

from hpcvp.absorber.model.components import Parameter
from hpcvp.errors import InputError


def plain(text: str) -> str:
    """An ion or a label as part of a parameter's name."""
    return re.sub(r"[^A-Za-z0-9_]", "_", text.replace("??", "unknown").replace("*", "star"))


class Names:
    """Hands out names that differ even ignoring case, as file names and table columns must."""

    def __init__(self) -> None:
        self._taken: set[str] = set()

    def claim(self, *wishes: str) -> str:
        """The first wish that is unused, or else the last with a number."""
        name = next((wish for wish in wishes if wish.lower() not in self._taken), wishes[-1])
        count = 1
        while name.lower() in self._taken:
            count += 1
            name = f"{wishes[-1]}_{count}"
        self._taken.add(name.lower())
        return name


def start_inside(parameter: Parameter, value: float, rounding: float, where: str, fix: str) -> float:
    """`value`, moved onto a limit that it misses only by `rounding`."""
    if not parameter.lower < parameter.upper:
        raise InputError(
            f"{where}: the limits of {parameter.name}, {parameter.lower:.10g} to {parameter.upper:.10g}, "
            f"leave no room. {fix}"
        )
    if not parameter.lower - rounding <= value <= parameter.upper + rounding:
        raise InputError(
            f"{where}: {parameter.name} starts at {value:.10g}, outside its prior of "
            f"{parameter.lower:.10g} to {parameter.upper:.10g}. {fix}"
        )
    return min(max(value, parameter.lower), parameter.upper)
