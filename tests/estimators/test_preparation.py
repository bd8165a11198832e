"""The pieces of the preparation, each against an independent computation."""

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial import KDTree
from sklearn.datasets import make_blobs, make_moons
from sklearn.preprocessing import normalize

from rbsmf_jax.recipe import affinity, search, start
from rbsmf_jax.recipe.impute import Imputer
from rbsmf_jax.recipe.scale import Scaler, inliers
from rbsmf_jax.recipe.view import principal_axes


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_principal_axes_match_the_svd(form):
    rng = np.random.default_rng(0)
    x = np.float32(rng.normal(size=(200, 60)) * 0.8 ** np.arange(60))
    _, values, axes = np.linalg.svd(normalize(np.column_stack([x, np.full(200, 3)])))
    found, found_axes = principal_axes(form(x), 6, lift=3.0)
    np.testing.assert_allclose(found, values[:6], rtol=1e-4)
    np.testing.assert_allclose(np.abs(axes[:6] @ found_axes), np.eye(6), atol=1e-3)


def test_spectrum_matches_a_dense_solver():
    graph = affinity.normalised(
        affinity.affinity(np.float32(make_moons(400, noise=0.06, random_state=0)[0]), 12)
    )
    laplacian = np.eye(400) - graph.toarray()
    values, vectors = start.spectrum(affinity.to_edges(graph), 6, np.random.default_rng(0))
    np.testing.assert_allclose(values, np.linalg.eigvalsh(laplacian)[:6], rtol=0.02, atol=2e-5)
    np.testing.assert_allclose(laplacian @ vectors, vectors * values, atol=1e-3)


def test_edges_hold_a_hub_without_padding_the_rest():
    graph = sparse.lil_array((2000, 2000), dtype=np.float32)
    graph[0, 1:] = graph[1:, 0] = 1
    edges = affinity.to_edges(graph.tocsr())
    np.testing.assert_allclose(affinity.from_edges(edges).toarray(), graph.toarray(), atol=1e-20)
    assert edges.weights.size < 8 * 2000


def test_approximate_search_finds_most_true_neighbours():
    x = np.float32(make_blobs(12_000, 8, centers=30, random_state=0)[0])
    found, truth = search.nearest_others(x, 10)[0][::40], KDTree(x).query(x[::40], 11)[1][:, 1:]
    assert np.mean([np.isin(a, b) for a, b in zip(found, truth, strict=True)]) > 0.95


def test_imputer_comes_near_the_gaussian_conditional_mean():
    rng = np.random.default_rng(0)
    loadings = rng.normal(size=(3, 12))
    x = np.float32(rng.normal(size=(1500, 3)) @ loadings + 0.5 * rng.normal(size=(1500, 12)))
    covariance, gapped = loadings.T @ loadings + 0.25 * np.eye(12), x.copy()
    gapped[:200, :2] = np.nan
    expected = x[:200, 2:] @ np.linalg.solve(covariance[2:, 2:], covariance[2:, :2])
    filled = Imputer.fit(gapped, np.arange(1500), missing=True)(gapped)
    assert np.linalg.norm(filled[:200, :2] - expected) < 0.2 * np.linalg.norm(expected)
    np.testing.assert_allclose(filled[:, 2:], x[:, 2:], atol=1e-5)


def test_counts_scale_alike_dense_and_sparse():
    x = np.random.default_rng(0).poisson(0.05, (80, 300)).astype(float)
    stored = sparse.csr_array(x)
    np.testing.assert_allclose(Scaler.fit(stored, True)(stored).toarray(), Scaler.fit(x, True)(x), rtol=1e-5)


@pytest.mark.parametrize("columns", [2, 50])
def test_a_small_distant_cluster_is_not_an_outlier(columns):
    x = make_blobs([300, 12], centers=[[0] * columns, [40] * columns], random_state=0)[0]
    assert inliers(x, True)[x[:, 0] > 20].mean() > 0.8
