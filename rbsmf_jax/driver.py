"""The one loop that runs every model, and its scan twin for histories and gradients."""

import dataclasses
import enum
from types import ModuleType
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from rbsmf_jax.numerics import loops
from rbsmf_jax.problem import Problem
from rbsmf_jax.pytree import record

Model = ModuleType
"""A module with `Params` (which has `tol` and `max_steps`), `State`, `init`, `step`, `objective`,
`residual`, `labels` and perhaps `off_edges`. `traits` reads what else it may say about itself."""


@dataclasses.dataclass(frozen=True)
class Traits:
    """What a model says about itself, in module constants with these names in capitals. Each is optional."""

    uses_graph: bool = True
    """It reads `Problem.graph`."""
    takes_start: bool = True
    """It refines a partition that it is given. If not, it is meant to seed itself."""
    takes_weights: bool = False
    """It honours `Problem.weights`."""
    non_negative: bool = False
    """It needs data with no negative value."""


def traits(model: Model) -> Traits:
    """The model's constants, with the default for each that it leaves out."""
    return Traits(**{name: getattr(model, name.upper(), usual) for name, usual in vars(Traits()).items()})


class Status(enum.IntEnum):
    """How a fit ended. Nothing raises inside `jit`."""

    CONVERGED = 0
    OUT_OF_STEPS = 1
    NOT_FINITE = 2


@record
class Result:
    """The end of a fit."""

    state: Any
    labels: jax.Array
    objective: jax.Array
    steps: jax.Array
    status: jax.Array
    """A `Status`."""
    residuals: jax.Array
    """The residual after each step; only the first `steps` entries are set."""
    off_edges: jax.Array | None = None
    """How far the edge layout changed the problem, from 0 to 1; None if it cannot have, or is not measured.

    It is the weight that a typical sample would give to its best pair outside the stored edges. Above about
    0.1, as for a large α/β, the dense layout would learn a clearly different S.
    """


@record
class _Progress:
    state: Any
    residual: jax.Array
    steps: jax.Array
    residuals: jax.Array


def _begin(model: Model, key: jax.Array, problem: Problem, params: Any) -> _Progress:
    problem.check()
    if problem.weights is not None and not traits(model).takes_weights:
        raise ValueError(f"{model.__name__} does not set TAKES_WEIGHTS, so it would ignore Problem.weights")
    residual = jnp.array(jnp.inf, problem.x.dtype)
    residuals = jnp.zeros(params.max_steps + 1, problem.x.dtype)
    return _Progress(model.init(key, problem, params), residual, jnp.int32(0), residuals)


def _running(progress: _Progress, params: Any) -> jax.Array:
    return (progress.residual >= params.tol) & (progress.steps < params.max_steps)  # NaN stops too


def _advance(model: Model, progress: _Progress, problem: Problem, params: Any) -> _Progress:
    state = model.step(progress.state, problem, params)
    residual = model.residual(state, problem, params)
    return _Progress(state, residual, progress.steps + 1, progress.residuals.at[progress.steps].set(residual))


def _end(model: Model, progress: _Progress, problem: Problem, params: Any) -> Result:
    objective = model.objective(progress.state, problem, params)
    status = jnp.where(progress.residual < params.tol, Status.CONVERGED, Status.OUT_OF_STEPS)
    status = jnp.where(jnp.isfinite(objective) & ~jnp.isnan(progress.residual), status, Status.NOT_FINITE)
    labels = model.labels(progress.state)
    off_edges = model.off_edges(progress.state, problem, params) if hasattr(model, "off_edges") else None
    return Result(progress.state, labels, objective, progress.steps, status, progress.residuals, off_edges)


@jax.jit(static_argnums=0)
def solve(model: Model, key: jax.Array, problem: Problem, params: Any) -> Result:
    """Steps `model` until its residual is below `params.tol`, for at most `params.max_steps` steps."""
    progress = loops.while_loop(
        lambda progress: _running(progress, params),
        lambda progress: _advance(model, progress, problem, params),
        _begin(model, key, problem, params),
    )
    return _end(model, progress, problem, params)


@jax.jit(static_argnums=0)
def solve_scan(model: Model, key: jax.Array, problem: Problem, params: Any) -> tuple[Result, jax.Array]:
    """`solve` with a reverse derivative, and the objective at the start and after each of `max_steps` steps.

    A finished fit stands still, so its history ends flat.
    """

    def one_step(progress: _Progress, _: None) -> tuple[_Progress, jax.Array]:
        objective = model.objective(progress.state, problem, params)
        running = _running(progress, params)
        return lax.cond(
            running, lambda p: _advance(model, p, problem, params), lambda p: p, progress
        ), objective

    progress, history = lax.scan(one_step, _begin(model, key, problem, params), length=params.max_steps)
    result = _end(model, progress, problem, params)
    return result, jnp.append(history, result.objective)
