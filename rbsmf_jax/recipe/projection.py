"""The last projection of S, which makes its rows sum to 1 exactly."""

import jax
import numpy as np
from scipy import sparse

from rbsmf_jax.graphs import Graph
from rbsmf_jax.graphs.bistochastic import polish
from rbsmf_jax.numerics import xla
from rbsmf_jax.recipe import affinity, padding
from rbsmf_jax.support import compiled


def bistochastic(links: sparse.csr_array, order: np.ndarray) -> sparse.csr_array:
    """The nearest bi-stochastic graph on these links, and on a cycle through the rows in this order."""
    n, rows = len(order), padding.rows_for(len(order))
    edges = affinity.to_edges(links[order][:, order], rows)
    pairs = affinity.from_edges(_polish(edges, np.arange(rows) < n), n).tocoo()
    return sparse.csr_array((pairs.data, (order[pairs.row], order[pairs.col])), pairs.shape)


@compiled.kept
@xla.quickly_compiled
def _polish(graph: Graph, present: jax.Array) -> Graph:
    return polish(graph.with_copies(present))
