"""Ten restarts of NMF against ten scikit-learn fits, in float32, from the same starts to the same error.

    python -m benchmarks.nmf

scikit-learn's multiplicative solver runs its default of 200 steps, with its stopping test off so that it
pays for none, and sets each restart's error. Every other row gets the fewest steps that reach all ten errors.
Making the starts is timed on neither side.
"""

import argparse
import time
import warnings
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from sklearn.decomposition import NMF
from sklearn.exceptions import ConvergenceWarning

from rbsmf_jax import Problem, datasets
from rbsmf_jax.models import nmf

RESTARTS, STEPS = 10, 200
SLACK = 1 + 1e-4
"""Errors within this factor are the same: two orders of summation differ by that in float32."""

Pairs = list[tuple[np.ndarray, np.ndarray]]
"""V and U for each restart."""


@jax.jit(static_argnames="params")
def restarts(states: nmf.State, problem: Problem, params: nmf.Params, steps: int) -> nmf.State:
    """All restarts at once, so that each pass over X serves them all."""
    step = jax.vmap(lambda state: nmf.step(state, problem, params))
    return lax.fori_loop(0, steps, lambda _, states: step(states), states)


def pairs(states: nmf.State) -> Pairs:
    return list(zip(np.asarray(states.indicator), np.asarray(states.centroids), strict=True))


def scikit_learn(x: np.ndarray, starts: Pairs, solver: str, steps: int) -> Pairs:
    fits = []
    for v, u in starts:
        model = NMF(v.shape[1], init="custom", solver=solver, tol=0, max_iter=steps)
        fits.append((model.fit_transform(x, W=v.copy(), H=u.T.copy()), model.components_.T))
    return fits


def errors(x: np.ndarray, fits: Pairs) -> np.ndarray:
    return np.array([np.linalg.norm(x - v.astype(float) @ u.T) for v, u in fits]) / np.linalg.norm(x)


def seconds(run: Callable[..., Any], *arguments: Any) -> float:
    begin = time.perf_counter()
    run(*arguments)
    return time.perf_counter() - begin


def fewest_steps(x: np.ndarray, fit: Callable[[int], Pairs], targets: np.ndarray) -> int:
    """By bisection, since no solver's error rises."""
    low, high = 0, STEPS
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if (errors(x, fit(middle)) <= SLACK * targets).all() else (middle, high)
    return high


def compare(name: str, repeats: int) -> None:
    data = datasets.load(name)
    x = data.unit_scaled().astype(np.float32)
    problem, keys = Problem(jnp.asarray(x), data.k), jax.random.split(jax.random.key(0), RESTARTS)
    states = lax.map(lambda key: nmf.init(key, problem, nmf.Params()), keys)
    starts = pairs(states)

    def theirs(solver: str) -> Callable[[int], Pairs]:
        return lambda steps: scikit_learn(x, starts, solver, steps)

    def ours(params: nmf.Params) -> Callable[[int], Pairs]:
        return lambda steps: pairs(restarts(states, problem, params, steps))

    fits = {
        "scikit-learn, mu": theirs("mu"),
        "scikit-learn, cd (its default)": theirs("cd"),
        "nmf, `inner_steps=1`": ours(nmf.Params(inner_steps=1)),
        "nmf": ours(nmf.Params()),
    }
    targets, baseline = errors(x, theirs("mu")(STEPS)), 0.0
    for label, fit in fits.items():
        compiling = f"{seconds(fit, 0):.2f}" if label.startswith("nmf") else "–"
        steps = (
            STEPS if label in ("scikit-learn, mu", "nmf, `inner_steps=1`") else fewest_steps(x, fit, targets)
        )
        taken = min(seconds(fit, steps) for _ in range(repeats))
        baseline = baseline or taken
        timing = f"{compiling} | {taken:.3f} | {baseline / taken:.1f}×"
        print(f"| {name} | {label} | {steps} | {errors(x, fit(steps)).mean():.5f} | {timing} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sets", nargs="*", default=["orl", "coil20"])
    parser.add_argument("--repeats", type=int, default=3, help="timings, of which the best is shown")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", ConvergenceWarning)
    print("| Data | Solver | Steps | Relative error | Compiling (s) | Ten fits (s) | Against mu |")
    print("| --- " * 7 + "|")
    for name in arguments.sets:
        try:
            compare(name, arguments.repeats)
        except (OSError, ValueError) as error:
            print(f"{name} is left out: {error}")


if __name__ == "__main__":
    main()
