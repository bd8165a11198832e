"""The softly whitened coordinates in which neighbours are found and the factorization runs."""

import dataclasses
from typing import Self

import numpy as np
from scipy import linalg
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import row_norms

from rbsmf_jax.recipe.matrix import Matrix, spaced

LIFT = 3.0
"""A constant column joins each row before it is scaled to unit length, so that length still counts."""


def principal_axes(
    x: Matrix, count: int, lift: float = 0.0, passes: int = 3
) -> tuple[np.ndarray, np.ndarray]:
    """The leading singular values and right vectors of `x`, by subspace iteration (Halko et al. 2011).

    With a `lift`, they are those of x with that constant as a last column and rows of unit length, which is
    never formed. The random start is over rows, so the order of the columns does not matter.
    """
    n, m = x.shape
    weights = 1 / np.sqrt(row_norms(x, squared=True) + lift**2)[:, None] if lift else np.float32(1)
    width = min(count + 10, n, m + 1)
    left = np.random.default_rng(0).standard_normal((n, width), np.float32)
    for _ in range(passes):
        left = _orthonormal(left) * weights
        right = _orthonormal(np.vstack([x.T @ left, lift * left.sum(axis=0)]))
        left = (x @ right[:-1] + lift * right[-1]) * weights
    squares, rotation = _spectrum(left)
    return np.sqrt(squares[:count]), (right @ rotation[:, :count]).astype(np.float32)


def _spectrum(a: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    exact = a.astype(float)
    squares, rotation = linalg.eigh(exact.T @ exact, driver="evd", check_finite=False)
    return squares[::-1].clip(1e-14 * squares[-1] + 1e-30), rotation[:, ::-1]


def _orthonormal(a: np.ndarray) -> np.ndarray:
    squares, rotation = _spectrum(a)
    return (a @ (rotation / np.sqrt(squares))).astype(np.float32)


@dataclasses.dataclass(frozen=True)
class View:
    """Maps scaled rows to points on a sphere, whose inner products are ridge self-expression coefficients."""

    axes: np.ndarray
    """(m + 1)×d; the last row belongs to the constant column."""

    @classmethod
    def fit(cls, x: Matrix, rows: np.ndarray, k: int | None, whiten: bool) -> Self:
        """Keeps 4k + 20 components, and weights component j by 1 / sqrt(s_j² + s_r²).

        That levels the r strongest, which in many dimensions are often brightness or length rather than
        group. r is k, but at most a fifth of the columns that vary: a narrow table has no direction to spare.
        While k is unknown it counts as 10, and only components well above the median one are levelled.
        """
        most = k or 10
        enough = 10_000 if isinstance(x, np.ndarray) else 100_000  # a sparse row says little
        sample = x[rows[spaced(len(rows), enough + 10 * most)]]
        values, axes = principal_axes(sample, min(4 * most + 20, 256), LIFT)
        varying = int(np.count_nonzero(abs(sample).sum(axis=0)))
        rank = int(np.count_nonzero(values > 1e-3 * values[min(1, len(values) - 1)]))
        strong = k or min(most, int(np.count_nonzero(values > 4 * np.median(values))))
        levelled = max(min(strong, -(-varying // 5), rank), 1)
        return cls(axes / np.hypot(values, values[levelled - 1]).astype(np.float32) if whiten else axes)

    def __call__(self, x: Matrix) -> np.ndarray:
        return normalize(x @ self.axes[:-1] + np.float32(LIFT) * self.axes[-1], copy=False)
