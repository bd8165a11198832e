"""Losses of a sample's residual norm r ≥ 0: a value, a weight function and a proximal step."""

import dataclasses

import jax
import jax.numpy as jnp
from jax import lax

from rbsmf_jax.numerics import rows
from rbsmf_jax.numerics.linalg import root
from rbsmf_jax.pytree import Numbers, Scalar


@dataclasses.dataclass(frozen=True, eq=False)
class Loss(Numbers):
    """An increasing function Φ(r) whose weight Φ′(r) / r never rises, so it grows no faster than r².

    A subclass needs only `value`; the rest follows by autodiff. Its floats are pytree leaves, so they can be
    swept with `vmap` and learned with `grad`, and a new value compiles nothing.

    >>> class Cauchy(Loss):
    ...     def value(self, r):
    ...         return jnp.log1p(r**2) / 2
    >>> Cauchy().weight(jnp.array([1.0])).tolist()
    [0.5]
    """

    def __eq__(self, other: object) -> bool:
        """Every attribute counts, dataclass field or not, since a loss may be a static argument."""
        return type(self) is type(other) and vars(self) == vars(other)

    def __hash__(self) -> int:
        return hash(type(self))

    def value(self, r: jax.Array) -> jax.Array:
        """Φ(r), entry by entry."""
        raise NotImplementedError

    def weight(self, r: jax.Array) -> jax.Array:
        """Φ′(r) / r for r > 0 (eq. 4)."""
        return jax.grad(lambda r: self.value(r).sum())(r) / r

    def prox(self, b: jax.Array, lam: jax.Array) -> jax.Array:
        """The a in [0, b] that minimises λΦ(a) + ½(a − b)², by reweighting (Algorithm 1).

        A large λ can make a local minimum near each end, so it starts from both and keeps the better.
        """
        floor = jnp.finfo(b.dtype).eps ** 2
        ends = jnp.stack([jnp.zeros_like(b), b])
        a = lax.fori_loop(0, 100, lambda _, a: b / (1 + lam * self.weight(jnp.maximum(a, floor))), ends)
        cost = lam * self.value(a) + (a - b) ** 2 / 2
        return self._or_zero(jnp.where(cost[0] < cost[1], a[0], a[1]), b, lam)

    def _or_zero(self, a: jax.Array, b: jax.Array, lam: jax.Array) -> jax.Array:
        """A concave loss has a second local minimum at zero: keeps the better of the two."""
        rise = lam * (self.value(a) - self.value(jnp.zeros_like(a)))
        return jnp.where(rise < a * (b - a / 2), a, 0)


class L2(Loss):
    """r² / 2 (eq. 15)."""

    def value(self, r: jax.Array) -> jax.Array:
        return r**2 / 2

    def prox(self, b: jax.Array, lam: jax.Array) -> jax.Array:
        return b / (1 + lam)


class L21(Loss):
    """r, whose sum over the samples is the ℓ2,1 norm (eq. 16)."""

    def value(self, r: jax.Array) -> jax.Array:
        return r

    def prox(self, b: jax.Array, lam: jax.Array) -> jax.Array:
        return jnp.maximum(b - lam, 0)


@dataclasses.dataclass(frozen=True)
class Hx(Loss):
    """c · log(1 + r / c) (eq. 14)."""

    c: Scalar = 1.0
    """The residual at which a sample's influence has halved."""

    def value(self, r: jax.Array) -> jax.Array:
        return self.c * jnp.log1p(r / self.c)

    def prox(self, b: jax.Array, lam: jax.Array) -> jax.Array:
        """The larger root of eq. 43 where it beats zero. Theorem 1's test, λ < b, holds only for λ ≤ c."""
        a = (b - self.c + root((b + self.c) ** 2 - 4 * lam * self.c)) / 2
        return self._or_zero(jnp.maximum(a, 0), b, lam)


def sample_weights(loss: Loss, r: jax.Array, counts: rows.Counts = None) -> jax.Array:
    """The weights of eqs. 13 and 26, floored so that a perfectly fitted sample does not take them all.

    The floor is a thousandth of the residuals' geometric mean, which an outlier barely moves. With
    `counts`, a residual stands for that many samples, and the weight is that of one of them.
    """
    least = jnp.finfo(r.dtype).eps * rows.mask(r, counts).max() + jnp.finfo(r.dtype).tiny ** 0.25
    typical = jnp.exp(rows.mean(jnp.log(r + least), counts))
    return loss.weight(jnp.maximum(r, 1e-3 * typical))
