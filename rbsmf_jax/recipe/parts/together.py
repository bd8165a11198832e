"""Fits of one matrix from several starts, as lanes of the same compiled code."""

import dataclasses
import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from rbsmf_jax import losses
from rbsmf_jax.graphs import Graph
from rbsmf_jax.models import robust_nmf
from rbsmf_jax.models.misfits import KullbackLeibler, Squared
from rbsmf_jax.models.robust_nmf import Params, Product, State
from rbsmf_jax.numerics import xla
from rbsmf_jax.problem import Problem
from rbsmf_jax.recipe.parts.first_factors import Pair
from rbsmf_jax.recipe.parts.settings import Settings
from rbsmf_jax.recipe.parts.storage import padded
from rbsmf_jax.support import compiled, progress
from rbsmf_jax.support.errors import InputError

NO_KEY: Any = np.zeros(2, np.uint32)
"""The model draws nothing when it is given a start."""

ACCELERATOR_LANES = 16
"""Lanes side by side on an accelerator. A CPU takes one at a time, so none waits for a slower one."""

STEPS_PER_CALL = 5
"""Between calls the progress is shown, and an interrupt is heard."""


def width(rank: int) -> int:
    """The components that are computed for this rank; the surplus ones are zero."""
    return -(-rank // 4) * 4


def posed(cells: Any, graph: Graph | None = None) -> Problem:
    """The model's problem. Its k has no effect, since a start sets the rank.

    Work that needs no graph is given none, and so shares its compiled code with fits that have none.
    """
    return Problem(cells, 1, graph)


def program(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compiles a function of a problem, its params and more, and keeps the code on disk.

    Code for a user's own loss is not kept, since nothing would notice that its source has changed. Nor is the
    slow code that JAX makes for debugging.
    """
    kept = compiled.kept(xla.quickly_compiled(function, optimisation=1))
    not_kept = xla.quickly_compiled(function)

    def call(problem: Problem, params: Params, *others: Any) -> Any:
        is_ours = type(getattr(params.misfit, "loss", losses.L2())).__module__ == losses.__name__
        is_kept = is_ours and not jax.config.read("jax_disable_most_optimizations")
        return (kept if is_kept else not_kept)(problem, params, *others)

    return call


def run(
    problem: Problem, params: Params, starts: Sequence[Pair], width: int, settings: Settings, name: str
) -> list[Any]:
    """The last `State`, as padded NumPy arrays, from each start of any rank up to `width`."""
    size = 1 if jax.default_backend() == "cpu" else ACCELERATOR_LANES
    batches = [starts[first : first + size] for first in range(0, len(starts), size)]
    calls = math.ceil(settings.max_iter / STEPS_PER_CALL)
    ends = []
    with progress.bar(len(batches) * calls, settings.verbose) as begin:
        for batch in batches:
            states = _begin(posed(problem.x), params, _stacked(batch, problem.x.shape, width))
            for call in range(1, calls + 1):
                begin(name)
                if (np.asarray(states.change) >= params.tol).any():
                    states = _advance(problem, params, states, min(call * STEPS_PER_CALL, settings.max_iter))
            ends += [_lane(states, lane) for lane in range(len(batch))]
    if not all(np.isfinite(factor).all() for end in ends for factor in jax.tree.leaves(end.factors)):
        raise InputError("the fit overflowed: make the penalties smaller, or check that the loss is finite")
    return ends


def _stacked(starts: Sequence[Pair], shape: tuple[int, ...], width: int) -> Product:
    usage: Any = np.stack([padded(usage, shape[0], width) for usage, _ in starts])
    components: Any = np.stack([padded(components, shape[1], width) for _, components in starts])
    return Product(usage, components)


def _lane(states: State, lane: int) -> State:
    return jax.tree.map(lambda leaf: np.asarray(leaf)[lane], states)


def _each(work: Callable[[Any], State], lanes: Any) -> State:
    """`vmap`, which would only slow the single lane of a CPU."""
    return lax.map(work, lanes) if jax.default_backend() == "cpu" else jax.vmap(work)(lanes)


@program
def _begin(problem: Problem, params: Params, starts: Product) -> State:
    def lane(start: Product) -> State:
        return robust_nmf.init(NO_KEY, problem, dataclasses.replace(params, start=start))

    return _each(lane, starts)


@program
def _advance(problem: Problem, params: Params, states: State, last_step: int) -> State:
    def lane(state: State) -> State:
        return lax.while_loop(
            lambda state: (state.change >= params.tol) & (state.steps < last_step),
            lambda state: robust_nmf.step(state, problem, params),
            state,
        )

    return _each(lane, states)


@program
def objective(problem: Problem, params: Params, state: State) -> jax.Array:
    return robust_nmf.objective(state, problem, params)


@program
def weights_and_error(problem: Problem, params: Params, state: State) -> tuple[jax.Array, jax.Array]:
    """Each sample's weight, and scikit-learn's `reconstruction_err_` over the cells that are not missing."""
    plain = params if isinstance(params.misfit, KullbackLeibler) else Params(Squared())
    misfit = robust_nmf.misfit_value(state, problem, plain)
    return robust_nmf.sample_weights(state, problem, params), jnp.sqrt(2 * jnp.maximum(misfit, 0))
