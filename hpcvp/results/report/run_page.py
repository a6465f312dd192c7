"""The page of one run: the sections of its kind of target, and those that every run has."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from hpcvp.results.hdf5 import Result
from hpcvp.results.report import chain_figures, marginal_sections, model_sections, quantities, tables, words
from hpcvp.results.report.assumptions_table import assumptions_table
from hpcvp.results.report.corner_figure import corner_figure
from hpcvp.results.report.page import Animation, Headline, Page, Plot, Section, Table
from hpcvp.results.report.posterior_figure import marginals_figure
from hpcvp.results.report.style import styled
from hpcvp.results.text import cautions, is_constant, is_marginalised, number, symbol_of, treatment, with_error

MOST_PLAIN_HEADLINES = 8


def _headline(name: str, row: dict[str, Any], summary: dict[str, Any]) -> Headline:
    details = [f"68%: {tables.interval(row, 'q16', 'q84')}; 95%: {tables.interval(row, 'q025', 'q975')}"]
    value = with_error(row["mean"], row["sd"])
    if is_constant(row):
        value = words.in_ppm(row["mean"], row["sd"], summary["blinded"])
        optimised = with_error(row["optimiser"], row["optimiser_error"])
        details.append(f"Optimiser, for the written model: {optimised} ppm (plain Hessian error)")
    if summary["kind"] == "absorber":
        details[0] = f"{treatment(summary).capitalize()}. {details[0]}"
    mixing = f"MCSE {number(row['mcse'], '.2g')}, ESS {number(row['ess'], '.0f')}, R-hat {number(row['rhat'], '.3f')}"
    return Headline(symbol_of(name, row), value, [*details, mixing], summary["converged"] and row["mixed"])


def _headlines(summary: dict[str, Any]) -> list[Headline]:
    rows = summary["parameters"] | summary["derived"]
    names = [name for name, row in rows.items() if is_constant(row)] or summary["headline"][:MOST_PLAIN_HEADLINES]
    return [_headline(name, rows[name], summary) for name in names]


def _findings(summary: dict[str, Any]) -> list[str]:
    sentences = [*summary["findings"], *cautions(summary)]
    if "reduced_chi2" in summary and "pixels" in summary:
        subject = "At its nearest minimum, the written model's χ²" if is_marginalised(summary) else "The best χ²"
        sentences.append(
            f"{subject} is {summary['best_chi2']:.1f} for {summary['pixels']} pixels and "
            f"{summary['free_parameters']} free parameters: χ²/ndf = {number(summary['reduced_chi2'], '.3f')}."
        )
    return sentences


def _orbit(result: Result) -> Section:
    from hpcvp.results.orbit_figures import orbit_figures, write_animation

    with styled():
        figures = orbit_figures(result)
    caption = "The velocities, with the best fit and draws from the posterior."
    plots = [Plot(name, partial(figures.__getitem__, name), caption) for name in figures]
    settling = "A chain that starts from a draw of the prior, and settles onto the data."
    return Section("Orbit", [*plots, Animation("settling", partial(write_animation, result), settling)])


def _posterior(result: Result) -> Section:
    shown = quantities.headline(result, quantities.MOST_MARGINALS)
    count = len(result.summary["headline"])
    caption = "The posterior of all chains together."
    if any(is_constant(quantity.row) for quantity in shown):
        caption += (
            " The Gaussian is the optimiser's: the written model's nearest minimum, with its plain Hessian error."
        )
    if count > len(shown):
        caption += f" Of {count} quantities, these are the {len(shown)} on which the chains agree least."
    return Section("Posterior", [Plot("posterior", partial(marginals_figure, shown), caption)])


def _moves(result: Result) -> list[Section]:
    """Results from before format 4 have no records of their moves."""
    rows = []
    for place, stage in enumerate(result.summary["stages"], 1):
        for name, move in stage.get("moves", {}).items():
            shares = [f"{move[key] / move['tried']:.2%}" for key in ("accepted", "diverged")]
            rows.append([f"{place}. {stage['name']}", name, f"{move['tried']:,.0f}", *shares, f"{move['seconds']:.2f}"])
    header = ["stage", "move", "tried", "accepted", "diverged", "seconds"]
    caption = "Summed over all chains and their replicas. A move that is never accepted does nothing for the run."
    folded = f"Show all {len(rows)} rows" if len(rows) > tables.UNFOLDED_ROWS else ""
    return [Section("Moves", [Table(header, rows, caption, range(2, 6), folded=folded)])] if rows else []


def _chains(result: Result) -> list[Section]:
    traced = quantities.traced(result)
    traces = (
        "Each colour on the left is a chain. On the right, chains that agree share every rank evenly, so the map is "
        "pale; a dark band is a chain that keeps to its own values."
    )
    decay = "τ is the integrated autocorrelation length, in draws. On the right, each point is a parameter."
    stages = "Only the last stage is kept as the result. Grey dashes are single chains."
    return [
        Section("Traces and ranks", [Plot("traces", partial(chain_figures.traces_figure, traced), traces)]),
        Section(
            "Autocorrelation",
            [Plot("autocorrelation", partial(chain_figures.autocorrelation_figure, traced, result), decay)],
        ),
        Section("Stages", [Plot("stages", partial(chain_figures.stages_figure, result), stages)]),
        *_moves(result),
    ]


def _corner(result: Result, names: Sequence[str] | None) -> list[Section]:
    shown = quantities.for_corner(result, names)
    caption = "The smoothed contours hold 68% and 95% of the draws."
    if any(quantity.row.get("kind") == "z" for quantity in shown):
        caption += " δv is a redshift's distance from its median."
    caption += "" if names else " Choose other parameters with --corner."
    return [Section("Corner plot", [Plot("corner", partial(corner_figure, shown), caption)])] if len(shown) > 1 else []


def _own_sections(result: Result, of_chains: list[Section]) -> list[Section]:
    """Those of the run's kind, around the ones on its chains."""
    kind = result.summary["kind"]
    if is_marginalised(result.summary):
        return [
            _posterior(result),
            marginal_sections.optical_depth(result),
            model_sections.stack(result),
            marginal_sections.total_columns(result),
            marginal_sections.clouds(result),
            marginal_sections.noise_and_continuum(result),
            *of_chains,
            model_sections.components(result),
        ]
    if kind == "absorber":
        return [model_sections.stack(result), _posterior(result), *of_chains, model_sections.components(result)]
    return [*([_orbit(result)] if kind == "orbit" else []), _posterior(result), *of_chains]


def run_page(result: Result, corner: Sequence[str] | None = None) -> Page:
    summary = result.summary
    priors = [tables.prior_table(result)] + ([assumptions_table(result)] if is_marginalised(summary) else [])
    sections = [
        *_own_sections(result, [*_chains(result), *_corner(result, corner)]),
        Section("Parameters", [tables.quantity_table(result)]),
        Section("Priors", priors),
        Section("Provenance", [tables.provenance_table(result)]),
    ]
    verdict = "Converged" if summary["converged"] else "Not converged: do not quote these numbers"
    return Page(
        summary["name"],
        verdict,
        summary["converged"],
        summary["reasons"],
        words.marks_of(summary),
        _headlines(summary),
        _findings(summary),
        sections,
        summary.get("warnings", ()),
    )
