"""What sets a cluster, or an outlier, apart: as tables in the user's own columns and units."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import gen_batches

from rbsmf_jax.recipe import matrix
from rbsmf_jax.recipe.encode import are_counts, indicated
from rbsmf_jax.recipe.matrix import Matrix
from rbsmf_jax.recipe.scale import Scaler
from rbsmf_jax.support.parse import DATES

COLUMNS = ["cluster", "feature", "value", "mean", "mean_elsewhere", "share", "share_elsewhere", "effect"]
_BLOCK_CELLS = 2**21


@dataclasses.dataclass(frozen=True)
class Legend:
    """What the encoded columns mean. Each list has an entry for each of the user's columns."""

    names: Sequence[Any]
    levels: list[list[str]]
    """A category's values as the user spells them."""
    spellings: list[str]

    @functools.cached_property
    def edges(self) -> np.ndarray:
        """The user's column j is encoded from `edges[j]` up to `edges[j + 1]`."""
        return np.cumsum([0, *(len(indicated(levels)) or 1 for levels in self.levels)])

    def cells(self, row: np.ndarray, column: int) -> np.ndarray:
        """The part of an encoded row that belongs to one of the user's columns."""
        return row[self.edges[column] : self.edges[column + 1]]

    def shares(self, row: np.ndarray, column: int) -> np.ndarray:
        """The share of each of a category's values, in an encoded row or a mean of such rows."""
        cells = self.cells(row, column)
        return np.append(1 - cells, cells) if len(self.levels[column]) == 2 else cells

    def decoded(self, row: np.ndarray, column: int) -> Any:
        """A number, a date or a category's commonest value."""
        number = self.cells(row, column)[0]
        if self.levels[column]:
            return self.levels[column][self.shares(row, column).argmax()]
        if self.spellings[column] in DATES.values():
            return pd.Timestamp(number * 86_400, unit="s").round("s")
        return float(number)


class _Means(NamedTuple):
    """Clusters × encoded columns."""

    inside: np.ndarray
    elsewhere: np.ndarray


def of_clusters(x: Matrix, legend: Legend, labels: np.ndarray, used: np.ndarray, top: int) -> pd.DataFrame:
    """The `top` features of each cluster, by the `used` rows. docs/api.md describes the table."""
    counts = are_counts(x, legend.levels)
    values, nonzero, effects = _compare(x, labels, used, counts)
    strengths = np.maximum.reduceat(effects if counts else np.abs(effects), legend.edges[:-1], axis=1)

    def category(cluster: int, column: int) -> dict[str, Any]:
        inside, elsewhere = (legend.shares(means[cluster], column) for means in values)
        own = legend.cells(effects[cluster], column)
        own = np.append(-own, own) if len(inside) == 2 else own
        at = own.argmax() if own.max() >= -own.min() else own.argmin()
        value = legend.levels[column][at]
        return {"value": value, "share": inside[at], "share_elsewhere": elsewhere[at], "effect": own[at]}

    def quantity(cluster: int, column: int) -> dict[str, Any]:
        inside, elsewhere = (legend.decoded(means[cluster], column) for means in values)
        at = (cluster, legend.edges[column])
        row = {"mean": inside, "mean_elsewhere": elsewhere, "effect": effects[at]}
        if counts:
            row |= {"share": nonzero.inside[at], "share_elsewhere": nonzero.elsewhere[at]}
        return row

    rows = []
    for cluster, strength in enumerate(strengths):
        strongest = np.argsort(-strength, kind="stable")[:top]
        for column in strongest[strength[strongest] > 0]:
            measures = category(cluster, column) if legend.levels[column] else quantity(cluster, column)
            rows.append({"cluster": cluster, "feature": legend.names[column], **measures})
    return pd.DataFrame(rows, columns=COLUMNS).astype({"cluster": int, "effect": float})


def of_outliers(
    x: Matrix, legend: Legend, labels: np.ndarray, centres: np.ndarray, scaler: Scaler
) -> pd.DataFrame:
    """For each row, the feature that lies farthest from its cluster's centre in the scaler's units."""
    scaled_centres, rows = scaler(centres), []
    for block in _blocks(len(labels), x.shape[1]):
        cells = x[block] if isinstance(x, np.ndarray) else x[block].toarray()
        gaps = np.nan_to_num(np.abs(scaler(cells) - scaled_centres[labels[block]]))
        columns = np.searchsorted(legend.edges, gaps.argmax(axis=1), "right") - 1
        for row, label, column in zip(cells, labels[block], columns, strict=True):
            usual = legend.decoded(centres[label], column)
            rows.append((legend.names[column], legend.decoded(row, column), usual))
    return pd.DataFrame(rows, columns=["feature", "value", "usual"])


def _compare(
    x: Matrix, labels: np.ndarray, used: np.ndarray, counts: bool
) -> tuple[_Means, _Means, np.ndarray]:
    """The means of the cells, the shares that are not zero, and the effects in standard deviations.

    The effects of `counts` are those of their logarithms at one depth, so that long rows mark nothing.
    """
    members = sparse.csc_array((used.astype(float), (labels, np.arange(len(labels)))))
    totals = np.zeros((5, members.shape[0], x.shape[1]))
    if counts:
        depths = matrix.map_cells(np.nan_to_num, x).sum(axis=1)
        gains = np.median(depths[depths > 0]) / np.where(depths > 0, depths, np.inf)
    for block in _blocks(len(labels), x.size // len(labels)):
        gaps = matrix.map_cells(np.isnan, x[block])
        cells = compared = matrix.map_cells(np.nan_to_num, x[block].astype(float))
        if counts:
            compared = matrix.map_cells(np.log1p, sparse.diags_array(gains[block]) @ cells)
        for total, layer in zip(totals, (gaps, cells, cells != 0, compared, compared**2), strict=True):
            part = members[:, block] @ layer
            total += part if isinstance(part, np.ndarray) else part.toarray()
    missing, values, nonzero, compared, squares = totals
    observed = members.sum(axis=1)[:, None] - missing

    def means(total: np.ndarray) -> _Means:
        return _Means(total / observed, (total.sum(axis=0) - total) / (observed.sum(axis=0) - observed))

    with np.errstate(divide="ignore", invalid="ignore"):  # a cluster may have no observed cell
        mean, square = (total.sum(axis=0) / observed.sum(axis=0) for total in (compared, squares))
        variance = square - mean**2
        spread = np.sqrt(np.where(variance > 1e-13 * square, variance, np.inf))
        effects = np.nan_to_num(np.subtract(*means(compared)) / spread)
        return means(values), means(nonzero), effects


def _blocks(rows: int, cells_per_row: int) -> list[slice]:
    return list(gen_batches(rows, _BLOCK_CELLS // (cells_per_row + 1) + 1)) if rows else []
