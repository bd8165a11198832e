"""The two layouts of a symmetric graph. Models reach a graph only through the operations of `Graph`."""

import dataclasses
import functools
from typing import Any, Self

import jax
import jax.numpy as jnp

from rbsmf_jax.numerics.linalg import matmul, positive_totals
from rbsmf_jax.pytree import record, static

STRIP_BLOCK = 256
"""Strips whose gathered rows fit in the cache together."""

DENSE_LIMIT = 30_000
"""The most samples in the dense layout. A fit holds about six n×n arrays: 22 GB at this size."""


def check_dense_fits(n: int) -> None:
    """Refuses n×n arrays past the limit, before any is made."""
    if n > DENSE_LIMIT:
        raise ValueError(
            f"the dense layout would need about {24 * n * n / 1e9:,.0f} GB for {n:,} samples "
            f"(its limit is {DENSE_LIMIT:,}); use layout='edges', or the RBSMF estimator"
        )


def _take(values: jax.Array, rows: jax.Array) -> jax.Array:
    return jnp.asarray(values).at[rows].get(mode="promise_in_bounds", wrap_negative_indices=False)


@jax.jit
def _weighted_rows(v: jax.Array, weights: jax.Array, rows: jax.Array) -> jax.Array:
    """Σ_s weights[:, s] · v[rows[:, s]]. One gather per slot fuses into a single pass that stores nothing."""
    return functools.reduce(
        jnp.add, (weights[:, s, None] * _take(v, rows[:, s]) for s in range(rows.shape[1]))
    )


@record
class Graph:
    """Weights on pairs (i, j). An array shaped like `weights` holds one value for each stored pair."""

    weights: jax.Array

    def with_weights(self, weights: jax.Array) -> Self:
        """The same pairs with other weights."""
        return dataclasses.replace(self, weights=weights)

    def ends(self, u: jax.Array) -> tuple[jax.Array, jax.Array]:
        """u_i and u_j for each pair, broadcastable against `weights`."""
        raise NotImplementedError

    def off_diagonal(self) -> jax.Array:
        """Whether i ≠ j for each pair."""
        raise NotImplementedError

    def row_sums(self) -> jax.Array:
        """W1, the degrees."""
        raise NotImplementedError

    def positive_totals(self) -> tuple[jax.Array, jax.Array]:
        """The sum and the number of the positive weights of each row."""
        raise NotImplementedError

    def row_maxima(self) -> jax.Array:
        """The largest stored weight of each row."""
        raise NotImplementedError

    def multiply(self, v: jax.Array) -> jax.Array:
        """WV."""
        raise NotImplementedError

    def pair_products(self, a: jax.Array, b: jax.Array) -> jax.Array:
        """(ABᵀ + BAᵀ) / 2 for each pair."""
        raise NotImplementedError

    def todense(self) -> jax.Array:
        """W as an n×n array."""
        raise NotImplementedError

    def scaled(self, r: jax.Array) -> Self:
        """The weights r_i · w_ij · r_j."""
        left, right = self.ends(r)
        return self.with_weights(self.weights * (left * right))

    def roughness(self, v: jax.Array) -> jax.Array:
        """Tr(VᵀLV) with L = diag(W1) − W."""
        return jnp.sum(v * (self.row_sums()[:, None] * v - self.multiply(v)))


@record
class Dense(Graph):
    """Every pair, as a symmetric n×n array: O(n²k) a step, and any pair may become an edge."""

    def ends(self, u: jax.Array) -> tuple[jax.Array, jax.Array]:
        return u[:, None], u[None, :]

    def off_diagonal(self) -> jax.Array:
        return ~jnp.eye(len(self.weights), dtype=bool)

    def row_sums(self) -> jax.Array:
        return self.weights.sum(axis=1)

    def positive_totals(self) -> tuple[jax.Array, jax.Array]:
        return positive_totals(self.weights)

    def row_maxima(self) -> jax.Array:
        return self.weights.max(axis=1)

    def multiply(self, v: jax.Array) -> jax.Array:
        return matmul(self.weights, v)

    def pair_products(self, a: jax.Array, b: jax.Array) -> jax.Array:
        products = matmul(a / 2, b.T)
        return products + products.T

    def todense(self) -> jax.Array:
        return self.weights


@record
class Edges(Graph):
    """Candidate edges only, each stored in both directions: O(nk) a step.

    Edges lie in strips of one width. Strip i belongs to sample i, and a sample with more edges owns further
    strips, so a hub pads nobody else. An unused slot points at its own sample and has weight zero.
    """

    neighbours: jax.Array
    """The far end j of each slot, strips × width."""
    owners: jax.Array
    """The sample i of each strip."""
    n: int = static()

    @classmethod
    def pack(cls, offsets: Any, columns: Any, weights: Any, width: int, strips: int) -> Self:
        """Cuts the rows of a symmetric CSR matrix, given as JAX or NumPy arrays, into enough strips."""
        xp, n = columns.__array_namespace__(), len(offsets) - 1
        further = xp.maximum(xp.diff(offsets) - 1, 0) // width
        ends, extra = xp.cumsum(further), xp.arange(strips - n)
        hubs = xp.minimum(xp.searchsorted(ends, extra, side="right"), n - 1)
        owners = xp.concatenate([xp.arange(n), hubs]).astype("int32")
        first = xp.concatenate([offsets[:-1], offsets[hubs] + width * (extra - (ends - further)[hubs] + 1)])
        slots = first.astype("int32")[:, None] + xp.arange(width, dtype="int32")
        used = slots < offsets[owners + 1][:, None]
        slots = xp.where(used, slots, 0)
        neighbours = xp.where(used, columns[slots], owners[:, None]).astype("int32")
        return cls(xp.where(used, weights[slots], 0), neighbours, owners, n)

    def ends(self, u: jax.Array) -> tuple[jax.Array, jax.Array]:
        return _take(u, self.owners)[:, None], _take(u, self.neighbours)

    def off_diagonal(self) -> jax.Array:
        return self.neighbours != self.owners[:, None]

    def _sum_strips(self, values: jax.Array) -> jax.Array:
        return values[: self.n].at[self.owners[self.n :]].add(values[self.n :])

    def row_sums(self) -> jax.Array:
        return self._sum_strips(self.weights.sum(axis=1))

    def positive_totals(self) -> tuple[jax.Array, jax.Array]:
        return jax.tree.map(self._sum_strips, positive_totals(self.weights))

    def row_maxima(self) -> jax.Array:
        maxima = self.weights.max(axis=1)
        return maxima[: self.n].at[self.owners[self.n :]].max(maxima[self.n :])

    def multiply(self, v: jax.Array) -> jax.Array:
        own, further = (
            _weighted_rows(v, self.weights[part], self.neighbours[part])
            for part in (slice(self.n), slice(self.n, None))
        )
        return own.at[self.owners[self.n :]].add(further)

    def pair_products(self, a: jax.Array, b: jax.Array) -> jax.Array:
        def strip(ends: tuple[jax.Array, jax.Array]) -> jax.Array:
            i, j = ends  # two products, so that both directions of an edge round alike
            return (matmul(_take(b, j), _take(a, i)) + matmul(_take(a, j), _take(b, i))) / 2

        return jax.lax.map(strip, (self.owners, self.neighbours), batch_size=STRIP_BLOCK)

    def todense(self) -> jax.Array:
        empty = jnp.zeros((self.n, self.n), self.weights.dtype)
        return empty.at[self.owners[:, None], self.neighbours].add(self.weights)
