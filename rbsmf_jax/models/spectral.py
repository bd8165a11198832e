"""Spectral clustering: k-means on the k lowest eigenvectors of the graph's Laplacian L = D − W.

RCut solves Lv = λv (Hagen and Kahng 1992) and NCut Lv = λDv (Shi and Malik 2000). `init` finds the
eigenvectors, densely in either layout, and each step is one of Lloyd's.
"""

import dataclasses

import jax
import jax.numpy as jnp
from jax import lax

from rbsmf_jax.graphs import Graph
from rbsmf_jax.graphs.layouts import check_dense_fits
from rbsmf_jax.models import kmeans
from rbsmf_jax.models.kmeans import labels, residual
from rbsmf_jax.numerics import rows
from rbsmf_jax.problem import Problem
from rbsmf_jax.pytree import record, static

__all__ = ["Params", "State", "embedding", "init", "labels", "objective", "residual", "step"]

USES_GRAPH = True
TAKES_START = False
TAKES_WEIGHTS = True
NON_NEGATIVE = False


@record
class Params(kmeans.Params):
    normalised: bool = static(True)
    """NCut if set, else RCut."""


@record
class State(kmeans.State):
    """The state of k-means in the embedding, where `centroids` is k×k."""

    embedding: jax.Array
    """The eigenvectors, n×k."""


@jax.jit(static_argnames=("k", "normalised"))
def embedding(graph: Graph, k: int, normalised: bool = True) -> jax.Array:
    """The k lowest solutions of Lv = λDv, or of Lv = λv if not `normalised`, as n×k."""
    merged = graph.merged()
    degrees = merged.row_sums()
    check_dense_fits(len(degrees))
    masses = jnp.where(normalised & (degrees > 0), degrees, rows.weigh(jnp.ones_like(degrees), graph.counts))
    scale = lax.rsqrt(rows.mask(masses, graph.counts, 1))[:, None]
    laplacian = scale * (jnp.diag(degrees) - merged.todense()) * scale.T
    if graph.counts is not None:  # a row that pads gets an eigenvalue above all the others
        laplacian += jnp.diag(jnp.where(graph.counts > 0, 0, 2 * laplacian.max() + 1))
    return scale * jnp.linalg.eigh(laplacian, symmetrize_input=False)[1][:, :k]


def init(key: jax.Array, problem: Problem, params: Params) -> State:
    """Embeds the graph, and starts k-means there."""
    points = embedding(problem.require_graph(), problem.k, params.normalised)
    first = kmeans.init(key, dataclasses.replace(problem, x=points), params)
    return State(**vars(first), embedding=points)


def step(state: State, problem: Problem, params: Params) -> State:
    """One of Lloyd's steps in the embedding."""
    moved = kmeans.step(state, dataclasses.replace(problem, x=state.embedding), params)
    return State(**vars(moved), embedding=state.embedding)


def objective(state: State, problem: Problem, params: Params) -> jax.Array:
    """The sum of squared distances to the centroids, in the embedding."""
    return kmeans.objective(state, dataclasses.replace(problem, x=state.embedding), params)
