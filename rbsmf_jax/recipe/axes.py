"""Principal axes of dense and sparse rows."""

import numpy as np

from rbsmf_jax.recipe.matrix import Matrix, dense

DENSE_GAIN = 3
"""A dense product is quicker than a sparse one with this many times fewer cells."""


def principal_axes(
    x: Matrix, offset: np.ndarray, count: int, passes: int = 3
) -> tuple[np.ndarray, np.ndarray]:
    """The leading singular values and right vectors of x + `offset`, which is never formed if x is sparse.

    Subspace iteration (Halko et al. 2011). Axes along which the rows do not vary are left out, but one stays.
    """
    offset = offset.astype(np.float32)
    if DENSE_GAIN * x.size > x.shape[0] * x.shape[1]:
        x = dense(x)
    if isinstance(x, np.ndarray) and offset.any():
        x, offset = x + offset, np.zeros_like(offset)
    width = min(count + 10, *x.shape)
    if width == x.shape[1] and isinstance(x, np.ndarray):
        left, right = x, np.eye(width, dtype=np.float32)
    else:
        left = np.random.default_rng(0).standard_normal((x.shape[0], width), np.float32)
        for _ in range(passes):
            left = _orthonormal(left)
            right = _orthonormal((left.T @ x).T + np.outer(offset, left.sum(axis=0)))
            left = x @ right + offset @ right
    squares, rotation = _gram_eigenvectors(left)
    count = int(np.sum(squares[:count] >= 1e-11 * squares[0]))
    axes = right @ rotation[:, :count]
    signs = np.where(axes.sum(axis=0) < 0, -1, 1)
    return np.sqrt(squares[:count]), (axes * signs).astype(np.float32)


def _gram_eigenvectors(a: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    exact = a.astype(float)
    squares, rotation = np.linalg.eigh(exact.T @ exact)
    return squares[::-1].clip(1e-14 * squares[-1] + 1e-30), rotation[:, ::-1]


def _orthonormal(a: np.ndarray) -> np.ndarray:
    squares, rotation = _gram_eigenvectors(a)
    return a @ (rotation / np.sqrt(squares)).astype(np.float32)
