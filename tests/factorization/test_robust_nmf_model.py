"""RobustNMF's pure model, against NumPy and SciPy in float64."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import optimize, sparse, special

from rbsmf_jax import Problem, graphs, solve_scan
from rbsmf_jax.models import misfits, robust_nmf
from rbsmf_jax.models.robust_nmf import ElasticNet, Params, Product
from rbsmf_jax.numerics import xla
from rbsmf_jax.numerics.cells import AllCells
from rbsmf_jax.numerics.nonnegative import Logarithmic, Penalty, Quadratic
from rbsmf_jax.recipe.parts.storage import Storage

KEY = jax.random.key(0)
history_of = xla.quickly_compiled(lambda problem, params: solve_scan(robust_nmf, KEY, problem, params))
step = xla.quickly_compiled(
    lambda problem, params: robust_nmf.step(robust_nmf.init(KEY, problem, params), problem, params)
)


def counts(seed, n=64, m=64):
    rng = np.random.default_rng(seed)
    x = rng.poisson(rng.gamma(0.3, size=(n, 4)) @ rng.gamma(0.3, size=(4, m))).astype(np.float32)
    x[rng.random(x.shape) < 0.05] = np.nan
    return x


def test_a_quadratic_step_ends_at_scipys_non_negative_least_squares():
    rng = np.random.default_rng(0)
    h, x = rng.random((12, 4), np.float32), rng.random((9, 12), np.float32) ** 3
    old, none = np.ones((9, 4), np.float32), Penalty(0.0, 0.0)
    new, decrease = xla.quickly_compiled(lambda bound: bound.lower(old, none, 1.0, 300))(
        Quadratic(x @ h, h.T @ h)
    )
    np.testing.assert_allclose(new, [optimize.nnls(h, row)[0] for row in x], atol=1e-4)
    before, after = (np.sum((x - w @ h.T) ** 2, axis=1) / 2 for w in (old, new))
    np.testing.assert_allclose(decrease, before - after, rtol=1e-4)


def test_a_logarithmic_step_never_raises_its_bound_however_far_it_goes():
    gain, cost, old, slope, curvature = np.random.default_rng(0).lognormal(0, 2, (5, 500, 4)).astype("f")
    slope = np.minimum(slope, curvature * old) - curvature * old / 2  # a graph pulls either way
    lower = xla.quickly_compiled(
        lambda far: Logarithmic(gain, cost).lower(old, Penalty(slope, curvature), far, 0)[0]
    )
    best, far = (np.float64(lower(relaxation)) for relaxation in (1.0, 1.99))
    np.testing.assert_allclose(
        cost + slope + curvature * best, gain * old / best + curvature * old, rtol=1e-3
    )
    rise = (cost + slope) * (far - old) + curvature * (far - old) ** 2 / 2 - gain * old * np.log(far / old)
    assert (rise <= 1e-5 * gain * old).all()


@pytest.mark.parametrize("misfit", [misfits.Squared(), misfits.KullbackLeibler()], ids=["squared", "kl"])
def test_the_objective_is_the_stated_one_and_never_rises(misfit):
    params = Params(misfit, ElasticNet(0.1, 0.2), ElasticNet(0.3, 0.4), alpha=0.5, tol=0.0, max_steps=30)
    for seed in range(5):
        x, edges = counts(seed), np.triu(np.random.default_rng(seed).random((64, 64)) < 0.05, 1)
        graph = np.float32(edges + edges.T)
        result, history = history_of(Problem(x, 4, graphs.Dense(graph)), params)
        assert (np.diff(history) <= 1e-5 * history[1:]).all()
        w, h = np.float64(result.state.factors.usage), np.float64(result.state.factors.components)
        terms = (x - w @ h.T) ** 2 / 2 if type(misfit) is misfits.Squared else special.kl_div(x, w @ h.T)
        nets = np.sum(0.1 * w + 0.1 * w**2) + np.sum(0.3 * h + 0.2 * h**2)
        smoothness = 0.25 * np.diag(w.T @ (np.diag(graph.sum(axis=1)) - graph) @ w) @ np.sum(h**2, axis=0)
        assert result.objective == pytest.approx(np.nansum(terms) + nets + smoothness, rel=1e-4)


@pytest.mark.parametrize("misfit", [misfits.PerSample(), misfits.PerCell()])
def test_blocks_and_strips_take_the_same_step(misfit):
    x, rng = counts(0), np.random.default_rng(0)
    params = Params(misfit, start=Product(*rng.uniform(0.1, 0.5, (2, 64, 8)).astype(np.float32)))
    blocks = AllCells(x.shape, has_missing=True, mostly_zero=True, values=x, blocks=4, visited=4)
    strips = Storage(1.0, mostly_zero=True).cells(sparse.csr_array(x), is_robust=True)
    one, other = (jax.tree.leaves(step(Problem(cells, 8), params)) for cells in (blocks, strips))
    for a, b in zip(one, other, strict=True):
        np.testing.assert_allclose(a, b, rtol=2e-3, atol=2e-4)


def test_jit_cannot_take_one_misfit_for_another():
    assert jax.tree.structure(misfits.Squared()) != jax.tree.structure(misfits.KullbackLeibler())


def test_the_gradient_through_steps_matches_finite_differences():
    x, params = np.nan_to_num(counts(0, 8, 6)) + 1, Params(misfits.Squared())

    @xla.quickly_compiled
    @jax.value_and_grad
    def final(l2):
        penalised = dataclasses.replace(params, on_usage=ElasticNet(0.0, l2))
        problem = Problem(jnp.asarray(x), 2)
        first = robust_nmf.init(KEY, problem, penalised)
        last = jax.lax.fori_loop(0, 3, lambda _, state: robust_nmf.step(state, problem, penalised), first)
        return robust_nmf.objective(last, problem, penalised)

    assert final(0.5)[1] == pytest.approx(float(final(0.51)[0] - final(0.49)[0]) / 0.02, rel=0.02)
