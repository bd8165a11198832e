"""What sets a cluster, or an outlier, apart: as tables in the user's own columns and units."""

import dataclasses
import functools
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from rbsmf_jax.recipe import matrix
from rbsmf_jax.recipe.encode import are_counts, indicated
from rbsmf_jax.recipe.matrix import Matrix
from rbsmf_jax.recipe.scale import Scaler
from rbsmf_jax.support.parse import DATES

COLUMNS = ["cluster", "feature", "value", "mean", "mean_elsewhere", "share", "share_elsewhere", "effect"]
_BLOCK_CELLS = 2**21
_RARE = 0.1
"""A category's value is unusual only if at most this share of the cluster has it."""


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


class Corrected(NamedTuple):
    """Rows and centres with their batches' effects taken out, which are not what makes a row unusual."""

    x: Matrix
    scaled_centres: np.ndarray


class _Means(NamedTuple):
    """Clusters × encoded columns."""

    inside: np.ndarray
    elsewhere: np.ndarray


def of_clusters(x: Matrix, legend: Legend, labels: np.ndarray, used: np.ndarray, top: int) -> pd.DataFrame:
    """The `top` features of each cluster, by the `used` rows. docs/answers.md describes the table."""
    counts = are_counts(x, legend.levels)
    values, nonzero, effects = _compare(x, labels, used, _usual_depth(x) if counts else 0)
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
    x: Matrix,
    legend: Legend,
    labels: np.ndarray,
    centres: np.ndarray,
    scaler: Scaler,
    corrected: Corrected | None = None,
) -> pd.DataFrame:
    """For each row, the feature that lies farthest from its cluster's centre in the scaler's units."""
    judged, scaled_centres = corrected or (x, scaler(centres))
    rows = []
    categories = np.repeat(list(map(bool, legend.levels)), np.diff(legend.edges))
    for block in _blocks(len(labels), x.shape[1]):
        cells = matrix.dense(x[block])
        gaps = np.nan_to_num(np.abs(scaler(matrix.dense(judged[block])) - scaled_centres[labels[block]]))
        gaps[categories & (np.abs(cells - centres[labels[block]]) < 1 - _RARE)] = 0
        columns = np.searchsorted(legend.edges, gaps.argmax(axis=1), "right") - 1
        for row, label, column in zip(cells, labels[block], columns, strict=True):
            usual = legend.decoded(centres[label], column)
            rows.append((legend.names[column], legend.decoded(row, column), usual))
    return pd.DataFrame(rows, columns=["feature", "value", "usual"])


def _compare(
    x: Matrix, labels: np.ndarray, used: np.ndarray, depth: float
) -> tuple[_Means, _Means, np.ndarray]:
    """The means of the cells, the shares that are not zero, and the effects in standard deviations.

    Unless `depth` is 0, the effects are those of the logarithms of rows with that sum.
    """
    members = sparse.csc_array((used.astype(float), (labels, np.arange(len(labels)))))
    totals: defaultdict[str, np.ndarray] = defaultdict(lambda: np.zeros((members.shape[0], x.shape[1])))
    for block in _blocks(len(labels), x.size // len(labels)):
        for name, layer in _layers(x[block].astype(float), depth).items():
            part = members[:, block] @ layer
            totals[name] += matrix.dense(part)
    observed = members.sum(axis=1)[:, None] - totals["missing"]
    compared = totals["logs" if depth else "values"]

    def means(total: np.ndarray) -> _Means:
        return _Means(total / observed, (total.sum(axis=0) - total) / (observed.sum(axis=0) - observed))

    with np.errstate(divide="ignore", invalid="ignore"):  # a cluster may have no observed cell
        mean, square = (total.sum(axis=0) / observed.sum(axis=0) for total in (compared, totals["squares"]))
        variance = square - mean**2
        spread = np.sqrt(np.where(variance > 1e-13 * square, variance, np.inf))
        effects = np.nan_to_num(np.subtract(*means(compared)) / spread)
        return means(totals["values"]), means(totals["nonzero"]), effects


def _layers(cells: Matrix, depth: float) -> dict[str, Matrix]:
    """What `_compare` adds up for some rows."""
    layers = {}
    if np.isnan(matrix.stored(cells).sum()):
        layers["missing"] = matrix.map_cells(np.isnan, cells)
        cells = matrix.map_cells(np.nan_to_num, cells)
    if not depth:
        return layers | {"values": cells, "squares": cells**2}
    gains = depth / cells.sum(axis=1).clip(1e-30)
    logs = matrix.map_cells(np.log1p, sparse.diags_array(gains) @ cells)
    return layers | {"values": cells, "nonzero": cells != 0, "logs": logs, "squares": logs**2}


def _usual_depth(x: Matrix) -> float:
    """The median sum of the rows that have any."""
    depths = matrix.map_rows(lambda rows: matrix.map_cells(np.nan_to_num, rows).sum(axis=1), x)
    return float(np.median(depths[depths > 0])) if depths.any() else 1.0


def _blocks(rows: int, cells_per_row: int) -> list[slice]:
    return matrix.runs(rows, _BLOCK_CELLS // (cells_per_row + 1) + 1) if rows else []
