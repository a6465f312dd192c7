"""The tables that every run has: its quantities, its priors and its provenance."""

import math
from typing import Any

from hpcvp.results.hdf5 import Result
from hpcvp.results.report.page import Table
from hpcvp.results.text import flags_of, interval, limits_reached, number, with_error

UNFOLDED_ROWS = 30
WITHHELD = "withheld"


def folded(count: int, what: str) -> str:
    return f"Show all {count} {what}" if count > UNFOLDED_ROWS else ""


def quantity_table(result: Result) -> Table:
    rows, cells = result.summary["parameters"] | result.summary["derived"], []
    for name, row in rows.items():
        estimates = [with_error(row["mean"], row["sd"]), interval(row, "q16", "q84"), number(row["mcse"], ".2g")]
        cells.append([name, *estimates, number(row["ess"], ".0f"), number(row["rhat"], ".3f"), flags_of(row)])
    header = ["name", "mean ± sd", "68% interval", "MCSE", "ESS", "R-hat", "flags"]
    caption = "The free parameters, then the derived quantities. MCSE is the Monte Carlo error of the mean."
    return Table(
        header, cells, caption, range(1, 6), [not r["mixed"] for r in rows.values()], folded(len(rows), "quantities")
    )


def _prior_form(priors: dict[str, Any], index: int) -> str:
    if "gaussian_sd" in priors and math.isfinite(sd := priors["gaussian_sd"][index]):
        return f"Gaussian, mean {_bound(priors['gaussian_mean'][index])}, sd {sd:.4g}"
    return "flat in the logarithm" if "flat_in_log" in priors and priors["flat_in_log"][index] else "flat"


def _bound(value: float) -> str:
    return WITHHELD if math.isnan(value) else f"{value:.8g}"


def prior_table(result: Result) -> Table:
    priors, cells = result.priors, []
    # The density of a user's own function holds its prior, so only the bounds are known here.
    knows_form = result.summary["kind"] != "density"
    for index, name in enumerate(priors["names"]):
        form = _prior_form(priors, index) if knows_form else "part of the density"
        reached = ", ".join(limits_reached(result.summary["parameters"][name]))
        cells.append([name, _bound(priors["lower"][index]), _bound(priors["upper"][index]), form, reached])
    header = ["parameter", "lower limit", "upper limit", "form", "shapes the posterior"]
    return Table(header, cells, numeric=(1, 2), folded=folded(len(cells), "priors"))


def _pairs(mapping: dict[str, Any], joint: str) -> str:
    return ", ".join(f"{key}{joint}{value}" for key, value in mapping.items())


def provenance_table(result: Result) -> Table:
    provenance, summary = result.provenance, result.summary
    sampling = f"{summary['method']}: {summary['chains']} chains × {summary['draws_per_chain']} draws"
    rows = [
        ["written", provenance["written"]],
        ["sampling", f"{sampling}, {summary['seconds']:.1f} s on {summary['ranks']} rank(s)"],
        ["settings", _pairs(provenance["settings"], " = ")],
        ["software", _pairs(provenance["versions"] | {"Python": provenance["python"], "MPI": provenance["mpi"]}, " ")],
    ]
    if "atomic_data" in provenance:
        rows.append(["atomic data", f"{provenance['atomic_data']}, SHA-256 {provenance.get('atomic_data_sha256', '')}"])
    rows += [["input", f"{file['name']}, SHA-256 {file['sha256']}"] for file in provenance.get("inputs", [])]
    rows += [["read as", note] for note in provenance.get("notes", [])]
    return Table(["what", "value"], rows)
