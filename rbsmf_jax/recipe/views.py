"""Views: the coordinates in which candidates look for groups. Each weighs the columns in its own way."""

import dataclasses

import numpy as np

from rbsmf_jax.recipe import columns, matrix, scale
from rbsmf_jax.recipe.axes import principal_axes
from rbsmf_jax.recipe.constants import RECIPE
from rbsmf_jax.recipe.matrix import Matrix
from rbsmf_jax.recipe.scale import Scaler
from rbsmf_jax.support.threads import once


@dataclasses.dataclass(frozen=True)
class View:
    """scaler(x) · axes + offset, and then perhaps rows of unit length."""

    scaler: Scaler
    axes: np.ndarray
    offset: np.ndarray
    unit_rows: bool = False

    def __call__(self, x: Matrix) -> np.ndarray:
        def of_rows(rows: Matrix) -> np.ndarray:
            points = self.scaler(rows) @ self.axes + self.offset
            return unit_rows(points) if self.unit_rows else points

        return matrix.map_rows(of_rows, x)

    def reweighted(self, weights: np.ndarray) -> "View":
        """The leading axes, each times its weight, and rows of unit length."""
        weights, count = weights.astype(np.float32), len(weights)
        return View(self.scaler, self.axes[:, :count] * weights, self.offset[:count] * weights, True)


def unit_rows(points: np.ndarray) -> np.ndarray:
    """Rows of length 1, unless they are zero."""
    lengths = np.sqrt(np.einsum("ij,ij->i", points, points, dtype=float))
    return points / np.where(lengths > 0, lengths, 1).astype(points.dtype)[:, None]


@dataclasses.dataclass(frozen=True)
class Viewer:
    """Fits each view, on first use, to rows with no missing cell."""

    x: Matrix
    sources: np.ndarray
    """For each column, the user's column that it encodes."""
    k: int
    kind: str
    each_column: bool
    """Whether columns may be rescaled. If not, every view but the whitened one is the raw one."""
    gaps: np.ndarray | None = None
    """Which cells of a dense `x` were missing."""

    def __getitem__(self, name: str) -> View:
        return getattr(self, self.resolve(name))

    def resolve(self, name: str) -> str:
        """The view that stands in for this one."""
        return name if self.each_column or name == "whitened" else "raw"

    @property
    @once
    def raw(self) -> View:
        """The columns in their own proportions."""
        return self._principal(scale.to_unit_range(self.x, each_column=False))[0]

    @property
    @once
    def ranged(self) -> View:
        """Each column in its own range, as in the paper."""
        return self._principal(scale.to_unit_range(self.x, each_column=True))[0]

    @property
    @once
    def whitened(self) -> View:
        """Columns in their ranges, a constant appended, unit rows, and the strongest axes levelled.

        Those axes are often brightness or length rather than group.
        """
        scaler = base_scaler(self.x, self.kind, self.each_column)
        lifted = matrix.lifted_unit_rows(scaler(self.x), RECIPE.lift)
        values, axes = principal_axes(lifted, np.zeros(lifted.shape[1]), self._count)
        view = View(scaler, axes[:-1], np.float32(RECIPE.lift) * axes[-1])
        return view.reweighted(_levelling(values, self.k) if self.each_column else np.ones(len(values)))

    @property
    @once
    def unskewed(self) -> View:
        """z-scores of logged columns, in which a discrete column counts less."""
        return self._standardised(self._unskewing, np.ones(self.x.shape[1]))

    @property
    @once
    def weighted(self) -> View:
        """The unskewed view, in which a column that depends on no other hardly counts."""
        return self._standardised(self._unskewing, self._dependence_weights)

    @property
    @once
    def linear(self) -> View:
        """The weighted view with no logarithms."""
        return self._standardised(scale.to_unit_range(self.x, each_column=True), self._dependence_weights)

    @property
    @once
    def profile(self) -> View:
        """The angle between rows of one depth; word counts are rooted, and rare words weigh more."""
        view, values = self._profiles
        return view.reweighted(np.ones(len(values[: self._count])))

    @property
    @once
    def detailed(self) -> View:
        """The profiles with all their axes, of which diffuse data has more."""
        view, values = self._profiles
        return view.reweighted(np.ones(len(values)))

    @property
    @once
    def levelled(self) -> View:
        """The profiles with their k strongest axes levelled."""
        view, values = self._profiles
        return view.reweighted(_levelling(values[: self._count], self.k))

    @property
    @once
    def leading(self) -> View:
        """The k + 2 strongest axes of the profiles."""
        view, values = self._profiles
        return view.reweighted(np.ones(len(values[: self.k + 2])))

    @property
    @once
    def logged(self) -> View:
        """z-scores of logs, with each axis over the root of its singular value."""
        scaler = (
            scale.to_unit_range(self.x, each_column=False)
            if self._signed
            else scale.to_shares(self.x, scale.LOG)
        )
        view, values = self._principal(scaler, standardise=True)
        return view.reweighted(values**-0.5)

    @property
    @once
    def tie_noise(self) -> np.ndarray:
        """For each column, the share of a Gaussian's variance that its ties hide; 0 unless it is discrete."""
        shares = np.zeros(self.x.shape[1])
        if self.is_narrow:
            discrete = columns.is_discrete(self.as_observed)
            shares[discrete] = columns.tied_variance(self.as_observed[:, discrete])
        return shares.clip(0, 1 - 1e-3)

    @property
    @once
    def as_observed(self) -> Matrix:
        """`x` for judging what its columns are like. A filled cell would be a new value, and a dependence."""
        return self.x if self.gaps is None else columns.redrawn(self.x, self.gaps, self.sources)

    @property
    @once
    def profile_scaler(self) -> Scaler:
        return scale.to_roots(self.x) if self.kind == "words" else scale.to_shares(self.x)

    @property
    def is_narrow(self) -> bool:
        return self.kind in ("low", "table")

    @property
    def _count(self) -> int:
        count = self.k + RECIPE.spare_axes
        return min(count if self.is_narrow else round(RECIPE.wide_axes * count), RECIPE.most_axes)

    @property
    @once
    def _signed(self) -> bool:
        return bool(matrix.stored(self.x).min(initial=0) < 0)

    @property
    @once
    def _unskewing(self) -> Scaler:
        return columns.unskewing(self.as_observed)

    @property
    @once
    def _dependence_weights(self) -> np.ndarray:
        return np.sqrt(RECIPE.independent_weight + columns.dependence(self.as_observed, self.sources))

    @property
    @once
    def _profiles(self) -> tuple[View, np.ndarray]:
        least = RECIPE.detailed_axes if self.kind == "diffuse" else 0
        return self._principal(self.profile_scaler, least_axes=least)

    def _standardised(self, scaler: Scaler, weights: np.ndarray) -> View:
        spreads = weights * columns.spreads(self.as_observed) * np.sqrt(1 - self.tie_noise)
        return self._principal(scaler, spreads, standardise=True)[0]

    def _principal(
        self,
        scaler: Scaler,
        weights: np.ndarray | float = 1.0,
        standardise: bool = False,
        least_axes: int = 0,
    ) -> tuple[View, np.ndarray]:
        """The principal axes of the scaled and weighted columns, and their singular values."""
        scaled = scaler(self.x)
        mean = matrix.column_means(scaled)
        offset = -mean
        if isinstance(scaled, np.ndarray):
            scaled -= mean.astype(np.float32)
            offset = np.zeros_like(mean)
        if standardise:
            variance = matrix.column_means(matrix.map_cells(np.square, scaled)) - offset**2
            weights = weights / np.sqrt(np.where(variance > 1e-12 * mean**2, variance, np.inf))
        weights = np.broadcast_to(weights, mean.shape).astype(np.float32)
        if (weights != 1).any():
            scaled = matrix.scale_columns(scaled, weights)
        values, axes = principal_axes(scaled, offset * weights, max(self._count, least_axes))
        axes = weights[:, None] * axes
        return View(scaler, axes, (-mean @ axes).astype(np.float32)), values


def base_scaler(x: Matrix, kind: str, each_column: bool) -> Scaler:
    """The scale of the whitened view, of filled gaps and of outlier scores."""
    if kind == "table" and each_column:  # yes/no columns must not drown the numbers
        scaler, two_valued = scale.to_unit_range(x, each_column), columns.two_valued(x)
        damping = np.where(two_valued & ~two_valued.all(), RECIPE.two_valued_range, 1)
        return dataclasses.replace(scaler, gain=scaler.gain * damping)
    if kind != "words" or not each_column or not matrix.stored(x).any():
        return scale.to_unit_range(x, each_column)
    used, rarity = np.asarray((x != 0).sum(axis=0)), scale.rarity(x)
    typical = matrix.column_means(x) * x.shape[0] / used.clip(1)
    gain = (rarity / np.average(rarity, weights=used)) ** 2 / np.where(typical > 0, typical, np.inf)
    return Scaler(np.zeros(len(gain)), gain, np.full(len(gain), 0.5, np.float32))


def _levelling(values: np.ndarray, count: int) -> np.ndarray:
    """Weights under which the `count` strongest axes are about equally strong."""
    rank = int(np.sum(values > 1e-3 * values[min(1, len(values) - 1)]))
    return 1 / np.hypot(values, values[max(min(count, rank), 1) - 1])
