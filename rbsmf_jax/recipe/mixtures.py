"""Improving a partition by EM: as a robust mixture, as topics, or as the communities of a graph."""

import numpy as np
from scipy import sparse, special

from rbsmf_jax.driver import Status
from rbsmf_jax.models import mixture
from rbsmf_jax.recipe.constants import RECIPE
from rbsmf_jax.recipe.geometry import Geometry
from rbsmf_jax.recipe.padding import padded, solve_mixture

STEPS = 20


def robust(geometry: Geometry, view: str, start: np.ndarray, k: int, held: np.ndarray) -> np.ndarray:
    """The labels of a robust mixture from `start`, of which the `held` ones stay."""
    points = geometry.in_noise_units(view, max(RECIPE.mixture_axes, k))
    problem = padded(points, geometry.counts, k, start, held)
    params = mixture.Params(floor=1.0, shared=k > RECIPE.own_covariances, max_steps=STEPS)
    result = solve_mixture(problem, params)
    return start if int(result.status) == Status.NOT_FINITE else np.asarray(result.labels)[: len(start)]


def topics(geometry: Geometry, start: np.ndarray, k: int, held: np.ndarray) -> np.ndarray:
    """As `robust`, for a multinomial mixture of the counts' roots."""
    words = sparse.csr_array(geometry.x[geometry.rows]).sqrt()
    words = (words / words.max()).astype(np.float32)
    lengths, counts = words.sum(axis=1).clip(1e-30), geometry.counts.astype(np.float32)
    background = RECIPE.topic_smoothing * (counts @ words) / k + np.float32(1e-12)
    posterior = given = np.eye(k, dtype=np.float32)[start]
    for _ in range(STEPS):
        members = counts[:, None] * posterior
        uses = words.T @ members + background[:, None]
        fits = words @ np.log(uses / uses.sum(axis=0)) / lengths[:, None]
        posterior = special.softmax(RECIPE.topic_length * fits + np.log(members.sum(axis=0) + 1e-9), axis=1)
        posterior[held] = given[held]
    return posterior.argmax(axis=1)


def communities(geometry: Geometry, view: str, start: np.ndarray, k: int, held: np.ndarray) -> np.ndarray:
    """As `robust`, for soft steps that raise the modularity of three-step walks on the near graph."""
    graph = geometry.graph(view, "near")
    degrees = graph.sum(axis=1)
    walk = sparse.csr_array(graph / degrees[:, None], dtype=np.float32)
    posterior = given = np.eye(k, dtype=np.float32)[start]
    for _ in range(STEPS):
        expected = degrees @ posterior / degrees.sum()
        posterior = special.softmax(
            RECIPE.community_sharpness * (walk @ (walk @ (walk @ posterior)) - expected), axis=1
        )
        posterior[held] = given[held]
    return posterior.argmax(axis=1)
