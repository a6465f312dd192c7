"""kill -9 at random moments, resumed on 1 to 3 ranks, must end with the draws of an uninterrupted run."""

import argparse
import random
import sys
import tempfile
from pathlib import Path

import numpy as np

import hpcvp

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from ensemble.launching import draws, kill_while_sampling, write_model

TARGET_ESS, LONGEST_DELAY_SECONDS = 10_000, 1.5


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=50, help="in all; a run that finishes is followed by a new one")
    parser.add_argument("--seed", type=int, default=0, help="of the moments and the numbers of ranks")
    options = parser.parse_args()
    chance, kills, runs = random.Random(options.seed), 0, 0
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        model = write_model(folder / "model.toml")
        hpcvp.run(model, folder / "whole", as_written=True, target_ess=TARGET_ESS)
        command = ["run", model, "--as-written", "--target-ess", TARGET_ESS]
        while kills < options.kills:
            out, runs = folder / f"run{runs}", runs + 1
            while kills < options.kills and not (out / "summary.json").exists():
                ranks, delay = chance.randint(1, 3), chance.uniform(0, LONGEST_DELAY_SECONDS)
                if kill_while_sampling(ranks, command, out, delay):
                    kills += 1
                    print(f"kill {kills}: {ranks} rank(s), {delay:.2f} s after the first checkpoint", flush=True)
            hpcvp.run(model, out, as_written=True, target_ess=TARGET_ESS)
            if not np.array_equal(draws(out), draws(folder / "whole")):
                sys.exit(f"The draws of run {runs} DIFFER from the uninterrupted run's.")
    print(f"{kills} kills over {runs} run(s): every run ended with the draws of the uninterrupted one.")


if __name__ == "__main__":
    main()
