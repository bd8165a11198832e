"""GNMF: graph regularized NMF (Cai, He, Han and Huang 2011).

min  ‖X − VUᵀ‖² + α Tr(VᵀLV)  over U, V ≥ 0,  with L = D − W
"""

import jax

from rbsmf_jax.graphs import Graph
from rbsmf_jax.models import factors
from rbsmf_jax.models.factors import Factors as State
from rbsmf_jax.models.factors import labels, residual
from rbsmf_jax.numerics import rows
from rbsmf_jax.problem import Problem
from rbsmf_jax.pytree import Scalar, cast, record, static

__all__ = ["Params", "State", "init", "labels", "objective", "residual", "step"]

USES_GRAPH = True
TAKES_START = True
TAKES_WEIGHTS = True
NON_NEGATIVE = True


@record
class Params:
    """Cai's setting, for samples of unit length and a binary graph of 5 neighbours."""

    alpha: Scalar = 100.0
    """α, the weight of smoothness on the graph."""
    tol: Scalar = 0.0
    """The relative change in the factors that ends a fit. Zero runs every step, as the authors do."""
    max_steps: int = static(100)


def init(key: jax.Array, problem: Problem, params: Params) -> State:
    """Starts near a k-means partition."""
    return factors.start(key, problem)


def step(state: State, problem: Problem, params: Params) -> State:
    """V ← V ⊙ (XU + αWV) / (VUᵀU + αDV), and then NMF's update of U."""
    x, u, v = problem.x, state.centroids, state.indicator
    v = factors.update_indicator(x, u, v, *smoothing(problem.require_graph(), v, params.alpha))
    return state.moved_to(factors.update_centroids(x, u, v, problem.weights), v)


def smoothing(graph: Graph, v: jax.Array, alpha: Scalar) -> tuple[jax.Array, jax.Array]:
    """αWV and αDV, the two signs of αLV."""
    alpha = cast(alpha, v.dtype)
    return alpha * graph.multiply(v), alpha * graph.row_sums()[:, None] * v


def objective(state: State, problem: Problem, params: Params) -> jax.Array:
    """The squared error plus α Tr(VᵀLV)."""
    fit = rows.total(state.misfit(problem.x) ** 2, problem.weights)
    return fit + cast(params.alpha, problem.x.dtype) * problem.require_graph().roughness(state.indicator)
