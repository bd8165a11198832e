"""k-means: Lloyd's steps from one greedy k-means++ seeding.

min  ‖X − VUᵀ‖²  over U and one-hot V
"""

import jax
import jax.numpy as jnp

from rbsmf_jax import lloyd
from rbsmf_jax.numerics import rows
from rbsmf_jax.numerics.linalg import matmul
from rbsmf_jax.problem import Problem
from rbsmf_jax.pytree import Scalar, record, static

USES_GRAPH = False
TAKES_START = False
TAKES_WEIGHTS = True
NON_NEGATIVE = False


@record
class Params:
    tol: Scalar = 0.5
    """A fit ends when fewer rows than this change cluster: by default, none."""
    max_steps: int = static(300)


@record
class State:
    centroids: jax.Array
    """U, m×k: the clusters' means."""
    indicator: jax.Array
    """V, n×k and one-hot."""
    moved: jax.Array
    """How many rows the last step moved."""


def _from_partition(problem: Problem, partition: jax.Array, moved: Scalar) -> State:
    x, k = problem.x, problem.k
    members = jax.nn.one_hot(partition, k, dtype=x.dtype)
    return State(lloyd.means(x, partition, k, problem.weights).T, members, jnp.asarray(moved, x.dtype))


def init(key: jax.Array, problem: Problem, params: Params) -> State:
    """Starts from `problem.start`, or from the partition around the seeds."""
    if problem.start is not None:
        return _from_partition(problem, problem.start_labels(key), jnp.inf)
    problem.check()
    seeds = lloyd.seed(key, problem.x, problem.k, problem.weights)
    return _from_partition(problem, lloyd.assign(problem.x, seeds, problem.weights), jnp.inf)


def step(state: State, problem: Problem, params: Params) -> State:
    """Each sample joins its nearest centroid, and each centroid moves to its samples' mean."""
    partition = lloyd.assign(problem.x, state.centroids.T, problem.weights)
    return _from_partition(problem, partition, rows.mask(partition != labels(state), problem.weights).sum())


def objective(state: State, problem: Problem, params: Params) -> jax.Array:
    """The sum of squared distances to the centroids."""
    return rows.total((problem.x - matmul(state.indicator, state.centroids.T)) ** 2, problem.weights)


def residual(state: State, problem: Problem, params: Params) -> jax.Array:
    """How many rows the last step moved."""
    return state.moved


def labels(state: State) -> jax.Array:
    """Each sample's cluster."""
    return state.indicator.argmax(axis=1)
