"""Spectra of a known absorber, written as a user would have them."""

import numpy as np

import hpcvp

C, Z, FWHM = 299792.458, 1.15, 6.0
REST_A = {"MgII 2796": 2796.354, "MgII 2803": 2803.531, "FeII 2344": 2344.213, "FeII 2382": 2382.764}
REST_A |= {"FeII 2586": 2586.649, "FeII 2600": 2600.172, "FeII 2374": 2374.460, "MgI 2852": 2852.963}
TRUTH = """
redshift = {z}
transitions = {transitions}
velocity_kms = [-360, 360]
dalpha_ppm = {dalpha_ppm}
[spectrum]
fwhm_kms = {fwhm}
[simulation]
snr = {snr}
seed = {seed}
pixel_kms = 2.0
[[component]]
v_kms = -14
b_kms = 4.0
log_n = {{ MgII = 12.4, FeII = 12.1, MgI = 8.5 }}
[[component]]
v_kms = 0
b_kms = 3.0
log_n = {{ MgII = 12.9, FeII = 12.8, MgI = 8.5 }}
[[component]]
v_kms = 22
b_kms = 5.0
log_n = {{ MgII = 12.5, FeII = 12.2, MgI = 8.5 }}
"""


class MadeUp:
    def __init__(self, folder, dalpha_ppm=0.0, seed=1, snr=80, fwhm=FWHM):
        self.folder = folder
        keys = {"z": Z, "transitions": list(REST_A), "dalpha_ppm": dalpha_ppm, "fwhm": fwhm, "snr": snr, "seed": seed}
        (folder / "truth.toml").write_text(TRUTH.format(**keys))
        spectrum = hpcvp.load_model(folder / "truth.toml").regions[0].spectrum
        self.wavelength_a, self.flux, self.error = spectrum.wavelength_a.copy(), spectrum.flux.copy(), spectrum.error

    def velocity(self, name):
        return C * (self.wavelength_a / REST_A[name] / (1 + Z) - 1)

    def add_line(self, name, v_kms, depth, b_kms=6.0):
        self.flux *= 1 - depth * np.exp(-(((self.velocity(name) - v_kms) / b_kms) ** 2))

    def write(self, name="spectrum.txt"):
        np.savetxt(self.folder / name, np.column_stack([self.wavelength_a, self.flux, self.error]), fmt="%.7f")
        return self.folder / name

    def init(self, z=Z, fwhm=FWHM, **options):
        return hpcvp.init(self.write(), z, fwhm, self.folder / "first.toml", plot=False, **options)
