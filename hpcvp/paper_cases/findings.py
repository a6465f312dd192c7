"""The paper's table and its three findings, measured on runs of the simulated absorbers."""

from collections.abc import Mapping
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from hpcvp.arrays import Floats
from hpcvp.catalogue.estimates import weighted_mean
from hpcvp.results import statistics
from hpcvp.results.hdf5 import Result
from hpcvp.sampling import diagnostics


class Published(NamedTuple):
    """(value, error) in ppm, from the paper's real spectra."""

    optimiser: tuple[float, float]
    mcmc: tuple[float, float]


PUBLISHED = {
    "lbqs2206": Published((-5.1, 10.7), (-5.1, 8.8)),
    "lbqs0013": Published((-8.6, 9.4), (-8.3, 7.7)),
    "q0551": Published((-8.0, 10.8), (-8.9, 8.4)),
}
SINGLE, WITH_RED_PAIR = "lbqs2206", "q0551"
RED_PAIR = ("log_n_FeII_red1", "log_n_FeII_red2", "b_kms_red1", "b_kms_red2")
CONSTANT = "dalpha_ppm"


def _row(key: str, summary: dict[str, Any]) -> dict[str, Any]:
    constant = summary["parameters"][CONSTANT]
    row = {name: summary[name] for name in ("name", "redshift", "converged", "reasons", "stages")}
    row |= {
        "optimiser": (constant["optimiser"], constant["optimiser_error"]),
        "mcmc": (constant["mean"], constant["sd"]),
    }
    row |= {"paper_optimiser": PUBLISHED[key].optimiser, "paper_mcmc": PUBLISHED[key].mcmc}
    return row | {"folder": key, "mcse": constant["mcse"]}


def _shape(result: Result, name: str) -> dict[str, Any]:
    row = result.summary["parameters"][name]
    return statistics.shape_of(result.draws[name], row["ess"]) | {"mixed": row["mixed"]}


def _shape_of(values: Floats) -> dict[str, Any]:
    return statistics.shape_of(values, float(diagnostics.bulk_ess(values)))


def joint_shape(result: Result) -> dict[str, Any]:
    """Every projection of a Gaussian is Gaussian. Tests each parameter, and each pair's sum and difference."""
    standard = [(values - values.mean()) / values.std() for values in result.draws.values()]
    pairs = [_shape_of(first + sign * second) for first, second in combinations(standard, 2) for sign in (1, -1)]
    shapes = {name: _shape(result, name) for name in result.draws}
    shapes["worst sum or difference"] = max(
        pairs, key=lambda pair: (not pair["is_gaussian"], pair["gaussian_distance"])
    )
    return {"is_gaussian": all(shape["is_gaussian"] for shape in shapes.values()), "shapes": shapes}


def red_pair(result: Result) -> dict[str, Any]:
    """The shapes are measured with the pair put in order of redshift, which no swap of labels can survive."""
    draws = result.draws
    swapped = draws["z_red1"] > draws["z_red2"]
    ordered = {}
    for name in RED_PAIR:
        values = np.where(swapped, draws[name[:-1] + {"1": "2", "2": "1"}[name[-1]]], draws[name])
        ordered[name] = _shape(result, name) | _shape_of(values)
    row = result.summary["parameters"][CONSTANT]
    comparison = {"shift_sd": (row["mean"] - row["optimiser"]) / row["sd"], "width_ratio": row["width_ratio"]}
    return {"shapes": ordered | {CONSTANT: _shape(result, CONSTANT)}} | comparison


def paper_findings(results: Mapping[str, Result]) -> dict[str, Any]:
    """`results` has the keys of `PUBLISHED`."""
    rows = [_row(key, result.summary) for key, result in results.items()]
    means = {}
    for column in ("optimiser", "mcmc", "paper_optimiser", "paper_mcmc"):
        mean = weighted_mean(*np.array([row[column] for row in rows]).T)
        means[column] = (mean["mean_ppm"], mean["error_ppm"])
    found = {"simulated": True, "method": results[SINGLE].summary["method"], "absorbers": rows, "weighted_mean": means}
    found |= {"converged": all(row["converged"] for row in rows), "single_component": joint_shape(results[SINGLE])}
    return statistics.plain(found | {"red_pair": red_pair(results[WITH_RED_PAIR])})
