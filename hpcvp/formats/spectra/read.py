from collections.abc import Mapping
from pathlib import Path

import numpy as np

from hpcvp.absorber.spectrum import Spectrum


def read_with_options(path: Path, options: Mapping[str, object], vacuum_unless_stated: bool = False) -> Spectrum:
    if path.suffix == ".fits":
        from astropy.io import fits

        data, header = fits.getdata(path, header=True)
        axis = header["CRVAL1"] + (np.arange(data.shape[1]) + 1 - header["CRPIX1"]) * header["CD1_1"]
        wavelength = 10**axis if header["DC-FLAG"] else axis
        return Spectrum(wavelength, data[0].astype(float), data[2].astype(float), str(path.resolve()))
    wavelength, flux, error = np.loadtxt(path).T.copy()
    return Spectrum(wavelength, flux, error, str(path.resolve()))
