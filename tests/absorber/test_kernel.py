"""The compiled model against a slow one built on scipy's Faddeeva function."""

from dataclasses import replace

import numpy as np
import pytest
import reference
from hypothesis import given
from hypothesis import strategies as st
from models import THREE_CLOUDS, Z, absorber, narrow_among_broad

from hpcvp.absorber.kernel.likelihood import Likelihood
from hpcvp.absorber.model.atomic_data import C_KMS
from hpcvp.absorber.model.components import Broadening, Kind, Parameter, Region, Simulation, Term
from hpcvp.absorber.model.default_limits import Limits
from hpcvp.absorber.model.spectrum import GaussianProfile, Spectrum, TabulatedProfile
from hpcvp.absorber.simulation.spectra import simulated

WIDE = Limits(b_min_kms=0.15, b_max_kms=110)


def worst_flux_error(model, step_kms, likelihood=None):
    likelihood = likelihood or Likelihood(model)
    x = likelihood.coordinates.from_users([parameter.value for parameter in model.free])
    pairs = zip(likelihood.fluxes(x), reference.fluxes(likelihood, model, step_kms), strict=True)
    return max(np.abs(fast - slow).max() for fast, slow in pairs)


@pytest.mark.parametrize("b_kms", [0.15, 0.4, 1.0, 3.0, 12.0, 100.0])
@pytest.mark.parametrize("transition", ["MgII 2796", "FeII 2382", "AlII 1670", "AlIII 1854", "MnII 2576", "HI 1215"])
def test_flux_from_weak_to_damped(transition, b_kms):
    ion, half_width = transition.split()[0], 40 + 4 * b_kms
    for sigma_kms, pixel_kms in ((2.5, 2.5), (0.87, 0.4)) if b_kms < 10 else ((2.5, 2.5),):
        clouds = [(0.37, b_kms, {ion: 12.0})]
        model = absorber(clouds, [transition], None, half_width, sigma_kms, pixel_kms, limits=WIDE)
        likelihood = Likelihood(model)
        for log_n in (9, 11, 12, 13, 14, 15.5, 17, 19, 22):
            moved = model.with_values({f"log_n_{ion}_0": log_n})
            assert worst_flux_error(moved, min(b_kms / 15, 0.2), likelihood) < 1e-4, log_n


@given(st.lists(st.floats(0, 1), min_size=13, max_size=13))
def test_flux_anywhere_in_the_prior(shares):
    model = absorber(THREE_CLOUDS, ("MgII 2796", "FeII 2382"))
    likelihood = Likelihood(model)
    x = likelihood.density.prior.lower + np.array(shares) * (
        likelihood.density.prior.upper - likelihood.density.prior.lower
    )
    values = dict(zip((p.name for p in model.free), likelihood.coordinates.to_users(x), strict=True))
    assert worst_flux_error(model.with_values(values), 0.03, likelihood) < 1e-4


def test_flux_where_smooth_lines_share_a_coarse_grid():
    model = narrow_among_broad()
    likelihood, rng = Likelihood(model), np.random.default_rng(0)
    for _ in range(4):
        x = np.maximum(likelihood.start + 0.3 * rng.standard_normal(len(model.free)), likelihood.density.prior.lower)
        assert worst_flux_error(model.with_free_values(likelihood.coordinates.to_users(x)), 0.01, likelihood) < 1e-4
    levels = likelihood.kernel.pixels.levels
    assert len(set(levels["ratio"][levels["ready"] == 1])) > 3


def test_damped_lyman_alpha_out_to_its_far_wings():
    model = absorber([(0, 15, {"HI": 21.3})], ["HI 1215"], None, half_width_kms=9000, sigma_kms=10, pixel_kms=10)
    assert worst_flux_error(model, 1.0) < 1e-4


def test_lyman_continuum_falls_as_wavelength_cubed():
    model = absorber([(0, 20, {"HI": 17.2})], ["HI 1215"], None)
    region = Region(None, 840 * (1 + Z), 905 * (1 + Z), GaussianProfile(20.0))
    likelihood = Likelihood(simulated(replace(model, regions=(region,)), Simulation(50, 0, 20.0)))
    rest_a = likelihood.pixels[0].wavelength_a / (1 + Z)
    expected = np.exp(-(10**17.2) * 6.30e-18 * (rest_a / 911.7536) ** 3)
    assert likelihood.fluxes(likelihood.start)[0] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("grid", ["linear", "jittered", "gap"])
def test_uneven_pixels(grid):
    model = absorber(THREE_CLOUDS, ["MgII 2796"], None, half_width_kms=200)
    region = model.regions[0]
    wavelength = np.linspace(region.lo_a - 0.1, region.hi_a + 0.1, 300)
    if grid == "jittered":
        wavelength += np.random.default_rng(1).uniform(-0.004, 0.004, 300)
    if grid == "gap":
        wavelength = np.delete(wavelength, np.r_[140:143, 151:170])
    spectrum = Spectrum(wavelength, np.ones_like(wavelength), np.full_like(wavelength, 0.02))
    assert worst_flux_error(replace(model, regions=(replace(region, spectrum=spectrum),)), 0.1) < 1e-4


def test_a_lone_pixel_between_two_gaps_keeps_its_width():
    model = absorber(THREE_CLOUDS, ["MgII 2796"], None)
    region, keep = model.regions[0], np.r_[:20, 30, 41:60]
    cut = Spectrum(region.spectrum.wavelength_a[keep], region.spectrum.flux[keep], region.spectrum.error[keep])
    likelihood = Likelihood(replace(model, regions=(replace(region, spectrum=cut),)))
    assert np.diff(likelihood.pixels[0].edges_kms) == pytest.approx(1.3)


def test_tabulated_profile_is_applied_as_vpfit_does():
    """A lopsided table, against point samples convolved and then averaged over each pixel."""
    steps, model = 15, absorber(THREE_CLOUDS, ["MgII 2796"], None)
    offsets = np.arange(-200, 201) * 1.3 / steps
    weights = np.exp(-((offsets / 2.5) ** 2) / 2) + 0.3 * np.exp(-(((offsets - 4) / 1.5) ** 2) / 2)
    region = replace(model.regions[0], instrument=TabulatedProfile(tuple(weights), steps))
    likelihood = Likelihood(replace(model, regions=(region,)))
    edges = likelihood.pixels[0].edges_kms
    v = edges[0, 0] + (np.arange(-200, len(edges) * steps + 200) + 0.5) * 1.3 / steps
    transmission = np.exp(-reference.optical_depth(model, likelihood.lines, region.lo_a * np.exp(v / C_KMS)))
    expected = np.correlate(transmission, weights / weights.sum()).reshape(-1, steps).mean(axis=1)
    assert likelihood.fluxes(likelihood.start)[0] == pytest.approx(expected, abs=1e-4)


def with_every_kind_of_parameter():
    model = absorber(THREE_CLOUDS, dalpha_ppm=30.0)
    extra = [
        Parameter("fraction", Kind.THERMAL_FRACTION, 0.4, 0, 1),
        Parameter("continuum", Kind.CONTINUUM, 1.02, 0.5, 1.5),
        Parameter("slope", Kind.SLOPE, 30.0, -900, 900),
        Parameter("zero", Kind.ZERO, 0.03, -0.5, 0.5),
        Parameter("shift", Kind.SHIFT, 0.4, -5, 5),
    ]
    rows = list(model.components)
    rows[0] = replace(rows[0], minus=("log_n_MgII_2",))
    rows[1] = replace(rows[1], broadening=Broadening(24.0, "thermal_fraction", thermal_fraction="fraction"))
    rows[3] = replace(rows[3], broadening=Broadening(24.0, "b_turb_kms", 1.5))
    rows[5] = replace(rows[5], scaled_by=("log_n_FeII_1", "log_n_MgII_1"))
    first = replace(model.regions[0], continuum="continuum", slope="slope", zero="zero", shift="shift")
    parameters = {**model.parameters, **{parameter.name: parameter for parameter in extra}}
    return replace(model, parameters=parameters, components=tuple(rows), regions=(first, *model.regions[1:]))


def test_ties_sums_and_region_terms():
    assert worst_flux_error(with_every_kind_of_parameter(), 0.1) < 1e-4


@pytest.mark.parametrize(
    "build",
    [
        with_every_kind_of_parameter,
        narrow_among_broad,
        lambda: absorber([(0, 0.3, {"AlII": 13.5})], ["AlII 1670"], None, limits=WIDE).with_values({"b_0": 0.4}),
        lambda: absorber([(0, 15, {"HI": 19})], ["HI 1215"], None, 900, 10, 10).with_values({"log_n_HI_0": 19.1}),
    ],
)
def test_gradient_and_jacobian_match_finite_differences_of_the_reference(build):
    model = build()
    likelihood = Likelihood(model)
    x, information = likelihood.start, likelihood.information(likelihood.start)
    errors, columns = np.concatenate([pixels.error for pixels in likelihood.pixels]), []

    def residuals(at):
        values = dict(zip((p.name for p in model.free), likelihood.coordinates.to_users(at), strict=True))
        modelled = np.concatenate(reference.fluxes(likelihood, model.with_values(values), 0.05))
        return (modelled - np.concatenate([pixels.flux for pixels in likelihood.pixels])) / errors

    for step in 1e-3 * np.eye(len(x)):
        columns.append((residuals(x + step) - residuals(x - step)) / 2e-3)
    jacobian = np.array(columns)
    norms = np.linalg.norm(jacobian, axis=1) + 1e-2
    assert (np.abs(information - jacobian @ jacobian.T) / np.outer(norms, norms)).max() < 5e-3
    expected = 2 * jacobian @ residuals(x)
    assert (np.abs(likelihood.gradient(x) - expected) / (np.abs(expected) + 20 * norms)).max() < 2e-3


def test_a_sum_smaller_than_its_members_is_impossible():
    likelihood = Likelihood(with_every_kind_of_parameter().with_values({"log_n_MgII_2": 12.5}))
    assert likelihood.chi2(likelihood.start) == np.inf


def test_bad_and_masked_pixels_do_not_count():
    model = absorber(THREE_CLOUDS, ["MgII 2796"], None)
    whole, region = Likelihood(model), model.regions[0]
    region.spectrum.flux[10], region.spectrum.error[11], region.spectrum.error[12] = np.nan, -1.0, 0.0
    masked = replace(region, masks_a=(tuple(region.spectrum.wavelength_a[[20, 24]]),))
    likelihood = Likelihood(replace(model, regions=(masked,)))
    assert likelihood.pixel_count == whole.pixel_count - 8
    expected = reference.chi2(likelihood, reference.fluxes(likelihood))
    assert likelihood.chi2(likelihood.start) == pytest.approx(expected, abs=0.02)


@given(st.lists(st.floats(-0.5, 0.5), min_size=13, max_size=13))
def test_coordinates_round_trip(offsets):
    likelihood = Likelihood(absorber(THREE_CLOUDS, ("MgII 2796",)))
    x = likelihood.start + offsets
    assert likelihood.coordinates.from_users(likelihood.coordinates.to_users(x)) == pytest.approx(x, abs=1e-9)


def test_a_term_that_regions_share_acts_like_their_own_and_has_its_slope():
    model = absorber(THREE_CLOUDS)
    levers = np.linspace(-1, 2, len(model.regions))
    distortion = {"distortion": Parameter("distortion", Kind.SHIFT, 0.2, -1.0, 1.0)}
    own = {f"s{k}": Parameter(f"s{k}", Kind.SHIFT, 0.2 * lever, -1.0, 1.0) for k, lever in enumerate(levers)}
    pairs = zip(model.regions, levers, strict=True)
    linked = tuple(replace(region, shared_terms=(Term(Kind.SHIFT, "distortion", lever),)) for region, lever in pairs)
    separate = tuple(replace(region, shift=name) for region, name in zip(model.regions, own, strict=True))
    shared = Likelihood(replace(model, parameters=model.parameters | distortion, regions=linked))
    apart = Likelihood(replace(model, parameters=model.parameters | own, regions=separate))

    assert shared.chi2(shared.start) == pytest.approx(apart.chi2(apart.start))
    slope = levers @ apart.gradient(apart.start)[-len(levers) :]
    curvature = levers @ apart.information(apart.start)[-len(levers) :, -len(levers) :] @ levers
    assert shared.gradient(shared.start)[-1] == pytest.approx(slope, rel=1e-4)
    assert shared.information(shared.start)[-1, -1] == pytest.approx(curvature, rel=1e-4)
