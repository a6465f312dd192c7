"""The command that draws a finished run or a catalogue."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import hpcvp


def report(
    folder: Annotated[Path, Argument(metavar="DIR", help="The --out folder of a finished run or of a catalogue.")],
    corner: Annotated[
        list[str] | None,
        Option(
            metavar="NAME,NAME,...",
            help="From 2 to 12 parameters for the corner plot. Default: Δα/α and those most correlated with it.",
        ),
    ] = None,
) -> None:
    """Write DIR/report.html, which works offline, and its figures and tables under DIR/report/."""
    names = [name.strip() for given in corner or () for name in given.split(",")]
    print(f"Wrote {hpcvp.report(folder, corner=[name for name in names if name])}")
