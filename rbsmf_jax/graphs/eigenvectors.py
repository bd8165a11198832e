"""The leading eigenvectors of a graph, at a cost linear in its edges."""

import jax
import jax.numpy as jnp
from jax import lax

from rbsmf_jax.graphs.layouts import Graph
from rbsmf_jax.numerics import rows
from rbsmf_jax.numerics.linalg import matmul, polar
from rbsmf_jax.pytree import Scalar

Carry = tuple[jax.Array, jax.Array, jax.Array, jax.Array]

MOST_GROWTH = 7.5
"""The logarithm of the largest condition number that float32 can orthogonalise."""
RELAX_PASSES = 6
RELAX_MARGIN = 1.5
"""How far below 1 `relaxed` starts to damp, in units of its roughest column's distance from 1."""


def _filtered(
    graph: Graph, vectors: jax.Array, cut: jax.Array, at_most: int, growth: Scalar = MOST_GROWTH
) -> jax.Array:
    """A Chebyshev polynomial of the graph times `vectors`.

    It stays within ±1 on [−1, cut] and grows to about exp(`growth`) at 1.
    """
    cut = jnp.clip(cut, 0, 1 - 1e-5)
    centre, radius = (cut - 1) / 2, (cut + 1) / 2
    degree = jnp.minimum(growth / jnp.arccosh((1 - centre) / radius), at_most).astype(jnp.int32)

    def recur(i: jax.Array, pair: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
        last, now = pair
        return now, jnp.where(i, 2, 1) / radius * (graph.multiply(now) - centre * now) - last

    return lax.fori_loop(0, degree, recur, (jnp.zeros_like(vectors), vectors))[1]


def relaxed(graph: Graph, v: jax.Array) -> jax.Array:
    """The orthonormal columns `v`, moved towards those of any sign that are smoothest on the graph.

    These span the leading eigenvectors of D^-½ W D^-½. No eigenproblem is solved, so lanes can run together.
    """
    degrees = graph.row_sums()
    graph = graph.scaled(lax.rsqrt(jnp.where(degrees > 0, degrees, 1)))

    def one_pass(_: jax.Array, v: jax.Array) -> jax.Array:
        quotients = rows.weigh(v * graph.multiply(v), graph.counts).sum(axis=0)
        cut = 1 - RELAX_MARGIN * (1 - quotients.min())
        return rows.polar(_filtered(graph, v, cut, at_most=100), graph.counts)

    return lax.fori_loop(0, RELAX_PASSES, one_pass, v)


@jax.jit
def leading_eigenvectors(
    graph: Graph, block: jax.Array, lowest: Scalar = 0.5, growth: Scalar = MOST_GROWTH, passes: int = 20
) -> tuple[jax.Array, jax.Array]:
    """Eigenvalues, falling, and eigenvectors of a graph whose spectrum lies in [−1, 1].

    Chebyshev-filtered subspace iteration (Zhou and Saad 2007) from the random n×b `block`. It finds repeated
    eigenvalues, as separate components give, and stops when the distance from 1 of each of the first three
    quarters has settled to 10%. Ask for more columns than you need: the last ones converge slowest.

    If `block` is a good guess, give its `lowest` eigenvalue, fewer `passes`, and a smaller `growth` for each.
    """
    wanted = -(-3 * block.shape[1] // 4)

    def refine(carry: Carry) -> Carry:
        values, vectors, _, done = carry
        block = _filtered(graph, vectors, values[-1], 500, growth)
        basis = polar(block)
        gaps, rotation = jnp.linalg.eigh(matmul(basis.T, basis - graph.multiply(basis)))
        settled = jnp.all(jnp.abs(1 - gaps - values)[:wanted] < 0.1 * gaps[:wanted] + 3e-3 * gaps[-1] + 2e-6)
        return 1 - gaps, matmul(basis, rotation), settled, done + 1

    first = (jnp.full(block.shape[1], lowest, block.dtype), block, jnp.array(False), jnp.int32(0))
    return lax.while_loop(lambda carry: ~carry[2] & (carry[3] < passes), refine, first)[:2]
