"""Calibration on truths that no prior here made: [mpiexec -n 2] python benchmarks/realistic_calibration.py OUT [COUNT]

Each absorber comes from tests/realistic.py as a bare spectrum, and goes through `init` and `run`. Unconverged runs
count too. Each result is kept in OUT, so the same command goes on where it stopped.
"""

import os

os.environ.setdefault("OMP_NUM_THREADS", "1")

import argparse
import json
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from common import print_row

import hpcvp
from hpcvp.ensemble.world import World, everyone

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
import realistic


def trial(seed, settings):
    truth, began = realistic.absorber(seed), time.process_time()
    with tempfile.TemporaryDirectory() as folder:
        try:
            model = realistic.first_model(truth, folder)
            summary = hpcvp.run(model, Path(folder) / "run", world=World(), **settings)
        except hpcvp.InputError as error:
            return {"refused": str(error)}
    found = {"truth": truth.dalpha_ppm, "clouds": len(truth.clouds), "snr": truth.snr}
    found |= {"converged": summary["converged"], "restarts": len(summary["dropped_basins"])}
    return found | {"seconds": time.process_time() - began} | summary["parameters"]["dalpha_ppm"]


def print_scores(name, truths, estimates, errors, is_covered):
    scores = (estimates - truths) / errors
    rms_error = np.sqrt(np.mean((estimates - truths) ** 2))
    calibration = f"{np.sqrt(np.mean(scores**2)):.2f}", f"{is_covered.mean():.1%}", np.sum(np.abs(scores) > 3)
    print_row(name, len(scores), *calibration, f"{rms_error:.1f}", f"{np.median(errors):.1f}")


def print_table(name, results):
    done = [result for result in results if "refused" not in result]
    columns = {key: np.array([result[key] for result in done]) for key in done[0]}
    truths, fits, errors = columns["truth"], columns["optimiser"], columns["optimiser_error"]
    print_row("", "absorbers", "rms in sd", "95% covers", "over 3 sd", "rms error", "median sd")
    print_scores(name, truths, columns["mean"], columns["sd"], (columns["q025"] < truths) & (truths < columns["q975"]))
    print_scores("Hessian", truths, fits, errors, np.abs(fits - truths) < 1.96 * errors)
    costs = f"median ESS {np.median(columns['ess']):.0f}, {columns['seconds'].mean():.0f} CPU s each"
    print(f"{len(results) - len(done)} refused, {columns['converged'].sum()} converged, {costs}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("count", type=int, nargs="?", default=200)
    parser.add_argument("--as-written", action="store_true")
    for option in ("--chains", "--target-ess", "--max-time"):
        parser.add_argument(option, type=int)
    settings = vars(parser.parse_args())
    name = "as written" if settings["as_written"] else "marginalised"
    folder = settings.pop("out") / name
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / f"{seed}.json" for seed in range(settings.pop("count"))]
    world = everyone()
    for seed in range(world.rank, len(paths), world.size):
        if not paths[seed].exists():
            paths[seed].write_text(json.dumps(trial(seed, settings)))
    world.gather(None)
    if world.is_root:
        print_table(name, [json.loads(path.read_text()) for path in paths])


if __name__ == "__main__":
    main()
