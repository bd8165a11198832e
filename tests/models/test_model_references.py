"""Each baseline against an independent implementation, or a published figure."""

import os

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from model_cases import KEY, problem_of, quick, solve
from scipy.linalg import subspace_angles
from scipy.sparse.csgraph import laplacian
from scipy.spatial.distance import cdist
from scipy.special import kl_div, xlogy
from sklearn.cluster import KMeans
from sklearn.decomposition import NMF
from sklearn.manifold import spectral_embedding
from sklearn.metrics import normalized_mutual_info_score

from rbsmf_jax import Problem, datasets, driver, graphs
from rbsmf_jax.losses import L2, L21, Hx
from rbsmf_jax.models import dmr_nmf, gnmf, kmeans, nmf, nmfan, sdnmf, spectral

X = np.random.default_rng(1).random((90, 8))
START = np.arange(90, dtype=np.int32) % 3


def run(model, params, problem, steps):
    """The first and last U and V in float64, the last state, and the objective after each step."""

    def advance(state, _):
        state = model.step(state, problem, params)
        return state, model.objective(state, problem, params)

    def fit():
        first = model.init(KEY, problem, params)
        return first, *jax.lax.scan(advance, first, length=steps)

    first, last, history = quick(fit)()
    ends = [(np.array(s.centroids, float), np.array(s.indicator, float)) for s in (first, last)]
    return *ends, last, np.asarray(history)


def assert_same_factors(ours, theirs, rtol=2e-4):
    for a, b in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(a, b, rtol=rtol, atol=1e-6)


def weights_and_degrees(problem):
    w = np.array(problem.graph.todense(), float)
    return w, w.sum(axis=1, keepdims=True)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_nmf_matches_scikit_learns_multiplicative_solver():
    (u, v), ours, *_ = run(nmf, nmf.Params(inner_steps=1), problem_of(X, start=START), 50)
    peer = NMF(3, init="custom", solver="mu", tol=0, max_iter=50)
    v = peer.fit_transform(X, W=v, H=u.T.copy())
    assert_same_factors(ours, (peer.components_.T, v))


def test_kmeans_matches_scikit_learns_lloyd_solver():
    result = solve(kmeans, KEY, problem_of(X, start=START), kmeans.Params())
    peer = KMeans(3, init=np.array([X[c == START].mean(axis=0) for c in range(3)]), n_init=1, tol=0).fit(X)
    np.testing.assert_array_equal(result.labels, peer.labels_)
    np.testing.assert_allclose(result.state.centroids.T, peer.cluster_centers_, rtol=1e-5)
    np.testing.assert_allclose(result.objective, peer.inertia_, rtol=1e-5)


def test_ncut_matches_scikit_learns_spectral_embedding():
    problem = problem_of(X)
    ours = np.array(solve(spectral, KEY, problem, spectral.Params()).state.embedding)
    peer = spectral_embedding(
        weights_and_degrees(problem)[0], n_components=3, drop_first=False, random_state=0
    )
    np.testing.assert_allclose(ours * np.sign((ours * peer).sum(axis=0)), peer, atol=1e-5)


def test_rcut_spans_the_lowest_eigenvectors_of_scipys_laplacian():
    problem = problem_of(X, start=START)
    ours = quick(spectral.init)(KEY, problem, spectral.Params(normalised=False)).embedding
    peer = np.linalg.eigh(laplacian(weights_and_degrees(problem)[0]))[1][:, :3]
    assert subspace_angles(np.array(ours, float), peer).max() < 1e-4


@pytest.mark.parametrize(
    ("model", "params"),
    [(nmf, nmf.Params(loss=loss)) for loss in (L2(), L21(), Hx())]
    + [(gnmf, gnmf.Params()), (nmfan, nmfan.Params())],
    ids=["nmf", "l21", "hx", "gnmf", "nmfan"],
)
def test_the_objective_never_rises(model, params):
    x = X * np.where(np.arange(90) < 4, 6, 1)[:, None]
    history = run(model, params, problem_of(x, start=START), 100)[-1]
    assert (np.diff(history) <= 2e-6 * history[1:]).all()
    assert history[-1] < 0.9 * history[0]


def test_hx_nmf_matches_the_papers_equations():
    (u, v), ours, *_ = run(nmf, nmf.Params(loss=Hx(), inner_steps=1), problem_of(X, start=START), 20)
    for _ in range(20):
        v = v * (X @ u) / (v @ u.T @ u)
        r = np.linalg.norm(X - v @ u.T, axis=1)
        w = np.diag(1 / (r * (1 + r)))
        u = u * (X.T @ w @ v) / (u @ v.T @ w @ v)
    assert_same_factors(ours, (u, v))


@pytest.mark.skipif("RBSMF_DATA_DIR" not in os.environ, reason="needs COIL20 in RBSMF_DATA_DIR")
def test_gnmf_reaches_cais_nmi_on_coil20():
    try:
        data = datasets.load("coil20")
    except datasets.MissingData as error:
        pytest.skip(str(error))
    x = jnp.asarray(data.x / np.linalg.norm(data.x, axis=1, keepdims=True), jnp.float32)
    problem = Problem(x, 20, graphs.knn(x, 5, layout="edges"))
    fits = [driver.solve(gnmf, jax.random.key(seed), problem, gnmf.Params()) for seed in range(3)]
    scores = [normalized_mutual_info_score(data.y, fit.labels, average_method="max") for fit in fits]
    assert np.mean(scores) == pytest.approx(0.876, abs=0.02)


@pytest.mark.parametrize("x", [X, np.round(X[:, :4])], ids=["distinct", "with duplicates"])
def test_nmfan_learns_the_graph_that_optax_projects(x):
    _, (_, v), last, _ = run(nmfan, nmfan.Params(alpha=3.0), Problem(jnp.float32(x), 3, start=START), 3)
    d = cdist(x, x, "sqeuclidean") + np.diag(np.full(90, 1e4))
    near = np.sort(d, axis=1)
    gamma = np.mean(5 * near[:, 5] - near[:, :5].sum(axis=1)) / 2
    targets = -(d + 1.5 * cdist(v, v, "sqeuclidean")) / (2 * gamma)
    expected = quick(jax.vmap(optax.projections.projection_simplex))(targets)
    np.testing.assert_allclose(last.similarity, expected, atol=2e-5)


def test_nmfan_refuses_more_neighbours_than_there_are():
    with pytest.raises(ValueError, match="from 1 to 89"):
        nmfan.init(KEY, Problem(X, 3), nmfan.Params(neighbours=90))


@pytest.mark.parametrize(
    ("shape", "rounds", "warm"), [((5, 4), 15, False), (None, 1, False), ((5, 4), 1, True)]
)
def test_sdnmf_in_float32_matches_its_dense_float64_equations(shape, rounds, warm):
    rng = np.random.default_rng(3)
    x = rng.random((30, 20)) * (rng.random((30, 20)) < (0.6 if shape else 1))
    problem = problem_of(x, start=START[:30], image_shape=shape)
    params = sdnmf.Params(alpha=0.01, gamma=0.5, rounds=rounds, warm=warm)
    (u, v), ours, _, history = run(sdnmf, params, problem, 10)
    pixels = np.argwhere(np.ones((5, 4)))
    cost = cdist(pixels, pixels, "cityblock") / 7 if shape else 1 - np.eye(20)
    kernel, phi, (w, d) = np.exp(-100 * cost - 1), 50 / 51, weights_and_degrees(problem)

    def sinkhorn(a, y, count):
        for _ in range(count):
            b = (x / (a @ kernel)) ** phi
            a = (y / (b @ kernel)) ** phi
        return a, (x / (a @ kernel)) ** phi

    a = flat = np.full_like(x, 1 / 20)
    for _ in range(10):
        a, b = sinkhorn(a if warm else flat, v @ u.T, rounds)
        r = a * (b @ kernel) / (v @ u.T)
        v = v * (r @ u + 0.01 * w @ v) / (u.sum(axis=0) + 0.01 * d * v)
        u = u * (r.T @ v) / v.sum(axis=0)
    assert_same_factors(ours, (u, v), rtol=1e-3)

    a, b = sinkhorn(a if warm else flat, v @ u.T, rounds)
    plans = a[:, :, None] * kernel * b[:, None, :]
    transport = np.sum(plans * cost + xlogy(plans, plans) / 100)
    unmatched = kl_div(plans.sum(axis=2), v @ u.T).sum() + kl_div(plans.sum(axis=1), x).sum()
    expected = transport + 0.5 * unmatched + 0.01 * 0.5 / 2 * np.sum(v * (d * v - w @ v))
    assert history[-1] == pytest.approx(expected, rel=1e-3)


def test_sdnmf_lowers_the_distance_itself_and_not_only_its_plans():
    problem = problem_of(X, start=START, image_shape=(2, 4))
    settled = sdnmf.Params(alpha=0.0, gamma=0.5, rounds=300, warm=False)

    def distance(steps):
        first, params = sdnmf.init(KEY, problem, settled), sdnmf.Params(alpha=0.0, gamma=0.5)
        last = jax.lax.fori_loop(0, steps, lambda _, state: sdnmf.step(state, problem, params), first)
        return sdnmf.objective(last, problem, settled)

    distance = quick(distance)
    assert distance(100) < 0.8 * distance(0)


def test_dmr_nmf_matches_its_equations_with_z_formed():
    problem, (alpha, beta, gamma) = problem_of(X, start=START), (0.5, 60.0, 1.0)
    (u, v), ours, _, history = run(dmr_nmf, dmr_nmf.Params(alpha=alpha, beta=beta, gamma=gamma), problem, 20)
    w, d = weights_and_degrees(problem)

    def best_z(v):
        q, s, _ = np.linalg.svd(v, full_matrices=False)
        return q * np.maximum(1 - beta / (2 * gamma * s**2), 0) @ q.T

    for _ in range(20):
        z = best_z(v)
        g = (2 * z - z @ z) @ v
        gain = X @ u + alpha * w @ v + gamma * np.maximum(g, 0)
        v = v * gain / (v @ u.T @ u + alpha * d * v + gamma * v + gamma * np.maximum(-g, 0))
        u = u * (X.T @ v) / (u @ v.T @ v)
        u, v = u / np.linalg.norm(u, axis=0), v * np.linalg.norm(u, axis=0)
    assert_same_factors(ours, (u, v))
    z = best_z(v)
    assert 0 < np.linalg.matrix_rank(z) < 3  # both sides of the threshold occur
    low_rank = beta * np.linalg.norm(z, "nuc") + gamma * np.sum((v - z @ v) ** 2)
    expected = np.sum((X - v @ u.T) ** 2) + alpha * np.sum(v * (d * v - w @ v)) + low_rank
    assert history[-1] == pytest.approx(expected, rel=1e-4)
