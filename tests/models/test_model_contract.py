"""What every registered model promises."""

import types

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from absl.testing import parameterized
from model_cases import KEY, TRUTH, blobs, fields, noise, problem_of, solve
from sklearn.metrics import adjusted_rand_score

from rbsmf_jax import Status, models
from rbsmf_jax.study import contract

every_model = pytest.mark.parametrize("model", [models.get(name) for name in models.NAMES], ids=models.NAMES)
SMOOTHING = [name for name in models.NAMES if "alpha" in fields(models.get(name))]
NON_NEGATIVE = ["nmf", "gnmf", "nmfan", "sdnmf", "dmr_nmf"]


@pytest.mark.parametrize("check", contract.CHECKS, ids=lambda check: check.__name__)
@every_model
def test_each_promise_is_kept(model, check):
    check(model)


class TestEveryVariantOfAStep(chex.TestCase):
    """A caller's step is the solver's, with `jit` and without."""

    @chex.variants(with_jit=True, without_jit=True)
    @parameterized.parameters(*models.NAMES)
    def test_step(self, name):
        model, problem = models.get(name), problem_of(noise())
        first = solve(model, KEY, problem, model.Params(tol=np.nan)).state  # no residual reaches NaN
        second = solve(model, KEY, problem, model.Params(tol=np.inf))
        stepped = self.variant(model.step)(first, problem, model.Params())
        assert second.steps == 1
        chex.assert_trees_all_close(
            (stepped.centroids, stepped.indicator),
            (second.state.centroids, second.state.indicator),
            atol=1e-3,
            rtol=1e-3,
        )


@pytest.mark.parametrize("name", models.NAMES)
def test_negative_values_are_refused_where_a_model_says_so(name):
    model, x = models.get(name), blobs()
    models.check_data(name, x)
    x[4:] -= 0.3
    if name in NON_NEGATIVE:
        assert solve(model, KEY, problem_of(x), model.Params()).status == Status.NOT_FINITE
        with pytest.raises(ValueError, match=r"x\[4, 1\].*rbsmf or rmnmf"):
            models.check_data(name, x)
    else:
        models.check_data(name, x)


def test_check_model_names_each_broken_promise():
    faulty = types.ModuleType("faulty")
    vars(faulty).update(vars(models.get("kmeans")), __name__="faulty")
    faulty.objective = lambda *arguments: -models.get("kmeans").objective(*arguments)
    faulty.labels = lambda state: 0 * state.indicator.argmax(axis=1)
    with pytest.raises(AssertionError, match="faulty breaks") as failure:
        contract.check_model(faulty)
    assert "- it finds planted groups: three distant groups were not found" in str(failure.value)
    assert "- the objective ends lower than it starts: it went from -" in str(failure.value)
    assert "a step keeps" not in str(failure.value)


@pytest.mark.parametrize("name", SMOOTHING)
def test_the_graph_term_acts(name):
    model, problem = models.get(name), problem_of(noise())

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
