"""One factorization: lay the matrix out, start, fit a sample of a tall one, fit all, keep the best lane."""

import dataclasses

import jax
import numpy as np
from scipy import sparse
from scipy.optimize import linear_sum_assignment
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from rbsmf_jax.graphs import Edges
from rbsmf_jax.numerics.cells import Cells, Dense
from rbsmf_jax.recipe.affinity import affinity, to_edges
from rbsmf_jax.recipe.matrix import Matrix
from rbsmf_jax.recipe.parts import tails, together
from rbsmf_jax.recipe.parts.first_factors import Pair
from rbsmf_jax.recipe.parts.parts import Parts
from rbsmf_jax.recipe.parts.settings import Settings
from rbsmf_jax.recipe.parts.storage import Storage

SAMPLE_ROWS, SAMPLE_ROWS_PER_COMPONENT = 2000, 100
"""A tall matrix is first fitted on a sample of at least this size, if that is at most half of it."""

SAMPLE_TOL = 0.2
"""The sample's steps are cheap, so it is fitted to this share of `tol`."""

NEIGHBOURS, GRAPH_DIMENSIONS = 10, 50
"""The graph that is built joins each sample to this many others, by this many singular vectors."""


@dataclasses.dataclass(frozen=True)
class FittedParts:
    parts: Parts
    usage: np.ndarray
    """W, in the data's own units."""
    sample_weights: np.ndarray
    error: float
    steps: int
    converged: bool
    stability: np.ndarray | None


def fit(
    x: Matrix,
    has_missing: bool,
    storage: Storage,
    rank: int,
    settings: Settings,
    *,
    restarts: int,
    graph: sparse.csr_array | None,
    given: Pair | None,
    rng: np.random.Generator,
) -> FittedParts:
    """Factorizes `x`. `given`, in the data's own units, replaces the first start."""
    n, m = x.shape
    root = storage.root
    cells = storage.cells(x, has_missing)
    edges = None if graph is None else _edges(graph, cells.shape[0])
    width = together.width(rank)
    sample = _sample(cells, n, rank) if graph is None and given is None else None
    rows = np.arange(n) if sample is None else np.flatnonzero(np.arange(n) % sample.blocks < sample.visited)
    starts = settings.starts(x if sample is None else x[rows], storage.unit, rank, restarts, rng)
    if given is not None:
        starts[0] = given[0] / root, given[1] / root
    params = settings.params(x.shape, storage.unit)
    if sample is not None:
        early = settings.params((len(rows), m), storage.unit, tol=SAMPLE_TOL * params.tol)
        starts = [(_spread(usage, rows, n, 0), components) for usage, components in starts]
        ends = together.run(sample, None, early, starts, width)
        starts = [_continued(lane, rows, n) for lane in ends]
        params = dataclasses.replace(params, settling_steps=1.0)
    best, *others = sorted(together.run(cells, edges, params, starts, width), key=lambda lane: lane.objective)
    components = best.components[:m, :rank]
    rivals = [lane.components[:m, :rank] for lane in others]
    return FittedParts(
        Parts(
            storage,
            np.ascontiguousarray(components.T, x.dtype) * root,
            _typical_usage(best, slice(n))[:rank],
            jax.tree.map(lambda scale: scale[:m], best.scales),
        ),
        usage=best.usage[:n, :rank].astype(x.dtype) * root,
        sample_weights=best.sample_weights[:n],
        error=float(best.error) * root**settings.degree,
        steps=int(best.steps),
        converged=bool(best.change < settings.tol),
        stability=stability(components, rivals) if rivals else None,
    )


def _sample(cells: Cells, n: int, rank: int) -> Dense | None:
    """The same cells with only the first blocks visited, or None if that would save little."""
    if not isinstance(cells, Dense):
        return None
    visited = -(-max(SAMPLE_ROWS, SAMPLE_ROWS_PER_COMPONENT * rank) * cells.blocks // n)
    return dataclasses.replace(cells, visited=visited) if 2 * visited <= cells.blocks else None


def _spread(usage: np.ndarray, rows: np.ndarray, n: int, others: np.ndarray | float) -> np.ndarray:
    whole = np.full((n, usage.shape[1]), others, np.float32)
    whole[rows] = usage
    return whole


def _typical_usage(lane: together.Restart, rows: np.ndarray | slice) -> np.ndarray:
    """The mean, to which a distrusted row adds little."""
    weights = lane.sample_weights[rows] + np.float32(1e-30)
    return weights @ lane.usage[rows] / weights.sum()


def _continued(lane: together.Restart, rows: np.ndarray, n: int) -> Pair:
    """A start for all n rows from a fit of some."""
    return _spread(lane.usage[rows], rows, n, _typical_usage(lane, rows)), lane.components


def neighbour_graph(x: Matrix, storage: Storage, rng: np.random.Generator) -> sparse.csr_array:
    """Joins samples that are near each other; or that point the same way, in data that is mostly zeros."""
    points = tails.filled((x / np.float64(storage.unit)).astype(np.float32))
    points = normalize(points) if storage.mostly_zero else points
    if sparse.issparse(points) or points.shape[1] > GRAPH_DIMENSIONS:
        left, strengths, _ = randomized_svd(
            points, GRAPH_DIMENSIONS, n_iter=2, random_state=rng.integers(2**31)
        )
        points = left * strengths
    return affinity(np.ascontiguousarray(points), min(NEIGHBOURS, len(points) - 1))


def _edges(graph: sparse.csr_array, size: int) -> Edges:
    """The graph among the padded rows, with a mean degree of 1 so that α means the same for every graph."""
    graph = sparse.csr_array(graph * (graph.shape[0] / graph.sum()), dtype=np.float32)
    return to_edges(graph, size)


def stability(components: np.ndarray, rivals: list[np.ndarray]) -> np.ndarray:
    """Each component's mean cosine with its partner in the other fits, matched one to one."""
    cosines = [normalize(components.T) @ normalize(rival.T).T for rival in rivals]
    return np.mean([table[linear_sum_assignment(table, maximize=True)] for table in cosines], axis=0).clip(
        0, 1
    )
