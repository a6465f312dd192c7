"""Arguments that several commands share, and the exit statuses."""

import json
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from hpcvp.errors import InputError
from hpcvp.files import configs_folder

DONE, BAD_INPUT, NOT_CONVERGED, RESUMABLE = 0, 2, 3, 75


def _point_to_examples(model: Path) -> Path:
    """The manual names its examples as a checkout has them."""
    installed = configs_folder() / model.name
    if model.parent == Path("configs") and not model.exists() and installed.is_file():
        raise InputError(f"{model}: no such file here. Name the installed copy, {installed}, or run `hpcvp demo`.")
    return model


ModelFile = Annotated[
    Path,
    Argument(
        metavar="MODEL", callback=_point_to_examples, help="A TOML config, or a VPFIT fort.13, fort.26 or fort.18."
    ),
]
Folder = Annotated[Path, Argument(metavar="DIR", help="The --out folder of a run.")]
Atom = Annotated[
    Path | None,
    Option(metavar="FILE", help="An atom.dat, or built-in. Default: ATOMDIR, one near the model, built-in."),
]
Setup = Annotated[
    Path | None, Option(metavar="FILE", help="VPFIT's vp_setup.dat. Default: VPFSETUP, or one near the model.")
]
Json = Annotated[bool, Option("--json", help="Print JSON for scripts.")]
Out = Annotated[Path, Option(metavar="DIR", help="The folder for the results. The same command again resumes.")]
Method = Annotated[str | None, Option(metavar="NAME", help="auto (the default), mtm (the paper's) or metropolis.")]
AsWritten = Annotated[bool, Option("--as-written", help="Sample exactly the written model, with its own clouds.")]
Marginalise = Annotated[
    bool,
    Option("--marginalise", help="Sample the number of clouds too. The default for auto where Δα/α or Δμ/μ is free."),
]
Seed = Annotated[int | None, Option(help="With the same --chains, it gives the same draws on any ranks. Default: 0.")]
Chains = Annotated[int | None, Option(help="Independent chains. Default: 4, or one for each rank if that is more.")]
TargetEss = Annotated[int | None, Option(help="Independent draws wanted of Δα/α. Default: 400.")]
MaxTime = Annotated[
    float | None,
    Option(metavar="SECONDS", help="Stop after this much sampling, over all resumptions. The first fit is extra."),
]
RanksPerChain = Annotated[
    int | None,
    Option(
        help="Ranks that share a chain's tries, or a large model's gradients. Only for runs as written. Default: 1."
    ),
]
Tries = Annotated[int | None, Option(help="Tries in each step of mtm. Default: 3, or 8 from 100 parameters up.")]
Ranks = Annotated[int | None, Option("-n", "--ranks", min=1, help="Start mpiexec with this many ranks.")]
Blind = Annotated[bool, Option("--blind", help="Hide a fixed offset in Δα/α and Δμ/μ until `hpcvp unblind`.")]


def print_json(content: Any) -> None:
    print(json.dumps(content, indent=1, ensure_ascii=False))
