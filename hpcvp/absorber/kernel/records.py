"""The arrays that the compiled χ² works on. Velocities are c·ln λ in km/s, up to a constant."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from hpcvp.arrays import Floats, Records, Singles
from hpcvp.sampling.team import Team


def record_type(ints: str = "", floats: str = "", singles: str = "") -> np.dtype:
    groups = ((ints, np.int64), (floats, np.float64), (singles, np.float32))
    return np.dtype([(name, kind) for names, kind in groups for name in names.split()], align=True)


def record_array(dtype: np.dtype, entries: Iterable[Mapping[str, float]]) -> Records:
    """Fields that an entry lacks are zero."""
    return np.array([tuple(entry.get(name, 0) for name in dtype.names or ()) for entry in entries], dtype=dtype)


# The model depends on its parameters only through the quantities of each component and each region, to which links
# tie them. They are numbered QUANTITIES·owner + these, where the owners are the components and then the regions.
QUANTITIES = 4
LN_N, VELOCITY, LN_B, CONSTANT = range(QUANTITIES)
CONTINUUM, SLOPE, ZERO, SHIFT = range(QUANTITIES)
NOISE_LAGS = 3  # the pixels before it that a pixel's noise may depend on

# One component. The integers up to `switch` index `values`; the ranges are of its links and of `line_order`.
ROW = record_type(
    ints="log_n z b fraction constant times over switch "
    "is_absent first_link first_minus stop_link first_line stop_line",
    floats="b2_constant b2_share b2_per_fraction b2_floor column ln_column b_kms ln_b",
)
# One entry of ∂quantity/∂value.
LINK = record_type(ints="quantity value", floats="derivative")
# One transition of one component in one region; from `centre` on, its shape at the current values.
LINE = record_type(
    ints="row region first_rule stop_rule is_limit is_edited first_node stop_node",
    floats="origin shift1 shift2 strength ln_strength damping_kms ramp_kms "
    "centre width_kms ln_b_gain tau0 core_kms wing_kms lo hi spread_kms spacing_kms tolerance",
)
# A stand-in for a transition's isotopic structure, whose error is about `error`/b^`order`.
RULE = record_type(ints="first_node stop_node order", floats="error widening_kms2 spread_kms")
NODE = record_type(floats="offset_kms share root_share")
REGION = record_type(
    ints="first_quantity first_link stop_link first_line stop_line first_segment stop_segment first_cumulative "
    "is_whitened",
    floats="continuum slope zero shift tolerance ln_tolerance instrument_b_kms ln_instrument_b reach_kms",
)
# A run of pixels that shares one grid of samples. `lo` and `hi` bound the samples that its pixels see.
# Every line that reaches it is in its range of lines. `signal` is its χ² with no lines.
# The rest serves partial updates.
SEGMENT = record_type(
    ints="region first_pixel blocks uniform first_level stop_level first_line stop_line "
    "is_edited first_background background_level",
    floats="lo hi signal chi2 chi2_before background_spacing_kms",
)
# One choice of grid for a segment, and where its instrument weights are. `ratio` sets its coarse grid's spacing.
LEVEL = record_type(ints="samples squares first_weight ready ratio", floats="spacing_kms")
# The stretch of samples that one node of one line covers, and where its profile is kept.
PIECE = record_type(ints="line first stop kept", floats="tau0")
TEAM = record_type(ints=" ".join(Team._fields))
CUMULATIVE_POINTS = 4096
Span = tuple[Any, Any]  # first and stop


class LineTables(NamedTuple):
    values: Floats  # free coordinates, fixed ones, then 0 and 1
    rows: Records
    every_row: np.ndarray
    every_owner: np.ndarray  # of quantities
    links: Records
    lines: Records  # by region, then by wavelength
    line_order: np.ndarray  # the same, by row
    rules: Records
    nodes: Records
    regions: Records


class Pixels(NamedTuple):
    """Segments are padded to whole blocks of eight with pixels of no weight."""

    segments: Records
    levels: Records
    edges_kms: Floats  # (pixel, 2)
    cumulative: Floats  # each region's instrument profile, integrated
    weights: Singles  # squares of (pixel, sample), filled on first use
    stencils: Singles  # for the coarse grids
    flux: Singles
    inverse_error: Singles
    lever: Singles  # λ/pivot - 1
    transmission: Singles  # the last evaluation's, convolved
    model: Singles
    whitening: Singles  # (lag, pixel), used by regions that are whitened
    log_norm: Floats  # just one number: the log-likelihood is this less χ²/2


class Scratch(NamedTuple):
    samples: Singles
    adjoint: Singles
    profiles: Singles
    residuals: Singles  # one segment's
    whitened: Singles
    pieces: Records
    quantity_slopes: Floats
    value_slopes: Floats
    team: Records  # just one
    mailbox: Floats  # (sent or received, slope)


class Kernel(NamedTuple):
    tables: LineTables
    pixels: Pixels
    scratch: Scratch


def empty_kernel() -> Kernel:
    """An example from which numba takes the type."""

    def of(*kinds: Any) -> list[np.ndarray]:
        return [np.zeros(0, kind) for kind in kinds]

    singles = [np.float32] * 3
    no_filter = np.zeros((0, 0), np.float32)
    return Kernel(
        LineTables(*of(float, ROW, np.int64, np.int64, LINK, LINE, np.int64, RULE, NODE, REGION)),
        Pixels._make(
            [*of(SEGMENT, LEVEL), np.zeros((0, 2)), *of(float, np.float32, *singles, *singles), no_filter, np.zeros(0)]
        ),
        Scratch._make([*of(*singles, np.float32, np.float32, PIECE, float, float, TEAM), np.zeros((0, 0))]),
    )
