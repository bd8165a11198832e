"""The scores against scikit-learn and SciPy, and k-means against its definition."""

import jax
import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment
from sklearn.cluster import KMeans
from sklearn.metrics import normalized_mutual_info_score
from sklearn.metrics.cluster import contingency_matrix

from rbsmf_jax import lloyd, metrics

AVERAGES = ("geometric", "arithmetic", "max")
kmeans = jax.jit(lloyd.kmeans, static_argnums=2)


@jax.jit
def scores(truth, labels):
    nmis = [metrics.nmi(truth, labels, 6, average) for average in AVERAGES]
    return [metrics.accuracy(truth, labels, 6), metrics.purity(truth, labels, 6), *nmis]


@pytest.mark.parametrize(("classes", "clusters"), [(6, 6), (3, 6), (6, 2), (1, 4), (4, 1), (1, 1)])
def test_scores_match_scikit_learn_and_scipy(classes, clusters):
    rng = np.random.default_rng(0)
    for noise in np.linspace(0, 1, 6):
        truth = rng.integers(classes, size=60)
        labels = np.where(rng.random(60) < noise, rng.integers(6, size=60), truth + 1) % clusters
        table = contingency_matrix(truth, labels) / 60
        expected = [table[linear_sum_assignment(-table)].sum(), table.max(axis=0).sum()]
        expected += [normalized_mutual_info_score(truth, labels, average_method=a) for a in AVERAGES]
        np.testing.assert_allclose(scores(truth, labels), expected, atol=1e-5)


def test_labels_may_be_any_integers():
    assert metrics.purity(np.array([7, 7, 10**9, 10**9]), np.array([-1, -1, 0, 0])) == 1


def test_lengths_must_match():
    with pytest.raises(ValueError, match="one class and one cluster per sample"):
        metrics.accuracy(np.arange(4), np.arange(1))


def test_kmeans_ends_at_a_fixed_point_as_good_as_scikit_learns():
    x = np.random.default_rng(0).normal(size=(120, 3)).astype(np.float32) + 1000
    inertias = []
    for seed in range(20):
        labels = np.asarray(kmeans(jax.random.key(seed), x, 8))
        means = np.array([x[labels == c].mean(axis=0, dtype=float) for c in range(8)])
        distances = ((x[:, None] - means) ** 2).sum(axis=2)
        np.testing.assert_allclose(distances[np.arange(120), labels], distances.min(axis=1), atol=1e-2)
        inertias.append(distances.min(axis=1).sum())
    theirs = [KMeans(8, n_init=1, random_state=seed).fit(x).inertia_ for seed in range(20)]
    assert np.mean(inertias) < 1.03 * np.mean(theirs)


def test_kmeans_leaves_no_cluster_empty_among_duplicates():
    x = np.tile(np.eye(3, dtype=np.float32), (40, 1))
    assert len(np.unique(kmeans(jax.random.key(0), x, 8))) == 8


@pytest.mark.parametrize("score", [metrics.accuracy, metrics.nmi, metrics.purity])
def test_a_label_beyond_size_is_an_error_or_under_jit_no_score(score):
    traced = jax.jit(score, static_argnums=2)
    for wrong in (2, -1):
        assert np.isnan(traced(np.array([0, 1, 1]), np.array([0, 1, wrong]), 2))
    with pytest.raises(ValueError, match="below size=2"):
        score(np.array([0, 1, 2]), np.array([0, 1, 1]), 2)
