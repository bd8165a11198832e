"""A robust mixture: the factorization X ≈ VUᵀ with no graph, and a learned metric for its residuals.

    max  Σ_i log Σ_c π_c t_ν(x_i; u_c, Σ_c)

Student's t weighs a residual much as Hx does. Each Σ_c is shrunk towards the pooled covariance, and `step` is
one round of EM (Peel and McLachlan 2000). A cluster that starts empty stays so, and a constant column has no
effect, so k and the columns can be padded like the rows.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from rbsmf_jax.numerics import rows
from rbsmf_jax.numerics.linalg import cross, matmul, squared_distances
from rbsmf_jax.problem import Problem
from rbsmf_jax.pytree import Scalar, cast, record, static

USES_GRAPH = False
TAKES_START = True
TAKES_WEIGHTS = True
NON_NEGATIVE = False


@record
class Params:
    """For data in [0, 1] with a few dozen columns at most: a step costs k·n·m²."""

    freedom: Scalar = 10.0
    """ν, the degrees of freedom. Fewer give heavier tails."""
    shrinkage: Scalar = 2.0
    """The pooled covariance joins each cluster's as if it came from `shrinkage` · (m + 2) samples."""
    floor: Scalar = 1e-4
    """A variance added in every direction."""
    tol: Scalar = 1e-3
    """The share of the memberships that a step must move for the fit to go on."""
    shared: bool = static(False)
    """Whether all clusters use the pooled covariance."""
    max_steps: int = static(200)


@record
class State:
    centroids: jax.Array
    """U, m×k."""
    indicator: jax.Array
    """V, n×k: each sample's posterior."""
    trust: jax.Array
    """n×k: the weight of each sample in each cluster's mean and covariance. An outlier has little."""
    likelihood: jax.Array
    """The log-likelihood, up to a constant."""
    moved: jax.Array
    """The share of the memberships that the last step moved."""


@record
class Components:
    """Each cluster's distribution."""

    origin: jax.Array
    """The mean of all samples."""
    means: jax.Array
    """k×m, from the origin."""
    whitenings: jax.Array
    """Σ_c^-½, k×m×m; or the one m×m that all share."""
    log_volumes: jax.Array
    """½ log det Σ_c."""
    sizes: jax.Array
    columns: jax.Array
    """How many columns vary."""


def init(key: jax.Array, problem: Problem, params: Params) -> State:
    """Starts from a partition."""
    x = problem.x
    members = jax.nn.one_hot(problem.start_labels(key), problem.k, dtype=x.dtype)
    centroids = _weighted_means(x, rows.weigh(members, problem.weights))
    return State(centroids.T, members, jnp.ones_like(members), jnp.zeros((), x.dtype), jnp.ones((), x.dtype))


def step(state: State, problem: Problem, params: Params) -> State:
    """Fits each cluster to its members, and then gives each sample its posterior."""
    counts, fitted = problem.weights, components(state, problem, params)
    joint, trust = log_joint(fitted, rows.mask(problem.x, counts), params)
    posterior = _keep_known(jax.nn.softmax(joint, axis=1), problem)
    return State(
        centroids=(fitted.means + fitted.origin).T,
        indicator=posterior,
        trust=trust,
        likelihood=rows.total(jax.nn.logsumexp(joint, axis=1), counts),
        moved=rows.total(jnp.abs(posterior - state.indicator), counts) / (2 * fitted.sizes.sum()),
    )


def components(state: State, problem: Problem, params: Params) -> Components:
    """The M step."""
    counts, params = problem.weights, cast(params, problem.x.dtype)
    origin = rows.mean(problem.x, counts)
    x = rows.mask(problem.x - origin, counts)
    varying = rows.mask(x, counts, -jnp.inf).max(axis=0) > rows.mask(x, counts, jnp.inf).min(axis=0)
    columns = jnp.count_nonzero(varying).astype(x.dtype)
    members = rows.weigh(state.indicator, counts)
    sizes, pull = members.sum(axis=0), members * state.trust
    means, eye = _weighted_means(x, pull), jnp.eye(x.shape[1], dtype=x.dtype)

    def whitening(covariance: jax.Array) -> tuple[jax.Array, jax.Array]:
        lower = jnp.linalg.cholesky(covariance + params.floor * eye)
        return jax.scipy.linalg.solve_triangular(lower, eye, lower=True).T, jnp.log(lower.diagonal()).sum()

    def scatter(mean: jax.Array, weights: jax.Array) -> jax.Array:
        return cross(weights[:, None] * (x - mean), x - mean)

    if params.shared:
        pooled = cross(pull.sum(axis=1)[:, None] * x, x) - cross(pull.sum(axis=0)[:, None] * means, means)
        whitenings, log_volumes = whitening(pooled / sizes.sum())
    else:
        scatters, borrowed = _for_filled(scatter, sizes, means, pull.T), params.shrinkage * (columns + 2)
        shrunk = scatters + borrowed * scatters.sum(axis=0) / sizes.sum()
        whitenings, log_volumes = _for_filled(whitening, sizes, shrunk / (sizes + borrowed)[:, None, None])
    return Components(origin, means, whitenings, log_volumes, sizes, columns)


def log_joint(fitted: Components, x: jax.Array, params: Params) -> tuple[jax.Array, jax.Array]:
    """The E step, for any samples: log π_c t(x_i) up to a constant, and `State.trust`."""
    x, sizes, freedom = x - fitted.origin, fitted.sizes, cast(params, x.dtype).freedom

    def measure(mean: jax.Array, whitening: jax.Array) -> jax.Array:
        return jnp.sum(matmul(x - mean, whitening) ** 2, axis=1)

    if params.shared:
        squares = squared_distances(matmul(x, fitted.whitenings), matmul(fitted.means, fitted.whitenings))
    else:
        squares = _for_filled(measure, sizes, fitted.means, fitted.whitenings).T
    tails = (freedom + fitted.columns) / 2 * jnp.log1p(squares / freedom)
    priors = jnp.where(sizes > 0, jnp.log(jnp.where(sizes > 0, sizes, 1) / sizes.sum()), -jnp.inf)
    return priors - fitted.log_volumes - tails, (freedom + fitted.columns) / (freedom + squares)


def _weighted_means(x: jax.Array, pull: jax.Array) -> jax.Array:
    return cross(pull, x) / jnp.maximum(pull.sum(axis=0), 1e-9)[:, None]


def _for_filled(work: Callable[..., Any], sizes: jax.Array, *clusters: jax.Array) -> Any:
    """`work` on each cluster in turn, and zeros at no cost for an empty one."""

    def one(entries: tuple[jax.Array, ...]) -> Any:
        size, *cluster = entries
        zeros = jax.tree.map(jnp.zeros_like, jax.eval_shape(work, *cluster))
        return lax.cond(size > 0, work, lambda *_: zeros, *cluster)

    return lax.map(one, (sizes, *clusters))


def _keep_known(posterior: jax.Array, problem: Problem) -> jax.Array:
    if problem.known is None or problem.start is None:
        return posterior
    given = jax.nn.one_hot(problem.start, problem.k, dtype=posterior.dtype)
    return jnp.where(problem.known[:, None], given, posterior)


def objective(state: State, problem: Problem, params: Params) -> jax.Array:
    """The negative log-likelihood."""
    return -state.likelihood


def residual(state: State, problem: Problem, params: Params) -> jax.Array:
    """The share of the memberships that the last step moved."""
    return state.moved


def labels(state: State) -> jax.Array:
    """Each sample's likeliest cluster."""
    return state.indicator.argmax(axis=1)
