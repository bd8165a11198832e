"""The two layouts of a symmetric graph. Models reach a graph only through the operations of `Graph`."""

import dataclasses
from typing import Any, Self

import jax
import jax.numpy as jnp

from rbsmf_jax.numerics import xla
from rbsmf_jax.numerics.linalg import matmul
from rbsmf_jax.numerics.rows import total
from rbsmf_jax.pytree import record, static

DENSE_LIMIT = 30_000
"""The most samples in the dense layout. A fit holds about six n×n arrays: 22 GB at this size."""


def check_dense_fits(n: int) -> None:
    """Refuses n×n arrays past the limit, before any is made."""
    if n > DENSE_LIMIT:
        raise ValueError(
            f"the dense layout would need about {24 * n * n / 1e9:,.0f} GB for {n:,} samples "
            f"(its limit is {DENSE_LIMIT:,}); use layout='edges', or the RBSMF estimator"
        )


def cycle(present: Any) -> Any:
    """Each row's neighbour on a cycle through the `present` rows; the others get themselves.

    Some bi-stochastic graph fits any set of edges that includes these, whatever the rows' weights. `present`
    is a JAX or a NumPy array, and so is the result.

    >>> cycle(jnp.array([True, True, False, True])).tolist()
    [3, 0, 2, 1]
    """
    xp = present.__array_namespace__()
    own = xp.arange(len(present), dtype="int32")
    members = own[xp.argsort(~present, stable=True)]
    place = xp.cumsum(present) - 1
    return xp.where(present, members[(place - 1) % present.sum()], own)


@record
class Copies:
    """What a graph needs where each row stands for several equal samples (see `Problem.weights`)."""

    counts: jax.Array
    """w, the copies of each row."""
    reach: jax.Array
    """How many samples each pair joins to one copy of i: w_j, w_i − 1 on a loop, and 0 from padding."""


@record
class Graph:
    """Weights on pairs (i, j). An array shaped like `weights` holds one value for each stored pair.

    With `copies`, the operations are those of the larger graph among all copies, as one copy of each row sees
    them.
    """

    weights: jax.Array
    copies: Copies | None = dataclasses.field(default=None, kw_only=True)

    def with_weights(self, weights: jax.Array) -> Self:
        """The same pairs with other weights."""
        return dataclasses.replace(self, weights=weights)

    def with_copies(self, counts: jax.Array) -> Self:
        """The graph in which row i stands for `counts[i]` samples, which its loop joins to each other."""
        graph, loops = self._with_loops()
        counts = jnp.asarray(counts, self.weights.dtype)
        own, far = graph.ends(counts)
        reach = jnp.where(graph._joins_rows() & (own > 0), far, 0)
        reach = jnp.where(loops, jnp.maximum(own - 1, 0), reach)
        weights = jnp.where(reach > 0, graph.weights, 0)
        return dataclasses.replace(graph, weights=weights, copies=Copies(counts, reach))

    def merged(self) -> Self:
        """The graph with one node for each row, whose weights are totals over the copies of both ends."""
        if self.copies is None:
            return self
        own, _ = self.ends(self.copies.counts)
        return dataclasses.replace(self, weights=own * self._reached(), copies=None)

    @property
    def counts(self) -> jax.Array | None:
        """The copies of each row, or None for one each."""
        return None if self.copies is None else self.copies.counts

    def _reached(self) -> jax.Array:
        """For each pair, the total weight from one copy of i."""
        return self.weights if self.copies is None else self.weights * self.copies.reach

    def _with_loops(self) -> tuple[Self, jax.Array]:
        """The same graph with one stored pair (i, i) for each row, and which pairs those are."""
        raise NotImplementedError

    def _joins_rows(self) -> jax.Array:
        """Whether i ≠ j for each pair."""
        raise NotImplementedError

    def _sum_strips(self, values: jax.Array) -> jax.Array:
        """A total for each sample, from one for each row of `weights`."""
        raise NotImplementedError

    def ends(self, u: jax.Array) -> tuple[jax.Array, jax.Array]:
        """u_i and u_j for each pair, broadcastable against `weights`."""
        raise NotImplementedError

    def off_diagonal(self) -> jax.Array:
        """Whether each pair joins two different samples."""
        return self._joins_rows() if self.copies is None else self.copies.reach > 0

    def row_sums(self) -> jax.Array:
        """W1, the degrees."""
        return self._sum_strips(self._reached().sum(axis=1))

    def positive_totals(self) -> tuple[jax.Array, jax.Array]:
        """The sum and the number of the positive weights of each row."""
        if self.copies is None:
            return jax.tree.map(self._sum_strips, xla.positive_totals(self.weights))
        numbers = jnp.where(self.weights <= 0, 0, self.copies.reach)
        sums = numbers * jnp.maximum(self.weights, 0)
        return jax.tree.map(self._sum_strips, xla.row_sums_of_each(sums, numbers))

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
        """The weights as an n×n array."""
        raise NotImplementedError

    def padded(self, extra: int) -> Self:
        """The graph with `extra` more samples at the end, which have no edges."""
        raise NotImplementedError

    def scaled(self, r: jax.Array) -> Self:
        """The weights r_i · w_ij · r_j."""
        left, right = self.ends(r)
        return self.with_weights(self.weights * (left * right))

    def roughness(self, v: jax.Array) -> jax.Array:
        """Tr(VᵀLV) with L = diag(W1) − W."""
        return total(v * (self.row_sums()[:, None] * v - self.multiply(v)), self.counts)


@record
class Dense(Graph):
    """Every pair, as a symmetric n×n array: O(n²k) a step, and any pair may become an edge."""

    def ends(self, u: jax.Array) -> tuple[jax.Array, jax.Array]:
        return u[:, None], u[None, :]

    def _with_loops(self) -> tuple[Self, jax.Array]:
        return self, ~self._joins_rows()

    def _joins_rows(self) -> jax.Array:
        return ~jnp.eye(len(self.weights), dtype=bool)

    def _sum_strips(self, values: jax.Array) -> jax.Array:
        return values

    def row_maxima(self) -> jax.Array:
        return self.weights.max(axis=1)

    def multiply(self, v: jax.Array) -> jax.Array:
        return matmul(self._reached(), v)

    def pair_products(self, a: jax.Array, b: jax.Array) -> jax.Array:
        products = matmul(a / 2, b.T)
        return products + products.T

    def todense(self) -> jax.Array:
        return self.weights

    def padded(self, extra: int) -> Self:
        return type(self)(jnp.pad(self.weights, (0, extra)))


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
        return xla.take(u, self.owners)[:, None], xla.take(u, self.neighbours)

    def _with_loops(self) -> tuple[Self, jax.Array]:
        """Each strip gets one more slot, and that of strip i becomes the loop of sample i."""
        strips, width = self.weights.shape
        loops = self._sum_strips(jnp.where(self._joins_rows(), 0, self.weights).sum(axis=1))
        others = jnp.where(self._joins_rows(), self.weights, 0)
        weights = jnp.column_stack([others, jnp.pad(loops, (0, strips - self.n))])
        neighbours = jnp.column_stack([self.neighbours, self.owners])
        is_loop = (jnp.arange(strips) < self.n)[:, None] & (jnp.arange(width + 1) == width)
        return dataclasses.replace(self, weights=weights, neighbours=neighbours), is_loop

    def _joins_rows(self) -> jax.Array:
        return self.neighbours != self.owners[:, None]

    def _sum_strips(self, values: jax.Array) -> jax.Array:
        return jnp.asarray(values)[: self.n].at[self.owners[self.n :]].add(values[self.n :])

    def row_maxima(self) -> jax.Array:
        maxima = self.weights.max(axis=1)
        return maxima[: self.n].at[self.owners[self.n :]].max(maxima[self.n :])

    def multiply(self, v: jax.Array) -> jax.Array:
        weights = self._reached()
        own, further = (
            xla.combine_rows(v, weights[part], self.neighbours[part])
            for part in (slice(self.n), slice(self.n, None))
        )
        return own.at[self.owners[self.n :]].add(further)

    def pair_products(self, a: jax.Array, b: jax.Array) -> jax.Array:
        def strip(ends: tuple[jax.Array, jax.Array]) -> jax.Array:
            i, j = ends  # two products, so that both directions of an edge round alike
            return (matmul(xla.take(b, j), xla.take(a, i)) + matmul(xla.take(a, j), xla.take(b, i))) / 2

        return xla.map_in_blocks(strip, (self.owners, self.neighbours))

    def todense(self) -> jax.Array:
        empty = jnp.zeros((self.n, self.n), self.weights.dtype)
        return empty.at[self.owners[:, None], self.neighbours].add(self.weights)

    def joined_to(self, samples: jax.Array) -> jax.Array:
        """n × len(samples): whether each row is one of `samples`, or has a slot for it."""
        slots = (self.neighbours[:, :, None] == samples).any(axis=1) | (self.owners[:, None] == samples)
        return self._sum_strips(slots.astype(jnp.int32)) > 0

    def padded(self, extra: int) -> Self:
        n, width = self.n, self.weights.shape[1]
        new = jnp.arange(n, n + extra, dtype=self.owners.dtype)
        weights = jnp.concatenate(
            [self.weights[:n], jnp.zeros_like(self.weights, shape=(extra, width)), self.weights[n:]]
        )
        neighbours = jnp.concatenate(
            [self.neighbours[:n], jnp.tile(new[:, None], width), self.neighbours[n:]]
        )
        return type(self)(
            weights, neighbours, jnp.concatenate([self.owners[:n], new, self.owners[n:]]), n + extra
        )
