"""Small models built in code, for tests of the kernel and the moves."""

from dataclasses import replace

from hpcvp.absorber.model.components import Kind, Simulation
from hpcvp.absorber.model.default_limits import Limits
from hpcvp.absorber.model.spectrum import GaussianProfile
from hpcvp.absorber.simulation.example_models import DEFAULT_LIMITS, Builder
from hpcvp.formats import builtin_atomic_data

Z = 1.2
THREE_CLOUDS = [
    (-13, 4, {"MgII": 12.4, "FeII": 12.1}),
    (0, 3, {"MgII": 12.9, "FeII": 12.7}),
    (12, 6, {"MgII": 12.3, "FeII": 12.0}),
]


def absorber(
    clouds,
    transitions=("MgII 2796", "MgII 2803", "FeII 2382", "FeII 2600"),
    dalpha_ppm=0.0,
    half_width_kms=40.0,
    sigma_kms=2.5,
    pixel_kms=1.3,
    snr=50.0,
    seed=0,
    limits=DEFAULT_LIMITS,
):
    """`clouds` holds (v in km/s, b in km/s, {ion: log N}). With `dalpha_ppm` None there is no constant."""
    builder = Builder(builtin_atomic_data(), Z, limits)
    constant = None if dalpha_ppm is None else builder.parameter("dalpha_ppm", Kind.DALPHA, dalpha_ppm)
    for cloud in clouds:
        builder.cloud(*cloud, constant)
    for name in transitions:
        builder.region(builder.rest_a(name), -half_width_kms, half_width_kms)
    builder.regions = [replace(region, instrument=GaussianProfile(sigma_kms)) for region in builder.regions]
    return builder.model("model", Simulation(snr, seed, pixel_kms))


def narrow_among_broad():
    """As ESPRESSO sees it. The narrow lines need a fine grid; the rest, and the far wings, can do with a coarse one."""
    clouds = [(-30, 0.3, 13.6), (-24, 2.5, 12.6), (-15, 9, 12.8), (2, 1.4, 12.2), (21, 0.2, 12), (24, 4, 13.4)]
    both = [(v_kms, b_kms, {"MgII": log_n, "FeII": log_n - 0.4}) for v_kms, b_kms, log_n in clouds]
    limits = Limits(b_min_kms=0.15)
    return absorber(both, ("MgII 2796", "FeII 2382"), 0.0, 60, sigma_kms=0.87, pixel_kms=0.4, limits=limits)


def long_blend():
    return absorber(
        [(3.5 * k - 26, 3, {"MgII": 12 + 0.1 * (k % 4), "FeII": 11.8}) for k in range(16)], half_width_kms=50
    )


def with_parameter(model, name, **changes):
    return replace(model, parameters={**model.parameters, name: replace(model.parameters[name], **changes)})
