"""S over every row of the data, duplicates and outliers included."""

import dataclasses
import functools
from typing import Self

import jax
import numpy as np
from scipy import sparse

from rbsmf_jax.graphs import Graph
from rbsmf_jax.graphs.bistochastic import polish
from rbsmf_jax.numerics import xla
from rbsmf_jax.recipe import affinity, padding
from rbsmf_jax.support import compiled


@dataclasses.dataclass(frozen=True)
class LearnedGraph:
    links: sparse.csr_array
    """n×n, before the last projection."""
    places: np.ndarray
    """For every row, its own or its nearest distinct sample."""

    @classmethod
    def spread(cls, distinct: sparse.csr_array, places: np.ndarray) -> Self:
        """Deals the links between two distinct samples out over the rows at their places.

        A loop becomes a ring through the rows at its place, so no link count is quadratic.
        """
        order, sizes = np.argsort(places, kind="stable"), np.bincount(places)
        firsts, pairs = np.cumsum(sizes) - sizes, sparse.triu(distinct, format="coo")
        repeats = np.maximum(sizes[pairs.row], sizes[pairs.col])
        i, j, weights = (np.repeat(values, repeats) for values in (pairs.row, pairs.col, pairs.data))
        turns = np.arange(len(i)) - np.repeat(np.cumsum(repeats) - repeats, repeats)
        near = order[firsts[i] + turns % sizes[i]]
        far = order[firsts[j] + np.where(i == j, turns + 1, turns) % sizes[j]]
        weights = weights * np.where(i == j, (sizes[i] - 1) / 2, np.minimum(sizes[i], sizes[j]))
        half = sparse.csr_array((weights, (near, far)), (len(places), len(places)), np.float32)
        return cls(half + half.T, places)

    @functools.cached_property
    def projected(self) -> sparse.csr_array:
        """The nearest bi-stochastic graph. Its cycle runs through the places in order."""
        order = np.argsort(self.places, kind="stable").astype(np.int32)
        n, rows = len(order), padding.rows_for(len(order))
        edges = affinity.to_edges(self.links[order][:, order], rows)
        pairs = affinity.from_edges(_polish(edges, np.arange(rows) < n), n).tocoo()
        return sparse.csr_array((pairs.data, (order[pairs.row], order[pairs.col])), pairs.shape)


@compiled.kept
@xla.quickly_compiled
def _polish(graph: Graph, present: jax.Array) -> Graph:
    return polish(graph.with_copies(present))
