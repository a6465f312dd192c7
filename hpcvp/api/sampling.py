"""Sampling an absorber, or any log-density. Under mpiexec every rank makes the same call."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from hpcvp.api.kinds import is_orbit
from hpcvp.api.running import Problem, Progress, run_problem
from hpcvp.arrays import Floats
from hpcvp.ensemble.world import World, everyone
from hpcvp.errors import CannotWrite, InputError
from hpcvp.files import write_atomically
from hpcvp.results.assembly import Findings
from hpcvp.results.blinding import SEALED
from hpcvp.results.folder import MODEL_SUFFIXES
from hpcvp.settings import MARGINALISED, Settings
from hpcvp.symbols import SYMBOLS

if TYPE_CHECKING:
    from hpcvp.absorber.marginal.assumptions import Assumptions
    from hpcvp.absorber.target import AbsorberTarget
    from hpcvp.api.absorbers import File, Source


def _export_models(findings: Findings, folder: Path) -> None:
    from hpcvp.api.absorbers import write_model

    for (stem, model), suffix in product(findings.models.items(), MODEL_SUFFIXES):
        name = stem + suffix
        # A sealed file's paths must start from the run's folder, where unblinding will put it.
        path = (folder.parent if folder.name == SEALED else folder) / name
        try:
            write_model(model, path, held_at=folder / name)
        except CannotWrite:
            raise
        except InputError as error:  # a fort.13 cannot hold every model
            write_atomically(folder / f"{name}.not_written", f"{error}\n".encode())


def marginalised(written: Problem, assumptions: "Assumptions | None" = None) -> Problem:
    from hpcvp.absorber.marginal.assumptions import Assumptions
    from hpcvp.absorber.marginal.target import MarginalTarget
    from hpcvp.results.marginal_findings import interpret

    target = MarginalTarget(cast("AbsorberTarget", written.target), assumptions or Assumptions())
    return replace(written, target=target, interpret=partial(interpret, target), choose=None)


def _as_written_or_marginalised(
    written: Problem, has_constant: bool, settings: Settings, stored: Mapping[str, str] | None
) -> Problem:
    """A stored run goes on as it began."""
    was_marginalised = None if stored is None else MARGINALISED in stored
    if settings.marginalise and settings.method != "auto":
        raise InputError(f"--method {settings.method} samples only a written model. Drop it, or drop --marginalise.")
    if None not in (was_marginalised, settings.marginalise) and was_marginalised != settings.marginalise:
        raise InputError(
            f"the --out folder holds a {'marginalised run' if was_marginalised else 'run of the model as written'}, "
            f"which is left as it is. Drop {'--as-written' if was_marginalised else '--marginalise'} to resume it, "
            "or choose another --out."
        )
    choices = (was_marginalised, settings.marginalise, has_constant)
    marginalises = settings.method == "auto" and next(choice for choice in choices if choice is not None)
    return marginalised(written) if marginalises else written


def absorber_problem(
    source: "Source", atom: "File" = None, setup: "File" = None, start: "Source | None" = None
) -> Problem:
    from hpcvp import formats
    from hpcvp.absorber.target import AbsorberTarget
    from hpcvp.api.absorbers import checked_likelihood, load_model
    from hpcvp.results.absorber_findings import interpret

    likelihood = checked_likelihood(source, atom, setup, to_vary=True)
    model, values = likelihood.model, None
    if start is not None:
        other = formats.with_start(model, load_model(start, atom, setup))
        values = likelihood.coordinates.from_users([parameter.value for parameter in other.free])  # type: ignore[arg-type]
    target = AbsorberTarget(likelihood, values)
    written = Problem(model.name, target, partial(interpret, target), _export_models, model.sampler)
    has_constant = any(parameter.kind in SYMBOLS for parameter in model.free)
    return replace(written, choose=partial(_as_written_or_marginalised, written, has_constant))


def run(
    source: "Source",
    out: str | Path,
    *,
    atom: "File" = None,
    setup: "File" = None,
    start: "Source | None" = None,
    blind: bool | float = False,
    progress: Progress | None = None,
    world: World | None = None,
    **settings: Any,
) -> dict[str, Any]:
    """Sample a model into the folder `out`, or resume the run there. Returns the summary.

    `settings` are the fields of `Settings`, and override the config's. `start` gives other starting values under the
    same priors. `progress` is called on the root with the run's status. `world` defaults to all launched ranks.
    Raises `InputError` for bad input, and `Interrupted` after a signal.
    """

    def build() -> Problem:
        if is_orbit(source, atom=atom, setup=setup, start=start, blind=blind):
            from hpcvp.api.orbits import orbit_problem

            return orbit_problem(source)  # type: ignore[arg-type]
        return absorber_problem(source, atom, setup, start)

    return run_problem(build, Path(out), settings, world or everyone(), blind, progress)


def sample(
    log_density: Callable[[Floats], float],
    bounds: Mapping[str, tuple[float, float]],
    out: str | Path,
    *,
    periodic: Collection[str] = (),
    name: str = "density",
    progress: Progress | None = None,
    world: World | None = None,
    **settings: Any,
) -> dict[str, Any]:
    """Sample any log-density between its bounds, as `run` does an absorber. Returns the summary.

    `log_density(x)` takes an array in the order of `bounds`; it may be plain Python or compiled with numba.
    The parameters named in `periodic` wrap from the upper bound to the lower.
    """
    from hpcvp.sampling.function_target import FunctionTarget

    def build() -> Problem:
        return Problem(
            name, FunctionTarget(log_density, bounds, periodic), lambda _: Findings({"kind": "density", "name": name})
        )

    return run_problem(build, Path(out), settings, world or everyone(), False, progress)
