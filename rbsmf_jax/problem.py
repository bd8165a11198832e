"""What a model is asked to cluster."""

import jax

from rbsmf_jax import lloyd
from rbsmf_jax.graphs import Graph
from rbsmf_jax.pytree import record, static


@record
class Problem:
    """The constants of a fit. The core takes them as given; the estimator checks and prepares raw data."""

    x: jax.Array
    """X, n×m floats with samples in rows. Its dtype is the fit's."""
    k: int = static()
    """The number of clusters."""
    graph: Graph | None = None
    """H, for the models that use a graph."""
    start: jax.Array | None = None
    """A cluster from 0 to k − 1 for each sample, with none empty; or an n×d embedding, whose rows `init`
    groups by k-means. Without it, `init` runs k-means on `x`."""
    known: jax.Array | None = None
    """Whether each sample's start is a known label, which RBSMF and RMNMF then keep."""
    image_shape: tuple[int, int] | None = static(None)
    """The height and width of a row, where rows are images."""
    weights: jax.Array | None = None
    """How many equal samples each row stands for: 0, or any number from 1. Without it, one each.

    The fit is that of the problem in which row i of `x`, `start` and `known` is repeated w_i times, with all
    its copies kept together. A state holds each row once, with the values of one copy; so Vᵀ diag(w) V = I.

    - In a graph, h_ij joins each copy of i to each copy of j, and h_ii joins two different copies of i. One
      copy's degree is Σ_j w_j h_ij − h_ii. That is the sum which S holds at 1, so scale H by it: a graph G
      whose entries are totals over the copies becomes h_ij = g_ij / (w_i w_j), h_ii = g_ii / (w_i (w_i − 1)).
    - S may use s_ii wherever w_i > 1, in both layouts and even where H has no loop. So the constraint never
      ties a repeated row to its neighbours; an h_ii near 1 / (w_i − 1) makes S prefer the row's own copies.
    - A row of weight 0 is padding. Its values must be finite; they and its edges have no effect, and its
      label means nothing. In the edge layout, the cycle that makes S feasible must leave it out.

    `solve` refuses weights for a model that does not set `TAKES_WEIGHTS`.
    """

    def start_labels(self, key: jax.Array) -> jax.Array:
        """The given start, or one k-means run."""
        start = self.x if self.start is None else self.start
        return start if start.ndim == 1 else lloyd.kmeans(key, start, self.k, weights=self.weights)

    def require_graph(self) -> Graph:
        """The graph among all the samples that the rows stand for, or an error that says how to give one."""
        if not isinstance(self.graph, Graph):
            raise TypeError("this model needs Problem(..., graph=graphs.knn(x)), or graph=graphs.Dense(w)")
        graph = self.graph.with_weights(self.graph.weights.astype(self.x.dtype))
        return graph if self.weights is None else graph.with_copies(self.weights)
