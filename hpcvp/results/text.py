"""A summary as text for a terminal or a log."""

import math
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from hpcvp.symbols import SYMBOLS

WIDTH = 110


def is_constant(row: Mapping[str, Any]) -> bool:
    return row.get("kind") in SYMBOLS


def is_marginalised(summary: Mapping[str, Any]) -> bool:
    """Older summaries lack the key, and are all as written."""
    return bool(summary.get("marginalised"))


def treatment(summary: Mapping[str, Any]) -> str:
    """Which of the two questions a run of an absorber answers. A catalogue's row will do for `summary`."""
    return "marginalised" if is_marginalised(summary) else "as written"


def symbol_of(name: str, row: Mapping[str, Any]) -> str:
    """Δα/α for `dalpha_ppm`, Δα/α [b] for `dalpha_ppm_b`, and any other quantity's own name."""
    if not is_constant(row):
        return name
    kind = row["kind"]
    return SYMBOLS[kind] + ("" if name == kind else f" [{name.removeprefix(kind + '_')}]")


def decimals_for(error: float | None) -> int:
    """Enough to show the error to two or three figures."""
    return max(1 - math.floor(math.log10(error / 3)), 0) if error else 6


def with_error(value: float | None, error: float | None) -> str:
    places = decimals_for(error)
    return f"{number(value, f'.{places}f')} ± {number(error, f'.{places}f')}"


def number(value: float | None, form: str) -> str:
    return "-" if value is None else format(value, form)


def interval(row: Mapping[str, Any], low: str, high: str) -> str:
    form = f".{decimals_for(row['sd'])}f"
    return f"{number(row[low], form)} to {number(row[high], form)}"


def limits_reached(row: Mapping[str, Any]) -> list[str]:
    return [f"{side} limit" for side in row.get("limits_reached", [])]


def flags_of(row: Mapping[str, Any]) -> str:
    return ", ".join(([] if row["mixed"] else ["not mixed"]) + limits_reached(row))


def table(rows: Iterable[Sequence[str]]) -> list[str]:
    """The first column flush left, the others flush right."""
    cells = list(rows)
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]).rstrip() for row in cells]


def _bullets(sentences: Iterable[str]) -> list[str]:
    return [textwrap.fill(sentence, WIDTH, initial_indent="  - ", subsequent_indent="    ") for sentence in sentences]


def warning_lines(result: Mapping[str, Any]) -> list[str]:
    """What a reader or `init` noticed. Older summaries have no such list."""
    return [f"WARNING: {warning}" for warning in result.get("warnings", ())]


def _names(names: Sequence[str]) -> str:
    return ", ".join(names[:6]) + (f" and {len(names) - 6} more" if len(names) > 6 else "")


def cautions(summary: dict[str, Any]) -> list[str]:
    """Sentences on the parameters whose own numbers need care."""
    sentences = []
    limited = sorted(summary["prior_limited"].items(), key=lambda item: item[0] not in summary["headline"])
    if limited:
        named = [f"{name} ({'/'.join(sides)})" for name, sides in limited]
        sentences.append(f"A prior limit shapes {_names(named)}.")
    if summary["unmixed"]:
        sentences.append(f"These have not mixed, so do not quote them: {_names(summary['unmixed'])}.")
    return sentences


def _constants(summary: dict[str, Any]) -> list[str]:
    rows = [["ppm", "optimiser", "posterior", "68% interval", "95% interval", "MCSE", "ESS", "R-hat"]]
    for name, row in summary["parameters"].items():
        if is_constant(row):
            intervals = [interval(row, "q16", "q84"), interval(row, "q025", "q975")]
            estimates = [with_error(row["optimiser"], row["optimiser_error"]), with_error(row["mean"], row["sd"])]
            rows.append([symbol_of(name, row), *estimates, *intervals, number(row["mcse"], ".2g"), *_mixing(row)])
    return [*table(rows), ""] if len(rows) > 1 else []


def _mixing(row: dict[str, Any]) -> list[str]:
    return [number(row["ess"], ".0f"), number(row["rhat"], ".3f")]


def _quantities(rows: dict[str, dict[str, Any]]) -> list[str]:
    lines = [["", "mean ± sd", "median", "ESS", "R-hat", "Gelman-Rubin", "τ (draws)", ""]]
    for name, row in rows.items():
        estimates = [with_error(row["mean"], row["sd"]), number(row["median"], f".{decimals_for(row['sd'])}f")]
        classical = [number(row["gelman_rubin"], ".3f"), number(row["autocorrelation_draws"], ".1f")]
        lines.append([name, *estimates, *_mixing(row), *classical, flags_of(row)])
    return [*table(lines), ""]


def _first_line(summary: dict[str, Any]) -> str:
    marks = [mark for mark, key in (("simulated data", "simulated"), ("BLINDED", "blinded")) if summary[key]]
    how = f" ({treatment(summary)})" if summary["kind"] == "absorber" else ""
    verdict = f"converged{how}" if summary["converged"] else f"NOT CONVERGED{how}; do not quote these numbers"
    return f"{summary['name']}{''.join(f' [{mark}]' for mark in marks)}: {verdict}"


def _chi2_line(summary: dict[str, Any]) -> str:
    nearest = f"{summary['optimiser_chi2']:.2f} at the nearest minimum"
    size = f"{summary['pixels']} pixels, {summary['free_parameters']} free parameters"
    if is_marginalised(summary):
        return f"χ² of the written model: {summary['start_chi2']:.2f} at the start, {nearest}; {size}"
    return f"χ²: {summary['start_chi2']:.2f} as written, {nearest}, {summary['best_chi2']:.2f} at the best; {size}"


def as_text(summary: dict[str, Any], every_parameter: bool = False) -> str:
    lines = [_first_line(summary), *_bullets(summary["reasons"]), *warning_lines(summary), ""]
    lines += _constants(summary)
    others = summary["parameters"] | summary["derived"]
    shown = others if every_parameter else {n: others[n] for n in summary["headline"] if not is_constant(others[n])}
    lines += _quantities(shown) if shown else []
    if "pixels" in summary:
        lines.append(_chi2_line(summary))
    lines += _bullets([*summary["findings"], *cautions(summary)])
    lines.append(
        f"{summary['method']}: {summary['chains']} chains × {summary['draws_per_chain']} draws, "
        f"{number(summary['acceptance'], '.0%')} accepted, {summary['seconds']:.1f} s on {summary['ranks']} rank(s)"
    )
    return "\n".join(lines)
