"""Nearest neighbours of points in the view: exact where that is cheap, else by faiss's inverted lists."""

import math
from typing import Any

import numpy as np
from sklearn.neighbors import NearestNeighbors

from rbsmf_jax.recipe.matrix import spaced

EXACT_LIMIT = 10_000
PROBES = 6


def is_approximate(points: np.ndarray) -> bool:
    """Whether exact search is too slow. In a few dimensions a k-d tree is fast at any size."""
    return len(points) > EXACT_LIMIT and points.shape[1] > 4


def nearest(points: np.ndarray, queries: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The indices and squared distances of each query's `count` nearest points, nearest first."""
    if not is_approximate(points) or len(queries) <= 100:
        return _exact(points, queries, count)
    import faiss
    from faiss.contrib.ivf_tools import add_preassigned

    lists, dimension = len(points) // max(128, math.isqrt(len(points)) // 3), points.shape[1]
    index: Any = faiss.IndexIVFFlat(faiss.IndexFlatL2(dimension), dimension, lists)
    index.cp.niter, index.cp.min_points_per_centroid, index.nprobe = 5, 1, PROBES
    index.train(points[spaced(len(points), 16 * lists)])
    gaps, probes = index.quantizer.search(queries, PROBES)
    homes = probes if queries is points else index.quantizer.assign(points, 1)
    add_preassigned(index, points, np.ascontiguousarray(homes[:, 0]))
    order = np.argsort(probes[:, 0], kind="stable")  # queries that read the same lists run together
    distances, indices = (
        np.empty((len(queries), count), np.float32),
        np.empty((len(queries), count), np.int32),
    )
    distances[order], indices[order] = index.search_preassigned(
        queries[order], count, probes[order], gaps[order]
    )
    short = indices[:, -1] < 0
    if short.any():
        indices[short], distances[short] = _exact(points, queries[short], count)
    return indices, distances


def _exact(points: np.ndarray, queries: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    search = NearestNeighbors(n_neighbors=count, algorithm="kd_tree" if points.shape[1] <= 6 else "brute")
    distances, indices = search.fit(points).kneighbors(queries)
    return indices.astype(np.int32), (distances**2).astype(np.float32)


def nearest_others(points: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """`nearest` among the points themselves, leaving each out of its own list."""
    indices, distances = nearest(points, points, count + 1)
    others = indices != np.arange(len(points))[:, None]
    others[others.all(axis=1), -1] = False
    return indices[others].reshape(-1, count), distances[others].reshape(-1, count)
