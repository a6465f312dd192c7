"""Simulation-based calibration (Talts et al. 2018): [mpiexec -n 2] python benchmarks/calibration.py [COUNT]

Each absorber is a blend of three clouds whose every value is drawn from the prior. The sampler and the optimiser both
start from the prior's middle, and know nothing of the truth. Unconverged runs count too.
"""

import os

os.environ.setdefault("OMP_NUM_THREADS", "1")

import sys
import tempfile

import numpy as np
from scipy import stats

import hpcvp
from hpcvp.absorber.kernel.likelihood import Likelihood
from hpcvp.absorber.model.components import Kind, Simulation
from hpcvp.absorber.model.default_limits import Limits
from hpcvp.absorber.simulation.example_models import Builder
from hpcvp.absorber.simulation.spectra import simulated
from hpcvp.ensemble.world import World, everyone
from hpcvp.formats import builtin_atomic_data

PRIORS = Limits(log_n=(11.0, 13.0), b_min_kms=1.5, b_max_kms=8.0, velocity_kms=8.0, constant_ppm=(-200.0, 200.0))
MAX_SECONDS = 10


def blend():
    builder = Builder(builtin_atomic_data(), 1.2, PRIORS)
    constant = builder.parameter("dalpha_ppm", Kind.DALPHA, 0.0)
    for v_kms in (-6, 0, 6):
        builder.cloud(v_kms, 3.5, {"MgII": 12.0, "FeII": 12.0}, constant)
    for name in ("MgII 2796", "FeII 2382", "FeII 2600"):
        builder.region(builder.rest_a(name), -35, 35)
    return builder.model("blend", Simulation(50.0, 0, 2.2))


def trial(model, seed):
    likelihood, rng = Likelihood(model), np.random.default_rng([seed, 1])
    values = likelihood.coordinates.to_users(
        rng.uniform(likelihood.density.prior.lower, likelihood.density.prior.upper)
    )
    truth = dict(zip((parameter.name for parameter in model.free), values, strict=True))
    data = simulated(model.with_values(truth), Simulation(50.0, seed)).with_values(
        {p.name: p.value for p in model.free}
    )
    with tempfile.TemporaryDirectory() as folder:
        summary = hpcvp.run(data, folder, world=World(), seed=seed, max_time=MAX_SECONDS)
        rank = np.mean(hpcvp.load_result(folder).draws["dalpha_ppm"] < truth["dalpha_ppm"])
    row = summary["parameters"]["dalpha_ppm"]
    return rank, abs(row["optimiser"] - truth["dalpha_ppm"]) / row["optimiser_error"], summary["converged"]


def main():
    world, model, count = everyone(), blend(), int(sys.argv[1]) if sys.argv[1:] else 200
    results = world.gather([trial(model, seed) for seed in range(world.rank, count, world.size)])
    if world.is_root:
        ranks, sigmas, converged = np.concatenate(results).T
        print(f"{len(ranks)} absorbers, {converged.sum():.0f} converged within {MAX_SECONDS} s")
        print(
            "ranks by tenths:",
            np.histogram(ranks, 10, (0, 1))[0],
            f"KS p = {stats.kstest(ranks, 'uniform').pvalue:.2f}",
        )
        for rate, width in ((0.6827, 1.0), (0.95, 1.96)):
            covered, error = np.mean(np.abs(ranks - 0.5) < rate / 2), np.sqrt(rate * (1 - rate) / len(ranks))
            print(f"{rate:.0%} ± {error:.1%}: posterior covers {covered:.1%}, Hessian {np.mean(sigmas < width):.1%}")


if __name__ == "__main__":
    main()
