"""Other starting values for the same model and priors."""

from collections.abc import Iterator

from hpcvp.absorber.model.atomic_data import C_KMS
from hpcvp.absorber.model.components import Component, Kind, Model
from hpcvp.errors import InputError
from hpcvp.formats.parameters import start_inside

# Half the last digit that VPFIT prints at its default precision.
_ROUNDING = {Kind.Z: 5e-7, Kind.B: 5e-3, Kind.LOG_N: 5e-4}


def with_start(model: Model, other: Model) -> Model:
    """`model` with its free parameters at the values that `other` has. Parameters are paired by place, not by name."""
    values: dict[str, float] = {}
    for name, theirs, value in _pairs(model, other):
        parameter = model.parameters[name]
        if not parameter.free:
            continue
        if theirs is None:
            raise _differs(other, f"it has nothing in the place of {name}")
        value = other.parameters[theirs].value if value is None else value
        if abs(values.setdefault(name, value) - value) > _ROUNDING.get(parameter.kind, 1e-9) * 2:
            raise _differs(other, f"it gives the tied {name} two values, {values[name]:.10g} and {value:.10g}")
    for name, value in values.items():
        parameter = model.parameters[name]
        fix = "Choose another start, or widen this prior in a config."
        if parameter.kind == Kind.Z:
            fix = (
                f"That is {C_KMS * (value - parameter.value) / (1 + parameter.value):.1f} km/s from the model's. {fix}"
            )
        values[name] = start_inside(parameter, value, _ROUNDING.get(parameter.kind, 0.0), other.name, fix)
    return model.with_values(values)


def _differs(other: Model, how: str) -> InputError:
    return InputError(f"{other.name}: cannot be the start, as it is not the same model: {how}.")


def _pairs(model: Model, other: Model) -> Iterator[tuple[str, str | None, float | None]]:
    """Our name, theirs, and the value where it is not simply that of theirs."""
    # Files may list their rows by ion or by cloud.
    ours, theirs = (sorted(m.components, key=lambda component: component.ion) for m in (model, other))
    if [c.ion for c in ours] != [c.ion for c in theirs]:
        raise _differs(other, f"it has {len(theirs)} components, against {len(ours)}, or other ions")
    if len(model.regions) != len(other.regions):
        raise _differs(other, f"it has {len(other.regions)} regions, against {len(model.regions)}")
    for a, b in zip(ours, theirs, strict=True):
        if (len(a.minus), bool(a.scaled_by)) != (len(b.minus), bool(b.scaled_by)):
            raise _differs(other, f"{a.log_n} is summed in another way")
        yield a.log_n, b.log_n, None
        yield a.z, b.z, None
        if a.scaled_by and b.scaled_by:
            yield a.scaled_by[0], b.scaled_by[0], None
        if a.constant and b.constant:
            yield a.constant, b.constant, None
        yield from _widths(model, other, a, b)
    for region, its in zip(model.regions, other.regions, strict=True):
        for field in ("continuum", "slope", "zero", "shift"):
            if getattr(region, field):
                yield getattr(region, field), getattr(its, field), None


def _widths(model: Model, other: Model, a: Component, b: Component) -> Iterator[tuple[str, str | None, float | None]]:
    """The two may refer a tied b to different ions, so go by the b of an ion of our reference mass."""
    fraction = a.broadening.thermal_fraction if a.broadening else None
    if a.broadening is None or b.broadening is None:
        yield a.b, b.b, other.b_kms(b) if a.broadening is None else None
        if fraction:
            yield fraction, None, None
        return
    constant, share, per_fraction = b.broadening.terms(a.broadening.reference_mass_u)
    their_fraction = b.broadening.thermal_fraction
    thermal = other.parameters[their_fraction].value if their_fraction else 0.0
    squared = other.parameters[b.b].value ** 2
    ours_squared = max(constant + squared * (share + per_fraction * thermal), 1e-12)
    yield a.b, b.b, ours_squared**0.5
    if fraction:
        yield fraction, their_fraction, min(thermal * squared * (1 + per_fraction) / ours_squared, 1.0)
