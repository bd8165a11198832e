"""S over every row of the data, duplicates and outliers included."""

import dataclasses
import functools
from typing import Self

import numpy as np
from scipy import sparse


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
        from rbsmf_jax.recipe import projection

        return projection.bistochastic(self.links, np.argsort(self.places, kind="stable").astype(np.int32))
