"""Measures of X − WH: by squares, by Kullback–Leibler, or by a robust loss per sample or per cell.

Each bounds its measure, at the present fit, by a function that `numerics.nonnegative` can lower. A missing
cell takes its fitted value, so it pulls on nothing. A distrusted cell is moved part of the way there.
"""

from collections.abc import Callable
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
"""Where a fitted value is beyond this many typical values of its column, its tolerance grows with it. It does
not grow past the fitted value, or each step towards an outlier would allow a longer one."""


@record
class Scales:
    """What is typical of each column's positive cells; or, if samples are judged, of a sample's length."""

    values: jax.Array
    residuals: jax.Array


@record
class Band:
    """Each column's usual range. A cell outside it has no weight unless it is within its tolerance."""

    low: jax.Array
    high: jax.Array


@record
class Fit:
    """Some rows of X as one `Side` holds them, with their present factors."""

    cells: Cells
    side: Side
    usage: jax.Array
    components: jax.Array
    scales: Scales
    band: Band | None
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
    """A soft count of the sizes above and below their present scale. Tallies of different rows add up.

    A size of u scales counts u / (1 + u) as above, and the rest as below. So a gross outlier counts no more
    than any other large size, and the scale at which both counts are equal is a smooth median.
    """

    above: jax.Array
    below: jax.Array

    @classmethod
    def of(cls, sizes: jax.Array, scales: jax.Array, total: Callable[[jax.Array], jax.Array]) -> "Tally":
        """Counts the positive sizes, and adds them up with `total`."""
        share = jnp.where(sizes > 0, 1 / (sizes + scales), 0)
        return cls(total(share * sizes), total(share * scales))

    @property
    def ratio(self) -> jax.Array:
        """The typical size, in scales. It is exact if all sizes are equal, and 1 if there are none."""
        return jnp.where(self.below > 0, quotient(self.above, self.below), 1)

    def without_largest(self) -> "Tally":
        """Less one large size, since a stray cell may be all that a line has."""
        return Tally(self.above - 1, self.below)

    def scale(self, present: jax.Array) -> jax.Array:
        """Each column's typical size, or the geometric mean of those if that is larger.

        A column gets one more size below. That acts like `without_largest`, but does not overshoot.
        """
        counts = jnp.broadcast_to(self.above + self.below, present.shape)
        overall = jnp.exp(quotient(jnp.sum(counts * jnp.log(present * self.ratio)), counts.sum()))
        return jnp.maximum(present * self.above / (self.below + 1), overall)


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

    def judge(self, fit: Fit) -> Verdict:
        """The verdict on each row, from the side of the rows."""
        ones = jnp.ones_like(fit.usage[:, 0])
        return Verdict(ones, ones)

    def trust(self, fit: Fit, verdict: Verdict) -> jax.Array:
        """Each stored cell's weight within its row."""
        return jnp.ones_like(fit.side.values)

    def cleaned(self, fit: Fit, verdict: Verdict) -> jax.Array:
        """The values whose plain fit lowers this misfit."""
        return fit.values

    def bound(self, fit: Fit, verdict: Verdict) -> Quadratic | Logarithmic:
        """A function of this side's factor that lies above the misfit and touches it at the present fit."""
        weighted = verdict.weights[:, None] * fit.usage if fit.side.by_column else fit.components
        return Quadratic(fit.side.multiply(self.cleaned(fit, verdict), weighted), cross(weighted, fit.other))

    def level(self, fit: Fit, verdict: Verdict, bound: Any) -> jax.Array:
        """Roughly the value of the columns' bound, by which a step's decrease is judged."""
        weights, _ = fit.side.ends(verdict.weights, fit.components[:, 0])
        squares = xla.squared_norm(root(weights) * self.cleaned(fit, verdict))
        explained = jnp.sum(fit.components * (2 * bound.target - matmul(fit.components, bound.gram)))
        return jnp.maximum(squares - explained, 8 * jnp.finfo(squares.dtype).eps * squares) / 2

    def tally(self, fit: Fit, verdict: Verdict) -> Tally | None:
        """What these rows say about the scale, from the side of the columns."""
        return None

    def value(self, fit: Fit, verdict: Verdict) -> jax.Array:
        """Each row's misfit, from the side of the rows."""
        return fit.row_totals((fit.values - fit.fitted) ** 2) / 2


@record
class KullbackLeibler(Squared):
    """Σ x log(x / y) − x + y with Y = WH: the misfit of counts that follow Poisson's law."""

    def _ratios(self, fit: Fit) -> jax.Array:
        return fit.values / jnp.maximum(fit.fitted, jnp.finfo(fit.fitted.dtype).eps ** 2)

    def _terms(self, fit: Fit) -> jax.Array:
        return fit.values * (jnp.log(jnp.where(fit.values > 0, self._ratios(fit), 1)) - 1)

    def bound(self, fit: Fit, verdict: Verdict) -> Logarithmic:
        return Logarithmic(fit.side.multiply(self._ratios(fit), fit.other), fit.other.sum(axis=0))

    def level(self, fit: Fit, verdict: Verdict, bound: Any) -> jax.Array:
        total = jnp.sum(fit.components * bound.cost)
        return jnp.maximum(self._terms(fit).sum() + total, 8 * jnp.finfo(total.dtype).eps * total)

    def value(self, fit: Fit, verdict: Verdict) -> jax.Array:
        return fit.side.sums(self._terms(fit)) + matmul(fit.usage, fit.components.sum(axis=0))


@record
class PerSample(Squared):
    """Σ Φ(‖x_i − w_i H‖), as in the papers, with residuals in units of the typical one."""

    is_robust: ClassVar[bool] = True
    loss: Loss = Hx()

    def _residuals(self, fit: Fit) -> jax.Array:
        return root(fit.row_totals((fit.values - fit.fitted) ** 2))

    def judge(self, fit: Fit) -> Verdict:
        residuals = self._residuals(fit)
        lengths = root(fit.side.sums(fit.values**2))
        sizes = jnp.where(lengths > 0, residuals + RESOLUTION * lengths, 0)
        return Verdict(_trust(self.loss, residuals / fit.scales.residuals[0]), sizes)

    def tally(self, fit: Fit, verdict: Verdict) -> Tally:
        return Tally.of(verdict.sizes, fit.scales.residuals[0], jnp.sum)

    def value(self, fit: Fit, verdict: Verdict) -> jax.Array:
        return _squares(self.loss, self._residuals(fit), fit.scales.residuals[0]) / 2


@record
class PerCell(Squared):
    """Σ Φ(|x_ij − w_i h_j|), with each residual in units of its cell's tolerance.

    A column's scale is the typical residual of its non-zero cells, or that of the whole matrix if that is
    larger. A row whose residuals are larger than its columns' scales has its tolerances widened to
    match, and one that is far larger loses weight as a whole.
    """

    is_robust: ClassVar[bool] = True
    loss: Loss = Hx()
    cell_tolerance: Scalar = 2.5
    """The residual up to which a cell has its full weight, in scales."""
    sparse_tolerance: Scalar = 7.0
    """The same in data that is mostly zeros, whose other cells are skewed."""
    row_tolerance: Scalar = 2.0
    """The typical residual up to which a row has its full weight, in scales."""

    def _tally(self, fit: Fit) -> Tally:
        x = fit.side.values
        _, scales = fit.side.ends(fit.usage[:, 0], fit.scales.residuals)
        return Tally.of(jnp.where(x > 0, jnp.abs(x - fit.fitted) + RESOLUTION * x, 0), scales, fit.side.sums)

    def _tolerances(self, fit: Fit, verdict: Verdict) -> jax.Array:
        sizes, residuals = fit.side.ends(verdict.sizes, fit.scales.residuals)
        _, values = fit.side.ends(verdict.sizes, fit.scales.values)
        plain = residuals * (self.sparse_tolerance if fit.cells.mostly_zero else self.cell_tolerance)
        relative = jnp.minimum(plain / (USUAL * values), 1)
        return jnp.maximum(plain * sizes, relative * fit.fitted)

    def _unless_outside(self, fit: Fit, inside: jax.Array, outside: jax.Array) -> jax.Array:
        if fit.band is None:
            return inside
        _, low = fit.side.ends(fit.usage[:, 0], fit.band.low)
        _, high = fit.side.ends(fit.usage[:, 0], fit.band.high)
        return jnp.where((fit.side.values < low) | (fit.side.values > high), outside, inside)

    def _unless_zero(self, fit: Fit, robust: jax.Array, plain: jax.Array | float) -> jax.Array:
        return jnp.where(fit.side.values == 0, plain, robust) if fit.cells.mostly_zero else robust

    def judge(self, fit: Fit) -> Verdict:
        tally = self._tally(fit).without_largest() if fit.cells.mostly_zero else self._tally(fit)
        sizes = jnp.maximum(tally.ratio, 1)
        return Verdict(_trust(self.loss, sizes / self.row_tolerance), sizes)

    def trust(self, fit: Fit, verdict: Verdict) -> jax.Array:
        z = jnp.abs(fit.values - fit.fitted) / self._tolerances(fit, verdict)
        trust = self._unless_outside(fit, _trust(self.loss, z), jnp.where(z < 1, 1, jnp.zeros_like(z)))
        return self._unless_zero(fit, trust, 1)

    def cleaned(self, fit: Fit, verdict: Verdict) -> jax.Array:
        return fit.fitted + self.trust(fit, verdict) * (fit.values - fit.fitted)

    def tally(self, fit: Fit, verdict: Verdict) -> Tally:
        return self._tally(fit)

    def value(self, fit: Fit, verdict: Verdict) -> jax.Array:
        r = jnp.abs(fit.values - fit.fitted)
        tolerances = self._tolerances(fit, verdict)
        terms = self._unless_outside(fit, _squares(self.loss, r, tolerances), jnp.minimum(r, tolerances) ** 2)
        return verdict.weights * fit.row_totals(self._unless_zero(fit, terms, r**2)) / 2
