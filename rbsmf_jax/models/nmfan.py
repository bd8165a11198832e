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
from rbsmf_jax.numerics import rows
from rbsmf_jax.numerics.linalg import squared_distances
from rbsmf_jax.numerics.loops import repeat
from rbsmf_jax.numerics.rows import Counts
from rbsmf_jax.problem import Problem
from rbsmf_jax.pytree import cast, record, static

__all__ = ["Params", "State", "init", "labels", "objective", "residual", "step"]

USES_GRAPH = False
TAKES_START = True
TAKES_WEIGHTS = True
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
    """S, n×n. Its diagonal is zero unless a row has copies."""
    distances: jax.Array
    """d, n×n."""
    gamma: jax.Array
    """γ."""


def _pair_distances(a: jax.Array, counts: Counts) -> jax.Array:
    centred = a - rows.mean(a, counts)
    return squared_distances(centred, centred)


def _reach(pairs: jax.Array, counts: Counts) -> jax.Array:
    """For each pair, how many other samples it offers to one copy of i."""
    copies = rows.weigh(jnp.ones_like(pairs[0]), counts)
    return jnp.maximum(copies - jnp.eye(len(pairs), dtype=pairs.dtype), 0)


def _gamma(distances: jax.Array, neighbours: int | None, counts: Counts) -> jax.Array:
    """The mean of ½ Σ_{j≤p} (d_(p+1) − d_(j)), each of which would leave its row exactly p neighbours."""
    n = len(distances)
    p = min(5, n - 1) if neighbours is None else neighbours
    if not 1 <= p < n:
        raise ValueError(f"neighbours must be from 1 to {n - 1} for {n} samples, not {p}")
    reach = _reach(distances, counts)
    columns = lax.top_k(jnp.where(reach > 0, -distances, -jnp.inf), p + 1)[1]
    near, offered = (jnp.take_along_axis(a, columns, axis=1) for a in (distances, reach))
    passed = jnp.cumsum(offered, axis=1)
    taken = jnp.clip(p - (passed - offered), 0, offered)
    beyond = jnp.where(passed > p, near, jnp.inf).min(axis=1, keepdims=True)
    furthest = jnp.where(offered > 0, near, 0).max(axis=1, keepdims=True)
    beyond = jnp.where(jnp.isinf(beyond), 2 * furthest, beyond)  # where no further sample marks the end
    gamma = rows.mean(jnp.sum(taken * (beyond - near), axis=1), counts) / 2
    typical, precision = rows.mean(rows.mean(distances, counts), counts), jnp.finfo(distances.dtype)
    return jnp.maximum(gamma, precision.eps * typical + precision.tiny)  # all may be tied


def _best_similarity(costs: jax.Array, gamma: jax.Array, counts: Counts) -> jax.Array:
    """Each row of −costs / 2γ projected on the simplex: max(level − costs / 2γ, 0) for one level a row.

    Newton's steps on the level (Michelot 1986) only drop entries and end on the exact answer, with no sort.
    """
    reach = _reach(costs, counts)
    costs = jnp.where(reach > 0, costs, jnp.inf)
    heights = (costs - costs.min(axis=1, keepdims=True)) / (2 * gamma)

    def lower(carry: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
        level, _ = carry
        below = heights < level
        shares = jnp.where(below, 1 if counts is None else reach, jnp.zeros_like(level))
        total = jnp.sum(shares * jnp.where(below, heights, 0), axis=1, keepdims=True)
        lowered = (1 + total) / shares.sum(axis=1, keepdims=True)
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
    distances = _pair_distances(problem.x, problem.weights)
    gamma = _gamma(distances, params.neighbours, problem.weights)
    first = factors.start(key, problem)
    similarity = _best_similarity(distances, gamma, problem.weights)
    return State(**vars(first), similarity=similarity, distances=distances, gamma=gamma)


def step(state: State, problem: Problem, params: Params) -> State:
    """One GNMF step on (S + Sᵀ) / 2, and then the best S for the new V."""
    params = cast(params, problem.x.dtype)
    moved = gnmf.step(state, _on_learned_graph(state.similarity, problem), params)
    costs = state.distances + params.alpha / 2 * _pair_distances(moved.indicator, problem.weights)
    similarity = _best_similarity(costs, state.gamma, problem.weights)
    return state.moved_to(moved.centroids, moved.indicator, similarity=similarity)


def objective(state: State, problem: Problem, params: Params) -> jax.Array:
    """GNMF's objective on the learned graph, plus that graph's cost."""
    s = state.similarity
    graph_cost = rows.total(
        _reach(s, problem.weights) * s * (state.distances + state.gamma * s), problem.weights
    )
    return gnmf.objective(state, _on_learned_graph(s, problem), params) + graph_cost
