"""From an encoded matrix to the distinct, ordinary rows that a fit works on."""

import dataclasses
import functools
from typing import Self

import numpy as np
from scipy import sparse

from rbsmf_jax.recipe import matrix, sampling, scale, views
from rbsmf_jax.recipe.axes import principal_axes
from rbsmf_jax.recipe.constants import RECIPE
from rbsmf_jax.recipe.impute import Imputer
from rbsmf_jax.recipe.matrix import Matrix
from rbsmf_jax.recipe.outliers import are_outliers


@dataclasses.dataclass(frozen=True)
class Rows:
    """The data, and which of its rows take part in the fit."""

    x: Matrix
    """Every row in its own units, with its missing cells filled."""
    gaps: np.ndarray | None
    """Which cells those were, if `x` is dense and had any."""
    sources: np.ndarray
    """For each column, the user's column that it encodes."""
    kind: str
    """One of low, table, wide, diffuse and words. It decides which candidates run."""
    each_column: bool
    """Whether columns may be rescaled."""
    imputer: Imputer
    ordinary: np.ndarray
    """A mask of the rows that are neither gross outliers nor empty documents."""
    distinct: np.ndarray
    """One of each row that takes part, in a shuffled order that depends on their content alone."""
    places: np.ndarray
    """For every row, where it or its duplicate stands in `distinct`; −1 if it is set aside."""
    variety: int
    """The number of different rows in the data."""

    @classmethod
    def prepare(
        cls,
        x: Matrix,
        levels: list[list[str]],
        missing: bool,
        each_column: bool,
        least: int,
        tags: np.ndarray,
    ) -> Self:
        """Sets the outliers aside, as long as `least` different rows remain.

        `levels` are the encoder's. Rows with different `tags` are never duplicates, and a row whose tag
        is not negative always takes part.
        """
        hashes = sampling.fingerprints(x)
        order = np.argsort(hashes, kind="stable")
        x, kind = _in_its_storage(x, order, levels)
        if missing and isinstance(x, np.ndarray):  # a column's only value would be stored, and says nothing
            x = np.where(np.sum(x == x, axis=0) > 1, x, np.nan)
        counts = kind in ("wide", "words") and not np.any(matrix.stored(x) < 0)
        ordinary = ~are_outliers(x, _draw(x, order, RECIPE.judged_rows), each_column, counts)
        if kind == "words":
            ordinary &= ~are_empty(x)
        if len(np.unique(hashes[ordinary])) < least:
            ordinary[:] = True
        drawn = x[_draw(x, order[ordinary[order]], RECIPE.judged_rows)]
        imputer = Imputer.fit(drawn, scale.watchful(views.base_scaler(drawn, kind, each_column)), missing)
        if kind == "wide" and _is_diffuse(imputer(drawn) if missing else drawn):
            kind = "diffuse"
        taking_part = np.flatnonzero(ordinary | (tags >= 0))
        keys = hashes + (tags + 1).astype(np.uint64)
        _, first, inverse = np.unique(keys[taking_part], return_index=True, return_inverse=True)
        places = np.full(len(keys), -1)
        places[taking_part] = inverse
        widths = [len(values) if len(values) > 2 else 1 for values in levels] or [1] * x.shape[1]
        sources = np.repeat(np.arange(len(widths)), widths)
        return cls(
            x=imputer(x) if missing else x,
            gaps=np.isnan(x) if missing and isinstance(x, np.ndarray) else None,
            sources=sources,
            kind=kind,
            each_column=each_column,
            imputer=imputer,
            ordinary=ordinary,
            distinct=taking_part[first],
            places=places,
            variety=len(np.unique(hashes)),
        )

    @functools.cached_property
    def counts(self) -> np.ndarray:
        """How many equal rows each of `distinct` stands for."""
        return np.bincount(self.places[self.places >= 0])

    def sample(self, most: int, needed: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """About `most` positions in `distinct`, and their counts. Small groups and the `needed` are in."""
        if len(self.distinct) <= most:
            return np.arange(len(self.distinct)), self.counts
        further = np.union1d(self._rare, [] if needed is None else needed).astype(int)
        chosen, counts = sampling.representatives(self.counts, max(most - len(further), most // 2))
        further = np.setdiff1d(further, chosen)
        return np.append(chosen, further), np.append(counts, np.ones_like(further))

    def viewer(self, k: int, most: int) -> views.Viewer:
        """The views for k clusters, fitted on about `most` ordinary samples."""
        most = _allowance(self.x, most)
        chosen, counts = self.sample(most)
        rows = self.distinct[chosen]
        drawn = rows[sampling.draw(counts * self.ordinary[rows], 2 * most)]
        gaps = None if self.gaps is None else self.gaps[drawn]
        return views.Viewer(self.x[drawn], self.sources, k, self.kind, self.each_column, gaps)

    @functools.cached_property
    def _rare(self) -> np.ndarray:
        """A few positions from each small, remote part of the data, which an even sample would miss.

        The parts are the cells of a farthest-first traversal (Gonzalez 1985) in a random projection.
        """
        sketch = np.random.default_rng(0).standard_normal((self.x.shape[1], RECIPE.sketch_axes), np.float32)
        points = matrix.map_rows(lambda rows: self.imputer.scaler(rows) @ sketch, self.x)[self.distinct]
        points -= points.mean(axis=0)
        squares = np.vecdot(points, points)
        gaps, cells = np.full(len(points), np.inf, np.float32), np.zeros(len(points), int)
        for cell in range(RECIPE.remote_parts):
            centre = gaps.argmax()
            distances = squares - 2 * (points @ points[centre]) + squares[centre]
            cells[distances < gaps] = cell
            gaps = np.minimum(gaps, distances)
        return np.concatenate(
            [np.flatnonzero(cells == cell)[: RECIPE.rows_per_part] for cell in range(RECIPE.remote_parts)]
        )


def are_empty(x: Matrix) -> np.ndarray:
    """Whether each row is all zeros."""
    return np.asarray((x != 0).sum(axis=1)) == 0


def _is_diffuse(x: Matrix) -> bool:
    """Whether the columns have like spreads, and no direction dominates them or the rows' profiles.

    There is then nothing to rescale or to level, as in neural embeddings.
    """
    x = x[sampling.spaced(x.shape[0], RECIPE.rough_rows)]

    def is_even(scaled: Matrix) -> bool:
        mean = matrix.column_means(scaled)
        variances = matrix.column_means(matrix.map_cells(np.square, scaled)) - mean**2
        if np.quantile(variances, RECIPE.leading_share) <= RECIPE.leading_share * variances.max():
            return False
        leading = principal_axes(scaled, -mean, 1)[0][0] ** 2 / x.shape[0]
        return leading < RECIPE.leading_share * variances.sum()

    return is_even(scale.to_unit_range(x, each_column=False)(x)) and is_even(scale.to_shares(x)(x))


def _allowance(x: Matrix, most: int) -> int:
    """A sparse row says little, and costs little."""
    return most if isinstance(x, np.ndarray) else RECIPE.sparse_allowance * most


def _draw(x: Matrix, order: np.ndarray, most: int) -> np.ndarray:
    return order[sampling.spaced(len(order), _allowance(x, most))]


def _in_its_storage(x: Matrix, order: np.ndarray, levels: list[list[str]]) -> tuple[Matrix, str]:
    """The kind of data, by its values alone. Tables are held dense and words sparse, however they came."""
    if x.shape[1] <= RECIPE.table_columns or 0 < len(levels) <= RECIPE.most_table_columns:
        kind = "low" if x.shape[1] <= RECIPE.low_columns and not levels else "table"
        return matrix.dense(x), kind
    drawn = x[order[:: len(order) // RECIPE.judged_rows + 1]]
    cells = matrix.stored(drawn)
    observed = drawn.shape[0] * drawn.shape[1] - np.count_nonzero(np.isnan(cells))
    if (cells < 0).any() or np.count_nonzero(cells > 0) > (1 - RECIPE.word_zeros) * observed:
        return x, "wide"
    return sparse.csr_array(x), "words"
