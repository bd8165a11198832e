"""Maps of each column that free the result from units and offsets."""

import dataclasses
import functools

import numpy as np
from scipy import sparse

from rbsmf_jax.recipe.matrix import Matrix, column_means, dense, map_rows, with_values

LOG = 0.0
"""The power that stands for log(1 + x)."""


@dataclasses.dataclass(frozen=True)
class Scaler:
    """((x − low) · gain) ^ power for each column, in float32. A negative value keeps its sign."""

    low: np.ndarray
    gain: np.ndarray
    power: np.ndarray
    total: float = 0.0
    """Unless 0: each row's magnitudes are scaled to this sum before the power, so that its depth is lost."""
    largest: float = 1e12
    """Cells are clipped here before the power, so that their squares fit in float32."""
    floor: np.ndarray | None = None
    """If given, each column's cells are raised to this before the power, and the result is dense."""

    @np.errstate(over="ignore")
    def __call__(self, x: Matrix) -> Matrix:
        if self.floor is not None or isinstance(x, np.ndarray):
            return map_rows(self._dense, dense(x))
        if self.low.any():
            x = sparse.csr_array(
                x - sparse.csr_array(np.ones((x.shape[0], 1))) @ sparse.csr_array([self.low])
            )
        x = with_values(x, (x.data * self.gain[x.indices]).clip(-self.largest, self.largest))
        if self.total:
            x.data *= np.repeat(self._depth_gains(x), np.diff(x.indptr))
        return with_values(x, _bend(x.data, self.power[x.indices]))

    @np.errstate(over="ignore")
    def _dense(self, x: np.ndarray) -> np.ndarray:
        low, gain = self._single if x.dtype == np.float32 else (self.low, self.gain)
        x = x - low
        x *= gain
        x = x.astype(np.float32, copy=False)
        x.clip(-self.largest if self.floor is None else self.floor, self.largest, out=x)
        if self.total:
            x *= self._depth_gains(x)[:, None]
        return _bend(x, self.power)

    @functools.cached_property
    @np.errstate(over="ignore")
    def _single(self) -> tuple[np.ndarray, np.ndarray]:
        """`low` and `gain` in float32, which is twice as quick, unless that would change them."""
        low, gain = self.low.astype(np.float32), self.gain.astype(np.float32)
        exact = (low == self.low).all() and np.allclose(gain, self.gain, atol=0)
        return (low, gain) if exact else (self.low, self.gain)

    def _depth_gains(self, x: Matrix) -> np.ndarray:
        depths = abs(x).sum(axis=1)
        return self.total / np.where(depths > 0, depths, 1)

    def invert(self, scaled: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """The values in `columns` that a scaler with no total maps to `scaled`."""
        gain, power, sizes = self.gain[columns], self.power[columns], np.abs(scaled, dtype=float)
        logged = power == LOG
        linear = np.sign(scaled) * np.expm1(sizes, sizes ** (1 / np.where(logged, 1, power)), where=logged)
        return self.low[columns] + linear / np.where(gain > 0, gain, np.inf)


def _bend(values: np.ndarray, power: np.ndarray) -> np.ndarray:
    """NumPy's `power` and `log1p` are several times slower than its `exp` and `log`."""
    values = values.astype(np.float32, copy=False)
    if (power == 1).all():
        return values
    sizes, logged = np.abs(values), power == LOG
    if (power == 0.5).all():
        return np.sqrt(sizes) * np.sign(values)
    bent = np.log(sizes + np.where(logged, np.float32(1), np.float32(1e-30)))
    if not logged.all():
        raised = np.exp(bent * power.astype(np.float32))
        bent = np.where(logged, bent, raised) if logged.any() else raised
    return bent * np.sign(values)


def limits(x: Matrix) -> tuple[np.ndarray, np.ndarray]:
    """Each column's lowest value and its range, which is 0 if it is only rounding.

    A sparse column with zeros counts from zero, so that it stays sparse.
    """
    if isinstance(x, np.ndarray):
        low, high = np.fmin.reduce(x), np.fmax.reduce(x)
    else:
        low, high = np.zeros((2, x.shape[1]), x.dtype)
        np.fmax.at(high, x.indices, np.abs(x.data))
        full = np.bincount(x.indices, x.data != 0, x.shape[1]) == x.shape[0]
        cells = x[:, full].toarray()
        low[full], high[full] = np.fmin.reduce(cells), np.fmax.reduce(cells)
    low, high = np.nan_to_num(np.array([low, high], float))
    with np.errstate(over="ignore"):
        single = (np.float32(low) == low) & (np.float32(high) == high)
    rounding = 8 * np.where(single, np.finfo(np.float32).eps, np.finfo(float).eps) * np.abs(high)
    return low, np.where(high - low > rounding, high - low, 0)


def coarse(low: np.ndarray, span: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`limits`, widened to a grid of about a hundredth of the range, so that they are no sample's values."""
    step = 2 ** np.floor(np.log2(np.where(span > 0, span, 1) / 64))
    floor = np.where(span > 0, np.floor(low / step) * step, low)
    return floor, np.where(span > 0, np.ceil((low + span) / step) * step - floor, 0)


def linear(low: np.ndarray, unit: np.ndarray) -> Scaler:
    """(x − low) / unit. A column whose unit is 0 becomes 0."""
    return Scaler(low, 1 / np.where(unit > 0, unit, np.inf), np.ones(len(low), np.float32))


def to_unit_range(x: Matrix, each_column: bool) -> Scaler:
    """Each column gets a range of 1; or only the widest does, and the others keep their proportions."""
    low, span = coarse(*limits(x))
    return linear(low, span if each_column else np.where(span > 0, span.max(), 0))


def watchful(scaler: Scaler) -> Scaler:
    """`scaler` with a unit for the constant columns too, so that a new value in one shows."""
    varying = scaler.gain > 0
    usual = np.median(scaler.gain[varying]) if varying.any() else 1.0
    own = np.where(scaler.low == 0, usual, 1 / np.abs(scaler.low).clip(1e-300))
    return dataclasses.replace(scaler, gain=np.where(varying, scaler.gain, own))


def rarity(x: Matrix) -> np.ndarray:
    """Each column's inverse document frequency, or 0 if it is empty."""
    used = np.asarray((x != 0).sum(axis=0))
    return np.log1p(x.shape[0] / np.where(used > 0, used, np.inf))


def to_roots(x: Matrix) -> Scaler:
    """Rows of unit length: the roots of the counts, each times its column's rarity."""
    m = x.shape[1]
    return Scaler(np.zeros(m), rarity(x) ** 2 / _magnitude(x), np.full(m, 0.5, np.float32), total=1.0)


def to_shares(x: Matrix, power: float = 1.0) -> Scaler:
    """Rows of one depth, with a mean cell of 1 before the power."""
    m = x.shape[1]
    return Scaler(np.zeros(m), np.full(m, 1 / _magnitude(x)), np.full(m, power, np.float32), total=float(m))


def _magnitude(x: Matrix) -> float:
    """A power of two that brings the values into float32's range."""
    return 2.0 ** np.frexp(column_means(abs(x)).max())[1]
