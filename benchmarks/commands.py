"""Each command as users call it, on a small input and a large one: python benchmarks/commands.py

Runs are cut to one second of sampling, so their figures show the cost of starting, fitting, diagnosing and writing.
"""

import tempfile
import time
from pathlib import Path

from common import command, print_row, reference_data

import hpcvp

DEMO = Path(__file__).parents[1] / "configs/demo.toml"


def timings(template, folder):
    model, seconds = folder / "model.toml", {}
    seconds["simulate"] = command("simulate", template, "--out", folder, "--snr", 100, "--seed", 1).wall
    for name in ("check", "fit"):
        seconds[name] = command(name, model).wall
        getattr(hpcvp, name)(DEMO)
        began = time.perf_counter()
        getattr(hpcvp, name)(model)
        seconds[f"hpcvp.{name}, once imported"] = time.perf_counter() - began
    for method in ("auto", "mtm", "metropolis"):
        run = ("run", model, "--out", folder / method, "--method", method)
        seconds[f"run --method {method}"] = command(*run, "--max-time", 1).wall
    seconds["run, resumed"] = command("run", model, "--out", folder / "auto", "--max-time", 2).wall
    return seconds | {name: command(name, folder / "auto").wall for name in ("status", "summary", "report")}


def main():
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        cold = command("run", DEMO, "--out", scratch / "cold", "-n", 2, environment={"NUMBA_CACHE_DIR": name}).wall
        warm = command("run", DEMO, "--out", scratch / "warm", "-n", 2).wall
        print_row("the demo on 2 ranks", f"{warm:.1f} s", f"{cold:.1f} s with compiling")
        zncr, espresso = reference_data() / "models/zncr", reference_data() / "models/espresso"
        small = timings(zncr / "PHL957_HIRES.f13", scratch / "small")
        large = timings(espresso / "fit_r_iso.f13", scratch / "large")
        for key in small:
            print_row(f"`{key}`", f"{small[key]:.2f}", f"{large[key]:.2f}")


if __name__ == "__main__":
    main()
