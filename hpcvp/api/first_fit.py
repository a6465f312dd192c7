"""The fit that comes before a run's first checkpoint. A long one shows its progress, and resumes after a stop."""

import time
from collections.abc import Callable, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from hpcvp.arrays import Floats
from hpcvp.errors import InputError, Interrupted
from hpcvp.files import write_json
from hpcvp.results.folder import FIRST_FIT, STATUS, read_json
from hpcvp.results.statistics import plain
from hpcvp.sampling.descent import Descends, Descent
from hpcvp.sampling.target import Target
from hpcvp.settings import Settings

QUIET_SECONDS = 1.0
SAVE_SECONDS = 30.0


class FirstFit:
    def __init__(
        self,
        name: str,
        folder: Path,
        identity: Mapping[str, str],
        settings: Settings,
        progress: Callable[[dict[str, Any]], None] | None,
    ) -> None:
        self.name = name
        self.folder = folder
        self.identity = dict(identity)
        self.settings = settings
        self.progress = progress
        self.latest: Descent | None = None
        self.began = time.monotonic()
        self.saved = self.began

    def minimum_of(self, target: Target) -> Floats:
        if isinstance(target, Descends):
            target.resumed_descent = self._load()
            target.watch_descent = self._watch
        try:
            best = target.optimise(np.random.default_rng(self.settings.seed))
        except Interrupted:
            self._save_with_status()
            raise
        self._save()  # compiling comes next, and a signal may come before the first checkpoint
        return best

    def _load(self) -> Descent | None:
        """A file that is missing, damaged or from another model only costs a new fit."""
        try:
            stored = read_json(self.folder / FIRST_FIT, "")
            if stored["identity"] != self.identity:
                return None
            return Descent(np.array(stored["x"]), stored["damping"], tuple(stored["costs"]), stored["most_iterations"])
        except (InputError, KeyError):
            return None

    def _watch(self, descent: Descent) -> None:
        now = time.monotonic()
        if len(descent.costs) <= 2:  # the first iteration may have compiled, which says nothing of the fit's length
            self.began = now
            self.saved = now
        self.latest = descent
        if self.progress and now - self.began >= QUIET_SECONDS:
            self.progress(self._status(descent))
        if now - self.saved >= SAVE_SECONDS:
            self._save_with_status()
            self.saved = now

    def _status(self, descent: Descent) -> dict[str, Any]:
        """With the keys of a sampling run's status. Iterations stand for sweeps."""
        status = {
            "name": self.name,
            "state": "running",
            "method": self.settings.method,
            "stage": "first fit",
            "warming_up": True,
            "sweep": len(descent.costs) - 1,
            "next_check": descent.most_iterations,
            "seconds": time.monotonic() - self.began,
            "max_time": self.settings.max_time,
            "chains": 0,
            "target_ess": self.settings.target_ess,
            "updated": time.time(),
            "chi2": [descent.costs[-1]],
            "reasons": [],
            "ess": None,
            "rhat": None,
        }
        return plain(status)

    def _save(self) -> None:
        if self.latest:
            write_json(self.folder / FIRST_FIT, plain(asdict(self.latest) | {"identity": self.identity}))

    def _save_with_status(self) -> None:
        self._save()
        if self.latest:
            write_json(self.folder / STATUS, self._status(self.latest))
