"""The numbers in the prior of a marginalised run, as they were stored with it."""

from hpcvp.results.hdf5 import Result
from hpcvp.results.report.page import Table

MEANINGS = {
    "knot_kms": "the most km/s between the knots at which the density of clouds and the ions' trends are learnt",
    "clouds_per_knot": "the mean of each knot's expected number of clouds, which is exponential",
    "b_kms": "the b about which an absorber's median b lies",
    "hydrogen_b_kms": "the same, for an absorber of H I alone",
    "ln_b_median_sd": "the sd of that median, in ln b",
    "ln_b_sd": "the sd of ln b from cloud to cloud",
    "turnover_snr": "the signal-to-noise ratio of the commonest clouds, in the most strongly detected ion",
    "amplitude_dex": "above that, the number of clouds per dex falls by a factor of e over this many dex",
    "offset_dex": "the sd of each other ion's typical column",
    "trend_dex": "the sd of an ion's trend along the profile, at each knot",
    "scatter_dex": "the scale of the prior on an ion's scatter from cloud to cloud",
    "scatter_degrees": "the degrees of freedom of that inverse-χ² prior",
    "tail_degrees": "the degrees of freedom of the scatter itself, which is Student's t",
    "continuum": "the sd of a region's continuum, where the model has none of its own",
    "slope_per_100_kms": "the same for its slope",
    "zero": "the same for its zero level, where lines are black",
    "ln_noise_scale": "the sd of the logarithm of a spectrum's noise scale",
    "noise_correlation": "the sd of the noise's partial autocorrelation at one pixel; at k pixels it is 1/k of this",
}


def assumptions_table(result: Result) -> Table:
    stored = result.priors["assumptions"]
    names = [name for name in MEANINGS | stored if name in stored]
    cells = [[name, f"{stored[name]:g}", MEANINGS.get(name, "")] for name in names]
    caption = "The prior of the free clouds, of the continuum and of the noise."
    return Table(["assumption", "value", "meaning"], cells, caption, (1,))
