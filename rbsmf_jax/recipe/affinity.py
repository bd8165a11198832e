"""Neighbour graphs as SciPy matrices, and their passage to and from the edge layout."""

from typing import Any

import numpy as np
from scipy import sparse

from rbsmf_jax.graphs import Edges, cycle, neighbour_weights
from rbsmf_jax.recipe import neighbours
from rbsmf_jax.recipe.constants import RECIPE
from rbsmf_jax.recipe.matrix import with_values
from rbsmf_jax.recipe.padding import SMALL_ROWS
from rbsmf_jax.recipe.shapes import rounded_up
from rbsmf_jax.support.errors import InputError


def affinity(indices: np.ndarray, squares: np.ndarray, count: int) -> sparse.csr_array:
    """Joins each point to the first `count` of its neighbours, which lie at these squared distances.

    The adaptive weights are damped by a Gaussian whose width is the usual distance to them
    (Zelnik-Manor and Perona 2004), which does little in many dimensions and cuts the bridges over a gap in
    few. Mutual neighbours count most.
    """
    if count == squares.shape[1]:
        squares = np.column_stack([squares, 4 * squares[:, -1]])
    indices = indices[:, :count]
    scale = np.sqrt(squares[:, :count].mean(axis=1)) + np.float32(1e-12)
    stretch = squares[:, :count] / (scale[:, None] * scale[indices])
    weights = neighbour_weights(np.sqrt(squares), "adaptive") + np.float32(1e-6)
    weights *= np.exp((stretch.min(axis=1, keepdims=True) - stretch) / 2)
    weights /= weights.sum(axis=1, keepdims=True)
    reverse = neighbours.as_matrix(indices, weights).T.tocsr()
    directed = reverse.T.tocsr()  # transposing twice is the quickest way to sort the indices
    return (directed + reverse) * RECIPE.one_sided_weight + (directed * reverse).sqrt()


def without_weak_edges(graph: sparse.csr_array, count: int) -> sparse.csr_array:
    """They are a third of the work on a graph of `count` neighbours, and matter only along a line."""
    graph.data[graph.data < RECIPE.weak_edge * RECIPE.one_sided_weight / count] = 0
    graph.eliminate_zeros()
    return graph.copy()  # which lets go of their memory


def with_duplicates(graph: sparse.csr_array, counts: np.ndarray) -> sparse.csr_array:
    """The graph in which point i stands for `counts[i]` equal samples.

    Their edges to each other are a loop. Their other edges grow only as far as the neighbours are repeated
    too, since a crowd among single samples would find all its neighbours within itself.
    """
    if counts.max() == 1:
        return graph
    around = (graph @ counts) / graph.sum(axis=1).clip(1e-30)
    sizes = sparse.diags_array(np.sqrt(around.clip(1, counts), dtype=np.float32))
    return sparse.csr_array(sizes @ graph @ sizes + sparse.diags_array(np.float32(counts - 1)))


def checked(graph: Any, n: int) -> sparse.csr_array:
    """A user's graph, made symmetric and cleared of loops."""
    graph = sparse.csr_array(graph.todense() if hasattr(graph, "pair_products") else graph, dtype=float)
    if graph.shape != (n, n):
        raise InputError(f"the graph must be {n}×{n}, a row and a column for each sample, not {graph.shape}")
    if not np.isfinite(graph.data).all() or (graph.data < 0).any():
        raise InputError("the graph's weights must be finite, non-negative similarities")
    graph = sparse.csr_array(sparse.triu(graph + graph.T, 1))
    if not graph.count_nonzero():
        raise InputError("the graph has no edges between different samples")
    return (graph + graph.T) / graph.max()


def normalised(graph: sparse.csr_array) -> sparse.csr_array:
    """D^-½ W D^-½, whose eigenvalues lie in [−1, 1]."""
    gain = graph.sum(axis=1).clip(1e-30) ** -0.5
    weights = graph.data * np.repeat(gain, np.diff(graph.indptr)) * gain[graph.indices]
    return with_values(graph, weights.astype(np.float32))


def transitions(graph: sparse.csr_array) -> sparse.csr_array:
    """D⁻¹W, the chances of a random walk's step."""
    degrees = np.repeat(graph.sum(axis=1).clip(1e-30), np.diff(graph.indptr))
    return with_values(graph, (graph.data / degrees).astype(np.float32))


def to_edges(graph: sparse.csr_array, rows: int | None = None) -> Edges:
    """The edge layout, with a weightless cycle through all samples so that a bi-stochastic graph fits it.

    It is padded to `rows` samples, and its shape is rounded up, so that similar graphs share compiled code.
    """
    n = graph.shape[0]
    pairs = (np.arange(n, dtype=np.int32), cycle(np.ones(n, bool)))
    ring = sparse.csr_array((np.full(n, 1e-30, np.float32), pairs), (n, n))
    graph = graph + (ring + ring.T)
    rows = rows or n
    graph.resize(rows, rows)
    degrees = np.bincount(np.diff(graph.indptr))

    def further_strips(width: int) -> int:
        return int(degrees @ ((np.arange(len(degrees)) - 1).clip(0) // width))

    if rows <= SMALL_ROWS[-1]:  # compiling costs more than idle slots do
        width, further = 12, rounded_up(max(further_strips(12), 2 * rows))
    else:  # a further strip costs its slots, and a scatter worth about eight more
        width = min(range(4, 41, 4), key=lambda width: rows * width + further_strips(width) * (width + 8))
        further = rounded_up(max(further_strips(width), rows // 8), steps=4)
    return Edges.pack(graph.indptr, graph.indices, np.float32(graph.data), width, rows + further)


def from_edges(edges: Edges, n: int | None = None) -> sparse.csr_array:
    """The edges that have weight, among the first n samples, which are all that have any."""
    weights, far_ends = np.asarray(edges.weights), np.asarray(edges.neighbours)
    used = weights > 0
    near_ends = np.repeat(np.asarray(edges.owners), used.sum(axis=1))
    return sparse.csr_array((weights[used], (near_ends, far_ends[used])), (n or edges.n, n or edges.n))
