"""What every model promises, as checks that run on the package's models and on a user's."""

import dataclasses
from collections.abc import Callable
from pathlib import Path
from typing import Any

import chex
import jax
import jax.numpy as jnp
import numpy as np

from rbsmf_jax import Problem, Result, Status, driver, graphs
from rbsmf_jax.driver import Model, traits
from rbsmf_jax.study.usercode import find_model, model_name

SEED = 0
TRUTH = np.repeat(np.arange(3), 30)


def quick(function: Callable[..., Any], **options: Any) -> Any:
    """`jit` without the optimiser, since these checks compile much and compute little."""
    return jax.jit(function, compiler_options={"xla_backend_optimization_level": 0}, **options)


solve = quick(driver.solve, static_argnums=0)


def blobs() -> np.ndarray:
    """90 samples in the 3 well-separated groups of `TRUTH`, with 8 features in (0, 1)."""
    centres = 0.15 + 0.7 * (np.arange(8) % 3 == np.arange(3)[:, None])
    return centres[TRUTH] + np.random.default_rng(0).uniform(-0.1, 0.1, (90, 8))


def noise() -> np.ndarray:
    """As many samples, with no groups."""
    return np.random.default_rng(1).random((90, 8))


def problem_of(x: Any, k: int = 3, layout: Any = "dense", dtype: Any = jnp.float32, **others: Any) -> Problem:
    """`x` with its k-nn graph."""
    x = jnp.asarray(x, dtype)
    return Problem(x, k, graphs.knn(x, layout=layout), **others)


def _fit(model: Model, problem: Problem, seed: int = SEED, **changes: Any) -> Result:
    return solve(model, jax.random.key(seed), problem, model.Params(**changes))


def _start(model: Model, problem: Problem, seed: int = SEED) -> Result:
    return _fit(model, problem, seed, tol=float("nan"))  # no residual reaches NaN, so there is no step


def _require(holds: Any, otherwise: str) -> None:
    if not holds:
        raise AssertionError(otherwise)


def _require_groups(result: Result, first: int = 0) -> None:
    _require(result.status != Status.NOT_FINITE, "the objective or the residual is not finite")
    chex.assert_tree_all_finite((result.state.centroids, result.state.indicator))
    pairs = set(zip(TRUTH[first:], np.asarray(result.labels)[first:], strict=True))
    _require(len(pairs) == len({cluster for _, cluster in pairs}) == 3, "three distant groups were not found")


def a_step_keeps_the_tree_shapes_and_dtypes(model: Model) -> None:
    for dtype, layout in ("float32", "edges"), ("float64", "dense"):
        with jax.enable_x64(True):  # where a stray constant or a float64 parameter would promote float32
            problem = jax.eval_shape(lambda: problem_of(blobs(), layout=layout, dtype=dtype))  # noqa: B023
            params = jax.tree.map(np.float64, model.Params())
            first = jax.eval_shape(model.init, jax.random.key(SEED), problem, params)
            second = jax.eval_shape(model.step, first, problem, params)
            scalars = [jax.eval_shape(f, first, problem, params) for f in (model.objective, model.residual)]
            labels = jax.eval_shape(model.labels, first)
        chex.assert_trees_all_equal_shapes_and_dtypes(first, second)
        _require(all(out.shape == () for out in scalars), "objective and residual must return scalars")
        _require(first.indicator.shape == (90, 3), "state.indicator must be n×k")
        _require(first.centroids.shape[1:] == (3,), "state.centroids must have k columns")
        _require(labels.shape == (90,) and labels.dtype.kind == "i", "labels must return n integers")
        dtypes = {out.dtype.name for out in (*scalars, first.indicator, first.centroids)}
        _require(
            dtypes == {dtype}, f"{dtype} data gave {sorted(dtypes)}; pytree.cast(params, dtype) may help"
        )


def it_finds_planted_groups(model: Model) -> None:
    result = _fit(model, problem_of(blobs()))
    _require_groups(result)
    expected = Status.CONVERGED if model.Params().tol else Status.OUT_OF_STEPS
    _require(result.status == expected, "the residual was still above tol after max_steps")


def it_takes_an_embedding_as_its_start_and_a_graph_only_if_it_says_so(model: Model) -> None:
    problem = problem_of(blobs(), start=jnp.asarray(blobs()[:, :2]))
    if not traits(model).uses_graph:
        problem = dataclasses.replace(problem, graph=None)
    state = jax.eval_shape(model.init, jax.random.key(SEED), problem, model.Params())
    chex.assert_shape(jax.eval_shape(model.step, state, problem, model.Params()).indicator, (90, 3))


def the_objective_ends_lower_than_it_starts(model: Model) -> None:
    problem = problem_of(noise())
    start, end = _start(model, problem), _fit(model, problem)
    _require(end.objective < start.objective, f"it went from {start.objective:g} to {end.objective:g}")


def vmapped_lanes_equal_jitted_steps_and_new_numbers_do_not_retrace(model: Model) -> None:
    problem, params = problem_of(noise()), model.Params()
    others = jax.tree.map(lambda number: 1.5 * number, params)
    lanes = [(_start(model, problem, 0).state, params), (_start(model, problem, 1).state, others)]

    def advance(state: Any, params: Any) -> tuple[jax.Array, jax.Array]:
        state = model.step(state, problem, params)
        return state.centroids, state.indicator

    chex.clear_trace_counter()
    once = quick(chex.assert_max_traces(advance, n=1))
    alone = jax.tree.map(lambda *leaves: np.stack(leaves), *(once(*lane) for lane in lanes))
    together = quick(jax.vmap(advance))(*jax.tree.map(lambda *leaves: jnp.array(leaves), *lanes))
    chex.assert_trees_all_close(together, alone, rtol=1e-3, atol=1e-5)


def float64_on_edges_agrees_with_float32_on_the_dense_layout(model: Model) -> None:
    single = _fit(model, problem_of(blobs()))
    with jax.enable_x64(True):
        problem = problem_of(blobs(), layout="edges", dtype=jnp.float64, start=jnp.asarray(TRUTH, jnp.int32))
        double = jax.device_get(_fit(model, problem))
        _require_groups(double)
    if getattr(model.Params(), "projection", None) is None:  # a learned graph depends on its layout
        np.testing.assert_allclose(single.objective, double.objective, rtol=2e-3, atol=1e-4)


def blank_rows_and_columns_leave_the_other_samples_grouped(model: Model) -> None:
    for cells, value in (np.s_[:5, :], 0), (np.s_[:, 0], 0), (np.s_[:, 0], 0.7):
        x = blobs()
        x[cells] = value
        _require_groups(_fit(model, problem_of(x)), first=5)


def it_makes_one_cluster_or_as_many_as_there_are_samples(model: Model) -> None:
    x = np.random.default_rng(2).random((8, 7))
    for k in 1, 8:
        result = _fit(model, problem_of(x, k, start=jnp.arange(8) % k))
        _require(result.status != Status.NOT_FINITE, f"with k = {k} the fit is not finite")
        _require(set(result.labels.tolist()) == set(range(k)), f"with k = {k} a cluster is empty")


def it_clusters_negative_values_unless_it_sets_non_negative(model: Model) -> None:
    if not traits(model).non_negative:
        x = blobs()
        x[4:] -= 0.3
        _require_groups(_fit(model, problem_of(x)), first=4)


CHECKS = (
    a_step_keeps_the_tree_shapes_and_dtypes,
    it_finds_planted_groups,
    it_takes_an_embedding_as_its_start_and_a_graph_only_if_it_says_so,
    the_objective_ends_lower_than_it_starts,
    vmapped_lanes_equal_jitted_steps_and_new_numbers_do_not_retrace,
    float64_on_edges_agrees_with_float32_on_the_dense_layout,
    blank_rows_and_columns_leave_the_other_samples_grouped,
    it_makes_one_cluster_or_as_many_as_there_are_samples,
    it_clusters_negative_values_unless_it_sets_non_negative,
)


def check_model(source: str | Path | Model) -> None:
    """Runs all of `CHECKS` on a model: a name, a `.py` file, a dotted module or the module itself.

    Raises:
      InputError: the model lacks a part.
      AssertionError: it breaks a promise. The message lists each; the cause is the first one's error.
    """
    model = find_model(source)
    broken: dict[str, Exception] = {}
    for check in CHECKS:
        try:
            check(model)
        except Exception as error:  # whatever the model's own code raises
            broken[check.__name__.replace("_", " ")] = error
    if broken:
        lines = [f"- {promise}: {' '.join(str(error).split())[:300]}" for promise, error in broken.items()]
        heading = f"{model_name(source)} breaks {len(broken)} of {len(CHECKS)} promises:"
        raise AssertionError("\n".join([heading, *lines])) from next(iter(broken.values()))
