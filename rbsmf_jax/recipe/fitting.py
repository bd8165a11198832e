"""The estimator's recipe from an encoded matrix to a result for every row."""

import dataclasses
import functools

import numpy as np
from scipy import ndimage, sparse

from rbsmf_jax.graphs.bistochastic import polish
from rbsmf_jax.recipe import affinity, matrix
from rbsmf_jax.recipe.assigner import Assigner, vote
from rbsmf_jax.recipe.clustering import Clustering, Progress, cluster
from rbsmf_jax.recipe.samples import Prepared, nearby_order
from rbsmf_jax.recipe.stability import stability
from rbsmf_jax.recipe.view import View


@dataclasses.dataclass(frozen=True)
class LearnedGraph:
    """S over the distinct samples of a fit, and how it extends to all rows."""

    distinct: sparse.csr_array
    places: np.ndarray
    """For every row, its own or its nearest distinct sample."""
    rows: np.ndarray
    """The row that holds each distinct sample's edges."""

    @functools.cached_property
    def full(self) -> sparse.csr_array:
        """The nearest bi-stochastic graph, in which twins and outliers join the cycle at their place."""
        n, pairs = len(self.places), self.distinct.tocoo()
        order = np.argsort(self.places, kind="stable")
        rank = np.argsort(order)
        ends = rank[self.rows]
        edges = affinity.to_edges(sparse.csr_array((pairs.data, (ends[pairs.row], ends[pairs.col])), (n, n)))
        pairs = affinity.from_edges(polish(edges)).tocoo()
        return sparse.csr_array((pairs.data, tuple(order.astype(np.int32)[i] for i in pairs.coords)), (n, n))


@dataclasses.dataclass(frozen=True)
class Fit:
    """A finished fit. Arrays have a row for each row of the input, unless they are about clusters."""

    assigner: Assigner
    graph: LearnedGraph
    labels: np.ndarray
    start_labels: np.ndarray
    indicator: np.ndarray
    confidence: np.ndarray
    outlier_scores: np.ndarray
    centres: np.ndarray
    residuals: np.ndarray
    cluster_stability: np.ndarray | None
    sample_stability: np.ndarray | None


def _robust_centres(
    scaled: matrix.Matrix, members: np.ndarray, labels: np.ndarray, k: int
) -> tuple[np.ndarray, np.ndarray]:
    """The `members`' centres, which a few far ones must not drag, and each row's distance from its own."""

    def measure(members: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        centres = np.nan_to_num(matrix.means(scaled, labels, k, members)).astype(np.float32)
        return centres, matrix.distances(scaled, centres, labels)

    centres, distances = measure(members)
    near = members & (distances <= 3 * ndimage.median(distances, labels, np.arange(k))[labels])
    dropped = np.bincount(labels, members & ~near) > 0.01 * np.bincount(labels)
    return measure(near) if dropped.any() else (centres, distances)


def fit(
    x: matrix.Matrix,
    observed: np.ndarray | float,
    samples: Prepared,
    k: int,
    known: np.ndarray,
    graph: sparse.csr_array | None,
    *,
    whiten: bool,
    neighbours: int | None,
    resamples: int,
    rng: np.random.Generator,
    progress: Progress,
) -> Fit:
    """Clusters the distinct, ordinary rows of `x`, then places their twins and the outliers.

    `observed` is the share of each row that is not missing, and `known` its known cluster or −1."""
    progress("finding neighbours")
    view = View.fit(samples.scaled, samples.rows[samples.ordinary[samples.rows]], k, whiten)
    points = view(samples.scaled)
    order = nearby_order(points[samples.rows])
    rows, places = samples.rows[order], np.argsort(order)[samples.places]
    aside, counts = samples.places < 0, samples.counts[order]
    strays, points = points[aside], points[rows]
    labelled = np.full(len(rows), -1)
    labelled[places[known >= 0]] = known[known >= 0]

    def run(part: np.ndarray | slice, progress: Progress = lambda _: None) -> Clustering:
        own = points[part]
        count = min(neighbours or affinity.default_neighbours(len(own), k), len(own) - 1)
        weights = affinity.affinity(own, count) if graph is None else graph[rows[part]][:, rows[part]]
        return cluster(own, counts[part], weights, k, rng, labelled[part], progress)

    result = run(slice(None), progress)
    memberships = result.memberships[places]
    if aside.any():
        memberships[aside], places[aside] = vote(points, result.memberships, strays)
    labels = np.where(known >= 0, known, memberships.argmax(axis=1))

    members = samples.ordinary | (np.bincount(labels, samples.ordinary) == 0)[labels]
    centres, distances = _robust_centres(samples.scaled, members, labels, k)
    typical = float(np.median(distances[distances > 1e-6])) if (distances > 1e-6).any() else 1.0
    assigner = Assigner(samples.scaler, samples.imputer, view, points, result.memberships, centres, typical)
    confidence, scores = assigner.judge(distances, memberships, observed)

    per_cluster = per_sample = None
    if resamples:
        progress("resampling")
        per_cluster, per_point = stability(run, points, result.labels, resamples, rng)
        per_sample = per_point[places]
    return Fit(
        assigner=assigner,
        graph=LearnedGraph(result.learned, places, rows),
        labels=labels,
        start_labels=result.start[places],
        indicator=result.indicator[places],
        confidence=np.where(known >= 0, 1, confidence),
        outlier_scores=scores,
        centres=matrix.means(x, labels, k, members),
        residuals=result.residuals,
        cluster_stability=per_cluster,
        sample_stability=per_sample,
    )
