"""Improving a partition by EM: as a robust mixture, or as topics."""

import numpy as np

from rbsmf_jax.driver import Status
from rbsmf_jax.models import mixture
from rbsmf_jax.recipe import matrix
from rbsmf_jax.recipe.constants import RECIPE
from rbsmf_jax.recipe.geometry import Geometry
from rbsmf_jax.recipe.padding import padded, solve_mixture


def robust(geometry: Geometry, view: str, start: np.ndarray, k: int, held: np.ndarray) -> np.ndarray:
    """The labels of a robust mixture from `start`, of which the `held` ones stay."""
    points = geometry.in_noise_units(view, max(RECIPE.mixture_axes, k))
    problem = padded(points, geometry.counts, k, start, held)
    shared = k > RECIPE.own_covariances
    params = mixture.Params(floor=1.0, tol=RECIPE.settled, shared=shared, max_steps=_steps(len(problem.x)))
    result = solve_mixture(problem, params)
    return start if int(result.status) == Status.NOT_FINITE else np.asarray(result.labels)[: len(start)]


def topics(geometry: Geometry, start: np.ndarray, k: int, held: np.ndarray) -> np.ndarray:
    """As `robust`, for a multinomial mixture of the counts' roots."""
    words, counts = geometry.rooted_counts(), geometry.counts.astype(np.float32)
    by_document, by_word = matrix.multiplier(words), matrix.multiplier(words, transposed=True)
    sharpness = RECIPE.topic_length / words.sum(axis=1).clip(1e-30)[:, None]
    background = RECIPE.topic_smoothing * (counts @ words) / k + np.float32(1e-12)

    posterior = given = np.eye(k, dtype=np.float32)[start]
    for _ in range(_steps(len(start))):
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


def _steps(n: int) -> int:
    """Very many rows start from a sample's result, and get fewer steps."""
    return int(np.clip(RECIPE.mixture_work // n, 2, RECIPE.mixture_steps))
