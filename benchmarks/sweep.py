"""The paper's ORL sweep in one compiled call, against the NumPy transcription with one process per core.

python -m benchmarks.sweep [--numpy-seeds 2] [--batch 1]

Both sides are given the same data, graph and starting partitions, and take the same steps. JAX's time has its
tracing and compilation. NumPy's is the sum of its lanes' times over the number of cores, so it pays neither
for start-up nor for idle workers.
"""

import argparse
import multiprocessing
import os
import resource
import sys
import time

import jax
import jax.numpy as jnp
import numpy as np

from rbsmf_jax import Problem, Status, datasets, graphs
from rbsmf_jax.models import rbsmf
from rbsmf_jax.study.methods import WEIGHTS
from rbsmf_jax.study.trials import restarts
from rbsmf_jax.support import settings
from rbsmf_jax.sweep import grid, precompile, sweep
from tests import reference

SEEDS = 10


def numpy_lane(arrays: list[np.ndarray], start: np.ndarray, alpha: float, beta: float) -> tuple[float, int]:
    """The seconds and steps of one lane."""
    begin = time.perf_counter()
    steps = reference.Fit(arrays[0], arrays[1], start, alpha, beta).run()
    return time.perf_counter() - begin, steps


def run_numpy(problem: Problem, starts: np.ndarray, params: rbsmf.Params, cores: int) -> np.ndarray:
    """The seconds and the steps of each lane, from single-threaded processes."""
    arrays = [np.asarray(a, float) for a in (problem.x, problem.require_graph().todense())]
    cells = np.column_stack([params.alpha, params.beta]).tolist()
    lanes = [(arrays, start, *cell) for start, cell in zip(starts, cells, strict=True)]
    os.environ.update(dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1"))
    with multiprocessing.get_context("spawn").Pool(cores, numpy_lane, lanes[0]) as pool:  # a lane to warm up
        return np.array(pool.starmap(numpy_lane, lanes, chunksize=1)).T


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument(
        "--numpy-seeds",
        type=int,
        choices=range(1, SEEDS + 1),
        default=SEEDS,
        help="how many of each cell's seeds NumPy runs; its time is scaled to all of them",
    )
    parser.add_argument("--batch", type=int, help="lanes side by side on a core, if not the default")
    options = parser.parse_args()
    settings.prepare_for_studies()
    jax.config.update("jax_platforms", "cpu")
    jax.config.update("jax_enable_compilation_cache", False)
    cores = jax.device_count()

    data = datasets.load("orl")
    x = jnp.asarray(data.unit_scaled(), jnp.float32)
    graph = graphs.knn(x, 5, "heat")
    problem = Problem(x, data.k, graph)
    as_in_the_sweep = rbsmf.Params(relative=False, regroup=False)
    keys, params = grid(as_in_the_sweep, {"alpha": WEIGHTS, "beta": WEIGHTS}, range(SEEDS))
    starts = np.tile(restarts(problem, np.arange(SEEDS)), (len(keys) // SEEDS, 1))

    begin = time.perf_counter()
    precompile(rbsmf, keys, problem, params, starts=starts, batch=options.batch)
    compiling = time.perf_counter() - begin
    result = jax.block_until_ready(sweep(rbsmf, keys, problem, params, starts=starts, batch=options.batch))
    total = time.perf_counter() - begin
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    converged = int((result.status == Status.CONVERGED).sum())
    print(f"ORL, {len(keys)} lanes on {cores} cores: {converged} converged, peak memory {peak / 1e9:.2f} GB")
    print(f"JAX:   {total:.2f} s with compilation, {total - compiling:.2f} s without", flush=True)

    sample = np.flatnonzero(np.arange(len(keys)) % SEEDS < options.numpy_seeds)
    seconds, steps = run_numpy(
        problem, starts[sample], jax.tree.map(lambda leaf: leaf[sample], params), cores
    )
    numpy_total, ours = seconds.mean() * len(keys) / cores, np.asarray(result.steps)[sample]
    print(f"NumPy: {numpy_total:.2f} s, from {len(sample)} of the lanes")
    print(
        f"Steps on those lanes: JAX {ours.sum()}, NumPy {steps.sum():.0f}, "
        f"within one step in {np.mean(np.abs(ours - steps) <= 1):.0%} of them"
    )
    print(f"Speed-up without compilation: {numpy_total / (total - compiling):.1f}")
    print(f"Speed-up with compilation: {numpy_total / total:.1f}")


if __name__ == "__main__":
    main()
