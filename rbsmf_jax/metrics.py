"""The paper's scores of a clustering against true classes (eqs. 57–59), all traceable.

Labels are any integers. Under `jit` they must run from 0 to below `size`, which must then be given.
A label outside that range makes the score NaN, since nothing can raise there.
"""

from collections.abc import Callable
from typing import Literal

import chex
import jax
import jax.numpy as jnp
import optax
from jax.scipy.special import entr
from jax.typing import ArrayLike

Size = int | tuple[int, int] | None
"""A bound on the labels, or one on the classes and one on the clusters."""

_MEANS: dict[str, Callable[[jax.Array, jax.Array], jax.Array]] = {
    "geometric": lambda a, b: jnp.sqrt(a * b),
    "arithmetic": lambda a, b: (a + b) / 2,
    "max": jnp.maximum,
}


def contingency(truth: ArrayLike, labels: ArrayLike, size: Size = None) -> jax.Array:
    """The share of the samples in each class (row) and cluster (column)."""
    rows, columns = jnp.asarray(truth), jnp.asarray(labels)
    if rows.ndim != 1 or rows.shape != columns.shape or not rows.size:
        raise ValueError(f"give one class and one cluster per sample, not {rows.shape} and {columns.shape}")
    if size is None:
        rows, columns = (jnp.unique(values, return_inverse=True)[1] for values in (rows, columns))
        size = (int(rows.max()) + 1, int(columns.max()) + 1)
    shape = size if isinstance(size, tuple) else (size, size)
    chex.assert_type([rows, columns], jnp.integer, custom_message="with size, labels are integers from 0")
    counts = jnp.zeros(shape, int).at[rows, columns].add(1, mode="drop", wrap_negative_indices=False)
    complete = counts.sum() == len(rows)
    if not isinstance(complete, jax.core.Tracer) and not complete:
        raise ValueError(f"labels must run from 0 to below size={size}; leave size out to use any labels")
    return jnp.where(complete, counts / len(rows), jnp.nan)


def accuracy(truth: ArrayLike, labels: ArrayLike, size: Size = None) -> jax.Array:
    """ACC: the share that is right under the best one-to-one matching of clusters to classes.

    >>> float(accuracy(jnp.array([0, 0, 1, 1]), jnp.array([1, 1, 1, 0])))
    0.75
    """
    shares = contingency(truth, labels, size)
    return shares[optax.assignment.hungarian_algorithm(-jnp.nan_to_num(shares))].sum()


def nmi(
    truth: ArrayLike,
    labels: ArrayLike,
    size: Size = None,
    average: Literal["geometric", "arithmetic", "max"] = "geometric",
) -> jax.Array:
    """Mutual information over a mean of the two entropies: geometric in RBSMF's paper, max in GNMF's."""
    shares = contingency(truth, labels, size)
    margins = shares.sum(axis=1), shares.sum(axis=0)
    a, b = (jnp.where((margin > 0).sum() == 1, 0, entr(margin).sum()) for margin in margins)
    score = jnp.clip((a + b - entr(shares).sum()) / _MEANS[average](a, b), 0, 1)
    trivial = jnp.where(a + b == 0, 1.0, 0.0)
    return jnp.where(a * b == 0, trivial, score)


def purity(truth: ArrayLike, labels: ArrayLike, size: Size = None) -> jax.Array:
    """The share that belongs to its cluster's largest class."""
    return contingency(truth, labels, size).max(axis=0).sum()
