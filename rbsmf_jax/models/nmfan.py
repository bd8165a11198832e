"""NMFAN: NMF with adaptive neighbours (Huang, Xu and Wang 2017).

    min  ‖X − VUᵀ‖² + α Tr(VᵀL_S V) + Σ (d_ij s_ij + γ s_ij²)
    over U, V ≥ 0 and S with its rows on the simplex,  with d_ij = ‖x_i − x_j‖²

Any pair may become an edge, so S is dense, and `Problem.graph` is not used.
"""

import dataclasses

import jax
import jax.numpy as jnp
from jax import lax

from rbsmf_jax.graphs import Dense
from rbsmf_jax.graphs.layouts import check_dense_fits
from rbsmf_jax.models import factors, gnmf
from rbsmf_jax.models.factors import labels, residual
from rbsmf_jax.numerics.linalg import squared_distances
from rbsmf_jax.numerics.loops import repeat
from rbsmf_jax.problem import Problem
from rbsmf_jax.pytree import cast, record, static

__all__ = ["Params", "State", "init", "labels", "objective", "residual", "step"]

NON_NEGATIVE = True


@record
class Params(gnmf.Params):
    """The authors' setting; `alpha` is their λ."""

    neighbours: int | None = static(None)
    """p, the typical count of neighbours, which sets γ: 5, or all where there are fewer."""
    max_steps: int = static(50)


@record
class State(factors.Factors):
    similarity: jax.Array
    """S, n×n with a zero diagonal."""
    distances: jax.Array
    """d, n×n."""
    gamma: jax.Array
    """γ."""


def _pair_distances(a: jax.Array) -> jax.Array:
    centred = a - a.mean(axis=0)
    return squared_distances(centred, centred)


def _others(costs: jax.Array) -> jax.Array:
    return jnp.where(jnp.eye(len(costs), dtype=bool), jnp.inf, costs)


def _gamma(distances: jax.Array, neighbours: int | None) -> jax.Array:
    """The mean of ½ Σ_{j≤p} (d_(p+1) − d_(j)), each of which would leave its row exactly p neighbours."""
    n = len(distances)
    p = min(5, n - 1) if neighbours is None else neighbours
    if not 1 <= p < n:
        raise ValueError(f"neighbours must be from 1 to {n - 1} for {n} samples, not {p}")
    near = -lax.top_k(-_others(distances), min(p + 1, n - 1))[0]
    beyond = near[:, p:] if p < n - 1 else 2 * near[:, -1:]
    gamma, precision = jnp.sum(beyond - near[:, :p]) / (2 * n), jnp.finfo(distances.dtype)
    return jnp.maximum(gamma, precision.eps * distances.mean() + precision.tiny)  # all may be tied


def _best_similarity(costs: jax.Array, gamma: jax.Array) -> jax.Array:
    """Each row of −costs / 2γ projected on the simplex: max(level − costs / 2γ, 0) for one level a row.

    Newton's steps on the level (Michelot 1986) only drop entries and end on the exact answer, with no sort.
    """
    costs = _others(costs)
    heights = (costs - costs.min(axis=1, keepdims=True)) / (2 * gamma)

    def lower(carry: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
        level, _ = carry
        below = heights < level
        total, count = jnp.where(below, heights, 0).sum(axis=1), below.astype(level.dtype).sum(axis=1)
        lowered = ((1 + total) / count)[:, None]
        return lowered, jnp.abs(1 - lowered / level).max()

    first = (jnp.ones_like(heights[:, :1]), jnp.ones((), heights.dtype))
    settled = 8 * jnp.finfo(heights.dtype).eps
    level, _ = repeat(lower, first, until=lambda carry: ~(carry[1] > settled), at_most=30)
    return jnp.maximum(level - heights, 0)


def _on_learned_graph(similarity: jax.Array, problem: Problem) -> Problem:
    return dataclasses.replace(problem, graph=Dense((similarity + similarity.T) / 2))


def init(key: jax.Array, problem: Problem, params: Params) -> State:
    """Starts near a k-means partition, with the S that the distances alone give."""
    check_dense_fits(len(problem.x))
    distances = _pair_distances(problem.x)
    gamma = _gamma(distances, params.neighbours)
    first = factors.start(key, problem)
    return State(
        **vars(first), similarity=_best_similarity(distances, gamma), distances=distances, gamma=gamma
    )


def step(state: State, problem: Problem, params: Params) -> State:
    """One GNMF step on (S + Sᵀ) / 2, and then the best S for the new V."""
    params = cast(params, problem.x.dtype)
    moved = gnmf.step(state, _on_learned_graph(state.similarity, problem), params)
    costs = state.distances + params.alpha / 2 * _pair_distances(moved.indicator)
    return state.moved_to(moved.centroids, moved.indicator, similarity=_best_similarity(costs, state.gamma))


def objective(state: State, problem: Problem, params: Params) -> jax.Array:
    """GNMF's objective on the learned graph, plus that graph's cost."""
    s = state.similarity
    graph_cost = jnp.sum(s * (state.distances + state.gamma * s))
    return gnmf.objective(state, _on_learned_graph(s, problem), params) + graph_cost
