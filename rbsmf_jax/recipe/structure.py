"""Whether there are groups at all.

The null shuffles each column on its own, so that it keeps its own distribution, be that skewed or discrete.
Data has structure if its columns depend on each other more than the null's do, unless it is one Gaussian
cloud; or if some direction has a valley, which shuffling would keep.
"""

import functools
from collections.abc import Callable

import numpy as np
from scipy import sparse, special, stats

from rbsmf_jax.recipe import columns, kmeans, matrix
from rbsmf_jax.recipe.axes import principal_axes
from rbsmf_jax.recipe.constants import RECIPE
from rbsmf_jax.recipe.matrix import Matrix
from rbsmf_jax.recipe.views import Viewer
from rbsmf_jax.support import threads


def has_structure(viewer: Viewer) -> bool:
    """Tests the rows that the views are fitted on."""
    rng = np.random.default_rng(0)
    if not viewer.is_narrow:
        if any(has_valley(axis, rng) for axis in viewer["raw"](viewer.as_observed).T[: RECIPE.tested_axes]):
            return True
        points = _shared_axes(viewer, rng)
        return points is not None and not is_gaussian(points, rng)
    x = viewer.as_observed
    graded, dependent = ~columns.has_few_values(x), _dependent_columns(viewer)
    if (dependent & ~graded).any():  # no Gaussian has such columns
        return True
    if any(has_valley(column, rng) for column in x.T[graded]):
        return True
    if not dependent.any():  # in a hundred rows, χ² can miss what k-means shows
        dependent = graded & (x.std(axis=0) > 0)
        points, shuffled = _thinned(stats.zscore(x[:, dependent])), functools.partial(rng.permuted, axis=0)
        if dependent.sum() < 2 or not _is_lumpier(points, shuffled, RECIPE.shuffled_false_alarms):
            return False
    return not is_gaussian(_principal(np.float32(stats.zscore(x[:, dependent])))[1], rng)


def _dependent_columns(viewer: Viewer) -> np.ndarray:
    """Whether each column of a table depends on some other."""
    squares, freedom = columns.associations(viewer.as_observed, viewer.sources)
    chances = stats.chi2.sf(squares, freedom.clip(1)).min(axis=1)
    return (chances < RECIPE.false_alarms / squares.size)[viewer.sources]


def _shared_axes(viewer: Viewer, rng: np.random.Generator) -> np.ndarray | None:
    """The principal components of wide data that are clearly stronger than the null's (Horn 1965)."""
    scaled = viewer.profile_scaler(viewer.as_observed[: RECIPE.judged_rows])
    (values, points), (chance, _) = threads.each(_principal, [scaled, _shuffled(scaled, rng)])
    count = int(np.sum(values[: len(chance)] > RECIPE.shared_margin * chance[: len(values)]))
    return points[:, :count] if count else None


def _principal(x: Matrix) -> tuple[np.ndarray, np.ndarray]:
    mean = matrix.column_means(x)
    values, axes = principal_axes(x, -mean, RECIPE.tested_axes)
    return values, x @ axes - mean @ axes


def _shuffled(x: Matrix, rng: np.random.Generator) -> Matrix:
    """Each column with its rows shifted round by another amount."""
    n = x.shape[0]
    shifts = np.asarray(rng.integers(n, size=x.shape[1]))
    if isinstance(x, np.ndarray):
        windows = np.lib.stride_tricks.sliding_window_view(np.vstack([x, x]), n, axis=0)
        return windows[shifts, np.arange(len(shifts))].T
    cells = x.tocoo()
    return sparse.csr_array((cells.data, ((cells.row + shifts[cells.col]) % n, cells.col)), x.shape)


def has_valley(values: np.ndarray, rng: np.random.Generator) -> bool:
    """Whether some window holds clearly fewer values than one on each side of it. Rounding makes none."""
    steps = np.diff(np.unique(values))
    if not len(steps):
        return False
    values = values + np.median(steps) * rng.random(len(values))
    for bins in RECIPE.valley_bins:
        histogram = np.histogram(values, bins, tuple(np.quantile(values, [0.005, 0.995])))[0]
        roots = np.sqrt(histogram[1:] + histogram[:-1] + 0.25)  # each has a variance of about ¼
        rims = np.minimum(np.maximum.accumulate(roots), np.maximum.accumulate(roots[::-1])[::-1])
        if np.sqrt(2) * np.max(rims - roots) > -special.ndtri(RECIPE.false_alarms / bins**2):
            return True
    return False


def is_gaussian(points: np.ndarray, rng: np.random.Generator) -> bool:
    """Whether principal components are like a Gaussian's: no more skewed or hollow (Mardia 1970), and no
    lumpier."""
    points = _thinned(points)
    n, spreads = len(points), points.std(axis=0)
    z = (points - points.mean(axis=0))[:, spreads > 0.1 * spreads[0]] / spreads[spreads > 0.1 * spreads[0]]
    d = z.shape[1]
    skewness = np.sum(np.einsum("ia,ib,ic->abc", z, z, z, optimize=True) ** 2) / (6 * n)
    if stats.chi2.sf(skewness, d * (d + 1) * (d + 2) / 6) < RECIPE.false_alarms:
        return False
    kurtosis = np.mean(np.vecdot(z, z) ** 2) / (d * (d + 2)) - (n - 1) / (n + 1)
    if stats.norm.cdf(kurtosis * np.sqrt(n * d * (d + 2) / 8)) < RECIPE.false_alarms:
        return False

    def gaussian(cloud: np.ndarray) -> np.ndarray:
        return spreads * stats.zscore(rng.normal(size=cloud.shape))

    return not _is_lumpier(points, gaussian, RECIPE.false_alarms)


def _is_lumpier(points: np.ndarray, null: Callable[[np.ndarray], np.ndarray], chance: float) -> bool:
    """Whether k-means explains clearly more of the points than of the clouds that `null` makes of them.

    Liu et al. 2008.
    """
    ones, counts = np.ones(len(points)), [k for k in RECIPE.tested_counts if k < len(points)]

    def unexplained(cloud: np.ndarray) -> np.ndarray:
        starts = [cloud[kmeans.spread_rows(cloud, ones, k, runs=1, seed=0)] for k in counts]
        fits = [kmeans.settled(cloud, ones, start)[0] for start in starts]
        return np.log([kmeans.inertia(cloud, ones, centres) + 1e-30 for centres in fits])

    nulls = np.array([unexplained(null(points)) for _ in range(RECIPE.nulls)])
    bound = nulls.mean(axis=0) - stats.norm.isf(chance) * nulls.std(axis=0)
    return bool(np.any(unexplained(points) < bound))


def _thinned(points: np.ndarray) -> np.ndarray:
    return points[:: len(points) // RECIPE.tested_rows + 1]
