"""Giving new samples the columns of a saved model."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse


def select_columns(x: Any, positions: Sequence[int]) -> tuple[Any, str]:
    """These columns of a dense or CSR matrix, and the word for what fills an absent one, which is at −1.

    A sparse matrix leaves out what it did not count, so there it is zero. Otherwise it is missing.
    """
    absent = np.less(positions, 0)
    if sparse.issparse(x):
        padded = sparse.csr_array((x.data, x.indices, x.indptr), (x.shape[0], x.shape[1] + 1))
        return padded[:, positions], "zero"
    return np.where(absent, np.float32("nan"), x[:, positions]) if absent.any() else x[
        :, positions
    ], "missing"
