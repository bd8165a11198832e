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
from jax import lax

from rbsmf_jax import lloyd
from rbsmf_jax.graphs import Edges, Graph, Learned, Nearest, Projection
from rbsmf_jax.graphs.bistochastic import missed_weight, polish
from rbsmf_jax.graphs.eigenvectors import relaxed
from rbsmf_jax.losses import Hx, Loss, sample_weights
from rbsmf_jax.numerics import rows, xla
from rbsmf_jax.numerics.linalg import cross, matmul, root, row_norms, squared_distances, unit_rows
from rbsmf_jax.numerics.rows import Counts
from rbsmf_jax.problem import Memberships, Problem
from rbsmf_jax.pytree import Scalar, cast, record, static

USES_GRAPH = True
TAKES_START = True
TAKES_WEIGHTS = True
NON_NEGATIVE = False

PENALTY_CAP = 1e6
"""How far a penalty may grow from its start. Uncapped, float32 overflows."""

REGROUP_GAIN = 1e-4
"""The share of the objective that regrouping must save, so that rounding errors renumber no clusters."""


@record
class Params:
    """The paper's weights, for data in [0, 1]. `relative=False, regroup=False` is its stop and its start."""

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
    relative: bool = static(True)
    """Stop on relative norms. If not, on the largest entry, as the paper does for its few hundred samples."""
    regroup: bool = static(True)
    """Let `init` regroup a starting partition along the graph, where that lowers the objective."""
    probes: int = static(64)
    """The samples on which `Result.off_edges` is measured; with 0 it is not."""

    @classmethod
    def label_free(cls, n: float, k: int) -> "Params":
        """The estimator's setting, for H with row sums near 1 and X scaled to a median residual of 1.

        V's entries are about sqrt(k/n), so α and α/2β grow with n/k: a sample then weighs the same. With
        `Problem.weights`, n is their sum.
        """
        return cls(alpha=4 * n / k, beta=14.0, rho=1.1, max_steps=100, regroup=False, probes=0)


@record
class State:
    """What one step hands to the next. With `Problem.weights`, a row holds the values of one copy."""

    centroids: jax.Array
    """U, m×k. Column c is about its cluster's mean times the square root of its size."""
    indicator: jax.Array
    """V, n×k with orthonormal columns. In the end a row has one entry, near 1 / sqrt(its cluster's size)."""
    positive: jax.Array
    """Z, n×k: the twin of V that is never negative, but not orthonormal until the two meet."""
    learned: Learned
    """S, as `learned.graph`, in H's layout; `learned_graph` gives it to full accuracy."""
    misfit: jax.Array
    """X − VUᵀ, n×m."""
    twin_dual: jax.Array
    """Y₁, n×k: the multiplier of Z = V."""
    fit_dual: jax.Array
    """Y₂, n×m: the multiplier of E = X − VUᵀ."""
    penalties: jax.Array
    """The starting μ_E and μ_Z. A step uses them times `growth`."""
    growth: jax.Array
    """ρ to the power of the steps so far, capped."""
    violation: jax.Array
    """The larger size of Z − V and of X − VUᵀ − E, which is `residual`; infinite before the first step."""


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
    totals = rows.weigh(v, counts).sum(axis=0)
    sizes, filled = jnp.maximum(totals**2, 1), totals != 0
    means = (u / jnp.sqrt(sizes)).T
    distances = squared_distances(means - means[0], means - means[0])
    others = filled & ~jnp.eye(len(sizes), dtype=bool)
    apart = jnp.where(others.any(axis=1), jnp.where(others, distances, jnp.inf).min(axis=1), 0)
    pull = rows.median(sizes * apart, filled.astype(sizes.dtype)) / 2
    return jnp.array([mu_fit, 1.5 * params.alpha + mu_fit * jnp.maximum(pull, 1)])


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
    if problem.known is None:
        return z
    elsewhere = ~jax.nn.one_hot(problem.start, problem.k, dtype=bool)
    return jnp.where(problem.known[:, None] & elsewhere, 0, z)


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


def _unit_columns(members: jax.Array, counts: Counts) -> jax.Array:
    squares = rows.weigh(members**2, counts).sum(axis=0)
    return members / jnp.sqrt(jnp.where(squares > 0, squares, 1))


def _best_centroids(v: jax.Array, x: jax.Array, counts: Counts) -> jax.Array:
    """U = XᵀV (eq. 46)."""
    return cross(rows.weigh(v, counts), x).T


def _cost(misfit: jax.Array, v: jax.Array, s: Graph, params: Params) -> jax.Array:
    """The first two terms of eq. 30."""
    return rows.total(params.loss.value(row_norms(misfit)), s.counts) + params.alpha * s.roughness(v)


def _regroup(key: jax.Array, v: jax.Array, s: Graph, problem: Problem, params: Params) -> jax.Array:
    """The partition `v`, or the one that it relaxes to on the graph, whichever has the lower objective.

    The steps move only samples at a cluster's border. This move can merge and split whole clusters: it drops
    V ≥ 0, smooths V on H, and rounds the result by k-means.
    """
    x, counts = problem.x, problem.weights
    smooth = relaxed(*lax.stop_gradient((problem.require_graph(), v)))
    found = lloyd.kmeans(key, unit_rows(smooth), problem.k, weights=counts)
    other = _unit_columns(rows.mask(jax.nn.one_hot(found, problem.k, dtype=x.dtype), counts), counts)

    def cost(v: jax.Array) -> jax.Array:
        return _cost(xla.minus_product(x, v, _best_centroids(v, x, counts).T), v, s, params)

    return jnp.where(cost(other) < (1 - REGROUP_GAIN) * cost(v), other, v)


def _first_indicator(key: jax.Array, s: Graph, problem: Problem, params: Params) -> jax.Array:
    v = _unit_columns(problem.start_memberships(key), problem.weights)
    if isinstance(problem.start, Memberships):
        return rows.polar(v, problem.weights)
    if params.regroup and params.max_steps > 0 and problem.known is None:
        return _regroup(jax.random.fold_in(key, 1), v, s, problem, params)
    return v


def init(key: jax.Array, problem: Problem, params: Params) -> State:
    """V is the start with orthonormal columns, U the best for that V, and S the projection of H.

    A partition is regrouped first, unless `problem.known` is given or `max_steps` is 0. Without that, a
    cluster that starts empty stays so and has no effect, so k can be padded like the rows.
    """
    x, counts, params = problem.x, problem.weights, cast(params, problem.x.dtype)
    h, shifts = problem.require_graph(), jnp.zeros(len(x), x.dtype)
    learned = Learned(h, h.row_sums(), shifts) if params.projection is None else params.projection(h, shifts)
    v = _first_indicator(key, learned.graph, problem, params)
    u = _best_centroids(v, x, counts)
    misfit = xla.minus_product(x, v, u.T)
    return State(
        centroids=u,
        indicator=v,
        positive=jnp.where(v < 0, 0, v),
        learned=learned,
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
    u = _best_centroids(state.indicator, cleaned, counts)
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
    changes = s.with_weights((s.weights - problem.require_graph().weights) ** 2)
    drift = rows.total(changes.row_sums(), s.counts)
    return _cost(state.misfit, state.indicator, s, params) + params.beta * drift


def residual(state: State, problem: Problem, params: Params) -> jax.Array:
    """The violation of the two constraints (Algorithm 2, line 7)."""
    return state.violation


def labels(state: State) -> jax.Array:
    """The largest entry in each row of V."""
    return state.indicator.argmax(axis=1)


def off_edges(state: State, problem: Problem, params: Params) -> jax.Array | None:
    """`Result.off_edges`, for an S that the edge layout confines."""
    s, params = state.learned.graph, cast(params, problem.x.dtype)
    if not isinstance(s, Edges) or not isinstance(params.projection, Nearest) or not params.probes:
        return None
    scaled = params.alpha / (2 * params.beta) * state.indicator
    return missed_weight(s, state.learned.shifts, scaled, state.positive, params.probes)


def learned_graph(state: State) -> Graph:
    """S with its constraints met to 1e-5. The steps keep its row sums only to their projection's `tol`."""
    return polish(state.learned.graph)
