"""Sizes rounded up, and arrays padded to them."""

from typing import Any

import numpy as np


def rounded_up(size: int, steps: int = 1) -> int:
    """The next of `steps` sizes between one power of two and the next, so that compiled code is shared.

    >>> rounded_up(300), rounded_up(300, steps=8)
    (512, 320)
    """
    step = max(2 ** int(size - 1).bit_length() // (2 * steps), 1)
    return -(-size // step) * step


def pad(a: np.ndarray, *shape: int) -> Any:
    """`a` with zeros after its entries, up to `shape`."""
    return np.pad(a, [(0, size - own) for size, own in zip(shape, a.shape, strict=True)])
