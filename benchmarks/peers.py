"""The tools that people use today, each as a function from scaled data and k to labels."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import cluster, decomposition, impute, metrics, preprocessing


def scaled(x: Any) -> Any:
    """Sensible scaling: rows of unit length for sparse text, else columns in [0, 1] with means for gaps."""
    if sparse.issparse(x):
        return preprocessing.normalize(sparse.csr_matrix(x))
    return preprocessing.minmax_scale(impute.SimpleImputer().fit_transform(x))


def dense(x: Any) -> np.ndarray:
    return x.toarray() if sparse.issparse(x) else x


def kmeans(x: Any, k: int, starts: int = 10) -> np.ndarray:
    return cluster.KMeans(k, n_init=starts, random_state=0).fit_predict(x)


def spectral(x: Any, k: int) -> np.ndarray:
    """ARPACK, the default, factorizes the Laplacian; on large graphs LOBPCG is much faster."""
    solver = "lobpcg" if x.shape[0] > 10_000 else None
    model = cluster.SpectralClustering(k, affinity="nearest_neighbors", eigen_solver=solver, random_state=0)
    return model.fit_predict(x)


def ward(x: Any, k: int) -> np.ndarray:
    return cluster.AgglomerativeClustering(k).fit_predict(dense(x))


def nmf(x: Any, k: int) -> np.ndarray:
    factor = decomposition.NMF(k, random_state=0).fit_transform(x)
    return kmeans(preprocessing.normalize(factor), k)


def umap_kmeans(x: Any, k: int) -> np.ndarray:
    """Unseeded, since a seed would confine UMAP to one core."""
    from umap import UMAP

    return kmeans(UMAP(n_components=10).fit_transform(x), k)


def svd_umap_kmeans(x: Any, k: int) -> np.ndarray:
    """The usual pipeline for large counts: tf-idf, 100 components, unit rows."""
    from sklearn.feature_extraction.text import TfidfTransformer

    reduced = decomposition.TruncatedSVD(100, random_state=0).fit_transform(
        TfidfTransformer().fit_transform(x)
    )
    return umap_kmeans(preprocessing.normalize(reduced), k)


def silhouette_kmeans(x: Any) -> np.ndarray:
    """k-means with the k, up to 50, that has the best silhouette."""
    distances = metrics.pairwise_distances(x)
    counts = [k for k in (*range(2, 21), *range(22, 51, 2)) if k <= x.shape[0] // 3]
    fits = (kmeans(x, k, starts=1) for k in counts)
    return max(fits, key=lambda labels: metrics.silhouette_score(distances, labels, metric="precomputed"))


def hdbscan(x: Any) -> np.ndarray:
    return cluster.HDBSCAN(algorithm="brute", copy=True).fit_predict(dense(x))


GIVEN_K: dict[str, Callable[[Any, int], np.ndarray]] = {
    "k-means": kmeans,
    "spectral": spectral,
    "Ward": ward,
    "NMF": nmf,
    "UMAP": umap_kmeans,
}
