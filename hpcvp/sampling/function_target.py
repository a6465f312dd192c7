"""Any log-density with named, bounded parameters as a target."""

import ctypes
import math
from collections.abc import Callable, Collection, Mapping
from typing import Any

import numba
import numpy as np
from numba.extending import is_jitted

from hpcvp.arrays import Floats
from hpcvp.errors import DensityError, InputError
from hpcvp.sampling.density import PROTOTYPE, SIGNATURE, Density
from hpcvp.sampling.digest import digest
from hpcvp.sampling.move_set import GeneralMoves
from hpcvp.sampling.pointers import doubles_at
from hpcvp.sampling.prior import new_prior
from hpcvp.sampling.target import Target
from hpcvp.sampling.tempered_search import search

MAX_PARAMETERS = 10_000
PROBES = 16
MOST_FOR_SIMPLEX = 30  # parameters; beyond this it gains little
RESERVED_NAMES = ("chain", "draw")


def _compiled_caller(function: Any) -> Any:
    """`failure` is a flag followed by the values at which the function first failed."""

    def log_likelihood(data: int, x: Any, gradient: Any, count: int, tolerance_factor: float) -> float:
        values = numba.carray(x, count)
        failure = numba.carray(doubles_at(data), count + 1)
        try:
            result = float(function(values.copy()))
        except Exception:  # noqa: BLE001 - Python calls it again to report the error
            result = math.nan
        if result < math.inf:
            return result
        for i in range(count if not failure[0] else 0):
            failure[i + 1] = values[i]
        failure[0] = 1
        return -math.inf

    return numba.cfunc(SIGNATURE)(log_likelihood)


def _limits(bounds: Mapping[str, tuple[float, float]], periodic: Collection[str]) -> Floats:
    if not isinstance(bounds, Mapping):
        raise InputError("bounds must be a dict from each parameter's name to (lower, upper).")
    if not 0 < len(bounds) <= MAX_PARAMETERS:
        raise InputError(f"a density needs from 1 to {MAX_PARAMETERS} parameters, not {len(bounds)}.")
    for name, pair in bounds.items():
        try:
            lower, upper = map(float, pair)
        except (TypeError, ValueError):
            raise InputError(f"{name}: the bounds must be two numbers, (lower, upper), not {pair!r}.") from None
        if not isinstance(name, str) or not name or "/" in name or name in (".", *RESERVED_NAMES):
            raise InputError(f"{name!r} cannot name a parameter: it must hold no '/', and not be 'chain' or 'draw'.")
        if not -math.inf < lower < upper < math.inf:
            raise InputError(f"{name}: the bounds ({lower}, {upper}) must be finite, with the lower first.")
    for name in set(periodic) - set(bounds):
        raise InputError(f"{name!r} is called periodic, but is not among the parameters: {', '.join(bounds)}.")
    return np.array(list(bounds.values()), dtype=float).T.copy()


class FunctionTarget(Target):
    """`log_density(x)` takes the parameters as an array, in the order of `bounds`. It may return -inf.

    A numba function is called from the compiled moves with no Python between.
    """

    def __init__(
        self,
        log_density: Callable[[Floats], float],
        bounds: Mapping[str, tuple[float, float]],
        periodic: Collection[str] = (),
    ) -> None:
        self.function = log_density
        self.names = tuple(bounds)
        periodic = [periodic] if isinstance(periodic, str) else periodic
        lower, upper = _limits(bounds, periodic)
        self._failure = np.zeros(len(lower) + 1)
        self._error: BaseException | None = None
        prior = new_prior(lower, upper, periodic=np.array([name in periodic for name in bounds]))
        self.density = Density(self._address((lower + upper) / 2), self._failure.ctypes.data, prior)

    def _address(self, example: Floats) -> int:
        if is_jitted(self.function):
            self._call(example)  # shows a function that does not compile, with numba's own explanation
            self._caller = _compiled_caller(self.function)
            return int(self._caller.address)
        self._caller = PROTOTYPE(self._python_caller)
        return ctypes.cast(self._caller, ctypes.c_void_p).value or 0

    def _call(self, x: Floats) -> float:
        try:
            result = float(self.function(x.copy()))
        except Exception as error:
            raise DensityError(
                f"the log-density raised {type(error).__name__}: {error}\nat {self._shown(x)}"
            ) from error
        if not result < math.inf:
            raise DensityError(
                f"the log-density returned {result} at {self._shown(x)}\nReturn -inf where the density is zero."
            )
        return result

    def _shown(self, x: Floats) -> str:
        return ", ".join(f"{name} = {float(value)!r}" for name, value in zip(self.names, x, strict=True))

    def _python_caller(self, data: int, x: int, gradient: int, count: int, tolerance_factor: float) -> float:
        if self._error is None:
            try:
                return self._call(np.frombuffer(ctypes.string_at(x, 8 * count)))
            except BaseException as error:  # noqa: BLE001 - nothing can be raised through compiled code
                self._error = error
        return -math.inf

    def raise_pending_error(self) -> None:
        if self._error:
            raise self._error
        if self._failure[0]:
            self._call(self._failure[1:])
            raise DensityError(
                f"the log-density failed, though not when called again, at {self._shown(self._failure[1:])}"
            )

    def fingerprint(self) -> Mapping[str, str]:
        """A function is known by its values."""
        rng = np.random.default_rng(0)
        values = " ".join(f"{self.log_likelihood(self.from_prior(rng)):.9e}" for _ in range(PROBES))
        prior = self.density.prior
        limits = [self.names, prior.lower.tolist(), prior.upper.tolist(), prior.periodic.tolist()]
        return {"priors": digest(limits), "density or its data": digest(values.encode())}

    def optimise(self, rng: np.random.Generator) -> Floats:
        """The search finds the basin, and a simplex its top, which may be far narrower than the search's steps."""
        from scipy.optimize import minimize

        best = search(self, rng)
        if len(best) > MOST_FOR_SIMPLEX:
            return best
        limits = np.column_stack([self.density.prior.lower, self.density.prior.upper])
        options = {"adaptive": len(best) > 2, "xatol": np.inf, "fatol": 1e-6, "maxfev": 500 * len(best)}
        return minimize(lambda x: -self.log_likelihood(x), best, method="Nelder-Mead", bounds=limits, options=options).x

    def settle_on(self, start: Floats) -> None:
        self.start = start
        highest = self.log_likelihood(start)
        widths = np.array([self._width(i, highest) for i in range(len(start))])
        self.covariance = np.diag(widths**2)
        self.moves = GeneralMoves(self.density, self.from_prior, highest, widths / 2)

    def _width(self, i: int, highest: float) -> float:
        """A step along one coordinate that lowers the log-density by less than 1."""
        lower, upper = self.density.prior.lower[i], self.density.prior.upper[i]
        x = self.start.copy()
        step = (upper - lower) / 4
        for _ in range(40):
            x[i] = self.start[i] + (step if self.start[i] + step <= upper else -step)
            if self.log_likelihood(x) > highest - 1:
                break
            step /= 2
        return float(step)
