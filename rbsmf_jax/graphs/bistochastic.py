"""Projections onto the bi-stochastic graphs: S ≥ 0, S = Sᵀ, S1 = 1, diag(S) = 0 (eq. 51).

Where a row has copies, these hold among all the copies: s_ii joins two of them, and padding has no edges.
"""

import dataclasses
from typing import Protocol

import jax
import jax.numpy as jnp
from jax import lax

from rbsmf_jax.graphs.layouts import Dense, Edges, Graph
from rbsmf_jax.numerics import rows, xla
from rbsmf_jax.numerics.linalg import matmul
from rbsmf_jax.numerics.loops import repeat, when
from rbsmf_jax.pytree import record


@record
class Learned:
    """A graph S with what its Laplacian and its next update need."""

    graph: Graph
    degrees: jax.Array
    """The diagonal of L = diag(degrees) − S."""
    shifts: jax.Array
    """u, the multipliers of S1 = 1, from which the next projection starts."""

    def laplacian(self, v: jax.Array) -> jax.Array:
        """LV."""
        return self.degrees[:, None] * v - self.graph.multiply(v)


class Projection(Protocol):
    """A graph update: any hashable callable that turns the target T and the last shifts into S."""

    def __call__(self, target: Graph, shifts: jax.Array) -> Learned: ...


@record
class _Ascent:
    shifts: jax.Array
    """u."""
    degrees: jax.Array
    """S1 at u."""
    met: jax.Array
    """Whether every row sum is within the tolerance."""
    move: jax.Array
    """The next change of u."""
    push: jax.Array
    """Momentum's part of that change."""
    streak: jax.Array
    """The rounds since a move last overshot."""


@dataclasses.dataclass(frozen=True)
class Nearest:
    """Von Neumann's alternation with Dykstra's correction, which finds the nearest bi-stochastic graph.

    That graph is S_ij = max(T_ij − u_i − u_j, 0) for one vector u, and the corrected alternation is gradient
    ascent on u. Each row's step is divided by its count of active entries, and a row with none drops u_i
    until it has one.

    >>> star = Dense(jnp.zeros((4, 4)).at[0, 1:].set(1).at[1:, 0].set(1))
    >>> Nearest(tol=1e-6)(star, jnp.zeros(4)).graph.row_sums().round(4).tolist()
    [1.0, 1.0, 1.0, 1.0]
    """

    rounds: int = 50
    """The most rounds."""
    tol: float = 1e-2
    """The largest error in a row sum at which the rounds stop."""
    momentum: bool = False
    """Adds Nesterov's momentum with restarts (O'Donoghue and Candès 2015), which a tight `tol` needs."""

    def __call__(self, target: Graph, shifts: jax.Array) -> Learned:
        open_pairs = jnp.where(target.off_diagonal(), target.weights, -jnp.inf)
        zeros = jnp.zeros_like(shifts)

        def slack(u: jax.Array) -> Graph:
            left, right = target.ends(u)
            return target.with_weights(open_pairs - (left + right))

        def ascend(last: _Ascent) -> _Ascent:
            u, push, streak = last.shifts + last.move, last.push, last.streak
            degrees, counts = slack(u).positive_totals()
            excess = rows.mask(degrees - 1, target.counts)
            empty = rows.mask(counts == 0, target.counts)
            move = excess / (2 * jnp.maximum(counts, 1))
            if self.momentum:
                streak = jnp.where(rows.total(excess * last.move, target.counts) > 0, streak + 1, 0)
                push = streak / (streak + 3) * (push + move)
                move += push
            unmet, any_empty = xla.any_of_each(jnp.abs(excess) >= self.tol, empty)  # NaN ends the rounds too
            move = when(any_empty, lambda move: move + jnp.where(empty, slack(u).row_maxima(), 0), move)
            return _Ascent(u, degrees, ~unmet, move, push, streak)

        first = _Ascent(shifts, zeros, jnp.array(False), zeros, zeros, jnp.zeros((), shifts.dtype))
        end = repeat(ascend, first, until=lambda now: now.met, at_most=1 + self.rounds)  # one only measures
        shrink = lax.rsqrt(jnp.where(end.met, 1, jnp.maximum(end.degrees, 1)))  # keeps L bounded regardless
        graph = target.with_weights(jnp.maximum(slack(end.shifts).weights, 0)).scaled(shrink)
        degrees = when(~end.met, lambda _: graph.row_sums(), end.degrees)
        return Learned(graph, degrees, end.shifts)


@dataclasses.dataclass(frozen=True)
class Plain:
    """The paper's alternation of eqs. 54 and 55, with its L = I − S. Dense layout only.

    It tends, slowly, to a bi-stochastic graph that is not the nearest one.
    """

    rounds: int = 50

    def __call__(self, target: Graph, shifts: jax.Array) -> Learned:
        if not isinstance(target, Dense):
            raise TypeError("the plain projection fills every pair, so it needs the dense layout")
        if target.copies is not None:
            raise ValueError("the plain projection takes no Problem.weights; use graphs.Nearest()")
        n = len(shifts)

        def alternate(_: jax.Array, t: jax.Array) -> jax.Array:
            sums = t.sum(axis=1)
            u = sums / n - (n + sums.sum()) / (2 * n * n)
            return jnp.where(target.off_diagonal(), jnp.maximum(t - (u[:, None] + u), 0), 0)

        graph = Dense(lax.fori_loop(0, self.rounds, alternate, target.weights))
        return Learned(graph, jnp.ones_like(shifts), shifts)


def missed_weight(s: Edges, shifts: jax.Array, a: jax.Array, b: jax.Array, count: int) -> jax.Array:
    """The weight, up to 1, that a sample would give to the best pair that `s` lacks; a mean over `count`.

    Off the edges the target is T = (ABᵀ + BAᵀ) / 2, and a pair would get T_ij − u_i − u_j. Where none of
    these is positive, `s` is also the nearest bi-stochastic graph in the dense layout.
    """
    passed = jnp.cumsum(rows.weigh(jnp.ones_like(shifts), s.counts))
    places = (jnp.arange(count, dtype=shifts.dtype) + 0.5) / count * passed[-1]
    probes = jnp.argmax(passed > places[:, None], axis=1)
    stored = s.joined_to(probes)
    slack = (matmul(a, b[probes].T) + matmul(b, a[probes].T)) / 2 - shifts[:, None] - shifts[probes]
    return jnp.clip(rows.mask(jnp.where(stored, 0, slack), s.counts).max(axis=0), 0, 1).mean()


@jax.jit
def polish(graph: Graph) -> Graph:
    """The nearest bi-stochastic graph, with row sums within 1e-5 of 1."""
    return Nearest(rounds=20_000, tol=5e-6, momentum=True)(graph, jnp.zeros_like(graph.row_sums())).graph
