"""The cells of a matrix that are not finite."""

from collections.abc import Callable
from typing import Any

import numpy as np

from rbsmf_jax.support.errors import InputError


def count_missing(x: Any, place: Callable[[int, int], str]) -> int:
    """Counts the NaN cells of a dense or CSR matrix, and refuses an infinite one at `place(row, column)`."""
    values = x if isinstance(x, np.ndarray) else x.data
    with np.errstate(over="ignore", invalid="ignore"):
        if values.dtype.kind != "f" or np.isfinite(values.sum()):
            return 0
    if (infinite := np.isinf(values)).any():
        at = infinite.argmax()
        if isinstance(x, np.ndarray):
            row, column = np.unravel_index(at, x.shape)
        else:
            row, column = np.searchsorted(x.indptr, at, side="right") - 1, x.indices[at]
        raise InputError(f"{place(int(row), int(column))} is infinite. Correct it, or make it missing.")
    return int(np.count_nonzero(np.isnan(values)))
