"""The learned links as other tools want a neighbour graph: with lengths, and with no sample left out."""

import numpy as np
from scipy import sparse

from rbsmf_jax.recipe import matrix, neighbours
from rbsmf_jax.recipe.grouping import Coordinates


def of(coordinates: Coordinates, labels: np.ndarray) -> tuple[sparse.csr_array, sparse.csr_array]:
    """The links' weights and their lengths. An outlier or a duplicate has the links of its nearest sample."""
    points = coordinates.points[coordinates.graph.places]
    weights = coordinates.graph.links.copy()
    weights.eliminate_zeros()
    if len(alone := np.flatnonzero(np.diff(weights.indptr) == 0)):
        first, second = neighbours.find(points, points[alone], 2)[0].T
        weights = _joined(weights, alone, np.where(first == alone, second, first), 1.0)
    near, far = weights.tocoo().coords
    if labels.any() and (labels[near] == labels[far]).all():  # scanpy's PAGA would fail
        inside, outside = np.flatnonzero(labels == 0), np.flatnonzero(labels)
        nearest, squares = neighbours.find(points[inside], points[outside], 1)
        closest = squares.argmin(axis=0)
        weights = _joined(weights, outside[closest], inside[nearest[closest, 0]], 1e-6)
        near, far = weights.tocoo().coords
    gaps = (points[near[some]] - points[far[some]] for some in matrix.runs(len(near), 2**16))
    lengths = np.concatenate([np.linalg.norm(gap, axis=1) for gap in gaps])
    return weights, matrix.with_values(weights.copy(), lengths.clip(1e-12))  # a zero would be no link


def _joined(graph: sparse.csr_array, near: np.ndarray, far: np.ndarray, weight: float) -> sparse.csr_array:
    added = sparse.csr_array((np.full(len(near), weight, np.float32), (near, far)), graph.shape)
    return graph + added.maximum(added.T)
