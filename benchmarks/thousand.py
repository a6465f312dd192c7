"""Δμ/μ from an H2 absorber of over 1,000 parameters, on 2 ranks: python benchmarks/thousand.py OUT [SECONDS]"""

import sys
from pathlib import Path

from common import command, print_row, summary_of

from hpcvp.absorber.synthetic import hydrogen_absorber
from hpcvp.formats import builtin_atomic_data, write_toml

TRUTH_PPM = 10.0


def main():
    out, seconds = Path(sys.argv[1]), sys.argv[2] if sys.argv[2:] else 1800
    model = hydrogen_absorber(builtin_atomic_data(), 67, TRUTH_PPM)
    if not (out / "model.toml").exists():
        write_toml(model, out / "model.toml")
    timed = command("run", out / "model.toml", "--out", out / "run", "--max-time", seconds, "-n", 2)
    summary = summary_of(out / "run")
    found = summary["parameters"]["dmu_ppm"]
    print_row(
        f"{len(model.free)} parameters",
        f"{len(model.regions)} regions",
        f"{timed.wall:.0f} s",
        f"{timed.peak_mb:.0f} MB",
    )
    print_row(
        f"{found['mean']:.1f} ± {found['sd']:.1f}",
        f"truth {TRUTH_PPM}",
        f"ESS {found['ess']:.0f}",
        f"R-hat {found['rhat']:.3f}",
    )
    print("converged" if summary["converged"] else "\n".join(summary["reasons"]))


if __name__ == "__main__":
    main()
