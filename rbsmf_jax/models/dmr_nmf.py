"""DMR-NMF: double manifolds regularized NMF (Guo, Yin, Sun and Hu 2020).

    min  ‖X − VUᵀ‖² + α Tr(VᵀLV) + β ‖Z‖_* + γ ‖V − ZV‖²  over Z, V ≥ 0, and U ≥ 0 with unit columns

The authors' slides give no solver; this one is ours. With V = Q diag(s) Pᵀ the best Z is Q diag(z) Qᵀ, where
z = max(1 − β / 2γs², 0), so the n×n matrix Z is never formed. Without the constraint on U's columns,
(cU, V / c) would shrink every regulariser for free.
"""

import jax
import jax.numpy as jnp

from rbsmf_jax.models import factors, gnmf
from rbsmf_jax.models.factors import Factors as State
from rbsmf_jax.models.factors import labels, residual
from rbsmf_jax.models.gnmf import init
from rbsmf_jax.numerics import rows
from rbsmf_jax.numerics.linalg import matmul
from rbsmf_jax.problem import Problem
from rbsmf_jax.pytree import Scalar, cast, record

__all__ = ["Params", "State", "init", "labels", "objective", "residual", "step"]

USES_GRAPH = True
TAKES_START = True
TAKES_WEIGHTS = True
NON_NEGATIVE = True


@record
class Params(gnmf.Params):
    beta: Scalar = 1.0
    """β, the weight of Z's nuclear norm."""
    gamma: Scalar = 1.0
    """γ, the weight of V's self-expression error."""


def _self_expression(
    v: jax.Array, problem: Problem, params: Params
) -> tuple[jax.Array, jax.Array, jax.Array]:
    """s², P and 1 − z."""
    squares, axes = jnp.linalg.eigh(matmul(rows.weigh(v, problem.weights).T, v))
    kept = 2 * params.gamma * squares > params.beta
    return squares, axes, jnp.where(kept, params.beta / jnp.where(kept, 2 * params.gamma * squares, 1), 1)


def step(state: State, problem: Problem, params: Params) -> State:
    """V ← V ⊙ (XU + αWV + γG₊) / (VUᵀU + αDV + γV + γG₋) with G = (2Z − Z²)V, and then NMF's update of U."""
    x, u, v, params = problem.x, state.centroids, state.indicator, cast(params, problem.x.dtype)
    _, axes, lost = _self_expression(v, problem, params)
    g = matmul(v, matmul(axes * (1 - lost**2), axes.T))
    gain, cost = gnmf.smoothing(problem.require_graph(), v, params.alpha)
    gain, cost = gain + params.gamma * jnp.maximum(g, 0), cost + params.gamma * (v + jnp.maximum(-g, 0))
    v = factors.update_indicator(x, u, v, gain, cost)
    return state.moved_to(*factors.unit_centroids(factors.update_centroids(x, u, v, problem.weights), v))


def objective(state: State, problem: Problem, params: Params) -> jax.Array:
    """The objective at the best Z."""
    params = cast(params, problem.x.dtype)
    squares, _, lost = _self_expression(state.indicator, problem, params)
    low_rank = jnp.sum(params.beta * (1 - lost) + params.gamma * squares * lost**2)
    return gnmf.objective(state, problem, params) + low_rank
