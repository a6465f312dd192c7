"""What plots of an absorber need, stored with its result so that they can be drawn without the input files."""

from typing import TYPE_CHECKING, Any

import numpy as np

from hpcvp.absorber.kernel.likelihood import Likelihood
from hpcvp.arrays import Floats, some_of

if TYPE_CHECKING:
    from hpcvp.results.assembly import Sample

BAND_DRAWS, INTERVAL_DRAWS = 200, 20_000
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


def own_intervals(likelihood: Likelihood, draws: Floats) -> dict[str, Any]:
    """(component, 3): the 16, 50 and 84% points of each ion's own values, and the parameters that they depend on.

    A thermal tie or a summed column makes these differ from the parameters'.
    """
    model = likelihood.model
    values = dict(zip((p.name for p in model.free), likelihood.coordinates.to_users(draws).T, strict=True))
    columns: dict[str, list] = {"log_n": [], "b_kms": [], "z": []}
    depends_on = []
    for c in model.components:
        z = values.get(c.z, model.parameters[c.z].value)
        own = (np.log10(np.maximum(model.column(c, values), 1.0)), model.b_kms(c, values), z)
        for rows, value in zip(columns.values(), own, strict=True):
            rows.append(np.quantile(value, BAND_QUANTILES[1:4]))
        depends_on.append(" ".join(c.own_parameters))
    return {f"{name}_quantiles": np.array(rows) for name, rows in columns.items()} | {"depends_on": depends_on}


def for_plots(likelihood: Likelihood, x: Floats, labelled: Floats | None = None) -> dict[str, Any]:
    """The regions and the components, with the model at `x`. `labelled` is the same point under other labels.

    Under VPFIT's rule each label has its own lines, so fluxes must take the raw ones.
    """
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
    components = _components(likelihood, x if labelled is None else labelled)
    return {"redshift": likelihood.model.reference_z, "regions": regions, "components": components}


def add_model_bands(data: dict[str, Any], likelihood: Likelihood, draws: Floats) -> None:
    models = [likelihood.fluxes(draw) for draw in draws]
    for entry, fluxes in zip(data["regions"], zip(*models, strict=True), strict=True):
        entry["model_quantiles"] = np.quantile(fluxes, BAND_QUANTILES, axis=0)


def with_posterior(likelihood: Likelihood, best: Floats, labelled: Floats, sample: "Sample") -> dict[str, Any]:
    """`for_plots` at the best fit, with quantiles over the draws. `labelled` is that fit under the draws' labels."""
    data = for_plots(likelihood, best, labelled)
    data["components"] |= own_intervals(likelihood, some_of(sample.draws, INTERVAL_DRAWS))
    add_model_bands(data, likelihood, some_of(sample.raw, BAND_DRAWS))
    return data
