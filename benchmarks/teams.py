"""One chain's speed on a team of ranks, against one rank: shared tries under `mtm`, shared gradients under `auto`.

The default model is simulated from a published ESPRESSO fit, found through HPCVP_REFERENCE_DATA.
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path

import hpcvp

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from ensemble.launching import on_ranks, started

ESPRESSO = "models/espresso/fit_r_iso.f13"
# Only the steps are timed: the best fit before them and the summary after them are not shared.
TIMED = """
import sys, time
import numpy as np
from hpcvp.api.sampling import absorber_problem
from hpcvp.ensemble.world import everyone
from hpcvp.sampling.chain import Stage
from hpcvp.sampling.methods import method_class
from hpcvp.settings import Settings

world, name, seconds = everyone(), sys.argv[2], float(sys.argv[3])
target = world.root_first(lambda: absorber_problem(sys.argv[1])).target
target.settle_on(target.written)
method = method_class(name, target)(target, Settings(method=name), world.as_team())
method.rehearse()
stage = method.first_stage(1) if name == "mtm" else Stage("survey", 1)
chain = method.new_chain(0, np.random.SeedSequence(0))
draws, steps = np.empty((1, method.count + 1)), 0
began = world.broadcast(time.monotonic())
while world.broadcast(time.monotonic() - began < seconds):
    method.sweep(chain, stage, steps, draws)
    steps += stage.steps_per_draw
if world.is_root:
    print(method.count, steps / (time.monotonic() - began))
"""


def speed(model: Path, ranks: int, method: str, seconds: float) -> tuple[int, float]:
    """The number of parameters, and one chain's steps per second."""
    one_thread = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    with started(on_ranks(ranks, [sys.executable, "-c", TIMED]), model, method, seconds, env=one_thread) as process:
        output = process.communicate()[0]
    if process.returncode:
        sys.exit(output)
    count, rate = output.splitlines()[-1].split()
    return int(count), float(rate)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", type=Path, help="another model to simulate from")
    parser.add_argument("--ranks", type=int, default=2)
    parser.add_argument("--seconds", type=float, default=20, help="for each measurement")
    options = parser.parse_args()
    if not (options.model or os.environ.get("HPCVP_REFERENCE_DATA")):
        parser.error("set HPCVP_REFERENCE_DATA, or give --model")
    with tempfile.TemporaryDirectory() as folder:
        hpcvp.simulate(options.model or Path(os.environ["HPCVP_REFERENCE_DATA"], ESPRESSO), folder, snr=100, seed=1)
        for method in ("mtm", "auto"):
            (count, alone), (_, shared) = (
                speed(Path(folder, "model.toml"), ranks, method, options.seconds) for ranks in (1, options.ranks)
            )
            print(
                f"{count} parameters, {method}: {alone:.1f} steps/s on 1 rank, "
                f"{shared:.1f} on {options.ranks} ({shared / alone:.2f} times)"
            )


if __name__ == "__main__":
    main()
