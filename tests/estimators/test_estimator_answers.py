"""Planted structure: the groups, their number, known labels and stability."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_blobs, make_circles, make_moons
from sklearn.metrics import adjusted_rand_score as ari

from rbsmf_jax import RBSMF, datasets, metrics
from rbsmf_jax.estimators.judging import judge_partitions
from rbsmf_jax.recipe.constants import RECIPE

STRETCHED = make_blobs(400, random_state=170)
PLAIN = {
    "moons": make_moons(400, noise=0.06, random_state=1),
    "circles": make_circles(400, noise=0.04, factor=0.5, random_state=1),
    "ray": make_blobs(400, centers=[[5, 5], [15, 15], [25, 25]], random_state=1),
    "stretched": (STRETCHED[0] @ [[0.6, -0.6], [-0.4, 0.8]], STRETCHED[1]),
    "unequal": make_blobs([500, 100, 25], centers=[[0, 0], [9, 0], [0, 9]], random_state=2),
    "one column": make_blobs(400, centers=[[0], [9], [18]], random_state=1),
}
X, Y = make_blobs(90, 8, centers=3, random_state=0)


@pytest.mark.parametrize("name", PLAIN)
def test_plain_cases(name):
    x, y = PLAIN[name]
    assert ari(y, RBSMF(y.max() + 1, random_state=0).fit_predict(x)) >= 0.95


def test_faces_without_labels_pass_the_papers_tuned_figure():
    orl = datasets.load("orl")
    model = RBSMF(40, random_state=0).fit(orl.x)
    assert metrics.accuracy(orl.y, model.labels_) > 0.7625
    doubtful, confident = np.array_split(np.argsort(model.confidence_), 2)
    assert (
        ari(orl.y[confident], model.labels_[confident]) > ari(orl.y[doubtful], model.labels_[doubtful]) + 0.1
    )


def test_rival_groupings_are_offered():
    rng = np.random.default_rng(0)
    a, b = rng.integers(2, size=(2, 240))
    x = np.hstack(
        [100 * rng.normal(8 * a[:, None], size=(240, 2)), rng.normal(8 * b[:, None], size=(240, 3))]
    )
    model = RBSMF(2, random_state=0).fit(x)
    table = model.candidates_
    assert table.score.is_monotonic_decreasing and table.ari[0] == 1 and set(table.k) == {2}
    assert len(model.alternatives_) == table.alternative.count() > 0
    for row in table.dropna().itertuples():
        assert (
            ari(model.labels_, model.alternatives_[row.alternative]) == pytest.approx(row.ari)
            and row.ari < 0.5
        )
    assert all(max(ari(y, found) for found in (model.labels_, *model.alternatives_)) == 1 for y in (a, b))


def test_the_judge_ranks_partitions_made_elsewhere():
    rng = np.random.default_rng(0)
    spoilt = [np.where(rng.random(90) < share, rng.integers(3, size=90), Y) for share in (0.6, 0, 0.2)]
    assert judge_partitions(X, [*spoilt, np.zeros(90, int)]).argsort().tolist() == [3, 0, 2, 1]


def test_a_capped_k_is_reported(monkeypatch):
    monkeypatch.setitem(vars(RECIPE), "most_clusters", 3)
    with pytest.warns(UserWarning, match="the most that is tried"):
        assert RBSMF(random_state=0).fit(X).choice_.capped


@pytest.mark.parametrize("k", [2, 7, 30])
def test_k_is_chosen(k):
    x, y = make_blobs(600, 50 if k == 2 else 12, centers=k, random_state=k)
    model = RBSMF(random_state=0).fit(x)
    assert model.n_clusters_ == model.choice_.candidates[model.choice_.evidence.argmax()] == k
    assert ari(y, model.labels_) == 1


@pytest.mark.parametrize("columns", [2, 12])
def test_noise_has_no_structure(columns):
    model = RBSMF(random_state=0).fit(np.random.default_rng(0).random((600, columns)))
    assert not model.choice_.structured and model.n_clusters_ == 1


def test_known_numbers_become_the_labels():
    partial = np.where((np.arange(90) < 12) & (Y != 1), Y, -1)  # class 1 has no known sample
    np.testing.assert_array_equal(RBSMF(3, random_state=0).fit_predict(X, partial_labels=partial), Y)


def test_known_names_are_kept_even_against_the_data():
    names = np.array(["cat", "dog", "eel"], object)[Y]
    partial = np.where(np.arange(90) < 20, names, None)
    partial[0] = names[Y[0] != Y][0]
    model = RBSMF(3, random_state=0).fit(X, partial_labels=partial)
    np.testing.assert_array_equal(model.cluster_names_[model.labels_], np.append(partial[0], names[1:]))
    with pytest.raises(ValueError, match="3 classes, more than the 2 clusters"):
        RBSMF(2).fit(X, partial_labels=partial)


def test_known_labels_choose_between_groupings():
    x, corner = make_blobs(90, centers=[[0, 0], [0, 12], [12, 0], [12, 12]], random_state=0)
    for y in (corner % 2, corner // 2):
        partial = np.where(np.arange(90) < 25, y, -1)
        np.testing.assert_array_equal(RBSMF(2, random_state=0).fit_predict(x, partial_labels=partial), y)


def test_stability_tells_a_real_cluster_from_a_split():
    x, y = make_blobs([20, 70], 8, random_state=0)
    model = RBSMF(4, n_resamples=6, random_state=0).fit(x)
    real = np.bincount(model.labels_[y == 0]).argmax()
    assert model.cluster_stability_[real] > 0.95 and np.delete(model.cluster_stability_, real).mean() < 0.85
    assert model.sample_stability_[y == 0].mean() > model.sample_stability_[y == 1].mean() + 0.05


def test_known_labels_as_pandas_writes_and_orders_them():
    partial = pd.Series(np.where(np.arange(90) < 20, Y, -1.0)).astype(str).sample(frac=1, random_state=0)
    labels = RBSMF(3, random_state=0).fit_predict(pd.DataFrame(X), partial_labels=partial)
    np.testing.assert_array_equal(labels, Y)


def test_a_label_known_only_on_an_outlier_takes_no_group():
    x, partial = X.copy(), np.where(np.arange(90) < 20, Y, -1)
    x[1], partial[1] = 1e6, 3
    labels = RBSMF(4, random_state=0).fit_predict(x, partial_labels=partial)
    assert labels[1] == 3 and np.mean(labels == Y) > 0.95
    with pytest.raises(ValueError, match="too few free samples"):
        RBSMF(4).fit(X, partial_labels=Y)


def test_more_pieces_than_clusters_are_joined_by_distance():
    rng, pieces = np.random.default_rng(0), np.arange(600) % 12
    centres = 10 * np.eye(12)[np.arange(12) % 3] + rng.normal(size=(12, 12))
    x = centres[pieces] + 0.05 * rng.normal(size=(600, 12))
    assert ari(pieces % 3, RBSMF(3, random_state=0, scale=False).fit_predict(x)) == 1


def test_a_few_much_repeated_rows_are_sure_clusters():
    x = np.repeat(np.random.default_rng(0).normal(size=(3, 4)), 80, axis=0)
    assert RBSMF(3, random_state=0).fit(x).confidence_.min() > 0.9
