"""The `scaling` command."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

import hpcvp
from hpcvp.results.text import number


def _show(row: dict[str, Any]) -> None:
    size = f"{row['parameters']:4} parameters {row['pixels']:6} pixels {row['ranks']:4} ranks {row['chains']:4} chains"
    speed = f"{row['steps_per_second']:9.1f} steps/s {number(row['ess_per_second'], '.3g'):>9} ESS/s"
    print(f"{row['series']:17}{size} {speed} {row['peak_mb']:5.0f} MB", flush=True)


def scaling(
    out: Annotated[Path, Option(metavar="DIR", help="The folder for scaling.csv and scaling.png.")],
    max_ranks: Annotated[
        int | None, Option(min=1, help="The most ranks to try. Default: the SLURM job's cores, or else this machine's.")
    ] = None,
    seconds: Annotated[float | None, Option(min=0.1, help="Sampling time of each run. Default: 30.")] = None,
    quick: Annotated[bool, Option("--quick", help="Tiny one-second runs, to see that it works.")] = False,
) -> None:
    """Measure speed against components, pixels and ranks. Start it without a launcher: it calls mpiexec itself."""
    rows = hpcvp.measure_scaling(out, max_ranks, seconds, quick, _show)
    if not all(row["ess_per_second"] for row in rows):
        print("Runs with no ESS were still warming up. Raise --seconds to measure them.")
    print(f"Wrote {out / 'scaling.csv'} and {out / 'scaling.png'}")
