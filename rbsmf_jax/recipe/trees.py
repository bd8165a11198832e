"""Partitions along a minimum spanning tree, which follow groups of any shape."""

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from rbsmf_jax.recipe import neighbours

_LEAST = 1e-30
"""SciPy reads a length of zero as no edge."""


def spanning_tree(points: np.ndarray, indices: np.ndarray, squares: np.ndarray) -> np.ndarray:
    """The n − 1 edges of the minimum spanning tree of a neighbour graph, shortest first.

    While that graph has several components, each row is also joined to the nearest row of another.
    """
    forest = csgraph.minimum_spanning_tree(neighbours.as_matrix(indices, squares + _LEAST))
    while forest.nnz < len(points) - 1:
        components = csgraph.connected_components(forest, directed=False)[1]
        forest = csgraph.minimum_spanning_tree(forest + _bridges(points, components))
    edges = forest.tocoo()
    return np.column_stack(edges.coords)[np.argsort(edges.data, kind="stable")]


def _bridges(points: np.ndarray, components: np.ndarray) -> sparse.csr_array:
    """Any two components' numbers differ in some bit, so a search across each bit finds the nearest other."""
    bridges = sparse.csr_array((len(points), len(points)))
    for bit in range(int(components.max()).bit_length()):
        ones = (components >> bit) % 2 == 1
        indices, squares = np.zeros((len(points), 1), np.int32), np.zeros((len(points), 1))
        for side in ones, ~ones:
            found, squares[side] = neighbours.find(points[~side], points[side], 1)
            indices[side] = np.flatnonzero(~side)[found]
        bridges = bridges.maximum(neighbours.as_matrix(indices, squares + _LEAST))
    return bridges


def genie(edges: np.ndarray, counts: np.ndarray, k: int, gini: float) -> np.ndarray:
    """Single linkage that must merge a smallest cluster while the sizes' Gini index is over `gini`.

    Gagolewski, Bartoszuk and Cena 2016. `edges` is the spanning tree.
    """
    firsts = _first_clusters(edges, k)
    sizes = np.bincount(firsts, counts)
    ends = firsts[edges[firsts[edges[:, 0]] != firsts[edges[:, 1]]].T]
    labels, total = np.arange(len(sizes)), sizes.sum()
    for clusters in range(len(sizes), k, -1):
        ordered = np.sort(sizes)[-clusters:]
        inequality = ordered @ np.arange(1 - clusters, clusters, 2) / ((clusters - 1) * total)
        allowed = ends[0] != ends[1]
        if inequality > gini:
            allowed &= (sizes[ends[0]] == ordered[0]) | (sizes[ends[1]] == ordered[0])
        kept, merged = ends[:, allowed.argmax()]
        sizes[kept], sizes[merged] = sizes[kept] + sizes[merged], 0
        labels[labels == merged] = ends[ends == merged] = kept
    return np.unique(labels, return_inverse=True)[1][firsts]


def _first_clusters(edges: np.ndarray, k: int) -> np.ndarray:
    """Many rows are first joined along each one's shortest edge, which saves two thirds of the merges."""
    n = len(edges) + 1
    shortest = edges[np.unique(np.unique(edges, return_index=True)[1] // 2)]
    if n - len(shortest) < 100 + 4 * k:
        return np.arange(n)
    pairs = sparse.csr_array((np.ones(len(shortest)), tuple(shortest.T)), (n, n))
    return csgraph.connected_components(pairs, directed=False)[1]
