"""Each proximal step against brute force, and the weights against their formulas."""

import dataclasses

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from rbsmf_jax import robust
from rbsmf_jax.losses import L2, L21, Hx, Loss, sample_weights
from rbsmf_jax.pytree import record, static


class Cauchy(Loss):
    """A user's loss, with an attribute that is no dataclass field."""

    def __init__(self, c):
        self.c = c

    def value(self, r):
        return jnp.log1p((r / self.c) ** 2) / 2


class ValueOfHx(Loss):
    def value(self, r):
        return jnp.log1p(r)


LOSSES = {
    "l2": (L2(), lambda r: r**2 / 2),
    "l21": (L21(), lambda r: r),
    "hx": (Hx(), np.log1p),
    "hx at 0.2": (Hx(0.2), lambda r: 0.2 * np.log1p(r / 0.2)),
    "user's cauchy": (Cauchy(0.5), lambda r: np.log1p(4 * r**2) / 2),
    "user's hx": (ValueOfHx(), np.log1p),
}


@pytest.mark.parametrize(("loss", "value"), LOSSES.values(), ids=LOSSES)
def test_prox_reaches_the_minimum_found_by_brute_force(loss, value):
    b = np.linspace(0, 15, 151)[:, None]
    prox = jax.jit(loss.prox)
    for lam in (0.01, 0.5, 1.0, 4.0, 20.0):
        found = np.asarray(prox(b.astype(np.float32), lam), float)
        assert ((found >= 0) & (found <= b + 1e-5)).all()
        ours, tried = (lam * value(a) + (a - b) ** 2 / 2 for a in (found, b * np.linspace(0, 1, 2001)))
        assert (ours[:, 0] - tried.min(axis=1)).max() < 2e-5


def test_hx_prox_where_theorem_1_would_give_zero():
    assert Hx().prox(jnp.float32(3.9), 4.0) == pytest.approx(2.865, abs=1e-3)


@pytest.mark.parametrize(("loss", "value"), LOSSES.values(), ids=LOSSES)
def test_weight_is_the_slope_over_the_residual(loss, value):
    r = np.array([0.01, 0.5, 3.0, 100.0])
    expected = (value(r + 1e-6) - value(r - 1e-6)) / 2e-6 / r
    chex.assert_trees_all_close(jax.jit(loss.weight)(r), expected, rtol=1e-4)


def test_losses_with_other_attributes_do_not_share_a_compiled_program():
    value = jax.jit(lambda loss: loss.value(1.0), static_argnums=0)
    assert [float(value(Cauchy(c))) for c in (1, 2)] == pytest.approx(np.log([2, 1.25]) / 2)
    assert Cauchy(1) == Cauchy(1) and L2() == L2() != L21()


@pytest.mark.parametrize("decorate", [record, dataclasses.dataclass(frozen=True)])
def test_a_losss_numbers_are_leaves_and_the_rest_is_static(decorate):
    @decorate
    class Mine(Loss):
        c: float = 1.0
        terms: int = 2
        kind: str = "sum"
        cut: float = static(0.5)

    loss = Mine(3)
    assert jax.tree.leaves(loss) == [3] and jax.tree.leaves(Cauchy(0.5)) == [0.5]
    assert jax.tree.map(lambda c: 2 * c, loss) == Mine(6)


Y = np.float32(np.random.default_rng(0).standard_t(2, 20))


def regression_offset(loss):
    return robust.regression(np.linspace(0, 1, 20, dtype=np.float32)[:, None], Y, loss, 0, 3).offset


@jax.jit
def weighted_mean(loss):
    return jnp.average(Y, weights=sample_weights(loss, np.abs(Y)))


@pytest.mark.parametrize(("kind", "offset"), [(Hx, regression_offset), (Cauchy, weighted_mean)])
def test_c_can_be_swept_and_learned_and_later_fits_still_work(kind, offset):
    values = np.float32([0.49, 0.5, 0.51])
    offsets, slopes = jax.device_get(jax.jit(jax.vmap(jax.value_and_grad(offset)))(kind(values)))
    assert slopes.c[1] == pytest.approx((offsets[2] - offsets[0]) / 0.02, rel=0.02)
    assert float(offset(kind(0.5))) == pytest.approx(offsets[1], rel=1e-4)


def test_a_perfect_fit_has_a_bounded_weight():
    weigh = jax.jit(sample_weights, static_argnums=0)
    weights = weigh(L21(), jnp.ones(50).at[0].set(0))
    assert 100 < weights[0] < 1e4 and (weights[1:] == 1).all()
    chex.assert_tree_all_finite(weigh(L21(), jnp.zeros(50)))
