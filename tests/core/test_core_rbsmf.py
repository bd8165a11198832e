"""RBSMF against its NumPy transcription, under JAX's transformations, and on hard input."""

import dataclasses
import functools
import subprocess
import sys

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from sklearn.metrics import adjusted_rand_score

from rbsmf_jax import Memberships, Problem, Status, graphs, solve, solve_scan
from rbsmf_jax.models import rbsmf
from rbsmf_jax.sweep import grid, sweep
from tests import reference

N, KEY = 90, jax.random.key(0)
TRUTH = np.arange(N) // 30
RNG = np.random.default_rng(0)
BLOBS = (RNG.random((3, 8))[TRUTH] + 0.05 * RNG.random((N, 8))).astype(np.float32)
NOISY = (BLOBS + 0.2 * RNG.normal(size=BLOBS.shape)).astype(np.float32)
START = np.where(np.arange(N) % 7, TRUTH, (TRUTH + 1) % 3)
"""The truth with every seventh sample misplaced."""
Params = functools.partial(rbsmf.Params, relative=False, regroup=False)
"""The paper's stop and start, which the transcription has, and which compile soonest."""

init, step, objective = map(jax.jit, (rbsmf.init, rbsmf.step, rbsmf.objective))
quick_jit = functools.partial(jax.jit, compiler_options={"xla_backend_optimization_level": 0})
"""For programs that take long to optimise and little time to run."""


def given_start(x=NOISY, layout="dense"):
    return Problem(jnp.asarray(x), 3, graphs.knn(x.astype(np.float32), 5, "heat", layout), start=START)


def seeded(x=NOISY, weights=None):
    """A problem that starts from k-means."""
    graph = graphs.knn(x, 5, "heat", "dense") if weights is None else graphs.Dense(weights.astype(np.float32))
    return Problem(x, 3, graph)


def assert_bistochastic(graph):
    s = np.asarray(graph.todense(), float)
    assert (s >= 0).all() and not s.diagonal().any()
    chex.assert_trees_all_close((s, s.sum(axis=1)), (s.T, np.ones(len(s))), atol=1e-5, rtol=0)


@pytest.mark.parametrize(("alpha", "beta"), [(0.01, 1.0), (10.0, 10.0), (100.0, 1.0), (10.0, 0.001)])
def test_steps_match_the_transcription(alpha, beta):
    with jax.enable_x64():
        problem, params = given_start(NOISY.astype(float)), Params(alpha, beta)
        fit = reference.Fit(NOISY.astype(float), np.asarray(problem.graph.weights, float), START, alpha, beta)
        state = init(KEY, problem, params)
        for _ in range(40):
            state, violation = step(state, problem, params), fit.step()
            ours = state.centroids, state.indicator, state.positive, state.learned.graph.weights
            chex.assert_trees_all_close(ours, (fit.u, fit.v, fit.z, fit.s), atol=1e-7)
            assert float(state.violation) == pytest.approx(violation, abs=1e-7)
        assert float(objective(state, problem, params)) == pytest.approx(fit.objective(), rel=1e-7)


def test_a_float32_fit_stops_with_the_transcription_and_repairs_its_start():
    problem = given_start()
    fit = reference.Fit(NOISY.astype(float), np.asarray(problem.graph.weights, float), START, 10.0, 10.0)
    result = solve(rbsmf, KEY, problem, Params())
    assert (result.status, result.steps) == (Status.CONVERGED, fit.run())
    chex.assert_trees_all_close(result.state.indicator, fit.v, atol=1e-4)
    assert np.mean(np.asarray(result.labels) == TRUTH) > np.mean(START == TRUTH) + 0.05


def test_layouts_agree_where_the_edges_cover_the_solution():
    w = np.asarray(given_start().graph.weights)
    dense = solve(rbsmf, KEY, given_start(), Params())
    offsets, columns = np.arange(N + 1) * (N - 1), np.nonzero(1 - np.eye(N))[1]
    every_pair = graphs.Edges.pack(offsets, columns, w[~np.eye(N, dtype=bool)], 8, 12 * N)
    edges = solve(rbsmf, KEY, dataclasses.replace(given_start(), graph=every_pair), Params())
    ends = [
        (r.steps, r.objective, r.state.indicator, r.state.learned.graph.todense()) for r in (dense, edges)
    ]
    chex.assert_trees_all_close(*ends, atol=1e-4, rtol=1e-5)
    assert dense.off_edges is None and edges.off_edges == 0


def test_the_result_says_when_the_edges_change_the_problem():
    stored = np.asarray(given_start(layout="edges").graph.joined_to(np.arange(N)))
    for beta, changed in ((100.0, False), (0.001, True)):
        dense, edges = (
            solve(rbsmf, KEY, given_start(layout=layout), Params(10.0, beta)) for layout in ("dense", "edges")
        )
        outside = np.asarray(dense.state.learned.graph.weights)[~stored].sum() / N
        assert (outside > 0.1) == (edges.off_edges > 0.1) == changed


def test_regrouping_joins_chains_that_no_step_can_and_only_where_the_objective_gains():
    along = np.arange(N) % 30 + np.array([0, 5, 14])[TRUTH]
    across = np.digitize(along, [10, 25])
    x = np.float32(np.pad(np.column_stack([along / 10, 0.6 * TRUTH]), ((0, 0), (0, 6))))
    problem = dataclasses.replace(given_start(x), start=across)
    local = solve(rbsmf, KEY, problem, Params(100.0, 100.0))
    strong, weak = (solve(rbsmf, KEY, problem, rbsmf.Params(alpha, 100.0)) for alpha in (100.0, 0.01))
    assert adjusted_rand_score(TRUTH, strong.labels) > 0.9 and adjusted_rand_score(TRUTH, local.labels) < 0.5
    assert strong.objective < local.objective
    assert np.mean(np.asarray(weak.labels) == across) > 0.9
    for given, params in (({"known": np.zeros(N, bool)}, {}), ({}, {"max_steps": 0})):
        first = init(KEY, dataclasses.replace(problem, **given), rbsmf.Params(100.0, **params))
        np.testing.assert_array_equal(rbsmf.labels(first), across)


def test_the_default_stop_is_the_same_for_a_million_times_the_samples():
    """Each row stands for `copies` samples, with H, α and β scaled so that the problem stays the same."""
    h = np.asarray(given_start().graph.weights)
    fits = []
    for copies in (10.0, 1e7):
        problem = Problem(NOISY, 3, graphs.Dense(h / copies), START, weights=np.full(N, copies))
        fits.append(
            solve(rbsmf, KEY, problem, Params(10 * copies, projection=None, relative=rbsmf.Params().relative))
        )
    assert fits[0].steps > 10 and abs(fits[0].steps - fits[1].steps) <= 1
    np.testing.assert_array_equal(fits[0].labels, fits[1].labels)


def test_a_soft_start_agrees_with_a_hard_one_and_has_a_gradient():
    params = Params()

    def begin(shares):
        return rbsmf.init(KEY, dataclasses.replace(given_start(), start=Memberships(shares)), params)

    def cost(sharpness):
        noise = np.random.default_rng(0).standard_normal((len(START), 3), np.float32)
        state = begin(jax.nn.softmax(sharpness * np.eye(3, dtype=np.float32)[START] + noise))
        return rbsmf.objective(state, given_start(), params), state.indicator

    cost = quick_jit(jax.value_and_grad(cost, has_aux=True))
    ((low, _), _), ((_, v), slope), ((high, _), _), ((_, hard), _) = map(cost, (1.9, 2.0, 2.1, 40.0))
    assert slope < -0.1 and float(slope) == pytest.approx(float(high - low) / 0.2, rel=0.03)
    chex.assert_trees_all_close(v.T @ v, np.eye(3), atol=1e-5)
    chex.assert_trees_all_close(hard, init(KEY, given_start(), params).indicator, atol=1e-5)


WRONG = {
    "must be floats": {"x": BLOBS.astype(np.uint8)},
    "has a row for each sample": {"x": BLOBS[:, 0]},
    "k is from 1": {"k": N + 1},
    "known needs labels": {"start": None, "known": TRUTH == 0},
    "known is booleans": {"known": TRUTH},
    "known has a flag": {"known": np.ones(3, bool)},
    "a label for each sample": {"start": START[1:]},
    "labels are integers": {"start": START / 2},
    "Memberships are": {"start": Memberships(BLOBS)},
    "weights has one": {"weights": np.ones(3)},
    "graph has a node": {"graph": graphs.Dense(np.ones((3, 3)))},
}


@pytest.mark.parametrize(("message", "changes"), WRONG.items(), ids=WRONG)
def test_a_wrong_problem_is_refused_while_tracing(message, changes):
    with pytest.raises(AssertionError, match=message):
        init(KEY, dataclasses.replace(given_start(), **changes), Params())


@pytest.mark.parametrize("layout", ["dense", "edges"])
def test_the_learned_graph_is_bistochastic_across_the_grid(layout):
    for alpha, beta in ((0.001, 100.0), (10.0, 10.0), (100.0, 0.001)):
        result = solve(rbsmf, KEY, given_start(layout=layout), Params(alpha, beta))
        assert result.status == Status.CONVERGED
        assert_bistochastic(rbsmf.learned_graph(result.state))


@pytest.mark.parametrize(
    ("dtype", "layout", "nudge", "rtol"),
    [(np.float32, "edges", 0.05, 0.02), (np.float64, "dense", 1e-6, 1e-5)],
)
def test_step_under_a_callers_jit_vmap_grad_and_scan(dtype, layout, nudge, rtol):
    """Float32 data stays float32 even where float64 is on, and nothing is promoted."""
    with jax.enable_x64():
        problem = given_start(NOISY.astype(dtype), layout)
        problem = jax.tree.map(lambda a: a.astype(dtype) if a.dtype.kind == "f" else a, problem)
        first = init(KEY, problem, Params())

        def after_steps(alpha, scale):
            scaled = dataclasses.replace(problem, x=scale * problem.x)
            params = Params(alpha=alpha, projection=graphs.Nearest(rounds=15))  # one loop, not two nested
            last, _ = lax.scan(lambda state, _: (rbsmf.step(state, scaled, params), None), first, length=3)
            chex.assert_trees_all_equal_shapes_and_dtypes(first, last)
            return rbsmf.objective(last, scaled, params)

        lanes = np.array([5, 1]) + nudge * np.array([[0, 0], [1, 0], [-1, 0], [0, 0.1], [0, -0.1]])
        with jax.numpy_dtype_promotion("strict"):
            values, slopes = quick_jit(jax.vmap(jax.value_and_grad(after_steps, (0, 1))))(
                *lanes.astype(dtype).T
            )
        chex.assert_type([values, *slopes], dtype)
        values = np.asarray(values)
        differences = (values[1::2] - values[2::2]) / (2 * nudge * np.array([1, 0.1]))
        np.testing.assert_allclose(np.array(slopes)[:, 0], differences, rtol=rtol)


def test_the_scan_twin_matches_solve_and_has_a_finite_gradient_at_a_zero_residual():
    params = Params(max_steps=60)

    def fit(x):
        result, history = solve_scan(rbsmf, KEY, dataclasses.replace(given_start(), x=x), params)
        return result.objective, (result, history)

    slope = quick_jit(jax.grad(fit, has_aux=True))
    _, (result, history) = slope(NOISY)
    alone = solve(rbsmf, KEY, given_start(), Params())
    assert (result.steps, result.status) == (alone.steps, Status.CONVERGED)
    assert len(history) == 61 and history[0] > history[-1]
    np.testing.assert_allclose(history[int(alone.steps) :], alone.objective, rtol=1e-5)
    for x in (np.eye(3, 8, dtype=np.float32)[START], NOISY * (TRUTH > 0)[:, None]):
        chex.assert_tree_all_finite(slope(x)[0])


def test_the_graph_term_acts():
    problem = seeded()
    fits = [solve(rbsmf, KEY, problem, Params(alpha, 100.0)).state for alpha in (0.0, 100.0)]
    free, smooth = (problem.graph.roughness(state.indicator) for state in fits)
    assert smooth < 0.8 * free


HARD_GRAPHS = {
    "star": np.maximum(np.eye(N)[0], np.eye(N)[0][:, None]) * (1 - np.eye(N)),
    "isolated sample": np.pad((TRUTH[:, None] == TRUTH)[1:, 1:] * (1 - np.eye(N - 1)), (1, 0)),
    "many components": np.kron(np.eye(N // 3), 1 - np.eye(3)),
}


@pytest.mark.parametrize("weights", HARD_GRAPHS.values(), ids=HARD_GRAPHS)
def test_hard_graphs(weights):
    result = solve(rbsmf, KEY, seeded(BLOBS, weights), Params())
    assert result.status == Status.CONVERGED and adjusted_rand_score(TRUTH, result.labels) > 0.9
    assert_bistochastic(rbsmf.learned_graph(result.state))


def test_negative_values_and_a_zero_column():
    result = solve(rbsmf, KEY, seeded((BLOBS - 0.5) * (np.arange(8) > 0)), Params())
    assert result.status == Status.CONVERGED and adjusted_rand_score(TRUTH, result.labels) == 1


def test_fast_growth_for_500_steps_does_not_overflow():
    result = solve(rbsmf, KEY, seeded(BLOBS), Params(rho=2.0, tol=0.0))
    assert (result.steps, result.status) == (500, Status.OUT_OF_STEPS)
    chex.assert_tree_all_finite(result.state)
    assert adjusted_rand_score(TRUTH, result.labels) == 1


@pytest.mark.parametrize(("n", "k"), [(N, 1), (N, 9), (6, 6)], ids=["one", "above the features", "n"])
def test_extreme_numbers_of_clusters(n, k):
    problem = Problem(
        NOISY[:n], k, graphs.Dense(np.asarray(seeded().graph.weights)[:n, :n]), np.arange(n) % k
    )
    result = quick_jit(solve, static_argnums=0)(rbsmf, KEY, problem, Params())
    v = np.asarray(result.state.indicator)
    assert result.status == Status.CONVERGED and len(np.unique(result.labels)) == k
    chex.assert_trees_all_close(v.T @ v, np.eye(k), atol=1e-5)


@pytest.mark.parametrize("batch", [1, 3])
def test_each_lane_of_a_sweep_is_the_fit_alone_whatever_the_others_do(batch):
    alphas, betas = [1.0, np.nan, 100.0, 10.0, 0.1], [1.0, 1.0, 1.0, 10.0, 100.0]
    lanes = Params(np.array(alphas), np.array(betas), tol=np.array([0.01, 0.01, 0.01, 0, 0.01]))
    keys = jax.random.split(KEY, 5)
    results = jax.device_get(sweep(rbsmf, keys, seeded(), lanes, batch=batch, keep_states=True))
    fine = Status.CONVERGED
    assert results.status.tolist() == [fine, Status.NOT_FINITE, fine, Status.OUT_OF_STEPS, fine]
    for lane in (0, 2, 4):
        alone = solve(rbsmf, keys[lane], seeded(), Params(alphas[lane], betas[lane]))
        assert (results.labels[lane] == alone.labels).all() and results.steps[lane] == alone.steps
        assert results.objective[lane] == pytest.approx(float(alone.objective), rel=1e-4)
        chex.assert_trees_all_close(results.state.indicator[lane], alone.state.indicator, atol=1e-4)

    others = Params(2 * lanes.alpha, 3 * lanes.beta, tol=np.full(5, 0.1))
    with jax.no_tracing():
        sweep(rbsmf, keys, seeded(BLOBS), others, batch=batch, keep_states=True)


def test_other_numbers_and_keys_compile_nothing():
    problem, other_key = seeded(), jax.random.key(1)
    first = solve(rbsmf, KEY, problem, Params())
    with jax.no_tracing():
        second = solve(rbsmf, other_key, problem, Params(alpha=0.5, beta=2.0))
    assert first.objective != second.objective


def test_grid_varies_the_seeds_fastest():
    keys, lanes = grid(Params(rho=1.5), {"alpha": (1, 2), "beta": (3, 4)}, seeds=(7, 8))
    assert (lanes.alpha.tolist(), lanes.beta.tolist()) == ([1] * 4 + [2] * 4, [3, 3, 4, 4] * 2)
    assert lanes.rho.tolist() == [1.5] * 8
    assert keys[2] == jax.random.key(7) and keys[3] == jax.random.key(8)


FRESH_PROCESS = """
import sys, jax
settings = dict(jax.config.values)
import rbsmf_jax.models.rbsmf
assert jax.config.values == settings
assert not {"pandas", "matplotlib", "sklearn"} & set(sys.modules)
jax.config.update("jax_num_cpu_devices", 3)  # raises once a backend has started

import numpy as np
from rbsmf_jax import Problem
from rbsmf_jax.models import rbsmf
from rbsmf_jax.sweep import sweep

class Echo:
    init = lambda key, problem, params: params.alpha
    step = objective = labels = lambda state, *_: state
    residual = lambda state, *_: 0 * state

keys, lanes = jax.random.split(jax.random.key(0), 7), rbsmf.Params(alpha=np.arange(7.0))
for batch in (1, 2):
    results = sweep(Echo, keys, Problem(np.ones((1, 1)), 1), lanes, batch=batch)
    assert results.objective.tolist() == [*range(7)]

from rbsmf_jax.sweep import _fit_dealt, _spread

class Factorising(Echo):
    step = lambda state, *_: jax.numpy.linalg.cholesky(state * np.eye(5)).sum()

def lowered(model):
    return _fit_dealt.lower(model, *_spread(7, None), False, Problem(np.ones((1, 1)), 1), (keys, lanes, None))

compiled = lowered(Echo).compile().as_text()
assert not any(word in compiled for word in ("all-gather", "all-reduce", "collective")), "a device would wait"
assert "2x501xf32" in lowered(Echo).as_text(), "by default, two lanes' residuals lie side by side"
assert "2x5x5xf32" not in lowered(Factorising).as_text(), "batched LAPACK calls can deadlock"
"""


def test_importing_changes_nothing_and_lanes_return_in_order_from_several_devices():
    run = subprocess.run([sys.executable, "-c", FRESH_PROCESS], capture_output=True, text=True, timeout=120)
    assert run.returncode == 0, run.stderr
