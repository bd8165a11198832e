"""Some distinct rows as candidates and the judge see them. Each thing is computed once, on first use."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np
from scipy import sparse

from rbsmf_jax.recipe import affinity, eigenpairs, partitions
from rbsmf_jax.recipe.constants import RECIPE
from rbsmf_jax.recipe.matrix import Matrix
from rbsmf_jax.recipe.views import Viewer

Method = TypeVar("Method", bound=Callable[..., Any])


def _remembered(method: Method) -> Method:
    @functools.wraps(method)
    def lookup(self: "Geometry", *arguments: Any) -> Any:
        key = (method.__name__, *arguments)
        if key not in self.memory:
            self.memory[key] = method(self, *arguments)
        return self.memory[key]

    return cast(Method, lookup)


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
    memory: dict[Any, Any] = dataclasses.field(default_factory=dict, init=False)

    @property
    def k(self) -> int:
        """The number of clusters that views and graphs are made for."""
        return self.viewer.k

    def part(self, positions: np.ndarray) -> "Geometry":
        """Some of the rows, or all in another order."""
        graph = None if self.own_graph is None else self.own_graph[positions][:, positions]
        part = dataclasses.replace(
            self, rows=self.rows[positions], counts=self.counts[positions], own_graph=graph
        )
        part.memory.update(
            {key: value[positions] for key, value in self.memory.items() if key[0] == "points"}
        )
        return part

    def positions(self, rows: np.ndarray) -> np.ndarray:
        """Where each of these rows of the data stands among those at hand."""
        lookup = np.empty(self.x.shape[0], int)
        lookup[self.rows] = np.arange(len(self.rows))
        return lookup[rows]

    @_remembered
    def points(self, view: str) -> np.ndarray:
        if 2 * len(self.rows) > self.x.shape[0]:  # cheaper than a copy of the rows
            return self.viewer[view](self.x)[self.rows]
        return self.viewer[view](self.x[self.rows])

    @_remembered
    def in_noise_units(self, view: str, axes: int) -> np.ndarray:
        """The view's leading axes, turned so that the noise is the identity.

        The noise is the covariance below which no cluster is believed: a floor, and what the ties of discrete
        columns hide.
        """
        points = self.points(view)[:, :axes]
        noise = (RECIPE.least_variance * points.var(axis=0, dtype=float).mean() + 1e-30) * np.eye(
            points.shape[1]
        )
        ties = self._tie_loadings(view)[:, :axes]
        noise += ties.T @ ties
        return points @ np.linalg.inv(np.linalg.cholesky(noise)).T.astype(np.float32)

    @_remembered
    def _tie_loadings(self, view: str) -> np.ndarray:
        """For each discrete column of a table: how far the spread that its ties hide would move a point."""
        fitted = self.viewer[view]
        if not self.viewer.is_narrow or fitted.unit_rows:
            return fitted.axes[:0]
        shares = self.viewer.tie_noise
        spreads = fitted.scaler(self.viewer.x).std(axis=0, dtype=float) * np.sqrt(shares / (1 - shares))
        return (fitted.axes * spreads[:, None])[shares > 0].astype(np.float32)

    @_remembered
    def dequantised(self, view: str) -> np.ndarray:
        """The points with that spread put back at random, so that no discrete column cuts a graph alone."""
        ties = self._tie_loadings(view)
        draws = np.random.default_rng(self.seed).standard_normal((len(self.rows), len(ties)), np.float32)
        return self.points(view) + draws @ ties

    @_remembered
    def graph(self, view: str, reach: str) -> sparse.csr_array:
        """The `near`, `far` or `own` graph. An entry is the total weight between two rows' samples."""
        if reach == "own":
            return self.own_graph
        n, points = len(self.rows), self.dequantised(view)
        if reach == "near":
            graph = affinity.affinity(points, min(self.neighbours or affinity.near_count(n, self.k), n - 1))
        else:
            count = affinity.far_count(n, self.k)
            graph = affinity.affinity(points, count, local=count)
        return affinity.with_duplicates(graph, self.counts)

    @_remembered
    def eigenpairs(self, view: str, reach: str, count: int) -> tuple[np.ndarray, np.ndarray]:
        return eigenpairs.lowest(self.graph(view, reach), count, self.seed)

    def embedding(self, view: str, reach: str) -> np.ndarray:
        """The diffusion map of a graph; of a far one, from just k eigenvectors."""
        count = self.k if reach == "far" else self.k + min(self.k, 50)
        return partitions.diffusion_map(*self.eigenpairs(view, reach, count), self.k)

    @_remembered
    def tree(self, view: str) -> np.ndarray:
        return partitions.spanning_tree(self.dequantised(view))
