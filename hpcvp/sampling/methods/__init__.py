"""Methods: which moves a chain makes in each stage, and how one stage's pooled draws shape the next."""

from hpcvp.sampling.methods.auto import Auto
from hpcvp.sampling.methods.base import Method
from hpcvp.sampling.methods.paper import StagedMultipleTry
from hpcvp.sampling.methods.textbook import TextbookMetropolis

METHODS: dict[str, type[Method]] = {"auto": Auto, "mtm": StagedMultipleTry, "metropolis": TextbookMetropolis}
