"""Nearest neighbours of points in a view: exact where that is cheap, else among the points of a few cells."""

import math

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from rbsmf_jax.recipe import matrix, sampling
from rbsmf_jax.recipe.constants import RECIPE
from rbsmf_jax.support import threads

Found = tuple[np.ndarray, np.ndarray]
"""Indices and squared distances: a row for each query, nearest first."""

TREE_COLUMNS = 4
"""In so few dimensions a k-d tree is quick at any size."""
_TAG_BITS = 12
"""The low bits of a squared distance that hold its point's index while the nearest are selected."""


def is_approximate(points: np.ndarray) -> bool:
    """Whether comparing all pairs is too slow."""
    return len(points) > RECIPE.exact_search_rows and points.shape[1] > TREE_COLUMNS


def find(points: np.ndarray, queries: np.ndarray, count: int) -> Found:
    """Each query's `count` nearest points, whatever the other queries are."""
    if points.shape[1] <= TREE_COLUMNS:
        distances, indices = KDTree(points).query(queries, range(1, count + 1), workers=threads.available())
        return indices.astype(np.int32), (distances**2).astype(np.float32)
    if len(points) <= 2**_TAG_BITS:
        return by_products(points, queries, count)
    runs = np.array_split(np.arange(len(points), dtype=np.int32), math.ceil(len(points) / 2**_TAG_BITS))
    found = [by_products(points[run], queries, min(count, len(run))) for run in runs]
    indices = np.hstack([run[indices] for run, (indices, _) in zip(runs, found, strict=True)])
    return _nearest_first(indices, np.hstack([squares for _, squares in found]), count)


def find_among(points: np.ndarray, count: int) -> Found:
    """Each point's `count` nearest others. Among many points on a CPU, a few may be missed."""
    import jax

    from rbsmf_jax.graphs.neighbours import search

    if not is_approximate(points):
        indices, squares = find(points, points, count + 1)
    elif jax.default_backend() == "cpu":
        indices, squares = _by_cells(points, points, count + 1)
    else:
        return jax.device_get(jax.jit(search, static_argnums=1)(points, count, np.ones(len(points), bool)))
    others = indices != np.arange(len(points))[:, None]
    others[others.all(axis=1), -1] = False
    return indices[others].reshape(-1, count), squares[others].reshape(-1, count)


def as_matrix(indices: np.ndarray, values: np.ndarray, columns: int | None = None) -> sparse.csr_array:
    """A row for each query, with a value at each of its neighbours. It is square by default."""
    n, count = indices.shape
    offsets = np.arange(n + 1, dtype=np.int32 if indices.size < 2**31 else int) * count
    return sparse.csr_array((values.ravel(), indices.ravel(), offsets), (n, columns or n))


def by_products(points: np.ndarray, queries: np.ndarray, count: int) -> Found:
    """Matrix products select the nearest, whose distances are then measured without cancellation.

    Floats are ordered as their bits are, and partitioning tagged integers is three times quicker than
    `argpartition`.
    """
    origin, tags = points.mean(axis=0), np.arange(len(points), dtype=np.int32)
    centred = points - origin
    right = np.column_stack([-2 * centred, np.vecdot(centred, centred), np.ones(len(points), np.float32)]).T

    def search_run(rows: slice) -> Found:
        own = queries[rows] - origin
        rough = np.column_stack([own, np.ones(len(own), np.float32), np.vecdot(own, own)]) @ right
        if count == 1:
            indices = rough.argmin(axis=1, keepdims=True).astype(np.int32)
        else:
            tagged = rough.astype(np.float32, copy=False).view(np.int32)
            tagged &= -(2**_TAG_BITS)
            tagged |= tags
            tagged.partition(count - 1, axis=1)
            indices = tagged[:, :count] & (2**_TAG_BITS - 1)
        offsets = points.take(indices, axis=0)
        offsets -= queries[rows, None]
        return _nearest_first(indices, np.einsum("ijk,ijk->ij", offsets, offsets), count)

    found = threads.each(search_run, matrix.runs(len(queries), max(2**18 // len(points), 32)))
    return np.vstack([indices for indices, _ in found]), np.vstack([squares for _, squares in found])


def _nearest_first(indices: np.ndarray, squares: np.ndarray, count: int) -> Found:
    order = np.argsort(squares, axis=1)[:, :count] + np.arange(len(squares))[:, None] * squares.shape[1]
    return indices.take(order), squares.take(order)


def _by_cells(points: np.ndarray, queries: np.ndarray, count: int) -> Found:
    """Each point is listed in the cells of its few nearest centres, and a query searches its own cell's list.

    Many centres are themselves searched by cells.
    """
    n = len(points)
    centres = points[:: max(RECIPE.cell_rows, math.isqrt(n) // 3)]
    drawn = points[sampling.spaced(n, 16 * len(centres))]
    for _ in range(3):  # Lloyd's steps
        homes = np.unique(find(centres, drawn, 1)[0][:, 0], return_inverse=True)[1]
        centres = matrix.means(drawn, homes, homes.max() + 1, np.ones(len(drawn))).astype(np.float32)
    search = _by_cells if len(centres) > 2 * RECIPE.listings * RECIPE.cell_rows else find
    cells = search(centres, points, min(RECIPE.listings, len(centres)))[0]
    homes = cells[:, :1] if queries is points else search(centres, queries, 1)[0]
    indices, squares = np.empty((len(queries), count), np.int32), np.empty((len(queries), count), np.float32)
    most = max(2 * RECIPE.listings * n // len(centres), 4 * count)  # in noise a few cells list most rows

    def search_cell(cell: tuple[np.ndarray, np.ndarray]) -> None:
        members, listed = cell
        if len(listed) < 2 * count:
            listed = np.arange(n)
        for part in np.array_split(members, len(members) // (most // 2) + 1):
            rivals = listed
            if most < len(listed) < n and queries is points:
                rivals = np.union1d(part, listed[sampling.spaced(len(listed), most - len(part))])
            if len(part):
                found, squares[part] = find(points[rivals], queries[part], count)
                indices[part] = rivals[found]

    def rows_of_each(cells: np.ndarray) -> list[np.ndarray]:
        table = as_matrix(cells, np.ones(cells.shape, bool), len(centres)).tocsc()
        return np.split(table.indices, table.indptr[1:-1])

    threads.each(search_cell, list(zip(rows_of_each(homes), rows_of_each(cells), strict=True)))
    return indices, squares
