"""The likelihood and the samplers against NumPy, `wofz` and emcee, side by side: python benchmarks/speed.py"""

import os

os.environ.setdefault("OMP_NUM_THREADS", "1")

import tempfile
from pathlib import Path

import numba
import numpy as np
from baseline import cheapest_chi2, emcee_ess_per_second
from common import command, print_row, published_fits, reference_data, seconds_per_call, summary_of

import hpcvp
from hpcvp.absorber.kernel.likelihood import Likelihood
from hpcvp.sampling.density import log_likelihood, log_likelihood_and_gradient

CALLS = 100


@numba.njit
def repeat(density, x, gradient, with_gradient):
    for _ in range(CALLS):
        log_likelihood_and_gradient(density, x, gradient, 1.0) if with_gradient else log_likelihood(density, x)


def likelihoods(paths):
    print_row("model", "NumPy µs", "χ² µs", "with gradient µs", "ratio", "χ² difference")
    for path in paths:
        likelihood = Likelihood(hpcvp.load_model(path))
        slow, x = cheapest_chi2(likelihood), likelihood.start
        baseline = seconds_per_call(lambda slow=slow, x=x: slow(x))
        density, scratch = likelihood.density, np.zeros(len(x))
        value, both = (
            seconds_per_call(lambda g=g, d=density, x=x, s=scratch: repeat(d, x, s, g)) / CALLS for g in (False, True)
        )
        cells = (f"{1e6 * seconds:.1f}" for seconds in (baseline, value, both))
        print_row(
            f"{path.parent.name}/{path.name}", *cells, f"{baseline / value:.0f}", f"{likelihood.chi2(x) - slow(x):.2f}"
        )


def samplers(path, scratch, runs):
    """Whole commands: start-up, warm-up, diagnostics and writing all count."""
    baseline = emcee_ess_per_second(Likelihood(hpcvp.load_model(path)), 700)
    print_row(path.name, "emcee", f"{baseline:.1f} ESS/s")
    for method, ess in runs:
        out = scratch / f"{path.stem}-{method}"
        timed = command("run", path, "--out", out, "--method", method, "--as-written", "--target-ess", ess)
        rate = min(row["ess"] for row in summary_of(out)["parameters"].values()) / timed.cpu
        print_row(
            path.name,
            method,
            f"{rate:.0f} ESS/s",
            f"{rate / baseline:.0f} times",
            f"{timed.cpu:.0f} s",
            f"{timed.peak_mb:.0f} MB",
        )


def ranks(path, scratch):
    rates = []
    for count in (1, 2):
        timed = command(
            "run", path, "--out", scratch / f"ranks{count}", "--method", "mtm", "--max-time", 16 / count, "-n", count
        )
        first = summary_of(scratch / f"ranks{count}")["stages"][0]  # the same draws, and so the same work
        rates.append(first["steps"] / first["seconds"])
        print_row(
            f"{count} rank(s)",
            f"{rates[-1]:.0f} steps/s a chain",
            f"{rates[-1] / rates[0]:.2f} times",
            f"{timed.peak_mb:.0f} MB",
        )


def main():
    easy, real = reference_data() / "easy/model.13", [row["path"] for row in published_fits()]
    likelihoods([easy, *real])
    with tempfile.TemporaryDirectory() as scratch:
        samplers(easy, Path(scratch), [("auto", 50_000), ("mtm", 8_000)])
        for name in ("demo.toml", "paper_lbqs2206.toml"):
            samplers(Path(__file__).parents[1] / "configs" / name, Path(scratch), [("auto", 50_000)])
        ranks(real[2], Path(scratch))


if __name__ == "__main__":
    main()
