"""Simulated absorbers of any size. `simulate` writes one to a folder, and `run` takes one as it is."""

from hpcvp.absorber.model.components import Model
from hpcvp.absorber.simulation import example_models
from hpcvp.errors import InputError
from hpcvp.formats import builtin_atomic_data
from hpcvp.formats.capacity import MAX_COMPONENTS, refuse_above


def metal_absorber(clouds: int, seed: int = 0) -> Model:
    """Mg II and Fe II clouds 12 km/s apart at S/N 50, with 4·clouds + 1 parameters and a true Δα/α of zero."""
    if clouds < 1:
        raise InputError(f"clouds = {clouds}: give at least 1.")
    refuse_above(2 * clouds, MAX_COMPONENTS, "components", "metal_absorber")
    return example_models.metal_absorber(builtin_atomic_data(), clouds, seed)


def hydrogen_absorber(regions: int, dmu_ppm: float = 0.0, seed: int = 0) -> Model:
    """Two H2 clouds at S/N 50, with five forest lines and so 15 parameters in each of at most `regions` regions."""
    if regions < 1:
        raise InputError(f"regions = {regions}: give at least 1.")
    return example_models.hydrogen_absorber(builtin_atomic_data(), regions, dmu_ppm, seed)
