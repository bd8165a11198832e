"""Samples of rows that involve no chance. The rows come in the order of their fingerprints."""

import numpy as np

from rbsmf_jax.recipe.matrix import Matrix, map_cells, map_rows


def fingerprints(x: Matrix) -> np.ndarray:
    """A 64-bit hash of each row's values: equal rows agree, and others differ but for a 1 in 10¹² chance."""
    salt = np.random.PCG64(0).random_raw(x.shape[1]) | np.uint64(1)

    def bits(cells: np.ndarray) -> np.ndarray:
        words = np.add(cells, 0.0, dtype=float).view(np.uint64)  # −0 becomes 0
        words ^= words >> np.uint64(32)
        words ^= words >> np.uint64(20)  # a product loses high bits, and round numbers have no others
        return words

    if isinstance(x, np.ndarray):
        return map_rows(lambda rows: np.einsum("ij,j->i", bits(rows), salt), x)
    return map_cells(bits, x) @ salt


def spaced(count: int, most: int) -> np.ndarray:
    """At most `most` evenly spaced indices below `count`."""
    size = min(most, count)
    return np.arange(size) * count // size


def draw(counts: np.ndarray, most: int) -> np.ndarray:
    """At most `most` evenly spaced samples, as indices of rows. Row i stands for `counts[i]` samples."""
    ends = np.cumsum(counts)
    return np.searchsorted(ends, spaced(int(ends[-1]), most), "right")


def representatives(counts: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    """At most `most` different rows, and how many samples each stands for."""
    if len(counts) <= most:
        return np.arange(len(counts)), counts
    return np.unique(draw(counts, most), return_counts=True)
