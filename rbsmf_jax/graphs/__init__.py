"""Graphs over the samples: how they are built, stored and made bi-stochastic."""

from rbsmf_jax.graphs.bistochastic import Learned, Nearest, Plain, Projection
from rbsmf_jax.graphs.layouts import Dense, Edges, Graph, cycle
from rbsmf_jax.graphs.neighbours import knn, neighbour_weights

__all__ = [
    "Dense", "Edges", "Graph", "Learned", "Nearest", "Plain", "Projection",
    "cycle", "knn", "neighbour_weights",
]  # fmt: skip
