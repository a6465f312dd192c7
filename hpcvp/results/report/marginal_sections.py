"""The sections that only a marginalised run has. None depends on which cloud is which."""

import re
from functools import partial
from typing import Any

from hpcvp.absorber.model.atomic_data import C_KMS
from hpcvp.absorber.model.components import total_name
from hpcvp.results.hdf5 import Result
from hpcvp.results.report import words
from hpcvp.results.report.count_figure import count_figure
from hpcvp.results.report.depth_figure import SATURATED_TAU, depth_figure
from hpcvp.results.report.depth_profiles import DepthProfile, depth_profiles
from hpcvp.results.report.page import Plot, Section, Table
from hpcvp.results.report.quantities import DETECTED, TOTAL
from hpcvp.results.report.tables import folded
from hpcvp.results.text import flags_of, interval, number, symbol_of, with_error

OF_ABSORBER = "_absorber_"  # in the name of a total, before the absorber's number
# By kind of parameter: what the table calls it, and the factor to that unit.
REGION_TERMS = {
    "continuum": ("continuum", 1.0),
    "slope": ("slope per 100 km/s", 100 / C_KMS),
    "zero": ("zero level", 1.0),
}


def _depth_caption(profile: DepthProfile, symbol: str | None, is_first: bool) -> str:
    caption = f"The absorber at z = {profile.zero_z:.6f}."
    if is_first:
        caption += (
            " Each ion's strongest fitted transition, summed over all clouds, before the instrument's blurring and "
            f"without damping wings. An axis that goes beyond {SATURATED_TAU:.0f} is logarithmic above 1."
        )
    if not profile.is_fitted.all():
        caption += " In the grey, the band comes from the prior and from the other ions."
    if symbol:
        caption += (
            f" The last panel is each velocity's share of what the spectrum tells of {symbol}, once the other "
            "parameters have been fitted. A blend or a fault matters most where it is high."
        )
    return caption


def optical_depth(result: Result) -> Section:
    plots = []
    for index, profile in enumerate(depth_profiles(result.data)):
        constant = profile.constant
        symbol = symbol_of(constant, result.summary["parameters"][constant]) if constant else None
        caption = _depth_caption(profile, symbol, index == 0)
        plots.append(Plot(words.numbered("optical_depth", index), partial(depth_figure, profile, symbol), caption))
    return Section("Optical depth", plots)


def _total_label(name: str, names: list[str]) -> str:
    label = name.removeprefix(TOTAL).replace(OF_ABSORBER, ", free clouds of absorber ")
    return f"{label}, all absorbers" if any(other.startswith(name + OF_ABSORBER) for other in names) else label


def _partly_unseen_totals(result: Result) -> set[str]:
    names = set()
    for profile in depth_profiles(result.data):
        for ion in profile.partly_unseen_ions():
            name = total_name(ion)
            names |= {name, f"{name}{OF_ABSORBER}{profile.absorber}"}
    return names


def total_columns(result: Result) -> Section:
    derived = result.summary["derived"]
    names = sorted(name for name in derived if name.startswith(TOTAL))
    unseen = _partly_unseen_totals(result)
    cells = []
    for name in names:
        row = derived[name]
        estimates = [with_error(row["mean"], row["sd"]), interval(row, "q16", "q84"), interval(row, "q025", "q975")]
        mixing = [number(row["ess"], ".0f"), number(row["rhat"], ".3f")]
        flags = ", ".join(filter(None, [flags_of(row), "partly unseen" if name in unseen else ""]))
        cells.append([_total_label(name, names), *estimates, *mixing, flags])
    header = ["ion", "log N (cm⁻²)", "68% interval", "95% interval", "ESS", "R-hat", "flags"]
    caption = (
        "The mean ± sd of each ion's column, summed over all clouds. Where an ion's lines are all saturated, or all "
        "too weak to see, the prior sets one end of the interval."
    )
    if unseen:
        caption += " Partly unseen: it includes clouds where no line of the ion is fitted, so do not quote it."
    flagged = [name in unseen or not derived[name]["mixed"] for name in names]
    return Section("Total columns", [Table(header, cells, caption, range(1, 6), flagged)])


def _absorber_table(absorbers: list[dict[str, Any]]) -> Table:
    header = ["absorber", "ions", "z", "written clouds freed", "components kept", "mean clouds", "most", "room for"]
    cells = [
        [
            str(place),
            ", ".join(absorber["ions"]),
            "{:.5f} to {:.5f}".format(*absorber["z_limits"]),
            str(absorber["written_clouds_freed"]),
            str(absorber["components_kept"]),
            f"{absorber['mean_clouds']:.1f}",
            f"{absorber['most_clouds']:.0f}",
            str(absorber["slots"]),
        ]
        for place, absorber in enumerate(absorbers, 1)
    ]
    caption = "The last three columns count every free cloud, also those too weak to detect, which follow the prior."
    return Table(header, cells, caption, range(3, 8))


def clouds(result: Result) -> Section:
    caption = (
        "The free clouds, of all absorbers together, that the fit of a draw plainly needs while the others stay as "
        "they are. Two that share one feature both count, and kept components do not."
    )
    plot = Plot("clouds", partial(count_figure, result.derived[DETECTED]), caption)
    return Section("Number of clouds", [plot, _absorber_table(result.summary["absorbers"])])


def _noise_table(parameters: dict[str, dict[str, Any]]) -> Table:
    rows = {name: row for name, row in parameters.items() if row["kind"] == "noise"}
    cells = [
        [name, with_error(row["mean"], row["sd"]), interval(row, "q025", "q975"), flags_of(row)]
        for name, row in rows.items()
    ]
    caption = (
        "For each spectrum: the scatter as a multiple of the stated errors, and the correlation between neighbouring "
        "pixels. The posterior allows for both. A scale far above 1 may also mean a blend that needs a mask."
    )
    flagged = [not row["mixed"] for row in rows.values()]
    return Table(["noise", "mean ± sd", "95% interval", "flags"], cells, caption, (1, 2), flagged)


def _region_of(name: str, regions: list[dict[str, Any]]) -> str:
    """Only the terms that marginalising adds have their region's number in their name."""
    match = re.fullmatch(r"[a-z]+_region_(\d+)_*", name)
    if not match or not 0 < int(match[1]) <= len(regions):
        return ""
    region = regions[int(match[1]) - 1]
    return f"{region['name']} {region['wavelength_a'].mean():.0f} Å".strip()


def _continuum_table(result: Result) -> Table:
    rows = {name: row for name, row in result.summary["parameters"].items() if row["kind"] in REGION_TERMS}
    cells = []
    for name, row in rows.items():
        term, factor = REGION_TERMS[row["kind"]]
        value = with_error(factor * row["mean"], factor * row["sd"])
        cells.append([name, _region_of(name, result.data["regions"]), term, value, flags_of(row)])
    header = ["parameter", "region", "term", "mean ± sd", "flags"]
    flagged = [not row["mixed"] for row in rows.values()]
    return Table(header, cells, "In units of the normalised flux.", (3,), flagged, folded(len(cells), "terms"))


def noise_and_continuum(result: Result) -> Section:
    tables = [_noise_table(result.summary["parameters"]), _continuum_table(result)]
    return Section("Noise and continuum", [table for table in tables if table.rows])
