"""Which large cells a robust fit starts without.

A huge cell that is in the start gets a component of its own, and so is never seen to be an outlier. But
counts of genes or words have huge cells that are the signal. Those form a pattern of low rank, and stray
ones do not.
"""

import math

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import randomized_svd

from rbsmf_jax.recipe.matrix import Matrix, stored, with_values

CEILING, DEVIATIONS = 4, 2
"""A cell is large at this many times what its row and column suggest, or sooner if it is that many mean
deviations above it, in logarithms."""

LARGEST_ROW = 2
"""A row is shrunk to at most this many times the typical row."""

PATTERN_RANK = 10
"""Large cells are tested for a pattern of at most this rank."""


def _like(x: Matrix, values: np.ndarray) -> Matrix:
    return with_values(x, values) if sparse.issparse(x) else values


def _line_means(x: Matrix, values: np.ndarray, counted: np.ndarray, axis: int) -> np.ndarray:
    """For each stored cell, the mean of the `counted` values in its column (axis 0) or its row (axis 1)."""
    sums = _like(x, np.where(counted, values, 0)).sum(axis=axis)
    means = sums / _like(x, counted.astype(values.dtype)).sum(axis=axis).clip(1)
    if isinstance(x, np.ndarray):
        return np.expand_dims(means, axis)
    return means[x.indices] if axis == 0 else np.repeat(means, np.diff(x.indptr))


def _typical(x: Matrix, logs: np.ndarray, counted: np.ndarray, axis: int) -> np.ndarray:
    """`_line_means`, once more without the excess of large cells."""
    ceilings = _line_means(x, logs, counted, axis) + math.log(CEILING)
    return _line_means(x, np.minimum(logs, ceilings), counted, axis)


def filled(x: Matrix) -> Matrix:
    """`x` with its column's mean in each missing cell, which is about 0 if `x` is sparse."""
    missing = np.isnan(stored(x))
    if not missing.any():
        return x
    means = 0 if sparse.issparse(x) else _line_means(x, x, ~missing, axis=0)
    return _like(x, np.where(missing, means, stored(x)))


def tamed(x: Matrix, rank: int) -> Matrix:
    """`x` with large rows shrunk, and what its row and column suggest in place of each stray large cell."""
    positive = stored(x) > 0
    logs = np.log(np.where(positive, stored(x), 1))
    column_logs = _typical(x, logs, positive, axis=0)
    row_logs = _typical(x, logs - column_logs, positive, axis=1)
    deviation = np.abs(logs - column_logs - row_logs).sum(where=positive) / max(positive.sum(), 1)
    shrinking = np.maximum(np.exp(row_logs) / LARGEST_ROW, 1)
    values = stored(x) / shrinking
    suggested = np.exp(column_logs + row_logs) / shrinking
    ceilings = suggested * math.exp(min(math.log(CEILING), DEVIATIONS * float(deviation)))
    rank = min(rank, PATTERN_RANK, min(x.shape) // 2)
    excess = _without_peaks(np.fmax(values - ceilings, 0), 3 * rank)
    if _has_pattern(_like(x, excess), rank):
        return _like(x, np.minimum(values, ceilings + excess))
    return _like(x, np.where(values > ceilings, suggested, values))


def _without_peaks(excess: np.ndarray, count: int) -> np.ndarray:
    """The largest few cut to the size of the next, since a pattern can be drawn through any few cells."""
    large = np.append(excess[excess > 0], np.zeros(count + 1, excess.dtype))
    return np.minimum(excess, np.partition(large, -count - 1)[-count - 1])


def _has_pattern(excess: Matrix, rank: int) -> bool:
    """Whether this rank leaves under a third of what it would leave of noise."""
    if rank == 0 or not stored(excess).any():
        return False
    excess = excess / stored(excess).max()
    strengths = randomized_svd(excess, rank, n_iter=1, random_state=0)[1]
    unexplained = 1 - np.sum(strengths**2) / np.sum(stored(excess) ** 2)
    return unexplained < (1 - rank / min(excess.shape)) / 3
