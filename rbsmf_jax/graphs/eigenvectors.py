"""The leading eigenvectors of a graph, at a cost linear in its edges."""

import jax
import jax.numpy as jnp
from jax import lax

from rbsmf_jax.graphs.layouts import Graph
from rbsmf_jax.numerics.linalg import matmul, polar

Carry = tuple[jax.Array, jax.Array, jax.Array, jax.Array]


@jax.jit
def leading_eigenvectors(graph: Graph, block: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Eigenvalues, falling, and eigenvectors of a graph whose spectrum lies in [−1, 1].

    Chebyshev-filtered subspace iteration (Zhou and Saad 2007) from the random n×b `block`. It finds repeated
    eigenvalues, as separate components give, and stops when the distance from 1 of each of the first three
    quarters has settled to 10%. Ask for more columns than you need: the last ones converge slowest.
    """
    wanted = -(-3 * block.shape[1] // 4)

    def refine(carry: Carry) -> Carry:
        values, vectors, _, products = carry
        # The filter stays within ±1 on [−1, cut] and grows to about e⁷ at 1, which float32 can orthogonalise.
        cut = jnp.clip(values[-1], 0, 1 - 1e-5)
        centre, radius = (cut - 1) / 2, (cut + 1) / 2
        degree = jnp.minimum(7.5 / jnp.arccosh((1 - centre) / radius), 500).astype(jnp.int32)

        def recur(i: jax.Array, pair: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
            last, now = pair
            return now, jnp.where(i, 2, 1) / radius * (graph.multiply(now) - centre * now) - last

        basis = polar(lax.fori_loop(0, degree, recur, (jnp.zeros_like(vectors), vectors))[1])
        gaps, rotation = jnp.linalg.eigh(matmul(basis.T, basis - graph.multiply(basis)))
        settled = jnp.all(jnp.abs(1 - gaps - values)[:wanted] < 0.1 * gaps[:wanted] + 3e-3 * gaps[-1] + 2e-6)
        return 1 - gaps, matmul(basis, rotation), settled, products + degree

    first = (jnp.full(block.shape[1], 0.5, block.dtype), block, jnp.array(False), jnp.int32(0))
    return lax.while_loop(lambda carry: ~carry[2] & (carry[3] < 5000), refine, first)[:2]
