"""RBSMF: robust bi-stochastic graph regularized matrix factorization (Wang, He, Jiang and Li).

    min  Σ Hx(‖x_i − U v_i‖) + α Tr(VᵀL_S V) + β ‖S − H‖²
    over U, V ≥ 0 with VᵀV = I, and bi-stochastic S                                              (eq. 30)

`step` is Algorithm 2, an augmented Lagrangian method. docs/method.md lists each departure from the paper.

>>> from rbsmf_jax import Problem, graphs
>>> x = jnp.array([[0.0, 1.0], [0.1, 1.0], [0.0, 0.9], [1.0, 0.0], [1.0, 0.1], [0.9, 0.0]])
>>> problem, params = Problem(x, k=2, graph=graphs.knn(x, 2)), Params()
>>> state = jax.jit(step)(jax.jit(init)(jax.random.key(0), problem, params), problem, params)
>>> jnp.bincount(labels(state)).tolist()
[3, 3]
"""

import jax
import jax.numpy as jnp

from rbsmf_jax.graphs import Graph, Learned, Nearest, Projection
from rbsmf_jax.graphs.bistochastic import polish
from rbsmf_jax.losses import Hx, Loss, sample_weights
from rbsmf_jax.numerics import rows, xla
from rbsmf_jax.numerics.linalg import cross, matmul, root, row_norms, squared_distances
from rbsmf_jax.numerics.rows import Counts
from rbsmf_jax.problem import Problem
from rbsmf_jax.pytree import Scalar, cast, record, static

USES_GRAPH = True
TAKES_START = True
TAKES_WEIGHTS = True
NON_NEGATIVE = False

PENALTY_CAP = 1e6
"""How far a penalty may grow from its start. Uncapped, float32 overflows."""


@record
class Params:
    """The paper's setting, for data in [0, 1]."""

    alpha: Scalar = 10.0
    """α, the weight of smoothness on the graph."""
    beta: Scalar = 10.0
    """β, the weight that holds S near H."""
    rho: Scalar = 1.03
    """ρ, the penalties' growth per step."""
    mu: Scalar | None = None
    """μ, one starting penalty for both constraints, as printed. By default each has its own."""
    tol: Scalar = 1e-2
    """ε, the bound on `residual` that ends a fit."""
    loss: Loss = Hx()
    projection: Projection | None = static(Nearest())
    """The graph update. None keeps S = H."""
    max_steps: int = static(500)
    relative: bool = static(False)
    """Stop on relative norms. The paper's largest entry means nothing for large n, where V's are tiny."""

    @classmethod
    def label_free(cls, n: float, k: int) -> "Params":
        """The estimator's setting, for H with row sums near 1 and X scaled to a median residual of 1.

        V's entries are about sqrt(k/n), so α and α/2β grow with n/k: a sample then weighs the same. With
        `Problem.weights`, n is their sum.
        """
        return cls(alpha=4 * n / k, beta=14.0, rho=1.1, max_steps=100, relative=True)


@record
class State:
    centroids: jax.Array
    """U, m×k."""
    indicator: jax.Array
    """V, n×k with orthonormal columns."""
    positive: jax.Array
    """Z, V's non-negative twin."""
    learned: Learned
    """S, as `learned.graph`; `learned_graph` gives it to full accuracy."""
    misfit: jax.Array
    """X − VUᵀ."""
    twin_dual: jax.Array
    """Y₁, the multiplier of Z = V."""
    fit_dual: jax.Array
    """Y₂, the multiplier of E = X − VUᵀ."""
    penalties: jax.Array
    """The starting μ_E and μ_Z."""
    growth: jax.Array
    """ρ to the power of the steps so far, capped."""
    violation: jax.Array
    """The larger size of Z − V and of X − VUᵀ − E."""


def _starting_penalties(
    u: jax.Array, v: jax.Array, misfit: jax.Array, counts: Counts, params: Params
) -> jax.Array:
    """μ_E and μ_Z, which the paper omits.

    μ_E follows the loss's curvature at a typical residual. μ_Z must outweigh both pulls on V: the graph's,
    since α Tr(VᵀLZ) drives V and Z apart while μ_Z < α, and the data's, which grows with σ², a typical
    cluster's size times half the squared distance to the next.
    """
    if params.mu is not None:
        return jnp.array([params.mu, params.mu])
    mu_fit = 2 * rows.median(sample_weights(params.loss, row_norms(misfit), counts), counts)
    sizes = jnp.maximum(rows.weigh(v, counts).sum(axis=0) ** 2, 1)
    means = (u / jnp.sqrt(sizes)).T
    distances = squared_distances(means - means[0], means - means[0])
    apart = jnp.where(jnp.eye(len(sizes), dtype=bool) & (len(sizes) > 1), jnp.inf, distances).min(axis=1)
    return jnp.array([mu_fit, 1.5 * params.alpha + mu_fit * jnp.maximum(rows.median(sizes * apart) / 2, 1)])


def _update_error(q: jax.Array, mu: jax.Array, loss: Loss) -> jax.Array:
    """E, the loss's proximal step on each row of Q (eq. 44)."""
    norms = row_norms(q)
    return q * (loss.prox(norms, 1 / mu) / jnp.where(norms > 0, norms, 1))[:, None]


def _update_indicator(pull: jax.Array, state: State, mu: jax.Array, alpha: Scalar) -> jax.Array:
    """V, the polar factor of P (eq. 47). `pull` is the data's part of μ_Z P."""
    z = state.positive
    p = z + (state.twin_dual + pull - alpha * state.learned.laplacian(z)) / mu
    return rows.polar(p, state.learned.graph.counts)


def _update_positive(v: jax.Array, state: State, mu: jax.Array, alpha: Scalar) -> jax.Array:
    """Z (eq. 49)."""
    return jnp.maximum(v - (state.twin_dual + alpha * state.learned.laplacian(v)) / mu, 0)


def _keep_known(z: jax.Array, problem: Problem) -> jax.Array:
    """A known label confines its row of Z to one column."""
    if problem.known is None or problem.start is None:
        return z
    return jnp.where(problem.known[:, None] & (problem.start[:, None] != jnp.arange(problem.k)), 0, z)


def _update_graph(v: jax.Array, z: jax.Array, last: Learned, problem: Problem, params: Params) -> Learned:
    """S, the projection of the symmetric part of H + α/2β · VZᵀ (eq. 51)."""
    if params.projection is None:
        return last
    h = problem.require_graph()
    target = h.weights + h.pair_products(params.alpha / (2 * params.beta) * v, z)
    return params.projection(h.with_weights(target), last.shifts)


def _size(gap: jax.Array, whole: jax.Array, counts: Counts, params: Params) -> jax.Array:
    """The largest entry, as in the paper, or the norm beside that of `whole`."""
    if params.relative:
        return root(rows.total(gap**2, counts) / (1 + rows.total(whole**2, counts)))
    return xla.peak(rows.mask(gap, counts))


def init(key: jax.Array, problem: Problem, params: Params) -> State:
    """Starts from a partition: V is its normalised indicator, and U and S are the best for that V."""
    x, counts, params = problem.x, problem.weights, cast(params, problem.x.dtype)
    members = rows.mask(jax.nn.one_hot(problem.start_labels(key), problem.k, dtype=x.dtype), counts)
    v = members / jnp.sqrt(jnp.maximum(rows.weigh(members, counts).sum(axis=0), 1))
    u = cross(rows.weigh(v, counts), x).T
    misfit = xla.minus_product(x, v, u.T)
    h = problem.require_graph()
    given = Learned(h, h.row_sums(), jnp.zeros(len(x), x.dtype))
    return State(
        centroids=u,
        indicator=v,
        positive=v,
        learned=given if params.projection is None else params.projection(h, given.shifts),
        misfit=misfit,
        twin_dual=jnp.zeros_like(v),
        fit_dual=jnp.zeros_like(x),
        penalties=_starting_penalties(u, v, misfit, counts, params),
        growth=jnp.ones((), x.dtype),
        violation=jnp.array(jnp.inf, x.dtype),
    )


def step(state: State, problem: Problem, params: Params) -> State:
    """One pass of Algorithm 2."""
    x, counts, params = problem.x, problem.weights, cast(params, problem.x.dtype)
    mu_fit, mu_twin = state.growth * state.penalties
    dual = state.fit_dual * (1 / mu_fit)
    e = _update_error(state.misfit + dual, mu_fit, params.loss)
    cleaned = x - e + dual
    u = cross(rows.weigh(state.indicator, counts), cleaned).T  # eq. 46
    v = _update_indicator(mu_fit * matmul(cleaned, u), state, mu_twin, params.alpha)
    z = _keep_known(_update_positive(v, state, mu_twin, params.alpha), problem)
    learned = _update_graph(v, z, state.learned, problem, params)
    misfit = xla.minus_product(x, v, u.T)
    return State(
        centroids=u,
        indicator=v,
        positive=z,
        learned=learned,
        misfit=misfit,
        twin_dual=state.twin_dual + mu_twin * (z - v),  # eq. 56
        fit_dual=state.fit_dual + mu_fit * (misfit - e),
        penalties=state.penalties,
        growth=jnp.minimum(params.rho * state.growth, PENALTY_CAP),
        violation=jnp.maximum(_size(z - v, v, counts, params), _size(misfit - e, misfit, counts, params)),
    )


def objective(state: State, problem: Problem, params: Params) -> jax.Array:
    """Eq. 30."""
    params, s = cast(params, problem.x.dtype), state.learned.graph
    fit = rows.total(params.loss.value(row_norms(state.misfit)), problem.weights)
    drift = rows.total(
        s.with_weights((s.weights - problem.require_graph().weights) ** 2).row_sums(), s.counts
    )
    return fit + params.alpha * s.roughness(state.indicator) + params.beta * drift


def residual(state: State, problem: Problem, params: Params) -> jax.Array:
    """The violation of the two constraints (Algorithm 2, line 7)."""
    return state.violation


def labels(state: State) -> jax.Array:
    """The largest entry in each row of V."""
    return state.indicator.argmax(axis=1)


def learned_graph(state: State) -> Graph:
    """S with its constraints met to 1e-5. The steps keep its row sums only to their projection's `tol`."""
    return polish(state.learned.graph)
