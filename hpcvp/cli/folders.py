"""Commands on the folder of a run or a catalogue: see how it is doing, and unblind it."""

import time
from pathlib import Path
from typing import Annotated, Any

from typer import Argument

import hpcvp
from hpcvp.cli import options
from hpcvp.cli.progress import status_line, tally_line

AnyFolder = Annotated[Path, Argument(metavar="DIR", help="The --out folder of a run or a catalogue.")]


def _run_lines(found: dict[str, Any]) -> list[str]:
    lines = [f"written by {found['owner']}"] if found["owner"] else []
    if "stage" in found:
        lines += [f"{status_line(found)}; saved {time.time() - found['updated']:.0f} s ago", *found["reasons"]]
    return lines + (["The same command goes on from here."] if found["state"] == "stopped" else [])


def _catalogue_lines(found: dict[str, Any]) -> list[str]:
    lines = [tally_line(found["counts"])]
    for row in found["absorbers"]:
        if row["status"] not in ("converged", "pending"):
            details = (row["status"], row["run"] and status_line(row["run"]), row["reason"])
            lines.append(f"{row['name']}: {'; '.join(filter(None, details))}")
    return lines


def status(folder: AnyFolder, as_json: options.Json = False) -> None:
    """Say how far a run or a catalogue has got. It only reads, and is safe on a live run and on a login node."""
    found = hpcvp.status(folder)
    if as_json:
        return options.print_json(found)
    lines = _run_lines(found) if found["kind"] == "run" else _catalogue_lines(found)
    print(f"{found['name']}{' [BLINDED]' if found['blinded'] else ''}: {found['state']}", *lines, sep="\n  ")


def unblind(folder: AnyFolder) -> None:
    """Replace the blinded results of a run or a catalogue with the true ones. This cannot be undone."""
    print(f"Unblinded {folder}: the offset was {hpcvp.unblind(folder):+.3f} ppm. Run `hpcvp report` for a new report.")
