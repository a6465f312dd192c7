"""Kepler's equation, and the velocity curve that follows from it."""

import math

import numpy as np

from hpcvp.arrays import Floats
from hpcvp.jit.compiling import compiled, helper, inlined

TURN = 2 * math.pi
SINE_SERIES = tuple((-1) ** k / math.factorial(2 * k + 1) for k in range(10, -1, -1))
COSINE_SERIES = tuple((-1) ** k / math.factorial(2 * k) for k in range(10, -1, -1))


# A call to the maths library would keep the compiler from solving several observations at once, so these make none.
@inlined
def _sine_and_cosine(angle: float) -> tuple[float, float]:
    """For angles from -π to π, by Taylor series in half the angle."""
    square = angle * angle / 4
    sine = 0.0
    cosine = 0.0
    for k in range(len(SINE_SERIES)):
        sine = sine * square + SINE_SERIES[k]
        cosine = cosine * square + COSINE_SERIES[k]
    sine *= angle / 2
    return 2 * sine * cosine, (cosine - sine) * (cosine + sine)


@inlined
def _two_thirds_power(x: float) -> float:
    """Newton's method for x^(-1/3), from a third of the exponent's bits. Good to 1e-9."""
    root = np.float64(np.int32(0x54A2FA8C - np.float32(x).view(np.int32) * (1 / 3)).view(np.float32))
    for _ in range(3):
        root *= (4 - x * root * root * root) * (1 / 3)
    return x * root


@inlined
def eccentric_anomaly(mean_anomaly: float, e: float) -> tuple[float, float]:
    """sin E and cos E, where E - e sin E = M, with no iteration (Markley 1995, Celest. Mech. 63, 101)."""
    m = mean_anomaly - TURN * np.rint(mean_anomaly * (1 / TURN))
    alpha = (3 * math.pi**2 + 1.6 * math.pi / (1 + e) * (math.pi - abs(m))) * (1 / (math.pi**2 - 6))
    d = 3 * (1 - e) + alpha * e
    q = 2 * alpha * d * (1 - e) - m * m
    r = 3 * alpha * d * (d - 1 + e) * m + m * m * m
    w = _two_thirds_power(abs(r) + math.sqrt(q * q * q + r * r))
    guess = (2 * r * w / (w * w + w * q + q * q) + m) / d
    sine, cosine = _sine_and_cosine(guess)
    f0, f1, f2, f3 = guess - e * sine - m, 1 - e * cosine, e * sine / 2, e * cosine * (1 / 6)  # Taylor terms
    step = -f0 * f1 / (f1 * f1 - f0 * f2)
    step = -f0 / (f1 + step * (f2 + step * f3))
    step = -f0 / (f1 + step * (f2 + step * (f3 - step * f2 * (1 / 12))))
    # The step is below 1e-3, so short series turn the sine and cosine through it.
    sin_step = step * (1 - step * step * (1 / 6))
    cos_step = 1 - step * step / 2 * (1 - step * step * (1 / 12))
    return sine * cos_step + cosine * sin_step, cosine * cos_step - sine * sin_step


@helper
def true_anomalies(times: Floats, rate: float, at_zero: float, e: float, sin_f: Floats, cos_f: Floats) -> None:
    """Fill `sin_f` and `cos_f`, for the mean anomalies M = rate · time + at_zero."""
    for i in range(len(times)):
        sine, cosine = eccentric_anomaly(rate * times[i] + at_zero, e)
        inverse_radius = 1 / (1 - e * cosine)
        sin_f[i] = math.sqrt(1 - e * e) * sine * inverse_radius
        cos_f[i] = (cosine - e) * inverse_radius


@compiled
def velocity_curve(values: Floats, days_since_first: Floats) -> Floats:
    """v = V + K [cos(f + ϖ) + e cos ϖ], for values in the order of `orbit.NAMES`."""
    systemic, _, amplitude, periastron, e, period, phase = values
    sin_f = np.empty(len(days_since_first))
    cos_f = np.empty(len(days_since_first))
    true_anomalies(days_since_first, TURN / period, TURN * phase, e, sin_f, cos_f)
    return systemic + amplitude * ((cos_f + e) * math.cos(periastron) - sin_f * math.sin(periastron))
