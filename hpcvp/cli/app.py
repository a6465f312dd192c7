"""The list of commands, and how errors become messages and exit statuses."""

import sys
import traceback
from collections.abc import Callable
from typing import Annotated, NoReturn

import typer

import hpcvp
from hpcvp.cli import catalogues, clusters, first_model, folders, models, papers, reporting, runs, scaling
from hpcvp.cli.options import BAD_INPUT, RESUMABLE
from hpcvp.cli.streams import confirm_output
from hpcvp.ensemble.world import RankError, World, everyone, launched_rank
from hpcvp.errors import InputError, Interrupted

app = typer.Typer(
    help="Fit Voigt profiles to quasar absorbers and sample the posterior of Δα/α.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
COMMANDS: list[Callable[..., None]] = [
    runs.demo,
    first_model.init,
    models.check,
    models.fit,
    models.simulate,
    runs.run,
    runs.summary,
    folders.status,
    catalogues.catalogue,
    catalogues.combine,
    folders.unblind,
    reporting.report,
    papers.paper,
    scaling.scaling,
]
for command in COMMANDS:
    app.command()(command)
app.command(context_settings=clusters.PASSES_ON)(clusters.submit)


def _print_version(is_asked: bool) -> None:
    if is_asked:
        print(f"hpcvp {hpcvp.__version__}")
        raise typer.Exit


@app.callback()
def _before_any_command(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version and exit.")
    ] = False,
) -> None:
    pass


def _started_world() -> World:
    """The ranks, if MPI is running and sound. Commands that never started it do not start it to fail."""
    return everyone() if everyone.cache_info().currsize else World()


def _leave(message: str, status: int) -> NoReturn:
    """For an error that every rank has: one of them prints it."""
    world = _started_world()
    if world.is_root and (world.size > 1 or launched_rank() == 0):
        print(message, file=sys.stderr, flush=True)
    if not world.all_arrive():  # only this rank had the error, and the others are waiting elsewhere
        if not world.is_root:
            print(message, file=sys.stderr)
        world.abort(status)
    sys.exit(status)


def _run_command() -> None:
    try:
        app(prog_name="hpcvp")
    except SystemExit:  # every command that has finished ends so
        confirm_output()
        raise


def execute() -> None:
    try:
        _run_command()
    except InputError as error:
        _leave(f"hpcvp: error: {error}", BAD_INPUT)
    except Interrupted as error:
        _leave(f"hpcvp: {error}", RESUMABLE)
    except RankError as error:
        _leave(f"hpcvp: {error}", 1)
    except Exception:  # noqa: BLE001 - the other ranks may be waiting for this one
        world = _started_world()
        print(f"hpcvp: rank {world.rank} of {world.size} failed:\n{traceback.format_exc()}", file=sys.stderr)
        world.abort(1)
