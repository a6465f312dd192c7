"""One spectrum as each program would write it. A writer returns the file to read."""

import json
from dataclasses import dataclass

import numpy as np
from astropy.io import fits
from astropy.table import Table

LOG_STEP = 3e-6


@dataclass
class Truth:
    log_start: float
    flux: np.ndarray
    error: np.ndarray
    bad: np.ndarray  # pixels that hold a spoiled flux with an ordinary error

    @classmethod
    def drawn(cls, seed):
        random = np.random.default_rng(seed)
        count = 2 * int(random.integers(200, 400))
        error = random.uniform(0.01, 0.06) * random.uniform(0.9, 1.1, count)
        line = 1 - random.uniform(0.3, 1) * np.exp(-(((np.arange(count) - count / 3) / 6) ** 2))
        bad = np.zeros(count, bool)
        bad[random.choice(np.arange(5, count // 2 - 5), 12, replace=False)] = True
        flux = np.where(bad, 0.6, line + error * random.normal(size=count))
        return cls(random.uniform(3.5, 3.9), flux, error, bad)

    @property
    def wave(self):
        return 10 ** (self.log_start + LOG_STEP * np.arange(len(self.flux)))

    @property
    def marked_error(self):
        """For formats that have no flags."""
        return np.where(self.bad, 0.0, self.error)

    @property
    def continuum(self):
        return np.linspace(3e-16, 4e-16, len(self.flux))

    def axis(self, shift=0.0, **cards):
        scale = {"CTYPE1": "LINEAR", "DC-FLAG": 1, "CRVAL1": self.log_start + shift, "CRPIX1": 1, "CD1_1": LOG_STEP}
        return fits.Header(scale | cards)


def save_units(path, *units):
    fits.HDUList(list(units)).writeto(path, overwrite=True)
    return path


def table_unit(columns, name=None, **cards):
    unit = fits.table_to_hdu(Table(columns))
    unit.header.update(cards)
    unit.name = name or ""
    return unit


def primary(**cards):
    return fits.PrimaryHDU(header=fits.Header(cards))


def popler_with_tables(t, folder):
    names = ("Normalized flux spectrum", "Normalized error", "Norm. expected fluctuation", "Continuum", "Status")
    header = t.axis(**{f"UP_ARR{row:02}": name for row, name in enumerate(names, 1)})
    rows = np.array([t.flux, 1.2 * t.error, t.error, 1.1 + 0 * t.flux, np.where(t.bad, -5, 1)])
    summary = table_unit({"Wavelength": [3500.0, 4500.0], "SNRmed": [9.0, 20.0]}, "CombinedSpecInfo")
    return save_units(folder / "s.fits", fits.PrimaryHDU(rows, header), summary)


def squad_phase_3(t, folder):
    columns = {"WAVE": t.wave, "FLUX": t.flux, "ERR": t.error, "CONTINUUM": 1.01 + 0 * t.flux}
    columns["STATUS"] = np.where(t.bad, -5, 1)
    table = table_unit({name: [values] for name, values in columns.items()}, TUCD1="em.wl")
    return save_units(folder / "s.fits", primary(), table)


def eso_continuum_normalised(t, folder):
    columns = {"WAVE": [t.wave], "FLUX": [t.flux], "ERR": [t.marked_error], "CONTINUUM": [1.01 + 0 * t.flux]}
    return save_units(folder / "s.fits", primary(CONTNORM=True), table_unit(columns, TUCD1="em.wl"))


def eso_reduced(t, folder):
    columns = {"WAVE": [t.wave], "FLUX_REDUCED": [t.flux], "ERR_REDUCED": [t.error], "BGFLUX_REDUCED": [t.error]}
    return save_units(folder / "s.fits", primary(), table_unit(columns | {"QUAL": [32 * t.bad]}, TUCD1="em.wl"))


def eso_reduced_and_calibrated(t, folder):
    columns = {"WAVE": [t.wave], "FLUX_REDUCED": [2 * t.flux], "ERR_REDUCED": [2 * t.error]}
    columns |= {"FLUX": [t.flux], "ERR": [t.marked_error]}
    return save_units(folder / "s.fits", primary(), table_unit(columns, TUCD1="em.wl"))


def linetools_with_a_stale_header(t, folder):
    header = t.axis(shift=-1.2e-4, EXTNAME="FLUX", METADATA=json.dumps({"airvac": "vac"}))
    header["UNITS"] = json.dumps({"wave": {"unit": "nm"}})
    images = {"ERROR": t.marked_error * t.continuum, "WAVELENGTH": t.wave / 10, "CONTINUUM": t.continuum}
    extensions = [fits.ImageHDU(values, name=name) for name, values in images.items()]
    return save_units(folder / "s.fits", fits.PrimaryHDU(t.flux * t.continuum, header), *extensions)


def unnamed_errors(t, folder):
    return save_units(folder / "s.fits", fits.PrimaryHDU(t.flux, t.axis(VACUUM=True)), fits.ImageHDU(t.marked_error))


def unnamed_errors_and_wavelengths(t, folder):
    flux = fits.PrimaryHDU(t.flux, t.axis(shift=1e-3, TELESCOP="HST"))
    return save_units(folder / "s.fits", flux, fits.ImageHDU(t.marked_error), fits.ImageHDU(t.wave))


def named_extensions(t, folder):
    flux = fits.ImageHDU(t.flux, t.axis(AIRORVAC="vac"), name="FLUX")
    others = fits.ImageHDU(t.error**-2, name="IVAR"), fits.ImageHDU(4 * t.bad.astype(np.int16), name="DQ")
    return save_units(folder / "s.fits.gz", primary(), flux, *others)


def _pair(flux_name, error_name):
    def write(t, folder):
        save_units(folder / error_name, fits.PrimaryHDU(t.marked_error, t.axis()))
        return save_units(folder / flux_name, fits.PrimaryHDU(t.flux, t.axis(VACUUM=True)))

    return write


def _two_rows(values, padding):
    """The red half first. Each row runs 40 pixels on, with `padding` in them."""
    half = len(values) // 2
    blue, red = values[: half + 40].copy(), values[half - 40 :].copy()
    if padding is not None:
        blue[half:] = red[:40] = padding
    return [red, blue]


def cos_segments(t, folder):
    columns = {"SEGMENT": ["FUVA", "FUVB"], "WAVELENGTH": _two_rows(t.wave, None), "FLUX": _two_rows(t.flux, 0)}
    columns |= {"ERROR": _two_rows(t.error, 0.1), "DQ_WGT": _two_rows(1.0 * ~t.bad, 0)}
    columns["DQ"] = _two_rows(np.where(t.bad, 16, 4), 128)  # a flag that the pipeline gives full weight
    return save_units(folder / "x1d.fits", primary(TELESCOP="HST"), table_unit(columns, "SCI"))


def stis_rows(t, folder):
    columns = {"WAVELENGTH": _two_rows(t.wave, None), "FLUX": _two_rows(t.flux, 0), "ERROR": _two_rows(t.error, 0.1)}
    columns["DQ"] = _two_rows(np.where(t.bad, 256, 1024), 4)
    return save_units(folder / "x1d.fits", primary(TELESCOP="HST"), table_unit(columns, "SCI", SDQFLAGS=31743))


def rows_of_different_lengths(t, folder):
    arrays = {"WAVELENGTH": t.wave, "FLUX": t.flux, "ERROR": t.marked_error}
    columns = [fits.Column(name, "PD()", array=[values[:250], values[250:]]) for name, values in arrays.items()]
    return save_units(folder / "s.fits", primary(TELESCOP="HST"), fits.BinTableHDU.from_columns(columns))


def pypeit_spec1d(t, folder):
    columns = {"BOX_WAVE": t.wave + 1, "BOX_FLAM": 2 * t.flux, "BOX_FLAM_SIG": t.error, "BOX_MASK": t.flux < 9}
    columns |= {"OPT_WAVE": t.wave, "OPT_COUNTS": 90 * t.flux, "OPT_COUNTS_SIG": 90 * t.error, "OPT_FLAM": t.flux}
    columns |= {"OPT_FLAM_IVAR": t.error**-2, "OPT_FLAM_SIG": t.error, "OPT_MASK": ~t.bad}
    detector = table_unit({"gain": [1.0]}, "DET01-DETECTOR")
    return save_units(folder / "spec1d.fits", primary(), table_unit(columns, "SPAT0100-SLIT0100-DET01"), detector)


def pypeit_coadd(t, folder):
    columns = {"wave": t.wave, "wave_grid_mid": t.wave + 0.01, "flux": t.flux, "ivar": t.error**-2, "mask": 1 * ~t.bad}
    return save_units(folder / "s.fits", primary(VERSPYP="2.0"), table_unit(columns, "SPECTRUM"))


def sdss(t, folder):
    columns = {"flux": t.flux, "loglam": np.log10(t.wave), "ivar": t.error**-2, "and_mask": 8 * t.bad}
    tables = table_unit(columns | {"or_mask": 8 * (t.flux > 1)}, "COADD"), table_unit(columns, "B1-0001")
    return save_units(folder / "s.fits", primary(TELESCOP="SDSS 2.5-M"), *tables)


def specutils_table(t, folder):
    columns = {"wavelength": t.wave, "flux": t.flux, "uncertainty": t.error, "mask": t.bad}
    return save_units(folder / "s.fits", primary(VACUUM=True), table_unit(columns))


def ecsv_with_a_mask(t, folder):
    Table({"wavelength": t.wave, "flux": t.flux, "uncertainty": t.error, "mask": t.bad}).write(folder / "s.ecsv")
    return folder / "s.ecsv"


def _text(header, columns, delimiter=" "):
    def write(t, folder):
        np.savetxt(folder / "s.txt", np.column_stack(columns(t)), "%.17g", delimiter, header=header, encoding="latin-1")
        return folder / "s.txt"

    return write


_FITS_AND_ECSV = (
    popler_with_tables,
    squad_phase_3,
    eso_continuum_normalised,
    eso_reduced,
    eso_reduced_and_calibrated,
    linetools_with_a_stale_header,
    unnamed_errors,
    unnamed_errors_and_wavelengths,
    named_extensions,
    cos_segments,
    stis_rows,
    rows_of_different_lengths,
    pypeit_spec1d,
    pypeit_coadd,
    sdss,
    specutils_table,
    ecsv_with_a_mask,
)
WRITERS = {writer.__name__: writer for writer in _FITS_AND_ECSV} | {
    "pair": _pair("q_f.fits", "q_e.fits"),
    "pair_in_capitals": _pair("Q_nF.FITS", "Q_nE.FITS"),
    "pair_half_zipped": _pair("q_flx.fits", "q_err.fits.gz"),
    "bare_text": _text("", lambda t: (t.wave, t.flux * t.continuum, t.marked_error * t.continuum, t.continuum)),
    "latin_1_heading": _text("Wavelength (Å) Flux Error", lambda t: (t.wave, t.flux, t.marked_error)),
    "csv_with_good_pixels": _text("flux,good,err,wave", lambda t: (t.flux, ~t.bad, t.error, t.wave), ","),
    "flux_of_minus_999": _text("", lambda t: (t.wave, np.where(t.bad, -999, t.flux), t.error)),
    "flux_just_below_zero": _text("", lambda t: (t.wave, np.where(t.bad, -1.5, t.flux), t.error)),
    "flux_of_1e30": _text("", lambda t: (t.wave, np.where(t.bad, 1e30, t.flux), t.error)),
    "error_of_1e_minus_30": _text("", lambda t: (t.wave, t.flux, np.where(t.bad, 1e-30, t.error))),
}
