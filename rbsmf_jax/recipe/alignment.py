"""How far each batch lies from the others, in each part of the data.

Many small patches cover the points. In patch c, batch b lies at `centre[c] + shift[b] + local[b, c]`. As in
Harmony (Korsunsky et al. 2019), soft assignments and ridge regressions alternate. But a batch's shift is the
same in all patches and comes from those that it shares, so it may lack a type or have another mix.
"""

import dataclasses
from typing import Self

import numpy as np
from scipy import special, stats

from rbsmf_jax.recipe import kmeans
from rbsmf_jax.recipe.constants import RECIPE
from rbsmf_jax.recipe.matrix import column_means

ROWS_PER_PATCH = 20
MOST_PATCHES = 100
MATCHED_ROWS = 500
"""The points of each side from which a first shift is found."""
INERTIA = 0.1
"""The weight, in points, of a batch's last shift in its next one."""
CLEARLY_BETTER = 0.8
"""The share of the misfit below which a far shift is preferred to a near one."""


@dataclasses.dataclass(frozen=True)
class Alignment:
    centres: np.ndarray
    """Patches × axes."""
    offsets: np.ndarray
    """Batches × patches × axes: each batch's shift and local part together."""
    temperature: float
    """A point's weight in a patch falls by e with this much more squared distance."""
    ridge: float = 10.0
    """A patch with this many points of a batch gets half of their local part."""
    rounds: int = 20

    @classmethod
    def fit(cls, batches: list[np.ndarray]) -> Self:
        """From each batch's points, in which NaN is missing. The local parts come in halfway."""
        shifts, pooled = _first_shifts(batches, cls.rounds)
        count = min(max(len(pooled) // ROWS_PER_PATCH, 4), MOST_PATCHES, len(pooled))
        centres = pooled[kmeans.spread_rows(pooled, np.ones(len(pooled)), count, runs=1, seed=0)[0]]
        offsets = np.repeat(shifts[:, None], count, axis=1)
        odds = np.ones((len(batches), count))
        for step in range(cls.rounds):
            expected = centres + offsets
            squares = list(map(_squares, batches, expected))
            temperature = _temperature(np.concatenate([own.min(axis=1) for own in squares]), pooled.shape[1])
            weights = [_weights(own, temperature, prior) for own, prior in zip(squares, odds, strict=True)]
            sizes, means = map(np.array, zip(*map(_patch_means, batches, weights, expected), strict=True))
            centres, shifts = _regress(sizes, means, shifts, cls.ridge)
            offsets = np.repeat(shifts[:, None], count, axis=1)
            if 2 * step >= cls.rounds:
                offsets += _local_parts(sizes, means - centres - offsets, cls.ridge)
            odds = 1 - sizes / (sizes.sum(axis=0) + 0.5)  # a patch that other batches use is preferred
        level = np.average(offsets, axis=(0, 1), weights=sizes)
        offsets = (offsets - level) * _beyond_chance(batches, sizes, offsets - level, temperature)
        filled = sizes.sum(axis=0) >= min(RECIPE.prototype_rows, sizes.sum(axis=0).max())
        return cls((centres + level)[filled], offsets[:, filled], temperature)

    def moves(self, points: np.ndarray, offsets: np.ndarray) -> np.ndarray:
        """How far each point of a batch with these offsets lies from where it belongs."""
        return _weights(_squares(points, self.centres + offsets), self.temperature) @ offsets

    def offsets_of_new(self, points: np.ndarray) -> np.ndarray:
        """The offsets of a batch that the fit never saw. The centres stay where they are."""
        shift = _best_shift(points, self.centres, self.rounds)
        expected = self.centres + shift
        sizes, means = _patch_means(points, _weights(_squares(points, expected), self.temperature), expected)
        return shift + _local_parts(sizes, means - expected, self.ridge)


def _first_shifts(batches: list[np.ndarray], rounds: int) -> tuple[np.ndarray, np.ndarray]:
    """Lays each batch on the larger ones. Returns the shifts, and all points less theirs, with no gaps."""
    shifts = np.zeros((len(batches), batches[0].shape[1]))
    laid: list[np.ndarray] = []
    for at in np.argsort([-len(points) for points in batches], kind="stable"):
        points = batches[at]
        if laid:
            shifts[at] = _best_shift(points, _thinned(np.vstack(laid)), rounds)
        laid.append(np.where(np.isnan(points), column_means(points), points) - shifts[at])
    return shifts, np.vstack(laid)


def _best_shift(points: np.ndarray, targets: np.ndarray, rounds: int) -> np.ndarray:
    """The shift that lays the points on the targets: found from none, or from equal means if that is better.

    Each round moves the points towards their nearest targets. Those far from any, as of a type that the
    targets lack, have little say.
    """
    points = _thinned(points)

    def settled(shift: np.ndarray) -> tuple[np.ndarray, float]:
        for _ in range(rounds):
            squares = _squares(points - shift, targets)
            nearest = squares.min(axis=1) + 1e-9
            matches = _weights(squares, _temperature(nearest, points.shape[1])) @ targets
            says = (nearest + np.median(nearest)) ** -2
            shift = shift + np.average(np.nan_to_num(points - shift - matches), axis=0, weights=says)
        return shift, stats.gmean(nearest + np.median(nearest))

    near, near_misfit = settled(np.zeros(points.shape[1]))
    far, far_misfit = settled(column_means(points) - targets.mean(axis=0))
    return far if far_misfit < CLEARLY_BETTER * near_misfit else near


def _thinned(points: np.ndarray) -> np.ndarray:
    return points[:: len(points) // MATCHED_ROWS + 1]


def _temperature(nearest: np.ndarray, axes: int) -> float:
    """From the squared distances to the nearest centres. A Gaussian's would be too cold on many axes."""
    return max(3 / axes, 0.15) * float(np.median(nearest)) + 1e-9


def _squares(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """The squared distances, points × centres, over the axes that each point has."""
    present, points = ~np.isnan(points), np.nan_to_num(points)
    lengths = np.vecdot(centres, centres) if present.all() else present @ centres.T**2
    return (np.vecdot(points, points)[:, None] - 2 * points @ centres.T + lengths).clip(0)


def _weights(squares: np.ndarray, temperature: float, odds: np.ndarray | float = 1.0) -> np.ndarray:
    return special.softmax(np.log(odds) - squares / temperature, axis=1)


def _patch_means(
    points: np.ndarray, weights: np.ndarray, expected: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each patch's weight of points, and their mean. A missing coordinate counts as the `expected` one."""
    sizes = weights.sum(axis=0) + 1e-9
    sums, missing = weights.T @ np.nan_to_num(points), np.isnan(points)
    if missing.any():
        sums += weights.T @ missing * expected
    return sizes, sums / sizes[:, None]


def _regress(
    sizes: np.ndarray, means: np.ndarray, shifts: np.ndarray, ridge: float
) -> tuple[np.ndarray, np.ndarray]:
    """The centres and the shifts whose sums fit the means, batches × patches × axes, by least squares.

    A batch that shares no patch keeps its shift.
    """
    says = sizes * ridge / (sizes + ridge)  # more points do not remove a patch's local part
    shares = says / says.sum(axis=0)
    middles = np.einsum("bc,bcd->cd", shares, means)
    system = np.diag(says.sum(axis=1) + INERTIA) - shares @ says.T
    shifts = np.linalg.solve(system, np.einsum("bc,bcd->bd", says, means - middles) + INERTIA * shifts)
    return middles - shares.T @ shifts, shifts


def _local_parts(sizes: np.ndarray, residuals: np.ndarray, ridge: float) -> np.ndarray:
    """The residuals, shrunk. That of one or two points would give them away in a saved model."""
    return np.where(sizes >= RECIPE.prototype_rows, sizes / (sizes + ridge), 0)[..., None] * residuals


def _beyond_chance(
    batches: list[np.ndarray], sizes: np.ndarray, offsets: np.ndarray, temperature: float
) -> np.ndarray:
    """For each axis, from 0 to 1: the share of the offsets that equal batches would not have shown."""
    variance = column_means(np.vstack([points - column_means(points) for points in batches]) ** 2)
    squares = np.einsum("bc,bcd->d", sizes, offsets**2)
    chance = variance.clip(max=temperature) * special.chdtri(max(len(batches) - 1, 1), 0.05)
    return (1 - chance / squares.clip(1e-30)).clip(0)
