"""What the judge measures in a partition. No criterion needs a label, and higher is better in each."""

from collections.abc import Collection

import numpy as np
from scipy import linalg, sparse, special
from sklearn.metrics.pairwise import euclidean_distances

from rbsmf_jax.recipe.constants import RECIPE
from rbsmf_jax.recipe.geometry import Geometry

IN_SPACE = ("silhouette", "likelihood", "margin")
OF_A_VIEW = ("information", "modularity", "cut", "worst cut", *IN_SPACE)


def _entropy(shares: np.ndarray) -> float:
    return float(special.entr(shares).sum())


def on_graph(graph: sparse.csr_array, labels: np.ndarray) -> dict[str, float]:
    """From the shares of the graph's weight that join each pair of clusters.

    `information` rewards clean borders and even sizes; `cut` and `worst cut` reward real gaps, at any size.
    """
    k = labels.max() + 1
    pairs = np.repeat(labels * k, np.diff(graph.indptr)) + labels[graph.indices]
    shares = np.bincount(pairs, graph.data, k * k).reshape(k, k) / graph.data.sum(dtype=float)
    volumes = shares.sum(axis=1)
    leaving = (1 - shares.diagonal() / volumes.clip(1e-30)).clip(0)
    return {
        "information": (2 * _entropy(volumes) - _entropy(shares)) / np.log(k),
        "modularity": shares.trace() - volumes @ volumes,
        "cut": -np.log(leaving.mean() + RECIPE.least_cut),
        "worst cut": -np.log(leaving.max() + RECIPE.least_cut),
    }


def in_space(points: np.ndarray, counts: np.ndarray, labels: np.ndarray) -> dict[str, float]:
    """From Gaussians with one covariance, for points whose noise is the identity.

    `likelihood` is per sample, and above that of one cluster. `margin` grows as they cease to overlap.
    """
    weights = counts / counts.sum()
    points = points - weights @ points
    members = np.eye(labels.max() + 1)[labels] * weights[:, None]
    sizes = members.sum(axis=0).clip(1e-30)
    means = members.T @ points / sizes[:, None]
    whole = points.T * weights @ points + np.eye(points.shape[1])
    within = whole - means.T * sizes @ means
    slopes = linalg.solve(within, means.T, assume_a="sym", check_finite=False)
    posterior = special.softmax(
        points @ slopes - np.sum(means * slopes.T, axis=1) / 2 + np.log(sizes), axis=1
    )
    shrinking = np.linalg.slogdet(whole)[1] - np.linalg.slogdet(within)[1]
    distances = euclidean_distances(points, means)
    own = distances[np.arange(len(labels)), labels]
    distances[np.arange(len(labels)), labels] = np.inf
    other = distances.min(axis=1)
    return {
        "silhouette": weights @ ((other - own) / np.maximum(other, own).clip(1e-30)),
        "likelihood": shrinking / 2 - _entropy(sizes),
        "margin": -np.log(1 - np.sum(posterior * members) + RECIPE.least_cut),
    }


def of_sizes(counts: np.ndarray, labels: np.ndarray) -> dict[str, float]:
    """`evenness` is the sizes' entropy over its maximum, and `smallest` the log of the least share."""
    sizes = np.bincount(labels, counts) / counts.sum()
    return {
        "evenness": _entropy(sizes) / np.log(len(sizes)),
        "smallest": np.log(sizes.min() + 1 / counts.sum()),
    }


def measure(geometry: Geometry, wanted: Collection[str], labels: np.ndarray) -> dict[str, float]:
    """The criteria of a partition into two or more clusters. Those of a view are named as in `raw: cut`."""
    values = of_sizes(geometry.counts, labels)
    axes = int(np.clip(len(labels) // 8, 4, RECIPE.mixture_axes))  # more would fit any partition
    for name in wanted:
        view, _, criterion = name.rpartition(": ")
        if name in values or not view:
            continue
        if criterion in IN_SPACE:
            found = in_space(geometry.in_noise_units(view, axes), geometry.counts, labels)
        else:
            found = on_graph(geometry.graph(view, geometry.reach), labels)
        values |= {f"{view}: {criterion}": value for criterion, value in found.items()}
    cuts = [values[name] for name in wanted if name.endswith(": worst cut")]
    return values | {"cleanest cut": max(cuts, default=0.0)}


def overlaps(a: np.ndarray, b: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """How many samples each cluster of `a` shares with each of `b`."""
    shape = (a.max() + 1, b.max() + 1)
    return np.bincount(np.ravel_multi_index((a, b), shape), counts, shape[0] * shape[1]).reshape(shape)


def _pairs(sizes: np.ndarray) -> float:
    return float(np.sum(sizes * (sizes - 1)) / 2)


def adjusted_rand(a: np.ndarray, b: np.ndarray, counts: np.ndarray) -> float:
    """The ARI of two partitions of rows that stand for `counts` samples each."""
    shared = overlaps(a, b, counts)
    both, every = _pairs(shared), _pairs(shared.sum())
    in_a, in_b = _pairs(shared.sum(axis=1)), _pairs(shared.sum(axis=0))
    chance, most = in_a * in_b / every, (in_a + in_b) / 2
    return 1.0 if most - chance < 1e-9 * every else float((both - chance) / (most - chance))
