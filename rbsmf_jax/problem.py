"""What a model is asked to cluster."""

import dataclasses
from typing import Self

import chex
import jax
import jax.numpy as jnp

from rbsmf_jax import lloyd
from rbsmf_jax.graphs import Graph
from rbsmf_jax.numerics import rows
from rbsmf_jax.pytree import record, static


@record
class Memberships:
    """A soft start, through which gradients flow. A bare n×k array would be an embedding."""

    shares: jax.Array
    """n×k and not negative: each sample's share in each cluster, as a softmax gives."""


@record
class Problem:
    """The constants of a fit. The core checks their shapes and dtypes, and takes their values as given."""

    x: jax.Array
    """X, n×m floats with samples in rows. Its dtype is the fit's."""
    k: int = static()
    """The number of clusters."""
    graph: Graph | None = None
    """H, for the models that use a graph."""
    start: jax.Array | Memberships | None = None
    """A cluster from 0 to k − 1 for each sample, with none empty; soft `Memberships`; or an n×d embedding,
    whose rows `init` groups by k-means. Without it, `init` runs k-means on `x`."""
    known: jax.Array | None = None
    """Whether each sample's start is a known label, which RBSMF and RMNMF then keep."""
    image_shape: tuple[int, int] | None = static(None)
    """The height and width of a row, where rows are images."""
    weights: jax.Array | None = None
    """How many equal samples each row stands for: 0, or any number from 1. Without it, one each.

    The fit is that of the problem in which row i of `x`, `start` and `known` is repeated w_i times, with all
    its copies kept together. A state holds each row once, with the values of one copy; so Vᵀ diag(w) V = I.

    - In a graph, h_ij joins each copy of i to each copy of j, and h_ii joins two different copies of i. One
      copy's degree is Σ_j w_j h_ij − h_ii. That is the sum which S holds at 1, so scale H by it: a graph G
      whose entries are totals over the copies becomes h_ij = g_ij / (w_i w_j), h_ii = g_ii / (w_i (w_i − 1)).
    - S may use s_ii wherever w_i > 1, in both layouts and even where H has no loop. So the constraint never
      ties a repeated row to its neighbours; an h_ii near 1 / (w_i − 1) makes S prefer the row's own copies.
    - A row of weight 0 is padding. Its values must be finite; they and its edges have no effect, and its
      label means nothing. In the edge layout, the cycle that makes S feasible must leave it out.

    A graph that has been through `with_copies` is taken as it is. `solve` refuses weights for a model that
    does not set `TAKES_WEIGHTS`.
    """

    def check(self) -> None:
        """Refuses wrong shapes, dtypes and combinations. It runs while tracing, and costs nothing after."""
        chex.assert_rank(self.x, 2, custom_message="Problem.x has a row for each sample")
        chex.assert_type(self.x, float, custom_message="Problem.x must be floats: use x.astype('float32')")
        n = len(self.x)
        chex.assert_scalar_in(int(self.k), 1, n, custom_message="Problem.k is from 1 to the number of rows")
        if isinstance(self.start, Memberships):
            chex.assert_shape(self.start.shares, (n, self.k), custom_message="Memberships are n×k")
        elif self._starts_from_labels:
            chex.assert_shape(self.start, (n,), custom_message="Problem.start has a label for each sample")
            chex.assert_type(self.start, jnp.integer, custom_message="Problem.start's labels are integers")
        elif self.start is not None:
            chex.assert_shape(self.start, (n, None), custom_message="Problem.start has a row for each sample")
            chex.assert_type(self.start, float, custom_message="an embedding in Problem.start is floats")
        if self.known is not None:
            chex.assert_equal(self._starts_from_labels, True, custom_message="known needs labels in start")
            chex.assert_shape(self.known, (n,), custom_message="Problem.known has a flag for each sample")
            chex.assert_type(self.known, bool, custom_message="Problem.known is booleans; labels go in start")
        if self.weights is not None:
            chex.assert_shape(self.weights, (n,), custom_message="Problem.weights has one for each row")

    @property
    def _starts_from_labels(self) -> bool:
        return getattr(self.start, "ndim", None) == 1

    def start_labels(self, key: jax.Array) -> jax.Array:
        """The given start as a partition, or one k-means run."""
        self.check()
        start = self.x if self.start is None else self.start
        if isinstance(start, Memberships):
            return start.shares.argmax(axis=1)
        return start if start.ndim == 1 else lloyd.kmeans(key, start, self.k, weights=self.weights)

    def start_memberships(self, key: jax.Array) -> jax.Array:
        """The start as n×k shares, which are one-hot unless it is soft. Rows that pad are zero."""
        shares = jax.nn.one_hot(self.start_labels(key), self.k, dtype=self.x.dtype)
        if isinstance(self.start, Memberships):
            shares = self.start.shares.astype(self.x.dtype)
        return rows.mask(shares, self.weights)

    def padded(self, n: int) -> Self:
        """The same problem in `n` rows: those that it gains, at the end, have weight 0."""
        extra = n - len(self.x)

        def pad(a: jax.Array) -> jax.Array:
            return jnp.pad(a, [(0, extra)] + [(0, 0)] * (a.ndim - 1))

        weights = jnp.ones(len(self.x), self.x.dtype) if self.weights is None else self.weights
        per_row = jax.tree.map(pad, dataclasses.replace(self, graph=None, weights=weights))
        return dataclasses.replace(per_row, graph=None if self.graph is None else self.graph.padded(extra))

    def require_graph(self) -> Graph:
        """The graph among all the samples that the rows stand for, or an error that says how to give one."""
        self.check()
        if not isinstance(self.graph, Graph):
            raise TypeError("this model needs Problem(..., graph=graphs.knn(x)), or graph=graphs.Dense(w)")
        degrees = jax.eval_shape(Graph.row_sums, self.graph)
        chex.assert_shape(degrees, (len(self.x),), custom_message="Problem.graph has a node for each sample")
        graph = self.graph.with_weights(self.graph.weights.astype(self.x.dtype))
        return graph if self.weights is None or graph.copies else graph.with_copies(self.weights)
