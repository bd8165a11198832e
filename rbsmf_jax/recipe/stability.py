"""How well a grouping survives resampling."""

import dataclasses

import numpy as np
from scipy.optimize import linear_sum_assignment

from rbsmf_jax.recipe import criteria, partial_labels
from rbsmf_jax.recipe.candidates import Candidate
from rbsmf_jax.recipe.constants import RECIPE
from rbsmf_jax.recipe.geometry import Geometry
from rbsmf_jax.recipe.prototypes import Prototypes
from rbsmf_jax.recipe.task import Task
from rbsmf_jax.support import threads

SHARE = 0.8


def stability(
    task: Task, winner: Candidate, geometry: Geometry, labels: np.ndarray, given: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each cluster's mean Jaccard index with its match in a refit (Hennig 2007), and each row's agreement.

    A refit runs the winner on a random 80% of the rows, or on a bounded number, and places the rest by its
    prototypes. It is matched to `labels` through a k×k table, so there is no n×n consensus matrix.
    """
    n, k, rng = len(labels), geometry.k, np.random.default_rng(geometry.seed)
    most = {"own": n, "tree": RECIPE.judged_rows, "loose": RECIPE.judged_rows}.get(
        winner.method, RECIPE.fitted_rows
    )
    size = max(min(round(SHARE * n), most), k, 2)
    points = geometry.points(winner.view)

    def refit(seed: int) -> tuple[np.ndarray, np.ndarray]:
        task.progress("resampling")
        drawn = np.sort(np.random.default_rng(seed).choice(n, size, replace=False))
        part = dataclasses.replace(geometry.part(drawn, winner.view), seed=seed)
        found = partial_labels.guided(winner, part, winner.partition(part), given[drawn])
        prototypes = Prototypes.fit(points[drawn], part.counts, found)
        again = prototypes.labels[prototypes.closest(points)]
        again[drawn] = found
        return _compared(labels, again, geometry.counts)

    jaccards, agreements = zip(
        *threads.each(refit, rng.integers(2**31, size=task.resamples).tolist()), strict=True
    )
    return np.mean(jaccards, axis=0), np.mean(agreements, axis=0)


def _compared(labels: np.ndarray, again: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each cluster's Jaccard index with its match in `again`, and whether each row is in that match."""
    shared = criteria.overlaps(labels, again, counts)
    overlap = shared / (shared.sum(axis=1, keepdims=True) + shared.sum(axis=0) - shared).clip(1)
    clusters, matches = linear_sum_assignment(-overlap)
    jaccard, partners = np.zeros(len(shared)), np.full(len(shared), -1)
    jaccard[clusters], partners[clusters] = overlap[clusters, matches], matches
    return jaccard, partners[labels] == again
