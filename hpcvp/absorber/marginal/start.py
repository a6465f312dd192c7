"""Starting points of a marginalised model: from a written model's clouds, or from none."""

import numpy as np

from hpcvp.absorber.marginal.pool import MarginalModel
from hpcvp.absorber.model.components import Broadening, Component, Model
from hpcvp.absorber.population import AMPLITUDE, COLUMNS, FRACTION, LN_B, SWITCH, VELOCITY
from hpcvp.arrays import Floats

FAINTEST_SNR = 0.3  # an ion that a written cloud lacks, or has let fade, starts at no more than this
SHARES = np.append(0.5, np.linspace(0.01, 0.99, 50))  # the first stands where the widths cannot tell


def without_clouds(marginal: MarginalModel, written: Model) -> Floats:
    """Whatever is kept as written has the values of `written`. Idle slots hold the faintest clouds allowed."""
    likelihood = marginal.likelihood
    shared = {p.name: p.value for p in written.free if p.name in likelihood.model.parameters}
    x = likelihood.coordinates.from_users(np.array([shared.get(p.name, p.value) for p in likelihood.model.free]))
    x[marginal.pool.slots["first"] + SWITCH] = 0.0
    columns = likelihood.kernel.tables.rows["log_n"][marginal.kept_rows :]
    x[columns] = likelihood.density.prior.lower[columns]
    x[marginal.pool.ions["offset"]] = marginal.pool.ions["offset_mean"]
    return x


def _width_and_share(written: Model, cloud: list[Component], tie: Broadening) -> tuple[float, float]:
    """The reference b and the thermal share that best give the written widths, under the free clouds' tie."""
    squares = np.array([written.b_kms(component) ** 2 for component in cloud])
    _, bases, per_share = np.transpose([tie.terms(written.atomic.mass_u(component.ion)) for component in cloud])
    factors = bases + per_share * SHARES[:, None]
    best = np.var(np.log(squares / factors), axis=1).argmin()
    return float(np.sqrt(np.mean(squares / factors[best]))), float(SHARES[best])


def from_written(marginal: MarginalModel, written: Model) -> Floats:
    """The plain clouds of `written` fill the first slots."""
    likelihood = marginal.likelihood
    pool = marginal.pool
    x = without_clouds(marginal, written)
    values = likelihood.coordinates.to_users(x)
    for absorber, population in zip(marginal.absorbers, pool.populations, strict=True):
        ions = pool.ions[population["first_ion"] :][: population["ions"]]
        tie = likelihood.model.components[pool.slots["first_row"][population["first_slot"]]].broadening
        assert tie
        lead = ions["offset_sd"].argmin()
        firsts = pool.slots["first"][population["first_slot"] :][: len(absorber.plain_clouds)]
        columns = np.tile(np.log10(FAINTEST_SNR * ions["detection"]), (len(firsts), 1))
        for first, rows, own in zip(firsts, absorber.plain_clouds, columns, strict=True):
            components = [written.components[row] for row in rows]
            values[first + LN_B], values[first + FRACTION] = _width_and_share(written, components, tie)
            values[first + SWITCH] = 1.0
            values[first + VELOCITY] = written.parameters[components[0].z].value
            for component in (c for c in components if c.ion in absorber.ions):
                k = absorber.ions.index(component.ion)
                own[k] = max(written.log_n(component), own[k])
            values[first + COLUMNS : first + COLUMNS + len(own)] = own
        if len(firsts):
            values[ions["offset"]] = ions["offset_mean"][lead] + np.median(columns - columns[:, [lead]], axis=0)
            values[firsts + AMPLITUDE] = np.maximum(np.median(columns - values[ions["offset"]], axis=1), -1.0)
    prior = likelihood.density.prior
    margin = 1e-9 * np.minimum(prior.upper - prior.lower, 1.0) * likelihood.coordinates.is_z
    return np.clip(likelihood.coordinates.from_users(values), prior.lower + margin, prior.upper - margin)
