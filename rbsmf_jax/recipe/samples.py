"""From an encoded matrix to the distinct, ordinary rows that a fit works on."""

import dataclasses
from typing import Self

import numpy as np
from scipy.cluster import hierarchy

from rbsmf_jax.recipe.impute import Imputer
from rbsmf_jax.recipe.matrix import Matrix, by_blocks, fingerprints, scattered, spaced, take
from rbsmf_jax.recipe.scale import Scaler, inliers


@dataclasses.dataclass(frozen=True)
class Prepared:
    """Scaled rows, and which of them take part in the fit."""

    scaler: Scaler
    imputer: Imputer
    scaled: Matrix
    """Every row, with its missing cells filled."""
    ordinary: np.ndarray
    """A mask of the rows that are not gross outliers."""
    rows: np.ndarray
    """The rows that take part, in an order that depends on their content alone."""
    places: np.ndarray
    """For every row, where it or its twin stands in `rows`; −1 if it is set aside."""
    distinct: int
    """The number of different rows among those that take part."""

    @classmethod
    def prepare(
        cls, x: Matrix, missing: bool, each_column: bool, least: int, needed: np.ndarray, as_given: bool
    ) -> Self:
        """Sets aside the outliers that are not `needed`, while `least` rows remain.

        `as_given` keeps every row in its place.
        """
        ordinary = inliers(x, each_column)
        ordinary |= ordinary.sum() < least
        scaler = Scaler.fit(take(x, ordinary), each_column)
        scaled = scaler(x)
        rows, places = _distinct(scaled, ordinary | needed | as_given, ordinary)
        distinct = len(rows)
        if as_given:
            rows = places = np.arange(x.shape[0])
        imputer = Imputer.fit(scaled, rows[ordinary[rows]], missing)
        return cls(scaler, imputer, imputer(scaled) if missing else scaled, ordinary, rows, places, distinct)

    @property
    def counts(self) -> np.ndarray:
        """How many equal rows each of `rows` stands for."""
        return np.bincount(self.places[self.places >= 0])


def _distinct(scaled: Matrix, wanted: np.ndarray, ordinary: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """One of each wanted row, sorted by a key that no reordering of rows or columns changes."""
    candidates = np.flatnonzero(wanted)
    _, first, twins = np.unique(fingerprints(scaled)[candidates], return_index=True, return_inverse=True)
    sample = scaled[np.flatnonzero(ordinary)[scattered(ordinary.sum(), 5000)]]
    if isinstance(scaled, np.ndarray):
        weights = 1 + np.nansum(sample * (1 + sample), axis=0, dtype=float) / len(sample)
        keys = np.concatenate(by_blocks(lambda rows: np.fmax(scaled[rows], -0.1) @ weights, scaled))
    else:
        keys = scaled @ (1 + np.nan_to_num((sample + sample**2).astype(float).mean(axis=0)))
    order = np.argsort(keys[candidates[first]], kind="stable")
    places = np.full(len(wanted), -1)
    places[candidates] = np.argsort(order)[twins]
    return candidates[first[order]], places


def nearby_order(points: np.ndarray) -> np.ndarray:
    """Keeps close points together, so that gathers hit the cache and the graph's cycle stays in clusters."""
    landmarks = points[spaced(len(points), min(len(points) // 4 + 2, 256))]
    landmarks = landmarks[hierarchy.leaves_list(hierarchy.linkage(landmarks, "average"))]
    cells = np.concatenate(by_blocks(lambda rows: (points[rows] @ landmarks.T).argmax(axis=1), points))
    return np.argsort(cells, kind="stable")
