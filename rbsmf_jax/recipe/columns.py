"""What a table's columns are like: skewed, discrete, or independent of the others."""

import numpy as np
from scipy import special, stats

from rbsmf_jax.recipe import scale
from rbsmf_jax.recipe.constants import RECIPE
from rbsmf_jax.recipe.scale import Scaler


def redrawn(x: np.ndarray, gaps: np.ndarray, sources: np.ndarray) -> np.ndarray:
    """`x` with a random observed cell of the same column in each gap."""
    x = x.copy()
    for column in np.flatnonzero(gaps.any(axis=0) & ~gaps.all(axis=0)):
        rng = np.random.default_rng(sources[column])  # the columns of one category draw the same rows
        missing = gaps[:, column]
        x[missing, column] = rng.choice(x[~missing, column], missing.sum())
    return x


def unskewing(x: np.ndarray) -> Scaler:
    """For each skewed column, the mildest log(1 + gain · x) that makes it about symmetric.

    A floor just under its lowest values keeps the logarithm from making an outlier of a cell that was filled
    too low. A few of those would take a cluster.
    """
    scaler = scale.to_unit_range(x, each_column=True)
    unit = scaler(x).astype(float)
    gain, power = np.ones(x.shape[1]), scaler.power.copy()
    skewed = (_skewness(unit) > RECIPE.skewness) & ~two_valued(x)
    for _ in range(7):
        gain[skewed] *= 4
        power[skewed] = scale.LOG
        skewed[skewed] = _skewness(np.log1p(gain[skewed] * unit[:, skewed])) > RECIPE.skewness
    lowest = np.sort(unit, axis=0)[: RECIPE.prototype_rows] * gain
    floor = np.where(power == scale.LOG, 2 * lowest[0] - lowest.mean(axis=0), -scaler.largest)
    return Scaler(scaler.low, scaler.gain * gain, power, floor=floor.astype(np.float32))


def _skewness(x: np.ndarray) -> np.ndarray:
    centred = x - x.mean(axis=0)
    return np.mean(centred * centred * centred, axis=0) / (centred.var(axis=0) ** 1.5).clip(1e-300)


def two_valued(x: np.ndarray) -> np.ndarray:
    """Whether each column has no value between its extremes."""
    return ~np.any((x > np.fmin.reduce(x)) & (x < np.fmax.reduce(x)), axis=0)


def spreads(x: np.ndarray) -> np.ndarray:
    """The standard deviation that each column gets: 1, less for a 0/1 column, little for a rare value."""
    share = np.mean(x > np.fmin.reduce(x), axis=0)
    rarest = 0.5 / RECIPE.discrete_values
    category = np.sqrt(share * (1 - share) / share.clip(rarest))
    return np.where(two_valued(x), category, 1)


def has_few_values(x: np.ndarray) -> np.ndarray:
    """Whether each column is more like a rating than a measurement."""
    values = 1 + np.count_nonzero(np.diff(np.sort(x, axis=0), axis=0), axis=0)
    return values <= min(RECIPE.discrete_values, len(x) // 2)


def is_discrete(x: np.ndarray) -> np.ndarray:
    """Whether each column's ties would pass for clusters: few values, or many rows on one."""
    ordered, run = np.sort(x, axis=0), max(int(RECIPE.tied_share * len(x)), 4)
    return has_few_values(x) | (ordered[run:] == ordered[:-run]).any(axis=0)


def normal_scores(x: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each column's ranks as normal quantiles, with ties broken at random. It is then exactly Gaussian."""
    order = np.lexsort((rng.random(x.shape), x), axis=0)
    scores = np.empty(x.shape, np.float32)
    np.put_along_axis(scores, order, special.ndtri((np.arange(len(x)) + 0.5) / len(x))[:, None], axis=0)
    return scores


def tied_variance(x: np.ndarray) -> np.ndarray:
    """If each column were a rounded Gaussian: the share of its variance that the rounding hides."""
    below = (stats.rankdata(x, "min", axis=0) - 1) / len(x)
    within = stats.rankdata(x, "max", axis=0) / len(x)
    expected = (stats.norm.pdf(special.ndtri(below)) - stats.norm.pdf(special.ndtri(within))) / (
        within - below
    )
    return 1 - expected.var(axis=0)


def associations(x: np.ndarray, sources: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Pearson's χ² for each pair of the user's columns, and its degrees of freedom.

    Columns with one `sources` entry are the values of one category, and count as one column.
    """
    bins = [_bins(x[:, sources == source]) for source in range(sources.max() + 1)]
    widths = np.array([len(indicator) for indicator in bins])
    indicators, edges = np.vstack(bins), np.cumsum(widths) - widths
    joint = (indicators @ indicators.T).astype(float)
    ratios = joint**2 / np.outer(joint.diagonal(), joint.diagonal())
    squares = len(x) * (np.add.reduceat(np.add.reduceat(ratios, edges, axis=0), edges, axis=1) - 1)
    np.fill_diagonal(squares, 0)
    return squares, np.outer(widths - 1, widths - 1)


def dependence(x: np.ndarray, sources: np.ndarray) -> np.ndarray:
    """For each column, from 0 to 1: its largest χ² with others, less what chance would give."""
    squares, freedom = associations(x, sources)
    excess = (squares - freedom - 2 * np.sqrt(2 * freedom)).clip(1e-6) - 1e-6
    strength = np.sort(excess, axis=1)[:, -RECIPE.strongest_links :].sum(axis=1)
    return (strength / strength.max() if strength.any() else strength)[sources]


def _bins(x: np.ndarray) -> np.ndarray:
    """One row of 0 and 1 for each value of a category, or for each quantile of a number."""
    codes, count = x.argmax(axis=1), int(np.clip(np.sqrt(len(x) / 5), 3, RECIPE.most_bins))
    if x.shape[1] == 1:
        few = len(np.unique(x)) <= count
        codes = x[:, 0] if few else (stats.rankdata(x[:, 0]) - 0.5) * count // len(x)
    return (np.unique(codes)[:, None] == codes).astype(np.float32)
