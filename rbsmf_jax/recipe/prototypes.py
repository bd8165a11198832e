"""Prototypes: averages of a few close rows of one cluster, which stand in for the rows themselves."""

import dataclasses
from collections.abc import Iterator
from typing import Self

import numpy as np
from scipy import sparse

from rbsmf_jax.recipe import neighbours
from rbsmf_jax.recipe.constants import RECIPE


@dataclasses.dataclass(frozen=True)
class Prototypes:
    points: np.ndarray
    labels: np.ndarray
    averaging: sparse.csr_array
    """Prototypes × rows: the weights that turn a value for each row into one for each prototype."""
    homes: np.ndarray
    """The prototype of each row."""

    @classmethod
    def fit(cls, points: np.ndarray, counts: np.ndarray, labels: np.ndarray) -> Self:
        """Close prototypes come together. A cluster too small for one borrows its nearest other rows."""
        size = max(len(points) // (RECIPE.most_prototypes // 2), RECIPE.prototype_rows)
        cells, owners = [], []
        for cluster in np.unique(labels):
            rows = np.flatnonzero(labels == cluster)
            if counts[rows].sum() < RECIPE.prototype_rows:
                gaps = np.linalg.norm(points - points[rows[0]], axis=1)
                gaps[rows] = -1
                rows = np.argsort(gaps, kind="stable")[: RECIPE.prototype_rows]
            found = list(_halve(points, counts, rows, size))
            cells += found
            owners += [cluster] * len(found)
        members, offsets = np.concatenate(cells), np.cumsum([0, *map(len, cells)])
        totals = sparse.csr_array((counts[members], members, offsets), (len(cells), len(points)))
        averaging = sparse.csr_array(totals / totals.sum(axis=1)[:, None], dtype=np.float32)
        homes, parents = np.zeros(len(points), int), np.repeat(np.arange(len(cells)), np.diff(offsets))
        own = np.array(owners)[parents] == labels[members]
        homes[members[own]] = parents[own]
        return cls(averaging @ points, np.array(owners), averaging, homes)

    def closest(self, queries: np.ndarray) -> np.ndarray:
        """The index of each query's nearest prototype."""
        return neighbours.find(self.points, queries, 1)[0][:, 0]


def _halve(points: np.ndarray, counts: np.ndarray, rows: np.ndarray, size: int) -> Iterator[np.ndarray]:
    """Splits `rows` across their long axis, again and again, while both parts keep `size` samples."""
    pending = [rows]
    while pending:
        rows = pending.pop()
        if len(rows) < 2 or counts[rows].sum() < 2 * size:
            yield rows
            continue
        centred = points[rows] - points[rows].mean(axis=0)
        along = centred @ centred[np.vecdot(centred, centred).argmax()]
        along = centred @ (np.sign(along) @ centred)
        rows = rows[np.argsort(along, kind="stable")]
        before = np.cumsum(counts[rows])
        cuts = 1 + np.flatnonzero((before >= size) & (before[-1] - before >= size))
        if not len(cuts):
            yield rows
            continue
        cut = np.clip(np.count_nonzero(along < 0) or len(rows) // 2, cuts[0], cuts[-1])
        pending += [rows[cut:], rows[:cut]]
