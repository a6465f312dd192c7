"""Does a marginalised Δα/α depend on the prior, and does a known one come back?

    [mpiexec -n 2] python benchmarks/robustness.py OUT priors|injection ROW ...

ROW numbers the real fits. `priors` halves and doubles each number of the population's prior. `injection` shifts each
region as a Δα/α would shift its strongest line. Changes are in units of the default run's sd.
"""

import os

os.environ.setdefault("OMP_NUM_THREADS", "1")

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
from common import print_row, real_fits

import hpcvp
from hpcvp.absorber.kernel.likelihood import Likelihood
from hpcvp.absorber.marginal.assumptions import Assumptions
from hpcvp.absorber.model.components import Kind, Parameter
from hpcvp.api.running import run_problem
from hpcvp.api.sampling import absorber_problem, marginalised
from hpcvp.ensemble.world import everyone

VARIED = [
    "clouds_per_knot",
    "knot_kms",
    "b_kms",
    "ln_b_median_sd",
    "ln_b_sd",
    "turnover_snr",
    "amplitude_dex",
    "offset_dex",
    "trend_dex",
    "scatter_dex",
    "scatter_degrees",
    "tail_degrees",
]
INJECTED_PPM = 30.0
DEFAULT = Assumptions()


def posterior(model, folder, settings, assumptions=DEFAULT):
    def build():
        return marginalised(absorber_problem(model), assumptions)

    return run_problem(build, folder, settings, everyone(), False, None)["parameters"]["dalpha_ppm"]


def change(found, default, expected=0.0):
    error = np.hypot(found["mcse"], default["mcse"]) / default["sd"]
    return f"{(found['mean'] - default['mean'] - expected) / default['sd']:+.2f} ± {error:.2f}"


def with_injection(model):
    """Moving the model to the blue is the same as moving the spectrum to the red."""
    lines = [placed for placed in Likelihood(model).lines if model.components[placed.row].constant]
    regions, shifts = list(model.regions), {}
    for index in {placed.region for placed in lines}:
        strongest = max((placed for placed in lines if placed.region == index), key=lambda placed: placed.tau)
        name, v_kms = f"injected_{index}", -INJECTED_PPM * strongest.transition.shift_kms()[0]
        shifts[name] = Parameter(name, Kind.SHIFT, v_kms, -10.0, 10.0, free=False)
        regions[index] = replace(regions[index], shift=name)
    return replace(model, parameters={**model.parameters, **shifts}, regions=tuple(regions))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("test", choices=["priors", "injection"])
    parser.add_argument("rows", type=int, nargs="+")
    for option in ("--chains", "--target-ess", "--max-time"):
        parser.add_argument(option, type=int)
    options = parser.parse_args()
    settings = {name: getattr(options, name) for name in ("chains", "target_ess", "max_time")}
    show = print_row if everyone().is_root else lambda *cells: None
    for row in options.rows:
        fit, out = real_fits()[row], options.out / str(row)
        model = hpcvp.load_model(fit["path"], fit["atom"], fit["setup"])
        default = posterior(model, out / "default", settings)
        show(fit["model"], f"{default['mean']:.2f} ± {default['sd']:.2f}")
        if options.test == "injection":
            injected = posterior(with_injection(model), out / "injected", settings)
            show(f"{INJECTED_PPM} ppm put in", f"{injected['mean']:.2f}", change(injected, default, INJECTED_PPM))
            continue
        for name in VARIED:
            others = {k: replace(DEFAULT, **{name: k * getattr(DEFAULT, name)}) for k in (0.5, 2)}
            found = [posterior(model, out / f"{name}-{k}", settings, other) for k, other in others.items()]
            show(name, *(change(one, default) for one in found))


if __name__ == "__main__":
    main()
