"""Steps that lower a convex function of a non-negative factor, row by row.

Both are over-relaxed: they go `relaxation` times as far as the minimum, which still descends below 2.
Alternating between two factors then takes several times fewer steps (Young's successive over-relaxation).
"""

import jax
import jax.numpy as jnp
from jax import lax

from rbsmf_jax.numerics.linalg import matmul, root
from rbsmf_jax.pytree import record

LEAST_ENTRY = 1e-12
"""A multiplicative step leaves a positive entry at least this large, so that it can grow again."""


@record
class Penalty:
    """slope·D + ½ curvature·D², entry by entry, for a move D of the factor."""

    slope: jax.Array
    curvature: jax.Array


def quotient(a: jax.Array, b: jax.Array) -> jax.Array:
    """a / b for b ≥ 0, and a itself where b is 0."""
    return a / jnp.where(b > 0, b, 1)


@record
class Quadratic:
    """½ a·gram·a − target·a for each row a: least squares, given the other factor."""

    target: jax.Array
    gram: jax.Array

    def lower(
        self, old: jax.Array, penalty: Penalty, relaxation: jax.Array, rounds: int
    ) -> tuple[jax.Array, jax.Array]:
        """The new factor and each row's decrease, by projected gradients with Nesterov's momentum.

        Each entry's step is Gershgorin's bound for the Gram matrix scaled to a unit diagonal.
        """
        gradient = matmul(old, self.gram) - self.target + penalty.slope
        lengths = root(jnp.diag(self.gram))
        bound = lengths * quotient(self.gram, lengths).sum(axis=1)
        bound = jnp.where(bound > 0, bound, 1)
        steps = 1 / (bound + penalty.curvature)
        mixing = jnp.diag(bound) - self.gram
        offset = matmul(old, self.gram) + penalty.curvature * old - relaxation * gradient

        def one_round(carry: tuple[jax.Array, jax.Array], momentum: jax.Array) -> tuple[tuple, None]:
            last, ahead = carry
            new = jnp.maximum(steps * (matmul(ahead, mixing) + offset), 0)
            return (new, new + momentum * (new - last)), None

        counts = jnp.arange(1, rounds + 1, dtype=old.dtype)
        move = lax.scan(one_round, (old, old), counts / (counts + 3))[0][0] - old
        fall = -jnp.sum(gradient * move, axis=1)
        bend = jnp.sum(move * (matmul(move, self.gram) + penalty.curvature * move), axis=1)
        share = jnp.clip(quotient(2 * fall, bend), 0, 1)  # rounds that end early may have gone too far
        return old + share[:, None] * move, share * (fall - share * bend / 2)


@record
class Logarithmic:
    """cost·a − gain·old·log(a), entry by entry: Lee and Seung's bound on the Kullback–Leibler divergence."""

    gain: jax.Array
    cost: jax.Array

    def lower(
        self, old: jax.Array, penalty: Penalty, relaxation: jax.Array, rounds: int
    ) -> tuple[jax.Array, jax.Array]:
        """The new factor, and each row's decrease to first order. The minimum needs no rounds.

        A rise is over-relaxed by adding and a fall by a power: each is the way that cannot overshoot.
        """
        bend = penalty.curvature * old
        slope = self.cost + penalty.slope - bend
        spread = root(slope**2 + 4 * bend * self.gain)
        best = jnp.where(
            slope > 0, quotient(2 * self.gain, spread + slope), quotient(spread - slope, 2 * bend)
        )
        factor = jnp.where(
            best > 1, 1 + relaxation * (best - 1), jnp.maximum(best, LEAST_ENTRY) ** relaxation
        )
        new = jnp.where(old > 0, jnp.maximum(old * factor, LEAST_ENTRY), 0)
        return new, jnp.sum((self.cost + penalty.slope - self.gain) * (old - new), axis=1)
