"""Column scaling that frees the result from units, and the gross outliers that must not set the scale."""

import dataclasses
from typing import Self

import numpy as np
from scipy import sparse
from sklearn.neighbors import NearestNeighbors

from rbsmf_jax.recipe.matrix import Matrix, by_blocks, distances, means, scattered, stored, take, with_values

LARGEST = 1e12
"""Scaled cells are clipped here, so that their squares fit in float32."""
WORD_POWER = 0.75
TWO_VALUED_RANGE = 0.3
"""Beside graded columns, a yes/no column gets about their spread. At full range it would split any data."""


def _limits(x: Matrix) -> tuple[np.ndarray, np.ndarray]:
    """Each column's lowest and highest value; if sparse, 0 and the largest magnitude, so that zeros stay."""
    if isinstance(x, np.ndarray):
        return np.nan_to_num(np.fmin.reduce(x)).astype(float), np.nan_to_num(np.fmax.reduce(x)).astype(float)
    high = np.zeros(x.shape[1], x.dtype)
    np.maximum.at(high, x.indices, np.abs(np.nan_to_num(x.data)))
    return np.zeros(len(high)), high.astype(float)


def _tame_limits(x: Matrix) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """`_limits` without the cells that lie far beyond all the others in their column; and the medians."""
    if not isinstance(x, np.ndarray):
        sizes = np.abs(np.nan_to_num(x.data))
        logs = np.bincount(x.indices, np.log(np.where(sizes > 0, sizes, 1)), x.shape[1])
        typical = np.exp(logs / np.bincount(x.indices, sizes > 0, x.shape[1]).clip(1))
        low, high = _limits(with_values(x, np.where(sizes < 100 * typical[x.indices], sizes, 0)))
        return low, high, low
    low, high = _limits(x)
    ordered = np.sort(x[scattered(len(x), 2000)], axis=0)
    last, every = np.sum(ordered == ordered, axis=0) - 1, np.arange(x.shape[1])
    trim = np.ceil(0.02 * last).astype(int)
    bottom, median, top = (ordered[rank, every] for rank in (trim, last // 2, last - trim))
    floor, ceiling = bottom - 10 * (top - bottom), top + 10 * (top - bottom)
    suspect = np.flatnonzero((top > bottom) & ((low < floor) | (high > ceiling)))
    cells = x.take(suspect, axis=1)
    below, above = cells < floor[suspect], cells > ceiling[suspect]
    tame = np.where(below | above, np.nan, cells)
    least, most = np.fmin.reduce(tame), np.fmax.reduce(tame)
    gaps = np.where(above, cells, np.inf).min(0) - most, least - np.where(below, cells, -np.inf).max(0)
    wild = np.minimum(*gaps) > 5 * (most - least)  # a gap, not a long tail
    low[suspect[wild]], high[suspect[wild]] = least[wild], most[wild]
    return low, high, np.nan_to_num(median)


@dataclasses.dataclass(frozen=True)
class Scaler:
    """((x − low) · gain) ^ power, in float32: each column's range becomes [0, 1]."""

    low: np.ndarray
    gain: np.ndarray
    power: np.ndarray
    """Between ½ and 1: a column crowded at its low end, such as a count, is spread towards a mean of ¼."""

    @classmethod
    def linear(cls, low: np.ndarray, high: np.ndarray, each_column: bool) -> Self:
        span = np.where(high - low > 1e-13 * np.abs(high), high - low, 0)  # less is rounding, not variation
        span = span if each_column else np.where(span > 0, span.max(), 0)
        return cls(low, (span > 0) / np.where(span > 0, span, 1), np.ones(len(low), np.float32))

    @classmethod
    def fit(cls, x: Matrix, each_column: bool) -> Self:
        """Unless `each_column`, all columns share one gain and keep their proportions."""
        scaler, rows = cls.linear(*_limits(x), each_column), scattered(x.shape[0], 5000)
        if not each_column:
            return scaler
        sample = scaler(x[rows])
        one, m = np.zeros(sample.shape[0], int), x.shape[1]
        sizes = abs(sample)
        if m > 100 and (sizes > 0).sum() < 0.1 * (len(one) * m - np.isnan(stored(sample)).sum()):
            return scaler._for_words(sparse.csr_array(scaler(x)))
        mean, square = (np.nan_to_num(means(a, one, 1, one == 0)[0]) for a in (sizes, sizes * sizes))
        graded = mean - square > 1e-5 * mean  # it has values between 0 and 1
        power = np.where(graded, np.log(0.25) / np.log(mean.clip(1e-3, 0.25)), 1).clip(0.5)
        gain = scaler.gain * np.where(graded | ~graded.any(), 1, TWO_VALUED_RANGE)
        return cls(scaler.low, gain, power.astype(np.float32))

    def _for_words(self, scaled: sparse.csr_array) -> Self:
        """tf-idf without units, for wide data that is 90% zeros: a cell over its column's mean non-zero."""
        (n, m), sizes = scaled.shape, np.abs(np.nan_to_num(scaled.data))
        counts = np.bincount(scaled.indices, sizes > 0, m)
        typical = np.bincount(scaled.indices, sizes, m) / counts.clip(1)
        rarity = 1 + np.log((1 + n) / (1 + counts))
        rarity /= np.average(rarity, weights=counts + 1e-9)
        gain = self.gain * rarity ** (1 / WORD_POWER) / np.where(typical > 0, typical, 1)
        return dataclasses.replace(self, gain=gain, power=np.full(m, WORD_POWER, np.float32))

    def __call__(self, x: Matrix) -> Matrix:
        if not isinstance(x, np.ndarray) and self.low.any():  # fitted on dense data, whose zeros moved
            x = x.toarray()
        if not isinstance(x, np.ndarray):
            return with_values(x, self._bend(x.data * self.gain[x.indices], self.power[x.indices]))
        scaled = np.empty(x.shape, np.float32)

        def fill(rows: slice) -> None:
            shifted = x[rows] - self.low
            scaled[rows] = self._bend(np.multiply(shifted, self.gain, out=shifted), self.power)

        by_blocks(fill, x)
        return scaled

    @staticmethod
    @np.errstate(over="ignore")
    def _bend(values: np.ndarray, power: np.ndarray) -> np.ndarray:
        values = values.astype(np.float32)
        values.clip(-LARGEST, LARGEST, out=values)
        values += 0  # −0 becomes 0, so that equal rows have equal bits
        if (power == 1).all():
            return values
        return values * (np.abs(values) + np.float32(1e-12)) ** (power - 1)


def inliers(x: Matrix, each_column: bool) -> np.ndarray:
    """A mask of the rows that are not gross outliers.

    An outlier is three times as far from the centre as three quarters of the rows are, and alone out there:
    its fourth neighbour is about as far as in a uniform background. So a small, distant cluster stays.
    """
    (low, high, median), (n, m) = _tame_limits(x), x.shape
    scaler = Scaler.linear(low, high, each_column)
    scaled, centre = scaler(x), scaler(median[None])
    radii = np.nan_to_num(distances(scaled, centre, np.zeros(n, int)))
    bulk = np.quantile(radii[radii > 0], 0.75, method="lower") if radii.any() else 0
    far = radii > 3 * bulk
    if far.sum() > 4:
        rows = take(scaled, far)
        if isinstance(rows, np.ndarray):
            rows = np.where(np.isnan(rows), centre, rows)
        else:
            rows = with_values(rows, np.nan_to_num(rows.data))
        others = rows[scattered(rows.shape[0], 2000)]
        fourth = NearestNeighbors(n_neighbors=5).fit(others).kneighbors(rows)[0][:, -1]
        background = radii[far] * (4 / others.shape[0]) ** (1 / m)
        far[far] = fourth > np.maximum(0.75 * bulk, background / 2)
    return ~far
