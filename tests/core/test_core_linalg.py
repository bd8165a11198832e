"""The polar factor against the SVD, and the loops that skip work."""

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.test_util import check_grads

from rbsmf_jax.numerics import linalg, loops, rows, xla

polar = jax.jit(linalg.polar)


def with_singular_values(values, seed=0):
    """A 60×6 matrix and its polar factor."""
    rng = np.random.default_rng(seed)
    left, right = (np.linalg.qr(rng.normal(size=(rows, 6)))[0] for rows in (60, 6))
    return left * values @ right.T, left @ right.T


@pytest.mark.parametrize("scale", [1e-25, 1, 1e25])
@pytest.mark.parametrize("condition", [1, 30, 1e3, 1e5])
def test_polar_is_the_svd_factor_in_float32(condition, scale):
    p, expected = with_singular_values(scale * np.geomspace(1, condition, 6))
    q = np.asarray(polar(p.astype(np.float32)), float)
    chex.assert_trees_all_close(q.T @ q, np.eye(6), atol=3e-6)
    chex.assert_trees_all_close(q, expected, atol=1e-4 + 1e-7 * condition)


@pytest.mark.parametrize("condition", [1, 1e4, 1e10])
def test_polar_is_the_svd_factor_in_float64(condition):
    p, expected = with_singular_values(np.geomspace(1, condition, 6))
    with jax.enable_x64():
        q = np.asarray(polar(p))
    chex.assert_trees_all_close(q.T @ q, np.eye(6), atol=1e-13)
    chex.assert_trees_all_close(q, expected, atol=1e-12 + 1e-15 * condition)


@pytest.mark.parametrize("seed", range(5))
def test_polar_of_a_rank_deficient_matrix_is_orthonormal_and_best_aligned(seed):
    p = with_singular_values(np.array([5, 3, 2, 1, 0, 0]), seed)[0].astype(np.float32)
    q = np.asarray(polar(p), float)
    chex.assert_trees_all_close(q.T @ q, np.eye(6), atol=3e-6)
    assert np.sum(q * p) == pytest.approx(11, rel=1e-5)


def test_polar_keeps_a_zero_column_zero():
    p = with_singular_values(np.arange(1, 7))[0].astype(np.float32) * (np.arange(6) < 5)
    left, _, right = np.linalg.svd(p[:, :5], full_matrices=False)
    chex.assert_trees_all_close(polar(p), np.pad(left @ right, ((0, 0), (0, 1))), atol=1e-5)


def test_polar_has_the_right_gradient_at_tied_singular_values():
    with jax.enable_x64():
        for values in (np.ones(6), np.geomspace(1, 100, 6)):
            check_grads(polar, (with_singular_values(values)[0],), order=1, modes=["rev"], eps=1e-6)


@pytest.mark.parametrize("entry", [0.0, -7.5, 7.5, -np.inf, np.nan, -np.nan])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_peak(dtype, entry):
    x = np.array([[0.25, -0.5], [entry, -0.0]], dtype)
    with jax.enable_x64():
        np.testing.assert_equal(np.asarray(jax.jit(xla.peak)(x)), np.abs(x).max())


@pytest.mark.parametrize("length", [1, 4, 7])
def test_median(length):
    x = np.random.default_rng(length).normal(size=length).astype(np.float32)
    assert jax.jit(rows.median)(x) == pytest.approx(np.median(x))


@pytest.mark.parametrize("at_most", [0, 3, 19])
def test_repeat_ends_each_lane_as_a_python_loop_would(at_most):
    def halve(x):
        return loops.repeat(lambda x: x / 2, x, until=lambda x: x < 1, at_most=at_most)

    starts = np.array([0.5, 3, 1e3, 1e9], np.float32)
    rounds = np.minimum([0, 2, 10, 30], at_most)
    values, slopes = jax.jit(jax.vmap(jax.value_and_grad(halve)))(starts)
    chex.assert_trees_all_close((values, slopes), (starts / 2.0**rounds, 0.5**rounds))


@pytest.mark.parametrize(("flags", "calls"), [([False, False], 0), ([False, True], 1)])
def test_when_stays_a_branch_under_vmap(flags, calls):
    seen = []

    def change(x):
        jax.debug.callback(lambda: seen.append(1))
        return x + 1

    values = jax.jit(jax.vmap(lambda flag, x: loops.when(flag, change, x)))(jnp.array(flags), jnp.zeros(2))
    jax.effects_barrier()
    assert (values.tolist(), len(seen)) == (flags, calls)


def test_while_loop_ends_each_lane_as_a_python_loop_would():
    def halve(x):
        return loops.while_loop(lambda x: x >= 1, lambda x: x / 2, x)

    starts = np.array([0.5, 3, 1e3, 3.5, np.nan], np.float32)
    np.testing.assert_array_equal(
        jax.jit(jax.vmap(halve))(starts), starts / 2.0 ** np.array([0, 2, 10, 2, 0])
    )
    assert halve(3.0) == 0.75
