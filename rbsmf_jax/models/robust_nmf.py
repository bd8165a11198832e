"""The factorization behind `RobustNMF`: X ≈ WH for its own sake, with any misfit and with missing cells.

    min  misfit(X, WH) + elastic nets on W and H + ½α Σ_k ‖h_k‖² w_kᵀ L w_k  over W, H ≥ 0

The factor ‖h_k‖² keeps W from escaping the graph by shrinking. `step` is one pass over X that lowers a bound
on the misfit in W, and then in H. A robust misfit also measures its scale anew, so only the squared and
Kullback–Leibler objectives are sure to fall. `Problem.x` is an array or `Cells`.

>>> from rbsmf_jax import Problem, solve
>>> from rbsmf_jax.models import robust_nmf
>>> x = jnp.outer(jnp.arange(1.0, 9), jnp.arange(1.0, 7)).at[2, 1].set(jnp.nan)
>>> fit = solve(robust_nmf, jax.random.key(0), Problem(x, 1), Params()).state.factors
>>> round(float(fit.usage[2] @ fit.components[1]))
6
"""

import dataclasses

import jax
import jax.numpy as jnp

from rbsmf_jax.models.misfits import Band, Fit, PerCell, Scales, Squared, Tally
from rbsmf_jax.numerics.cells import AllCells, Cells, Side
from rbsmf_jax.numerics.nonnegative import Penalty, quotient
from rbsmf_jax.problem import Problem
from rbsmf_jax.pytree import Scalar, cast, record, static

TAKES_START = False
NON_NEGATIVE = True

USAGE_ROUNDS, COMPONENT_ROUNDS = 10, 30
"""Projected-gradient rounds on each factor in a step. They need only the r×r Gram matrix."""

FIRST_SCALE = 0.08
"""The residuals' scale at the start of a fit, as a share of the values' scale."""

SHRINKING = 0.7
"""A step leaves at least this share of the scale, so that large cells that belong to a pattern are fitted
before they could be taken for outliers."""


@record
class Product:
    usage: jax.Array
    """W ≥ 0, n×r."""
    components: jax.Array
    """Hᵀ ≥ 0, m×r. A component that is zero in both factors stays so, which lets ranks share a program."""


@record
class ElasticNet:
    """l1 Σ a + ½ l2 Σ a²."""

    l1: Scalar = 0.0
    l2: Scalar = 0.0

    def value(self, a: jax.Array) -> jax.Array:
        return jnp.sum(self.l1 * a + self.l2 * a**2 / 2)


@record
class Params:
    misfit: Squared = PerCell()
    """One of `models.misfits`."""
    on_usage: ElasticNet = ElasticNet()
    on_components: ElasticNet = ElasticNet()
    alpha: Scalar = 0.0
    """α, the weight of smoothness on `Problem.graph`, if there is one."""
    start: Product | None = None
    """Without it, factors of rank `Problem.k` are drawn at random."""
    scales: Scales | None = None
    """Those of an earlier fit. With them, H is held, and each row of W is fitted with no regard to others."""
    band: Band | None = None
    """For `PerCell`."""
    settling_steps: Scalar = 0.0
    """The first steps move only W, for a start whose H is better than its W."""
    relaxation: Scalar = 1.9
    """How far a step goes, from 1 (to the minimum of its bound) to below 2. It is approached gradually."""
    tol: Scalar = 1e-4
    """The relative decrease of the error, the objective's square root, that ends a fit."""
    max_steps: int = static(200)


@record
class State:
    factors: Product
    scales: Scales
    steps: jax.Array
    change: jax.Array
    """The last step's relative decrease of the error, or 1 while the least scale is still shrinking."""


@record
class _Rows:
    """What a sweep carries for each row."""

    usage: jax.Array
    smoothing: Penalty | None


def _cells(problem: Problem) -> Cells:
    return problem.x if isinstance(problem.x, Cells) else AllCells.of(problem.x)


def _fit(state: State, problem: Problem, params: Params, side: Side, usage: jax.Array) -> Fit:
    components = state.factors.components
    fitted = side.fitted(usage, components)
    return Fit(_cells(problem), side, usage, components, state.scales, params.band, fitted)


def _random_start(key: jax.Array, problem: Problem) -> Product:
    cells, (n, m) = _cells(problem), problem.x.shape
    _, total = cells.sweep(lambda by_row, _, rows: (rows, jnp.nansum(by_row.values)), None)
    drawn = jax.random.uniform(key, (n + m, problem.k), cells.dtype, 0.1, 1.9)
    drawn *= jnp.sqrt(total / (n * m * problem.k))
    return Product(drawn[:n], drawn[n:])


def init(key: jax.Array, problem: Problem, params: Params) -> State:
    """Takes or draws the factors. A robust misfit also measures the scale of the values."""
    dtype = problem.x.dtype
    params = cast(params, dtype)
    factors = _random_start(key, problem) if params.start is None else params.start
    ones = jnp.ones(problem.x.shape[1], dtype)
    values = ones if params.scales is None else params.scales.values
    state = State(factors, Scales(values, values), jnp.zeros((), dtype), jnp.array(jnp.inf, dtype))
    if params.scales is not None or not params.misfit.is_robust:
        return state

    def visit(by_row: Side, by_column: Side, usage: jax.Array) -> tuple[jax.Array, Tally | None]:
        verdict = params.misfit.judge(_fit(state, problem, params, by_row, usage))
        return usage, params.misfit.tally(_fit(state, problem, params, by_column, usage), verdict)

    _, tally = _cells(problem).sweep(visit, jnp.zeros_like(factors.usage))
    values = jnp.maximum(tally.without_largest().ratio, tally.scale(ones))
    return dataclasses.replace(state, scales=Scales(values, FIRST_SCALE * values))


def _smoothing(factors: Product, problem: Problem, params: Params) -> Penalty | None:
    """The graph term's bound in W, which treats rows apart since L ⪯ 2D."""
    if problem.graph is None:
        return None
    graph = problem.require_graph()
    strength = params.alpha * jnp.sum(factors.components**2, axis=0)
    degrees = graph.row_sums()[:, None]
    return Penalty(
        strength * (degrees * factors.usage - graph.multiply(factors.usage)), 2 * strength * degrees
    )


def _roughness(usage: jax.Array, problem: Problem, params: Params) -> jax.Array:
    """α w_kᵀ L w_k for each component."""
    if problem.graph is None:
        return jnp.zeros_like(usage[0])
    graph = problem.require_graph()
    return params.alpha * jnp.sum(usage * (graph.row_sums()[:, None] * usage - graph.multiply(usage)), axis=0)


def _usage_penalty(rows: _Rows, net: ElasticNet, weights: jax.Array) -> Penalty:
    """The penalties on W, as large as they seem to a row whose misfit has this weight."""
    penalty = Penalty(net.l1 + net.l2 * rows.usage, jnp.asarray(net.l2))
    if rows.smoothing is not None:
        penalty = jax.tree.map(jnp.add, penalty, rows.smoothing)
    return jax.tree.map(lambda term: quotient(term, weights[:, None]), penalty)


def step(state: State, problem: Problem, params: Params) -> State:
    """Updates W block by block, gathering H's bound on the way, and then H and the scale."""
    params = cast(params, problem.x.dtype)
    misfit, factors = params.misfit, state.factors
    free_steps = jnp.maximum(state.steps - params.settling_steps, 0)
    relaxation = jnp.minimum(params.relaxation, 2 - 1 / (1 + free_steps))

    def visit(by_row: Side, by_column: Side, rows: _Rows) -> tuple[_Rows, tuple]:
        fit = _fit(state, problem, params, by_row, rows.usage)
        verdict = misfit.judge(fit)
        penalty = _usage_penalty(rows, params.on_usage, verdict.weights)
        usage, decrease = misfit.bound(fit, verdict).lower(rows.usage, penalty, relaxation, USAGE_ROUNDS)
        fit = _fit(state, problem, params, by_column, usage)
        bound = misfit.bound(fit, verdict)
        progress = jnp.sum(verdict.weights * decrease), misfit.level(fit, verdict, bound)
        return _Rows(usage, rows.smoothing), (bound, misfit.tally(fit, verdict), *progress)

    rows = _Rows(factors.usage, _smoothing(factors, problem, params))
    rows, (bound, tally, usage_decrease, level) = _cells(problem).sweep(visit, rows)
    shrunk = SHRINKING * state.scales.residuals

    def after(components: jax.Array, wanted: jax.Array, change: jax.Array) -> State:
        scales = Scales(state.scales.values, jnp.maximum(wanted, shrunk))
        change = jnp.where(shrunk.min() > wanted.min(), 1, change)
        return State(Product(rows.usage, components), scales, state.steps + 1, change)

    if params.scales is not None:
        return after(factors.components, params.scales.residuals, state.change)

    curvature = params.on_components.l2 + _roughness(rows.usage, problem, params)
    penalty = Penalty(params.on_components.l1 + curvature * factors.components, curvature)
    components, decrease = bound.lower(factors.components, penalty, relaxation, COMPONENT_ROUNDS)
    settling = state.steps < params.settling_steps
    change = quotient(jnp.abs(usage_decrease + decrease.sum()), 2 * level)
    measured = state.scales.residuals if tally is None else tally.scale(state.scales.residuals)
    return after(
        jnp.where(settling, factors.components, components), measured, jnp.where(settling, 1, change)
    )


def misfit_value(state: State, problem: Problem, params: Params) -> jax.Array:
    """The misfit of all rows, without the penalties."""

    def visit(by_row: Side, by_column: Side, usage: jax.Array) -> tuple[jax.Array, jax.Array]:
        fit = _fit(state, problem, params, by_row, usage)
        return usage, params.misfit.value(fit, params.misfit.judge(fit)).sum()

    return _cells(problem).sweep(visit, state.factors.usage)[1]


def objective(state: State, problem: Problem, params: Params) -> jax.Array:
    """The misfit at the present scale, plus the penalties."""
    params = cast(params, problem.x.dtype)
    usage, components = state.factors.usage, state.factors.components
    nets = params.on_usage.value(usage) + params.on_components.value(components)
    smoothness = jnp.sum(_roughness(usage, problem, params) * components**2) / 2
    return misfit_value(state, problem, params) + nets + smoothness


def cell_weights(state: State, problem: Problem, params: Params, side: Side) -> jax.Array:
    """The weight, from 0 to 1, of each stored cell of all rows. It includes that of the cell's row."""
    fit = _fit(state, problem, params, side, state.factors.usage)
    verdict = params.misfit.judge(fit)
    rows, _ = side.ends(verdict.weights, state.scales.values)
    return jnp.where(jnp.isnan(side.values), 0, rows * params.misfit.trust(fit, verdict))


def sample_weights(state: State, problem: Problem, params: Params) -> jax.Array:
    """The mean weight of each row's positive cells, or 1 if it has none."""
    if not params.misfit.is_robust:
        return jnp.ones_like(state.factors.usage[:, 0])

    def visit(by_row: Side, by_column: Side, rows: tuple[jax.Array, jax.Array]) -> tuple[tuple, None]:
        own = dataclasses.replace(state, factors=Product(rows[0], state.factors.components))
        positive = (by_row.values > 0).astype(problem.x.dtype)
        lost = by_row.sums(positive * (1 - cell_weights(own, problem, params, by_row)))
        return (rows[0], 1 - quotient(lost, by_row.sums(positive))), None

    return _cells(problem).sweep(visit, (state.factors.usage, state.factors.usage[:, 0]))[0][1]


def residual(state: State, problem: Problem, params: Params) -> jax.Array:
    """The last step's relative decrease of the error."""
    return state.change


def labels(state: State) -> jax.Array:
    """The component that makes up most of each sample."""
    return jnp.argmax(state.factors.usage * state.factors.components.sum(axis=0), axis=1)
