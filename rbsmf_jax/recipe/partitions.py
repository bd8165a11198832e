"""First partitions of weighted points: by k-means, or along a graph."""

import numpy as np
from scipy import linalg, sparse

from rbsmf_jax.recipe import matrix, neighbours, sampling
from rbsmf_jax.recipe.constants import RECIPE
from rbsmf_jax.recipe.kmeans import best_centres, spread_rows
from rbsmf_jax.recipe.views import unit_rows


def kmeans(
    points: np.ndarray,
    counts: np.ndarray,
    k: int,
    seed: int,
    guess: np.ndarray | None = None,
    runs: int = RECIPE.restarts,
) -> np.ndarray:
    """The best of several k-means runs on a bounded sample, in which point i stands for `counts[i]` samples.

    One starts from the pivots of a QR factorization (Damle, Minden and Ying 2019), which find every separate
    cluster of a graph cheaply, and one from the labels `guess`. Up to `runs` more start from k-means++.
    """
    rows, weights = sampling.representatives(counts, 2 * RECIPE.judged_rows + 20 * k)
    if guess is not None:  # so that its smallest clusters are in the sample
        members = np.unique(guess, return_index=True)[1]
        rows, weights = np.append(rows, members), np.append(weights, counts[members].clip(max=1))
    sample, starts = points[rows], []
    if points.shape[1] >= k:
        pivots = linalg.qr(sample[:, :k].T, mode="r", pivoting=True, check_finite=False)[1][:k]
        starts.append(sample[pivots])
    if guess is not None:
        starts.append(np.nan_to_num(matrix.means(points, guess, k, counts)))
    affordable = min(int(RECIPE.restart_work / (sample.size * k)), runs)
    if affordable or not starts:
        starts.extend(sample[spread_rows(sample, weights, k, max(affordable, 1), seed)])
    return neighbours.find(best_centres(sample, weights, np.array(starts)), points, 1)[0][:, 0]


def diffusion_map(values: np.ndarray, vectors: np.ndarray, k: int) -> np.ndarray:
    """Unit rows from a Laplacian's lowest eigenvectors, each weighted by exp(−λ / λ_k).

    Eigenvectors past the k-th help where clusters overlap, and would split a large cluster where they do not.
    So they fade with the gap λ_k / λ_(k+1), and a graph that falls into k components gives just those.
    """
    weights = np.exp(-values / values[:k].max())
    if len(values) > k:
        weights[k:] *= (values[k - 1] / values[k]) ** 2 * values[k] / values[k:]
    return unit_rows(vectors * weights.astype(np.float32))


def merged(graph: sparse.csr_array, labels: np.ndarray, k: int) -> np.ndarray:
    """Joins the two clusters that are most tightly linked for their volumes, until k are left."""
    labels = np.unique(labels, return_inverse=True)[1]
    members = sparse.csr_array((np.ones(len(labels)), (labels, np.arange(len(labels)))))
    links = (members @ graph @ members.T).toarray()
    volumes, owners = links.sum(axis=1) + 1e-30, np.arange(len(links))
    for _ in range(len(links) - k):
        left = np.unique(owners)
        tightness = (links[np.ix_(left, left)] + 1e-9) / np.outer(volumes[left], volumes[left])
        np.fill_diagonal(tightness, -1)
        kept, gone = left[list(np.unravel_index(tightness.argmax(), tightness.shape))]
        links[kept] += links[gone]
        links[:, kept] += links[:, gone]
        volumes[kept] += volumes[gone]
        owners[owners == gone] = kept
    return np.unique(owners, return_inverse=True)[1][labels]


def with_none_empty(labels: np.ndarray, k: int, held: np.ndarray) -> np.ndarray:
    """Gives each empty cluster one point of the largest, as long as there is one that is not `held`."""
    labels = labels.astype(np.int32)
    for cluster in np.setdiff1d(np.arange(k), labels):
        sizes = np.where(held, 0, np.bincount(labels)[labels])
        if sizes.max() > 1:
            labels[sizes.argmax()] = cluster
    return labels
