"""The lowest eigenvalues of a graph's normalised Laplacian, each size by the solver that is quickest."""

import numpy as np
from scipy import linalg, sparse
from scipy.sparse import csgraph
from scipy.sparse.linalg import LinearOperator, eigsh

from rbsmf_jax.graphs.eigenvectors import leading_eigenvectors
from rbsmf_jax.numerics import xla
from rbsmf_jax.recipe import affinity, neighbours, padding, shapes
from rbsmf_jax.recipe.constants import RECIPE
from rbsmf_jax.support import compiled

Eigenpairs = tuple[np.ndarray, np.ndarray]

LANCZOS_COUNT = 100
"""Its cost grows with the square of the count, so more are found sooner from a guess."""
FROM_A_GUESS = (4.5, 2)
"""The filter's growth and passes. More would mostly find tiny pieces of the graph that hang by a thread."""
_leading_eigenvectors = compiled.kept(xla.quickly_compiled(leading_eigenvectors))


def lowest(graph: sparse.csr_array, count: int, seed: int, cells: np.ndarray | None = None) -> Eigenpairs:
    """At most `count` eigenvalues, rising and above zero, and their eigenvectors.

    `cells` is a fine partition of the rows, from which a large graph's eigenvectors are found sooner.
    """
    n, rng = graph.shape[0], np.random.default_rng(seed)
    count = min(count, n)
    if n <= max(200, 8 * count):
        values, vectors = linalg.eigh(affinity.normalised(graph).toarray(), driver="evd", check_finite=False)
    elif n <= RECIPE.exact_search_rows and (cells is None or count <= LANCZOS_COUNT):
        values, vectors = _by_lanczos(graph, count, rng)
    else:
        values, vectors = _by_filtering(graph, count, rng, cells)
    top = np.argsort(-values, kind="stable")[:count]
    return (1 - values[top].astype(float)).clip(0) + 1e-5, vectors[:, top].astype(np.float32)


def _by_lanczos(graph: sparse.csr_array, count: int, rng: np.random.Generator) -> Eigenpairs:
    """Lanczos misses a repeated eigenvalue, so the eigenvectors of separate components are written down."""
    walk, degrees = affinity.normalised(graph), graph.sum(axis=1)
    joined = walk.copy() > 1e-7  # comparing sorts the indices in place, and `graph` shares them
    components = csgraph.connected_components(joined, directed=False)[1]
    volumes = np.bincount(components, degrees)
    largest = np.argsort(-volumes, kind="stable")[: min(count, np.count_nonzero(volumes))]
    flat = (components[:, None] == largest) * np.sqrt(degrees[:, None] / volumes[largest])
    if len(largest) == count:
        return np.ones(count), flat
    rest = LinearOperator(walk.shape, walk.__matmul__, dtype=np.float32)
    if len(largest) == 1:  # Lanczos finds that one itself
        flat, largest = flat[:, :0], largest[:0]
    else:
        flat = flat.astype(np.float32)
        rest = LinearOperator(walk.shape, lambda v: walk @ v - 2 * flat @ (v @ flat), dtype=np.float32)
    first = rng.standard_normal(len(degrees), np.float32)
    values, vectors = eigsh(rest, count - len(largest), which="LA", tol=1e-3, ncv=2 * count + 20, v0=first)
    return np.append(np.ones(len(largest)), values), np.hstack([flat, vectors])


def _by_filtering(
    graph: sparse.csr_array, count: int, rng: np.random.Generator, cells: np.ndarray | None
) -> Eigenpairs:
    """From noise, plus the eigenvectors of the graph among the cells. It runs on JAX's device."""
    n, width = graph.shape[0], shapes.rounded_up(count + 4, steps=4)
    block = np.zeros((padding.rows_for(n), width), np.float32)
    block[:n] = (rng.random((n, width), np.float32) - np.float32(0.5)) / np.float32(10 * np.sqrt(n))
    edges = affinity.to_edges(affinity.normalised(graph), len(block))
    if cells is None:
        values, vectors = _leading_eigenvectors(edges, block)
    else:
        gaps, guess = _among_cells(graph, cells, width, int(rng.integers(2**31)))
        block[:n, : len(gaps)] += guess
        values, vectors = _leading_eigenvectors(edges, block, float(1 - gaps[-1]), *FROM_A_GUESS)
    return np.asarray(values), np.asarray(vectors)[:n]


def _among_cells(graph: sparse.csr_array, cells: np.ndarray, count: int, seed: int) -> Eigenpairs:
    """`lowest`, among the vectors that treat the rows of a cell alike."""
    cells = np.unique(cells, return_inverse=True)[1].astype(np.int32)
    members = neighbours.as_matrix(cells[:, None], np.ones(len(cells), np.float32), cells.max() + 1)
    coarse = sparse.csr_array(members.T.tocsr() @ graph @ members)
    values, vectors = lowest(coarse, count, seed)
    shares = np.sqrt(graph.sum(axis=1) / coarse.sum(axis=1).clip(1e-30)[cells], dtype=np.float32)
    return values, vectors[cells] * shares[:, None]
