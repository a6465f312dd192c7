"""Sampling an absorber, or any log-density. Under mpiexec every rank makes the same call."""

from collections.abc import Callable, Collection, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hpcvp.api.kinds import is_orbit
from hpcvp.api.running import Problem, Progress, run_problem
from hpcvp.arrays import Floats
from hpcvp.ensemble.world import World, everyone
from hpcvp.errors import CannotWrite, InputError
from hpcvp.files import write_atomically
from hpcvp.results.assembly import Findings
from hpcvp.results.blinding import SEALED
from hpcvp.results.folder import BEST_FIT_13, BEST_FIT_TOML

if TYPE_CHECKING:
    from hpcvp.absorber.model.components import Model
    from hpcvp.api.absorbers import File, Source


def _export_best_fit(model: "Model", findings: Findings, folder: Path) -> None:
    from hpcvp.api.absorbers import write_model

    best = model.with_free_values(findings.best_fit)
    for name in (BEST_FIT_TOML, BEST_FIT_13):
        # A sealed file's paths must start from the run's folder, where unblinding will put it.
        path = (folder.parent if folder.name == SEALED else folder) / name
        try:
            write_model(best, path, held_at=folder / name)
        except CannotWrite:
            raise
        except InputError as error:  # a fort.13 cannot hold every model
            write_atomically(folder / f"{name}.not_written", f"{error}\n".encode())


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
    return Problem(model.name, target, partial(interpret, target), partial(_export_best_fit, model), model.sampler)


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
