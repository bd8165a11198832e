"""Dense linear algebra with finite gradients and full precision on every device."""

import jax
import jax.numpy as jnp
from jax import lax

from rbsmf_jax.numerics import xla
from rbsmf_jax.numerics.loops import repeat


def matmul(a: jax.Array, b: jax.Array) -> jax.Array:
    """`a @ b` in full precision. A GPU's default, TF32, breaks VᵀV = I and reorders near neighbours."""
    return jnp.matmul(a, b, precision=lax.Precision.HIGHEST)


def cross(a: jax.Array, b: jax.Array) -> jax.Array:
    """`a.T @ b`, quickest where `a` is the narrower."""
    return matmul(xla.transposed(a), b)


def root(squares: jax.Array) -> jax.Array:
    """The square root, with zero for the value and the gradient at or below zero."""
    zero = squares <= 0
    return jnp.where(zero, 0, jnp.sqrt(jnp.where(zero, 1, squares)))


def row_norms(x: jax.Array) -> jax.Array:
    """The Euclidean length of each row."""
    return root(jnp.sum(x * x, axis=-1))


def unit_rows(x: jax.Array) -> jax.Array:
    """Rows scaled to length one; a zero row stays zero."""
    norms = row_norms(x)[..., None]
    return x / jnp.where(norms > 0, norms, 1)


def squared_distances(a: jax.Array, b: jax.Array) -> jax.Array:
    """‖a_i − b_j‖² for all pairs. Centre the data first: the expansion loses digits far from the origin."""
    return jnp.maximum(jnp.sum(a * a, axis=1)[:, None] - 2 * matmul(a, b.T) + jnp.sum(b * b, axis=1), 0)


def _newton_schulz_gains(lowest: float, count: int) -> list[float]:
    """Chen and Chow's scalings, which carry singular values in [lowest, 1] to 1 in the fewest rounds."""
    gains = []
    for _ in range(count):
        gains.append((3 / (1 + lowest + lowest**2)) ** 0.5)
        lowest = gains[-1] * lowest * (3 - (gains[-1] * lowest) ** 2) / 2
    return gains


def polar(p: jax.Array) -> jax.Array:
    """The matrix with orthonormal columns nearest to `p`: FGᵀ, where FΣGᵀ is its SVD (eq. 47).

    Newton–Schulz rounds on the small Gram matrix replace the SVD, which is ten times slower and has no
    gradient at tied singular values. A pass handles a condition number of about 30, and passes repeat on
    their own output, so the Gram matrix's squared condition number costs no orthogonality. A column of
    zeros stays so.

    >>> polar(jnp.array([[3.0, 0.0], [0.0, 0.5], [4.0, 0.0]])).round(3).tolist()[1]
    [0.0, 1.0]
    """
    eye = jnp.eye(p.shape[1], dtype=p.dtype)
    gains = jnp.array(_newton_schulz_gains(0.03, 7), p.dtype)

    def one_round(carry: tuple[jax.Array, jax.Array], gain: jax.Array) -> tuple[tuple[jax.Array, ...], None]:
        gram, total = carry
        factor = 1.5 * gain * eye - 0.5 * gain**3 * gram
        return (matmul(matmul(factor, gram), factor.T), matmul(total, factor.T)), None

    def one_pass(carry: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
        q, gram = carry
        bound = lax.stop_gradient(1.001 * jnp.sqrt(xla.squared_norm(gram)))
        (_, total), _ = lax.scan(one_round, (gram / bound, eye * lax.rsqrt(bound)), gains)  # type: ignore[arg-type]
        q = matmul(q, total)
        return q, cross(q, q)

    def close(carry: tuple[jax.Array, jax.Array]) -> jax.Array:
        return xla.squared_norm(jnp.where(carry[1] == 0, 0, carry[1] - eye)) < 16 * jnp.finfo(p.dtype).eps

    p = p / xla.peak(p)
    q, gram = repeat(one_pass, (p, cross(p, p)), until=close, at_most=6)
    return matmul(q, 1.5 * eye - 0.5 * gram)  # a plain round squares the error that is left
