"""Calibration of a written model that is right: [mpiexec -n 2] python benchmarks/calibration.py small|large [COUNT]

`small` is simulation-based calibration (Talts et al. 2018): three clouds whose every value is drawn from a narrow
prior, and a start at that prior's middle. `large` takes the route of real fits: 13 clouds, 53 parameters and the
default priors. Those allow log N = 22, so its clouds are drawn as real ones look, and it starts from them. In both,
the start knows nothing of Δα/α, and unconverged runs count too.
"""

import os

os.environ.setdefault("OMP_NUM_THREADS", "1")

import argparse
import tempfile

import numpy as np
from scipy import stats

import hpcvp
from hpcvp.absorber.kernel.likelihood import Likelihood
from hpcvp.absorber.model.components import Kind, Simulation
from hpcvp.absorber.model.default_limits import Limits
from hpcvp.absorber.simulation.example_models import Builder, metal_absorber
from hpcvp.absorber.simulation.spectra import simulated
from hpcvp.ensemble.world import World, everyone
from hpcvp.formats import builtin_atomic_data
from hpcvp.sampling import prior

NARROW = Limits(log_n=(11.0, 13.0), b_min_kms=1.5, b_max_kms=8.0, velocity_kms=8.0, constant_ppm=(-200.0, 200.0))
TRANSITIONS = ("MgII 2796", "FeII 2382", "FeII 2600")


def small(rng):
    """The model at its starting values, and the true values."""
    builder = Builder(builtin_atomic_data(), 1.2, NARROW)
    constant = builder.parameter("dalpha_ppm", Kind.DALPHA, 0.0)
    for v_kms in (-6, 0, 6):
        builder.cloud(v_kms, 3.5, {"MgII": 12.0, "FeII": 12.0}, constant)
    for name in TRANSITIONS:
        builder.region(builder.rest_a(name), -35, 35)
    model = builder.model("blend", Simulation(50.0, 0, 2.2))
    likelihood = Likelihood(model)
    values = likelihood.coordinates.to_users(prior.draw(likelihood.density.prior, rng))
    return model, dict(zip((parameter.name for parameter in model.free), values, strict=True))


def large(rng):
    model = metal_absorber(builtin_atomic_data(), 13, int(rng.integers(2**31)), 2.5, TRANSITIONS)
    return model, {"dalpha_ppm": rng.uniform(-200, 200)}


def trial(draw_absorber, seed, settings):
    model, truth = draw_absorber(np.random.default_rng([seed, 1]))
    data = simulated(model.with_values(truth), Simulation(50.0, seed))
    data = data.with_values({parameter.name: parameter.value for parameter in model.free})
    with tempfile.TemporaryDirectory() as folder:
        summary = hpcvp.run(data, folder, world=World(), seed=seed, as_written=True, **settings)
        rank = np.mean(hpcvp.load_result(folder).draws["dalpha_ppm"] < truth["dalpha_ppm"])
    row = summary["parameters"]["dalpha_ppm"]
    result = rank, abs(row["optimiser"] - truth["dalpha_ppm"]) / row["optimiser_error"], summary["converged"]
    print(f"seed {seed}: rank {rank:.4f}, {result[1]:.3f} Hessian errors off, converged {result[2]}", flush=True)
    return result


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("size", choices=["small", "large"])
    parser.add_argument("count", type=int, nargs="?", default=200)
    parser.add_argument("--chains", type=int, default=4)
    parser.add_argument("--target-ess", type=int, default=400)
    parser.add_argument("--max-time", type=int, default=120)
    settings = vars(parser.parse_args())
    draw_absorber = {"small": small, "large": large}[settings.pop("size")]
    world = everyone()
    seeds = range(world.rank, settings.pop("count"), world.size)
    results = world.gather([trial(draw_absorber, seed, settings) for seed in seeds])
    if world.is_root:
        ranks, sigmas, converged = np.concatenate(results).T
        print(f"{len(ranks)} absorbers, {converged.sum():.0f} converged")
        print("ranks by tenths:", np.histogram(ranks, 10, (0, 1))[0])
        print(f"Kolmogorov-Smirnov p = {stats.kstest(ranks, 'uniform').pvalue:.2f}")
        for rate, width in ((0.6827, 1.0), (0.95, 1.96)):
            covered = np.mean(np.abs(ranks - 0.5) < rate / 2)
            error = np.sqrt(rate * (1 - rate) / len(ranks))
            print(f"{rate:.0%} ± {error:.1%}: posterior covers {covered:.1%}, Hessian {np.mean(sigmas < width):.1%}")


if __name__ == "__main__":
    main()
