"""The command that runs the paper's three absorbers."""

from typing import Annotated

from typer import Option

import hpcvp
from hpcvp.cli import options
from hpcvp.cli.launch import exit_together, relaunch
from hpcvp.cli.progress import progress_display
from hpcvp.ensemble.world import everyone
from hpcvp.paper_cases.text import paper_as_text


def paper(
    out: options.Out,
    method: Annotated[str, Option(metavar="NAME", help="mtm (the paper's), auto or metropolis.")] = "mtm",
    seed: options.Seed = None,
    chains: options.Chains = None,
    target_ess: options.TargetEss = None,
    max_time: Annotated[
        float | None, Option(metavar="SECONDS", help="Stop each absorber after this much sampling.")
    ] = None,
    ranks: options.Ranks = None,
    as_json: options.Json = False,
) -> None:
    """Sample simulations of the paper's three absorbers; print its table, test its findings, draw its histograms."""
    relaunch(ranks)
    world = everyone()
    settings = {"method": method, "seed": seed, "chains": chains, "target_ess": target_ess, "max_time": max_time}
    with progress_display(world.is_root) as progress:
        found = hpcvp.paper(out, progress=progress, **settings)
    if world.is_root:
        text = f"{paper_as_text(found)}\n\nThe histograms are in {out / 'histograms.png'}."
        options.print_json(found) if as_json else print(text, flush=True)
    exit_together(world, options.DONE if found["converged"] else options.NOT_CONVERGED)
