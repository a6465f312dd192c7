"""The functions that take either kind of model: an absorber, or an exoplanet's orbit."""

from typing import TYPE_CHECKING, Any

from hpcvp.errors import InputError

if TYPE_CHECKING:
    from hpcvp.api.absorbers import File


def is_orbit(source: Any, **for_absorbers: Any) -> bool:
    """For an orbit, refuses any of the given options that is set."""
    from os import PathLike

    from hpcvp.exoplanet.orbit import Orbit
    from hpcvp.formats.orbit_config import is_orbit_config

    if not (is_orbit_config(source) if isinstance(source, str | PathLike) else isinstance(source, Orbit)):
        return False
    for name, value in for_absorbers.items():
        if value is not None and value is not False:
            option = name.replace("_", "-")
            raise InputError(
                f"{getattr(source, 'name', source)}: is an orbit, and --{option} is for absorbers. Drop it."
            )
    return True


def load_model(source: Any, atom: "File" = None, setup: "File" = None) -> Any:
    """Read a TOML config or a VPFIT file. A config that only describes a simulation gets its data here."""
    if is_orbit(source, atom=atom, setup=setup):
        from hpcvp.api import orbits

        return orbits.load_model(source)
    from hpcvp.api import absorbers

    return absorbers.load_model(source, atom, setup)


def check(source: Any, atom: "File" = None, setup: "File" = None) -> dict[str, Any]:
    """Validate a model and evaluate it at its written values: `chi2`, `free_parameters` and more."""
    if is_orbit(source, atom=atom, setup=setup):
        from hpcvp.api import orbits

        return orbits.check(source)
    from hpcvp.api import absorbers

    return absorbers.check(source, atom, setup)


def fit(source: Any, atom: "File" = None, setup: "File" = None, *, out: "File" = None) -> dict[str, Any]:
    """The best fit, with Hessian errors. For an absorber, `out` names a new fort.13 or TOML file."""
    if is_orbit(source, atom=atom, setup=setup, out=out):
        from hpcvp.api import orbits

        return orbits.fit(source)
    from hpcvp.api import absorbers

    return absorbers.fit(source, atom, setup, out=out)


def simulate(
    source: Any,
    out: "File" = None,
    *,
    snr: float | None = None,
    seed: int | None = None,
    pixel_kms: float | None = None,
    atom: "File" = None,
    setup: "File" = None,
) -> Any:
    """The model with data made from its own values. With `out`, writes them and `model.toml` to that folder.

    What is not given comes from the config's `[simulation]` table.
    """
    if is_orbit(source, pixel_kms=pixel_kms, atom=atom, setup=setup):
        from hpcvp.api import orbits

        return orbits.simulate(source, out, snr, seed)
    from hpcvp.api import absorbers

    return absorbers.simulate(source, out, snr=snr, seed=seed, pixel_kms=pixel_kms, atom=atom, setup=setup)
