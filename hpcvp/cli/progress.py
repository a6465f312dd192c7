"""Progress: a bar on a terminal, plain lines in a log."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

LOG_SECONDS = 30.0


def status_line(status: dict[str, Any]) -> str:
    if status["stage"] == "first fit":
        count = f"iteration {status['sweep']} of at most {status['next_check']}"
        return f"{status['seconds']:.0f} s, first fit, {count}, χ² {status['chi2'][0]:.1f}"
    line = f"{status['seconds']:.0f} s, {status['stage']}, sweep {status['sweep']} of {status['next_check']}"
    if status["ess"] is not None:
        line += f", ESS {status['ess']:.0f} of {status['target_ess']}, R-hat {status['rhat'] or float('inf'):.3f}"
    values = [value for value in status["chi2"] if value is not None]
    misfit = status.get("misfit_name", "χ²")  # an older release's status has none
    return line + (f", {misfit} {min(values):.0f} to {max(values):.0f}" if values else "")


def tally_line(counts: dict[str, int]) -> str:
    return ", ".join(f"{count} {status}" for status, count in counts.items() if count)


@contextmanager
def progress_display(is_root: bool) -> Iterator[Callable[[dict[str, Any]], None]]:
    if is_root and sys.stderr.isatty():
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TextColumn

        with Progress(
            BarColumn(20), TextColumn("{task.description}", markup=False), console=Console(stderr=True), transient=True
        ) as bar:
            task = bar.add_task("preparing; a first run compiles", total=None)
            yield lambda status: bar.update(
                task, description=status_line(status), completed=status["sweep"], total=status["next_check"]
            )
        return
    stage, sweep, due = None, 0, 0.0

    def log(status: dict[str, Any]) -> None:
        nonlocal stage, sweep, due
        is_new, sweep = status["stage"] != stage or status["sweep"] < sweep, status["sweep"]
        if (is_new and status["next_check"] > 1) or time.monotonic() > due:
            stage, due = status["stage"], time.monotonic() + LOG_SECONDS
            print(status_line(status), file=sys.stderr, flush=True)

    yield log
