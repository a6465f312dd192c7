"""Small spectra and models with known contents, made without the product's kernel."""

import numpy as np

C_KMS = 299792.458
Z = 1.15
LINES = {"FeII 2382": 2382.764, "FeII 2600": 2600.172, "MgII 2796": 2796.354, "MgII 2803": 2803.531}

CONFIG = """\
redshift = 1.15
transitions = ["MgII 2796", "MgII 2803", "FeII 2382", "FeII 2600"]
velocity_kms = [-60, 60]

[spectrum]
file = "spectrum.txt"
fwhm_kms = 6.0

[[component]]
v_kms = 0
b_kms = 4.0
log_n = { MgII = 12.6, FeII = 12.6 }
"""
SETUP = "lastchtied v\nnovars 4\ndaoaunit 1e-6\nbvalmin 1.0\nbvalmax 500 a remark with 2 numbers 3\n"
REGIONS = """\
  *
spectrum.txt 1 5122.0 5124.0 vfwhm=6.0 ! FeII2382
spectrum.txt 1 6011.0 6013.5 vsig=2.5
  *
"""
ROWS = """\
 MgII 12.6 1.15aa 4.0aa 2.5qa 0.00 1.00E+00 0
 FeII 12.6 1.15AA 4.0AA 2.5QA 0.00 0.00E+00 0
"""


def arrays(noise=0.02):
    """Four stretches of 201 pixels, 2 km/s wide, each with a Gaussian dip at redshift Z."""
    velocity = np.arange(-100, 101) * 2.0
    wavelength = np.concatenate([rest * (1 + Z) * np.exp(velocity / C_KMS) for rest in LINES.values()])
    flux = np.tile(1 - 0.7 * np.exp(-((velocity / 6) ** 2)), len(LINES))
    return wavelength, flux + noise * np.random.default_rng(1).normal(size=flux.size), np.full(flux.size, noise)


def save(path, *columns, **options):
    np.savetxt(path, np.column_stack(columns), **{"fmt": "%.17g", **options})
    return path


def written(path, text):
    path.write_bytes(text.encode())
    return path


def values(model):
    return {name: parameter.value for name, parameter in model.parameters.items()}


def physics(model):
    """Each component's own z, b, log N and constant, whatever the names and order."""

    def value(name, default=0.0):
        return model.parameters[name].value if name else default

    rows = sorted((c.ion, value(c.z), model.log_n(c), model.b_kms(c), value(c.constant)) for c in model.components)
    regions = [(r.lo_a, value(r.continuum, 1.0), value(r.slope), value(r.zero), value(r.shift)) for r in model.regions]
    return [number for row in [row[1:] for row in rows] + regions for number in row]
