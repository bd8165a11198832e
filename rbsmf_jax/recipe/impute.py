"""Missing cells, filled with what the rest of their row predicts."""

import dataclasses
from typing import Self

import numpy as np

from rbsmf_jax.recipe.matrix import Matrix, means, spaced, with_values
from rbsmf_jax.recipe.view import principal_axes


@dataclasses.dataclass(frozen=True)
class Imputer:
    """The conditional mean under probabilistic PCA (Tipping and Bishop 1999), or a sparse column's mean."""

    mean: np.ndarray
    axes: np.ndarray
    """m×d, each shrunk by the share of its variance that is not noise."""

    @classmethod
    def fit(cls, x: Matrix, rows: np.ndarray, missing: bool) -> Self:
        """With nothing `missing`, it can only serve new samples, and a rough fit will do."""
        sample = x[
            rows[spaced(len(rows), (2000 if missing else 300) if isinstance(x, np.ndarray) else 20_000)]
        ]
        (n, m), one = sample.shape, np.zeros(sample.shape[0], int)
        mean = np.nan_to_num(means(sample, one, 1, one == 0)[0]).astype(np.float32)
        imputer = cls(mean, np.zeros((m, 0), np.float32))
        count = min(m - 1, n // 4, 40 if missing else 10)
        if not isinstance(sample, np.ndarray) or count < 1:
            return imputer
        for _ in range(3 if missing else 1):
            centred = imputer(sample) - mean
            values, axes = principal_axes(centred, count, passes=2)
            rest = (np.sum(centred**2) - np.sum(values**2)) / (min(m, n) - count)
            noise = max(rest, 0.02 * np.mean(values**2))
            imputer = cls(mean, axes[:-1] * np.sqrt((1 - noise / values**2).clip(0)).astype(np.float32))
        return imputer

    def __call__(self, x: Matrix) -> Matrix:
        if not isinstance(x, np.ndarray):
            return with_values(x, np.where(np.isnan(x.data), self.mean[x.indices], x.data))
        rows = np.isnan(x.sum(axis=1))
        if not rows.any():
            return x
        gaps = np.isnan(x[rows])
        known = np.where(gaps, 0, x[rows] - self.mean)
        guess = last = np.zeros_like(known)
        for _ in range(15):  # accelerated gradient descent on the Gaussian's energy
            guess, last = gaps * ((known + guess + 0.6 * (guess - last)) @ self.axes @ self.axes.T), guess
        filled = x.copy()
        filled[rows] = known + guess + self.mean
        return filled
