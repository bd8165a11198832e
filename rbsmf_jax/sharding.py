"""One fit with its samples spread over every device, of every process."""

import dataclasses
from typing import Any

import jax
from jax import lax
from jax.sharding import AxisType, NamedSharding, PartitionSpec

from rbsmf_jax.driver import Model, Result, solve
from rbsmf_jax.problem import Problem


@jax.jit(static_argnums=0)
def solve_sharded(model: Model, key: jax.Array, problem: Problem, params: Any) -> Result:
    """`solve`, with the rows of the data and the graph, and so of the state, split among the devices.

    XLA derives the communication. Every process passes the same problem, whole or already split by rows, and
    gets the whole result except `state`, which stays split. Where the samples do not divide evenly, the
    problem is padded, and `state` keeps those rows at its end.
    """
    n, devices = len(problem.x), jax.device_count()
    if n % devices:
        problem = problem.padded(n + -n % devices)
    result = solve(model, key, lax.with_sharding_constraint(problem, _sharding("samples")), params)
    summary = replicated(dataclasses.replace(result, state=None))
    return dataclasses.replace(summary, state=result.state, labels=summary.labels[:n])


def replicated(tree: Any) -> Any:
    """Inside `jit`: a whole copy of each array on every device."""
    return lax.with_sharding_constraint(tree, _sharding())


def _sharding(*axes: str) -> NamedSharding:
    mesh = jax.make_mesh((jax.device_count(),), ("samples",), (AxisType.Auto,))
    return NamedSharding(mesh, PartitionSpec(*axes))
