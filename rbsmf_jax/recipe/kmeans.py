"""Weighted k-means, with all its runs in one array.

A fit needs hundreds of small runs, of as many shapes. `lloyd` would compile for each shape, and
scikit-learn's spends most of its time between calls, holding the interpreter's lock. The work is in float64,
since in float32 one distant group would round away the gaps between the near ones.
"""

import numpy as np

from rbsmf_jax.recipe import matrix, neighbours
from rbsmf_jax.recipe.constants import RECIPE
from rbsmf_jax.support import threads


def spread_rows(points: np.ndarray, weights: np.ndarray, k: int, runs: int, seed: int) -> np.ndarray:
    """k indices of points for each run, by greedy k-means++ (Arthur and Vassilvitskii 2007)."""
    rng, each_run = np.random.default_rng(seed), np.arange(runs)
    centred = points - points.mean(axis=0, dtype=float)
    squares, ones = np.vecdot(centred, centred), np.ones(len(points))
    left, right = np.column_stack([-2 * centred, squares, ones]), np.vstack([centred.T, ones, squares])
    costs, chosen = np.full((runs, len(points)), 4 * squares.max()), []
    for trials in [1] + [2 + int(np.log(k))] * (k - 1):
        masses = np.cumsum(costs * weights, axis=1)
        drawn = np.array([mass.searchsorted(mass[-1] * rng.random(trials)) for mass in masses])
        options = (left[drawn.ravel()] @ right).reshape(runs, trials, -1).clip(0, costs[:, None])
        best = (options @ weights).argmin(axis=1)
        costs = options[each_run, best]
        chosen.append(drawn[each_run, best])
    return np.transpose(chosen)


def best_centres(points: np.ndarray, weights: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """The centres of the run that fits best."""
    return min(settled(points, weights, starts), key=lambda centres: inertia(points, weights, centres))


def settled(points: np.ndarray, weights: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Where Lloyd's steps take each of the runs×k×m `starts`."""
    origin = points.mean(axis=0, dtype=float)
    lifted = np.column_stack([points - origin, np.ones(len(points))])
    weighted = lifted * weights[:, None]
    tolerance = RECIPE.settled_centres * np.mean(lifted[:, :-1] ** 2)
    centres, moving = starts - origin, np.arange(len(starts))
    for _ in range(RECIPE.lloyd_steps):
        last = centres[moving]
        totals = _totals(lifted, weighted, last)
        sums, sizes = totals[..., :-1], totals[..., -1:]
        centres[moving] = np.divide(sums, sizes, out=last.copy(), where=sizes > 0)
        moving = moving[np.sum((centres[moving] - last) ** 2, axis=(1, 2)) > tolerance]
        if not len(moving):
            break
    return centres + origin


def inertia(points: np.ndarray, weights: np.ndarray, centres: np.ndarray) -> float:
    """The weighted sum of squared distances to the nearest centres."""
    return weights @ neighbours.by_products(centres, points, 1)[1][:, 0]


def _totals(lifted: np.ndarray, weighted: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """For each centre of each run, the sum of the `weighted` points that no other centre is nearer to."""
    runs, k, _ = centres.shape
    planes = np.dstack([centres, np.vecdot(centres, centres) / -2]).reshape(runs * k, -1)

    def of_rows(rows: slice) -> np.ndarray:
        closeness = (planes @ lifted[rows].T).reshape(runs, k, -1)
        members = np.equal(closeness, closeness.max(axis=1, keepdims=True), out=closeness)
        return members.reshape(runs * k, -1) @ weighted[rows]

    blocks = matrix.runs(len(lifted), max(2**17 // len(planes), len(lifted) // 16))
    return np.sum(threads.each(of_rows, blocks), axis=0).reshape(runs, k, -1)
