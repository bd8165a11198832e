"""One factorization: lay the matrix out, start, fit a sample of a tall one, fit all, keep the best lane."""

import dataclasses
from typing import Any

import jax
import numpy as np
from scipy import sparse
from scipy.optimize import linear_sum_assignment
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from rbsmf_jax.graphs import Edges
from rbsmf_jax.models.misfits import Band, PerCell
from rbsmf_jax.numerics.cells import AllCells, Cells
from rbsmf_jax.recipe import neighbours
from rbsmf_jax.recipe.affinity import affinity, to_edges
from rbsmf_jax.recipe.matrix import Matrix
from rbsmf_jax.recipe.parts import bands, tails, together
from rbsmf_jax.recipe.parts.first_factors import Pair
from rbsmf_jax.recipe.parts.parts import Parts
from rbsmf_jax.recipe.parts.settings import Settings
from rbsmf_jax.recipe.parts.storage import Storage, extended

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


@dataclasses.dataclass(frozen=True)
class Job:
    """What is to be factorized, and from which starts."""

    x: Matrix
    storage: Storage
    rank: int
    settings: Settings
    restarts: int
    graph: sparse.csr_array | None
    given: Pair | None
    """It replaces the first start, and is in the data's own units."""


def fit(job: Job, rng: np.random.Generator) -> FittedParts:
    """The plain fit; or one within the columns' usual ranges, if that suits the typical cell better."""
    cells = job.storage.cells(job.x, job.settings.misfit.is_robust)
    if not isinstance(job.settings.misfit, PerCell) or job.storage.mostly_zero:
        return _fit_within(None, job, cells, rng)
    plain = _fit_within(bands.unlimited(job.x.shape[1]), job, cells, rng)
    rows, measured = bands.measured(job.x, rng)
    band = bands.suspected(job.storage.scaled(measured))
    if band is None:
        return plain
    banded = _fit_within(band, job, cells, rng)
    fitted = (own.usage[rows].astype(float) @ own.parts.components for own in (banded, plain))
    return banded if bands.is_better(measured, *fitted) else plain


def _fit_within(band: Band | None, job: Job, cells: Cells, rng: np.random.Generator) -> FittedParts:
    (n, m), rank, root = job.x.shape, job.rank, job.storage.root
    problem = together.posed(cells, None if job.graph is None else _edges(job.graph, cells.shape[0]))
    params = job.settings.params(job.x.shape, job.storage.unit, band=extended(band, cells.shape[1]))
    sample = _sample(cells, n, rank) if job.graph is None and job.given is None else None
    if sample is None:
        starts = _starts(job, job.x, band, rng)
    else:
        starts = _starts_from_sample(job, sample, band, rng)
        params = dataclasses.replace(params, settling_steps=1.0)
    ends = together.run(problem, params, starts, together.width(rank), job.settings, "fitting")
    if len(ends) > 1:
        ends.sort(key=lambda end: float(together.objective(problem, params, end)))
    best = ends[0]
    usage = best.factors.usage[:n, :rank]
    components, *rivals = (end.factors.components[:m, :rank] for end in ends)
    weights, error = jax.device_get(together.weights_and_error(together.posed(cells), params, best))
    return FittedParts(
        Parts(
            job.storage,
            np.ascontiguousarray(components.T, job.x.dtype) * root,
            _typical_usage(usage, weights[:n]),
            jax.tree.map(lambda scale: scale[:m], best.scales),
            band,
        ),
        usage=usage.astype(job.x.dtype) * root,
        sample_weights=weights[:n],
        error=float(error) * root**job.settings.degree,
        steps=int(best.steps),
        converged=bool(best.change < job.settings.tol),
        stability=stability(components, rivals) if rivals else None,
    )


def _starts(job: Job, x: Matrix, band: Band | None, rng: np.random.Generator) -> list[Pair]:
    starts = job.settings.starts(bands.within(band, job.storage.scaled(x)), job.rank, job.restarts, rng)
    if job.given is not None:
        starts[0] = job.given[0] / job.storage.root, job.given[1] / job.storage.root
    return starts


def _sample(cells: Cells, n: int, rank: int) -> AllCells | None:
    """The same cells with only the first blocks visited, or None if that would save little."""
    if not isinstance(cells, AllCells):
        return None
    visited = -(-max(SAMPLE_ROWS, SAMPLE_ROWS_PER_COMPONENT * rank) * cells.blocks // n)
    return dataclasses.replace(cells, visited=visited) if 2 * visited <= cells.blocks else None


def _starts_from_sample(
    job: Job, sample: AllCells, band: Band | None, rng: np.random.Generator
) -> list[Pair]:
    """The fits of the sample, with its typical usage for the other rows."""
    n, m = job.x.shape
    rows = np.flatnonzero(np.arange(n) % sample.blocks < sample.visited)
    problem = together.posed(sample)
    changes = {"tol": SAMPLE_TOL * job.settings.tol, "band": extended(band, sample.shape[1])}
    params = job.settings.params((len(rows), m), job.storage.unit, **changes)

    def spread(usage: np.ndarray, others: np.ndarray | float) -> np.ndarray:
        whole = np.full((n, usage.shape[1]), others, np.float32)
        whole[rows] = usage
        return whole

    def continued(end: Any) -> Pair:
        usage = end.factors.usage[rows]
        weights = np.asarray(together.weights_and_error(problem, params, end)[0])[rows]
        return spread(usage, _typical_usage(usage, weights)), end.factors.components

    starts = [(spread(usage, 0), components) for usage, components in _starts(job, job.x[rows], band, rng)]
    ends = together.run(problem, params, starts, together.width(job.rank), job.settings, "fitting a sample")
    return list(map(continued, ends))


def _typical_usage(usage: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The mean, to which a distrusted row adds little."""
    return np.average(usage, axis=0, weights=weights + np.float32(1e-30))


def neighbour_graph(x: Matrix, storage: Storage, rng: np.random.Generator) -> sparse.csr_array:
    """Joins samples that are near each other; or that point the same way, in data that is mostly zeros."""
    points = tails.filled(storage.scaled(x))
    points = normalize(points) if storage.mostly_zero else points
    if sparse.issparse(points) or points.shape[1] > GRAPH_DIMENSIONS:
        left, strengths, _ = randomized_svd(
            points, GRAPH_DIMENSIONS, n_iter=2, random_state=rng.integers(2**31)
        )
        points = left * strengths
    others = len(points) - 1
    nearest = neighbours.find_among(np.ascontiguousarray(points), min(NEIGHBOURS + 1, others))
    return affinity(*nearest, min(NEIGHBOURS, others))


def _edges(graph: sparse.csr_array, size: int) -> Edges:
    """The graph among the padded rows, with a mean degree of 1 so that α means the same for every graph."""
    graph = sparse.csr_array(graph * (graph.shape[0] / graph.sum()), dtype=np.float32)
    return to_edges(graph, size)


def stability(components: np.ndarray, rivals: list[np.ndarray]) -> np.ndarray:
    """Each component's mean cosine with its partner in the other fits, matched one to one."""
    cosines = [normalize(components.T) @ normalize(rival.T).T for rival in rivals]
    matched = [table[linear_sum_assignment(table, maximize=True)] for table in cosines]
    return np.mean(matched, axis=0).clip(0, 1)
