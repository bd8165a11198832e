"""RBSMF as a scikit-learn estimator, and its saved files."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score as ari
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from rbsmf_jax import RBSMF

X, Y = make_blobs(180, 8, centers=3, random_state=0)
OLD, NEW = slice(90), slice(90, None)


@parametrize_with_checks([RBSMF(n_clusters=2)])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.fixture(scope="module")
def model():
    return RBSMF(3, random_state=0).fit(X[OLD])


def test_pipeline_ignores_y():
    labels = make_pipeline(StandardScaler(), RBSMF(3, random_state=0)).fit_predict(X[OLD], np.zeros(90))
    assert ari(Y[OLD], labels) == 1


def test_new_samples_join_their_groups(model):
    assert ari(Y, np.append(model.labels_, model.predict(X[NEW]))) == 1
    memberships = model.transform(X[NEW])
    np.testing.assert_allclose(memberships.sum(axis=1), 1, atol=1e-5)
    np.testing.assert_array_equal(memberships.argmax(axis=1), model.predict(X[NEW]))


def test_fitted_samples_get_their_own_results_back():
    x = np.random.default_rng(0).random((90, 8))
    x[::7, 2] = np.nan
    model = RBSMF(3, random_state=0).fit(x)
    labels, confidence, scores = model.assess(x)
    np.testing.assert_array_equal(labels, model.labels_)
    np.testing.assert_allclose(confidence, model.confidence_, atol=1e-5)
    np.testing.assert_allclose(scores, model.outlier_scores_, rtol=1e-4)
    np.testing.assert_array_equal(RBSMF(3, random_state=0).fit_predict(x), labels)


def test_centres_are_in_the_users_units(model):
    means = [X[OLD][model.labels_ == cluster].mean(axis=0) for cluster in range(3)]
    np.testing.assert_allclose(model.cluster_centers_, means)


def test_graph_is_bistochastic_with_twins_and_outliers():
    x = np.vstack([X[OLD], X[:3], X[:1], X[5] * 1e6])
    model = RBSMF(3, random_state=0).fit(x)
    s = model.graph_.toarray()
    np.testing.assert_allclose(s.sum(axis=1), 1, atol=1e-5)
    np.testing.assert_allclose(s, s.T, atol=1e-7)
    assert s.min() == 0 and not s.diagonal().any()
    assert s[model.labels_[:, None] == model.labels_].sum() > 0.99 * len(x)


def test_saved_model_is_whole(tmp_path):
    table = pd.DataFrame(X).add_prefix("f").assign(kind=np.array(["a", "b", "c"])[Y])
    model = RBSMF(3, random_state=0).fit(table[OLD], partial_labels=["x"] + [None] * 89)
    model.save(tmp_path / "model.npz")
    loaded = RBSMF.load(tmp_path / "model.npz")
    assert loaded.get_params() == model.get_params()
    for name in (name for name in vars(model) if name.endswith("_")):
        np.testing.assert_array_equal(getattr(loaded, name), getattr(model, name))
    np.testing.assert_array_equal(loaded.graph_.toarray(), model.graph_.toarray())
    np.testing.assert_array_equal(loaded.assess(table[NEW]), model.assess(table[NEW]))


def test_format_1_still_opens():
    """The file holds RBSMF(random_state=0, n_resamples=2) fitted to X[OLD]. It must never be rewritten."""
    model = RBSMF.load(Path(__file__).parents[1] / "golden/format1/blobs.npz")
    assert ari(Y, np.append(model.labels_, model.predict(X[NEW]))) == 1
    assert model.choice_.k == 3 and model.cluster_stability_.min() == 1
    np.testing.assert_allclose(model.assess(X[OLD])[2], model.outlier_scores_, rtol=1e-4)
    np.testing.assert_allclose(model.graph_.sum(axis=1), 1, atol=1e-5)


def test_other_files_are_refused(tmp_path):
    (tmp_path / "text.npz").write_text("not a model")
    np.savez(tmp_path / "newer.npz", index=json.dumps({"format": 99}))
    with pytest.raises(ValueError, match="not a saved RBSMF model"):
        RBSMF.load(tmp_path / "text.npz")
    with pytest.raises(ValueError, match="newer rbsmf-jax"):
        RBSMF.load(tmp_path / "newer.npz")
