"""Robust linear regression and robust PCA with any loss, by iterative reweighting (Algorithm 1).

Each step solves a weighted least-squares problem, and then weights each sample by Φ′(r) / r of its residual.
The objective Σ Φ(r_i) never rises if Φ(√s) is concave in s, as it is for L2, L21 and Hx.

The steps find a local minimum, and a least-squares start would leave them with any outlier that had captured
it. So they start from the fit to the ordinary samples alone.
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import lax
from jax.typing import ArrayLike

from rbsmf_jax.losses import Hx, Loss, sample_weights
from rbsmf_jax.numerics import rows
from rbsmf_jax.numerics.linalg import cross, matmul, row_norms
from rbsmf_jax.numerics.loops import repeat
from rbsmf_jax.pytree import cast, record

DEFAULT_LOSS = Hx()

UNUSUAL = 3.0
"""How many times the median a sample's distance must be for the start to leave it out."""
TRIMS = 3
"""The rounds in which the start refits, and then leaves out what that fit finds unusual."""

Solution = tuple[jax.Array, jax.Array, jax.Array, jax.Array]
"""Coefficients, offset, residuals, and each sample's centred coordinates along the fit."""


@record
class AffineFit:
    """An affine fit, and how each sample agrees with it."""

    coefficients: jax.Array
    """Regression: the slopes, one row per feature. PCA: the orthonormal axes, m×k, the strongest first."""
    offset: jax.Array
    """Regression: the intercept. PCA: the centre."""
    residuals: jax.Array
    """Each sample's distance from the fit."""
    weights: jax.Array
    """Each sample's weight, of which an outlier has little. They sum to 1."""
    converged: jax.Array
    """Whether the last step moved less than `tol` of the total weight."""


def _over_median(distances: jax.Array) -> jax.Array:
    return distances / (rows.median(distances) + jnp.finfo(distances.dtype).tiny ** 0.25)


def _equal_if_ordinary(distances: jax.Array) -> jax.Array:
    kept = jnp.where(distances <= UNUSUAL * rows.median(distances), 1, jnp.zeros_like(distances))
    return kept / kept.sum()


def _from_medians(table: jax.Array) -> jax.Array:
    """Each row's distance from the columns' medians, in their median deviations; mostly equal ones aside."""
    deviations = jnp.abs(table - jnp.median(table, axis=0))
    spreads = jnp.median(deviations, axis=0)
    return row_norms(deviations / jnp.where(spreads > 0, spreads, jnp.inf))


def _from_the_others(coordinates: jax.Array, weights: jax.Array) -> jax.Array:
    """Each sample's Mahalanobis distance from all the others: huge for one that has a direction to itself."""
    precision = jnp.finfo(weights.dtype).eps
    spreads = row_norms(rows.weigh(coordinates, jnp.sqrt(weights)).T)
    scaled = coordinates / jnp.where(spreads > 0, spreads, jnp.inf)
    inverse = jnp.linalg.pinv(cross(rows.weigh(scaled, weights), scaled), hermitian=True)
    squares = jnp.abs(jnp.sum(matmul(scaled, inverse) * scaled, axis=1))
    return jnp.sqrt(squares / jnp.maximum(1 - weights * (1 + squares), precision))


def _starting_weights(solve: Callable[[jax.Array], Solution], table: jax.Array) -> jax.Array:
    """Equal weights, but none for a sample far from the medians, far from the fit, or far out along it."""

    def trim(_: jax.Array, weights: jax.Array) -> jax.Array:
        _, _, residuals, coordinates = lax.stop_gradient(solve(weights))
        return _equal_if_ordinary(
            _over_median(residuals) + _over_median(_from_the_others(coordinates, weights))
        )

    return lax.fori_loop(0, TRIMS, trim, _equal_if_ordinary(_from_medians(lax.stop_gradient(table))))


def _reweight(
    solve: Callable[[jax.Array], Solution], table: jax.Array, loss: Loss, tol: float, max_steps: int
) -> AffineFit:
    """Algorithm 1. `solve` is the weighted least-squares fit to the rows of `table`."""

    def refit(before: jax.Array) -> AffineFit:
        coefficients, offset, residuals, _ = solve(before)
        weights = sample_weights(cast(loss, table.dtype), residuals)
        weights = weights / weights.sum()
        return AffineFit(coefficients, offset, residuals, weights, jnp.abs(weights - before).sum() < tol)

    first = refit(lax.stop_gradient(_starting_weights(solve, table)))
    return repeat(lambda fit: refit(fit.weights), first, until=lambda fit: fit.converged, at_most=max_steps)


def _samples(x: ArrayLike) -> jax.Array:
    x = jnp.asarray(x, jnp.result_type(x, float))
    if x.ndim != 2 or x.size == 0:
        raise ValueError(f"x must be a matrix with samples in rows, not of shape {x.shape}")
    return x


@jax.jit(static_argnames="max_steps")
def regression(
    x: ArrayLike, y: ArrayLike, loss: Loss = DEFAULT_LOSS, tol: float = 1e-4, max_steps: int = 200
) -> AffineFit:
    """Minimises Σ Φ(‖y_i − x_i B − b‖), for one target per sample or a row of them.

    >>> x = jnp.arange(10.0)[:, None]
    >>> fit = regression(x, (2 * x[:, 0] + 1).at[3].set(90))
    >>> round(float(fit.coefficients[0]), 2), int(fit.weights.argmin())
    (2.0, 3)
    """
    x = _samples(x)
    y = jnp.asarray(y, x.dtype)
    if y.ndim not in (1, 2) or len(y) != len(x):
        raise ValueError(
            f"y must have one value or one row for each of {len(x)} samples, not shape {y.shape}"
        )

    def solve(weights: jax.Array) -> Solution:
        x_mean, y_mean, roots = matmul(weights, x), matmul(weights, y), jnp.sqrt(weights)
        design = roots[:, None] * (x - x_mean)
        units = lax.stop_gradient(row_norms(design.T))  # so that a column's unit cannot decide the rank
        units = jnp.where(units > 8 * jnp.finfo(x.dtype).eps * jnp.abs(x_mean), units, jnp.inf)
        rcond = jnp.finfo(x.dtype).eps * 8 * x.shape[1]
        slopes = (jnp.linalg.lstsq(design / units, (roots * (y - y_mean).T).T, rcond)[0].T / units).T
        misfit = y - y_mean - matmul(x - x_mean, slopes)
        return slopes, y_mean - matmul(x_mean, slopes), row_norms(misfit.reshape(len(x), -1)), x - x_mean

    return _reweight(solve, jnp.column_stack([x, y]), loss, tol, max_steps)


@jax.jit(static_argnames=("k", "max_steps"))
def pca(
    x: ArrayLike, k: int, loss: Loss = DEFAULT_LOSS, tol: float = 1e-4, max_steps: int = 200
) -> AffineFit:
    """Minimises Σ Φ(the distance of x_i from an affine subspace of k dimensions)."""
    x = _samples(x)
    if not 1 <= k <= min(x.shape):
        raise ValueError(f"k must be from 1 to {min(x.shape)} for data of shape {x.shape}, not {k}")

    def solve(weights: jax.Array) -> Solution:
        centre = matmul(weights, x)
        centred = x - centre
        axes = jnp.linalg.svd(jnp.sqrt(weights)[:, None] * centred, full_matrices=False)[2][:k].T
        coordinates = matmul(centred, axes)
        return axes, centre, row_norms(centred - matmul(coordinates, axes.T)), coordinates

    return _reweight(solve, x, loss, tol, max_steps)
