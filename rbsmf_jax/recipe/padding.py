"""Problems rounded up to a few shapes, so that most fits find their code compiled."""

import dataclasses
import functools
from typing import Any

import jax
import numpy as np

from rbsmf_jax.driver import Result, solve
from rbsmf_jax.graphs import Graph
from rbsmf_jax.models import mixture, rbsmf
from rbsmf_jax.numerics import xla
from rbsmf_jax.problem import Problem
from rbsmf_jax.recipe.constants import RECIPE
from rbsmf_jax.recipe.shapes import pad, rounded_up
from rbsmf_jax.sharding import replicated, solve_sharded
from rbsmf_jax.support import compiled

SMALL_ROWS = (256, 1024, 2048)
"""Small data mostly compiles, so it gets few shapes: these rows, and powers of two for the other sizes."""
_UNUSED_KEY = np.zeros(2, np.uint32)


def rows_for(n: int) -> int:
    """The number of rows to which n are padded. Many rows also divide evenly among the devices."""
    rows = min((rows for rows in SMALL_ROWS if rows >= n), default=rounded_up(n, steps=8 if n > 2**13 else 2))
    return rows + -rows % jax.device_count() if rows > RECIPE.exact_search_rows else rows


def padded(
    points: np.ndarray,
    counts: np.ndarray,
    k: int,
    start: np.ndarray,
    held: np.ndarray,
    least_columns: int = 16,
) -> Problem:
    """With rows of weight 0, columns of zeros and empty clusters."""
    rows, d = rows_for(len(points)), points.shape[1]
    if rows <= SMALL_ROWS[-1]:
        columns, clusters = rounded_up(max(d, least_columns)), rounded_up(max(k, 8))
    else:
        columns, clusters = rounded_up(max(d, 4), steps=4), rounded_up(k, steps=4)
    return Problem(
        pad(points, rows, columns),
        clusters,
        start=pad(start.astype(np.int32), rows),
        known=pad(held, rows),
        weights=pad(counts.astype(np.float32), rows),
    )


@compiled.kept
@xla.quickly_compiled
def solve_mixture(problem: Problem, params: Any) -> Result:
    return solve(mixture, _UNUSED_KEY, problem, params)


@compiled.kept
@xla.quickly_compiled
def mixture_components(state: mixture.State, problem: Problem, params: Any) -> mixture.Components:
    return mixture.components(state, problem, params)


@compiled.kept
@xla.quickly_compiled
def likeliest_clusters(fitted: mixture.Components, x: jax.Array, params: Any) -> jax.Array:
    return mixture.log_joint(fitted, x, params)[0].argmax(axis=1)


@compiled.kept
@xla.quickly_compiled
def with_copies(graph: Graph, counts: jax.Array) -> Graph:
    """Ahead of `solve_rbsmf`, which would otherwise hold the graph twice."""
    return graph.with_copies(counts)


@compiled.kept
@functools.partial(xla.quickly_compiled, frugal=True)
def solve_rbsmf(problem: Problem, params: Any) -> Result:
    """Only V and the weights of S are left in the state. Several devices split a large problem."""
    solver = solve_sharded if is_sharded(problem) else solve
    result = solver(rbsmf, _UNUSED_KEY, problem, params)
    result = dataclasses.replace(result, state=(result.state.indicator, result.state.learned.graph.weights))
    return replicated(result) if is_sharded(problem) else result


def is_sharded(problem: Problem) -> bool:
    return jax.device_count() > 1 and len(problem.x) > RECIPE.exact_search_rows
