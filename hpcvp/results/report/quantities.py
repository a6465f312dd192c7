"""A run's quantities by name, and which of them each figure shows."""

import difflib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hpcvp.arrays import Floats
from hpcvp.errors import InputError
from hpcvp.results.hdf5 import Result
from hpcvp.results.report.style import short
from hpcvp.results.report.words import ppm_label
from hpcvp.results.text import is_constant, is_marginalised, symbol_of
from hpcvp.sampling.diagnostics import autocorrelation_length, bulk_ess, rank_rhat

CHI2, DETECTED, TOTAL = "chi2", "detected_clouds", "total_log_n_"
MINUS_2_LN_L = "−2 ln L"
MOST_TRACED, MOST_MARGINALS, USUAL_CORNER, WHOLE_CORNER, MOST_CORNER = 4, 12, 5, 7, 12


@dataclass(frozen=True)
class Quantity:
    name: str
    label: str  # for an axis
    draws: Floats  # (chain, draw)
    row: dict[str, Any]  # its statistics in the summary

    @property
    def rhat(self) -> float:
        return self.row["rhat"] or np.inf  # the summary has None for a chain that never moved

    @property
    def extent(self) -> tuple[float, float]:
        """Limits for an axis. They differ even for chains that did not move."""
        low, high = float(self.draws.min()), float(self.draws.max())
        margin = 0.0 if high - low > 1e-12 * abs(high) else 1e-6 * (abs(low) or 1.0)
        return low - margin, high + margin


def quantities_of(result: Result) -> dict[str, Quantity]:
    summary, found = result.summary, {}
    rows = summary["derived"] | summary["parameters"]
    for name, draws in ({CHI2: -2 * result.log_likelihood} | {**result.derived, **result.draws}).items():
        label = symbol_of(name, rows[name])
        if is_constant(rows[name]):
            label = ppm_label(label, summary["blinded"])
        elif name == CHI2 and name not in result.draws:
            label = "χ²" if summary["kind"] == "absorber" else MINUS_2_LN_L
        found[name] = Quantity(name, short(label), draws, rows[name])
    return found


def misfit_label(result: Result) -> str:
    """What -2 × the log-likelihood is called. It is not χ² where the noise is sampled too."""
    return "χ²" if result.summary["kind"] == "absorber" and not is_marginalised(result.summary) else MINUS_2_LN_L


def _likelihood_quantity(result: Result) -> Quantity:
    """A marginalised run's summary has no row for it: its `chi2` is under the stated errors."""
    draws = -2 * result.log_likelihood
    measures = {"rhat": rank_rhat, "ess": bulk_ess, "autocorrelation_draws": autocorrelation_length}
    row = {key: measure(draws[..., None]).item() for key, measure in measures.items()}
    return Quantity(MINUS_2_LN_L, MINUS_2_LN_L, draws, row)


def headline(result: Result, most: int) -> list[Quantity]:
    """What the run was for. Of too many, those whose chains agree least."""
    every = quantities_of(result)
    chosen = [every[name] for name in result.summary["headline"]]
    return chosen if len(chosen) <= most else sorted(chosen, key=lambda q: -q.rhat)[:most]


def traced(result: Result) -> list[Quantity]:
    """The headline, the misfit, any count of detected clouds that varies, and the parameter that mixes worst."""
    every = quantities_of(result)
    supporting = [every[CHI2]]
    if is_marginalised(result.summary):
        supporting = [_likelihood_quantity(result)] + ([every[DETECTED]] if np.ptp(every[DETECTED].draws) else [])
    chosen = {q.name: q for q in (*headline(result, MOST_TRACED), *supporting)}
    others = [every[name] for name in result.draws if name not in chosen]
    return [*chosen.values(), *sorted(others, key=lambda q: -q.rhat)[:1]]


def _correlation(first: Floats, second: Floats) -> float:
    scale = first.std() * second.std()
    return abs(float(np.mean((first - first.mean()) * (second - second.mean())) / scale)) if scale else 0.0


def for_corner(result: Result, names: Sequence[str] | None) -> list[Quantity]:
    """The named ones; or else the headline and the parameters that correlate most with its first."""
    every = quantities_of(result)
    if not names:
        chosen = headline(result, WHOLE_CORNER)
        totals = [name for name in result.derived if name.startswith(TOTAL)] if is_marginalised(result.summary) else []
        others = [every[name] for name in (*result.draws, *totals) if name not in result.summary["headline"]]
        others.sort(key=lambda q: -_correlation(chosen[0].draws, q.draws))
        return [*chosen, *others][: max(USUAL_CORNER, len(chosen))]
    names = list(dict.fromkeys(names))
    for name in names:
        if name not in every:
            near = difflib.get_close_matches(name, list(every), 3)
            hint = f" Did you mean {' or '.join(near)}?" if near else ""
            raise InputError(f"--corner: this run has no {name!r}.{hint} `hpcvp summary` lists the names.")
    if not 2 <= len(names) <= MOST_CORNER:
        raise InputError(f"--corner: name from 2 to {MOST_CORNER} parameters, not {len(names)}.")
    return [every[name] for name in names]
