"""Which large cells a robust fit starts without.

A huge cell that is in the start gets a component of its own, and so is never seen to be an outlier. But
counts of genes or words have huge cells that are the signal. Those form a pattern of low rank, and stray
ones do not.
"""

import math

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import randomized_svd

from rbsmf_jax.recipe.matrix import Matrix, with_values

CEILING = 4
"""A cell is large beyond this many times the geometric mean of its column's positive cells."""

PATTERN_RANK = 10
"""Large cells are tested for a pattern of at most this rank."""


def _values(x: Matrix) -> np.ndarray:
    return x.data if sparse.issparse(x) else x


def _like(x: Matrix, values: np.ndarray) -> Matrix:
    return with_values(x, values) if sparse.issparse(x) else values


def _line_means(x: Matrix, values: np.ndarray, counted: np.ndarray, axis: int) -> np.ndarray:
    """For each stored cell, the mean of the `counted` values in its column (axis 0) or its row (axis 1)."""
    sums = _like(x, np.where(counted, values, 0)).sum(axis=axis)
    means = sums / _like(x, counted.astype(values.dtype)).sum(axis=axis).clip(1)
    if not sparse.issparse(x):
        return np.expand_dims(means, axis)
    return means[x.indices] if axis == 0 else np.repeat(means, np.diff(x.indptr))


def _typical(x: Matrix, logs: np.ndarray, counted: np.ndarray, axis: int) -> np.ndarray:
    """`_line_means`, once more without the excess of large cells."""
    ceilings = _line_means(x, logs, counted, axis) + math.log(CEILING)
    return _line_means(x, np.minimum(logs, ceilings), counted, axis)


def filled(x: Matrix) -> Matrix:
    """`x` with its column's mean in each missing cell, which is about 0 if `x` is sparse."""
    missing = np.isnan(_values(x))
    if not missing.any():
        return x
    means = 0 if sparse.issparse(x) else _line_means(x, x, ~missing, axis=0)
    return _like(x, np.where(missing, means, _values(x)))


def tamed(x: Matrix, rank: int) -> Matrix:
    """`x` with its large rows shrunk and its stray large cells cut."""
    positive = _values(x) > 0
    logs = np.log(np.where(positive, _values(x), 1))
    typical = _typical(x, logs, positive, axis=0)
    row_sizes = np.exp(_typical(x, logs - typical, positive, axis=1))
    values = _values(x) / np.maximum(row_sizes / 2, 1)
    usual = np.minimum(values, CEILING * np.exp(typical))
    excess = _patterned(_like(x, np.nan_to_num(values - usual)), min(rank, PATTERN_RANK, min(x.shape) // 2))
    return _like(x, usual + _values(excess))


def _patterned(excess: Matrix, rank: int) -> Matrix:
    """The excess if this rank explains most of it, else zeros. It always explains a few, so those are cut."""
    values = _values(excess)
    large, few = values[values > 0], 3 * rank + 1
    if rank == 0 or len(large) < few:
        return _like(excess, np.zeros_like(values))
    cut = np.partition(large, -few)[-few]
    values = np.minimum(values / cut, 1)
    strengths = randomized_svd(_like(excess, values), rank, n_iter=1, random_state=0)[1]
    unexplained = 1 - np.sum(strengths**2) / np.sum(values**2)
    by_chance = 1 - rank / min(excess.shape)
    return _like(excess, values * (cut if unexplained < by_chance / 3 else 0))
