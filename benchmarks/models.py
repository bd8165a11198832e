"""Each model's compile time and time per fit, with its default parameters, from the seed to the labels.

python -m benchmarks.models [orl coil20 ...]
"""

import argparse
import statistics
import time
from typing import Any

import jax
import jax.numpy as jnp

from rbsmf_jax import Problem, datasets, graphs, metrics, models, solve
from rbsmf_jax.driver import Model
from rbsmf_jax.losses import L21, Hx

VARIANTS: dict[str, dict[str, dict[str, Any]]] = {
    "spectral": {"NCut": {}, "RCut": {"normalised": False}},
    "nmf": {"L2": {}, "L21": {"loss": L21()}, "Hx": {"loss": Hx()}},
}


def measure(model: Model, params: Any, problem: Problem, truth: Any, seeds: int) -> str:
    """One row's cells: the median time and steps, and the mean accuracy."""
    begin = time.perf_counter()
    fit = solve.lower(model, jax.random.key(0), problem, params).compile()
    compiling, times, results = time.perf_counter() - begin, [], []
    for key in map(jax.random.key, range(seeds)):
        begin = time.perf_counter()
        results.append(jax.block_until_ready(fit(key, problem, params)))
        times.append(time.perf_counter() - begin)
    steps = statistics.median(int(result.steps) for result in results)
    accuracy = statistics.mean(float(metrics.accuracy(truth, result.labels)) for result in results)
    return f"{compiling:.1f} | {statistics.median(times):.3f} | {steps:.0f} | {accuracy:.3f}"


def report(name: str, layout: str, seeds: int) -> None:
    data = datasets.load(name)
    x = jnp.asarray(data.unit_scaled(), jnp.float32)
    problem = Problem(x, data.k, graphs.knn(x, layout=layout), image_shape=data.image_shape)
    for model_name in models.NAMES:
        model = models.get(model_name)
        for variant, settings in VARIANTS.get(model_name, {"": {}}).items():
            cells = measure(model, model.Params(**settings), problem, data.y, seeds)
            print(f"| {name} | {f'{model_name} {variant}'.strip()} | {cells} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sets", nargs="*", default=["orl", "coil20"])
    parser.add_argument("--layout", choices=["edges", "dense"], default="edges")
    parser.add_argument("--seeds", type=int, default=5)
    arguments = parser.parse_args()
    print("| Data | Model | Compiling (s) | One fit (s) | Steps | ACC |")
    print("| --- " * 6 + "|")
    for name in arguments.sets:
        try:
            report(name, arguments.layout, arguments.seeds)
        except (OSError, ValueError) as error:
            print(f"{name} is left out: {error}")


if __name__ == "__main__":
    main()
