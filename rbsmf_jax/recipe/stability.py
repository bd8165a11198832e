"""How well a clustering survives resampling."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import linear_sum_assignment

from rbsmf_jax.recipe.assigner import vote
from rbsmf_jax.recipe.clustering import Clustering

SHARE = 0.8


def stability(
    refit: Callable[[np.ndarray], Clustering],
    points: np.ndarray,
    labels: np.ndarray,
    resamples: int,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """Each cluster's mean Jaccard index with its match in a refit (Hennig 2007), and each point's agreement.

    `refit(rows)` clusters a random 80% of the points, and the rest are placed by their neighbours. Refits are
    matched to `labels` through a k×k table, so there is no n×n consensus matrix.
    """
    n, k = len(points), labels.max() + 1
    jaccard, agreement = np.zeros(k), np.zeros(n)
    for _ in range(resamples):
        drawn = rng.permutation(n) < max(SHARE * n, k, 2)
        fit, again = refit(np.flatnonzero(drawn)), np.empty(n, int)
        again[drawn] = fit.labels
        if not drawn.all():
            again[~drawn] = vote(points[drawn], fit.memberships, points[~drawn])[0].argmax(axis=1)
        size = fit.memberships.shape[1]
        shared = np.bincount(labels * size + again, minlength=k * size).reshape(k, size)
        overlap = shared / (shared.sum(axis=1, keepdims=True) + shared.sum(axis=0) - shared).clip(1)
        clusters, matches = linear_sum_assignment(-overlap)
        jaccard += overlap[clusters, matches]
        agreement += matches[labels] == again
    return jaccard / resamples, agreement / resamples
