"""Weighted k-means, with all its runs in one array.

A fit needs hundreds of small runs, of as many shapes. `lloyd` would compile for each shape, and
scikit-learn's spends most of its time between calls, holding the interpreter's lock.
"""

import numpy as np

from rbsmf_jax.recipe import matrix
from rbsmf_jax.recipe.constants import RECIPE
from rbsmf_jax.support import threads


def spread_rows(points: np.ndarray, weights: np.ndarray, k: int, runs: int, seed: int) -> np.ndarray:
    """k indices of points for each run, by greedy k-means++ (Arthur and Vassilvitskii 2007)."""
    rng, each_run = np.random.default_rng(seed), np.arange(runs)
    centred = np.float32(points - points.mean(axis=0))
    squares, ones = np.vecdot(centred, centred), np.ones(len(points), np.float32)
    left, right = np.column_stack([-2 * centred, squares, ones]), np.vstack([centred.T, ones, squares])
    weights = (weights / weights.sum()).astype(np.float32)
    costs, chosen = np.full((runs, len(points)), 4 * squares.max()), []
    for trials in [1] + [2 + int(np.log(k))] * (k - 1):
        masses = np.cumsum(costs * weights, axis=1)
        drawn = np.array([mass.searchsorted(mass[-1] * rng.random(trials, np.float32)) for mass in masses])
        options = (left[drawn.ravel()] @ right).reshape(runs, trials, -1).clip(0, costs[:, None])
        best = (options @ weights).argmin(axis=1)
        costs = options[each_run, best]
        chosen.append(drawn[each_run, best])
    return np.transpose(chosen)


def best_centres(points: np.ndarray, weights: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Lloyd's steps from each of the runs×k×m `starts`, and the centres of the run that fits best."""
    origin = points.mean(axis=0)
    lifted = np.column_stack([points - origin, np.ones(len(points))]).astype(np.float32)
    weighted = lifted * weights.astype(np.float32)[:, None]
    centres = (starts - origin).astype(np.float32)
    tolerance = RECIPE.settled_centres * np.mean(lifted[:, :-1] ** 2)
    moving, explained = np.arange(len(centres)), np.zeros(len(centres))
    for _ in range(RECIPE.lloyd_steps):
        last = centres[moving]
        totals = _totals(lifted, weighted, last)
        sums, sizes = totals[..., :-1], totals[..., -1:]
        means = np.divide(sums, sizes, out=last.copy(), where=sizes > 0)
        centres[moving], explained[moving] = means, np.sum(sums * means, axis=(1, 2), dtype=float)
        moving = moving[np.sum((means - last) ** 2, axis=(1, 2)) > tolerance]
        if not len(moving):
            break
    return centres[explained.argmax()] + origin


def _totals(lifted: np.ndarray, weighted: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """For each centre of each run, the sum of the `weighted` points that are nearest to it."""
    runs, k, _ = centres.shape
    planes = np.dstack([centres, np.vecdot(centres, centres) / -2]).reshape(runs * k, -1)

    def of_rows(rows: slice) -> np.ndarray:
        closeness = (planes @ lifted[rows].T).reshape(runs, k, -1)
        members = np.equal(closeness, closeness.max(axis=1, keepdims=True), out=closeness)
        return members.reshape(runs * k, -1) @ weighted[rows]

    blocks = matrix.runs(len(lifted), max(2**18 // len(planes), len(lifted) // 16))
    return np.sum(threads.each(of_rows, blocks), axis=0).reshape(runs, k, -1)
