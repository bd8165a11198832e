"""A step in front of the recipe, which takes out what the runs or sites add to the data.

Measured columns are moved, and keep their units. Counts and sparse data cannot be moved cell by cell, so
they become coordinates on their principal axes.
"""

import dataclasses
import functools
from typing import Any, Self

import numpy as np
from scipy import fft, sparse

from rbsmf_jax.recipe import columns, matrix, sampling, scale
from rbsmf_jax.recipe.alignment import Alignment
from rbsmf_jax.recipe.axes import principal_axes
from rbsmf_jax.recipe.constants import RECIPE
from rbsmf_jax.recipe.encode import are_counts
from rbsmf_jax.recipe.matrix import Matrix
from rbsmf_jax.recipe.partial_labels import matched
from rbsmf_jax.recipe.prepared import are_empty
from rbsmf_jax.recipe.task import Task
from rbsmf_jax.recipe.views import View
from rbsmf_jax.support.errors import InputError
from rbsmf_jax.support.text import to_texts

AXES = 50
WIDTH = 128
"""Coordinates are turned into this many columns, so that the recipe takes them as it does an embedding."""
MOST_ROWS = 20_000
"""About how many rows the offsets are measured on."""
NEGLIGIBLE = 0.1
"""Counts stay as they are if the batches' mean squared move is below this share of the temperature."""


def read(batch: Any, n: int, table: Any = None) -> np.ndarray:
    """Each sample's batch as text. A name is a column of `table`, and a Series is matched to its index."""
    import pandas as pd

    if isinstance(batch, str):
        if table is None or batch not in table:
            raise InputError(f"X has no column {batch!r}; give batch a label for each sample instead")
        batch = table[batch]
    elif isinstance(batch, pd.Series) and table is not None:
        batch = matched(batch, table.index, "batch")
    if np.shape(batch) != (n,):
        raise InputError(f"batch must have an entry for each of {n} samples, not {np.shape(batch)}")
    codes, names = pd.factorize(pd.Series(batch))
    return np.append(to_texts(names), "")[codes]  # the samples with no batch are one batch


@dataclasses.dataclass(frozen=True)
class Columns:
    """How to move the data's own columns."""

    directions: np.ndarray
    """Axes × columns: what a step along each axis adds to the view's scaled columns."""
    whole: np.ndarray
    """Which columns are ratings or the like, and must stay whole numbers."""
    labelling: np.ndarray
    """Which columns only tell the batch. They become 0."""

    def moved(self, x: np.ndarray, scaler: scale.Scaler, moves: np.ndarray) -> np.ndarray:
        """`x` less the moves of its points. Whole numbers are rounded at random, so that no ties split."""
        scaled, every = scaler(x).astype(float), np.arange(x.shape[1])
        steps = scaler.invert(scaled - moves @ self.directions, every) - scaler.invert(scaled, every)
        if self.whole.any():
            salts = np.random.PCG64(0).random_raw(self.whole.sum()) | np.uint64(1)
            chances = sampling.fingerprints(x)[:, None] * salts / 2.0**64  # the same for a row in any company
            steps[:, self.whole] = np.floor(steps[:, self.whole] + chances)
        return np.where(self.labelling, 0, x + steps).astype(x.dtype)


@dataclasses.dataclass(frozen=True)
class Correction:
    names: list[str]
    """The batches that have offsets in `alignment`."""
    view: View
    usual: np.ndarray
    """What stands in for a missing cell of each column, on the way to the view."""
    alignment: Alignment
    columns: Columns | None
    """How the columns move, unless the data is counts."""
    width: int
    """The number of coordinates that counts become; 0 if they stay as they are, since the batches agreed."""

    @classmethod
    def fit(cls, task: Task, batch: np.ndarray) -> Self:
        """The offsets are measured on ordinary rows, in an order that depends on their content alone."""
        task.progress("matching the batches")
        rows = task.rows()
        order = np.argsort(sampling.fingerprints(task.x), kind="stable")
        members = _members(batch, order[rows.ordinary[order]])
        members = {name: own for name, own in members.items() if len(own) >= RECIPE.prototype_rows}
        if 2 * sum(map(len, members.values())) < rows.ordinary.sum():
            raise InputError(
                "most batches have only one or two samples; batch should name the run or the site"
            )
        most = max(MOST_ROWS // len(members), 100)
        parts = [task.x[own[:most]] for own in members.values()]
        drawn = rows.x[np.concatenate([own[: most // 4] for own in members.values()])]
        usual, own_columns = np.zeros(task.x.shape[1]), None
        if rows.kind not in ("low", "table") and (sparse.issparse(drawn) or are_counts(drawn, task.levels)):
            view = _view_of_counts(drawn, rows.kind)
        else:
            usual = matrix.column_means(drawn)
            categories = np.isin(rows.sources, [at for at, levels in enumerate(task.levels) if levels])
            view, own_columns = _view_of_columns(drawn, list(map(matrix.dense, parts)), categories)
        points = [_points(part, view, usual) for part in parts]
        alignment = Alignment.fit(points)
        moves = np.vstack(list(map(alignment.moves, points, alignment.offsets)))
        agree = len(parts) > 1 and moves.var(axis=0).sum() < NEGLIGIBLE * alignment.temperature
        return cls(list(members), view, usual, alignment, own_columns, 0 if own_columns or agree else WIDTH)

    def __call__(self, x: Matrix, batch: np.ndarray) -> Matrix:
        """The corrected rows. A new batch is measured on the rows at hand, if it has three or more."""
        if not self.columns and not self.width:
            return x
        points = _points(x, self.view, self.usual)
        moves, known = np.zeros_like(points), dict(zip(self.names, self.alignment.offsets, strict=True))
        for name, own in _members(batch, np.arange(len(batch))).items():
            if name in known:
                moves[own] = self.alignment.moves(points[own], known[name])
            elif len(own) >= RECIPE.prototype_rows:
                offsets = self.alignment.offsets_of_new(points[own[:: len(own) // MOST_ROWS + 1]])
                moves[own] = self.alignment.moves(points[own], offsets)
        if self.columns:
            return self.columns.moved(matrix.dense(x), self.view.scaler, moves)
        coordinates = fft.idct(points - moves, n=self.width, norm="ortho")  # a rotation
        return np.where(are_empty(x)[:, None], np.float32("nan"), coordinates)

    def applied(self, task: Task, batch: np.ndarray) -> Task:
        """The task of clustering the corrected rows."""
        x = self(task.x, batch)
        missing = int(np.isnan(matrix.stored(x)).sum())
        return dataclasses.replace(task, x=x, levels=[] if self.width else task.levels, missing=missing)


def _members(batch: np.ndarray, rows: np.ndarray) -> dict[str, np.ndarray]:
    """Those of `rows` that are in each batch, in their order."""
    names, codes, sizes = np.unique(batch[rows].astype(str), return_inverse=True, return_counts=True)
    parts = np.split(rows[np.argsort(codes, kind="stable")], np.cumsum(sizes)[:-1])
    return dict(zip(names.tolist(), parts, strict=True))


def _points(x: Matrix, view: View, usual: np.ndarray) -> np.ndarray:
    """The rows in the view, with NaN on an axis whose columns are all missing."""
    if not np.isnan(matrix.stored(x)).any():
        return view(x)
    gaps, used = matrix.map_cells(np.isnan, x), (view.axes != 0).astype(np.float32)
    points = view(matrix.map_cells(np.nan_to_num, x) + gaps * usual)
    return np.where(gaps @ used < used.sum(axis=0), points, np.nan)


def _view_of_counts(x: Matrix, kind: str) -> View:
    """The principal axes of rows of one depth: of their logarithms, or of the roots for words."""
    scaler = scale.to_roots(x) if kind == "words" else scale.to_shares(x, scale.LOG)
    scaled = scaler(x)
    mean = matrix.column_means(scaled)
    axes = principal_axes(scaled, -mean, AXES)[1]
    return View(scaler, axes, (-mean @ axes).astype(np.float32))


def _view_of_columns(x: np.ndarray, parts: list[np.ndarray], categories: np.ndarray) -> tuple[View, Columns]:
    """The columns that can move, each in units of its spread within the batches; if many, their main axes."""
    ranges = np.array([scale.limits(part)[1] for part in parts])
    labelling = ~ranges.any(axis=0) & (scale.limits(x)[1] > 0)
    discrete, observed = columns.is_discrete(x), np.nan_to_num(np.vstack(parts))
    whole = discrete & np.all(observed % 1 == 0, axis=0)
    movable = ranges.any(axis=0) & ~categories & ~columns.two_valued(x) & (whole | ~discrete)
    scaler = _evening_scaler(x, parts)
    centred = np.vstack([_centred(scaler(part)) for part in parts])
    spreads = np.where(movable, np.sqrt(matrix.column_means(centred**2)), 0)
    gains = 1 / np.where(spreads > 0, spreads, np.inf)
    scaled = scaler(x)
    mean = matrix.column_means(scaled)
    if x.shape[1] <= RECIPE.table_columns or not movable.any():
        axes = np.eye(x.shape[1])[:, movable if movable.any() else [0]]
    else:
        axes = principal_axes((scaled * gains).astype(np.float32), -mean * gains, AXES)[1]
    forward = (gains[:, None] * axes).astype(np.float32)
    view = View(scaler, forward, (-mean @ forward).astype(np.float32))
    return view, Columns(axes.T * spreads, whole & movable, labelling)


def _evening_scaler(x: np.ndarray, parts: list[np.ndarray]) -> scale.Scaler:
    """Logs a skewed column if that evens out the batches' spreads: their effect is then a factor."""
    linear = scale.to_unit_range(x, each_column=True)
    knees = np.abs(x).mean(axis=0, dtype=float) / 100 + 1e-30  # below this, the logarithm is about linear
    logged = scale.Scaler(np.zeros(len(knees)), 1 / knees, np.full(len(knees), scale.LOG, np.float32))
    skewed = (columns.unskewing(x).power == scale.LOG) & (x.min(axis=0) >= 0)

    def unevenness(scaler: scale.Scaler) -> np.ndarray:
        variances = np.array([matrix.column_means(_centred(scaler(part)) ** 2) for part in parts]) + 1e-12
        mean = functools.partial(np.average, axis=0, weights=list(map(len, parts)))
        return np.log(mean(variances)) - mean(np.log(variances))  # as in Bartlett's test

    logs = skewed & (unevenness(logged) <= unevenness(linear))
    return scale.Scaler(
        low=np.where(logs, logged.low, linear.low),
        gain=np.where(logs, logged.gain, linear.gain),
        power=np.where(logs, logged.power, linear.power),
    )


def _centred(x: np.ndarray) -> np.ndarray:
    return x - matrix.column_means(x)
