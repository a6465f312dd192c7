"""The share of time that ranks spend on absorbers, over a catalogue of small simulated ones, from launch to exit."""

import argparse
import statistics
import sys
import tempfile
import time
from pathlib import Path

import hpcvp
from hpcvp.catalogue import ledger

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from ensemble.launching import on_ranks, started, write_catalogue


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--absorbers", type=int, default=300)
    parser.add_argument("--ranks", type=int, default=2)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder, out = Path(name), Path(name) / "out"
        table = write_catalogue(folder, options.absorbers)
        hpcvp.run(folder / "a0.toml", folder / "compiled", as_written=True)
        began = time.monotonic()
        words = ["catalogue", table, "--out", out, "--as-written", "--ranks-per-absorber", 1]
        with started(on_ranks(options.ranks), *words) as process:
            output = process.communicate()[0]
        wall = time.monotonic() - began
        if process.returncode not in (0, 3):
            sys.exit(output)
        busy = [ledger.read_outcome(out, item).busy_seconds for item in ledger.read_items(out)]
        sampling, mean = sum(row["seconds"] for row in hpcvp.read_catalogue(out)), hpcvp.combine(out)
    available = wall * options.ranks
    print(f"{options.absorbers} absorbers on {options.ranks} ranks: {wall:.1f} s, {mean['count']} converged")
    print(f"busy with an absorber {sum(busy) / available:.1%} of the time; sampling alone {sampling / available:.1%}")
    print(f"median {statistics.median(busy):.2f} s for each absorber")
    print(
        f"Δα/α = {mean['mean_ppm']:.2f} ± {mean['error_ppm']:.2f} ppm; truth 0, χ² {mean['chi2']:.1f} for {mean['dof']}"
    )


if __name__ == "__main__":
    main()
