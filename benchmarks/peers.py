"""The tools that people use today, each as a function from prepared data, k and a seed to labels."""

import random
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn import cluster, decomposition, impute, mixture, neighbors, preprocessing
from sklearn.feature_extraction.text import TfidfTransformer


def _dense(x: Any) -> np.ndarray:
    return x.toarray() if sparse.issparse(x) else np.asarray(x)


def _principal(x: np.ndarray, count: int = 50) -> np.ndarray:
    return decomposition.PCA(min(count, *x.shape), random_state=0).fit_transform(x)


def _table(x: Any) -> np.ndarray:
    """z-scores and one-hot columns, with means for gaps."""
    frame = pd.DataFrame(x)
    numbers, texts = frame.select_dtypes("number"), frame.select_dtypes(exclude="number")
    parts = [pd.get_dummies(texts).to_numpy(float)] if texts.size else []
    if numbers.size:
        parts.append(preprocessing.scale(impute.SimpleImputer().fit_transform(numbers.to_numpy())))
    return np.hstack(parts)


def _words(x: Any, count: int = 100) -> np.ndarray:
    """tf-idf, an SVD and unit rows."""
    svd = decomposition.TruncatedSVD(count, random_state=0)
    return preprocessing.normalize(svd.fit_transform(TfidfTransformer().fit_transform(x)))


def _cells(x: Any) -> np.ndarray:
    """Logs of counts per 10,000 unless they are logs already, the 2,000 most variable genes, and PCA."""
    x = _dense(x)
    if x.max() > 30:
        x = np.log1p(1e4 * preprocessing.normalize(x, "l1"))
    return _principal(x[:, np.argsort(-x.var(axis=0))[:2000]])


def _genes(x: np.ndarray) -> np.ndarray:
    """Logs of intensities, z-scores and PCA."""
    return _principal(preprocessing.scale(np.log1p(x) if x.min() > 0 else x))


PREPARATIONS: dict[str, Callable[[Any], np.ndarray]] = {
    "tables": _table,
    "shapes": _dense,
    "signals": _principal,
    "cells": _cells,
    "words": _words,
    "embeddings": lambda x: _principal(preprocessing.normalize(x), 100),
    "genes": _genes,
}
"""Each family's usual one."""


def kmeans(x: Any, k: int, seed: int = 0) -> np.ndarray:
    return cluster.KMeans(k, n_init=10, random_state=seed).fit_predict(x)


def ward(x: np.ndarray, k: int, seed: int = 0) -> np.ndarray:
    return cluster.AgglomerativeClustering(k).fit_predict(x)


def spectral(x: Any, k: int, seed: int = 0) -> np.ndarray:
    """ARPACK, the default, factorizes the Laplacian; on large graphs LOBPCG is much faster."""
    solver = "lobpcg" if x.shape[0] > 10_000 else None
    model = cluster.SpectralClustering(
        k, affinity="nearest_neighbors", eigen_solver=solver, random_state=seed
    )
    return model.fit_predict(x)


def gaussian_mixture(x: np.ndarray, k: int, seed: int = 0) -> np.ndarray:
    """The kind of covariance with the best BIC."""
    kinds = ("full", "tied", "diag", "spherical")
    fits = (mixture.GaussianMixture(k, covariance_type=kind, random_state=seed).fit(x) for kind in kinds)
    return min(fits, key=lambda fit: fit.bic(x)).predict(x)


def genie(x: np.ndarray, k: int, seed: int = 0) -> np.ndarray:
    from genieclust import Genie

    return Genie(k).fit_predict(x)


def umap_kmeans(x: Any, k: int, seed: int = 0) -> np.ndarray:
    """The layout is unseeded, since a seed would confine it to one core."""
    from umap import UMAP

    return kmeans(UMAP(n_components=10, min_dist=0, compatibility_layout=False).fit_transform(x), k, seed)


def leiden(x: np.ndarray, k: int, seed: int = 0) -> np.ndarray:
    """On 15 neighbours, with the resolution bisected until it gives k communities, or as near as it came."""
    import igraph

    if len(x) > 10_000:
        from pynndescent import NNDescent

        nearest = NNDescent(x, n_neighbors=16).neighbor_graph[0][:, 1:]
    else:
        nearest = neighbors.NearestNeighbors(n_neighbors=15).fit(x).kneighbors(return_distance=False)
    pairs = np.column_stack([np.repeat(np.arange(len(x)), 15), nearest.ravel()])
    graph = igraph.Graph(len(x), pairs.tolist()).simplify()
    igraph.set_random_number_generator(random.Random(seed))
    low, high, found = 1e-4, 50.0, []
    for _ in range(16):
        resolution = np.sqrt(low * high)
        found.append(graph.community_leiden("modularity", resolution=resolution))
        if len(found[-1]) == k:
            break
        low, high = (resolution, high) if len(found[-1]) < k else (low, resolution)
    return np.array(min(found, key=lambda communities: abs(len(communities) - k)).membership)


def evoc(x: np.ndarray, k: int) -> np.ndarray:
    """Its noise counts as one cluster."""
    from evoc import EVoC

    return EVoC(approx_n_clusters=k).fit_predict(x)


GIVEN_K: dict[str, Callable[[np.ndarray, int, int], np.ndarray]] = {
    "k-means": kmeans,
    "Ward": ward,
    "spectral": spectral,
    "mixture": gaussian_mixture,
    "Genie": genie,
    "UMAP": umap_kmeans,
    "Leiden": leiden,
}
