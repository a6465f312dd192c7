"""How a run and its quantities are named, on the page and on the figures alike."""

from collections.abc import Mapping
from typing import Any

from hpcvp.results.text import with_error

NOT_CONVERGED, BLINDED, SIMULATED = "NOT CONVERGED: DO NOT QUOTE", "BLINDED", "SIMULATED DATA"
MEANINGS = {
    BLINDED: "Every value of the constant carries one hidden offset. Errors and differences are true.",
    SIMULATED: "These data were made from a model. Nothing here is a measurement of the sky.",
}


def marks_of(summary: Mapping[str, Any]) -> list[str]:
    """What a reader must know before using any number."""
    holds = {NOT_CONVERGED: not summary["converged"], BLINDED: summary["blinded"], SIMULATED: summary["simulated"]}
    return [mark for mark, is_so in holds.items() if is_so]


def ppm_label(symbol: str, is_blinded: bool) -> str:
    return f"{symbol}{' + hidden offset' if is_blinded else ''} (ppm)"


def in_ppm(value: float | None, error: float | None, is_blinded: bool) -> str:
    return f"{with_error(value, error)} ppm{' (blinded)' if is_blinded else ''}"


def numbered(stem: str, index: int) -> str:
    """The name of one figure of a series: stack, stack_2, stack_3."""
    return f"{stem}_{index + 1}" if index else stem
