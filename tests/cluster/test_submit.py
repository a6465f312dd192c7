"""The script that `hpcvp submit` writes, and what it refuses."""

import math
import shlex

import pytest
from ensemble.launching import write_catalogue
from typer.testing import CliRunner

import hpcvp
from hpcvp import InputError
from hpcvp.cli.app import app
from hpcvp.cluster.job import seconds_in


@pytest.fixture
def dry_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_catalogue(tmp_path, 3)
    return lambda line: CliRunner().invoke(app, ["submit", "--dry-run", *shlex.split(line)], catch_exceptions=False)


def test_the_script_holds_the_options_of_both_kinds(dry_run, tmp_path):
    slurm = "--partition p --account q --nodes 2 -n 8 --time 1-12 --module mpi/4.1 --libmpi '/a b' --mpi pmix"
    script = dry_run(f"a0.toml --out o --tries 4 {slurm} --sbatch=--qos=long --start a1.toml --blind").output
    for option in ("partition=p", "account=q", "nodes=2", "ntasks=8", "time=1-12", "signal=USR1@300", "qos=long"):
        assert f"\n#SBATCH --{option}\n" in script
    for line in ("module load mpi/4.1", "MPI4PY_LIBMPI='/a b'", "OMP_NUM_THREADS=1", "srun --mpi=pmix"):
        assert line in script
    assert " run a0.toml --out o --tries 4 --start a1.toml --blind\n" in script and not (tmp_path / "o").exists()


def test_the_function_writes_the_commands_script(dry_run):
    result = hpcvp.submit("a0.toml", "o", ranks=2, time="UNLIMITED", target_ess=900, as_written=True, dry_run=True)
    assert result["script"] == dry_run("a0.toml --out o -n 2 --time UNLIMITED --target-ess 900 --as-written").output
    assert " run a0.toml --out o --target-ess 900 --as-written\n" in result["script"] and result["job"] is None
    assert " --marginalise\n" in dry_run("table.csv --out o --marginalise").output
    with pytest.raises(InputError, match="target-es"):
        hpcvp.submit("a0.toml", "o", target_es=900, dry_run=True)


def test_a_table_becomes_an_array_no_longer_than_itself(dry_run):
    script = dry_run("table.csv --out o").output
    assert 'scontrol requeue "${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID"' in script
    assert "--array=1-3\n" in script and " catalogue table.csv --out o\n" in script


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("absent.toml", "no such file"),
        ("a0.toml --method nuts", "method"),
        ("a0.toml --partition 'p; touch x'", "use only letters"),
        ("a0.toml --module '$(touch x)'", "use only letters"),
        ("a0.toml '--sbatch=--qos=a\ntouch x'", "without blanks"),
        ("a0.toml --time 4h", "not a SLURM time"),
        ("a0.toml --time 5 --warn 300", "twice the warning"),
        ("a0.toml -n 3 --ranks-per-chain 2", "whole groups"),
        ("a0.toml --as-written --marginalise", "contradict"),
        ("a0.toml --array 2", "for a catalogue"),
    ],
)
def test_mistakes_are_found_before_the_queue(dry_run, line, message):
    with pytest.raises(InputError, match=message):
        dry_run(f"{line} --out o")


def test_a_users_own_job_script_is_left_alone(dry_run, tmp_path):
    (tmp_path / "job.sh").write_text("mine")
    with pytest.raises(InputError, match="did not write this"):
        CliRunner().invoke(app, ["submit", "a0.toml", "--out", "."], catch_exceptions=False)
    assert (tmp_path / "job.sh").read_text() == "mine"


def test_an_unknown_option_is_refused(dry_run):
    result = dry_run("a0.toml --out o --target-es 5")
    assert result.exit_code == 2 and "#SBATCH" not in result.output


def test_slurm_times():
    assert list(map(seconds_in, ("90", "2:30", "1:00:05", "2-3", "1-0:30"))) == [5400, 150, 3605, 183_600, 88_200]
    assert seconds_in("UNLIMITED") == seconds_in("infinite") == seconds_in("0") == math.inf
