"""Choosing the rank by how well each one predicts cells that it never saw."""

import numpy as np
from scipy import sparse

from rbsmf_jax.recipe.matrix import Matrix, stored
from rbsmf_jax.recipe.parts import together
from rbsmf_jax.recipe.parts.settings import Settings
from rbsmf_jax.recipe.parts.storage import Storage

LADDER = ((1, 2, 3, 4), (5, 6, 7, 8), (11, 14, 17, 20), (23, 26, 29, 32), (36, 40, 44, 48), (52, 56, 60, 64))
"""Ranks are tried four at a time, until the best is not one of the last two. Then its neighbours are."""

MOST_CELLS, LEAST_ROWS = 2**20, 500
"""The search uses a sample of rows with about this many non-zero cells, but no fewer rows than this."""


def choose(x: Matrix, storage: Storage, settings: Settings, rng: np.random.Generator) -> tuple[int, dict]:
    """The rank, and the held-out error of each one tried, relative to that of rank 1."""
    x, rows, columns, truth = _hold_out(x, rng)
    most = min(LADDER[-1][-1], 3 * min(x.shape) // 4)
    if most < 2 or not truth.any():
        return 1, {1: 1.0}
    truth = truth / storage.unit
    problem = together.posed(storage.cells(x, settings.misfit.is_robust))
    [(usage, components)] = settings.starts(storage.scaled(x), most, 1, rng)
    params = settings.params(x.shape, storage.unit)
    residuals: dict[int, np.ndarray] = {}

    def attempt(ranks: list[int]) -> dict[int, np.ndarray]:
        """Fits the new ranks at one of three widths, so that few programs are compiled."""
        ranks = sorted(set(ranks) - set(residuals))
        width = min(size for size in (8, 32, together.width(most)) if size >= max(ranks))
        starts = [(usage[:, :rank], components[:, :rank]) for rank in ranks]
        ends = together.run(problem, params, starts, width, settings, f"trying ranks up to {ranks[-1]}")
        for rank, end in zip(ranks, ends, strict=True):
            residuals[rank] = truth - np.vecdot(end.factors.usage[rows], end.factors.components[columns])
        return _losses(residuals, truth)

    for rung in LADDER:
        losses = attempt([min(rank, most) for rank in rung])
        if rung[-1] >= most or _lowest(losses) < rung[-2]:
            break
    while {(rank := _simplest(losses)) - 1, rank + 1} & set(range(1, most + 1)) - set(losses):
        near = (int(np.clip(rank + offset, 1, most)) for offset in (-2, -1, 1, 2))
        losses = attempt(list(near))
    first = losses[1].mean() or 1.0
    return rank, {tried: float(np.sqrt(losses[tried].mean() / first)) for tried in sorted(losses)}


def _hold_out(x: Matrix, rng: np.random.Generator) -> tuple[Matrix, np.ndarray, np.ndarray, np.ndarray]:
    """A sample of rows with NaN in a tenth of the cells, and those cells' rows, columns and values.

    Zeros are held out like other cells. In very sparse data the share is smaller, so that memory still
    follows the non-zeros.
    """
    n, m = x.shape
    per_row = max(np.count_nonzero(stored(x)) / n, 1)
    kept = min(n, max(int(MOST_CELLS / per_row), LEAST_ROWS))
    x = x[np.sort(rng.choice(n, kept, replace=False))]
    count = int(kept * min(m / 10, 2 * per_row))
    rows, columns = np.divmod(np.unique(rng.integers(kept * m, size=count)), m)
    truth = np.asarray(x[rows, columns], float) if count else np.zeros(0)
    hidden = sparse.csr_array((np.full(len(rows), np.nan, x.dtype), (rows, columns)), x.shape)
    seen = ~np.isnan(truth)
    return x + hidden, rows[seen], columns[seen], truth[seen]


def _losses(residuals: dict[int, np.ndarray], truth: np.ndarray) -> dict[int, np.ndarray]:
    """Huber's loss of each held-out cell, with one threshold for all ranks, so that no outlier decides."""
    threshold = 3 * min(np.median(np.abs(errors[truth > 0])) for errors in residuals.values())
    threshold = max(threshold, 1e-2 * np.median(truth[truth > 0]))
    inner = {rank: np.clip(errors, -threshold, threshold) for rank, errors in residuals.items()}
    return {rank: inner[rank] * (2 * errors - inner[rank]) for rank, errors in residuals.items()}


def _lowest(losses: dict[int, np.ndarray]) -> int:
    return min(losses, key=lambda rank: losses[rank].mean())


def _simplest(losses: dict[int, np.ndarray]) -> int:
    """The least rank that is within a standard error of the best, or within a thousandth of all the gain."""
    best = losses[_lowest(losses)]
    negligible = 1e-3 * np.mean(losses[1] - best)

    def as_good(rank: int) -> bool:
        excess = losses[rank] - best
        return excess.mean() <= max(excess.std() / np.sqrt(len(excess)), negligible)

    return min(filter(as_good, losses))
