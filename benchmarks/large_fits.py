"""Simulated absorbers of 170 to 1,018 parameters, on 2 ranks: python benchmarks/large_fits.py OUT [NAME ...]

`h2` is generated, and `h2-811` is the same with another seed.
The others are published models of HE 0515-4414, simulated at S/N 100.
"""

import argparse
from pathlib import Path

from common import command, print_row, reference_data, summary_of

import hpcvp

PUBLISHED = {
    "centre": "espresso/fit_c_iso.f13",
    "left": "espresso/fit_l_iso.f13",
    "right": "espresso/fit_r_iso.f13",
    "uves": "he0515_uves/right.13",
}


def write_model(name, folder):
    if name.startswith("h2"):
        seed = int(name.partition("-")[2] or 0)
        hpcvp.simulate(hpcvp.hydrogen_absorber(67, dmu_ppm=-7.0 if seed else 10.0, seed=seed), folder)
    else:
        hpcvp.simulate(reference_data() / "models" / PUBLISHED[name], folder, snr=100, seed=1)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("names", nargs="*", default=["h2", *PUBLISHED])
    parser.add_argument("--max-time", type=int, help="default: 1800, and 3600 for uves")
    parser.add_argument("--as-written", action="store_true")
    options = parser.parse_args()
    print_row("model", "parameters", "truth", "posterior", "ESS", "R-hat", "sampling s", "wall s", "MB", "verdict")
    for name in options.names:
        folder, limit = options.out / name, options.max_time or (3600 if name == "uves" else 1800)
        if not folder.exists():
            write_model(name, folder)
        out = folder / ("as-written" if options.as_written else "marginalised")
        mode = ["--as-written"] if options.as_written else []
        timed = command("run", folder / "model.toml", "--out", out, "--max-time", limit, "-n", 2, *mode)
        summary = summary_of(out)
        found = summary["parameters"][summary["headline"][0]]
        values = f"{found['start']:.2f}", f"{found['mean']:.2f} ± {found['sd']:.2f}"
        mixing = f"{found['ess']:.0f}", f"{found['rhat']:.3f}"
        costs = f"{summary['seconds']:.0f}", f"{timed.wall:.0f}", f"{timed.peak_mb:.0f}"
        verdict = " ".join(summary["reasons"]) or "converged"
        print_row(name, summary["free_parameters"], *values, *mixing, *costs, verdict)


if __name__ == "__main__":
    main()
