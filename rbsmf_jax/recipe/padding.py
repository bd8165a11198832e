"""Problems rounded up to a few shapes, so that most fits find their code compiled."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from rbsmf_jax.driver import Model, Result, solve
from rbsmf_jax.numerics import xla
from rbsmf_jax.problem import Problem
from rbsmf_jax.recipe.matrix import pad, rounded_up


def padded(points: np.ndarray, counts: np.ndarray, k: int, start: np.ndarray, held: np.ndarray) -> Problem:
    """With rows of weight 0 and columns of zeros. Small data mostly compiles, so it gets few shapes."""
    n, d = points.shape
    if n <= 2048:
        rows, columns = rounded_up(max(n, 256)), 4 if d <= 4 else rounded_up(max(d, 16))
    else:
        rows, columns = rounded_up(n, steps=8), rounded_up(max(d, 4), steps=4)
    return Problem(
        pad(points, rows, columns),
        k,
        start=pad(start.astype(np.int32), rows),
        known=pad(held, rows),
        weights=pad(counts.astype(np.float32), rows),
    )


@functools.cache
def solver(model: Model) -> Callable[[Problem, Any], Result]:
    """`solve` for problems that bring their start, with the compiler's quickest settings."""

    @xla.quickly_compiled
    def solve_padded(problem: Problem, params: Any) -> Result:
        return solve(model, np.zeros(2, np.uint32), problem, params)

    return solve_padded
