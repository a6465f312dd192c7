"""Every number in the prior of a marginalised model. They are stored with each result."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Assumptions:
    # The clouds, as `absorber.population` describes them.
    knot_kms: float = 20.0  # at most
    clouds_per_knot: float = 2.0  # the mean of each knot's expected count, which is exponential
    b_kms: float = 4.0  # about which the absorber's median b lies
    hydrogen_b_kms: float = 20.0  # the same, for an absorber of H I alone
    ln_b_median_sd: float = 0.4
    ln_b_sd: float = 0.6  # from cloud to cloud
    turnover_snr: float = 10.0  # the signal-to-noise ratio of the commonest clouds, in the lead ion
    amplitude_dex: float = 0.72  # above the turnover, dn/dN falls as N^-1.6
    offset_dex: float = 1.5  # of each other ion, about the column that has the turnover's signal-to-noise ratio
    trend_dex: float = 0.2  # at each knot
    scatter_dex: float = 0.18  # the scale of the scatter's inverse-χ² prior
    scatter_degrees: float = 4.0
    tail_degrees: float = 3.0  # of Student's t

    # The standard deviations of each region's terms, where the model has none of its own.
    continuum: float = 0.03
    slope_per_100_kms: float = 0.01
    zero: float = 0.02  # only where lines are black

    # Those of each spectrum's noise.
    ln_noise_scale: float = 0.3
    noise_correlation: float = 0.3  # the partial autocorrelation at one pixel; at k pixels, 1/k of this
