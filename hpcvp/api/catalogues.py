"""Running every absorber of a table. Under mpiexec every rank makes the same call."""

import hashlib
import os
import uuid
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from hpcvp.api.examples import metal_absorber
from hpcvp.api.running import Problem
from hpcvp.api.sampling import absorber_problem, run
from hpcvp.catalogue import first_models, ledger
from hpcvp.catalogue.entries import BareSpectrum, Entry, read_entries
from hpcvp.catalogue.ledger import Item
from hpcvp.catalogue.table import write_table
from hpcvp.catalogue.worker import Announce, Worker, queue_of, reason_for
from hpcvp.ensemble import signals
from hpcvp.ensemble.signals import stop_if_asked
from hpcvp.ensemble.world import World, everyone
from hpcvp.errors import CannotWrite, InputError, Interrupted
from hpcvp.files import refuse_foreign, safe_name
from hpcvp.results import blinding
from hpcvp.results.folder import CHECKPOINT, SUMMARY
from hpcvp.results.lock import STALE_SECONDS, locked
from hpcvp.sampling.methods import method_class
from hpcvp.sampling.team import Team
from hpcvp.settings import Settings, merged_settings

DEFAULT_MAX_TIME = 7200.0  # seconds for each absorber
MOST_TEAMS = 4  # with more, the default number of chains, and so the draws, would depend on the ranks


def _stand_in(entry: Entry) -> Problem:
    """A problem that needs the same compiled code as this row's, which may have no model yet."""
    if isinstance(entry.model, BareSpectrum):
        return absorber_problem(metal_absorber(2))
    return absorber_problem(entry.model, entry.atom, entry.setup)


def _compile(entries: list[Entry], options: Mapping[str, Any]) -> None:
    """Fill the cache from one rank, so that the others do not all compile at once."""
    for entry in entries:
        with suppress(Exception):  # the survey records what is wrong with this one
            problem = _stand_in(entry)
            written: Any = problem.target
            settings = merged_settings(problem.sampler, options)
            target = problem.choose(settings, None).target if problem.choose else written
            target.settle_on(written.written)
            method_class(settings.method, target)(target, settings, Team()).rehearse()
            return


def _key(inputs: Mapping[str, Any], settings: Settings) -> str:
    # A key must outlast releases, and the first had no `marginalise`.
    left_out = {"ranks_per_chain"} | ({"marginalise"} if settings.marginalise is None else set())
    return hashlib.sha256(repr((sorted(inputs.items()), settings.model_dump(exclude=left_out))).encode()).hexdigest()


def _surveyed(item: Item, entry: Entry, folder: Path, options: Mapping[str, Any]) -> Item:
    defaults = {"max_time": DEFAULT_MAX_TIME}
    model = entry.model
    if isinstance(model, BareSpectrum):
        # Its key must be the same before and after `init`, which is left to the worker that claims the row.
        request = first_models.request_of(model, entry.atom)
        if not first_models.is_edited(folder, request):
            settings = merged_settings(defaults, options)
            return replace(item, key=_key(request, settings), max_time=settings.max_time)
        model = folder / first_models.CONFIG
    problem = absorber_problem(model, entry.atom, entry.setup)
    settings = merged_settings(defaults, problem.sampler, options)
    target: Any = problem.target
    size = target.likelihood.pixel_count * len(target.names)
    return replace(item, key=_key(target.fingerprint(), settings), size=size, max_time=settings.max_time)


def _survey(entry: Entry, out: Path, options: Mapping[str, Any]) -> Item:
    stop_if_asked()
    ra, dec = entry.position or (None, None)
    item = Item(entry.name, f"{ledger.RUNS}/{safe_name(entry.name)}", ra, dec, entry.carried)
    try:
        return _surveyed(item, entry, out / item.folder, options)
    except Exception as error:  # noqa: BLE001 - one bad absorber stops no other
        return replace(item, error=reason_for(error))


def _model_of(entry: Entry, folder: Path) -> Path:
    spectrum = entry.model
    if not isinstance(spectrum, BareSpectrum):
        return spectrum

    def write(config: Path) -> None:
        from hpcvp.api.first_model import init

        known: dict[str, Any] = {"z_em": spectrum.z_em, "atom": entry.atom}
        try:
            init(spectrum.file, spectrum.z, spectrum.fwhm_kms, config, progress=lambda _: stop_if_asked(), **known)
        except CannotWrite:
            raise
        except InputError as error:
            advice = "To give options, run `hpcvp init` yourself and name its config in the column `model`."
            raise InputError(f"{error} {advice}") from error

    return first_models.kept_config(folder, first_models.request_of(spectrum, entry.atom), write)


def _open(table: Path, out: Path, items: list[Item], notes: list[str], blind: bool) -> float | None:
    """Record what is to be done. Returns the offset, if the catalogue is blinded."""
    if (out / CHECKPOINT).exists():
        raise InputError(f"{out}: holds a single run. Choose another --out.")
    with locked(out / ledger.CLAIMS, 2 * STALE_SECONDS):  # the tasks of an array must agree on one offset
        refuse_foreign(out / ledger.MANIFEST, ledger.MANIFEST_MARK)
        if (out / ledger.TABLE).exists() and (table.samefile(out / ledger.TABLE) or not ledger.is_catalogue(out)):
            raise InputError(f"{out / ledger.TABLE}: the results would overwrite this table. Choose another --out.")
        offset_ppm = ledger.offset_of(out)
        if blind and offset_ppm is None and any(out.glob(f"{ledger.RUNS}/*/{SUMMARY}")):
            raise InputError(f"{out}: holds unblinded results, so it is too late to blind it. Drop --blind.")
        if blind:
            offset_ppm = blinding.blind(out)
        ledger.write_items(out, items, notes)
    write_table(out)
    return offset_ppm


def _group_size(ranks: int, due: int, wanted: int | None, per_chain: int) -> int:
    size = wanted or per_chain * min(max(ranks // (per_chain * max(due, 1)), 1), MOST_TEAMS)
    if not 0 < size <= ranks or size % per_chain or ranks % per_chain:
        raise InputError(
            f"{ranks} rank(s) cannot form groups of {size} with --ranks-per-chain {per_chain}. "
            "Launch more ranks, or lower --ranks-per-absorber or --ranks-per-chain."
        )
    return size


def _work(world: World, worker: Worker, queue: list[Item]) -> None:
    """The second pass takes up what other jobs held during the first and have since left."""
    stop: Exception | None = None

    def stop_together() -> None:
        if stop:
            raise stop

    for patient in (False, True):
        try:  # not inside on_all: an error of one rank alone must end the job
            worker.work_through(queue, patient=patient)
        except (InputError, Interrupted) as error:
            stop = error
        world.on_all(stop_together)


def run_catalogue(
    table: str | Path,
    out: str | Path,
    *,
    atom: str | Path | None = None,
    setup: str | Path | None = None,
    ranks_per_absorber: int | None = None,
    blind: bool = False,
    announce: Announce = lambda name, status, reason: None,
    world: World | None = None,
    **settings: Any,
) -> list[dict[str, Any]]:
    """Sample each absorber of a table that is not yet done, and return the rows of `out/catalogue.csv`.

    `atom` and `setup` serve the rows that name none. `settings` are those of `run`, and apply to each absorber.
    An absorber that fails is recorded, not raised. Raises `InputError` for a bad table, `Interrupted` after a signal.
    """
    folder, world = Path(out), world or everyone()
    per_chain = merged_settings(settings).ranks_per_chain
    options: dict[str, Any] = settings | {"ranks_per_chain": per_chain}
    shared = {"atom": Path(atom) if atom else None, "setup": Path(setup) if setup else None}
    with signals.listening(), ExitStack() as cleanup:
        listed, notes = world.on_root(lambda: read_entries(table))
        entries = [replace(e, atom=e.atom or shared["atom"], setup=e.setup or shared["setup"]) for e in listed]
        if world.size > 1:
            world.on_root(lambda: _compile(entries, options))
        mine = world.on_all(lambda: [_survey(entry, folder, options) for entry in entries[world.rank :: world.size]])
        found = {item.name: item for part in world.gather(mine) for item in part}
        items = [found[entry.name] for entry in entries] if world.is_root else []
        launch = world.broadcast(os.environ.get("SLURM_ARRAY_JOB_ID") or uuid.uuid4().hex)
        queue = world.on_root(lambda: queue_of(folder, items, launch))
        group = world.split(world.rank // _group_size(world.size, len(queue), ranks_per_absorber, per_chain))
        cleanup.callback(group.free)
        offset_ppm = world.on_root(lambda: _open(Path(table), folder, items, notes, blind))
        by_name = {entry.name: entry for entry in entries}

        def sample(item: Item) -> dict[str, Any]:
            entry = by_name[item.name]
            own: dict[str, Any] = {"atom": entry.atom, "setup": entry.setup, "max_time": item.max_time}
            model = group.on_root(lambda: _model_of(entry, folder / item.folder))
            return run(model, folder / item.folder, blind=offset_ppm or False, world=group, **options | own)

        try:
            _work(world, Worker(folder, group, launch, sample, announce), queue)
        except Interrupted:
            world.on_root(lambda: write_table(folder))
            raise
        return world.on_root(lambda: write_table(folder))
