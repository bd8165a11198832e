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

LARGEST_ROW = 1.5
"""A row is shrunk to at most this many times the typical row."""

PATTERN_RANK, PATTERN_SHARE = 10, 0.5
"""Large cells form a pattern if this rank leaves under this share of what it leaves of scattered ones."""

PEAKS = 12
"""This many cells, and two for each rank, can form a pattern by chance."""

MEDIAN_ROUNDS, ADDED_ONES = 4, 2
"""A line that is mostly zeros gets this many values of 1, so that stray cells cannot be all that it has."""


def _like(x: Matrix, values: np.ndarray) -> Matrix:
    return with_values(x, values) if sparse.issparse(x) else values


def filled(x: Matrix) -> Matrix:
    """`x` with its column's mean in each missing cell, which is about 0 if `x` is sparse."""
    missing = np.isnan(stored(x))
    if not missing.any():
        return x
    means = 0 if sparse.issparse(x) else np.nansum(x, axis=0) / (~missing).sum(axis=0, dtype=x.dtype).clip(1)
    return _like(x, np.where(missing, means, stored(x)))


def tamed(x: Matrix, rank: int) -> Matrix:
    """`x` with large rows shrunk, and what its row and column suggest in place of each stray large cell."""
    observed = np.fmax(stored(x), 0)
    if not observed.any():
        return x
    columns = _typical(x, observed, axis=0)
    rows = _typical(x, observed / columns, axis=1)
    shrinking = np.maximum(rows / LARGEST_ROW, 1)
    values = stored(x) / shrinking
    suggested = rows * columns / shrinking
    large = _large(values / suggested)
    excess = sparse.coo_array((values[large] - suggested[large], _places(x, large)), x.shape)
    values[large] = suggested[large] + _in_pattern(excess, min(rank, PATTERN_RANK, min(x.shape) // 2))
    return _like(x, values)


def _typical(x: Matrix, values: np.ndarray, axis: int) -> np.ndarray:
    """For each stored cell, the smooth median of the positive values in its column (axis 0) or row (axis 1).

    It is that of `misfits.Tally`, for values near 1.
    """

    def sums(cells: np.ndarray) -> np.ndarray:
        return _like(x, cells).sum(axis=axis)

    def at_cells(per_line: np.ndarray) -> np.ndarray:
        if isinstance(x, np.ndarray):
            return np.expand_dims(per_line, axis)
        return per_line[x.indices] if axis == 0 else np.repeat(per_line, np.diff(x.indptr))

    positive = (values > 0).astype(values.dtype)
    ones = ADDED_ONES * (1 - sums(positive) / x.shape[axis])
    typical = np.ones_like(ones)
    for _ in range(MEDIAN_ROUNDS):
        weights = positive / (values + at_cells(typical))
        of_ones = ones / (1 + typical)
        typical = ((sums(weights * values) + of_ones) / (sums(weights) + of_ones)).clip(1e-12)
    return at_cells(typical)


def _large(ratios: np.ndarray) -> np.ndarray:
    deviation = np.abs(np.log(ratios[ratios > 0])).clip(max=math.log(CEILING)).mean()
    return ratios > min(math.exp(DEVIATIONS * deviation), CEILING)


def _places(x: Matrix, chosen: np.ndarray) -> tuple[np.ndarray, ...]:
    """The rows and the columns of some of the stored cells."""
    return chosen.nonzero() if isinstance(x, np.ndarray) else tuple(at[chosen] for at in x.tocoo().coords)


def _in_pattern(excess: sparse.coo_array, rank: int) -> np.ndarray | float:
    """How much of each cell belongs to a pattern: up to twice the pattern's value there.

    The largest few are first cut to the size of the next, since a pattern can be drawn through any few cells.
    """
    peaks = 2 * rank + PEAKS
    if rank == 0 or excess.nnz <= 2 * peaks:
        return 0.0
    cut = excess.data.clip(max=np.sort(excess.data)[-peaks - 1])

    def low_rank(rows: np.ndarray, columns: np.ndarray) -> tuple[np.ndarray, float]:
        """The best fit of the cells if they lay there, and the share of their squares that it leaves."""
        matrix = sparse.csr_array((cut / cut.max(), (rows, columns)), excess.shape)
        left, strengths, right = randomized_svd(matrix, rank, n_iter=1, random_state=0)
        fitted = sum(strengths[k] * left[rows, k] * right[k, columns] for k in range(rank))
        return cut.max() * fitted, 1 - np.sum(strengths**2) / np.sum(matrix.data**2)

    rng = np.random.default_rng(0)
    pattern, left_over = low_rank(*excess.coords)
    _, by_chance = low_rank(*(rng.integers(size, size=excess.nnz) for size in excess.shape))
    return np.clip(2 * pattern, 0, cut) if left_over < PATTERN_SHARE * by_chance else 0.0
