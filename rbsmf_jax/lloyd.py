"""k-means as traceable functions: greedy k-means++ seeding and Lloyd's steps.

With `weights`, each row counts that many times, and a row of weight 0 is padding.
"""

import math

import jax
import jax.numpy as jnp
from jax import lax

from rbsmf_jax.numerics import rows
from rbsmf_jax.numerics.linalg import cross, matmul, squared_distances
from rbsmf_jax.numerics.rows import Counts


def seed(key: jax.Array, x: jax.Array, k: int, weights: Counts = None) -> jax.Array:
    """k rows of `x`, each the best of a few drawn by squared distance (Arthur and Vassilvitskii 2007)."""
    centred = x - rows.mean(x, weights)
    squares = jnp.sum(centred**2, axis=1)

    def add(costs: jax.Array, draws: jax.Array) -> tuple[jax.Array, jax.Array]:
        mass = jnp.cumsum(rows.weigh(jnp.where(jnp.isinf(costs), 1, costs), weights))
        drawn = jnp.argmax(rows.mask(mass, weights, -1) > draws[:, None] * mass[-1], axis=1)
        distances = squares[drawn, None] - 2 * matmul(centred[drawn], centred.T) + squares
        options = jnp.clip(distances, 0, costs)
        best = jax.vmap(rows.total, (0, None))(options, weights).argmin()
        return options[best], drawn[best]

    draws = jax.random.uniform(key, (k, 2 + int(math.log(k))), x.dtype)
    draws = draws.at[0].set(draws[0, 0])  # the first centroid is one uniform draw
    return x[lax.scan(add, jnp.full_like(squares, jnp.inf), draws)[1]]


def assign(x: jax.Array, centroids: jax.Array, weights: Counts = None) -> jax.Array:
    """Each sample's nearest centroid. A centroid that attracts none takes the worst-served row."""
    origin = centroids.mean(axis=0)
    distances = squared_distances(x - origin, centroids - origin)
    labels = distances.argmin(axis=1).astype(jnp.int32)

    def sizes(labels: jax.Array) -> jax.Array:
        return rows.mask(jax.nn.one_hot(labels, len(centroids), dtype=jnp.float32), weights).sum(axis=0)

    def can_fill(labels: jax.Array) -> jax.Array:
        counts = sizes(labels)
        return (counts.min() == 0) & (counts.sum() >= len(centroids))

    def fill_one(labels: jax.Array) -> jax.Array:
        counts = sizes(labels)
        costs = jnp.where(counts[labels] > 1, distances.min(axis=1), -1)
        return labels.at[rows.mask(costs, weights, -1).argmax()].set(counts.argmin().astype(jnp.int32))

    return lax.while_loop(can_fill, fill_one, labels)


def means(x: jax.Array, labels: jax.Array, k: int, weights: Counts = None) -> jax.Array:
    """The mean of each cluster, k×m."""
    return soft_means(x, jax.nn.one_hot(labels, k, dtype=x.dtype), weights)


def soft_means(x: jax.Array, memberships: jax.Array, weights: Counts = None) -> jax.Array:
    """The mean of each cluster, k×m, from each row's share in each."""
    members = rows.weigh(memberships, weights)
    sizes = members.sum(axis=0)
    return cross(members, x) / jnp.where(sizes > 0, sizes, 1)[:, None]


def kmeans(key: jax.Array, x: jax.Array, k: int, max_steps: int = 100, weights: Counts = None) -> jax.Array:
    """The labels of one k-means run; with at least k rows, no cluster is empty.

    >>> labels = kmeans(jax.random.key(0), jnp.array([[0.0], [0.1], [5.0]]), 2)
    >>> bool(labels[0] == labels[1] != labels[2])
    True
    """
    x, weights = lax.stop_gradient((x, weights))
    Carry = tuple[jax.Array, jax.Array, jax.Array, int]

    def improve(carry: Carry) -> Carry:
        centroids, before, _, steps = carry
        labels = assign(x, centroids, weights)
        moved = rows.mask(labels != before, weights).any()
        return means(x, labels, k, weights), labels, moved | (steps == 0), steps + 1

    first = (seed(key, x, k, weights), jnp.zeros(len(x), jnp.int32), jnp.array(True), 0)
    return lax.while_loop(lambda carry: carry[2] & (carry[3] < max_steps), improve, first)[1]
