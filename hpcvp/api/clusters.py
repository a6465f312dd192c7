"""Submitting a run or a catalogue to SLURM."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from hpcvp.api.folders import JOB_SCRIPT
from hpcvp.cluster import script, submission
from hpcvp.cluster.job import Job
from hpcvp.errors import InputError
from hpcvp.files import refuse_foreign
from hpcvp.settings import merged_settings

TABLE_SUFFIXES = (".csv", ".ecsv", ".tsv")
# What each command takes besides the sampler's settings.
OWN_OPTIONS = {
    "run": ("atom", "setup", "blind", "json", "start"),
    "catalogue": ("atom", "setup", "blind", "json", "ranks_per_absorber"),
}
ONLY_IN_CONFIG = ("stages", "step_fraction")
DEFAULT_RANKS = {"run": 4, "catalogue": 1}
DEFAULT_TASKS = 16
DEFAULT_TIME = "04:00:00"


def kind_of(source: str | Path) -> str:
    return "catalogue" if str(source).lower().endswith(TABLE_SUFFIXES) else "run"


def _command(kind: str, source: str | Path, out: str | Path, options: Mapping[str, Any]) -> list[str]:
    words = [kind, f"./{source}" if str(source).startswith("-") else str(source), "--out", str(out)]
    for key, value in options.items():
        flag = f"--{key.replace('_', '-')}"
        if key == "marginalise" and value is False:
            words.append("--as-written")
        elif value is True:
            words.append(flag)
        elif value is not False:
            words += [flag, str(value)]
    return words


def _check_options(kind: str, options: Mapping[str, Any], ranks: int) -> None:
    for key in ONLY_IN_CONFIG:
        if key in options:
            raise InputError(f"{key}: no command has this option. Set it in the config's [sampler] table.")
    if not isinstance(options.get("blind", False), bool):
        raise InputError("blind: a job draws its own offset. Give True or False.")
    settings = merged_settings({key: value for key, value in options.items() if key not in OWN_OPTIONS[kind]})
    group = options.get("ranks_per_absorber", settings.ranks_per_chain)
    if ranks % settings.ranks_per_chain or group % settings.ranks_per_chain or group > ranks:
        raise InputError(
            f"--ranks {ranks} does not hold whole groups of --ranks-per-chain or -absorber. Make --ranks and any "
            "--ranks-per-absorber multiples of --ranks-per-chain, with --ranks the largest."
        )


def _checked_inputs(kind: str, source: str | Path, options: Mapping[str, Any]) -> tuple[int, list[str]]:
    """The number of absorbers, and any warnings. A mistake is better found now than after a night in the queue."""
    from hpcvp import formats
    from hpcvp.api.kinds import is_orbit
    from hpcvp.catalogue.entries import read_entries

    if kind == "catalogue":
        entries, notes = read_entries(source)
        return len(entries), notes
    paths = [path for path in (source, options.get("start")) if path and not is_orbit(path)]
    models = [formats.load_model(path, options.get("atom"), options.get("setup")) for path in paths]
    return 1, list(models[0].warnings) if models else []


def _saved_and_submitted(job: Job, text: str, path: Path) -> str:
    from hpcvp.formats.text import write_text

    refuse_foreign(path, script.SIGNATURE)
    is_new = not path.exists()
    write_text(path, text)
    try:
        return submission.submit(job, text)
    except submission.NotSubmitted:
        if is_new:
            path.unlink()  # or `status` would wait for a job that never comes
        raise


def submit(
    source: str | Path,
    out: str | Path,
    *,
    kind: str | None = None,
    ranks: int | None = None,
    nodes: int | None = None,
    time: str | None = None,
    partition: str | None = None,
    account: str | None = None,
    mem_per_rank: str | None = None,
    array: int | None = None,
    modules: Sequence[str] = (),
    mpi: str | None = None,
    libmpi: str | None = None,
    warn: int | None = None,
    max_requeues: int = 20,
    sbatch: Sequence[str] = (),
    dry_run: bool = False,
    **options: Any,
) -> dict[str, Any]:
    """Write `out/job.sh` for a model or a table, and submit it. The arguments are the options of `hpcvp submit`.

    `kind` is "run" or "catalogue"; by default the file's ending decides. `options` are those of that command.
    Returns `job` (its number), `script`, `warnings`, and SLURM's `estimate` under `--test-only`. With that or with
    `dry_run`, nothing is written and `job` is None.
    """
    kind = kind or kind_of(source)
    if kind not in OWN_OPTIONS:
        raise InputError(f"kind = {kind!r}: give 'run' or 'catalogue'.")
    if array and kind == "run":
        raise InputError("--array is for a catalogue. Drop it, and give a single run more --ranks.")
    options = {key: value for key, value in options.items() if value is not None}
    least_ranks = max(nodes or 1, options.get("ranks_per_absorber", 1), options.get("ranks_per_chain", 1))
    ranks = ranks or max(DEFAULT_RANKS[kind], least_ranks)
    _check_options(kind, options, ranks)
    count, warnings = _checked_inputs(kind, source, options)
    job = Job(
        ranks=ranks,
        nodes=nodes,
        time=str(time or os.environ.get("SBATCH_TIMELIMIT") or DEFAULT_TIME),
        partition=partition or os.environ.get("SBATCH_PARTITION") or None,
        account=account or os.environ.get("SBATCH_ACCOUNT") or None,
        memory_per_rank=mem_per_rank,
        array=min(array or DEFAULT_TASKS, count) if kind == "catalogue" else None,
        modules=(modules,) if isinstance(modules, str) else tuple(modules),
        mpi=mpi,
        libmpi=libmpi or os.environ.get("MPI4PY_LIBMPI"),
        warn_seconds=warn,
        max_requeues=max_requeues,
        directives=(sbatch,) if isinstance(sbatch, str) else tuple(sbatch),
    )
    text = script.script_for(job, _command(kind, source, out, options), Path(out))
    result = {"job": None, "script": text, "warnings": warnings, "estimate": None}
    if dry_run:
        return result
    if "--test-only" in job.directives:
        return result | {"estimate": submission.estimate(job, text)}
    return result | {"job": _saved_and_submitted(job, text, Path(out) / JOB_SCRIPT)}
