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

    def start_labels(self, key: jax.Array) -> jax.Array:
        """The given start, or one k-means run."""
        start = self.x if self.start is None else self.start
        return start if start.ndim == 1 else lloyd.kmeans(key, start, self.k)

    def require_graph(self) -> Graph:
        """The graph, or an error that says how to give one."""
        if not isinstance(self.graph, Graph):
            raise TypeError("this model needs Problem(..., graph=graphs.knn(x)), or graph=graphs.Dense(w)")
        return self.graph
