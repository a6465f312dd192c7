"""Commands on many absorbers."""

import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import hpcvp
from hpcvp.cli import options
from hpcvp.cli.launch import exit_together, relaunch
from hpcvp.cli.progress import tally_line
from hpcvp.ensemble.world import everyone
from hpcvp.results import text
from hpcvp.symbols import SYMBOLS

SOME_FAILED = 4
# The first that any row has decides. Rows that no job is working on are left to a requeued one.
EXIT_STATUSES = {"stopped": options.RESUMABLE, "pending": options.RESUMABLE}
EXIT_STATUSES |= {"failed": SOME_FAILED, "not converged": options.NOT_CONVERGED}


def _announce(name: str, status: str, reason: str) -> None:
    sys.stderr.write(f"{name}: {status}{reason and '. '}{reason}\n")  # one write, since many ranks share the stream
    sys.stderr.flush()


def _catalogue_text(rows: list[dict[str, Any]]) -> list[str]:
    cells = [["ppm", "", "optimiser", "posterior", "Δχ²", "sampled", "status"]]
    for row in rows:
        found = ["", "", "", ""]
        if constant := row["constant"]:
            found = [SYMBOLS[constant], text.with_error(row["optimiser_ppm"], row["optimiser_error_ppm"])]
            found += [text.with_error(row[constant], row["error_ppm"]), f"{row['delta_chi2']:.1f}"]
        sampled = "" if row["marginalised"] is None else text.treatment(row)
        cells.append([row["name"], *found, sampled, row["status"]])
    lines = [*text.table(cells), ""]
    lines += [f"{row['name']}: {row['reason']}" for row in rows if row["status"] in ("failed", "unlisted")]
    lines += [f"{row['name']}: WARNING: {row['warnings']}" for row in rows if row["warnings"]]
    return lines + (["BLINDED: the values carry a hidden offset."] if any(row["blinded"] for row in rows) else [])


def catalogue(
    table: Annotated[
        Path, Argument(metavar="TABLE", help="CSV or ECSV with name and model, or name, spectrum, z and fwhm_kms.")
    ],
    out: options.Out,
    atom: options.Atom = None,
    setup: options.Setup = None,
    method: options.Method = None,
    as_written: options.AsWritten = False,
    marginalise: options.Marginalise = False,
    seed: options.Seed = None,
    chains: options.Chains = None,
    target_ess: options.TargetEss = None,
    max_time: Annotated[
        float | None, Option(metavar="SECONDS", help="The most for each absorber. Default: its config's, or 7200.")
    ] = None,
    ranks_per_absorber: Annotated[
        int | None, Option(min=1, help="Ranks in each group. Default: 1, or up to 4 where ranks outnumber absorbers.")
    ] = None,
    ranks_per_chain: options.RanksPerChain = None,
    tries: options.Tries = None,
    blind: options.Blind = False,
    ranks: options.Ranks = None,
    as_json: options.Json = False,
) -> None:
    """Sample each absorber of a table, and write DIR/catalogue.csv. The same command again does what is left.

    Exits 4 if any absorber failed, else 3 if any did not converge, and 75 after a signal or if rows are left undone.
    """
    from hpcvp.catalogue import ledger

    relaunch(ranks)
    world = everyone()
    settings = {"method": method, "seed": seed, "chains": chains, "target_ess": target_ess, "max_time": max_time}
    settings |= {"ranks_per_chain": ranks_per_chain, "tries": tries, "ranks_per_absorber": ranks_per_absorber}
    settings |= {"as_written": as_written or None, "marginalise": marginalise or None}
    rows = hpcvp.run_catalogue(table, out, atom=atom, setup=setup, blind=blind, announce=_announce, **settings)
    notes = ledger.read_notes(out) if world.is_root else []
    counts = ledger.tally(rows)
    if world.is_root and as_json:
        options.print_json({"counts": counts, "absorbers": rows, "notes": notes})
    elif world.is_root:
        print(*_catalogue_text(rows), *notes, f"{tally_line(counts)}; see {out / ledger.TABLE}", sep="\n")
    exit_together(world, next((code for status, code in EXIT_STATUSES.items() if counts[status]), options.DONE))


def _quality(fit: dict[str, Any]) -> str:
    line = f"{fit['count']} row(s), χ² = {fit['chi2']:.1f} for {fit['dof']} degrees of freedom"
    line += f" (p = {fit['p_value']:.2g})" if fit["dof"] else ""
    return line + ("" if fit["extra_scatter_ppm"] is None else f", extra scatter {fit['extra_scatter_ppm']:.3g} ppm")


def _mean_line(title: str, fit: dict[str, Any]) -> str:
    return f"{title} = {text.with_error(fit['mean_ppm'], fit['error_ppm'])} ppm; {_quality(fit)}"


def _dipole_lines(fit: dict[str, Any]) -> list[str]:
    return [
        f"Dipole: {text.with_error(fit['amplitude_ppm'], fit['amplitude_error_ppm'])} ppm towards "
        f"RA {fit['ra_hours']:.2f} ± {fit['ra_error_hours']:.2f} h, Dec {fit['dec_deg']:.1f} ± "
        f"{fit['dec_error_deg']:.1f}°; monopole {text.with_error(fit['monopole_ppm'], fit['monopole_error_ppm'])} ppm",
        f"  {_quality(fit)}",
        f"  χ² is {fit['delta_chi2']:.1f} below a monopole's. The chance of that by noise is {fit['chance']:.2g}.",
    ]


def combine(
    table: Annotated[
        Path, Argument(metavar="TABLE", help="A catalogue's table or folder, or any table of values and errors.")
    ],
    value: Annotated[
        str | None, Option(metavar="COLUMN", help="The values. Default: dalpha_ppm, or dmu_ppm if that is empty.")
    ] = None,
    error: Annotated[str | None, Option(metavar="COLUMN", help="Their errors. Default: error_ppm.")] = None,
    unit: Annotated[str | None, Option(help="ppm or a number such as 1e-5, for columns that state none.")] = None,
    where: Annotated[
        list[str] | None, Option(metavar="TEST", help="Keep rows such as outlier=0 or 'redshift>1.8'. May be repeated.")
    ] = None,
    by: Annotated[str | None, Option(metavar="COLUMN", help="Also give a mean for each value of this column.")] = None,
    add_scatter: Annotated[
        list[str] | None,
        Option(metavar="[TEST:]SIZE", help="Add this to the errors in quadrature, in their unit. May be repeated."),
    ] = None,
    fit_scatter: Annotated[
        bool, Option("--fit-scatter", "--extra-scatter", help="Fit the extra scatter that makes χ²/ndf 1.")
    ] = False,
    include_unconverged: Annotated[
        bool, Option("--include-unconverged", help="Keep the rows that did not converge.")
    ] = False,
    as_json: options.Json = False,
) -> None:
    """Give the weighted mean of a table, and a dipole with a monopole where it has coordinates."""
    selection = {"where": where or (), "by": by, "include_unconverged": include_unconverged}
    scatter = {"add_scatter": add_scatter or (), "fit_scatter": fit_scatter}
    result = hpcvp.combine(table, value=value, error=error, unit=unit, **selection, **scatter)
    if as_json:
        return options.print_json(result)
    lines = [_mean_line(SYMBOLS[result["constant"]] + (" [BLINDED]" if result["blinded"] else ""), result)]
    lines += [_mean_line(f"  {by} {name or '(empty)'}: mean", fit) for name, fit in result["subsets"].items()]
    lines += _dipole_lines(result["dipole"]) if result["dipole"] else []
    lines += ["Values are from {!r}, and errors from {!r}.".format(*result["columns"])] if value and not error else []
    lines += [f"Left out: {count} row(s), {reason}." for reason, count in result["left_out"].items()]
    print(*lines, *result["notes"], sep="\n")
