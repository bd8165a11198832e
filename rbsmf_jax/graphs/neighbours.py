"""k-nearest-neighbour graphs, all traceable."""

from typing import Any, Literal

import jax
import jax.numpy as jnp
from jax import lax
from jax.typing import ArrayLike

from rbsmf_jax.graphs.layouts import Dense, Edges, Graph, check_dense_fits, cycle
from rbsmf_jax.numerics import rows
from rbsmf_jax.numerics.linalg import squared_distances

Weighting = Literal["binary", "heat", "adaptive"]


def search(x: jax.Array, count: int, present: jax.Array) -> tuple[jax.Array, jax.Array]:
    """The indices and squared distances of each row's `count` nearest others, nearest first.

    Where the present rows run out, a row gets itself, at twice its furthest neighbour's squared distance.
    """
    n = len(x)
    fixed = lax.stop_gradient(x)
    centred = fixed - jnp.nanmedian(rows.mask(fixed, present, jnp.nan), axis=0)

    def around(i: jax.Array) -> tuple[jax.Array, jax.Array]:
        others = present[i] & present & (jnp.arange(n) != i)
        rough = squared_distances(centred[i][None], centred)[0]
        indices = lax.top_k(-jnp.where(others, rough, jnp.inf), count)[1]
        found = others[indices]
        indices = jnp.where(found, indices, i)
        distances = jnp.sum((x[indices] - x[i]) ** 2, axis=1)
        return indices, jnp.where(found, distances, 2 * distances.max())

    return lax.map(around, jnp.arange(n, dtype=jnp.int32), batch_size=min(n, max(2**24 // n, 1)))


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


def _edges(indices: jax.Array, weights: jax.Array, average: bool, present: jax.Array) -> Edges:
    n, own = len(indices), jnp.arange(len(indices), dtype=jnp.int32)
    far = jnp.column_stack([indices, cycle(present)]).ravel()  # the cycle's edges have no weight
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
    present: ArrayLike | None = None,
) -> Graph:
    """The symmetric graph that joins each row of `x` to its nearest others: 5, or all where there are fewer.

    Binary and heat weights take the larger of w_ij and w_ji, and adaptive ones their mean. Rows that are not
    `present` pad, and get no edges.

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
    present = jnp.ones(n, bool) if present is None else jnp.asarray(present, bool)
    indices, distances = search(x, count + 1, present)
    indices = indices[:, :count]
    weights = jnp.where(indices == jnp.arange(n)[:, None], 0, neighbour_weights(distances, weighting))
    average = weighting == "adaptive"
    return (
        _dense(indices, weights, average) if layout == "dense" else _edges(indices, weights, average, present)
    )
