"""The starting partition: k-means in a diffusion map of the graph."""

import numpy as np
from scipy import linalg
from sklearn.cluster import KMeans
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import row_norms

from rbsmf_jax.graphs import Edges
from rbsmf_jax.graphs.eigenvectors import leading_eigenvectors
from rbsmf_jax.recipe.matrix import misfits, representatives

DIFFUSION_STEPS = 12
PIECE = 0.005
"""An eigenvalue below this marks a nearly separate piece of the graph."""


def spectrum(edges: Edges, count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The `count` lowest eigenvalues λ of the normalised Laplacian, rising, and their eigenvectors."""
    block = rng.standard_normal((edges.n, min(count + 6, edges.n)), np.float32)
    values, vectors = leading_eigenvectors(edges, block)
    return (1 - np.asarray(values)[:count]).clip(0) + 1e-5, np.asarray(vectors)[:, :count]


def diffusion_map(values: np.ndarray, vectors: np.ndarray, k: int) -> np.ndarray:
    """Unit rows from up to 2k eigenvectors, each weighted by (1 − λ)^t.

    The walk is t = 12 steps long, and longer on the fine graph of a large sample.

    Those past the k-th help where clusters overlap, and would split a large cluster where they do not. So
    they fade with the gap λ_k / λ_(k+1), and a graph that falls into k pieces gives just those.
    """
    steps = max(DIFFUSION_STEPS, min(0.3 / values[k - 1], len(vectors) / 1000))
    weights = (1 - values).clip(0.5) ** steps
    if len(values) > k:
        weights[k:] *= (values[k - 1] / values[k]) ** 2 * values[k] / values[k:]
    return normalize(vectors * weights, copy=False)


def partition(embedding: np.ndarray, counts: np.ndarray, k: int, rng: np.random.Generator) -> np.ndarray:
    """The best of several k-means runs on a bounded sample, in which row i stands for `counts[i]` samples.

    One starts from the pivots of a QR factorization (Damle, Minden and Ying 2019), which find every
    separate cluster cheaply. Up to ten more start from k-means++, fewer where that is dear.
    """
    rows, weights = representatives(counts, 5000 + 20 * k)
    sample = embedding[rows]
    pivots = linalg.qr(sample[:, :k].T, mode="r", pivoting=True, check_finite=False)[1][:k]
    searches = [KMeans(k, init=sample[pivots], n_init=1)]
    if runs := min(int(3e7 / (sample.size * k)), 10):
        searches.append(KMeans(k, n_init=runs, random_state=rng.integers(2**31)))
    fits = (search.fit(sample, sample_weight=weights) for search in searches)
    return min(fits, key=lambda fit: fit.inertia_).predict(embedding)


def unaided(
    points: np.ndarray,
    counts: np.ndarray,
    spectrum: tuple[np.ndarray, np.ndarray],
    k: int,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """The start that no label guides, and the diffusion map.

    A graph that nearly falls into more than k pieces cannot say which of them belong together. The points'
    own coordinates then join a second try, which wins if it fits them a tenth better. Not so in three
    dimensions or fewer, where long, curved clusters look the same and only the graph can follow them.
    """
    values, vectors = spectrum
    embedding = diffusion_map(values, vectors, k)
    labels = partition(embedding, counts, k, rng)
    if len(values) > k and points.shape[1] > 4 and 0.4 * values[k] < values[k - 1] < PIECE:
        centred = points - points.mean(axis=0)
        centred *= 0.5 / np.sqrt(np.mean(row_norms(centred, squared=True)))
        trust = min(values[-1] / PIECE, 1)  # with more pieces than eigenvectors, those are arbitrary
        other = partition(np.hstack([trust * normalize(vectors), centred]), counts, k, rng)
        if np.sum(misfits(points, other, k) ** 2) < 0.9 * np.sum(misfits(points, labels, k) ** 2):
            labels = other
    return labels, embedding
