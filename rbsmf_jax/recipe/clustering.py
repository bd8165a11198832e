"""One label-free run of RBSMF on prepared points: the start, the factorization and soft memberships."""

import dataclasses
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize

from rbsmf_jax.driver import Status, solve
from rbsmf_jax.models import rbsmf
from rbsmf_jax.problem import Problem
from rbsmf_jax.recipe import affinity, known, matrix, start
from rbsmf_jax.support.errors import InputError

Progress = Callable[[str], None]


@dataclasses.dataclass(frozen=True)
class Clustering:
    labels: np.ndarray
    start: np.ndarray
    indicator: np.ndarray
    memberships: np.ndarray
    """n×k, rows that sum to 1 and peak at the label: where a short walk on the graph ends."""
    learned: sparse.csr_array
    """S, before its last projection."""
    residuals: np.ndarray


def _spread(graph: sparse.csr_array, labels: np.ndarray, k: int, keep: float, steps: int) -> np.ndarray:
    """Σ_t (keep · W)^t Y for t from 1 to `steps`, where Y is the labels' indicator."""
    sources = (labels[:, None] == np.arange(k)).astype(np.float32)
    total = keep * (graph @ sources)
    for _ in range(steps - 1):
        total = keep * (graph @ (total + sources))
    return total


def _propagate(graph: sparse.csr_array, seeds: np.ndarray, embedding: np.ndarray, k: int) -> np.ndarray:
    """Label spreading (Zhou et al. 2004), then a pull towards the nearest class in the diffusion map.

    A class's score is damped by its count of seeds, so that a large one does not flood the rest.
    """
    damping = np.sqrt(np.bincount(seeds[seeds >= 0], minlength=k).clip(1), dtype=np.float32)
    scores = normalize(_spread(graph, seeds, k, 0.95, 40) / damping, "l1")
    labels = np.where(seeds >= 0, seeds, scores.argmax(axis=1))
    centres = np.nan_to_num(matrix.means(embedding, labels, k, (seeds >= 0) | scores.any(axis=1)))
    scores += embedding @ centres.T - np.sum(centres**2, axis=1) / 2
    return np.where(seeds >= 0, seeds, scores.argmax(axis=1))


def _fill_empty(labels: np.ndarray, k: int, fixed: np.ndarray) -> np.ndarray:
    """Gives each empty cluster one free sample of the largest."""
    labels = labels.astype(np.int32)
    for cluster in np.setdiff1d(np.arange(k), labels):
        sizes = np.where(fixed, 0, np.bincount(labels)[labels])
        if sizes.max() > 1:
            labels[sizes.argmax()] = cluster
    return labels


def _immovable(graph: sparse.csr_array, counts: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The rows that the factorization would misjudge, since it sees each point once.

    They are the much repeated ones, and those within reach of a cluster of one point, to which a
    bi-stochastic graph must tie them.
    """
    alone = np.bincount(labels)[labels] == 1
    return (counts > 2) | (graph @ alone > 0) | np.roll(alone, 1) | np.roll(alone, -1)


def cluster(
    points: np.ndarray,
    counts: np.ndarray,
    graph: sparse.csr_array,
    k: int,
    rng: np.random.Generator,
    labelled: np.ndarray,
    progress: Progress,
) -> Clustering:
    """Groups `points`, which stand for `counts` samples each. `labelled` holds known clusters, or −1."""
    n, fixed = len(points), labelled >= 0
    progress("finding a start")
    graph = affinity.normalised(
        affinity.with_twins(known.constrain(graph, labelled) if fixed.any() else graph, counts)
    )
    edges, key, params = affinity.to_edges(graph), np.zeros(2, np.uint32), rbsmf.Params.label_free(n, k)

    def problem(x: Any, labels: Any, held: Any) -> Problem:
        return Problem(x, k, edges, labels.astype(np.int32), held)

    lowered = solve.lower(rbsmf, key, problem(points, labelled, fixed), params)
    with ThreadPoolExecutor(1) as pool:
        compiled = pool.submit(lowered.compile)  # while the start is found
        first, embedding = start.unaided(points, counts, start.spectrum(edges, k + min(k, 50), rng), k, rng)
        first = _fill_empty(first, k, np.zeros(n, bool))
        if fixed.any():
            first = _fill_empty(
                _propagate(graph, known.seeds(labelled, first, embedding), embedding, k), k, fixed
            )
        del embedding

    progress("factorizing")
    x = points / np.float32(max(np.median(matrix.misfits(points, first, k)), 1e-3))
    result = compiled.result()(key, problem(x, first, fixed | _immovable(graph, counts, first)), params)
    if int(result.status) == Status.NOT_FINITE:
        raise InputError("the factorization did not stay finite on this data")
    labels = _fill_empty(np.where(fixed, labelled, np.asarray(result.labels)), k, fixed)

    if len(np.unique(labels)) < k:
        raise InputError(f"the known labels leave too few free samples to fill {k} clusters; ask for fewer")

    own = labels[:, None] == np.arange(k)
    walked = _spread(graph, labels, k, 1.0, 4) + np.float32(1e-3) * own
    walked = np.where(own, 1.01 * walked.max(axis=1, keepdims=True), walked * ~fixed[:, None])
    residuals = np.asarray(result.residuals)[: int(result.steps)]
    learned = affinity.from_edges(result.state.learned.graph)
    return Clustering(
        labels,
        first,
        np.asarray(result.state.indicator),
        normalize(walked, "l1", copy=False),
        learned,
        residuals,
    )
