"""A model that returns its start, to show how much of a score is owed to that."""

import jax
import jax.numpy as jnp

from rbsmf_jax.problem import Problem
from rbsmf_jax.pytree import Scalar, record, static

USES_GRAPH = False


@record
class Params:
    tol: Scalar = 1.0
    max_steps: int = static(1)


def init(key: jax.Array, problem: Problem, params: Params) -> jax.Array:
    return problem.start_labels(key)


def step(state: jax.Array, problem: Problem, params: Params) -> jax.Array:
    return state


def objective(state: jax.Array, problem: Problem, params: Params) -> jax.Array:
    return jnp.zeros((), problem.x.dtype)


residual = objective


def labels(state: jax.Array) -> jax.Array:
    return state
