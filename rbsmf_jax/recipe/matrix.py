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


def spaced(n: int, most: int) -> slice:
    """At most `most` of n rows, evenly spaced."""
    return slice(None, None, -(-n // max(most, 1)))


def representatives(counts: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    """Evenly spaced rows, about `most` if none has twins, and their weights. Row i stands for `counts[i]`."""
    if len(counts) <= most:
        return np.arange(len(counts)), counts
    ends = np.cumsum(counts)
    return np.unique(
        np.searchsorted(ends, np.arange(0, ends[-1], -(-len(counts) // most)), "right"), return_counts=True
    )


def scattered(n: int, most: int) -> np.ndarray | slice:
    """At most `most` of n rows, for an input whose order may have a period."""
    return slice(None) if n <= most else np.sort(np.random.default_rng(0).choice(n, most, replace=False))


def take(x: Matrix, rows: np.ndarray) -> Matrix:
    """The rows that a mask selects, with no copy if that is all of them."""
    return x if rows.all() else x[rows]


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


def means(x: Matrix, labels: np.ndarray, k: int, rows: np.ndarray) -> np.ndarray:
    """The mean of each cluster's observed cells among `rows`, k×m; NaN where it has none."""
    offsets = np.append(0, np.cumsum(rows))
    members = sparse.csc_array((np.ones(offsets[-1], x.dtype), labels[rows], offsets), (k, len(labels)))
    sums, counts = members @ x, np.bincount(labels[rows], minlength=k)[:, None]
    sums = sums if isinstance(sums, np.ndarray) else sums.toarray()
    if np.isnan(sums).any():
        if isinstance(x, np.ndarray):
            sums, counts = members @ np.nan_to_num(x), counts - members @ np.isnan(x)
        else:
            sums = (members @ with_values(x, np.nan_to_num(x.data))).toarray()
            counts = counts - (members @ with_values(x, np.isnan(x.data))).toarray()
    return sums / np.where(counts > 0, counts, np.nan)


def misfits(x: np.ndarray, labels: np.ndarray, k: int) -> np.ndarray:
    """From each row to the mean of its cluster."""
    return distances(x, np.nan_to_num(means(x, labels, k, labels >= 0)), labels)


def stored(x: Matrix) -> np.ndarray:
    """The cells that may differ from zero, in two dimensions."""
    return x if isinstance(x, np.ndarray) else x.data[:, None]


def observed_share(x: Matrix) -> np.ndarray:
    """The share of each row's cells that are not missing."""
    gaps = np.isnan(x) if isinstance(x, np.ndarray) else with_values(x, np.isnan(x.data))
    return 1 - gaps.sum(axis=1) / x.shape[1]


def with_values(x: sparse.csr_array, values: np.ndarray) -> sparse.csr_array:
    """The same stored cells with other values."""
    return sparse.csr_array((values, x.indices, x.indptr), x.shape)


def fingerprints(x: Matrix) -> np.ndarray:
    """A 64-bit hash of each float32 row: equal rows agree, and others differ but for a 1 in 10¹² chance."""
    salt = np.random.PCG64(0).random_raw(x.shape[1]) | np.uint64(1)
    if isinstance(x, np.ndarray):
        bits = x.view(np.uint32)
        return np.concatenate(by_blocks(lambda rows: np.einsum("ij,j->i", bits[rows], salt), bits))
    return with_values(x, x.data.view(np.uint32).astype(np.uint64)) @ salt
