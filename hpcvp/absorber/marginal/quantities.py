"""What a marginalised run reports: quantities that do not depend on which slot a cloud is in."""

from collections import Counter, defaultdict

import numpy as np

from hpcvp.absorber.marginal import noise
from hpcvp.absorber.marginal.pool import MarginalModel
from hpcvp.absorber.model.components import total_name
from hpcvp.absorber.population import COLUMNS, SWITCH
from hpcvp.arrays import Floats
from hpcvp.sampling.target import Quantities


def cloud_counts(marginal: MarginalModel, draws: Floats) -> Floats:
    """(..., population): the number of free clouds, detected or not."""
    switches = draws[..., marginal.pool.slots["first"] + SWITCH]
    return np.add.reduceat(switches, marginal.pool.populations["first_slot"], axis=-1)


def total_columns(marginal: MarginalModel, draws: Floats) -> Quantities:
    """Each ion's log of its summed column, kept clouds included.

    An ion that several absorbers have also gets a total for each one's free clouds.
    """
    model = marginal.likelihood.model
    named = {parameter.name: draws[..., i] for i, parameter in enumerate(model.free[: marginal.named])}
    totals: dict[str, Floats] = defaultdict(float)  # type: ignore[arg-type]
    for component in model.components[: marginal.kept_rows]:
        totals[total_name(component.ion)] += model.column(component, named)

    owners = Counter(ion for absorber in marginal.absorbers for ion in absorber.ions)
    lower = marginal.likelihood.density.prior.lower
    for index, absorber in enumerate(marginal.absorbers):
        firsts = marginal.pool.slots["first"][marginal.pool.slots["population"] == index]
        for k, ion in enumerate(absorber.ions):
            column = (draws[..., firsts + SWITCH] * 10 ** draws[..., firsts + COLUMNS + k]).sum(axis=-1)
            column = np.maximum(column, 10 ** lower[firsts[0] + COLUMNS + k])  # a draw may have no clouds
            totals[total_name(ion)] += column
            if owners[ion] > 1:
                totals[f"{total_name(ion)}_absorber_{index + 1}"] = column
    return {name: np.log10(total) for name, total in totals.items() if np.ndim(total)}


def noise_parameters(marginal: MarginalModel, draws: Floats) -> Quantities:
    """For each spectrum: the scatter over the stated errors, and the correlation between neighbouring pixels."""
    count = max(marginal.spectra) + 1
    quantities = {}
    for spectrum in range(count):
        first = marginal.noise + noise.PARAMETERS * spectrum
        suffix = f"_{spectrum + 1}" if count > 1 else ""
        quantities[f"noise_scale{suffix}"] = np.exp(draws[..., first])
        quantities[f"noise_correlation{suffix}"] = draws[..., first + 1]
    return quantities
