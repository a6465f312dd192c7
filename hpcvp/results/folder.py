"""The files of a run's folder. Reading them needs neither MPI nor compiled code, and is safe while the run goes on."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hpcvp.errors import InputError

if TYPE_CHECKING:
    from hpcvp.results.hdf5 import Result

POSTERIOR, SUMMARY, CHECKPOINT, STATUS = "posterior.h5", "summary.json", "checkpoint.h5", "status.json"
BEST_FIT, REPRESENTATIVE = "best_fit", "representative"  # models, each written with every suffix
MODEL_SUFFIXES = (".toml", ".13")
FIRST_FIT = "checkpoint.first_fit.json"  # until there is a checkpoint
PAGE, ASSETS = "report.html", "report"
WRITTEN = ".written"  # among the assets: the names of the last report's files
# Text that every release has put in these files, by which they are told from a user's own.
STATUS_MARK = '"target_ess": '
PAGE_MARK = '<div id="verdict"><strong>'


def read_json(path: Path, advice: str) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_text("utf-8")))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. {advice}") from error
    except (ValueError, TypeError) as error:
        raise InputError(f"{path}: not a file that hpcvp wrote ({error}). {advice}") from error


def written_assets(folder: Path) -> list[Path]:
    """The figures and tables of the folder's last report. A user's files may lie among them."""
    listing = folder / ASSETS / WRITTEN
    names = listing.read_text("utf-8").split() if listing.is_file() else []
    return [folder / ASSETS / Path(name).name for name in names]


def read_summary(folder: str | Path) -> dict[str, Any]:
    """The contents of a finished run's `summary.json`."""
    return read_json(
        Path(folder) / SUMMARY, "Name the --out folder of a finished run; `hpcvp status` shows an unfinished one."
    )


def load_result(folder: str | Path) -> "Result":
    """A finished run's draws, summary, stage history, priors and provenance."""
    from hpcvp.results.hdf5 import read_result

    return read_result(Path(folder) / POSTERIOR)
