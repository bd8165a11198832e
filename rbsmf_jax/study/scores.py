"""Clusterings against true classes, for host code: `rbsmf_jax.metrics` in one compiled call."""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np

from rbsmf_jax import metrics

SCORES = ("acc", "nmi", "purity")


@jax.jit(static_argnums=2)
def _score_all(classes: jax.Array, partitions: jax.Array, size: tuple[int, int]) -> jax.Array:
    def score_one(clusters: jax.Array) -> jax.Array:
        measures = (metrics.accuracy, metrics.nmi, metrics.purity)
        return jnp.array([measure(classes, clusters, size) for measure in measures])

    return jax.lax.map(score_one, partitions)


def score_partitions(
    truth: np.ndarray, partitions: Sequence[np.ndarray] | np.ndarray
) -> dict[str, np.ndarray]:
    """Each of `SCORES`, with an entry for each partition. Classes may be text, and there may be thousands.

    >>> score_partitions(np.array(["a", "a", "b", "b"]), [np.array([1, 1, 1, 0])])["acc"].tolist()
    [0.75]
    """
    names, classes = np.unique(truth, return_inverse=True)
    clusters = np.unique(partitions)
    table = _score_all(classes, np.searchsorted(clusters, partitions), (len(names), len(clusters)))
    return dict(zip(SCORES, np.asarray(table, float).round(6).T, strict=True))
