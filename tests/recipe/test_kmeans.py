"""The recipe's k-means, against scikit-learn's."""

import numpy as np
import pytest
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs

from rbsmf_jax.recipe import kmeans


@pytest.mark.parametrize(("n", "k", "offset"), [(50, 2, 0), (400, 7, 1000), (6000, 30, 0)])
def test_the_best_run_is_scikit_learns_from_the_same_starts(n, k, offset):
    rng = np.random.default_rng(n)
    points = np.float32(make_blobs(n, 5, centers=k + 1, random_state=n)[0] + offset)
    weights = rng.integers(1, 5, n)
    starts = points[kmeans.spread_rows(points, weights, k, runs=4, seed=0)]
    theirs = [KMeans(k, init=start, n_init=1).fit(points, sample_weight=weights) for start in starts]
    expected = min(fit.inertia_ for fit in theirs)
    squares = ((points[:, None] - kmeans.best_centres(points, weights, starts)) ** 2).sum(axis=2)
    assert weights @ squares.min(axis=1) == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("seed", range(5))
def test_every_run_starts_in_each_distant_group_and_at_no_weightless_point(seed):
    points, groups = make_blobs([300, 200, 20, 3, 50], centers=1000 * np.eye(5), random_state=seed)
    rows = kmeans.spread_rows(points, groups < 4, 4, runs=3, seed=seed)
    assert np.sort(groups[rows]).tolist() == [[0, 1, 2, 3]] * 3


@pytest.mark.parametrize("far", [1e3, 1e4, 1e6])
def test_a_distant_group_does_not_hide_which_run_parts_the_near_ones(far):
    points, groups = make_blobs([50] * 4, centers=np.outer([0, 20, 40, far], np.ones(8)) / 3, random_state=0)
    firsts = [np.flatnonzero(groups == group) for group in range(4)]
    good, bad = [rows[0] for rows in firsts], [firsts[0][0], firsts[2][0], *firsts[3][:2]]
    for starts in [good, bad], [bad, good]:
        centres = kmeans.best_centres(np.float32(points), np.ones(200), points[np.array(starts)])
        np.testing.assert_allclose(centres, [points[rows].mean(axis=0) for rows in firsts], atol=0.05)


def test_more_centres_than_different_points_stay_finite():
    points, ones = np.repeat(np.eye(2), 5, axis=0), np.ones(10)
    centres = kmeans.best_centres(points, ones, points[kmeans.spread_rows(points, ones, 4, runs=2, seed=0)])
    assert np.unique(centres, axis=0).tolist() == [[0, 1], [1, 0]]
