"""Do the posterior intervals of Δμ/μ cover the truth? Each trial has its own noise and its own injected value.

python benchmarks/dmu_coverage.py [TRIALS] [CONFIG]
"""

import sys
import tempfile
from pathlib import Path

import numpy as np

import hpcvp
from hpcvp import formats

SMALL = Path(__file__).with_name("h2_small.toml")
INTERVALS = {0.683: ("q16", "q84"), 0.95: ("q025", "q975")}


def trial(config: Path, seed: int) -> tuple[float, dict]:
    truth = float(np.random.default_rng([seed, 1]).uniform(-50, 50))
    model = hpcvp.simulate(formats.load_model(config).with_values({"dmu_ppm": truth}), seed=seed)
    with tempfile.TemporaryDirectory() as folder:
        summary = hpcvp.run(model.with_values({"dmu_ppm": 0.0}), folder, as_written=True, seed=seed, max_time=300)
    return truth, summary["parameters"]["dmu_ppm"] | {"converged": summary["converged"]}


def main(count: str = "100", config: str | Path = SMALL) -> None:
    trials = [trial(Path(config), seed) for seed in range(int(count))]
    print(f"{len(trials)} trials, {sum(row['converged'] for _, row in trials)} converged; all are counted")
    for level, (low, high) in INTERVALS.items():
        covered = sum(row[low] < truth < row[high] for truth, row in trials)
        expected = f"{level * len(trials):.1f} ± {np.sqrt(len(trials) * level * (1 - level)):.1f}"
        print(f"{level:.0%} interval: covers in {covered}, expected {expected}")
    pulls = np.array([(row["mean"] - truth) / row["sd"] for truth, row in trials])
    print(f"(mean - truth) / sd: mean {pulls.mean():.2f} ± {len(pulls) ** -0.5:.2f}, sd {pulls.std(ddof=1):.2f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
