"""A weighted fit against the plain fit of the rows written out, with padding that holds rubbish."""

import types

import chex
import jax
import numpy as np
import pytest
from model_cases import KEY, quick, solve
from scipy import sparse
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score

from rbsmf_jax import Problem, Status, graphs, lloyd, models
from rbsmf_jax.losses import Hx
from rbsmf_jax.models import nmf, rbsmf

N, RNG = 40, np.random.default_rng(0)
COUNTS = RNG.permutation(np.repeat([0, 1, 2, 3, 30], [6, 15, 12, 6, 1]))
COPIES = np.repeat(np.arange(N), COUNTS)
"""The row of each sample."""
START = np.arange(N, dtype=np.int32) % 3
X = np.float32(np.where(COUNTS[:, None] > 0, RNG.random((3, 8))[START] + RNG.random((N, 8)), -50))
CYCLE = np.zeros((N, N))
CYCLE[np.flatnonzero(COUNTS), np.roll(np.flatnonzero(COUNTS), 1)] = 1
H = np.triu(RNG.random((N, N)) * (RNG.random((N, N)) < 0.2) + 0.01 * (CYCLE + CYCLE.T)) / 8
H = np.float32(H + H.T)
"""It has some loops, and edges to the padding."""


def as_edges(weights, pattern):
    pairs = sparse.csr_array(pattern)
    values = np.float32(weights[pairs.nonzero()])
    return graphs.Edges.pack(pairs.indptr, pairs.indices, values, 8, len(weights) + pairs.nnz // 8)


def written_out(pairs):
    return pairs[np.ix_(COPIES, COPIES)] * (1 - np.eye(len(COPIES), dtype=np.float32))


def both_problems(layout, **per_row):
    if layout == "dense":
        short, long = graphs.Dense(H), graphs.Dense(written_out(H))
    else:
        short, long = as_edges(H, H), as_edges(written_out(H), written_out(H + np.eye(N)))
    repeated = {name: values[COPIES] for name, values in per_row.items()}
    return Problem(X, 3, short, weights=COUNTS, **per_row), Problem(X[COPIES], 3, long, **repeated)


def assert_same_fit(weighted, plain):
    assert weighted.steps == plain.steps and weighted.status == plain.status != Status.NOT_FINITE
    np.testing.assert_allclose(weighted.objective, plain.objective, rtol=2e-4)
    np.testing.assert_allclose(weighted.residuals, plain.residuals, rtol=0.02, atol=1e-5)
    np.testing.assert_allclose(weighted.state.indicator[COPIES], plain.state.indicator, rtol=2e-3, atol=2e-4)
    assert adjusted_rand_score(weighted.labels[COPIES], plain.labels) == 1


@pytest.mark.parametrize("name", ["spectral", "nmf", "nmfan", "sdnmf", "dmr_nmf"])
def test_a_baseline_counts_each_row_that_many_times(name):
    """`spectral` steps by `kmeans`, and `nmfan` by `gnmf`."""
    model = models.get(name)
    params = nmf.Params(loss=Hx(), max_steps=10) if model is nmf else model.Params(max_steps=10)
    fits = [solve(model, KEY, problem, params) for problem in both_problems("dense", start=START)]
    if name == "spectral":  # whose residual counts rows
        fits = [types.SimpleNamespace(**vars(fit) | {"residuals": 0}) for fit in fits]
    assert_same_fit(*fits)


@pytest.mark.parametrize(("layout", "relative"), [("dense", False), ("edges", True)])
def test_rbsmf_counts_each_row_that_many_times(layout, relative):
    known = {"known": np.arange(N) < 8} if layout == "edges" else {}  # with none, the start is regrouped
    problems = both_problems(layout, start=START, **known)
    weighted, plain = (solve(rbsmf, KEY, problem, rbsmf.Params(relative=relative)) for problem in problems)
    assert_same_fit(weighted, plain)
    assert weighted.status == Status.CONVERGED and weighted.steps > 10
    s = np.asarray(rbsmf.learned_graph(weighted.state).todense())
    np.testing.assert_allclose(written_out(s), plain.state.learned.graph.todense(), atol=5e-3)
    np.testing.assert_allclose(written_out(s).sum(axis=1), 1, atol=1e-5)
    assert not s[COUNTS == 0].any() and not s.diagonal()[COUNTS == 1].any()


@pytest.mark.parametrize("crowd", [2, 50, 100_000])
def test_a_cluster_of_one_repeated_row_keeps_to_itself(crowd):
    truth = np.append(np.arange(N - 1, dtype=np.int32) % 2, 2)
    x = np.float32(4 * np.eye(3, 8)[truth] + RNG.normal(size=(N, 8)) / 3)
    counts = np.append(np.ones(N - 1), crowd)
    graph = graphs.knn(x, 5, "adaptive", "edges")
    graph = graph.scaled(np.float32(1 / counts))
    result = solve(
        rbsmf, KEY, Problem(x, 3, graph, truth, weights=counts), rbsmf.Params.label_free(counts.sum(), 3)
    )
    assert result.status == Status.CONVERGED
    np.testing.assert_array_equal(result.labels, truth)
    assert result.state.learned.graph.todense()[-1, -1] * (crowd - 1) > 0.75


def test_weighted_kmeans_is_kmeans_on_the_copies_and_a_fixed_point_of_scikit_learns():
    run = quick(lloyd.kmeans, static_argnums=2)
    for key in jax.random.split(KEY, 5):
        labels = run(key, X, 4, weights=COUNTS)
        np.testing.assert_array_equal(labels[COPIES], run(key, X[COPIES], 4))
    centres = np.asarray(lloyd.means(X, labels, 4, COUNTS / 100))
    peer = KMeans(4, init=centres, n_init=1).fit(X, sample_weight=COUNTS)
    chex.assert_trees_all_close(centres, peer.cluster_centers_, atol=1e-4)


def test_padding_never_fills_an_empty_cluster():
    x, centroids = np.float32([[0], [1], [9], [50]]), np.float32([[0], [50], [-40]])
    assert sorted(lloyd.assign(x, centroids, np.array([1, 1, 1, 0]))[:3].tolist()) == [0, 1, 2]


def test_weights_are_refused_where_they_would_be_ignored():
    problem, _ = both_problems("dense", start=START)
    with pytest.raises(ValueError, match="mine does not set TAKES_WEIGHTS"):
        solve(types.ModuleType("mine"), KEY, problem, rbsmf.Params())
    with pytest.raises(ValueError, match="plain projection takes no"):
        solve(rbsmf, KEY, problem, rbsmf.Params(projection=graphs.Plain()))
