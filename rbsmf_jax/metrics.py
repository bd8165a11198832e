"""The paper's scores of a clustering against true classes (eqs. 57–59), all traceable.

Labels are any integers. Under `jit` they must run from 0 to below `size`, which must then be given.
"""

from collections.abc import Callable
from typing import Literal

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
    return jnp.zeros(shape).at[rows, columns].add(1) / len(rows)


def accuracy(truth: ArrayLike, labels: ArrayLike, size: Size = None) -> jax.Array:
    """ACC: the share that is right under the best one-to-one matching of clusters to classes.

    >>> float(accuracy(jnp.array([0, 0, 1, 1]), jnp.array([1, 1, 1, 0])))
    0.75
    """
    shares = contingency(truth, labels, size)
    return shares[optax.assignment.hungarian_algorithm(-shares)].sum()


def nmi(
    truth: ArrayLike,
    labels: ArrayLike,
    size: Size = None,
    average: Literal["geometric", "arithmetic", "max"] = "geometric",
) -> jax.Array:
    """Mutual information over a mean of the two entropies: geometric in RBSMF's paper, max in GNMF's."""
    shares = contingency(truth, labels, size)
    margins = shares.sum(axis=1), shares.sum(axis=0)
    a, b = (jnp.where(jnp.count_nonzero(margin) > 1, entr(margin).sum(), 0) for margin in margins)
    score = jnp.clip((a + b - entr(shares).sum()) / _MEANS[average](a, b), 0, 1)
    return jnp.where(a * b > 0, score, jnp.where(a + b > 0, 0.0, 1.0))


def purity(truth: ArrayLike, labels: ArrayLike, size: Size = None) -> jax.Array:
    """The share that belongs to its cluster's largest class."""
    return contingency(truth, labels, size).max(axis=0).sum()
