"""Neighbours against scikit-learn, the projection against a QP solver, and the layouts against each other."""

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import minimize
from sklearn.neighbors import NearestNeighbors

from rbsmf_jax import graphs
from rbsmf_jax.graphs.bistochastic import polish

N = 12
X = np.random.default_rng(0).normal(size=(40, 4)).astype(np.float32)
STAR = np.maximum(np.eye(N)[0], np.eye(N)[0][:, None]) * (1 - np.eye(N))


@jax.jit(static_argnums=0)
def project(projection, graph):
    return projection(graph, jnp.zeros_like(graph.row_sums()))


def edges(weights, pattern, width=3):
    """`weights` on the pairs of `pattern`, in strips so narrow that rows need several."""
    pairs = sparse.csr_array(pattern)
    values = weights[pairs.nonzero()].astype(np.float32)
    return graphs.Edges.pack(pairs.indptr, pairs.indices, values, width, len(weights) + pairs.nnz // width)


def solve_qp(target, allowed):
    """The nearest bi-stochastic matrix on the allowed pairs, by SLSQP on the primal problem."""
    i, j = np.nonzero(np.triu(allowed, 1))
    incidence, t = (np.eye(N)[i] + np.eye(N)[j]).T, target[i, j]
    rows = {"type": "eq", "fun": lambda s: incidence @ s - 1, "jac": lambda s: incidence}
    fit = minimize(
        lambda s: (np.sum((s - t) ** 2) / 2, s - t),
        np.full(len(t), 0.1),
        jac=True,
        method="SLSQP",
        bounds=[(0, None)] * len(t),
        constraints=rows,
        tol=1e-12 * (1 + t @ t),
    )
    assert fit.success
    upper = sparse.coo_array((fit.x, (i, j)), (N, N)).toarray()
    return upper + upper.T


def symmetric(seed, scale=1.0):
    a = np.random.default_rng(seed).normal(size=(N, N)) * scale
    return a + a.T


@pytest.mark.parametrize("layout", ["dense", "edges"])
@pytest.mark.parametrize("weighting", ["binary", "heat", "adaptive"])
def test_knn_matches_scikit_learn_at_any_scale_and_offset(weighting, layout):
    for x in (X, 1e4 * X, X + 1000):
        distances, indices = NearestNeighbors(n_neighbors=6).fit(x.astype(float)).kneighbors()
        near, margins = distances[:, :5] ** 2, distances[:, 5:] ** 2 - distances[:, :5] ** 2
        weights = {
            "binary": 1,
            "heat": np.exp(-near / near.mean(axis=1, keepdims=True)),
            "adaptive": margins / margins.sum(axis=1, keepdims=True),
        }
        w = np.zeros((40, 40))
        w[np.arange(40)[:, None], indices[:, :5]] = weights[weighting]
        expected = (w + w.T) / 2 if weighting == "adaptive" else np.maximum(w, w.T)
        found = jax.jit(lambda graph: graph.todense())(graphs.knn(x, 5, weighting, layout))
        chex.assert_trees_all_close(found, expected, atol=1e-5)


@pytest.mark.parametrize("weighting", ["heat", "adaptive"])
def test_identical_rows_still_get_neighbours(weighting):
    w = np.asarray(graphs.knn(np.ones_like(X), 5, weighting, "dense").weights)
    assert (w.sum(axis=1) > 0.49).all() and not w.diagonal().any()


def test_the_default_count_shrinks_and_an_explicit_one_is_refused():
    chex.assert_trees_all_close(graphs.knn(X[:3]).weights, 1 - np.eye(3))
    with pytest.raises(ValueError, match="from 1 to 2"):
        graphs.knn(X[:3], 3)


def test_padding_leaves_the_other_rows_edges_and_cycle_as_they_are():
    present = np.arange(50) % 5 > 0
    padded = np.zeros((50, 4), np.float32)
    padded[present] = X

    @jax.jit
    def pairs(graph):
        return graph.todense(), graph.with_weights(1.0 * graph.off_diagonal()).todense()

    found = pairs(graphs.knn(padded, 5, "heat", "edges", present))
    for ours, plain in zip(found, pairs(graphs.knn(X, 5, "heat", "edges")), strict=True):
        chex.assert_trees_all_close(ours[present][:, present], plain, atol=1e-6)
        assert not ours[~present].any()
    assert isinstance(graphs.cycle(present), np.ndarray)


def test_the_dense_layout_is_refused_before_memory_runs_out():
    with pytest.raises(ValueError, match="layout='edges'"):
        graphs.knn(np.zeros((200_000, 1), np.float32))


def test_edge_operations_match_numpy():
    pattern = ((symmetric(1) > 0.5) | (STAR > 0)) & ~np.eye(N, dtype=bool)
    w, a, b = symmetric(2) * pattern, X[:N], X[-N:]

    @jax.jit
    def operations(graph):
        products = graph.with_weights(graph.pair_products(a, b) * graph.off_diagonal()).todense()
        return graph.row_sums(), *graph.positive_totals(), graph.multiply(a), products, graph.roughness(a)

    roughness = np.sum(w * ((a[:, None] - a) ** 2).sum(axis=2)) / 2
    totals = w.sum(axis=1), w.clip(0).sum(axis=1), (w > 0).sum(axis=1)
    expected = (*totals, w @ a, (a @ b.T + b @ a.T) / 2 * pattern, roughness)
    chex.assert_trees_all_close(operations(edges(w, pattern)), expected, atol=1e-4)


TARGETS = {
    "faint": symmetric(0, 0.01),
    "random": symmetric(1),
    "steep": symmetric(2, 5),
    "star": STAR,
    "isolated sample": np.pad(np.ones((N - 1, N - 1)), (0, 1)),
    "many components": np.kron(np.eye(N // 2), np.ones((2, 2))),
    "empty": np.zeros((N, N)),
}


@pytest.mark.parametrize("target", TARGETS.values(), ids=TARGETS)
@pytest.mark.parametrize("momentum", [False, True])
def test_nearest_solves_the_qp_in_both_layouts(momentum, target):
    cycle = np.roll(np.eye(N), 1, axis=0)
    pattern = (STAR + cycle + cycle.T + (symmetric(3) > 1) > 0) & ~np.eye(N, dtype=bool)
    projection = graphs.Nearest(rounds=5000, tol=5e-6, momentum=momentum)
    for graph, allowed in ((graphs.Dense(target), np.ones((N, N))), (edges(target, pattern), pattern)):
        s = np.asarray(project(projection, graph).graph.todense())
        chex.assert_trees_all_close(s, solve_qp(target, allowed), atol=1e-4)
        assert (s == s.T).all() and (s >= 0).all() and not s.diagonal().any()


def test_a_projection_cut_short_keeps_the_laplacian_bounded():
    learned = project(graphs.Nearest(rounds=1), graphs.Dense(100 * np.abs(symmetric(0)) ** 4))
    s = np.asarray(learned.graph.weights)
    chex.assert_trees_all_close(learned.degrees, s.sum(axis=1), rtol=1e-5)
    assert np.abs(np.linalg.eigvalsh(s)).max() < 1 + 1e-5


def test_plain_is_the_papers_alternation():
    t = target = symmetric(1)
    for _ in range(2000):
        one = np.ones((N, N)) / N
        t = t + (1 + t.sum() / N) * one - t @ one - one @ t  # eq. 54
        t = t.clip(0) * (1 - np.eye(N))  # eq. 55
    s = project(graphs.Plain(rounds=2000), graphs.Dense(target)).graph
    chex.assert_trees_all_close((s.weights, s.row_sums()), (t, np.ones(N)), atol=1e-4)


def test_polish_balances_a_long_thin_graph():
    """Information travels one edge a round along a ring, so plain rounds need about n² of them."""
    n = 2000
    ring = sparse.diags_array([np.ones(n - 1), [1]], offsets=[1, n - 1])
    pairs = sparse.csr_array(ring + ring.T)
    u = 0.002 * (-1.0) ** np.arange(n) * np.sin(np.arange(n) * 2 * np.pi / n) * n / (2 * np.pi)
    weights = (0.5 + u[pairs.nonzero()[0]] + u[pairs.nonzero()[1]]).astype(np.float32)
    s = polish(graphs.Edges.pack(pairs.indptr, pairs.indices, weights, 2, n))
    assert np.abs(np.asarray(s.weights, float).sum(axis=1) - 1).max() < 1e-5
