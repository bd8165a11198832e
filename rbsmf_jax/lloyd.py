"""k-means as traceable functions: greedy k-means++ seeding and Lloyd's steps."""

import math

import jax
import jax.numpy as jnp
from jax import lax

from rbsmf_jax.numerics.linalg import cross, matmul, squared_distances


def seed(key: jax.Array, x: jax.Array, k: int) -> jax.Array:
    """k rows of `x`, each the best of a few drawn by squared distance (Arthur and Vassilvitskii 2007)."""
    centred = x - x.mean(axis=0)
    squares = jnp.sum(centred**2, axis=1)

    def add(nearest: jax.Array, draws: jax.Array) -> tuple[jax.Array, jax.Array]:
        mass = jnp.cumsum(jnp.where(jnp.isinf(nearest), 1, nearest))
        rows = jnp.argmax(mass > draws[:, None] * mass[-1], axis=1)
        distances = squares[rows, None] - 2 * matmul(centred[rows], centred.T) + squares
        options = jnp.clip(distances, 0, nearest)
        best = options.sum(axis=1).argmin()
        return options[best], rows[best]

    draws = jax.random.uniform(key, (k, 2 + int(math.log(k))), x.dtype)
    draws = draws.at[0].set(draws[0, 0])  # the first centroid is one uniform draw
    return x[lax.scan(add, jnp.full_like(squares, jnp.inf), draws)[1]]


def assign(x: jax.Array, centroids: jax.Array) -> jax.Array:
    """Each sample's nearest centroid. A centroid that attracts none takes the worst-served sample."""
    origin = centroids.mean(axis=0)
    distances = squared_distances(x - origin, centroids - origin)
    labels = distances.argmin(axis=1).astype(jnp.int32)

    def sizes(labels: jax.Array) -> jax.Array:
        return jax.nn.one_hot(labels, len(centroids), dtype=jnp.float32).sum(axis=0)

    def fill_one(labels: jax.Array) -> jax.Array:
        counts = sizes(labels)
        sample = jnp.where(counts[labels] > 1, distances.min(axis=1), -1).argmax()
        return labels.at[sample].set(counts.argmin().astype(jnp.int32))

    return lax.while_loop(lambda a: (sizes(a).min() == 0) & (len(x) >= len(centroids)), fill_one, labels)


def means(x: jax.Array, labels: jax.Array, k: int) -> jax.Array:
    """The mean of each cluster, k×m."""
    members = jax.nn.one_hot(labels, k, dtype=x.dtype)
    return cross(members, x) / jnp.maximum(members.sum(axis=0), 1)[:, None]


def kmeans(key: jax.Array, x: jax.Array, k: int, max_steps: int = 100) -> jax.Array:
    """The labels of one k-means run; with at least k samples, no cluster is empty.

    >>> labels = kmeans(jax.random.key(0), jnp.array([[0.0], [0.1], [5.0]]), 2)
    >>> bool(labels[0] == labels[1] != labels[2])
    True
    """
    x = lax.stop_gradient(x)
    Carry = tuple[jax.Array, jax.Array, jax.Array, int]

    def improve(carry: Carry) -> Carry:
        centroids, before, _, steps = carry
        labels = assign(x, centroids)
        return means(x, labels, k), labels, (labels != before).any() | (steps == 0), steps + 1

    first = (seed(key, x, k), jnp.zeros(len(x), jnp.int32), jnp.array(True), 0)
    return lax.while_loop(lambda carry: carry[2] & (carry[3] < max_steps), improve, first)[1]
