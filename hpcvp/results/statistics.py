"""Each quantity's posterior statistics and diagnostics, as `summary.json` gives them."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from hpcvp.arrays import Floats
from hpcvp.sampling import diagnostics
from hpcvp.sampling.verdict import PARAMETER_RHAT

QUANTILES = {"q025": 0.025, "q16": 0.158655, "median": 0.5, "q84": 0.841345, "q975": 0.975}
MIXED_ESS = 100
AT_ONCE = 200_000  # numbers; bounds the memory of the transforms
NEAR_LIMIT_SD, NEAR_LIMIT_SHARE = 0.2, 0.02
GAUSSIAN_DISTANCE = 0.02


def plain(value: Any) -> Any:
    """The same content in the types of JSON, which has no infinity or NaN: those become None."""
    if isinstance(value, Mapping):
        return {name: plain(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, np.ndarray | np.generic):
        return plain(value.tolist())
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _columns(draws: Floats) -> dict[str, Floats]:
    rhat = diagnostics.rank_rhat(draws)
    ess = diagnostics.bulk_ess(draws)
    columns = {"mean": draws.mean(axis=(0, 1)), "sd": draws.std(axis=(0, 1), ddof=1)}
    columns |= dict(zip(QUANTILES, np.quantile(draws, list(QUANTILES.values()), axis=(0, 1)), strict=True))
    # Standardised, since the spread of a redshift is below the tolerance at which ArviZ takes values as constant.
    unit = np.where(columns["sd"] > 0, columns["sd"], 1.0)
    mcse = unit * diagnostics.mcse((draws - columns["mean"]) / unit)
    columns |= {"mcse": mcse, "ess": ess, "ess_tail": diagnostics.tail_ess(draws), "rhat": rhat}
    columns |= {
        "gelman_rubin": diagnostics.gelman_rubin(draws),
        "autocorrelation_draws": diagnostics.autocorrelation_length(draws),
    }
    return columns | {"mixed": (rhat < PARAMETER_RHAT) & (ess >= MIXED_ESS)}


def describe(quantities: Mapping[str, Floats]) -> dict[str, dict[str, Any]]:
    """Statistics of each (chain, draw) array."""
    names = list(quantities)
    result: dict[str, dict[str, Any]] = {}
    batch = max(AT_ONCE // quantities[names[0]].size, 1) if names else 1
    for first in range(0, len(names), batch):
        chosen = names[first : first + batch]
        columns = _columns(np.stack([quantities[name] for name in chosen], axis=-1))
        result |= {name: {key: column[i] for key, column in columns.items()} for i, name in enumerate(chosen)}
    return result


def shape_of(draws: Floats, ess: float) -> dict[str, Any]:
    """Gaussian means that the largest gap between the two distribution functions is within 0.02, beyond noise."""
    from scipy.special import ndtr

    standard = np.sort((draws.ravel() - draws.mean()) / (draws.std() or 1.0))
    distance = np.abs(ndtr(standard) - (np.arange(len(standard)) + 0.5) / len(standard)).max()
    moments = {"skewness": np.mean(standard**3), "excess_kurtosis": np.mean(standard**4) - 3}
    return moments | {"gaussian_distance": distance, "is_gaussian": distance < GAUSSIAN_DISTANCE + 0.7 / math.sqrt(ess)}


def limits_reached(draws: Floats, lower: Floats, upper: Floats) -> list[list[str]]:
    """For each coordinate of (chain, draw, coordinate), the limits at which the posterior is still dense."""
    near = NEAR_LIMIT_SD * draws.std(axis=(0, 1))
    shares = {"lower": (draws < lower + near).mean(axis=(0, 1)), "upper": (draws > upper - near).mean(axis=(0, 1))}
    return [[side for side, share in shares.items() if share[i] > NEAR_LIMIT_SHARE] for i in range(len(lower))]
