"""Row operations that treat a dense array and a CSR array alike."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse
from sklearn.utils import gen_batches
from sklearn.utils.extmath import row_norms

Matrix: TypeAlias = np.ndarray | sparse.csr_array


def by_blocks(work: Callable[[slice], Any], x: np.ndarray) -> list[Any]:
    """`work` on each run of rows that fits in the cache, on all cores."""
    runs = list(gen_batches(len(x), max(2**17 // x.shape[1], 1)))
    if len(runs) < 16:
        return list(map(work, runs))
    with ThreadPoolExecutor(min(os.cpu_count() or 1, 8)) as pool:
        return list(pool.map(work, runs))


def map_rows(work: Callable[[Matrix], np.ndarray], x: Matrix) -> np.ndarray:
    """`work(x)`, for work that treats each row alone, with no temporary as large as a dense `x`."""
    if isinstance(x, np.ndarray) and len(x):
        return np.concatenate(by_blocks(lambda rows: work(x[rows]), x))
    return work(x)


def draw(counts: np.ndarray, most: int) -> np.ndarray:
    """At most `most` evenly spaced samples, as indices of rows. Row i stands for `counts[i]` samples."""
    ends = np.cumsum(counts)
    size = min(most, int(ends[-1]))
    return np.searchsorted(ends, np.arange(size) * int(ends[-1]) // size, "right")


def representatives(counts: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    """At most `most` different rows, and how many samples each stands for."""
    if len(counts) <= most:
        return np.arange(len(counts)), counts
    return np.unique(draw(counts, most), return_counts=True)


def distances(x: Matrix, centres: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """From each row to the centre of its label, leaving out missing cells."""
    if not isinstance(x, np.ndarray):
        inner = (x @ centres.T.astype(float))[np.arange(len(labels)), labels]
        squares = row_norms(x.astype(float), squared=True) - 2 * inner + np.sum(centres**2, axis=1)[labels]
        return np.sqrt(squares.clip(0))

    def measure(rows: slice) -> np.ndarray:
        offsets = x[rows] - centres[labels[rows]]
        if not np.isnan(lengths := np.vecdot(offsets, offsets)).any():
            return lengths
        return np.nansum(offsets**2, axis=1) / np.mean(offsets == offsets, axis=1).clip(1e-9)

    return np.sqrt(np.concatenate(by_blocks(measure, x)), dtype=float)


def means(x: Matrix, labels: np.ndarray, k: int, weights: np.ndarray) -> np.ndarray:
    """The weighted mean of each cluster's observed cells, k×m, summed in float64; NaN where it has none."""
    used = np.flatnonzero(weights)
    members = sparse.csc_array((weights[used].astype(float), (labels[used], used)), (k, len(labels)))

    def total(cells: Matrix) -> np.ndarray:
        if not isinstance(cells, np.ndarray):
            return (members @ cells).toarray()
        return np.sum([members[:, rows] @ cells[rows] for rows in gen_batches(len(cells), 2**14)], axis=0)

    sums, counts = total(x), members.sum(axis=1)[:, None]
    if np.isnan(sums).any():
        sums = total(map_cells(np.nan_to_num, x))
        counts = counts - total(map_cells(np.isnan, x))
    return sums / np.where(counts > 1e-9, counts, np.nan)


def column_means(x: Matrix) -> np.ndarray:
    """The mean of each column's observed cells, or 0."""
    return np.nan_to_num(means(x, np.zeros(x.shape[0], int), 1, np.ones(x.shape[0]))[0])


def stored(x: Matrix) -> np.ndarray:
    """The cells that may differ from zero."""
    return x if isinstance(x, np.ndarray) else x.data


def map_cells(work: Callable[[np.ndarray], np.ndarray], x: Matrix) -> Matrix:
    """`work` on each cell, for work that leaves a zero alone."""
    return work(x) if isinstance(x, np.ndarray) else with_values(x, work(x.data))


def with_values(x: sparse.csr_array, values: np.ndarray) -> sparse.csr_array:
    """The same stored cells with other values."""
    return sparse.csr_array((values, x.indices, x.indptr), x.shape)


def fingerprints(x: Matrix) -> np.ndarray:
    """A 64-bit hash of each row's values: equal rows agree, and others differ but for a 1 in 10¹² chance."""
    salt = np.random.PCG64(0).random_raw(x.shape[1]) | np.uint64(1)

    def bits(cells: np.ndarray) -> np.ndarray:
        words = np.add(cells, 0.0, dtype=float).view(np.uint64)  # −0 becomes 0
        return words ^ (words >> np.uint64(32))

    if isinstance(x, np.ndarray):
        return map_rows(lambda rows: np.einsum("ij,j->i", bits(rows), salt), x)
    return map_cells(bits, x) @ salt


def rounded_up(size: int, steps: int = 1) -> int:
    """The next of `steps` sizes between one power of two and the next, so that compiled code is shared.

    >>> rounded_up(300), rounded_up(300, steps=8)
    (512, 320)
    """
    step = max(2 ** int(size - 1).bit_length() // (2 * steps), 1)
    return -(-size // step) * step


def pad(a: np.ndarray, *shape: int) -> Any:
    """`a` with zeros after its entries, up to `shape`."""
    return np.pad(a, [(0, size - own) for size, own in zip(shape, a.shape, strict=True)])
