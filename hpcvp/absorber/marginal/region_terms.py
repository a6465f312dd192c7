"""The continuum and zero level that a marginalised model gives each region that has none of its own."""

from dataclasses import replace

import numpy as np

from hpcvp.absorber.kernel.likelihood import Likelihood
from hpcvp.absorber.marginal.assumptions import Assumptions
from hpcvp.absorber.model.atomic_data import C_KMS
from hpcvp.absorber.model.components import Kind, Parameter, Region

BLACK_FLUX = 0.1  # a region has a zero level if three pixels in a row average less
LIMIT_SIGMAS = 12.0


def _is_black(flux: np.ndarray) -> bool:
    return len(flux) >= 3 and bool(np.convolve(flux, np.ones(3) / 3, "valid").min() < BLACK_FLUX)


def with_free_levels(written: Likelihood, assumptions: Assumptions) -> tuple[list[Region], list[Parameter]]:
    """The regions, and their new parameters."""
    regions = []
    parameters = []

    def term(kind: Kind, number: int, mean: float, sd: float) -> str:
        name = f"{kind}_region_{number}"
        while name in written.model.parameters:
            name += "_"
        reach = LIMIT_SIGMAS * sd
        parameters.append(Parameter(name, kind, mean, mean - reach, mean + reach, gaussian=(mean, sd)))
        return name

    for number, (region, pixels) in enumerate(zip(written.model.regions, written.pixels, strict=True), 1):
        if not region.continuum:
            region = replace(region, continuum=term(Kind.CONTINUUM, number, 1.0, assumptions.continuum))
        if not region.slope:
            region = replace(region, slope=term(Kind.SLOPE, number, 0.0, assumptions.slope_per_100_kms * C_KMS / 100))
        if not region.zero and _is_black(pixels.flux[pixels.good]):
            region = replace(region, zero=term(Kind.ZERO, number, 0.0, assumptions.zero))
        regions.append(region)
    return regions, parameters
