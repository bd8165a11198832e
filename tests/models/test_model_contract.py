"""What every registered model promises."""

import dataclasses

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from model_cases import KEY, TRUTH, blobs, fields, problem_of, quick, solve
from sklearn.metrics import adjusted_rand_score

from rbsmf_jax import Status, models

every_model = pytest.mark.parametrize("model", [models.get(name) for name in models.NAMES], ids=models.NAMES)
SMOOTHING = [name for name in models.NAMES if "alpha" in fields(models.get(name))]
NON_NEGATIVE = ["nmf", "gnmf", "nmfan", "sdnmf", "dmr_nmf"]


def assert_finite(result):
    assert result.status != Status.NOT_FINITE
    chex.assert_tree_all_finite((result.state.centroids, result.state.indicator, result.objective))


@every_model
@pytest.mark.parametrize(("dtype", "layout"), [("float32", "edges"), ("float64", "dense")])
def test_a_step_keeps_the_tree_shapes_and_dtypes(model, dtype, layout):
    with jax.enable_x64(True):  # where a stray constant or a float64 parameter would promote float32
        problem = jax.eval_shape(lambda: problem_of(blobs(), layout=layout, dtype=dtype))
        params = jax.tree.map(np.float64, model.Params())
        first = jax.eval_shape(model.init, KEY, problem, params)
        chex.assert_trees_all_equal_shapes_and_dtypes(
            first, jax.eval_shape(model.step, first, problem, params)
        )
        for scalar in (model.objective, model.residual):
            out = jax.eval_shape(scalar, first, problem, params)
            assert (out.shape, out.dtype) == ((), dtype)
    assert (first.indicator.shape, first.indicator.dtype) == ((90, 3), dtype)
    assert (first.centroids.shape[1], first.centroids.dtype) == (3, dtype)


@every_model
def test_finds_planted_groups(model):
    result = solve(model, KEY, problem_of(blobs()), model.Params())
    assert adjusted_rand_score(TRUTH, result.labels) == 1
    assert result.status == (Status.CONVERGED if model.Params().tol else Status.OUT_OF_STEPS)


@every_model
def test_the_start_may_be_an_embedding(model):
    problem = problem_of(blobs(), start=jnp.asarray(blobs()[:, :2]))
    assert jax.eval_shape(model.init, KEY, problem, model.Params()).indicator.shape == (90, 3)


@every_model
def test_the_objective_ends_lower_than_it_starts(model):
    problem = problem_of(np.random.default_rng(1).random((90, 8)))
    start = solve(model, KEY, problem, model.Params(tol=float("nan")))  # no residual reaches NaN: no step
    end = solve(model, KEY, problem, model.Params())
    assert start.steps == 0
    assert end.objective < start.objective


@every_model
def test_vmapped_lanes_equal_jitted_steps_and_new_numbers_do_not_retrace(model):
    problem, params = problem_of(np.random.default_rng(1).random((90, 8))), model.Params()
    early = dataclasses.replace(params, tol=float("nan"))
    states = [solve(model, jax.random.key(seed), problem, early).state for seed in range(2)]
    lanes = [(states[0], params), (states[1], jax.tree.map(lambda number: 1.5 * number, params))]

    def advance(state, params):
        state = model.step(state, problem, params)
        return state.centroids, state.indicator

    chex.clear_trace_counter()
    once = quick(chex.assert_max_traces(advance, n=1))
    alone = jax.tree.map(lambda *leaves: np.stack(leaves), *(once(*lane) for lane in lanes))
    together = quick(jax.vmap(advance))(*jax.tree.map(lambda *leaves: jnp.array(leaves), *lanes))
    chex.assert_trees_all_close(together, alone, rtol=1e-3, atol=1e-5)


@every_model
def test_float64_on_edges_agrees_with_float32_on_the_dense_layout(model):
    start = jnp.asarray(TRUTH, jnp.int32)
    single = solve(model, KEY, problem_of(blobs()), model.Params())
    with jax.enable_x64(True):
        problem = problem_of(blobs(), layout="edges", dtype=jnp.float64, start=start)
        double = jax.device_get(solve(model, KEY, problem, model.Params()))
    assert adjusted_rand_score(single.labels, double.labels) == 1
    if getattr(model.Params(), "projection", None) is None:  # a learned graph depends on its layout
        np.testing.assert_allclose(single.objective, double.objective, rtol=2e-3, atol=1e-4)


@every_model
@pytest.mark.parametrize(
    ("cells", "value"),
    [(np.s_[:5], 0), (np.s_[:, 0], 0), (np.s_[:, 0], 0.7)],
    ids=["rows", "zero", "constant"],
)
def test_blank_rows_and_columns_leave_the_other_samples_grouped(model, cells, value):
    x = blobs()
    x[cells] = value
    result = solve(model, KEY, problem_of(x), model.Params())
    assert_finite(result)
    assert adjusted_rand_score(TRUTH[5:], result.labels[5:]) == 1


@every_model
@pytest.mark.parametrize("k", [1, 8], ids=["one", "as many as samples, and more than features"])
def test_extreme_cluster_counts(model, k):
    x = np.random.default_rng(2).random((8, 7))
    result = solve(model, KEY, problem_of(x, k, start=jnp.arange(8) % k), model.Params())
    assert_finite(result)
    assert set(result.labels.tolist()) == set(range(k))


@pytest.mark.parametrize("name", models.NAMES)
def test_negative_values_are_clustered_or_refused(name):
    model, x = models.get(name), blobs()
    models.check_data(name, x)
    x[4:] -= 0.3
    result = solve(model, KEY, problem_of(x), model.Params())
    if getattr(model, "NON_NEGATIVE", False) or name in NON_NEGATIVE:
        assert result.status == Status.NOT_FINITE
        with pytest.raises(ValueError, match=r"x\[4, 1\].*rbsmf or rmnmf"):
            models.check_data(name, x)
    else:
        models.check_data(name, x)
        assert adjusted_rand_score(TRUTH[4:], result.labels[4:]) == 1


@pytest.mark.parametrize("name", SMOOTHING)
def test_the_graph_term_acts(name):
    model, problem = models.get(name), problem_of(np.random.default_rng(1).random((90, 8)))

    def roughness(alpha):
        state = solve(model, KEY, problem, model.Params(alpha=alpha)).state
        v, graph = state.indicator, problem.graph
        if name == "nmfan":  # which never sees the given graph
            graph = graph.with_weights(state.similarity + state.similarity.T)
        return graph.roughness(v) / jnp.sum(v**2)  # not by merely shrinking V

    assert roughness(100.0) < 0.9 * roughness(0.0)


@pytest.mark.parametrize("name", NON_NEGATIVE)
def test_a_sample_can_leave_its_starting_cluster(name):
    model, start = models.get(name), TRUTH.copy()
    start[[0, 30, 60]] = 1, 2, 0
    with jax.enable_x64(True):
        problem = problem_of(blobs(), layout="edges", dtype=jnp.float64, start=jnp.asarray(start, jnp.int32))
        labels = np.asarray(solve(model, KEY, problem, model.Params()).labels)
    assert adjusted_rand_score(TRUTH, labels) == 1


def test_an_unknown_name_lists_the_models():
    with pytest.raises(ValueError, match=r"unknown model 'factors'; choose from kmeans, .*rbsmf"):
        models.get("factors")
