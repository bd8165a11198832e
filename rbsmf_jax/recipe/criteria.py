"""What the judge measures in a partition. No criterion needs a label, and higher is better in each."""

from collections.abc import Collection, Sequence

import numpy as np
from scipy import sparse, special
from scipy.sparse import csgraph

from rbsmf_jax.recipe.constants import RECIPE
from rbsmf_jax.recipe.geometry import Geometry

IN_SPACE = ("silhouette", "likelihood", "margin")
OF_A_VIEW = ("information", "modularity", "cut", "worst cut", *IN_SPACE)


def _entropy(shares: np.ndarray) -> float:
    return float(special.entr(shares).sum())


def on_graph(graph: sparse.csr_array, labels: np.ndarray) -> dict[str, float]:
    """From the shares of the graph's weight that join each pair of clusters.

    `information` rewards clean borders and even sizes; `cut` and `worst cut` reward real gaps, at any size.
    `separation` is 1 if the graph falls apart into just these clusters, and else 0.
    """
    k = labels.max() + 1
    pairs = np.repeat(labels * k, np.diff(graph.indptr)) + labels[graph.indices]
    shares = np.bincount(pairs, graph.data, k * k).reshape(k, k) / graph.data.sum(dtype=float)
    volumes = shares.sum(axis=1)
    leaving = (1 - shares.diagonal() / volumes.clip(1e-30)).clip(0)
    separate = leaving.max() < RECIPE.least_cut and csgraph.connected_components(graph)[0] <= k
    return {
        "separation": float(separate),
        "information": (2 * _entropy(volumes) - _entropy(shares)) / np.log(k),
        "modularity": shares.trace() - volumes @ volumes,
        "cut": -np.log(leaving.mean() + RECIPE.least_cut),
        "worst cut": -np.log(leaving.max() + RECIPE.least_cut),
    }


def in_space(points: np.ndarray, counts: np.ndarray, labels: np.ndarray) -> dict[str, float]:
    """From Gaussians with one covariance, for points whose noise is the identity.

    `likelihood` is per sample, and above that of one cluster. `margin` grows as they cease to overlap.
    """
    weights, own = counts / counts.sum(), (labels, np.arange(len(labels)))
    points = (points - weights @ points).T
    members = np.eye(labels.max() + 1)[:, labels] * weights
    sizes = members.sum(axis=1, keepdims=True).clip(1e-30)
    means = members @ points.T / sizes
    whole = points * weights @ points.T + np.eye(len(points))
    within = whole - means.T @ (sizes * means)
    slopes = np.linalg.solve(within, means.T).T
    log_odds = slopes @ points - np.vecdot(means, slopes)[:, None] / 2 + np.log(sizes)
    odds = np.exp(np.float32(log_odds - log_odds.max(axis=0)))
    shrinking = np.linalg.slogdet(whole)[1] - np.linalg.slogdet(within)[1]
    squares = np.vecdot(means, means)[:, None] - 2 * means @ points + np.einsum("ij,ij->j", points, points)
    inner = np.sqrt(squares[own].clip(0))
    squares[own] = np.inf
    outer = np.sqrt(squares.min(axis=0).clip(0))
    return {
        "silhouette": weights @ ((outer - inner) / np.maximum(outer, inner).clip(1e-30)),
        "likelihood": shrinking / 2 - _entropy(sizes),
        "margin": -np.log(1 - weights @ (odds[own] / odds.sum(axis=0)) + RECIPE.least_cut),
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
    axes = int(np.clip(len(labels) // RECIPE.rows_per_axis, 4, RECIPE.mixture_axes))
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


def adjusted_rands(
    these: Sequence[np.ndarray], those: Sequence[np.ndarray], counts: np.ndarray
) -> np.ndarray:
    """The ARI of each of these partitions with each of those. A row stands for `counts` samples."""

    def pairs(sizes: np.ndarray) -> np.ndarray:
        return sizes * (sizes - 1) / 2

    def together(partitions: Sequence[np.ndarray]) -> np.ndarray:
        return np.array([pairs(np.bincount(labels, counts)).sum() for labels in partitions])

    width = max(labels.max() for labels in those) + 1
    clusters = np.array(those) + width * np.arange(len(those))[:, None]
    weights = np.tile(counts.astype(float), len(those))

    def together_in_both(labels: np.ndarray) -> np.ndarray:
        k = labels.max() + 1
        shared = np.bincount((clusters * k + labels).ravel(), weights, len(those) * width * k)
        return pairs(shared).reshape(len(those), -1).sum(axis=1)

    both, every = np.array(list(map(together_in_both, these))), pairs(counts.sum(dtype=float))
    in_these, in_those = together(these)[:, None], together(those)
    chance, most = in_these * in_those / every, (in_these + in_those) / 2
    alike = most - chance < 1e-9 * every
    return np.where(alike, 1, (both - chance) / np.where(alike, 1, most - chance))
