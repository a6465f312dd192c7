"""Each command and its Python function, on a small input and a large one: python benchmarks/commands.py

The demo is marginalised. The other runs are as written, and single ones are cut to the least sampling.
In brackets is the part of each time that is spent sampling.
"""

import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
from common import command, print_row, reference_data, summary_of

import hpcvp
from hpcvp.sampling.methods import METHODS

DEMO = Path(__file__).parents[1] / "configs/demo.toml"
INPUTS = {  # a published model, the clouds for `init`, and the rows for `catalogue` and `combine`
    "small": ("zncr/PHL957_HIRES.f13", 2, 2, 10),
    "large": ("zncr/Q1755+57_HIRES.f13", 12, 20, 3000),
}


def write_inputs(folder, clouds, absorbers, measurements):
    rng = np.random.default_rng(0)
    model = hpcvp.metal_absorber(clouds, seed=5)
    wavelength = np.exp(np.arange(np.log(5000), np.log(6300), 1.3 / 299792.458))
    flux = 1 + rng.standard_normal(len(wavelength)) / 50
    for region in model.regions:
        pixels = region.spectrum.pixels_between(region.lo_a, region.hi_a)
        at = np.searchsorted(wavelength, region.spectrum.wavelength_a[pixels.start])
        wavelength[at : at + pixels.stop - pixels.start] = region.spectrum.wavelength_a[pixels]
        flux[at : at + pixels.stop - pixels.start] = region.spectrum.flux[pixels]
    np.savetxt(folder / "spectrum.txt", np.column_stack([wavelength, flux, np.full(len(flux), 1 / 50)]))
    for k in range(absorbers):
        hpcvp.simulate(hpcvp.metal_absorber(1, seed=k), folder / f"a{k}")
    (folder / "table.csv").write_text("name,model\n" + "".join(f"a{k},a{k}/model.toml\n" for k in range(absorbers)))
    rows = (f"m{k},{10 * rng.standard_normal()},10\n" for k in range(measurements))
    (folder / "values.csv").write_text("name,dalpha_ppm,error_ppm\n" + "".join(rows))


def calls(template, inputs, out):
    """By name: the command's words, and the same through the API."""
    model, run, spectrum = out / "model/model.toml", out / "auto", inputs / "spectrum.txt"

    def sampled(method, seconds):
        words = ("run", model, "--out", out / method, "--method", method, "--as-written", "--max-time", seconds)
        return words, lambda: hpcvp.run(model, out / method, method=method, as_written=True, max_time=seconds)

    return {
        "simulate": (
            ("simulate", template, "--out", model.parent, "--snr", 100, "--seed", 1),
            lambda: hpcvp.simulate(template, model.parent, snr=100, seed=1),
        ),
        "check": (("check", model), lambda: hpcvp.check(model)),
        "fit": (("fit", model), lambda: hpcvp.fit(model)),
        **{f"run --method {method}": sampled(method, 0.1) for method in METHODS},
        "run, resumed": sampled("auto", 0.2),
        "summary": (("summary", run), lambda: hpcvp.read_summary(run)),
        "report": (("report", run), lambda: hpcvp.report(run)),
        "init": (
            ("init", spectrum, "--z", 1.2, "--fwhm", 6, "--z-em", 2, "--out", out / "first.toml"),
            lambda: hpcvp.init(spectrum, 1.2, 6, out / "first.toml", z_em=2),
        ),
        "catalogue": (
            ("catalogue", inputs / "table.csv", "--out", out / "catalogue", "--as-written"),
            lambda: hpcvp.run_catalogue(inputs / "table.csv", out / "catalogue", as_written=True),
        ),
        "combine": (("combine", inputs / "values.csv"), lambda: hpcvp.combine(inputs / "values.csv")),
    }


def sampling_seconds(folder):
    return sum(summary_of(path.parent)["seconds"] for path in folder.rglob("summary.json"))


def timed(function, folder):
    before, began = sampling_seconds(folder), time.perf_counter()
    function()
    wall, sampling = time.perf_counter() - began, sampling_seconds(folder) - before
    return f"{wall:.2f}" + (f" ({sampling:.1f})" if sampling else "")


def main():
    with tempfile.TemporaryDirectory() as name:
        scratch, columns = Path(name), []
        cold = command("run", DEMO, "--out", scratch / "cold", "-n", 2, environment={"NUMBA_CACHE_DIR": name}).wall
        for method in METHODS:  # so that no row pays for compiling, nor the API for imports
            hpcvp.run(DEMO, scratch / method, method=method, max_time=0.1)
        hpcvp.run(DEMO, scratch / "written", as_written=True, max_time=0.1)
        hpcvp.report(scratch / "auto")
        warm = command("run", DEMO, "--out", scratch / "warm", "-n", 2).wall
        print_row("the demo on 2 ranks", f"{warm:.1f} s", f"{cold:.1f} s with compiling")
        for size, (template, *counts) in INPUTS.items():
            inputs, template = scratch / size, reference_data() / "models" / template
            for folder in ("cli", "api"):
                (inputs / folder).mkdir(parents=True)
            write_inputs(inputs, *counts)
            cli, api = (calls(template, inputs, inputs / way).items() for way in ("cli", "api"))
            columns.append({key: timed(partial(command, *words), inputs) for key, (words, _) in cli})
            columns.append({key: timed(call, inputs) for key, (_, call) in api})
        print_row("", *(f"{size}, {way}" for size in INPUTS for way in ("command", "API")))
        for key in columns[0]:
            print_row(f"`{key}`", *(column[key] for column in columns))


if __name__ == "__main__":
    main()
