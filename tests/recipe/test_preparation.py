"""The pieces of the preparation, each against an independent computation."""

import numpy as np
import pytest
from scipy import sparse
from scipy.cluster import hierarchy
from scipy.sparse import csgraph
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist
from scipy.stats import chi2_contingency
from sklearn.datasets import make_blobs, make_moons
from sklearn.metrics import adjusted_rand_score, mutual_info_score

from rbsmf_jax.recipe import (
    affinity,
    columns,
    criteria,
    eigenpairs,
    neighbours,
    sampling,
    scale,
    trees,
)
from rbsmf_jax.recipe.axes import principal_axes
from rbsmf_jax.recipe.constants import RECIPE
from rbsmf_jax.recipe.impute import Imputer
from rbsmf_jax.recipe.outliers import are_outliers
from rbsmf_jax.recipe.prototypes import Prototypes


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_principal_axes_match_the_svd(form):
    rng = np.random.default_rng(0)
    x = np.float32(rng.normal(size=(200, 60)) * 0.8 ** np.arange(60) + 1)
    _, values, axes = np.linalg.svd(x - x.mean(axis=0))
    found, found_axes = principal_axes(form(x), -x.mean(axis=0), 6)
    np.testing.assert_allclose(found, values[:6], rtol=1e-4)
    np.testing.assert_allclose(np.abs(axes[:6] @ found_axes), np.eye(6), atol=1e-3)


@pytest.mark.parametrize(
    ("exact_rows", "by_cells"), [(10_000, False), (100, False), (100, True), (10_000, True)]
)
def test_eigenpairs_match_a_dense_solver(exact_rows, by_cells, monkeypatch):
    monkeypatch.setattr(eigenpairs, "LANCZOS_COUNT", 3)
    x = np.float32(make_moons(400, noise=0.06, random_state=0)[0])
    cells = cdist(x, x[:60]).argmin(axis=1) if by_cells else None
    graph = affinity.affinity(*neighbours.find_among(x, 13), 12)
    laplacian = csgraph.laplacian(graph.toarray().astype(float), normed=True)
    monkeypatch.setitem(vars(RECIPE), "exact_search_rows", exact_rows)
    values, vectors = eigenpairs.lowest(graph, 6, 0, cells)
    np.testing.assert_allclose(values, np.linalg.eigvalsh(laplacian)[:6], rtol=0.02, atol=2e-5)
    np.testing.assert_allclose(laplacian @ vectors, vectors * values, atol=1e-3)


def test_eigenpairs_leave_a_shuffled_graph_as_it_was():
    rng = np.random.default_rng(0)
    graph = affinity.affinity(*neighbours.find_among(rng.random((300, 2), np.float32), 13), 12)
    order = rng.permutation(300)
    shuffled = graph[order][:, order]
    eigenpairs.lowest(shuffled, 4, 0)
    np.testing.assert_array_equal(shuffled.toarray(), graph.toarray()[np.ix_(order, order)])


def test_edges_hold_a_hub_without_padding_the_rest():
    graph = sparse.lil_array((2000, 2000), dtype=np.float32)
    graph[0, 1:] = graph[1:, 0] = 1
    edges = affinity.to_edges(graph.tocsr())
    np.testing.assert_allclose(affinity.from_edges(edges).toarray(), graph.toarray(), atol=1e-20)
    assert edges.weights.size < 64 * 2000


@pytest.mark.parametrize("n", [50, 5000])
@pytest.mark.parametrize("columns", [3, 12])
def test_exact_search_matches_brute_force(n, columns):
    rng = np.random.default_rng(n)
    points, queries = (np.float32(1000 + rng.normal(size=(rows, columns))) for rows in (n, 300))
    truth = cdist(queries, points, "sqeuclidean")
    for count in 1, 7:
        indices, squares = neighbours.find(points, queries, count)
        np.testing.assert_allclose(squares, np.sort(truth)[:, :count], rtol=1e-3)
        np.testing.assert_allclose(squares, np.take_along_axis(truth, indices, 1), rtol=1e-5)


def test_an_accelerator_searches_all_pairs(monkeypatch):
    x = np.float32(np.random.default_rng(0).normal(size=(300, 8)))
    monkeypatch.setitem(vars(RECIPE), "exact_search_rows", 100)
    monkeypatch.setattr("jax.default_backend", lambda: "gpu")
    np.testing.assert_array_equal(neighbours.find_among(x, 5)[0], KDTree(x).query(x, 6)[1][:, 1:])


@pytest.mark.parametrize("cell_rows", [128, 20])  # with 20, the centres are searched by cells too
def test_approximate_search_finds_most_true_neighbours(cell_rows, monkeypatch):
    monkeypatch.setitem(vars(RECIPE), "cell_rows", cell_rows)
    x = np.float32(make_blobs(12_000, 8, centers=30, random_state=0)[0])
    found, truth = neighbours.find_among(x, 10)[0][::40], KDTree(x).query(x[::40], 11)[1][:, 1:]
    assert np.mean([np.isin(a, b) for a, b in zip(found, truth, strict=True)]) > 0.95


def test_imputer_comes_near_the_gaussian_conditional_mean():
    rng = np.random.default_rng(0)
    loadings = rng.normal(size=(3, 12))
    x = np.float32(rng.normal(size=(1500, 3)) @ loadings + 0.5 * rng.normal(size=(1500, 12)))
    covariance, gapped = loadings.T @ loadings + 0.25 * np.eye(12), x.copy()
    gapped[:200, :2] = np.nan
    expected = x[:200, 2:] @ np.linalg.solve(covariance[2:, 2:], covariance[2:, :2])
    filled = Imputer.fit(gapped, scale.to_unit_range(gapped, each_column=False), missing=True)(gapped)
    assert np.linalg.norm(filled[:200, :2] - expected) < 0.2 * np.linalg.norm(expected)
    np.testing.assert_allclose(filled[:, 2:], x[:, 2:], atol=1e-5)


@pytest.mark.parametrize(
    "fit", [lambda x: scale.to_unit_range(x, True), scale.to_roots, lambda x: scale.to_shares(x, scale.LOG)]
)
def test_scalers_agree_dense_and_sparse(fit):
    rng = np.random.default_rng(0)
    x = np.column_stack([rng.poisson(0.05, (80, 300)), rng.normal(1013, 5, 80)])
    stored = sparse.csr_array(x)
    np.testing.assert_allclose(fit(stored)(stored).toarray(), fit(x)(x), rtol=1e-5)


@pytest.mark.parametrize("width", [2, 50])
def test_a_small_distant_group_is_no_outlier_but_a_lone_row_is(width):
    x, y = make_blobs([300, 4, 1], centers=np.outer([0, 40, -40], np.ones(width)), random_state=0)
    np.testing.assert_array_equal(are_outliers(x, np.arange(len(x)), each_column=True, counts=False), y == 2)


@pytest.mark.parametrize("seed", range(3))
def test_genie_with_no_bound_is_single_linkage(seed):
    x = make_blobs(80, 3 + seed, centers=7, cluster_std=0.3, random_state=seed)[0]
    tree = trees.spanning_tree(x, *neighbours.find_among(x, 8))
    assert cdist(x, x)[*tree.T].sum() == pytest.approx(csgraph.minimum_spanning_tree(cdist(x, x)).sum())
    single = hierarchy.fcluster(hierarchy.single(x), 5, "maxclust")
    assert adjusted_rand_score(single, trees.genie(tree, np.ones(80), 5, gini=1)) == 1
    assert np.bincount(trees.genie(tree, np.ones(80), 5, gini=0.3)).min() > 3


@pytest.mark.parametrize("seed", range(3))
def test_criteria_count_a_row_as_its_copies(seed):
    rng = np.random.default_rng(seed)
    a, b, counts = rng.integers(3, size=60), rng.integers(4, size=60), rng.integers(1, 5, 60)
    copies = np.repeat(np.arange(60), counts)
    expected = adjusted_rand_score(a[copies], b[copies])
    np.testing.assert_allclose(criteria.adjusted_rands([a, b], [b, a, a], counts)[0], [expected, 1, 1])
    x = 100 * rng.normal(a[:, None], size=(60, 2))
    offsets = x[copies] - np.array([x[copies][a[copies] == c].mean(axis=0) for c in range(3)])[a[copies]]
    volumes = [np.linalg.slogdet(np.cov(rows.T, bias=True))[1] for rows in (x[copies], offsets)]
    expected = (volumes[0] - volumes[1]) / 2 - mutual_info_score(a[copies], a[copies])
    assert criteria.in_space(x, counts, a)["likelihood"] == pytest.approx(expected, abs=1e-3)


def test_graph_criteria_match_their_definitions():
    rng = np.random.default_rng(0)
    labels, upper = rng.integers(3, size=40), np.triu(rng.random((40, 40)) < 0.2, 1)
    i, j = np.nonzero(upper | upper.T)
    found = criteria.on_graph(sparse.csr_array(np.float32(upper | upper.T)), labels)
    assert found["information"] == pytest.approx(mutual_info_score(labels[i], labels[j]) / np.log(3))
    worst = max(np.mean(labels[j][labels[i] == cluster] != cluster) for cluster in range(3))
    assert found["worst cut"] == pytest.approx(-np.log(worst + RECIPE.least_cut))


def test_associations_are_pearsons():
    rng = np.random.default_rng(0)
    a = rng.integers(4, size=300)
    b = (a + rng.integers(2, size=300)) % 3
    squares, freedom = columns.associations(np.column_stack([np.eye(4)[a], b]), np.array([0, 0, 0, 0, 1]))
    expected = chi2_contingency(np.histogram2d(a, b, (4, 3))[0])
    assert (squares[0, 1], freedom[0, 1]) == pytest.approx((expected.statistic, expected.dof))


def test_tied_variance_is_what_rounding_hides():
    z = np.random.default_rng(0).normal(size=20_000)
    x = np.column_stack([z > 0, np.digitize(z, [0.5, 1, 2])])
    hidden = [
        sum(z[column == value].var() * np.mean(column == value) for value in set(column)) for column in x.T
    ]
    np.testing.assert_allclose(columns.tied_variance(x), hidden, atol=0.01)


def test_every_prototype_averages_several_rows():
    x, y = make_blobs([50, 7, 1], 5, random_state=0)
    prototypes = Prototypes.fit(np.float32(x), np.ones(len(x), int), y)
    assert np.diff(prototypes.averaging.indptr).min() == 3 and set(prototypes.labels) == {0, 1, 2}
    np.testing.assert_allclose(prototypes.points, prototypes.averaging @ x, atol=1e-5)
    np.testing.assert_array_equal(
        prototypes.averaging[:-1] @ np.float32(y == 1) > 0.5, prototypes.labels[:-1] == 1
    )


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_logarithm_makes_no_outlier_of_a_cell_that_was_filled_too_low(form):
    x = np.random.default_rng(0).lognormal(4, 1, (500, 1)) + 10
    scaler = columns.unskewing(x)
    logs = scaler(x)
    np.testing.assert_allclose(logs, np.log1p((x - scaler.low) * scaler.gain), rtol=1e-5)
    assert scaler(form([[-40.0], [0.0]])).min() > logs.min() - 0.2 * logs.std()


@pytest.mark.parametrize("values", [(-1.0, 1.0), (0.0, 1.0), (2.0, 4.0)])
def test_fingerprints_of_round_numbers_vary_in_their_low_bits(values):
    x = np.random.default_rng(0).choice(values, (2000, 64))
    assert len(np.unique(sampling.fingerprints(x) % 2**26)) > 1900
