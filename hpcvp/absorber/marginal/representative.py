"""One draw of a marginalised run as a model of its own, to plot, to publish, or to give to VPFIT."""

from dataclasses import replace

import numpy as np

from hpcvp.absorber.marginal.quantities import cloud_counts
from hpcvp.absorber.marginal.target import MarginalTarget
from hpcvp.absorber.model.components import Component, Kind, Model, Parameter
from hpcvp.absorber.model.default_limits import Limits
from hpcvp.absorber.population import FRACTION, LN_B, VELOCITY
from hpcvp.arrays import Floats

TYPICAL_SHARE = 0.25  # of the draws: those nearest the medians
COST_OF_A_CLOUD = 3.0  # in log-likelihood
VISIBLE_CHI2 = 1.0  # a cloud that does less for the fit is left out


def typical_draw(target: MarginalTarget, draws: Floats, log_likelihoods: Floats) -> Floats:
    """Of the draws whose headline and detected count are near their medians, the best fit for its number of clouds."""
    values = np.stack([*target.headline_values(draws).values(), draws[..., target.marginal.detected]], axis=-1)
    offsets = (values - np.median(values, axis=(0, 1))) / (values.std(axis=(0, 1)) + 1e-300)
    distances = (offsets**2).sum(axis=-1)
    scores = log_likelihoods - COST_OF_A_CLOUD * cloud_counts(target.marginal, draws).sum(axis=-1)
    scores[distances > np.quantile(distances, TYPICAL_SHARE)] = -np.inf
    return draws[np.unravel_index(scores.argmax(), scores.shape)].copy()


def _visible_slots(target: MarginalTarget, x: Floats) -> list[int]:
    """By rising velocity."""
    target.log_likelihood(x)
    significances = target.cloud_moves.significances(VISIBLE_CHI2)
    slots = np.nonzero(significances > VISIBLE_CHI2)[0].tolist()
    return sorted(slots, key=lambda slot: x[target.marginal.pool.slots["first"][slot] + VELOCITY])


def as_model(target: MarginalTarget, x: Floats) -> Model:
    marginal = target.marginal
    whole = marginal.likelihood.model.with_free_values(target.to_users(x))
    free = whole.free
    parameters = [*free[: marginal.named], *(p for p in whole.parameters.values() if not p.free)]
    components = list(whole.components[: marginal.kept_rows])
    taken = {parameter.name for parameter in parameters}

    def renamed(parameter: Parameter, name: str, b_kms: float = 0.0) -> str:
        while name in taken:  # a kept cloud may come from an earlier representative model
            name += "_"
        lower, upper = parameter.lower, parameter.upper
        if parameter.kind == Kind.Z:
            lower, upper = Limits().of(Kind.Z, parameter.value, b_kms=b_kms)
        parameters.append(replace(parameter, name=name, lower=lower, upper=upper))
        return name

    slots = _visible_slots(target, x)
    stand_in = [] if components else [0]  # as faint as can be, since a model needs a cloud
    for number, slot in enumerate(slots or stand_in, 1):
        population, first, first_row = marginal.pool.slots[slot].tolist()
        z = renamed(free[first + VELOCITY], f"z_cloud{number}", free[first + LN_B].value)
        b = renamed(free[first + LN_B], f"b_kms_cloud{number}")
        rows = whole.components[first_row : first_row + len(marginal.absorbers[population].ions)]
        tie = rows[0].broadening
        if len({whole.atomic.mass_u(row.ion) for row in rows}) == 1:  # every tie gives the same widths
            tie = None
        elif tie and tie.thermal_fraction:
            tie = replace(tie, thermal_fraction=renamed(free[first + FRACTION], f"thermal_fraction_cloud{number}"))
        for row in rows:
            column = whole.parameters[row.log_n]
            column = column if slots else replace(column, value=column.lower)
            log_n = renamed(column, f"log_n_{row.ion.replace('*', 'star')}_cloud{number}")
            components.append(Component(row.ion, log_n, z, b, tie, row.constant))
    return replace(whole, parameters={p.name: p for p in parameters}, components=tuple(components))
