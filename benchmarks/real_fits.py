"""Ten published fits, marginalised or as written: python benchmarks/real_fits.py OUT [ROW ...] [options]

With --early, each run is first cut off at 10, 30 and 100 s, to see whether it claims convergence too soon.
Resuming gives the draws that a fresh run would.
"""

import argparse
from pathlib import Path

from common import command, print_row, real_fits, summary_of


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("rows", type=int, nargs="*", default=range(10))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--start", help="another file in the fit's folder, to take starting values from")
    parser.add_argument("--chains", type=int, default=4)
    parser.add_argument("--ranks", type=int, default=2)
    parser.add_argument("--as-written", action="store_true")
    parser.add_argument("--early", action="store_true")
    parser.add_argument("--max-time", type=int, default=600)
    options = parser.parse_args()
    print_row(
        "fit",
        "limit",
        "published",
        "posterior",
        "MCSE",
        "ESS",
        "R-hat",
        "Δχ²",
        "converged",
        "sampling s",
        "CPU s",
        "MB",
    )
    for row in options.rows:
        fit = real_fits()[row]
        out = options.out / f"{row}-{options.seed}-{options.chains}-{options.start or 'published'}"
        out = out.with_name(out.name + "-as-written") if options.as_written else out
        settings = ["--seed", options.seed, "--chains", options.chains, "-n", options.ranks]
        settings += ["--atom", fit["atom"], "--setup", fit["setup"], *(["--as-written"] if options.as_written else [])]
        settings += ["--start", fit["path"].with_name(options.start)] if options.start else []
        for limit in (*([10, 30, 100] if options.early else []), options.max_time):
            timed = command("run", fit["path"], "--out", out, "--max-time", limit, *settings)
            summary = summary_of(out)
            found = summary["parameters"]["dalpha_ppm"]
            values = f"{fit['dalpha_ppm']} ± {fit['error_ppm']}", f"{found['mean']:.2f} ± {found['sd']:.2f}"
            mixing = f"{found['mcse']:.2f}", f"{found['ess']:.0f}", f"{found['rhat']:.3f}"
            costs = f"{summary['seconds']:.0f}", f"{timed.cpu:.0f}", f"{timed.peak_mb:.0f}"
            print_row(
                fit["model"], limit, *values, *mixing, f"{summary['delta_chi2']:.1f}", summary["converged"], *costs
            )


if __name__ == "__main__":
    main()
