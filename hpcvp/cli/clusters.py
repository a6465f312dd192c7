"""The command that submits a job to SLURM."""

import os
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Context, Option

import hpcvp
from hpcvp.errors import InputError

PASSES_ON = {"ignore_unknown_options": True}
KINDS, TABLE_SUFFIXES = ("run", "catalogue"), (".csv", ".ecsv", ".tsv")
DEFAULT_TASKS = 16


def _parsed(context: Context, words: list[str]) -> tuple[list[str], dict[str, Any]]:
    """The job's command, and its arguments as that command's own parser reads them."""
    if words[0] not in KINDS:
        words = ["catalogue" if any(word.lower().endswith(TABLE_SUFFIXES) for word in words) else "run", *words]
    root: Any = context.find_root()
    return words, root.command.get_command(root, words[0]).make_context(words[0], words[1:], parent=root).params


def _checked_count(given: dict[str, Any], ranks: int) -> int:
    """The number of absorbers. A mistake is better found now than after a night in the queue."""
    from hpcvp import formats
    from hpcvp.api.kinds import is_orbit
    from hpcvp.api.running import merged_settings
    from hpcvp.catalogue.entries import read_entries

    settings = merged_settings({key: given.get(key) for key in hpcvp.Settings.model_fields})
    if ranks % settings.ranks_per_chain or (given.get("ranks_per_absorber") or 1) > ranks:
        raise InputError(f"--ranks {ranks} does not hold whole groups of --ranks-per-chain or -absorber. Raise it.")
    if "table" in given:
        return len(read_entries(given["table"]))
    for model in filter(None, (given["model"], given["start"])):
        if not is_orbit(model):
            formats.load_model(model, given["atom"], given["setup"])
    return 1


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
    limit: Annotated[str, Option("--time", metavar="HH:MM:SS", help="Time limit between requeues.")] = "04:00:00",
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
    from hpcvp.cluster import script
    from hpcvp.cluster.job import Job
    from hpcvp.formats.text import write_text

    command, given = _parsed(context, words)
    is_catalogue, out = command[0] == "catalogue", Path(given["out"])
    if array and not is_catalogue:
        raise InputError("--array is for a catalogue. Give a single run more --ranks.")
    ranks = ranks or max(1 if is_catalogue else 4, nodes or 1, given.get("ranks_per_absorber") or 1)
    count = _checked_count(given, ranks)
    job = Job(
        ranks=ranks,
        nodes=nodes,
        time=limit,
        partition=partition,
        account=account,
        memory_per_rank=mem_per_rank,
        array=min(array or DEFAULT_TASKS, count) if is_catalogue else None,
        modules=tuple(module or ()),
        mpi=mpi,
        libmpi=libmpi or os.environ.get("MPI4PY_LIBMPI"),
        warn_seconds=warn,
        max_requeues=max_requeues,
        directives=tuple(sbatch or ()),
    )
    text = script.script_for(job, command, out)
    if dry_run:
        return print(text, end="")
    if (out / JOB_SCRIPT).exists() and script.SIGNATURE.encode() not in (out / JOB_SCRIPT).read_bytes():
        raise InputError(f"{out / JOB_SCRIPT}: hpcvp did not write this, and leaves it as it is. Choose another --out.")
    write_text(out / JOB_SCRIPT, text)
    print(f"Submitted job {script.sbatch(text)}, from {out / JOB_SCRIPT}. `hpcvp status` on that folder follows it.")
