"""What plots of an absorber need, stored with its result so that they can be drawn without the input files."""

from typing import Any

import numpy as np

from hpcvp.absorber.likelihood import Likelihood
from hpcvp.arrays import Floats

BAND_DRAWS = 200
BAND_QUANTILES = (0.025, 0.158655, 0.5, 0.841345, 0.975)


def _components(likelihood: Likelihood, x: Floats) -> dict[str, Any]:
    """One entry for each ion in each cloud: the names of its parameters, and its own values at `x`."""
    model = likelihood.model.with_values(
        dict(zip((p.name for p in likelihood.model.free), likelihood.coordinates.to_users(x), strict=True))
    )
    rows = model.components
    names = {"ion": [c.ion for c in rows], "log_n_name": [c.log_n for c in rows], "z_name": [c.z for c in rows]}
    names |= {"b_name": [c.b for c in rows], "constant_name": [c.constant or "" for c in rows]}
    values = {"log_n": [model.log_n(c) for c in rows], "z": [model.parameters[c.z].value for c in rows]}
    values |= {"b_kms": [model.b_kms(c) for c in rows], "log_n_is_own": [not (c.minus or c.scaled_by) for c in rows]}
    return names | {name: np.array(column) for name, column in values.items()}


def for_plots(likelihood: Likelihood, x: Floats, draws: Floats | None = None) -> dict[str, Any]:
    """The regions with the model at `x`, and with quantiles of the model over `draws` (chain, draw, coordinate)."""
    regions = []
    for index, (region, pixels, flux) in enumerate(
        zip(likelihood.model.regions, likelihood.pixels, likelihood.fluxes(x), strict=True)
    ):
        lines = [p for p in likelihood.lines if p.region == index and not p.transition.is_lyman_limit]
        entry: dict[str, Any] = {"name": region.name, "spectrum": region.spectrum_name, "model": flux}
        entry |= {"wavelength_a": pixels.wavelength_a, "flux": pixels.flux, "error": pixels.error, "good": pixels.good}
        entry |= {
            "line_component": np.array([p.row for p in lines], dtype=int),
            "line_name": [p.transition.name for p in lines],
        }
        entry |= {
            "line_rest_a": np.array([p.transition.wavelength_a for p in lines]),
            "line_tau": np.array([p.tau for p in lines]),
        }
        regions.append(entry)
    if draws is not None:
        flat = draws.reshape(-1, draws.shape[-1])
        models = [likelihood.fluxes(draw) for draw in flat[:: max(len(flat) // BAND_DRAWS, 1)]]
        for entry, fluxes in zip(regions, zip(*models, strict=True), strict=True):
            entry["model_quantiles"] = np.quantile(fluxes, BAND_QUANTILES, axis=0)
    return {"redshift": likelihood.model.reference_z, "regions": regions, "components": _components(likelihood, x)}
