"""The first factors of a fit, as scikit-learn's `init` names them."""

import numpy as np
from sklearn.utils.extmath import randomized_svd

from rbsmf_jax.recipe.matrix import Matrix

POWER_STEPS = 2
"""Of the randomised SVD, which only has to give a start."""

Pair = tuple[np.ndarray, np.ndarray]
"""W and Hᵀ."""


def first_factors(x: Matrix, rank: int, init: str, rng: np.random.Generator) -> Pair:
    """Factors for `x`, which has no missing cell. Their first k columns are also the start for rank k."""
    mean = x.sum() / (x.shape[0] * x.shape[1])
    if init == "random":
        usage, components = (np.abs(rng.standard_normal((size, rank), np.float32)) for size in x.shape)
        return usage * np.sqrt(mean / rank), components * np.sqrt(mean / rank)
    usage, components = _nndsvd(x, rank, rng)
    for factor in (usage, components):
        zeros = factor == 0
        if init == "nndsvda":
            factor[zeros] = mean
        if init == "nndsvdar":
            factor[zeros] = mean * np.abs(rng.standard_normal(zeros.sum())) / 100
    return usage, components


def _nndsvd(x: Matrix, rank: int, rng: np.random.Generator) -> Pair:
    """The positive or the negative part of each singular pair (Boutsidis and Gallopoulos 2008)."""
    left, strengths, right = randomized_svd(x, rank, n_iter=POWER_STEPS, random_state=rng.integers(2**31))
    signed = np.array([1, -1], left.dtype)[:, None, None]
    left, right = np.maximum(signed * left, 0), np.maximum(signed * right.T, 0)
    left_norms, right_norms = np.linalg.norm(left, axis=1), np.linalg.norm(right, axis=1)
    larger, pairs = np.argmax(left_norms * right_norms, axis=0), np.arange(rank)
    balance = np.sqrt(right_norms[larger, pairs].clip(1e-12) / left_norms[larger, pairs].clip(1e-12))
    roots = np.sqrt(strengths)
    return left[larger, :, pairs].T * roots * balance, right[larger, :, pairs].T * roots / balance
