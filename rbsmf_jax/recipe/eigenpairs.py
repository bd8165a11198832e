"""The lowest eigenvalues of a graph's normalised Laplacian, each size by the solver that is quickest."""

import numpy as np
from scipy import linalg, sparse
from scipy.sparse import csgraph
from scipy.sparse.linalg import LinearOperator, eigsh

from rbsmf_jax.graphs.eigenvectors import leading_eigenvectors
from rbsmf_jax.recipe import affinity
from rbsmf_jax.recipe.constants import RECIPE


def lowest(graph: sparse.csr_array, count: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """At most `count` eigenvalues, rising and above zero, and their eigenvectors."""
    n, rng = graph.shape[0], np.random.default_rng(seed)
    count, walk = min(count, n), affinity.normalised(graph)
    if n <= max(300, 8 * count):
        values, vectors = linalg.eigh(walk.toarray(), driver="evd", check_finite=False)
    elif n <= RECIPE.exact_search_rows:
        values, vectors = _by_lanczos(walk, graph.sum(axis=1), count, rng)
    else:
        block = rng.standard_normal((n, count + 6), np.float32)
        values, vectors = map(np.asarray, leading_eigenvectors(affinity.to_edges(walk), block))
    top = np.argsort(-values, kind="stable")[:count]
    return (1 - values[top].astype(float)).clip(0) + 1e-5, vectors[:, top].astype(np.float32)


def _by_lanczos(
    walk: sparse.csr_array, degrees: np.ndarray, count: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Lanczos misses a repeated eigenvalue, so the eigenvectors of separate components are written down."""
    components = csgraph.connected_components(walk > 1e-7, directed=False)[1]
    volumes = np.bincount(components, degrees)
    largest = np.argsort(-volumes, kind="stable")[: min(count, np.count_nonzero(volumes))]
    flat = (components[:, None] == largest) * np.sqrt(degrees[:, None] / volumes[largest])
    if len(largest) == count:
        return np.ones(count), flat
    exact = walk.astype(float)
    rest = LinearOperator(walk.shape, lambda v: exact @ v - 2 * flat @ (flat.T @ v), dtype=float)
    first = rng.standard_normal(len(degrees))
    values, vectors = eigsh(rest, count - len(largest), which="LA", tol=1e-3, ncv=2 * count + 20, v0=first)
    return np.append(np.ones(len(largest)), values), np.hstack([flat, vectors])
