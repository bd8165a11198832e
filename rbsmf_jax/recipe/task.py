"""What a user asks of a fit."""

import dataclasses
from collections.abc import Callable

import numpy as np
from scipy import sparse

from rbsmf_jax.recipe.constants import RECIPE
from rbsmf_jax.recipe.matrix import Matrix
from rbsmf_jax.recipe.partial_labels import PartialLabels
from rbsmf_jax.recipe.prepared import Rows
from rbsmf_jax.support import memory
from rbsmf_jax.support.errors import InputError


@dataclasses.dataclass(frozen=True)
class Task:
    """The estimator's parameters and data, encoded."""

    x: Matrix
    levels: list[list[str]]
    """The encoder's."""
    missing: int
    partial: PartialLabels
    k: int | None = None
    graph: sparse.csr_array | None = None
    each_column: bool = True
    neighbours: int | None = None
    resamples: int = 0
    seed: int = 0
    progress: Callable[[str], None] = lambda stage: None

    @property
    def least(self) -> int:
        """The fewest clusters that the fit may have."""
        return self.k or max(len(self.partial.names), 1)

    def rows(self, every_row: bool = False) -> Rows:
        """The prepared rows, once it is clear that there are enough and that they fit in memory."""
        n, m = self.x.shape
        self._require(n, "sample")
        axes = min(3 * (self.least + RECIPE.spare_axes), RECIPE.most_axes)
        cells = self.x.size + 4 * m * min(axes, n)
        size = 12 * cells + n * (
            80 * (self.neighbours or RECIPE.neighbours) + 60 * self.least + 32 * min(axes, m + 1)
        )
        memory.require(size, "Clustering this data", "Use fewer samples, features or clusters", share=0.9)
        tags = np.arange(n) if every_row or self.graph is not None else self.partial.codes
        rows = Rows.prepare(self.x, self.levels, self.missing > 0, self.each_column, max(self.least, 2), tags)
        self._require(rows.variety, "distinct row")
        return rows

    def _require(self, count: int, what: str) -> None:
        if count < max(self.least, 2):
            have = f"{count} {what}" if count == 1 else f"{count} {what}s"
            need = f"{self.least} clusters need" if self.least > 1 else "clustering needs"
            raise InputError(f"the data has only {have}; {need} at least {max(self.least, 2)}")
        if self.neighbours is not None and self.neighbours >= count:
            raise InputError(f"n_neighbors={self.neighbours} is too many for {count} {what}s")
