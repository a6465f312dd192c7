"""The Voigt function H(a, u) = Re w(u + ia) on eight samples at once.

Each form returns H, ∂H/∂u, and -H - u·∂H/∂u - a·∂H/∂a, which is b·∂(H/b)/∂ln b.
"""

import math

import numpy as np

from hpcvp.jit.compiling import inlined
from hpcvp.jit.simd import Float8, filled, nearest, power_of_two

INV_SQRT_PI = 1 / math.sqrt(math.pi)
SMALL_DAMPING = 0.02  # up to here the series in a is good to 1e-5

# Weighted minimax fits, highest power first. 2^x on [-1/2, 1/2], to 1e-7:
EXP2 = (0.001321869776, 0.009671744032, 0.05550893467, 0.2402223730, 0.6931468553, 1.0)
# The term of H that is linear in a, (2/√π)(2u·Dawson(u) - 1) = P/Q + E·exp(-u²) in s = u², to 3e-5 in the wings:
LINEAR_P = (INV_SQRT_PI, -5.45011754, 40.9555614, -72.416016, 590.748409)
LINEAR_Q = (1.0, -11.1491025, 84.3510619, -183.968939, 537.370052, 1057.4209)
LINEAR_E = (0.905842803, -1.68621587)


def _weideman_series(terms: int) -> tuple[float, tuple[float, ...]]:
    """The scale and coefficients of Weideman's (1994, SIAM J. Numer. Anal. 31, 1497) rational series for w."""
    scale = math.sqrt(terms / math.sqrt(2))
    angles = np.pi * np.arange(1 - 2 * terms, 2 * terms) / (2 * terms)
    t = scale * np.tan(angles / 2)
    cosines = np.cos(np.outer(np.arange(terms, 0, -1), angles))
    return scale, tuple((cosines @ (np.exp(-(t**2)) * (scale**2 + t**2)) / (4 * terms)).tolist())


WEIDEMAN_SCALE, WEIDEMAN = _weideman_series(22)


@inlined
def polynomial(coefficients: tuple[float, ...], x: Float8) -> tuple[Float8, Float8]:
    """Value and derivative."""
    slope = filled(coefficients[0])
    value = slope * x + coefficients[1]
    for k in range(2, len(coefficients)):
        slope = slope * x + value
        value = value * x + coefficients[k]
    return value, slope


@inlined
def exp_minus(x: Float8) -> Float8:
    exponent = min(max(x, -50.0), 60.0) * -math.log2(math.e)
    whole = nearest(exponent)
    return polynomial(EXP2, exponent - whole)[0] * power_of_two(whole)


@inlined
def lightly_damped_core(a: np.float32, u: Float8) -> tuple[Float8, Float8, Float8]:
    """The series to second order in a."""
    s = min(u * u, 1e6)
    gaussian = exp_minus(s)
    p, p_slope = polynomial(LINEAR_P, s)
    q, q_slope = polynomial(LINEAR_Q, s)
    e, e_slope = polynomial(LINEAR_E, s)
    damping_per_q = a / q
    rational = p * damping_per_q
    second_order = (1.0 - 2.0 * s) * (a * a)
    factor = 1.0 + a * e + second_order
    h = gaussian * factor + rational
    h_s = gaussian * (a * e_slope - a * (a + a) - factor) + p_slope * damping_per_q - rational * q_slope / q
    a_h_a = gaussian * (a * e + 2.0 * second_order) + rational
    return h, 2.0 * u * h_s, -2.0 * s * h_s - h - a_h_a


@inlined
def damped_core(a: np.float32, u: Float8) -> tuple[Float8, Float8, Float8]:
    """Weideman's series: w = (2p(Z)/(L - iz) + 1/√π)/(L - iz), with Z = (L + iz)/(L - iz)."""
    norm = 1.0 / (u * u + (WEIDEMAN_SCALE + a) ** 2)
    inverse_re, inverse_im = (WEIDEMAN_SCALE + a) * norm, u * norm
    z_re, z_im = 2 * WEIDEMAN_SCALE * inverse_re - 1.0, 2 * WEIDEMAN_SCALE * inverse_im
    re, im = filled(0.0), filled(0.0)
    for coefficient in WEIDEMAN:
        re, im = re * z_re - im * z_im + 2 * coefficient, re * z_im + im * z_re
    re, im = re * inverse_re - im * inverse_im + INV_SQRT_PI, re * inverse_im + im * inverse_re
    h = re * inverse_re - im * inverse_im
    dispersion = re * inverse_im + im * inverse_re
    h_u = 2.0 * (a * dispersion - u * h)
    h_a = 2.0 * (u * dispersion + a * h - INV_SQRT_PI)
    return h, h_u, -1.0 * h - u * h_u - a * h_a


@inlined
def wing(a: np.float32, u: Float8) -> tuple[Float8, Float8, Float8]:
    """The asymptotic series, for where the Gaussian core has died away."""
    t = 1.0 / (u * u + (a * a - np.float32(1.5)))
    lorentzian = t * (a * np.float32(INV_SQRT_PI))
    t_squared = t * t
    h = lorentzian + lorentzian * t_squared * (1.5 + 3.0 * t)
    return h, lorentzian * u * t * (-2.0 - 9.0 * t_squared), lorentzian * (3.0 * t + 6.0 * t_squared)
