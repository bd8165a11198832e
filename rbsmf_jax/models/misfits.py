"""Measures of X − WH: by squares, by Kullback–Leibler, or by a robust loss per sample or per cell.

Each bounds its measure, at the present fit, by a function that `numerics.nonnegative` can lower. A missing
cell takes its fitted value, so it pulls on nothing. A distrusted cell is moved part of the way there.
"""

from typing import Any, ClassVar

import jax
import jax.numpy as jnp

from rbsmf_jax.losses import Hx, Loss
from rbsmf_jax.numerics import xla
from rbsmf_jax.numerics.cells import Cells, Side
from rbsmf_jax.numerics.linalg import cross, matmul, root
from rbsmf_jax.numerics.nonnegative import Logarithmic, Quadratic, quotient
from rbsmf_jax.pytree import Scalar, record

RESOLUTION = 0.025
"""The share of a value that is added to its residual when a scale is measured, so that none shrinks to 0."""

USUAL = 1.5
"""Where a fitted value is beyond this many typical values of its column, its tolerance grows with it."""

PRIOR_CELLS = 3
"""A column's scale is measured as if it also had this many cells of the whole matrix's scale."""


@record
class Scales:
    """What is typical of each column's positive cells; or, if samples are judged, of a sample's length."""

    values: jax.Array
    residuals: jax.Array


@record
class Block:
    """Some rows of X as one `Side` holds them, with their present factors."""

    cells: Cells
    side: Side
    usage: jax.Array
    components: jax.Array
    scales: Scales
    fitted: jax.Array
    """WH at each stored cell. It is never computed unless it is used."""

    @property
    def values(self) -> jax.Array:
        """X, with the fitted value in each missing cell."""
        x = self.side.values
        return jnp.where(jnp.isnan(x), self.fitted, x) if self.cells.has_missing else x

    @property
    def other(self) -> jax.Array:
        """The factor that this side holds still."""
        return self.usage if self.side.by_column else self.components

    def row_totals(self, terms: jax.Array) -> jax.Array:
        """Each row's sum of the stored cells' terms, and of the squared residuals of the other cells."""
        stored = self.side.sums(jnp.where(self.side.stored(), terms, 0))
        return stored + self.side.unstored_squares(self.fitted, self.usage, self.components)


@record
class Verdict:
    """What a misfit makes of each row."""

    weights: jax.Array
    """The row's weight, at most 1."""
    sizes: jax.Array
    """How large its residuals are."""


@record
class Tally:
    """The sum of some logarithms, and their number. Tallies of different rows add up."""

    logs: jax.Array
    count: jax.Array

    @property
    def mean(self) -> jax.Array:
        return quotient(self.logs, self.count)

    def scale(self) -> jax.Array:
        """Each line's geometric mean, or that of all lines together if that is larger."""
        overall = quotient(self.logs.sum(), self.count.sum())
        own = (self.logs + PRIOR_CELLS * overall) / (self.count + PRIOR_CELLS)
        return jnp.exp(jnp.maximum(own, overall))


def _trust(loss: Loss, z: jax.Array) -> jax.Array:
    """The loss's weight for a residual of z tolerances, which is 1 up to one tolerance."""
    return loss.weight(jnp.maximum(z, 1)) / loss.weight(jnp.ones((), z.dtype))


def _squares(loss: Loss, r: jax.Array, tolerance: jax.Array) -> jax.Array:
    """r², continued beyond the tolerance as the loss grows: the function whose weight is `_trust`."""
    z, one = r / tolerance, jnp.ones((), r.dtype)
    beyond = 1 + 2 * (loss.value(jnp.maximum(z, 1)) - loss.value(one)) / loss.weight(one)
    return jnp.where(z < 1, r**2, tolerance**2 * beyond)


@record
class Squared:
    """½‖X − WH‖², in which every cell has the same weight. The other misfits change parts of it."""

    is_robust: ClassVar[bool] = False

    def judge(self, fit: Block) -> Verdict:
        """The verdict on each row, from the side of the rows."""
        ones = jnp.ones_like(fit.usage[:, 0])
        return Verdict(ones, ones)

    def trust(self, fit: Block, verdict: Verdict) -> jax.Array:
        """Each stored cell's weight within its row."""
        return jnp.ones_like(fit.side.values)

    def cleaned(self, fit: Block, verdict: Verdict) -> jax.Array:
        """The values whose plain fit lowers this misfit."""
        return fit.values

    def bound(self, fit: Block, verdict: Verdict) -> Quadratic | Logarithmic:
        """A function of this side's factor that lies above the misfit and touches it at the present fit."""
        weighted = verdict.weights[:, None] * fit.usage if fit.side.by_column else fit.components
        return Quadratic(fit.side.multiply(self.cleaned(fit, verdict), weighted), cross(weighted, fit.other))

    def level(self, fit: Block, verdict: Verdict, bound: Any) -> jax.Array:
        """Roughly the value of the columns' bound, by which a step's decrease is judged."""
        weights, _ = fit.side.ends(verdict.weights, fit.components[:, 0])
        squares = xla.squared_norm(root(weights) * self.cleaned(fit, verdict))
        explained = jnp.sum(fit.components * (2 * bound.target - matmul(fit.components, bound.gram)))
        return jnp.maximum(squares - explained, 8 * jnp.finfo(squares.dtype).eps * squares) / 2

    def tally(self, fit: Block, verdict: Verdict) -> Tally | None:
        """What these rows say about the scale, from the side of the columns."""
        return None

    def value(self, fit: Block, verdict: Verdict) -> jax.Array:
        """Each row's misfit, from the side of the rows."""
        return fit.row_totals((fit.values - fit.fitted) ** 2) / 2


@record
class KullbackLeibler(Squared):
    """Σ x log(x / y) − x + y with Y = WH: the misfit of counts that follow Poisson's law."""

    def _ratios(self, fit: Block) -> jax.Array:
        return fit.values / jnp.maximum(fit.fitted, jnp.finfo(fit.fitted.dtype).eps ** 2)

    def _terms(self, fit: Block) -> jax.Array:
        return fit.values * (jnp.log(jnp.where(fit.values > 0, self._ratios(fit), 1)) - 1)

    def bound(self, fit: Block, verdict: Verdict) -> Logarithmic:
        return Logarithmic(fit.side.multiply(self._ratios(fit), fit.other), fit.other.sum(axis=0))

    def level(self, fit: Block, verdict: Verdict, bound: Any) -> jax.Array:
        total = jnp.sum(fit.components * bound.cost)
        return jnp.maximum(self._terms(fit).sum() + total, 8 * jnp.finfo(total.dtype).eps * total)

    def value(self, fit: Block, verdict: Verdict) -> jax.Array:
        return fit.side.sums(self._terms(fit)) + matmul(fit.usage, fit.components.sum(axis=0))


@record
class PerSample(Squared):
    """Σ Φ(‖x_i − w_i H‖), as in the papers, with residuals in units of their geometric mean."""

    is_robust: ClassVar[bool] = True
    loss: Loss = Hx()

    def _residuals(self, fit: Block) -> jax.Array:
        return root(fit.row_totals((fit.values - fit.fitted) ** 2))

    def judge(self, fit: Block) -> Verdict:
        residuals = self._residuals(fit)
        lengths = root(fit.side.sums(fit.values**2))
        sizes = jnp.where(lengths > 0, residuals + RESOLUTION * lengths, 0)
        return Verdict(_trust(self.loss, residuals / fit.scales.residuals[0]), sizes)

    def tally(self, fit: Block, verdict: Verdict) -> Tally:
        used = verdict.sizes > 0
        return Tally(jnp.log(jnp.where(used, verdict.sizes, 1)).sum(), used.sum(dtype=verdict.sizes.dtype))

    def value(self, fit: Block, verdict: Verdict) -> jax.Array:
        return _squares(self.loss, self._residuals(fit), fit.scales.residuals[0]) / 2


@record
class PerCell(Squared):
    """Σ Φ(|x_ij − w_i h_j|), with each residual in units of its cell's tolerance.

    A column's scale is the geometric mean of the residuals of its non-zero cells, or that of the whole matrix
    if that is larger. A row whose residuals are larger than its columns' scales has its tolerances widened to
    match, and one that is far larger loses weight as a whole.
    """

    is_robust: ClassVar[bool] = True
    loss: Loss = Hx()
    cell_tolerance: Scalar = 2.5
    """The residual up to which a cell has its full weight, in scales."""
    sparse_tolerance: Scalar = 7.0
    """The same in data that is mostly zeros, whose other cells are skewed."""
    row_tolerance: Scalar = 3.0
    """The typical residual up to which a row has its full weight, in scales."""

    def _tally(self, fit: Block, unit: jax.Array | float) -> Tally:
        x = fit.side.values
        logs = jnp.log(jnp.where(x > 0, (jnp.abs(x - fit.fitted) + RESOLUTION * x) / unit, 1))
        return Tally(fit.side.sums(logs), fit.side.sums((x > 0).astype(x.dtype)))

    def _tolerances(self, fit: Block, verdict: Verdict) -> jax.Array:
        sizes, residuals = fit.side.ends(verdict.sizes, fit.scales.residuals)
        _, values = fit.side.ends(verdict.sizes, fit.scales.values)
        widening = jnp.maximum(sizes, fit.fitted / (USUAL * values))
        return (
            (self.sparse_tolerance if fit.cells.mostly_zero else self.cell_tolerance) * residuals * widening
        )

    def _unless_zero(self, fit: Block, robust: jax.Array, plain: jax.Array | float) -> jax.Array:
        return jnp.where(fit.side.values == 0, plain, robust) if fit.cells.mostly_zero else robust

    def judge(self, fit: Block) -> Verdict:
        _, scales = fit.side.ends(fit.usage[:, 0], fit.scales.residuals)
        sizes = jnp.maximum(jnp.exp(self._tally(fit, scales).mean), 1)
        return Verdict(_trust(self.loss, sizes / self.row_tolerance), sizes)

    def trust(self, fit: Block, verdict: Verdict) -> jax.Array:
        z = jnp.abs(fit.values - fit.fitted) / self._tolerances(fit, verdict)
        return self._unless_zero(fit, _trust(self.loss, z), 1)

    def cleaned(self, fit: Block, verdict: Verdict) -> jax.Array:
        return fit.fitted + self.trust(fit, verdict) * (fit.values - fit.fitted)

    def tally(self, fit: Block, verdict: Verdict) -> Tally:
        return self._tally(fit, 1.0)

    def value(self, fit: Block, verdict: Verdict) -> jax.Array:
        r = jnp.abs(fit.values - fit.fitted)
        terms = self._unless_zero(fit, _squares(self.loss, r, self._tolerances(fit, verdict)), r**2)
        return verdict.weights * fit.row_totals(terms) / 2
