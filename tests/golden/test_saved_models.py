"""Models of format 1 answer as the release that wrote them did. write_format1.py made the files."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from rbsmf_jax import RBSMF, cli

FOLDER = Path(__file__).with_name("format1")
NAMES = ["missing", "text", "words", "unscaled", "duplicates", "known", "graph", "large", "images"]


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("saved_again", [False, True])
def test_answers_are_unchanged(name, saved_again, tmp_path):
    model, expected = RBSMF.load(FOLDER / f"{name}.npz"), np.load(FOLDER / f"{name}-answers.npz")
    if saved_again:
        model.save(tmp_path / "again.npz", samples=True)
        model = RBSMF.load(tmp_path / "again.npz")
    queries = pd.read_csv(FOLDER / "text-queries.csv") if name == "text" else expected["queries"]
    queries = sparse.csr_array(queries) if name == "words" else queries
    labels, confidence, scores = model.assess(queries)
    np.testing.assert_array_equal(labels, expected["labels"])
    np.testing.assert_allclose(confidence, expected["confidence"], atol=1e-4)
    np.testing.assert_allclose(scores, expected["outlier_scores"], rtol=1e-4)
    np.testing.assert_allclose(model.transform(queries), expected["transform"], atol=1e-4)
    probe = np.cos(np.outer(np.arange(len(model.labels_)), [1, 2]))
    np.testing.assert_allclose(model.graph_ @ probe, expected["graph_times_probe"], atol=2e-4)
    for attribute in "embedding_", "labels_", "confidence_", "cluster_centers_":
        np.testing.assert_array_equal(getattr(model, attribute)[:60], expected[attribute])


def test_further_answers_are_kept():
    model = RBSMF.load(FOLDER / "blobs.npz")  # RBSMF(random_state=0, n_resamples=2) on three plain groups
    assert model.choice_.k == 3 and model.structured_ and model.converged_
    assert model.cluster_stability_.min() == 1 and model.get_params()["n_resamples"] == 2
    assert model.candidates_.empty and model.indicator_.shape == (90, 3)
    assert list(RBSMF.load(FOLDER / "known.npz").cluster_names_) == ["cat", "dog", "unnamed 2"]


def test_an_image_model_resizes_new_images(tmp_path, monkeypatch):
    out = tmp_path / "labels.csv"
    assert cli.main(["predict", str(FOLDER / "images.npz"), str(FOLDER / "pictures"), "--out", str(out)]) == 0
    expected = pd.read_csv(FOLDER / "images.csv")
    pd.testing.assert_frame_equal(pd.read_csv(out)[expected.columns], expected, atol=2e-4)
