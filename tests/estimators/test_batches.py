"""Batches: the planted effects are taken out, and nothing else is."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.cluster import AgglomerativeClustering
from sklearn.metrics import adjusted_rand_score as ari

from rbsmf_jax import RBSMF
from rbsmf_jax.recipe import batches
from rbsmf_jax.recipe.encode import Encoder
from rbsmf_jax.recipe.partial_labels import PartialLabels
from rbsmf_jax.recipe.task import Task
from rbsmf_jax.support.errors import InputError

TRUTH = np.arange(90) % 3
SITES = np.array(["a", "b"])[np.arange(90) // 45]


def lacking(rng, n):
    """Three types and three batches, of which the last has none of type 0."""
    types = rng.integers(3, size=n)
    return types, np.where(types == 0, rng.integers(2, size=n), rng.integers(3, size=n))


def measured(rng, types, columns):
    return rng.normal(size=(len(types), columns)) + 8 * (np.arange(columns) % 3 == types[:, None])


def counts(rng, types, batch, spread):
    logs = np.random.default_rng(0).normal(-1, 0.6, (3, 300))[types]
    return sparse.csr_array(rng.poisson(np.exp(logs + rng.normal(0, spread, (4, 300))[batch])), dtype=float)


def corrected(data, batch):
    encoder = Encoder.fit(data)
    x, missing = encoder(data)
    batch = batches.read(batch, x.shape[0])
    correction = batches.Correction.fit(Task(x, encoder.levels, missing, PartialLabels.read(None, 1)), batch)
    return correction(x, batch), correction


@pytest.mark.parametrize("columns", [3, 8, 150])
@pytest.mark.parametrize("size", [0, 2, 30])
def test_shifts_are_found_though_a_batch_lacks_a_type(columns, size):
    rng = np.random.default_rng(columns + size)
    types, batch = lacking(rng, 400)
    x = measured(rng, types, columns)
    shifted = x + size * rng.normal(size=(3, columns))[batch]
    shifted[:10, 0], shifted[10, 1] = np.nan, 1e9
    found = corrected(shifted, batch)[0]
    assert np.isnan(found[:10, 0]).all() and found[10, 1] > 1e8
    assert np.std((found - x)[11:], axis=0).mean() < 0.35  # equal means would leave about 1


def test_ratings_stay_whole_and_a_column_that_tells_the_site_is_silenced():
    rng = np.random.default_rng(0)
    types, batch = lacking(rng, 600)
    ratings = np.rint(0.3 * measured(rng, types, 9) + rng.normal(0, 0.5, (600, 9)) + 0.7 * batch[:, None])
    x = corrected(pd.DataFrame(ratings).assign(site=np.array(["Oslo", "Rome", "Lima"])[batch]), batch)[0]
    means = [x[(batch == at) & (types == 1), :9].mean() for at in range(3)]
    assert np.all(x % 1 == 0) and np.ptp(means) < 0.2 and not x[:, 9:].any()


def test_a_factor_on_skewed_columns_is_divided_out():
    rng = np.random.default_rng(0)
    types, batch = lacking(rng, 400)
    x = np.exp(0.3 * measured(rng, types, 6))
    found = corrected(x * np.array([1, 3, 0.5])[batch, None], batch)[0]
    assert np.median(np.abs(np.log(np.abs(found / x) / np.median(found / x, axis=0)))) < 0.1


@pytest.mark.parametrize("seed", range(3))
def test_counts_lose_their_gains_and_keep_their_types(seed):
    rng = np.random.default_rng(seed)
    types, batch = lacking(rng, 300)
    x = counts(rng, types, batch, spread=1.0)
    ward = AgglomerativeClustering(3).fit_predict
    found = corrected(x, batch)[0]
    assert ari(types, ward(found)) > 0.95 > 0.5 > ari(types, ward(np.log1p(x.toarray())))
    order = rng.permutation(300)
    np.testing.assert_allclose(corrected(x[order], batch[order])[0], found[order], atol=1e-3)


def test_counts_of_batches_that_agree_stay_as_they_are():
    rng = np.random.default_rng(0)
    types, batch = lacking(rng, 300)
    x = counts(rng, types, batch, spread=0)
    assert (corrected(x, batch)[0] != x).sum() == 0


@pytest.mark.parametrize(("kept", "size"), [([0, 1, 2], 20), ([1, 2], 20), ([2], 1)])
def test_a_new_batch_is_aligned_with_the_types_that_it_has(kept, size):
    rng = np.random.default_rng(0)
    types, batch = lacking(rng, 400)
    correction = corrected(measured(rng, types, 8), batch)[1]
    x = measured(rng, rng.choice(kept, 100), 8)
    found = correction(x + size * rng.normal(size=8), np.full(100, "new"))
    assert np.abs(found - x).mean() < 0.35


def test_a_table_with_a_site_column_from_fit_to_a_saved_model(tmp_path):
    rng = np.random.default_rng(0)
    x = measured(rng, TRUTH, 8)
    frame = pd.DataFrame(x + 40 * (SITES == "b")[:, None], columns=list("abcdefgh")).assign(site=SITES)
    model = RBSMF(3, random_state=0)
    memberships = model.fit_transform(frame, batch="site")
    assert ari(TRUTH, model.labels_) == 1 and (memberships.argmax(axis=1) == model.labels_).all()
    means = frame.drop(columns="site").groupby(model.labels_).mean()
    np.testing.assert_allclose(model.cluster_centers_[:, :8], means)
    model.save(tmp_path / "model.npz")
    loaded = RBSMF.load(tmp_path / "model.npz")
    assert loaded.batches_ == ["a", "b"] and loaded.predict(frame[-1:], batch=["b"]) == model.labels_[-1]
    np.testing.assert_array_equal(loaded.predict(frame, batch=frame["site"][::-1]), model.labels_)
    new = pd.DataFrame(x - 25, columns=list("abcdefgh")).assign(site="c")
    np.testing.assert_array_equal(loaded.predict(new, batch="site"), model.labels_)
    for batch, message in (None, "fitted with batches"), ("town", "no column 'town'"), (["a"], "each of 90"):
        with pytest.raises(InputError, match=message):
            loaded.predict(frame, batch=batch)


def test_counts_from_fit_to_a_saved_model(tmp_path):
    x = counts(np.random.default_rng(0), np.tile(TRUTH, 2), np.arange(180) // 45, spread=0.8)
    model = RBSMF(3, random_state=0).fit(x[:90], batch=SITES)
    model.save(tmp_path / "model.npz")
    loaded = RBSMF.load(tmp_path / "model.npz")
    assert ari(TRUTH, model.labels_) == 1 and loaded.cluster_centers_.shape == (3, 300)
    assert np.mean(loaded.predict(x[90:], batch=np.arange(90) // 45) == model.labels_) > 0.95
    assert len(loaded.describe_outliers(x[:90], threshold=0)) == 90


def test_offsets_give_no_single_sample_away():
    rng = np.random.default_rng(0)
    types, batch = lacking(rng, 200)
    x, batch[:2] = measured(rng, types, 8), 7
    x[2] += 9
    correction = corrected(x, batch)[1]
    alignment = correction.alignment
    stored = np.vstack([alignment.centres, *(alignment.centres + alignment.offsets)])
    assert correction.names == ["0", "1", "2"]
    assert np.linalg.norm(correction.view(x)[:, None] - stored, axis=2).min() > 0.05
    with pytest.raises(InputError, match="only one or two samples"):
        corrected(x, np.arange(200))


def test_a_table_with_nothing_to_move_stays_as_it_is():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.choice(["a", "b", "c", None], (90, 4)))
    np.testing.assert_array_equal(corrected(frame, SITES)[0], Encoder.fit(frame)(frame)[0])


def test_a_batchs_shift_is_not_what_makes_an_outlier_unusual():
    x = measured(np.random.default_rng(0), TRUTH, 8)
    x[:, 0] += 200 * (SITES == "b")
    x[50, 5] += 30  # away from every group
    first = RBSMF(3, random_state=0).fit(x, batch=SITES).describe_outliers(x, batch=SITES).iloc[0]
    assert (first["row"], first["feature"], first["value"]) == (50, 5, x[50, 5])


def test_a_frames_batch_column_is_no_feature():
    x = counts(np.random.default_rng(0), TRUTH, np.arange(90) // 45, spread=0.8).toarray()
    frame = pd.DataFrame(x).add_prefix("gene ").assign(run=np.where(SITES == "a", "1", "2"))
    model = RBSMF(3, random_state=0).fit(frame, batch="run")
    assert ari(TRUTH, model.labels_) == 1 and model.describe(frame)["share"].notna().all()
    assert np.mean(model.predict(frame[:45].assign(run="3b"), batch="run") == model.labels_[:45]) > 0.95
