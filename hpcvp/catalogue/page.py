"""The page of a catalogue."""

from functools import partial
from typing import Any

from hpcvp.catalogue import ledger
from hpcvp.catalogue.combination import FLAGS, SCATTERED, UNLIKELY
from hpcvp.catalogue.estimates import weighted_mean
from hpcvp.catalogue.figures import Rows, column, optimiser_figure, redshift_figure
from hpcvp.errors import InputError
from hpcvp.results.report import words
from hpcvp.results.report.page import Headline, Page, Plot, Section, Table
from hpcvp.results.text import number, treatment, with_error
from hpcvp.symbols import SYMBOLS

CAUTIONS = {"poor_fit": "poor fit", "prior_limited": "prior limit", "several_labels": "further labels"}
CAUTIONS |= {"warnings": "warning"}


def _converged(rows: Rows) -> Rows:
    return [row for row in rows if row["status"] == ledger.CONVERGED]


def _headline(constant: str, mean: dict[str, Any], is_blinded: bool) -> Headline:
    details = [f"The weighted mean of {mean['count']} converged absorber(s); statistical error only"]
    if mean["dof"]:
        details.append(f"χ² = {mean['chi2']:.1f} for {mean['dof']} degrees of freedom, p = {mean['p_value']:.2g}")
        if mean["p_value"] < UNLIKELY:
            details.append(SCATTERED)
    return Headline(SYMBOLS[constant], words.in_ppm(mean["mean_ppm"], mean["error_ppm"], is_blinded), details)


def _figures(rows: Rows, constant: str, mean: dict[str, Any] | None) -> Section:
    symbol, stem = SYMBOLS[constant], constant.removesuffix("_ppm")
    label = words.ppm_label(symbol, rows[0]["blinded"])
    spread = "Posterior means and standard deviations. Only converged absorbers enter the weighted mean."
    compared = (
        "The optimiser's value is the written model's minimum nearest the start, with its plain Hessian error. "
        "Lines mark agreement."
    )
    plots = [
        Plot(f"{stem}_redshift", partial(redshift_figure, rows, constant, label, mean), spread),
        Plot(f"{stem}_optimiser", partial(optimiser_figure, rows, constant, label), compared),
    ]
    return Section(f"{symbol} across the catalogue", plots)


def _failures(rows: Rows) -> Section:
    cells = [[r["name"], r["status"], r["reason"], r["folder"]] for r in rows if r["status"] != ledger.CONVERGED]
    return Section("Failed or unfinished", [Table(["name", "status", "reason", "folder"], cells) if cells else "None."])


def _cells(row: dict[str, Any]) -> list[str]:
    constant, flags = row["constant"], [flag for key, flag in CAUTIONS.items() if row[key]]
    flags += ["better minimum found"] if row["start_is_best_minimum"] is False else []
    flags += [] if row["status"] == ledger.CONVERGED else [row["status"]]
    values = ["", "", ""]
    if constant:
        optimiser = with_error(row["optimiser_ppm"], row["optimiser_error_ppm"])
        values = [SYMBOLS[constant], with_error(row[constant], row["error_ppm"]), optimiser]
    checks = [number(row[key], form) for key, form in (("delta_chi2", ".1f"), ("rhat", ".3f"), ("ess", ".0f"))]
    sampled = "" if row["marginalised"] is None else treatment(row)
    return [row["name"], number(row["redshift"], ".4f"), *values, *checks, sampled, ", ".join(flags)]


def _absorbers(rows: Rows) -> Section:
    header = ["name", "z", "constant", "posterior (ppm)", "optimiser (ppm)", "Δχ²", "R-hat", "ESS", "sampled", "flags"]
    caption = (
        "The optimiser and Δχ² describe the written model: Δχ² is the fall from its written values to its best fit. "
        "Each absorber's folder takes `hpcvp report` too."
    )
    flagged = [row["status"] != ledger.CONVERGED for row in rows]
    return Section("Absorbers", [Table(header, [_cells(row) for row in rows], caption, (1, 3, 4, 5, 6, 7), flagged)])


def catalogue_page(name: str, rows: Rows) -> Page:
    """`rows` are those of `read_catalogue`."""
    unlisted = [row["name"] for row in rows if row["status"] == ledger.UNLISTED]
    rows = [row for row in rows if row["status"] != ledger.UNLISTED]
    blinded = {row["blinded"] for row in rows} - {None}
    if len(blinded) > 1:
        raise InputError(f"{name}: mixes blinded and unblinded results. Run `hpcvp unblind` on the catalogue first.")
    headlines, sections, done = [], [], _converged(rows)
    for constant, error in zip(SYMBOLS, ("error_ppm", "dmu_error_ppm"), strict=True):
        kept = [row for row in done if row[constant] is not None and row[error]]  # some measure both constants
        mean = weighted_mean(column(kept, constant), column(kept, error)) if kept else None
        headlines += [_headline(constant, mean, any(blinded))] if mean else []
        if measured := [row for row in rows if row["constant"] == constant and row["error_ppm"]]:
            sections.append(_figures(measured, constant, mean))
    is_whole = len(done) == len(rows)
    verdict = f"{len(done)} of {len(rows)} absorbers converged"
    reasons = [
        f"{count} {status}" for status, count in ledger.tally(rows).items() if count and status != ledger.CONVERGED
    ]
    counts = {meaning: sum(bool(row[flag]) for row in done) for flag, meaning in FLAGS.items()}
    findings = [f"{count} converged absorber(s) {meaning}." for meaning, count in counts.items() if count]
    if 0 < (marginalised := sum(bool(row["marginalised"]) for row in done)) < len(done):
        findings.append(
            f"The mean mixes {marginalised} marginalised and {len(done) - marginalised} as-written results."
        )
    if unlisted:
        findings.append(f"Finished, but no longer in the input table and so left out: {', '.join(unlisted)}.")
    warnings = [f"{row['name']}: {row['warnings']}" for row in rows if row["warnings"]]
    state = {"converged": True, "blinded": any(blinded), "simulated": any(row["simulated"] for row in rows)}
    marks = ([] if is_whole else [f"INCOMPLETE: {len(done)} OF {len(rows)} CONVERGED"]) + words.marks_of(state)
    sections += [_failures(rows), _absorbers(rows)]
    return Page(name, verdict, is_whole, reasons, marks, headlines, findings, sections, warnings)
