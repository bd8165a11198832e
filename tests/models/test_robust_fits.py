"""Robust regression and PCA against closed forms, a linear program and planted truth."""

import numpy as np
import pytest
from scipy.linalg import subspace_angles
from sklearn.decomposition import PCA
from sklearn.linear_model import LinearRegression, QuantileRegressor

from rbsmf_jax import robust
from rbsmf_jax.losses import L2, L21

SLOPES = np.array([2.0, -1.0, 0.5])


def line():
    """The first 12 of 80 targets are gross errors."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(80, 3))
    return x, x @ SLOPES + 3 + 0.05 * rng.normal(size=80) + 20 * (np.arange(80) < 12)


def plane():
    """The first 12 of 80 samples lie far from a plane."""
    rng = np.random.default_rng(0)
    axes = np.linalg.qr(rng.normal(size=(5, 2)))[0]
    noise = np.where(np.arange(80) < 12, 6, 0.02)[:, None] * rng.normal(size=(80, 5))
    return 3 * rng.normal(size=(80, 2)) @ axes.T + 1 + noise, axes


def test_l2_regression_is_least_squares_for_several_targets():
    x, y = line()
    y = np.column_stack([y, y**2])
    fit, peer = robust.regression(x, y, L2()), LinearRegression().fit(x, y)
    np.testing.assert_allclose(fit.coefficients, peer.coef_.T, rtol=1e-4)
    np.testing.assert_allclose(fit.offset, peer.intercept_, rtol=1e-4)


def test_l21_regression_is_median_regression():
    x, y = line()
    fit, peer = robust.regression(x, y, L21()), QuantileRegressor(alpha=0).fit(x, y)
    np.testing.assert_allclose(fit.coefficients, peer.coef_, atol=2e-3)
    assert float(fit.residuals.sum()) == pytest.approx(np.abs(y - peer.predict(x)).sum(), rel=1e-5)


@pytest.mark.parametrize("units", [(1, 1, 1), (1e6, 1, 1e-6)])
def test_hx_regression_ignores_gross_errors_in_any_units(units):
    x, y = line()
    fit = robust.regression(x * units, y)
    assert fit.converged
    np.testing.assert_allclose(fit.coefficients * np.array(units), SLOPES, atol=0.03)
    assert set(np.argsort(fit.weights)[:12].tolist()) == set(range(12))


def test_a_constant_column_gets_no_slope():
    x, _ = line()
    x[:, 1] = 0.7
    fit = robust.regression(x, x @ SLOPES)
    np.testing.assert_allclose([*fit.coefficients, fit.offset], [2, 0, 0.5, -0.7], atol=1e-4)


def test_l2_pca_is_pca():
    x, _ = plane()
    fit, peer = robust.pca(x, 2, L2()), PCA(2).fit(x)
    np.testing.assert_allclose(np.abs(peer.components_ @ fit.coefficients), np.eye(2), atol=1e-4)
    np.testing.assert_allclose(fit.offset, peer.mean_, rtol=1e-5)


def test_hx_pca_finds_the_plane_that_pca_misses():
    x, axes = plane()
    fit = robust.pca(x, 2)
    assert subspace_angles(np.array(fit.coefficients, float), axes).max() < 0.01
    assert subspace_angles(PCA(2).fit(x).components_.T, axes).max() > 0.1
    assert set(np.argsort(fit.weights)[:12].tolist()) == set(range(12))


@pytest.mark.parametrize(("size", "count"), [(30, 1), (1e3, 1), (1e9, 1), (30, 8), (1e6, 8)])
def test_far_outliers_capture_neither_fit(size, count):
    x, y = line()
    x[-count:, 0] = size
    np.testing.assert_allclose(robust.regression(x, y).coefficients, SLOPES, atol=0.03)
    x, axes = plane()
    x[-count:] += size * np.linalg.svd(axes)[0][:, -1]
    fit = robust.pca(x, 2)
    assert fit.converged and subspace_angles(np.array(fit.coefficients, float), axes).max() < 0.02


def test_nor_does_one_that_is_ordinary_in_every_column():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(80, 1)) + 0.02 * rng.normal(size=(80, 3))
    y = x @ SLOPES + 0.001 * rng.normal(size=80)
    x[0], y[0] = (1, -1, 0), -1
    np.testing.assert_allclose(robust.regression(x, y).coefficients, SLOPES, atol=0.03)
    axes = np.linalg.qr(rng.normal(size=(5, 5)))[0]
    x = rng.normal(size=(80, 5)) * [1000, 1, 0.01, 0.01, 0.01]
    x[0, 2] = 200
    found = np.array(robust.pca(x @ axes.T, 2).coefficients, float)
    assert subspace_angles(found, axes[:, :2]).max() < 0.02


def test_a_rare_category_keeps_its_slope():
    x, y = line()
    y += SLOPES[2] * (40.0 * (np.arange(80) > 76) - x[:, 2])
    x[:, 2] = 40.0 * (np.arange(80) > 76)
    np.testing.assert_allclose(robust.regression(x, y).coefficients, SLOPES, atol=0.03)


def test_wrong_shapes_are_named():
    x, y = line()
    with pytest.raises(ValueError, match="samples in rows"):
        robust.regression(y, y)
    with pytest.raises(ValueError, match="each of 80 samples"):
        robust.regression(x, y[1:])
    with pytest.raises(ValueError, match="from 1 to 3"):
        robust.pca(x, 4)
