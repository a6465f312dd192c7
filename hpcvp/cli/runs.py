"""Commands that sample a model, and that read a run."""

from pathlib import Path
from typing import Annotated

from typer import Option

import hpcvp
from hpcvp.cli import options
from hpcvp.cli.launch import exit_together, relaunch
from hpcvp.cli.progress import progress_display
from hpcvp.ensemble.world import everyone
from hpcvp.results.folder import PAGE
from hpcvp.results.text import as_text


def run(
    model: options.ModelFile,
    out: options.Out,
    atom: options.Atom = None,
    setup: options.Setup = None,
    method: options.Method = None,
    as_written: options.AsWritten = False,
    marginalise: options.Marginalise = False,
    seed: options.Seed = None,
    chains: options.Chains = None,
    target_ess: options.TargetEss = None,
    max_time: options.MaxTime = None,
    start: Annotated[
        Path | None, Option(metavar="MODEL", help="Take starting values from this model; the priors stay.")
    ] = None,
    ranks_per_chain: options.RanksPerChain = None,
    tries: options.Tries = None,
    blind: options.Blind = False,
    ranks: options.Ranks = None,
    as_json: options.Json = False,
) -> None:
    """Sample the posterior until it converges. Exits 3 if the time runs out first, and 75 after a signal."""
    relaunch(ranks)
    world = everyone()
    settings = {"method": method, "seed": seed, "chains": chains, "target_ess": target_ess, "max_time": max_time}
    settings |= {"ranks_per_chain": ranks_per_chain, "tries": tries}
    settings |= {"as_written": as_written or None, "marginalise": marginalise or None}
    with progress_display(world.is_root) as progress:
        result = hpcvp.run(model, out, atom=atom, setup=setup, start=start, blind=blind, progress=progress, **settings)
    if world.is_root:
        options.print_json(result) if as_json else print(as_text(result), flush=True)
    exit_together(world, options.DONE if result["converged"] else options.NOT_CONVERGED)


def demo(
    out: options.Out = Path("demo"),
    ranks: options.Ranks = None,
) -> None:
    """Sample a simulated absorber and write its report. This needs no files of your own."""
    relaunch(ranks)
    world = everyone()
    with progress_display(world.is_root) as progress:
        result = hpcvp.demo(out, progress=progress)
    if world.is_root:
        print(as_text(result), f"\nThe report is {out / PAGE}, and the model is {out / 'demo.toml'}.", sep="\n")
    exit_together(world, options.DONE if result["converged"] else options.NOT_CONVERGED)


def summary(folder: options.Folder, as_json: options.Json = False) -> None:
    """Print a finished run's verdict and its table of parameters."""
    result = hpcvp.read_summary(folder)
    options.print_json(result) if as_json else print(as_text(result, every_parameter=True))
