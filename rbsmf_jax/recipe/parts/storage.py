"""A host matrix as the core's `Cells`: in float32, near 1, and padded with zeros to a shape that recurs."""

import dataclasses
import math
from typing import Any, Self, TypeVar

import jax
import numpy as np
from scipy import sparse

from rbsmf_jax.numerics.cells import AllCells, Cells, NonZeroCells, Strips
from rbsmf_jax.recipe.matrix import Matrix, by_blocks, dense, map_cells, stored
from rbsmf_jax.recipe.shapes import pad, rounded_up

PerColumn = TypeVar("PerColumn")
"""A pytree of vectors that have one entry for each column of X."""

BLOCK_CELLS = 2**20
"""About as many cells as stay in the cache while a block is visited."""

MEASURED_CELLS = 20_000
"""The unit is the median of about this many positive cells."""

WIDEST_RANGE = 1e12
"""No cell is more than this many units, so that sums of squares fit in float32."""


def _rounded(size: int) -> int:
    """At least 64, and finer for large sizes, where idle cells cost more than compiling does."""
    return rounded_up(max(size, 64), steps=2 if size <= 256 else 8)


def padded(a: np.ndarray, *shape: int) -> Any:
    """`a` in float32, with zeros after it."""
    return pad(a.astype(np.float32), *shape)


def extended(vectors: PerColumn, size: int) -> PerColumn:
    """With the last entry repeated for the columns that pad X."""
    return jax.tree.map(lambda vector: np.pad(vector, (0, size - len(vector)), mode="edge"), vectors)


@dataclasses.dataclass(frozen=True)
class Storage:
    """What a fit learns about the data's kind, and then applies to new samples too."""

    unit: float
    """A typical positive value, by which X is divided."""
    mostly_zero: bool

    @classmethod
    def fit(cls, x: Matrix) -> Self:
        values = stored(x)[:, None] if sparse.issparse(x) else x

        def measure(rows: slice) -> tuple:
            cells = values[rows]
            return (
                np.count_nonzero(cells > 0),
                np.count_nonzero(cells != 0),
                np.fmax.reduce(cells, None, initial=0),
            )

        positive, non_zero, peaks = np.array(by_blocks(measure, values) if values.size else [(0, 0, 0)]).T
        if not positive.any():
            return cls(1.0, mostly_zero=True)
        share = min(MEASURED_CELLS / positive.sum(), 1)
        some = values[
            np.random.default_rng(0).choice(len(values), math.ceil(share * len(values)), replace=False)
        ]
        typical = np.median(some[some > 0]) if (some > 0).any() else peaks.max()
        zeros = x.shape[0] * x.shape[1] - non_zero.sum()
        return cls(float(max(typical, peaks.max() / WIDEST_RANGE)), bool(zeros > positive.sum()))

    @property
    def root(self) -> float:
        """The unit of each factor."""
        return self.unit**0.5

    def scaled(self, x: Matrix) -> Matrix:
        """A copy of `x` in units, as the array or the sparse matrix that `cells` would make of it."""
        x = map_cells(lambda values: (values / np.float64(self.unit)).astype(np.float32), x)
        return x if self.mostly_zero else dense(x)

    def stays_sparse(self, x: Matrix) -> bool:
        """Sparse input does if the data is mostly zeros. If not, an array of it takes less memory."""
        return sparse.issparse(x) and self.mostly_zero

    def cells(self, x: Matrix, is_robust: bool) -> Cells:
        """`x`, which stores no zero if it is sparse, on the device.

        A robust misfit fills missing cells at no cost, so it has one compiled program with or without them.
        """
        has_missing = is_robust or bool(np.isnan(stored(x).max(initial=0)))
        if self.stays_sparse(x):
            return self._sparse(x, has_missing)
        return self._dense(dense(x), has_missing)

    def _dense(self, x: np.ndarray, has_missing: bool) -> AllCells:
        n, m = x.shape
        width = _rounded(m) if m < 256 else -(-m // 16) * 16
        block = int(np.clip(2 ** int(np.log2(BLOCK_CELLS / width)), 128, 4096))
        blocks = -(-n // block) if n > 4 * block else 1
        shape = (blocks * block if blocks > 1 else _rounded(n), width)
        values = _aligned_zeros(shape)
        by_blocks(lambda rows: np.divide(x[rows], self.unit, out=values[rows, :m]), x)
        return AllCells(shape, has_missing, self.mostly_zero, jax.device_put(values), blocks, blocks)

    def _sparse(self, x: sparse.csr_array, has_missing: bool) -> NonZeroCells:
        x = self.scaled(x)
        shape = (_rounded(x.shape[0]), _rounded(x.shape[1]))
        sides = _strips(x, shape[0], by_column=False), _strips(x.tocsc(), shape[1], by_column=True)
        return NonZeroCells(shape, has_missing, True, *sides)


def _aligned_zeros(shape: tuple[int, int]) -> np.ndarray:
    """An array that starts on a 64-byte boundary, which JAX takes over on a CPU without a copy."""
    size = shape[0] * shape[1]
    memory = np.zeros(size + 16, np.float32)
    first = -memory.ctypes.data % 64 // 4
    return memory[first : first + size].reshape(shape)


def _strips(x: sparse.csr_array | sparse.csc_array, lines: int, by_column: bool) -> Strips:
    lengths = np.diff(x.indptr)
    width = 32 if x.nnz > 64 * len(lengths) else 8
    counts = -(-lengths // width)
    owners = np.repeat(np.arange(len(lengths), dtype=np.int32), counts)
    strips = _rounded(len(owners))
    used = used_slots(x.indptr, (strips, width))
    values, crossings = np.zeros(used.shape, np.float32), np.zeros(used.shape, np.int32)
    values[used], crossings[used] = x.data, x.indices
    owners = np.pad(owners, (0, strips - len(owners)), constant_values=lines - 1)
    return Strips(jax.device_put(values), by_column, jax.device_put(crossings), jax.device_put(owners), lines)


def used_slots(offsets: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Which slots of strips of this shape hold the cells of lines that start at `offsets`, in their order."""
    strips, width = shape
    lengths = np.diff(offsets)
    runs = np.column_stack([lengths, -lengths % width]).ravel()
    used = np.repeat(np.tile([True, False], len(lengths)), runs)
    return np.pad(used, (0, strips * width - len(used))).reshape(shape)
