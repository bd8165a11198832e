"""Row operations that treat a dense array and a CSR array alike."""

import functools
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import row_norms

from rbsmf_jax.support import threads

Matrix: TypeAlias = np.ndarray | sparse.csr_array


def runs(count: int, size: int) -> list[slice]:
    """`count` rows, `size` at a time."""
    return [slice(first, min(first + size, count)) for first in range(0, max(count, 1), size)]


def by_blocks(work: Callable[[slice], Any], x: Matrix, least_cells: int = 0) -> list[Any]:
    """`work` on each run of rows that fits in the cache, on all cores. Sparse runs are longer."""
    cells = max(2**17 if isinstance(x, np.ndarray) else 2**20, least_cells)
    return threads.each(work, runs(x.shape[0], max(cells * x.shape[0] // max(x.size, 1), 1)))


def map_rows(work: Callable[[Matrix], np.ndarray], x: Matrix) -> np.ndarray:
    """`work(x)`, for work that treats each row alone, with no temporary as large as `x`."""
    if x.size <= 2**18:
        return work(x)
    first = work(x[:1])
    whole = np.empty((x.shape[0], *first.shape[1:]), first.dtype)

    def fill(rows: slice) -> None:
        whole[rows] = work(row_run(x, rows))

    by_blocks(fill, x)
    return whole


def multiplier(x: sparse.csr_array, transposed: bool = False) -> Callable[[np.ndarray], np.ndarray]:
    """`x @ v` or `x.T @ v` as a function of v, on several cores if x is large."""
    if x.nnz < 2**19:
        return (x.T if transposed else x).__matmul__
    slices = runs(x.shape[0], -(-x.shape[0] // 4))  # not by the cores, or sums would depend on their number
    parts = [(rows, row_run(x, rows)) for rows in slices]
    if transposed:
        return lambda v: np.sum(threads.each(lambda part: part[1].T @ v[part[0]], parts), axis=0)
    return lambda v: np.concatenate(threads.each(lambda part: part[1] @ v, parts))


def row_run(x: Matrix, rows: slice) -> Matrix:
    """`x[rows]`, with no copy."""
    if isinstance(x, np.ndarray):
        return x[rows]
    offsets = x.indptr[rows.start : rows.stop + 1]
    cells = slice(offsets[0], offsets[-1])
    return sparse.csr_array(
        (x.data[cells], x.indices[cells], offsets - offsets[0]), (len(offsets) - 1, x.shape[1])
    )


def softmax(scores: np.ndarray) -> np.ndarray:
    """Of each row. NumPy reduces short rows slowly, so the work is done on the transpose."""
    odds = scores.T.copy()
    odds -= odds.max(axis=0)
    np.exp(odds, out=odds)
    odds /= odds.sum(axis=0)
    return odds.T.copy()


def distances(x: Matrix, centres: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """From each row to the centre of its label, leaving out missing cells."""
    if not isinstance(x, np.ndarray):
        facing = centres[np.repeat(labels, np.diff(x.indptr)), x.indices].astype(float)
        changes = with_values(x, x.data * (x.data - 2 * facing)).sum(axis=1)
        return np.sqrt((changes + row_norms(centres.astype(float), squared=True)[labels]).clip(0))

    def measure(rows: slice) -> np.ndarray:
        offsets = x[rows] - centres[labels[rows]]
        if not np.isnan(lengths := np.vecdot(offsets, offsets)).any():
            return lengths
        return np.nansum(offsets**2, axis=1) / np.mean(offsets == offsets, axis=1).clip(1e-9)

    return np.sqrt(np.concatenate(by_blocks(measure, x)), dtype=float)


def means(x: Matrix, labels: np.ndarray, k: int, weights: np.ndarray) -> np.ndarray:
    """The weighted mean of each cluster's observed cells, k×m, summed in float64; NaN where it has none."""
    weights = weights.astype(float)
    labels = np.where(weights > 0, labels, 0)

    def total(cells: Matrix) -> np.ndarray:
        def of_run(rows: slice) -> np.ndarray:
            used = np.flatnonzero(weights[rows])
            offsets = np.append(0, np.cumsum(weights[rows] > 0))
            members = sparse.csc_array(
                (weights[rows][used], labels[rows][used], offsets), (k, len(offsets) - 1)
            )
            return dense(members @ row_run(cells, rows))

        return functools.reduce(np.add, by_blocks(of_run, cells, least_cells=max(2**19, 16 * k * x.shape[1])))

    sums, counts = total(x), np.bincount(labels, weights, k)[:, None]
    if np.isnan(sums).any():
        sums = total(map_cells(np.nan_to_num, x))
        counts = counts - total(map_cells(np.isnan, x))
    return sums / np.where(counts > 1e-9, counts, np.nan)


def misfits(points: np.ndarray, counts: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, float]:
    """Each point's distance from its cluster's mean, and their median, which is never zero."""
    centres = np.nan_to_num(means(points, labels, labels.max() + 1, counts)).astype(points.dtype)
    lengths = distances(points, centres, labels)
    return lengths, max(float(np.median(lengths)), 1e-3 * float(np.abs(centres).max()), 1e-30)


def column_means(x: Matrix) -> np.ndarray:
    """The mean of each column's observed cells, or 0."""
    if isinstance(x, np.ndarray):
        sums = x.sum(axis=0, dtype=float)
    else:
        sums = np.bincount(x.indices, x.data, x.shape[1])
    if not np.isnan(sums).any():
        return sums / x.shape[0]
    return np.nan_to_num(means(x, np.zeros(x.shape[0], int), 1, np.ones(x.shape[0]))[0])


def stored(x: Matrix) -> np.ndarray:
    """The cells that may differ from zero."""
    return x if isinstance(x, np.ndarray) else x.data


def map_cells(work: Callable[[np.ndarray], np.ndarray], x: Matrix) -> Matrix:
    """`work` on each cell, for work that leaves a zero alone."""
    return work(x) if isinstance(x, np.ndarray) else with_values(x, work(x.data))


def scale_columns(x: Matrix, weights: np.ndarray) -> Matrix:
    return x * weights if isinstance(x, np.ndarray) else with_values(x, x.data * weights[x.indices])


def lifted_unit_rows(x: Matrix, lift: float) -> Matrix:
    """`x` with a last column of `lift`, and then rows of length 1."""
    gains = 1 / np.sqrt(row_norms(x, squared=True) + np.float32(lift) ** 2)[:, None]
    if isinstance(x, np.ndarray):
        return np.hstack([x * gains, lift * gains])
    scaled = with_values(x, x.data * np.repeat(gains, np.diff(x.indptr)))
    return sparse.hstack([scaled, sparse.csr_array(lift * gains)], "csr")


def with_values(x: sparse.csr_array, values: np.ndarray) -> sparse.csr_array:
    """The same stored cells with other values."""
    return sparse.csr_array((values, x.indices, x.indptr), x.shape)


def dense(x: Matrix) -> np.ndarray:
    return x if isinstance(x, np.ndarray) else x.toarray()
