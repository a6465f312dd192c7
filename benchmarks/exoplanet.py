"""ESS per CPU second on configs/orbit.toml: `auto` against NumPy + emcee, with warm-up, in one process.

    python benchmarks/exoplanet.py [TARGET_ESS ...]

hpcvp starts from the prior, and its time includes the period search, the convergence tests and writing the result.
emcee is given the best fit to start from. The ESS is the least bulk ESS among the seven parameters, for both.
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

import hpcvp
from hpcvp.api.orbits import target_of
from hpcvp.sampling.diagnostics import bulk_ess

ROOT = Path(__file__).parents[1]
sys.path.insert(0, str(ROOT / "tests"))
from orbit_reference import emcee_draws  # noqa: E402

CONFIG = ROOT / "configs" / "orbit.toml"


def with_hpcvp(target_ess: int) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as folder:
        began = time.process_time()
        summary = hpcvp.run(CONFIG, folder, target_ess=target_ess)
        assert summary["converged"]
        return min(row["ess"] for row in summary["parameters"].values()), time.process_time() - began


def with_emcee(vectorize: bool, steps: int) -> tuple[float, float]:
    target = target_of(CONFIG)
    best, began = target.to_users(target.peaks[0].x), time.process_time()
    draws = emcee_draws(target.data, target.limits, best, steps, vectorize)
    seconds = time.process_time() - began
    return float(np.min(bulk_ess(draws))), seconds


def main() -> None:
    with_hpcvp(100)  # imports, and loads the compiled code
    rivals = {"emcee, a walker at a time": with_emcee(False, 3000), "emcee, vectorised": with_emcee(True, 6000)}
    ours = {f"auto, --target-ess {ess}": with_hpcvp(ess) for ess in map(int, sys.argv[1:] or (400, 10_000, 100_000))}
    print(f"{'':28}{'ESS':>8}{'CPU s':>8}{'ESS/s':>8}  times each emcee")
    for name, (ess, seconds) in (rivals | ours).items():
        ratios = "".join(f"{ess / seconds / (e / s):7.1f}" for e, s in rivals.values())
        print(f"{name:28}{ess:8.0f}{seconds:8.2f}{ess / seconds:8.0f}{ratios}")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
