"""What the multiplicative models of X ≈ VUᵀ share: their state, start, update rule, stop and labels."""

import dataclasses
from typing import Any, Self

import jax
import jax.numpy as jnp
from jax import lax

from rbsmf_jax import lloyd
from rbsmf_jax.numerics import rows
from rbsmf_jax.numerics.linalg import matmul, root, row_norms
from rbsmf_jax.numerics.rows import Counts
from rbsmf_jax.problem import Problem
from rbsmf_jax.pytree import record

START_OFFSET = 0.2
"""Added to the one-hot start, since a multiplicative update never moves a zero (Ding, Li and Jordan 2010)."""

RESTARTS = 5
"""The k-means runs on V, of which the tightest gives the labels."""


@record
class Factors:
    centroids: jax.Array
    """U ≥ 0, m×k."""
    indicator: jax.Array
    """V ≥ 0, n×k."""
    key: jax.Array
    """For the final k-means."""
    change: jax.Array
    """How far the last step moved U or V, whichever is further, relative to its norm."""
    counts: Counts = dataclasses.field(default=None, kw_only=True)
    """`Problem.weights`, for the stop and the final k-means."""

    def moved_to(self, u: jax.Array, v: jax.Array, **others: Any) -> Self:
        """The next state."""
        change = jnp.maximum(
            _relative_change(u, self.centroids), _relative_change(v, self.indicator, self.counts)
        )
        return dataclasses.replace(self, centroids=u, indicator=v, change=change, **others)

    def misfit(self, x: jax.Array) -> jax.Array:
        """X − VUᵀ."""
        return x - matmul(self.indicator, self.centroids.T)


def _relative_change(new: jax.Array, old: jax.Array, counts: Counts = None) -> jax.Array:
    return root(ratio(rows.total((new - old) ** 2, counts), rows.total(old**2, counts)))


def ratio(gain: jax.Array, cost: jax.Array) -> jax.Array:
    """gain / cost, for a cost that is zero only where the quotient has no effect. No ε sets a unit."""
    return gain / jnp.where(cost == 0, 1, cost)


def unit_centroids(u: jax.Array, v: jax.Array) -> tuple[jax.Array, jax.Array]:
    """The same product VUᵀ, with U's columns of length one."""
    lengths = row_norms(u.T)
    return ratio(u, lengths), v * lengths


def start(key: jax.Array, problem: Problem) -> Factors:
    """Strictly positive factors near a partition. Negative data gives NaN, so the fit ends as not finite."""
    x, counts = problem.x, problem.weights
    first, last = jax.random.split(key)
    members = problem.start_memberships(first)
    u = (lloyd.soft_means(x, members, counts) + 0.01 * rows.mean(x, counts)).T
    u, v = unit_centroids(u, members + START_OFFSET)
    v = jnp.where(rows.mask(x, counts).min() < 0, jnp.nan, rows.mask(v, counts))
    return Factors(u, v, last, jnp.array(jnp.inf, x.dtype), counts=counts)


def update_indicator(
    x: jax.Array,
    u: jax.Array,
    v: jax.Array,
    gain: jax.Array | float = 0,
    cost: jax.Array | float = 0,
    times: int = 1,
) -> jax.Array:
    """V ⊙ (XU + gain) / (VUᵀU + cost), where cost − gain is half the regulariser's gradient."""
    return _multiply(v, matmul(x, u) + gain, matmul(u.T, u), cost, times)


def update_centroids(
    x: jax.Array, u: jax.Array, v: jax.Array, weights: jax.Array | None = None, times: int = 1
) -> jax.Array:
    """U ⊙ XᵀWV / UVᵀWV, with the samples' weights on the diagonal of W."""
    weighted = rows.weigh(v, weights)
    return _multiply(u, matmul(weighted.T, x).T, matmul(weighted.T, v), 0, times)


def _multiply(
    a: jax.Array, gain: jax.Array, gram: jax.Array, cost: jax.Array | float, times: int
) -> jax.Array:
    for _ in range(times):
        a = ratio(a * gain, matmul(a, gram) + cost)
    return a


def residual(state: Factors, problem: Problem, params: Any) -> jax.Array:
    """The last step's relative change in the factors."""
    return state.change


def labels(state: Factors) -> jax.Array:
    """k-means on the rows of V, scaled for unit columns of U so that no column's scale is arbitrary."""
    _, v = unit_centroids(state.centroids, state.indicator)
    k, counts = v.shape[1], state.counts

    def run(key: jax.Array) -> tuple[jax.Array, jax.Array]:
        found = lloyd.kmeans(key, v, k, weights=counts)
        return found, rows.total((v - lloyd.means(v, found, k, counts)[found]) ** 2, counts)

    found, spreads = lax.map(run, jax.random.split(state.key, RESTARTS))
    return found[spreads.argmin()]
