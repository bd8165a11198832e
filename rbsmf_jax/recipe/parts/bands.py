"""When a fit should keep to each column's usual range.

Many outliers together, such as patches on images or a code for "unknown", outvote the true cells of a
component, however the loss weighs each one. True extremes differ from them in that similar rows share them.
"""

from typing import Any

import numpy as np

from rbsmf_jax.models.misfits import RESOLUTION, Band
from rbsmf_jax.recipe.matrix import Matrix, dense

MEASURED_ROWS = 500

DEVIATIONS = 3
"""A column's usual range reaches this many median deviations from its median."""

NEIGHBOURS, SHARED = 3, 1 / 3
"""Cells outside the ranges are suspect if their rows' nearest rows lean the same way by less than this share
of a range's reach."""

CLEAR_GAIN, SLIGHT_GAIN, SLIGHT_CHANGE = 0.7, 0.95, 0.3
"""A fit within the ranges is kept if its typical residual is below the first share of the plain fit's; or
below the second, if the two fits differ by less than the third share of their norm."""


def measured(x: Matrix, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The rows on which a band is measured and judged, and their cells."""
    rows = rng.permutation(x.shape[0])[:MEASURED_ROWS]
    return rows, dense(x[rows])


def unlimited(columns: int) -> Band:
    """The band that no cell is outside, by which a plain fit shares the other's compiled code."""
    high: Any = np.full(columns, np.inf, np.float32)
    return Band(-high, high)


def suspected(x: np.ndarray) -> Band | None:
    """The usual ranges, if the cells outside them are suspect.

    A column in which most values are equal has no limits, since its other values are all that it says.
    """
    centres = _medians(x)
    deviations = _medians(np.abs(x - centres))
    reaches = DEVIATIONS * np.where(deviations > 0, deviations.clip(np.median(deviations)), np.inf)
    offsets = (x - centres) / reaches
    rows, columns = np.nonzero(np.abs(offsets) > 1)
    if not len(rows) or len(x) <= NEIGHBOURS:
        return None
    theirs = np.nan_to_num(offsets[_nearest_rows(offsets)[rows], columns[:, None]])
    leaning = np.median(theirs, axis=1) * np.sign(offsets[rows, columns])
    return Band(centres - reaches, centres + reaches) if leaning.clip(-1, 1).mean() < SHARED else None


def _medians(x: np.ndarray) -> np.ndarray:
    """Of each column's observed cells, or 0. `nanmedian` is several times slower."""
    middle = np.count_nonzero(~np.isnan(x), axis=0, keepdims=True) // 2
    return np.nan_to_num(np.take_along_axis(np.sort(x, axis=0), middle, axis=0)[0])


def _nearest_rows(offsets: np.ndarray) -> np.ndarray:
    """By the mean squared difference of the cells that are inside in both rows, and of one more of 1."""
    inside = np.abs(offsets) <= 1
    values, counted = np.where(inside, offsets, 0), inside.astype(offsets.dtype)
    squares = values**2 @ counted.T
    distances = (squares + squares.T - 2 * values @ values.T + 1) / (counted @ counted.T + 1)
    np.fill_diagonal(distances, np.inf)
    return np.argpartition(distances, NEIGHBOURS, axis=1)[:, :NEIGHBOURS]


def within(band: Band | None, x: Matrix) -> Matrix:
    """`x` with the cells outside the band missing."""
    return x if band is None else np.where((x < band.low) | (x > band.high), np.nan, x)


def is_better(x: np.ndarray, banded: np.ndarray, plain: np.ndarray) -> bool:
    """Whether the fit of `x` within the band is to be kept, rather than the plain one."""
    typical, typical_plain = (np.nanmedian(np.abs(x - own) + RESOLUTION * x) for own in (banded, plain))
    is_slight = np.linalg.norm(banded - plain) < SLIGHT_CHANGE * np.linalg.norm(banded)
    return typical < (SLIGHT_GAIN if is_slight else CLEAR_GAIN) * typical_plain
