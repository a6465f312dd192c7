"""One run of any target in one folder: begin or resume it, sample, and write the results."""

import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from hpcvp.api.first_fit import FirstFit
from hpcvp.ensemble import loop, signals
from hpcvp.ensemble.state import LEAST_STORED, RunState
from hpcvp.ensemble.world import World
from hpcvp.errors import InputError
from hpcvp.files import refuse_foreign, write_json
from hpcvp.jit.compiling import cpu_type
from hpcvp.results import blinding, checkpoint, hdf5, migrations
from hpcvp.results.assembly import Findings, Sample, assemble
from hpcvp.results.folder import (
    BEST_FIT,
    CHECKPOINT,
    FIRST_FIT,
    MODEL_SUFFIXES,
    POSTERIOR,
    REPRESENTATIVE,
    STATUS,
    STATUS_MARK,
    SUMMARY,
)
from hpcvp.results.lock import Lock, locked
from hpcvp.results.statistics import plain
from hpcvp.sampling.methods import method_class
from hpcvp.sampling.methods.base import Method
from hpcvp.sampling.target import Target
from hpcvp.sampling.team import Team
from hpcvp.settings import Settings, merged_settings

LEAST_CHAINS = 4
MOST_STORED_BYTES = 4e9
Progress = Callable[[dict[str, Any]], None]  # takes the contents of status.json


@dataclass(frozen=True)
class Problem:
    """A target, and what its kind adds to a run."""

    name: str
    target: Target
    interpret: Callable[[Sample], Findings]
    export: Callable[[Findings, Path], None] = lambda findings, folder: None
    sampler: Mapping[str, Any] = field(default_factory=dict)  # settings from its config
    # The problem to run instead, given the merged settings and the identity of the folder's run, if it has one.
    choose: "Callable[[Settings, Mapping[str, str] | None], Problem] | None" = None


def _status(problem: Problem, state: RunState, settings: Settings, condition: str) -> dict[str, Any]:
    stage = state.stage
    tested = state.tested_for_ess > 0 and stage.is_last
    status = {
        "name": problem.name,
        "state": condition,
        "method": settings.method,
        "stage": stage.name,
        "warming_up": not stage.is_last,
    }
    status |= {
        "sweep": state.sweep,
        "next_check": state.next_check,
        "seconds": state.seconds,
        "max_time": settings.max_time,
    }
    status |= {"chains": len(state.chains), "target_ess": settings.target_ess, "updated": time.time()}
    status |= {
        "chi2": [-2 * chain.log_likelihoods[0] for chain in state.chains[:16]],
        "misfit_name": problem.target.misfit_name,  # what the values of `chi2` are
        "reasons": state.reasons if tested else [],
    }
    return plain(status | {"ess": state.ess if tested else None, "rhat": state.rhat if tested else None})


class _Root:
    """The root's dealings with the folder."""

    def __init__(self, problem: Problem, folder: Path, settings: Settings, lock: Lock) -> None:
        self.problem = problem
        self.folder = folder
        self.settings = settings
        self.lock = lock
        keys = {"mtm": ("tries", "stages"), "metropolis": ("step_fraction",)}.get(settings.method, ())
        self.identity = dict(problem.target.fingerprint()) | {
            key: str(getattr(settings, key)) for key in ("method", "seed", *keys)
        }
        refuse_foreign(folder / STATUS, STATUS_MARK)
        blinding.offset_of(folder)  # refuses a copy that has lost its offset, before any work
        self.state = self._resumed()

    def _resumed(self) -> RunState | None:
        if not (self.folder / CHECKPOINT).exists():
            models = [stem + suffix for stem in (BEST_FIT, REPRESENTATIVE) for suffix in MODEL_SUFFIXES]
            for name in (POSTERIOR, SUMMARY, *models, f"{blinding.SEALED}/{POSTERIOR}"):
                if (self.folder / name).exists():
                    raise InputError(
                        f"{self.folder}: holds a result ({name}) but no checkpoint to resume. Choose another --out."
                    )
            return None
        state = checkpoint.load(self.folder / CHECKPOINT)
        state.identity = migrations.upgraded_identity(state.identity, self.identity, self.problem.target)
        before = state.identity | {"chains": str(len(state.chains))}
        now = self.identity | {"chains": str(self.settings.chains or len(state.chains))}
        changed = [
            key + (f" (it was {before[key]})" if len(before[key]) < 64 else "")
            for key in before
            if before[key] != now.get(key, before[key])
        ]
        if changed or before.keys() != now.keys():
            raise InputError(
                f"{self.folder}: holds a different run, which is left as it is. "
                f"What differs: {'; '.join(changed) or 'the kind of model'}. "
                "Undo the change to resume, or choose another --out."
            )
        return state

    def blind(self, offset_ppm: float | None) -> None:
        if blinding.offset_of(self.folder) is None and (self.folder / SUMMARY).exists():
            raise InputError(
                f"{self.folder}: holds an unblinded result, so it is too late to blind it. Choose another --out."
            )
        blinding.blind(self.folder, offset_ppm)

    def best_fit(self, progress: Progress | None) -> np.ndarray:
        if self.state:
            return self.state.start
        first_fit = FirstFit(self.problem.name, self.folder, self.identity, self.settings, progress)
        return first_fit.minimum_of(self.problem.target)

    def coordinator(self, method: Method, teams: int, progress: Progress | None) -> loop.Coordinator:
        self.state = self.state or loop.begin(method, self.identity, self.settings.chains or max(LEAST_CHAINS, teams))
        migrations.fit_step_sizes(self.state.chains, len(method.first_step_sizes()))
        return loop.Coordinator(
            self.state, method, self.save, lambda _: progress(self.status("running")) if progress else None
        )

    def status(self, condition: str) -> dict[str, Any]:
        assert self.state
        return _status(self.problem, self.state, self.settings, condition)

    def save(self, state: RunState) -> None:
        self.lock.confirm()
        checkpoint.save(self.folder / CHECKPOINT, state)
        (self.folder / FIRST_FIT).unlink(missing_ok=True)
        write_json(self.folder / STATUS, self.status("running"))

    def finish(self, method: Method, launch: dict[str, Any]) -> dict[str, Any]:
        assert self.state
        result, findings = assemble(self.state, method, self.problem.interpret, launch)
        offset_ppm = blinding.offset_of(self.folder)
        home = self.folder if offset_ppm is None else self.folder / blinding.SEALED
        versions = {home: result} | ({} if offset_ppm is None else {self.folder: blinding.blinded(result, offset_ppm)})
        self.lock.confirm()
        checkpoint.drop_previous(self.folder / CHECKPOINT)
        for folder, version in versions.items():
            hdf5.write_result(folder / POSTERIOR, version)
            write_json(folder / SUMMARY, version.summary)
        self.problem.export(findings, home)
        write_json(self.folder / STATUS, self.status("converged" if result.summary["converged"] else "not converged"))
        return versions[self.folder].summary


def _refuse_too_many_draws(settings: Settings, count: int) -> None:
    for option, value, draws in (
        ("target-ess", settings.target_ess, 4),
        ("chains", settings.chains or 0, LEAST_STORED),
    ):
        if 8 * draws * value * count > MOST_STORED_BYTES:
            raise InputError(f"--{option} {value} would need over 4 GB for {count} parameters. Lower it.")


def _refuse_mixed_cpus(members: World) -> None:
    """Their rounding differs, so the ranks of a team would drift apart and then wait for each other for ever."""
    if len(types := set(members.gather(cpu_type()))) > 1:
        raise InputError(
            f"the ranks that share a chain have different CPUs ({', '.join(sorted(types))}). "
            "Ask for nodes of one type, or drop --ranks-per-chain."
        )


def _role(world: World, target: Target, settings: Settings, cleanup: ExitStack) -> tuple[loop.RankRole, Team]:
    size = settings.ranks_per_chain
    if world.size % size:
        raise InputError(
            f"--ranks-per-chain {size} does not divide the {world.size} rank(s). Launch a multiple of {size}."
        )
    if size == 1 or not method_class(settings.method, target).has_work_for_a_team(target):
        return loop.RankRole(world.rank, world.size, True), Team()
    members = world.split(world.rank // size)
    cleanup.callback(members.free)
    world.on_all(lambda: _refuse_mixed_cpus(members))
    return loop.RankRole(world.rank // size, world.size // size, members.is_root), members.as_team()


def _stored_identity(folder: Path) -> dict[str, str] | None:
    return checkpoint.load(folder / CHECKPOINT).identity if (folder / CHECKPOINT).exists() else None


def run_problem(
    build: Callable[[], Problem],
    out: Path,
    options: Mapping[str, Any],
    world: World,
    blind: bool | float,
    progress: Progress | None,
) -> dict[str, Any]:
    """Every rank of `world` calls this, and gets the summary. `blind` may be the offset to use."""
    with ExitStack() as cleanup:
        cleanup.enter_context(signals.listening())
        problem = world.root_first(build)
        cleanup.enter_context(threadpool_limits(1))
        settings = merged_settings(problem.sampler, options)
        if problem.choose:
            stored = world.on_root(partial(_stored_identity, out))
            problem = world.root_first(partial(problem.choose, settings, stored))
        target = problem.target
        _refuse_too_many_draws(settings, len(target.names))
        target.poll = signals.stop_if_asked
        role, team = _role(world, target, settings, cleanup)

        def open_folder() -> _Root | None:
            if not world.is_root:
                return None
            opened = _Root(problem, out, settings, cleanup.enter_context(locked(out)))
            if blind:
                opened.blind(None if blind is True else float(blind))
            return opened

        def prepare() -> None:
            signals.stop_if_asked()
            target.settle_on(start)
            method_class(settings.method, target)(target, settings, Team()).rehearse()

        root: Any = world.on_all(open_folder)
        start = world.on_root(lambda: root.best_fit(progress))
        world.root_first(prepare)
        method = method_class(settings.method, target)(target, settings, team)
        coordinator = world.on_all(lambda: root and root.coordinator(method, role.teams, progress))
        loop.run(world, role, method, coordinator)
        return world.on_root(lambda: root.finish(method, {"ranks": world.size, "mpi": world.library()}))
