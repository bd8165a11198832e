"""How known labels guide a candidate, and the graph of the factorization."""

import numpy as np
from scipy import sparse
from scipy.optimize import linear_sum_assignment
from sklearn.preprocessing import normalize

from rbsmf_jax.recipe import affinity, matrix, neighbours
from rbsmf_jax.recipe.candidates import Candidate
from rbsmf_jax.recipe.constants import RECIPE
from rbsmf_jax.recipe.geometry import Geometry


def guided(candidate: Candidate, geometry: Geometry, unaided: np.ndarray, given: np.ndarray) -> np.ndarray:
    """The candidate's partition under the labels `given`, which are −1 where unknown.

    `unaided` is its first partition without them, which seeds the clusters that have no label.
    """
    k, held = geometry.k, given >= 0
    if not held.any():
        return candidate.finished(geometry, unaided, held)
    votes = np.zeros((k, k))
    np.add.at(votes, (unaided[held], given[held]), 1)
    labels = linear_sum_assignment(-votes)[1][unaided]
    if candidate.method == "kmeans":
        points = geometry.points(candidate.view)
        seeds = _seeds(given, labels, points)
        centres = np.nan_to_num(matrix.means(points, seeds, k, seeds >= 0)).astype(points.dtype)
        labels = neighbours.find(centres, points, 1)[0][:, 0]
    elif candidate.uses_graph:
        embedding = candidate.embedding(geometry)
        graph = constrained(geometry.graph(candidate.view, geometry.reach), given)
        labels = _spread(affinity.normalised(graph), _seeds(given, labels, embedding), embedding, k)
    return candidate.finished(geometry, np.where(held, given, labels), held)


def constrained(graph: sparse.csr_array, given: np.ndarray) -> sparse.csr_array:
    """Cuts the edges between different known labels, and chains the samples that share one."""
    rows = np.flatnonzero(given >= 0)
    if not len(rows):
        return graph
    pairs = graph.tocoo()
    a, b = given[pairs.row], given[pairs.col]
    kept = sparse.csr_array(
        (np.where((a < 0) | (b < 0) | (a == b), pairs.data, 0), pairs.coords), graph.shape
    )
    rows = rows[np.argsort(given[rows], kind="stable")]
    weights = np.where(given[rows[:-1]] == given[rows[1:]], np.median(pairs.data), 0)
    chain = sparse.csr_array((weights, (rows[:-1], rows[1:])), graph.shape)
    return kept + chain + chain.T


def _seeds(given: np.ndarray, labels: np.ndarray, points: np.ndarray) -> np.ndarray:
    """`given`, and for each cluster of `labels` that has no known label, its most central points."""
    seeds = given.copy()
    named, sizes = np.unique(given[given >= 0], return_counts=True)
    for cluster in np.setdiff1d(labels[given < 0], named):
        rows = np.flatnonzero((labels == cluster) & (given < 0))
        offsets = np.linalg.norm(points[rows] - points[rows].mean(axis=0), axis=1)
        seeds[rows[np.argsort(offsets)[: int(np.median(sizes))]]] = cluster
    return seeds


def _spread(graph: sparse.csr_array, seeds: np.ndarray, embedding: np.ndarray, k: int) -> np.ndarray:
    """Label spreading (Zhou et al. 2004), then a pull towards the nearest class in the diffusion map.

    A class's score is damped by its count of seeds, so that a large one does not flood the rest.
    """
    sources = (seeds[:, None] == np.arange(k)).astype(np.float32)
    scores = np.zeros_like(sources)
    for _ in range(round(2 / (1 - RECIPE.spreading))):
        scores = RECIPE.spreading * (graph @ (scores + sources))
    scores = normalize(scores / np.sqrt(sources.sum(axis=0).clip(1)), "l1")
    labels = np.where(seeds >= 0, seeds, scores.argmax(axis=1))
    centres = np.nan_to_num(matrix.means(embedding, labels, k, (seeds >= 0) | scores.any(axis=1)))
    scores += embedding @ centres.T - np.sum(centres**2, axis=1) / 2
    return np.where(seeds >= 0, seeds, scores.argmax(axis=1))
