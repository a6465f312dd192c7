"""A config as a model: one that stands alone, or one that points at a VPFIT model."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from pydantic import ValidationError

from hpcvp.absorber.model.components import CONSTANTS, Model, Simulation
from hpcvp.absorber.model.default_limits import Limits
from hpcvp.errors import InputError
from hpcvp.formats.builtin import builtin_atomic_data, builtin_version
from hpcvp.formats.config.components import ComponentReader, ions_of, uses_any
from hpcvp.formats.config.regions import RegionReader, file_options
from hpcvp.formats.config.schema import Config, Shared, Value, VpfitConfig
from hpcvp.formats.config.values import Values, changed, require_known, with_priors
from hpcvp.formats.overlaps import first_overlap
from hpcvp.formats.sources import Sources
from hpcvp.formats.text import PathLike
from hpcvp.formats.toml_file import Locator, input_error, read_toml
from hpcvp.formats.vpfit.atom import read_atom
from hpcvp.formats.vpfit.file_search import atom_files_in
from hpcvp.formats.vpfit.read import read_vpfit
from hpcvp.symbols import SYMBOLS


def read_config(
    path: Path, atom: PathLike | None, setup: PathLike | None, need_spectra: bool
) -> tuple[Model, list[str]]:
    """The model, and where each of its regions is written."""
    document = read_toml(path)
    if "orbit" in document:
        raise InputError(f"{path}: describes an orbit, and an absorber is needed here.")
    schema = VpfitConfig if "vpfit" in map(str.lower, document) else Config
    try:
        config = schema.model_validate(document)
    except ValidationError as error:
        raise input_error(error, path, schema) from None
    at = Locator(path)
    files = Sources(path, need_spectra)
    if atom is None and config.atom is not None:
        atom = config.atom if builtin_version(config.atom) else _existing(config.atom, "atom", files, at)
    if isinstance(config, VpfitConfig):
        model, places = _pointed_at(config, atom, setup, files, at)
    elif setup is not None:
        raise InputError(f"{path}: --setup goes with a VPFIT model. In a config, limits go in [priors].")
    else:
        model, places = _standing_alone(config, atom, files, at)
    return _with_shared_keys(model, config, path), places


def _existing(name: str, key: str, files: Sources, at: Locator) -> Path:
    found = files.find(name)
    if found is None:
        raise InputError(f"{at(key)}: {name!r} was not found. Paths start from {files.folder}/.")
    return found


def _standing_alone(config: Config, atom: PathLike | None, files: Sources, at: Locator) -> tuple[Model, list[str]]:
    if not config.component and not config.interloper:
        raise InputError(f"{at.path}: has no [[component]].")
    atomic = builtin_atomic_data() if atom is None else read_atom(Path(atom))
    files.notes.append(f"Atomic data: {atom if atomic.path else atomic.origin}.")
    if atomic.path:
        files.record(Path(atom or atomic.path))
    elif atom is None and (beside := atom_files_in(files.folder)):
        files.warnings.append(
            f"The built-in atomic data are used, and not {beside[0].name} beside the config. "
            f'Set atom = "{beside[0].name}" or atom = "built-in".'
        )
    values = Values(with_priors(Limits(), config.priors), config.parameters, at)
    reader = RegionReader(config, atomic, ions_of(config, atomic, at), values, files)
    clouds = ComponentReader(config, atomic, values, [window.name for window in reader.windows])
    components = clouds.read()
    regions = reader.read()
    if not config.allow_overlap and (pair := first_overlap(regions)):
        names = " and ".join(regions[index].spectrum_name for index in pair)
        if regions[pair[0]].spectrum_name != regions[pair[1]].spectrum_name:
            raise InputError(
                f"{reader.windows[pair[1]].where}: {names} hold the same pixels near {regions[pair[1]].lo_a:.2f} Å, "
                "which would count twice. List the spectrum once, or set allow_overlap = true."
            )
    files.warnings += [
        f"{SYMBOLS[kind]} is not fitted, since the atomic data ({atomic.origin}) say of none of these ions how it "
        f"moves with it. If that is intended, set {kind} = false."
        for kind in sorted(clouds.unmeasured)
    ]
    model = Model(
        values.parameters(),
        clouds.marked(components),
        regions,
        atomic,
        broadening=None if config.broadening == "both" else config.broadening,
        inputs=files.inputs,
        notes=tuple(files.notes),
        warnings=tuple(files.warnings),
    )
    return model, [window.where for window in reader.windows]


def _pointed_at(
    config: VpfitConfig, atom: PathLike | None, setup: PathLike | None, files: Sources, at: Locator
) -> tuple[Model, list[str]]:
    if setup is None and config.setup is not None:
        setup = _existing(config.setup, "setup", files, at)
    model, places = read_vpfit(
        _existing(config.vpfit, "vpfit", files, at),
        atom,
        setup,
        files.need_spectra and config.simulation is None,
        file_options(config.spectrum, files) if config.spectrum else {},
        lambda limits: with_priors(limits, config.priors),
        config.allow_overlap,
    )
    require_known(config.parameters, model.parameters, at)
    parameters = {
        name: changed(parameter, Value(), at("priors")) if parameter.free else parameter
        for name, parameter in model.parameters.items()
    }
    for name, given in config.parameters.items():
        parameters[name] = changed(parameters[name], given, at("parameters", name))
    # A tied b must be free to follow its leader below the set-up's limit.
    components = tuple(
        replace(c, b_floor_kms=min(c.b_floor_kms, parameters[c.b].lower)) if parameters[c.b].free else c
        for c in model.components
    )
    with_own_limits = {name for name, given in config.parameters.items() if given.limits}
    kept = {c.z for c in components if uses_any(c, with_own_limits)}
    components = tuple(replace(c, keep=c.z in kept) for c in components)
    regions = tuple(
        replace(r, masks_a=(*r.masks_a, *(m for m in config.masks_a if m[0] <= r.hi_a and m[1] >= r.lo_a)))
        for r in model.regions
    )
    inputs = {**files.inputs, **model.inputs}
    return replace(model, parameters=parameters, components=components, regions=regions, inputs=inputs), places


def _with_shared_keys(model: Model, config: Shared, path: Path) -> Model:
    keys = {"redshift", "line_rule", "everywhere_nf", "lyman_limit_log_n", "error_scale"}
    model = replace(
        model,
        name=path.stem if config.name is None else config.name,
        simulation=Simulation(**config.simulation.model_dump()) if config.simulation else None,
        sampler=config.sampler.model_dump(exclude_unset=True) if config.sampler else {},
        warnings=(*config.warnings, *model.warnings),
        **config.model_dump(include=keys, exclude_none=True),
    )
    # Results are looked up under the plain name, so the first free label takes it.
    firsts = [next((p for p in model.free if p.kind == kind), None) for kind in CONSTANTS]
    return _renamed(model, {p.name: p.kind.value for p in firsts if p and p.kind.value not in model.parameters})


def _renamed(model: Model, names: Mapping[str, str]) -> Model:
    parameters = [replace(p, name=names.get(p.name, p.name)) for p in model.parameters.values()]
    return replace(
        model,
        parameters={parameter.name: parameter for parameter in parameters},
        components=tuple(replace(c, constant=names.get(c.constant or "", c.constant)) for c in model.components),
        notes=(*model.notes, *(f"{old} is reported as {new}, being the first." for old, new in names.items())),
    )
