"""The command that submits a job to SLURM."""

import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Context, Option

import hpcvp
from hpcvp.results.text import warning_lines

PASSES_ON = {"ignore_unknown_options": True}


def _parsed(context: Context, words: list[str]) -> tuple[str, dict[str, Any]]:
    """The job's command, and the arguments that were given, as that command's own parser reads them."""
    from hpcvp.api.clusters import OWN_OPTIONS, kind_of

    if words[0] in OWN_OPTIONS:
        kind, *words = words
    else:
        kind = "catalogue" if "catalogue" in map(kind_of, words) else "run"
    root: Any = context.find_root()
    parsed = root.command.get_command(root, kind).make_context(kind, words, parent=root).params
    given = {key: value for key, value in parsed.items() if value is not None and value is not False}
    return kind, {"json" if key == "as_json" else key: value for key, value in given.items()}


def submit(
    context: Context,
    words: Annotated[
        list[str],
        Argument(
            metavar="[run|catalogue] MODEL|TABLE --out DIR ...",
            help="The command for the job, with any of its options, such as --target-ess, --max-time or --blind.",
        ),
    ],
    ranks: Annotated[
        int | None,
        Option("-n", "--ranks", "--ntasks", min=1, help="Ranks in the job. Default: 4; 1 in each task of a catalogue."),
    ] = None,
    nodes: Annotated[int | None, Option(min=1, help="Nodes to spread the ranks over. Default: SLURM's choice.")] = None,
    limit: Annotated[
        str | None,
        Option("--time", metavar="HH:MM:SS", help="Time limit between requeues, or UNLIMITED. Default: 4 h."),
    ] = None,
    partition: Annotated[str | None, Option(metavar="NAME", help="The SLURM partition.")] = None,
    account: Annotated[str | None, Option(metavar="NAME", help="The account to charge.")] = None,
    mem_per_rank: Annotated[str | None, Option(metavar="SIZE", help="Memory for each rank, such as 2G.")] = None,
    array: Annotated[
        int | None, Option(min=1, metavar="TASKS", help="Tasks that share a catalogue. Default: up to 16.")
    ] = None,
    module: Annotated[list[str] | None, Option(metavar="NAME", help="A module to load. May be repeated.")] = None,
    mpi: Annotated[
        str | None, Option(metavar="PLUGIN", help="srun's --mpi: pmi2 for MPICH, pmix for Open MPI.")
    ] = None,
    libmpi: Annotated[
        str | None, Option(metavar="PATH", help="The site's libmpi, to use in place of an installed MPI wheel.")
    ] = None,
    warn: Annotated[
        int | None, Option(min=1, metavar="SECONDS", help="Checkpoint this long before the limit. Default: up to 300.")
    ] = None,
    max_requeues: Annotated[int, Option(min=0, help="Give up after this many requeues.")] = 20,
    sbatch: Annotated[
        list[str] | None, Option(metavar="OPTION", help="Another option for sbatch, as --sbatch=--qos=long.")
    ] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Only print the script.")] = False,
) -> None:
    """Write a SLURM script for a run or a catalogue, and submit it. The job requeues itself until it is done."""
    from hpcvp.api.folders import JOB_SCRIPT

    kind, given = _parsed(context, words)
    source = given.pop("model" if kind == "run" else "table")
    out = Path(given.pop("out"))
    result = hpcvp.submit(
        source,
        out,
        kind=kind,
        ranks=ranks,
        nodes=nodes,
        time=limit,
        partition=partition,
        account=account,
        mem_per_rank=mem_per_rank,
        array=array,
        modules=module or (),
        mpi=mpi,
        libmpi=libmpi,
        warn=warn,
        max_requeues=max_requeues,
        sbatch=sbatch or (),
        dry_run=dry_run,
        **given,
    )
    for line in warning_lines(result):
        print(line, file=sys.stderr)
    if dry_run:
        print(result["script"], end="")
    elif result["job"] is None:
        print(f"Nothing was submitted. SLURM would take the job: {result['estimate']}")
    else:
        print(f"Submitted job {result['job']}, from {out / JOB_SCRIPT}. `hpcvp status` on that folder follows it.")
