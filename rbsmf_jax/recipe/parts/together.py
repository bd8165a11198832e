"""Fits of one matrix from several starts, in one compiled call."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from rbsmf_jax.driver import solve
from rbsmf_jax.graphs import Graph
from rbsmf_jax.models import robust_nmf
from rbsmf_jax.models.misfits import KullbackLeibler, Scales, Squared
from rbsmf_jax.models.robust_nmf import Factors, Params
from rbsmf_jax.numerics import xla
from rbsmf_jax.numerics.cells import Cells
from rbsmf_jax.problem import Problem
from rbsmf_jax.pytree import record
from rbsmf_jax.recipe.parts.first_factors import Pair
from rbsmf_jax.recipe.parts.storage import padded
from rbsmf_jax.support.errors import InputError

NO_KEY: Any = np.zeros(2, np.uint32)
"""The model draws nothing when it is given a start."""

ACCELERATOR_BATCH = 16
"""Lanes side by side on an accelerator. A CPU takes one at a time, so none waits for a slower one."""


@record
class Restart:
    """The end of one fit, as padded NumPy arrays."""

    usage: Any
    components: Any
    scales: Scales
    sample_weights: Any
    steps: Any
    change: Any
    error: Any
    """scikit-learn's `reconstruction_err_`, over the cells that are not missing."""
    objective: Any
    """By which lanes are compared. A lone lane is spared it, and has None."""


def width(rank: int) -> int:
    """The components that are computed for this rank; the surplus ones are zero."""
    return -(-rank // 4) * 4


def posed(cells: Any, graph: Graph | None = None) -> Problem:
    """The model's problem. Its k has no effect, since a start sets the rank."""
    return Problem(cells, 1, graph)


@xla.quickly_compiled
def _solve(problem: Problem, params: Params, starts: Factors) -> Restart:
    plain = params.misfit if isinstance(params.misfit, KullbackLeibler) else Squared()

    def lane(start: Factors) -> Restart:
        result = solve(robust_nmf, NO_KEY, problem, dataclasses.replace(params, start=start))
        state = result.state
        return Restart(
            state.factors.usage,
            state.factors.components,
            state.scales,
            robust_nmf.sample_weights(state, problem, params),
            state.steps,
            state.change,
            error=jnp.sqrt(2 * jnp.maximum(robust_nmf.misfit_value(state, problem, plain), 0)),
            objective=result.objective if len(starts.usage) > 1 else None,
        )

    return lax.map(lane, starts, batch_size=None if jax.default_backend() == "cpu" else ACCELERATOR_BATCH)


def run(
    cells: Cells, graph: Graph | None, params: Params, starts: Sequence[Pair], width: int
) -> list[Restart]:
    """One lane for each start, of any rank up to `width`."""
    usage: Any = np.stack([padded(usage, cells.shape[0], width) for usage, _ in starts])
    components: Any = np.stack([padded(components, cells.shape[1], width) for _, components in starts])
    lanes = jax.device_get(_solve(posed(cells, graph), params, Factors(usage, components)))
    if not np.isfinite(lanes.error).all():
        raise InputError("the fit overflowed: make the penalties smaller, or check that the loss is finite")
    return [jax.tree.map(lambda leaf, i=i: leaf[i], lanes) for i in range(len(starts))]
