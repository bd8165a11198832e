"""From a factorization of the distinct rows to an answer for every row."""

import dataclasses

import numpy as np
from scipy import ndimage, sparse

from rbsmf_jax.recipe import criteria, matrix, neighbours
from rbsmf_jax.recipe.confidence import among_neighbours, typicality
from rbsmf_jax.recipe.constants import RECIPE
from rbsmf_jax.recipe.contest import Contest
from rbsmf_jax.recipe.geometry import Geometry
from rbsmf_jax.recipe.grouping import Coordinates, Grouping, Standing
from rbsmf_jax.recipe.learned_graph import LearnedGraph
from rbsmf_jax.recipe.predictor import Ballot, Predictor, scaled_distances
from rbsmf_jax.recipe.prepared import Rows
from rbsmf_jax.recipe.prototypes import Prototypes
from rbsmf_jax.recipe.refine import Factorization
from rbsmf_jax.recipe.scale import Scaler
from rbsmf_jax.recipe.task import Task


@dataclasses.dataclass(frozen=True)
class Solution:
    """A factorization of the rows of a geometry, in one of its views."""

    geometry: Geometry
    view: str
    graph: sparse.csr_array
    start: np.ndarray
    factors: Factorization
    support: np.ndarray
    """For each row, from 0 to 1: how far other candidates agree."""


def gather(
    task: Task, rows: Rows, solution: Solution, names: list[str], given: np.ndarray, structured: bool
) -> Grouping:
    """Numbers the clusters, places the duplicates and the outliers, and scores every row."""
    geometry, factors, k = solution.geometry, solution.factors, len(names)
    points, view = geometry.points(solution.view), geometry.viewer[solution.view]
    numbers = _numbering(geometry, factors.labels, given, k)
    found = numbers[factors.labels]
    support = solution.support * among_neighbours(solution.graph, geometry.counts, found)
    support *= typicality(points, geometry.counts, found)
    support = support if structured else support / k  # any split of one cloud is as good as another
    prototypes = Prototypes.fit(points, geometry.counts, found)
    memberships = np.eye(k, dtype=np.float32)[prototypes.labels]
    ballot = Ballot(
        prototypes.points,
        memberships,
        (prototypes.averaging @ support).astype(np.float32),
        RECIPE.voters,
        RECIPE.sharpness,
    )

    aside = rows.places < 0
    places = geometry.positions(rows.distinct)[rows.places]
    labels, support = found[places], support[places]
    if aside.any():
        strays = view(rows.x[aside])
        votes, support[aside] = ballot(strays)
        labels[aside] = votes.argmax(axis=1)
        places[aside] = neighbours.find(points, strays, 1)[0][:, 0]

    members = rows.ordinary | (np.bincount(labels, rows.ordinary) == 0)[labels]
    centres = _robust_centres(geometry, prototypes, rows.imputer.scaler)
    distances = scaled_distances(rows.x, rows.imputer.scaler, centres, labels)
    spread = distances[members & (distances > 1e-6)]
    typical = float(np.median(spread)) if len(spread) else 1.0
    predictor = Predictor(rows.imputer, view, ballot, centres, typical, empty_is_missing=rows.kind == "words")
    confidence, scores = predictor.weigh(task.x, task.missing > 0, distances, support)
    links = factors.learned * (solution.graph != 0)  # less the edge layout's cycle, which joins strangers
    learned = LearnedGraph.spread(links, places)
    return Grouping(
        predictor=predictor,
        names=names,
        labels=labels,
        start_labels=numbers[solution.start][places],
        confidence=np.where(given >= 0, 1, confidence),
        outlier_scores=scores,
        centres=_centres(task, labels, k, members),
        residuals=factors.residuals,
        converged=factors.converged,
        structured=structured,
        missing=task.missing,
        choice=None,
        standings=[],
        alternatives=np.zeros((0, len(labels)), int),
        cluster_stability=None,
        sample_stability=None,
        coordinates=Coordinates(points, factors.indicator[:, np.argsort(numbers)][places], learned),
    )


def runners_up(rows: Rows, contest: Contest, labels: np.ndarray) -> tuple[list[Standing], np.ndarray]:
    """How each candidate did, and every row's label in the best ones that really differ from `labels`."""
    sample = contest.geometry
    chosen = contest.alternatives(labels[sample.rows])
    agreements = criteria.adjusted_rands(contest.partitions, [labels[sample.rows]], sample.counts)
    standings = [
        Standing(
            name=candidate.name,
            k=sample.k,
            score=float(contest.scores[at] - contest.scores[0]),
            ari=float(agreements[at, 0]),
            description=candidate.description,
            alternative=chosen.index(at) if at in chosen else None,
        )
        for at, candidate in enumerate(contest.candidates)
    ]
    alternatives = [
        _extended(rows, sample, contest.candidates[at].view, contest.partitions[at]) for at in chosen
    ]
    return standings, np.array(alternatives, int).reshape(len(chosen), len(labels))


def _extended(rows: Rows, sample: Geometry, view: str, labels: np.ndarray) -> np.ndarray:
    """A partition of the sample, for every row."""
    distinct = np.full(len(rows.distinct) + 1, -1)
    distinct[rows.places[sample.rows]] = _numbering(sample, labels, np.full(1, -1), sample.k)[labels]
    extended = distinct[rows.places]
    others = extended < 0
    if others.any():
        prototypes = Prototypes.fit(sample.points(view), sample.counts, extended[sample.rows])
        extended[others] = prototypes.labels[prototypes.closest(sample.viewer[view](rows.x)[others])]
    return extended


def _numbering(geometry: Geometry, labels: np.ndarray, given: np.ndarray, k: int) -> np.ndarray:
    """New numbers for the clusters: known ones keep theirs, and the rest go by size, largest first."""
    sizes = np.bincount(labels, geometry.counts, k)
    levels = np.bincount(labels, geometry.counts * geometry.x.sum(axis=1)[geometry.rows], k)  # to break ties
    free = np.setdiff1d(np.arange(k), given)
    numbers = np.arange(k)
    numbers[free[np.lexsort((levels[free], -sizes[free]))]] = free
    return numbers


def _centres(task: Task, labels: np.ndarray, k: int, members: np.ndarray) -> np.ndarray:
    """The members' means. Where all cells but one are missing it is NaN, or it would give that one away."""
    centres = matrix.means(task.x, labels, k, members)
    if task.missing:
        gaps = matrix.means(matrix.map_cells(np.isnan, task.x), labels, k, members)
        centres[(gaps > 0) & ((1 - gaps) * np.bincount(labels, members, k)[:, None] < 1.5)] = np.nan
    return centres


def _robust_centres(geometry: Geometry, prototypes: Prototypes, scaler: Scaler) -> np.ndarray:
    """Each cluster's scaled centre, which a few far rows must not drag.

    It averages a bounded number of the rows behind its prototypes, and so is never a single sample.
    """
    k, pairs = geometry.k, prototypes.averaging.tocoo()
    labels = prototypes.labels[pairs.row]
    strides = -(-np.bincount(labels) // RECIPE.rough_rows)
    drawn = np.arange(len(labels)) % strides[labels] == 0
    labels, positions = labels[drawn], pairs.col[drawn]
    scaled, weights = scaler(geometry.x[geometry.rows[positions]]), geometry.counts[positions]
    distances = matrix.distances(scaled, matrix.means(scaled, labels, k, weights), labels)
    usual = ndimage.median(distances, labels, np.arange(k))
    near = distances <= RECIPE.outlier_score * usual[labels]
    return matrix.means(scaled, labels, k, weights * near).astype(np.float32)
