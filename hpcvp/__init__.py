"""Posterior sampling of Voigt-profile fits to quasar absorbers. Each name is imported when it is first used."""

from importlib import import_module
from typing import Any

__version__ = "0.2.0"

_HOMES = {
    "load_model": "api.kinds",
    "init": "api.first_model",
    "check": "api.kinds",
    "fit": "api.kinds",
    "simulate": "api.kinds",
    "metal_absorber": "api.examples",
    "hydrogen_absorber": "api.examples",
    "demo": "api.demo",
    "run": "api.sampling",
    "sample": "api.sampling",
    "report": "api.reporting",
    "plot": "api.reporting",
    "run_catalogue": "api.catalogues",
    "read_catalogue": "catalogue.table",
    "combine": "catalogue.combination",
    "submit": "api.clusters",
    "status": "api.folders",
    "unblind": "api.folders",
    "paper": "api.papers",
    "measure_scaling": "api.scaling",
    "read_summary": "results.folder",
    "load_result": "results.folder",
    "read_spectrum": "formats",
    "spectrum_from_arrays": "formats",
    "Settings": "settings",
    "InputError": "errors",
    "DensityError": "errors",
    "Interrupted": "errors",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'hpcvp' has no attribute {name!r}")
    return getattr(import_module(f"hpcvp.{_HOMES[name]}"), name)
