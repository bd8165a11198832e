"""RBSMF as a scikit-learn estimator, and its saved files."""

import dataclasses
import json
import os
import socket
import subprocess
import sys

import jax
import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sklearn.datasets import load_wine, make_blobs
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score as ari
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, minmax_scale
from sklearn.utils.estimator_checks import parametrize_with_checks

from rbsmf_jax import RBSMF, Problem, graphs, solve
from rbsmf_jax.models import rbsmf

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
    x = make_blobs(90, 8, cluster_std=6, random_state=0)[0]
    x[::7, 2] = np.nan
    model = RBSMF(3, random_state=0).fit(x)
    labels, confidence, scores = model.assess(x)
    same = labels == model.labels_
    assert same.mean() > 0.95 and np.corrcoef(confidence, model.confidence_)[0, 1] > 0.5
    np.testing.assert_allclose(scores[same], model.outlier_scores_[same], rtol=1e-4)
    np.testing.assert_array_equal(RBSMF(3, random_state=0).fit_predict(x), model.labels_)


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
    model.save(tmp_path / "model.npz", samples=True)
    loaded = RBSMF.load(tmp_path / "model.npz")
    pd.testing.assert_frame_equal(loaded.candidates_, model.candidates_)
    assert loaded.get_params() == model.get_params()
    for name in (name for name in vars(model) if name.endswith("_")):
        np.testing.assert_array_equal(getattr(loaded, name), getattr(model, name))
    np.testing.assert_array_equal(loaded.graph_.toarray(), model.graph_.toarray())
    np.testing.assert_array_equal(loaded.assess(table[NEW]), model.assess(table[NEW]))


def test_a_saved_model_holds_no_sample(tmp_path):
    wine = load_wine().data
    model = RBSMF(3, random_state=0).fit(np.vstack([wine, 50 * wine[:1]]))
    model.save(tmp_path / "model.npz")
    stored, loaded = np.load(tmp_path / "model.npz"), RBSMF.load(tmp_path / "model.npz")
    assert len(stored["vote.points"]) <= len(wine) / 3
    assert cdist(stored["vote.points"], model.embedding_).min() > 0.01 * model.embedding_.std()
    assert not [name for name in stored if stored[name].ndim == 2 and len(stored[name]) >= len(wine)]
    assert np.mean(np.isclose(stored["scale.low"], wine.min(axis=0))) < 0.3
    np.testing.assert_array_equal(loaded.assess(wine), model.assess(wine))
    assert np.mean(loaded.predict(wine) == model.labels_[:-1]) > 0.98
    with pytest.raises(AttributeError, match="samples=True"):
        _ = loaded.embedding_


def test_a_cluster_of_one_gives_no_sample_away(tmp_path):
    x = np.vstack([X[Y == 0][:3], X[Y == 1][:3], X[Y == 2][:1]])
    RBSMF(3, random_state=0).fit(x).save(tmp_path / "model.npz")
    stored = np.load(tmp_path / "model.npz")
    centres = (
        stored["scale.low"] + stored["outliers.centres"] ** (1 / stored["scale.power"]) / stored["scale.gain"]
    )
    assert cdist(centres, x).min() > 0.5 and np.isnan(stored["clusters.centres"][2]).all()


def test_a_lone_cell_is_not_saved(tmp_path):
    x = X[OLD].copy()
    x[1:, 0], x[0, 0] = np.nan, 1234.5
    RBSMF(3, random_state=0).fit(x).save(tmp_path / "model.npz")
    stored = np.load(tmp_path / "model.npz")
    assert not [name for name in stored if name != "index" and np.any(stored[name] == 1234.5)]


def test_a_saved_model_keeps_its_own_constants(model, tmp_path):
    model.save(tmp_path / "model.npz")
    entries = dict(np.load(tmp_path / "model.npz"))
    index = json.loads(entries.pop("index").item()) | {"vote.voters": 1}
    np.savez(tmp_path / "one.npz", index=json.dumps(index), **entries)
    assert (
        set(RBSMF.load(tmp_path / "one.npz").transform(X / 2).ravel())
        == {0, 1}
        != set(model.transform(X / 2).ravel())
    )
    del entries["view.axes"]
    np.savez(tmp_path / "cut.npz", index=json.dumps(index), **entries)
    with pytest.raises(ValueError, match=r"damaged.*view\.axes"):
        RBSMF.load(tmp_path / "cut.npz")


def test_the_papers_recipe_is_the_core_from_its_start():
    model = RBSMF(3, recipe="paper", alpha=1, beta=100, random_state=0).fit(X[OLD])
    x = np.float32(minmax_scale(X[OLD]))
    params = rbsmf.Params(alpha=1.0, beta=100.0, relative=False, regroup=False)
    problem = Problem(x, 3, graphs.knn(x, 5, "heat"), model.start_labels_.astype(np.int32))
    result = solve(rbsmf, jax.random.key(0), problem, params)
    np.testing.assert_allclose(model.indicator_, result.state.indicator, atol=1e-3)
    np.testing.assert_allclose(model.graph_.toarray(), rbsmf.learned_graph(result.state).todense(), atol=1e-2)
    assert ari(Y, model.predict(X)) == 1 and model.candidates_.empty
    with pytest.raises(ValueError, match="give n_clusters"):
        RBSMF(recipe="paper").fit(X)
    with pytest.raises(ValueError, match="belong to"):
        RBSMF(3, alpha=1).fit(X)


def test_running_out_of_steps_is_reported(model, monkeypatch):
    assert model.converged_
    usual = rbsmf.Params.label_free
    monkeypatch.setattr(rbsmf.Params, "label_free", lambda n, k: dataclasses.replace(usual(n, k), tol=0.0))
    with pytest.warns(ConvergenceWarning):
        assert not RBSMF(3, random_state=0).fit(X[OLD]).converged_


def test_other_files_are_refused(tmp_path):
    (tmp_path / "text.npz").write_text("not a model")
    np.savez(tmp_path / "newer.npz", index=json.dumps({"format": 99}))
    with pytest.raises(ValueError, match="not a saved RBSMF model"):
        RBSMF.load(tmp_path / "text.npz")
    with pytest.raises(ValueError, match="newer rbsmf-jax"):
        RBSMF.load(tmp_path / "newer.npz")


ON_SEVERAL_DEVICES = """
import sys, jax, numpy as np
if len(sys.argv) > 3:
    address, index = sys.argv[3], int(sys.argv[4])
    jax.distributed.initialize(
        address, 2, index, coordinator_bind_address=address, cluster_detection_method="deactivate"
    )
from rbsmf_jax import RBSMF
from rbsmf_jax.recipe import constants, padding
vars(constants.RECIPE)["exact_search_rows"] = 200
usual, calls = padding.solve_sharded, []
padding.solve_sharded = lambda *arguments: calls.append(1) or usual(*arguments)
model = RBSMF(3, random_state=0).fit(np.load(sys.argv[1]))
np.savez(sys.argv[2], indicator=model.indicator_, links=model.neighbours()[0].toarray(), calls=calls)
"""


@pytest.mark.parametrize(("processes", "devices"), [(1, 3), (2, 1)])
def test_several_devices_share_a_large_fit(model, tmp_path, processes, devices):
    np.save(tmp_path / "x.npy", X[OLD])
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    environment = os.environ | {"JAX_NUM_CPU_DEVICES": str(devices), "XDG_CACHE_HOME": str(tmp_path)}
    command = [sys.executable, "-c", ON_SEVERAL_DEVICES, tmp_path / "x.npy"]
    workers = [
        subprocess.Popen(
            [*command, tmp_path / f"{i}.npz", *([address, str(i)] if processes > 1 else [])], env=environment
        )
        for i in range(processes)
    ]
    try:
        assert [worker.wait(timeout=200) for worker in workers] == [0] * processes
    finally:
        for worker in workers:
            worker.kill()
    for i in range(processes):
        found = np.load(tmp_path / f"{i}.npz")
        assert len(found["calls"]) == 1
        np.testing.assert_allclose(found["indicator"], model.indicator_, atol=1e-4)
        np.testing.assert_allclose(found["links"], model.neighbours()[0].toarray(), atol=1e-3)
