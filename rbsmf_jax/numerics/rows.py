"""Statistics over rows, of which row i stands for `counts[i]` equal samples.

A count of 0 marks padding, whose finite values have no effect. With `counts=None` each row is one sample, at
no cost.
"""

import jax
import jax.numpy as jnp

from rbsmf_jax.numerics import linalg, xla

Counts = jax.Array | None


def _per_row(values: jax.Array, like: jax.Array) -> jax.Array:
    return jnp.expand_dims(values, range(1, like.ndim))


def weigh(a: jax.Array, counts: Counts) -> jax.Array:
    """Each row times its count."""
    return a if counts is None else a * _per_row(counts, a).astype(a.dtype)


def mask(a: jax.Array, counts: Counts, fill: float = 0) -> jax.Array:
    """`a` with `fill` in the rows that pad."""
    return a if counts is None else jnp.where(_per_row(counts, a) > 0, a, jnp.asarray(fill, a.dtype))


def total(a: jax.Array, counts: Counts) -> jax.Array:
    """The sum of all entries of all samples."""
    return weigh(a, counts).sum()


def mean(a: jax.Array, counts: Counts) -> jax.Array:
    """The mean sample."""
    return a.mean(axis=0) if counts is None else weigh(a, counts / counts.sum()).sum(axis=0)


def median(values: jax.Array, counts: Counts = None) -> jax.Array:
    """The median sample of a vector."""
    if counts is None:
        return xla.median(values)
    order = jnp.argsort(values)
    reached = jnp.cumsum(counts[order])
    lower = order[jnp.argmax(reached >= reached[-1] / 2)]
    upper = order[jnp.argmax(reached > reached[-1] / 2)]
    return (values[lower] + values[upper]) / 2


def polar(p: jax.Array, counts: Counts) -> jax.Array:
    """The V nearest to `p` with Vᵀ diag(counts) V = I. Its rows that pad are zero."""
    if counts is None:
        return linalg.polar(p)
    roots = linalg.root(counts.astype(p.dtype))
    return weigh(linalg.polar(weigh(p, roots)), 1 / mask(roots, counts, 1))
