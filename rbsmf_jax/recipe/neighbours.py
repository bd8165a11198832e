"""Nearest neighbours of points in a view: exact where that is cheap, else by faiss's inverted lists."""

import math
import sys
from typing import Any

import numpy as np
from scipy.spatial import KDTree
from sklearn.neighbors import NearestNeighbors

from rbsmf_jax.recipe.constants import RECIPE

PROBES = 6
TREE_COLUMNS = 4


def is_approximate(points: np.ndarray) -> bool:
    """Whether exact search is too slow. In a few dimensions a k-d tree is fast at any size."""
    return len(points) > RECIPE.exact_search_rows and points.shape[1] > TREE_COLUMNS


def find(points: np.ndarray, queries: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The indices and squared distances of each query's `count` nearest points, nearest first."""
    search = _approximate if is_approximate(points) and len(queries) > 100 else _exact
    return search(points, queries, count)


def find_among(points: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """`find` for the points themselves, leaving each out of its own list."""
    indices, distances = find(points, points, count + 1)
    others = indices != np.arange(len(points))[:, None]
    others[others.all(axis=1), -1] = False
    return indices[others].reshape(-1, count), distances[others].reshape(-1, count)


def _exact(points: np.ndarray, queries: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    if points.shape[1] <= TREE_COLUMNS:
        distances, indices = KDTree(points).query(queries, range(1, count + 1), workers=-1)
    else:
        distances, indices = (
            NearestNeighbors(n_neighbors=count, algorithm="brute").fit(points).kneighbors(queries)
        )
    return indices.astype(np.int32), (distances**2).astype(np.float32)


def _approximate(points: np.ndarray, queries: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    import faiss
    from faiss.contrib.ivf_tools import add_preassigned

    if sys.platform == "darwin":  # faiss and scikit-learn each bring an OpenMP, and two with threads crash
        faiss.omp_set_num_threads(1)
    n, dimension = points.shape
    lists = n // max(128, math.isqrt(n) // 3)
    index: Any = faiss.IndexIVFFlat(faiss.IndexFlatL2(dimension), dimension, lists)
    index.cp.niter, index.cp.min_points_per_centroid, index.nprobe = 5, 1, PROBES
    index.train(points[:: -(-n // (16 * lists))])
    gaps, probes = index.quantizer.search(queries, PROBES)
    homes = probes if queries is points else index.quantizer.assign(points, 1)
    add_preassigned(index, points, np.ascontiguousarray(homes[:, 0]))
    order = np.argsort(probes[:, 0], kind="stable")  # queries that read the same lists run together
    distances = np.empty((len(queries), count), np.float32)
    indices = np.empty((len(queries), count), np.int32)
    distances[order], indices[order] = index.search_preassigned(
        queries[order], count, probes[order], gaps[order]
    )
    short = indices[:, -1] < 0
    if short.any():
        indices[short], distances[short] = _exact(points, queries[short], count)
    return indices, distances
