"""Giving new samples the columns of a saved model."""

from collections.abc import Sequence
from typing import Any

import numpy as np

MOST_ABSENT = 0.2
"""New samples are placed if they lack less than this share of a model's columns."""


def select_columns(x: Any, positions: Sequence[int]) -> tuple[Any, str]:
    """These columns of a dense or CSR matrix, and the word for what fills an absent one, which is at −1.

    A sparse matrix leaves out what it did not count, so there it is zero. Otherwise it is missing.
    """
    absent = np.less(positions, 0)
    if not isinstance(x, np.ndarray):
        padded = type(x)((x.data, x.indices, x.indptr), (x.shape[0], x.shape[1] + 1))
        return padded[:, positions], "zero"
    return np.where(absent, np.float32("nan"), x[:, positions]) if absent.any() else x[
        :, positions
    ], "missing"
