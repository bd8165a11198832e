"""Improving a partition by EM: as a robust mixture, or as topics."""

import numpy as np

from rbsmf_jax.driver import Status
from rbsmf_jax.models import mixture
from rbsmf_jax.recipe import matrix, padding, sampling, shapes
from rbsmf_jax.recipe.constants import RECIPE
from rbsmf_jax.recipe.geometry import Geometry
from rbsmf_jax.support import threads


def robust(geometry: Geometry, view: str, start: np.ndarray, k: int, held: np.ndarray) -> np.ndarray:
    """The labels of a robust mixture from `start`, of which the `held` ones stay.

    Of very many rows, a share of each cluster fits it, and it then places them all.
    """
    points, whitening = geometry.points(view), geometry.to_noise_units(view, max(RECIPE.mixture_axes, k))
    drawn, counts = _share_of_each(start, geometry.counts)
    problem = padding.padded(points[drawn] @ whitening, counts, k, start[drawn], held[drawn])
    shared = k > RECIPE.own_covariances
    params = mixture.Params(floor=1.0, tol=RECIPE.settled, shared=shared, max_steps=RECIPE.mixture_steps)
    result = padding.solve_mixture(problem, params)
    if int(result.status) == Status.NOT_FINITE:
        return start
    if len(drawn) == len(start):
        return np.asarray(result.labels)[: len(start)]
    fitted, shape = padding.mixture_components(result.state, problem, params), (2**13, problem.x.shape[1])

    def place(rows: slice) -> np.ndarray:
        return np.asarray(
            padding.likeliest_clusters(fitted, shapes.pad(points[rows] @ whitening, *shape), params)
        )

    labels = np.concatenate(threads.each(place, matrix.runs(len(start), shape[0])))
    return np.where(held, start, labels[: len(start)])


def _share_of_each(labels: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """About `mixture_rows` rows, with all those of a small cluster, and how many samples each stands for."""
    if len(labels) <= RECIPE.mixture_rows:
        return np.arange(len(labels)), counts
    clusters = [np.flatnonzero(labels == label) for label in np.unique(labels)]
    drawn = [rows[sampling.spaced(len(rows), RECIPE.mixture_rows // len(clusters) + 1)] for rows in clusters]
    weights = [counts[own] * len(rows) / len(own) for own, rows in zip(drawn, clusters, strict=True)]
    return np.concatenate(drawn), np.concatenate(weights)


def topics(geometry: Geometry, start: np.ndarray, k: int, held: np.ndarray) -> np.ndarray:
    """As `robust`, for a multinomial mixture of the counts' roots."""
    words, counts = geometry.rooted_counts(), geometry.counts.astype(np.float32)
    by_document, by_word = matrix.multiplier(words), matrix.multiplier(words, transposed=True)
    sharpness = RECIPE.topic_length / words.sum(axis=1).clip(1e-30)[:, None]
    background = RECIPE.topic_smoothing * (counts @ words) / k + np.float32(1e-12)

    posterior = given = np.eye(k, dtype=np.float32)[start]
    for _ in range(np.clip(RECIPE.topic_work // len(start), 2, RECIPE.mixture_steps)):
        members = counts[:, None] * posterior
        uses = by_word(members) + background[:, None]
        log_odds = sharpness * by_document(np.log(uses / uses.sum(axis=0))) + np.log(
            members.sum(axis=0) + 1e-9
        )
        last, posterior = posterior, matrix.softmax(log_odds)
        posterior[held] = given[held]
        if np.abs(posterior - last).sum() < 2 * RECIPE.settled * len(start):
            break
    return posterior.argmax(axis=1)
