"""How well a grouping survives resampling."""

import dataclasses

import numpy as np
from scipy.optimize import linear_sum_assignment

from rbsmf_jax.recipe import criteria, partial_labels
from rbsmf_jax.recipe.candidates import Candidate
from rbsmf_jax.recipe.constants import RECIPE
from rbsmf_jax.recipe.geometry import Geometry
from rbsmf_jax.recipe.prototypes import Prototypes

SHARE = 0.8


def stability(
    winner: Candidate, geometry: Geometry, labels: np.ndarray, given: np.ndarray, resamples: int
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
    jaccard, agreement = np.zeros(k), np.zeros(n)
    for _ in range(resamples):
        drawn = np.sort(rng.choice(n, size, replace=False))
        part = dataclasses.replace(geometry.part(drawn, winner.view), seed=int(rng.integers(2**31)))
        found = partial_labels.guided(winner, part, winner.partition(part), given[drawn])
        prototypes = Prototypes.fit(part.points(winner.view), part.counts, found)
        again = prototypes.labels[prototypes.closest(geometry.points(winner.view))]
        again[drawn] = found
        shared = criteria.overlaps(labels, again, geometry.counts)
        overlap = shared / (shared.sum(axis=1, keepdims=True) + shared.sum(axis=0) - shared).clip(1)
        clusters, matches = linear_sum_assignment(-overlap)
        jaccard[clusters] += overlap[clusters, matches]
        partners = np.full(k, -1)
        partners[clusters] = matches
        agreement += partners[labels] == again
    return jaccard / resamples, agreement / resamples
