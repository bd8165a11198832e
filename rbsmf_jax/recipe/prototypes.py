"""Prototypes: averages of a few close rows of one cluster, which stand in for the rows themselves."""

import dataclasses
from typing import Self

import numpy as np
from scipy import sparse

from rbsmf_jax.recipe import neighbours, sampling
from rbsmf_jax.recipe.constants import RECIPE


@dataclasses.dataclass(frozen=True)
class Prototypes:
    points: np.ndarray
    labels: np.ndarray
    averaging: sparse.csr_array
    """Prototypes × rows: the weights that turn a value for each row into one for each prototype."""

    @classmethod
    def fit(cls, points: np.ndarray, counts: np.ndarray, labels: np.ndarray) -> Self:
        """Close prototypes come together. Of very many rows, each averages only some."""
        most = 8 * RECIPE.most_prototypes
        clusters = np.unique(labels)
        members = [_members(points, counts, np.flatnonzero(labels == label), most) for label in clusters]
        rows, sizes = np.concatenate(members), np.array(list(map(len, members)))
        owners = np.repeat(clusters, sizes)
        least = max(2 * len(rows) // RECIPE.most_prototypes, RECIPE.prototype_rows)
        order, offsets = _halved(points[rows], counts[rows], np.append(0, np.cumsum(sizes)), least)
        rows = rows[order]
        shares = counts[rows] / np.repeat(np.add.reduceat(counts[rows], offsets[:-1]), np.diff(offsets))
        averaging = sparse.csr_array((np.float32(shares), rows, offsets), (len(offsets) - 1, len(points)))
        return cls(averaging @ points, owners[offsets[:-1]], averaging)

    def closest(self, queries: np.ndarray) -> np.ndarray:
        """The index of each query's nearest prototype."""
        return neighbours.find(self.points, queries, 1)[0][:, 0]


def _members(points: np.ndarray, counts: np.ndarray, rows: np.ndarray, most: int) -> np.ndarray:
    """A cluster's share of `most` rows. One that is too small for a prototype borrows its nearest others."""
    if counts[rows].sum() >= RECIPE.prototype_rows:
        return rows[
            sampling.spaced(len(rows), max(most * len(rows) // len(points), 8 * RECIPE.prototype_rows))
        ]
    gaps = np.linalg.norm(points - points[rows[0]], axis=1)
    gaps[rows] = -1
    return np.argsort(gaps, kind="stable")[: RECIPE.prototype_rows]


def _halved(
    points: np.ndarray, counts: np.ndarray, offsets: np.ndarray, least: int
) -> tuple[np.ndarray, np.ndarray]:
    """Splits each run of rows across its long axis, again and again, while both parts keep `least` samples.

    Returns the rows' new order, and the offsets of the final runs in it.
    """
    order, open_runs = np.arange(len(points)), np.ones(len(offsets) - 1, bool)
    while open_runs.any():
        at, sizes = np.flatnonzero(np.repeat(open_runs, np.diff(offsets))), np.diff(offsets)[open_runs]
        runs, firsts = np.repeat(np.arange(len(sizes)), sizes), np.cumsum(sizes) - sizes
        along = _along_long_axes(points[order[at]], runs, firsts)
        ranks = np.lexsort((along, runs))
        order[at], along = order[at[ranks]], along[ranks]

        weights = counts[order[at]]
        before = np.cumsum(weights) - weights
        before -= before[firsts][runs]
        allowed = (before >= least) & (np.add.reduceat(weights, firsts)[runs] - before >= least)
        below = np.bincount(runs, along < 0)
        middles = firsts + np.where(below > 0, below, sizes // 2)
        closeness = np.where(allowed, -np.abs(np.arange(len(at)) - middles[runs]), -np.inf)
        cuts = _first_maxima(closeness, runs, firsts)
        split = allowed[cuts]
        offsets = np.union1d(offsets, at[cuts[split]])
        open_runs = np.isin(offsets[:-1], np.append(at[cuts[split]], at[firsts[split]]))
    return order, offsets


def _along_long_axes(points: np.ndarray, runs: np.ndarray, firsts: np.ndarray) -> np.ndarray:
    """Each point's place on its run's long axis: roughly, from one power step after the furthest point."""

    def totals(weights: np.ndarray, values: np.ndarray) -> np.ndarray:
        shape = (len(firsts), len(runs))
        return sparse.csr_array((weights, np.arange(len(runs)), np.append(firsts, len(runs))), shape) @ values

    centred = points - totals((1 / np.bincount(runs)).astype(np.float32)[runs], points)[runs]
    furthest = centred[_first_maxima(np.einsum("ij,ij->i", centred, centred), runs, firsts)]
    sides = np.sign(np.einsum("ij,ij->i", centred, furthest[runs]))
    return np.einsum("ij,ij->i", centred, totals(sides, centred)[runs])


def _first_maxima(values: np.ndarray, runs: np.ndarray, firsts: np.ndarray) -> np.ndarray:
    """Where each run has its largest value."""
    peaks = np.flatnonzero(values == np.maximum.reduceat(values, firsts)[runs])
    return peaks[np.searchsorted(peaks, firsts)]
