"""Methods: which moves a chain makes in each stage, and how one stage's pooled draws shape the next."""

from hpcvp.sampling.methods.auto.method import Auto
from hpcvp.sampling.methods.base import Method
from hpcvp.sampling.methods.paper import StagedMultipleTry
from hpcvp.sampling.methods.textbook import TextbookMetropolis
from hpcvp.sampling.target import Target

METHODS: dict[str, type[Method]] = {"auto": Auto, "mtm": StagedMultipleTry, "metropolis": TextbookMetropolis}


def method_class(name: str, target: Target) -> type[Method]:
    return target.auto_method if name == "auto" and target.auto_method else METHODS[name]
