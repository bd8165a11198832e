"""k-nearest-neighbour graphs, all traceable."""

from typing import Any, Literal

import jax
import jax.numpy as jnp
from jax import lax
from jax.typing import ArrayLike

from rbsmf_jax.graphs.layouts import Dense, Edges, Graph, check_dense_fits
from rbsmf_jax.numerics.linalg import squared_distances

Weighting = Literal["binary", "heat", "adaptive"]


def nearest(x: jax.Array, count: int) -> tuple[jax.Array, jax.Array]:
    """The indices and squared distances of each sample's `count` nearest others, nearest first."""
    n, centred = len(x), lax.stop_gradient(x - jnp.median(x, axis=0))

    def search(i: jax.Array) -> tuple[jax.Array, jax.Array]:
        distances = squared_distances(centred[i][None], centred)[0]
        indices = lax.top_k(-jnp.where(jnp.arange(n) == i, jnp.inf, distances), count)[1]
        return indices, jnp.sum((x[indices] - x[i]) ** 2, axis=1)

    return lax.map(search, jnp.arange(n), batch_size=min(n, max(2**24 // n, 1)))


def neighbour_weights(distances: Any, weighting: Weighting) -> Any:
    """Weights for p neighbours from the squared distances to p + 1, as a JAX or a NumPy array.

    - binary: 1.
    - heat: exp(−d / t), with t the row's mean, so that no unit of distance leaves a row empty.
    - adaptive: d_(p+1) − d, scaled to sum to 1 (Nie, Wang and Huang 2014); equal where all are tied.
    """
    xp, near = distances.__array_namespace__(), distances[:, :-1]
    if weighting == "binary":
        return xp.ones_like(near)
    if weighting == "heat":
        width = near.mean(axis=1, keepdims=True)
        return xp.exp(-near / xp.where(width > 0, width, 1))
    if weighting == "adaptive":
        margins = xp.maximum(distances[:, -1:] - near, 0)
        margins = xp.where(margins.sum(axis=1, keepdims=True) > 0, margins, 1)
        return margins / margins.sum(axis=1, keepdims=True)
    raise ValueError(f"weighting must be 'binary', 'heat' or 'adaptive', not {weighting!r}")


def _dense(indices: jax.Array, weights: jax.Array, average: bool) -> Dense:
    n = len(indices)
    directed = jnp.zeros((n, n), weights.dtype).at[jnp.arange(n)[:, None], indices].set(weights)
    return Dense((directed + directed.T) / 2 if average else jnp.maximum(directed, directed.T))


def _edges(indices: jax.Array, weights: jax.Array, average: bool) -> Edges:
    n, own = len(indices), jnp.arange(len(indices), dtype=jnp.int32)
    # A cycle of weight zero through all samples guarantees that some bi-stochastic matrix fits the edges.
    far = jnp.column_stack([indices, jnp.roll(own, 1)]).ravel()
    near = jnp.repeat(own, indices.shape[1] + 1)
    values = jnp.tile(jnp.pad(weights, ((0, 0), (0, 1))).ravel(), 2)
    i, j, values = lax.sort((jnp.append(near, far), jnp.append(far, near), values), num_keys=2)
    first = ((i != jnp.roll(i, 1)) | (j != jnp.roll(j, 1))).at[0].set(True)
    pair = jnp.cumsum(first) - 1
    empty = jnp.zeros_like(values)
    merged = empty.at[pair].add(values / 2) if average else empty.at[pair].max(values)
    offsets = jnp.append(0, jnp.cumsum(jnp.bincount(i, first.astype(jnp.int32), length=n)))
    width = min(indices.shape[1] + 1, 32)
    return Edges.pack(offsets, jnp.zeros_like(j).at[pair].set(j), merged, width, n + len(j) // width)


@jax.jit(static_argnames=("neighbours", "weighting", "layout"))
def knn(
    x: ArrayLike,
    neighbours: int | None = None,
    weighting: Weighting = "binary",
    layout: Literal["dense", "edges"] = "dense",
) -> Graph:
    """The symmetric graph that joins each row of `x` to its nearest others: 5, or all where there are fewer.

    Binary and heat weights take the larger of w_ij and w_ji, and adaptive ones their mean.

    >>> knn(jnp.array([[0.0], [1.0], [3.0]]), 1).todense().tolist()
    [[0.0, 1.0, 0.0], [1.0, 0.0, 1.0], [0.0, 1.0, 0.0]]
    """
    x = jnp.asarray(x, jnp.result_type(x, float))
    n = len(x)
    count = min(5, n - 1) if neighbours is None else neighbours
    if not 1 <= count < n:
        raise ValueError(f"neighbours must be from 1 to {n - 1} for {n} samples, not {count}")
    if layout not in ("dense", "edges"):
        raise ValueError(f"layout must be 'dense' or 'edges', not {layout!r}")
    if layout == "dense":
        check_dense_fits(n)
    indices, distances = nearest(x, min(count + 1, n - 1))
    if count == n - 1:  # no further sample marks where the weights reach zero
        distances = jnp.column_stack([distances, 2 * distances[:, -1]])
    build = _dense if layout == "dense" else _edges
    return build(indices[:, :count], neighbour_weights(distances, weighting), weighting == "adaptive")
