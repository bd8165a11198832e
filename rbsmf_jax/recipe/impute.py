"""Missing cells, filled with what the rest of their row predicts."""

import dataclasses
from typing import Self

import numpy as np

from rbsmf_jax.recipe.axes import principal_axes
from rbsmf_jax.recipe.constants import RECIPE
from rbsmf_jax.recipe.matrix import Matrix, column_means, map_rows, with_values
from rbsmf_jax.recipe.scale import Scaler, limits


@dataclasses.dataclass(frozen=True)
class Imputer:
    """The conditional mean under probabilistic PCA (Tipping and Bishop 1999), or a sparse column's mean."""

    scaler: Scaler
    mean: np.ndarray
    """In scaled units, as `axes` is."""
    axes: np.ndarray
    """m×d, each shrunk by the share of its variance that is not noise."""
    steps: int = 15
    momentum: float = 0.6
    """Of the accelerated gradient descent on the Gaussian's energy."""

    @classmethod
    def fit(cls, x: Matrix, scaler: Scaler, missing: bool) -> Self:
        """With nothing `missing`, it can only serve new samples, and a rough fit will do."""
        scaled = scaler(x if missing else x[:: x.shape[0] // RECIPE.rough_rows + 1])
        n, m = scaled.shape
        mean = column_means(scaled).astype(np.float32)
        imputer = cls(scaler, mean, np.zeros((m, 0), np.float32))
        count = min(m - 1, n // 4, RECIPE.filling_axes if missing else 10)
        if not isinstance(scaled, np.ndarray) or count < 1:
            return imputer
        for _ in range(3 if missing else 1):
            filled = imputer._fill_scaled(scaled)
            values, axes = principal_axes(filled, -mean, count, passes=2)
            axes[limits(scaled)[1] == 0] = 0  # or rounding would fill a constant column with noise
            rest = (np.sum((filled - mean) ** 2) - np.sum(values**2)) / (min(m, n) - len(values))
            noise = max(rest, RECIPE.least_variance * np.mean(values**2))
            imputer = cls(scaler, mean, axes * np.sqrt((1 - noise / values**2).clip(0)).astype(np.float32))
        return imputer

    def __call__(self, x: Matrix) -> Matrix:
        """A copy of `x` with no missing cell, in its own units."""
        if isinstance(x, np.ndarray):
            return map_rows(self._fill, x)
        if self.axes.size:  # it was fitted on dense rows
            return self(x.toarray())
        usual = self.scaler.invert(self.mean, np.arange(len(self.mean)))
        return with_values(x, np.where(np.isnan(x.data), usual[x.indices], x.data))

    def _fill(self, x: np.ndarray) -> np.ndarray:
        gaps, filled = np.isnan(x), x.copy()
        filled[gaps] = self.scaler.invert(self._fill_scaled(self.scaler(x))[gaps], gaps.nonzero()[1])
        return filled

    def _fill_scaled(self, scaled: np.ndarray) -> np.ndarray:
        gaps = np.isnan(scaled)
        if not gaps.any():
            return scaled
        observed = np.where(gaps, 0, scaled - self.mean)
        guess = last = np.zeros_like(observed)
        for _ in range(self.steps):
            ahead = observed + guess + self.momentum * (guess - last)
            guess, last = gaps * (ahead @ self.axes @ self.axes.T), guess
        return observed + guess + self.mean
