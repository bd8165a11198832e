"""Some distinct rows as candidates and the judge see them. Each thing is computed once, on first use."""

import dataclasses
from collections.abc import Mapping

import numpy as np
from scipy import sparse

from rbsmf_jax.recipe import affinity, columns, eigenpairs, partitions, trees
from rbsmf_jax.recipe.constants import RECIPE
from rbsmf_jax.recipe.matrix import Matrix
from rbsmf_jax.recipe.neighbours import Found, find_among, is_approximate
from rbsmf_jax.recipe.views import Viewer
from rbsmf_jax.support.threads import once


@dataclasses.dataclass(frozen=True)
class Geometry:
    x: Matrix
    """Every row of the data."""
    rows: np.ndarray
    """The rows at hand."""
    counts: np.ndarray
    """How many equal samples each stands for."""
    viewer: Viewer
    seed: int
    neighbours: int | None = None
    """The user's number of neighbours in a near graph."""
    own_graph: sparse.csr_array | None = None
    """The user's graph among `rows`."""
    cells: np.ndarray | None = None
    """A fine partition of many rows, from which their eigenvectors start."""
    placed: Mapping[str, np.ndarray] = dataclasses.field(default_factory=dict)
    """The points of the views in which they are known already."""

    @property
    def k(self) -> int:
        """The number of clusters that views and graphs are made for."""
        return self.viewer.k

    @property
    def reach(self) -> str:
        """The graph that the factorization and the judge use: the user's, or else the near one."""
        return "near" if self.own_graph is None else "own"

    def part(self, positions: np.ndarray, view: str) -> "Geometry":
        """Some of the rows, or all in another order, with their points in `view`."""
        return dataclasses.replace(
            self,
            rows=self.rows[positions],
            counts=self.counts[positions],
            own_graph=None if self.own_graph is None else self.own_graph[positions][:, positions],
            cells=None if self.cells is None else self.cells[positions],
            placed={view: self.points(view)[positions]},
        )

    def positions(self, rows: np.ndarray) -> np.ndarray:
        """Where each of these rows of the data stands among those at hand."""
        lookup = np.empty(self.x.shape[0], int)
        lookup[self.rows] = np.arange(len(self.rows))
        return lookup[rows]

    @once
    def points(self, view: str) -> np.ndarray:
        if view in self.placed:
            return self.placed[view]
        if 2 * len(self.rows) > self.x.shape[0]:  # cheaper than a copy of the rows
            return self.viewer[view](self.x)[self.rows]
        return self.viewer[view](self.x[self.rows])

    @once
    def in_noise_units(self, view: str, axes: int) -> np.ndarray:
        return self.points(view) @ self.to_noise_units(view, axes)

    @once
    def to_noise_units(self, view: str, axes: int) -> np.ndarray:
        """The matrix that keeps the view's leading axes, and turns them so that the noise is the identity.

        The noise is the covariance below which no cluster is believed: a floor, and what the ties of discrete
        columns hide.
        """
        points = self.points(view)[:, :axes]
        noise = (RECIPE.least_variance * points.var(axis=0, dtype=float).mean() + 1e-30) * np.eye(
            points.shape[1]
        )
        discrete, loadings = self._discrete_columns(view)
        noise += loadings[:, :axes].T * self.viewer.tie_noise[discrete] @ loadings[:, :axes]
        leading = np.eye(self.points(view).shape[1], len(noise))
        return (leading @ np.linalg.inv(np.linalg.cholesky(noise)).T).astype(np.float32)

    @once
    def _discrete_columns(self, view: str) -> tuple[np.ndarray, np.ndarray]:
        """Those of a table in a linear view, and how far a unit of each one's normal score moves a point."""
        discrete, fitted = np.flatnonzero(self.viewer.tie_noise), self.viewer[view]
        if fitted.unit_rows or not len(discrete):
            return discrete[:0], fitted.axes[:0]
        spreads = fitted.scaler(self.viewer.x).std(axis=0, dtype=float) / np.sqrt(1 - self.viewer.tie_noise)
        return discrete, (fitted.axes * spreads[:, None])[discrete].astype(np.float32)

    @once
    def dequantised(self, view: str) -> np.ndarray:
        """The points with normal scores in place of each discrete column, so that none cuts a graph alone."""
        discrete, loadings = self._discrete_columns(view)
        if not len(discrete):
            return self.points(view)
        fitted, x = self.viewer[view], self.x[self.rows]
        scaled = fitted.scaler(x)[:, discrete]
        others = self.points(view) - (scaled - scaled.mean(axis=0)) @ fitted.axes[discrete]
        return others + columns.normal_scores(x[:, discrete], np.random.default_rng(self.seed)) @ loadings

    def _nearest(self, view: str, count: int) -> Found:
        return find_among(self.dequantised(view), min(count, len(self.rows) - 1))

    @once
    def graph(self, view: str, reach: str) -> sparse.csr_array:
        """The `near`, `far` or `own` graph. An entry is the total weight between two rows' samples."""
        if reach == "own":
            return self.own_graph
        n = len(self.rows)
        count = min(RECIPE.far_neighbours if reach == "far" else RECIPE.neighbours, max(n // self.k, 2))
        count = min(self.neighbours if self.neighbours and reach == "near" else count, n - 1)
        graph = affinity.affinity(*self._nearest(view, count + 1), count)
        if is_approximate(self.points(view)):
            graph = affinity.without_weak_edges(graph, count)
        return affinity.with_duplicates(graph, self.counts)

    @once
    def eigenpairs(self, view: str, reach: str, count: int) -> tuple[np.ndarray, np.ndarray]:
        return eigenpairs.lowest(self.graph(view, reach), count, self.seed, self.cells)

    @once
    def embedding(self, view: str, reach: str) -> np.ndarray:
        """The diffusion map of a graph."""
        count = self.k + min(self.k, RECIPE.spare_eigenvectors)
        return partitions.diffusion_map(*self.eigenpairs(view, reach, count), self.k)

    @once
    def rooted_counts(self) -> sparse.csr_array:
        """The roots of word counts, from 0 to 1."""
        words = sparse.csr_array(self.x[self.rows]).sqrt()
        return (words / words.max()).astype(np.float32)

    @once
    def tree(self, view: str) -> np.ndarray:
        return trees.spanning_tree(self.dequantised(view), *self._nearest(view, RECIPE.neighbours))
