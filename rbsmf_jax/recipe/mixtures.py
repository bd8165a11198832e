"""Improving a partition by EM: a robust mixture of points, or a mixture of topics over word counts."""

import jax
import numpy as np
from scipy import sparse, special

from rbsmf_jax.driver import Status, solve
from rbsmf_jax.models import mixture
from rbsmf_jax.problem import Problem
from rbsmf_jax.recipe.constants import RECIPE
from rbsmf_jax.recipe.geometry import Geometry
from rbsmf_jax.recipe.matrix import pad, padded_rows, rounded_up

STEPS = 20


@jax.jit
def _solve_lane(problem: Problem, params: mixture.Params) -> jax.Array:
    result = solve(mixture, jax.random.key(0), problem, params)
    return jax.numpy.where(result.status == Status.NOT_FINITE, problem.start, result.labels)


def robust(geometry: Geometry, view: str, start: np.ndarray, k: int, held: np.ndarray) -> np.ndarray:
    """The labels of a robust mixture from `start`, of which the `held` ones stay."""
    shared = k > RECIPE.own_covariances
    points = geometry.in_noise_units(view, max(RECIPE.mixture_axes, k))
    n, axes = points.shape
    rows, columns = padded_rows(n), 4 if axes <= 4 else rounded_up(max(axes, 16))
    problem = Problem(
        pad(points, rows, columns),
        rounded_up(max(k, 4)),
        start=pad(start.astype(np.int32), rows),
        known=pad(held, rows),
        weights=pad(geometry.counts.astype(np.float32), rows),
    )
    return np.asarray(_solve_lane(problem, mixture.Params(floor=1.0, shared=shared, max_steps=STEPS)))[:n]


def topics(geometry: Geometry, start: np.ndarray, k: int, held: np.ndarray) -> np.ndarray:
    """The labels of a multinomial mixture of the counts' roots from `start`, of which the `held` ones stay."""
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
    """The labels from `start` after soft steps that raise the modularity of three-step walks on the near graph."""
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
