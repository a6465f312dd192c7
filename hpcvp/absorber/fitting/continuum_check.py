"""A written model that holds its continuum at 1 where the flux is not at 1 gives a wrong constant, and converges."""

from dataclasses import replace

from hpcvp.absorber.fitting.levenberg_marquardt import minimise
from hpcvp.absorber.kernel.likelihood import Likelihood
from hpcvp.absorber.model.components import Kind, Parameter
from hpcvp.arrays import Floats
from hpcvp.errors import InputError

SUSPECT_REDUCED_CHI2 = 2.0  # published fits have up to 1.6, and are spared the second fit
LEAST_OFFSET, MOST_CHI2_SHARE = 0.02, 0.6
ITERATIONS = 40
LEVEL = Parameter("(level)", Kind.CONTINUUM, 1.0, 0.5, 1.5)


def check_continuum(likelihood: Likelihood, best: Floats) -> None:
    """Refuse a poor fit that one continuum level, for all the regions that have none, would mend."""
    model = likelihood.model
    chi2 = likelihood.chi2(best)
    if chi2 < SUSPECT_REDUCED_CHI2 * likelihood.degrees_of_freedom or all(r.continuum for r in model.regions):
        return
    regions = tuple(replace(region, continuum=region.continuum or LEVEL.name) for region in model.regions)
    freed = Likelihood(replace(model, parameters={**model.parameters, LEVEL.name: LEVEL}, regions=regions))
    x = minimise(freed, freed.start, ITERATIONS)
    if abs(x[-1] - 1) > LEAST_OFFSET and freed.chi2(x) < MOST_CHI2_SHARE * chi2:
        raise InputError(
            f"{model.name}: the continuum is at {x[-1]:.3f}, but the model holds it at 1 (χ² is {chi2:.0f}, and "
            f"{freed.chi2(x):.0f} with it free). Give the regions a free continuum, or run with --marginalise."
        )
