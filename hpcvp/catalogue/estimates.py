"""Weighted least squares: a mean, and a dipole with a monopole. Values and errors are in ppm."""

import math
from typing import Any

import numpy as np
from scipy.optimize import brentq
from scipy.special import chdtrc

from hpcvp.arrays import Floats

LEAST_SIGHT_LINES, WORST_CONDITION = 5, 1e4


def _solve(design: Floats, values: Floats, errors: Floats) -> tuple[Floats, Floats, float]:
    """Coefficients, their covariance, and χ²."""
    inverse = np.linalg.pinv(design / errors[:, None])
    coefficients = inverse @ (values / errors)
    return coefficients, inverse @ inverse.T, float(np.sum(((values - design @ coefficients) / errors) ** 2))


def _fit(design: Floats, values: Floats, errors: Floats, fit_scatter: bool) -> tuple[Floats, Floats, dict[str, Any]]:
    """The extra scatter, if fitted, is what brings χ² down to the degrees of freedom when added in quadrature."""
    dof, scatter = len(values) - design.shape[1], 0.0
    coefficients, covariance, chi2 = _solve(design, values, errors)
    quality = {"count": len(values), "chi2": chi2, "dof": dof, "p_value": float(chdtrc(dof, chi2)) if dof else None}
    if fit_scatter and dof and chi2 > dof:
        widest = np.ptp(values) * math.sqrt(len(values))
        scatter = brentq(lambda extra: _solve(design, values, np.hypot(errors, extra))[2] - dof, 0, widest)
        coefficients, covariance, _ = _solve(design, values, np.hypot(errors, scatter))
    return coefficients, covariance, quality | {"extra_scatter_ppm": scatter if fit_scatter else None}


def weighted_mean(values: Floats, errors: Floats, fit_scatter: bool = False) -> dict[str, Any]:
    """`chi2` and `p_value` are those of the errors as given, before any fitted scatter."""
    (mean,), covariance, quality = _fit(np.ones((len(values), 1)), values, errors, fit_scatter)
    return {"mean_ppm": float(mean), "error_ppm": math.sqrt(covariance[0, 0])} | quality


def dipole(values: Floats, errors: Floats, positions_deg: Floats, fit_scatter: bool = False) -> dict[str, Any] | None:
    """value = monopole + amplitude × cos(angle from the pole). None where the sight lines cannot fix all four."""
    ra, dec = np.radians(positions_deg).T
    design = np.column_stack([np.ones(len(ra)), np.cos(dec) * np.cos(ra), np.cos(dec) * np.sin(ra), np.sin(dec)])
    if len(np.unique(positions_deg.round(2), axis=0)) < LEAST_SIGHT_LINES or np.linalg.cond(design) > WORST_CONDITION:
        return None
    coefficients, covariance, quality = _fit(design, values, errors, fit_scatter)
    vector, spread = coefficients[1:], covariance[1:, 1:]
    amplitude = float(np.linalg.norm(vector))
    ra, dec = math.atan2(vector[1], vector[0]), math.atan2(vector[2], math.hypot(*vector[:2]))
    east = np.array([-math.sin(ra), math.cos(ra), 0.0])
    north = np.array([-math.sin(dec) * math.cos(ra), -math.sin(dec) * math.sin(ra), math.cos(dec)])
    along, eastward, northward = (math.sqrt(axis @ spread @ axis) for axis in (np.cross(east, north), east, north))
    gain = float(vector @ np.linalg.solve(spread, vector))  # χ² of a monopole alone, less this fit's
    return quality | {
        "amplitude_ppm": amplitude,
        "amplitude_error_ppm": along,
        "ra_deg": math.degrees(ra) % 360,
        "ra_hours": math.degrees(ra) % 360 / 15,
        "ra_error_hours": math.degrees(eastward / max(amplitude * math.cos(dec), eastward / math.pi)) / 15,
        "dec_deg": math.degrees(dec),
        "dec_error_deg": math.degrees(northward / max(amplitude, northward / (math.pi / 2))),
        "monopole_ppm": float(coefficients[0]),
        "monopole_error_ppm": math.sqrt(covariance[0, 0]),
        "delta_chi2": gain,
        "chance": float(chdtrc(3, gain)),
    }
