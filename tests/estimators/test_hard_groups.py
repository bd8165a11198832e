"""Kinds of data that mislead a clustering. The seeds, which also vary the sizes, are not the judge's."""

import multiprocessing
import os
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats
from sklearn.datasets import load_iris, make_blobs
from sklearn.metrics import adjusted_rand_score as ari
from threadpoolctl import threadpool_limits

from benchmarks import planted
from rbsmf_jax import RBSMF
from rbsmf_jax.recipe import constants, contest
from rbsmf_jax.recipe.candidates import Candidate
from rbsmf_jax.support import settings

FIRST = 100
SEEDS = range(FIRST, FIRST + int(os.environ.get("RBSMF_TEST_SEEDS", "2")))
NOT_CLEAR_CUT = {"close", "wide_curves", "blobs", "customers", "faint_beside_others"}


def fit(x, k="auto", **given):
    return RBSMF(k, random_state=0).fit(x, **given)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("kind", sorted(set(planted.KINDS) - NOT_CLEAR_CUT))
def test_groups_are_found(kind, seed):
    data = planted.make(kind, seed)
    assert data.ari(fit(data.x, data.k).labels_) >= 0.95


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("kind", ["multiples", "close", "region"])
def test_three_groups_are_counted(kind, seed):
    data = planted.make(kind, seed)
    model = fit(data.x)
    assert model.n_clusters_ == 3 and data.ari(model.labels_) > 0.85


@pytest.mark.parametrize("seed", range(8))
def test_ninety_rows_in_three_close_groups_have_structure(seed):
    rng = np.random.default_rng(seed)
    corners = 5 / np.sqrt(3) * np.exp(2j * np.pi * (rng.random() + np.arange(90) / 3))
    assert fit(rng.normal(np.column_stack([corners.real, corners.imag])), 3).structured_


@pytest.mark.parametrize("seed", SEEDS)
def test_wide_groups_beside_larger_units_or_a_large_constant(seed):
    rng, y = np.random.default_rng(seed), np.arange(240) % 3
    x = rng.normal(0.6 * rng.normal(size=(3, 300))[y])
    for others in rng.uniform(0, 100, (240, 30)), rng.uniform(0, 100, (240, 400)), np.full(240, 2024):
        assert ari(y, fit(np.column_stack([x, others]), 3).labels_) >= 0.95


@pytest.mark.parametrize("seed", SEEDS)
def test_iris_beside_a_coin_flip(seed):
    x, y = load_iris(return_X_y=True)
    assert (
        ari(y, fit(np.column_stack([x, np.random.default_rng(seed).integers(2, size=150)]), 3).labels_) > 0.8
    )


def test_sparse_columns_beside_offset_ones_are_as_their_dense_copy():
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=200)
    measures = rng.normal([2000, 1013, 170], [3, 5, 8], (200, 3)) + np.outer(y, [20, 40, 0])
    x = np.column_stack([np.eye(20)[rng.integers(20, size=200)], measures])
    labels = fit(sparse.csr_array(x), 3).labels_
    np.testing.assert_array_equal(labels, fit(x, 3).labels_)
    assert ari(y, labels) > 0.95


def test_an_empty_document_is_never_sure_or_typical():
    data = planted.make("topics", FIRST)
    model, empty = fit(data.x, 4), data.y < 0
    for confidence, scores in (model.confidence_, model.outlier_scores_), model.assess(data.x)[1:]:
        assert confidence[empty].max() < confidence[~empty].min()
        assert scores[empty].min() > np.quantile(scores[~empty], 0.9)


@pytest.mark.parametrize("seed", SEEDS)
def test_independent_columns_are_one_cluster(seed):
    rng = np.random.default_rng(seed)
    n = rng.integers(130, 250)
    people = np.column_stack([rng.integers(18, 80, n), rng.lognormal(10, 0.6, n), rng.integers(1, 6, n)])
    for x in people, rng.lognormal(size=(n, 10)), rng.lognormal(size=(n, 150)):
        model = fit(x)
        assert model.n_clusters_ == 1 and not model.structured_


@pytest.mark.parametrize("mixing", [np.eye(4), np.triu(np.ones((4, 4)))])
def test_a_forced_split_of_one_gaussian_is_called_arbitrary(mixing):
    model = fit(np.random.default_rng(0).normal(size=(250, 4)) @ mixing, 3)
    assert not model.structured_ and model.confidence_.max() < 0.34


def test_new_rows_get_the_same_answers_in_any_batch():
    x = make_blobs(650, 8, centers=3, cluster_std=5, random_state=0)[0]
    model = fit(x[:250], 3)
    batches = [model.assess(x[first : first + 50]) for first in range(250, 650, 50)]
    np.testing.assert_allclose(np.hstack(batches), model.assess(x[250:]), atol=1e-4)


def test_wild_cells_have_the_highest_outlier_score():
    rng = np.random.default_rng(0)
    x = np.column_stack([make_blobs(90, 7, random_state=0)[0], np.full(90, 7.0)])
    queries = x.copy()
    queries[5, -1] = 1e9
    assert fit(x, 3).assess(queries)[2].argmax() == 5
    categories = {f"c{j}": rng.choice(list("abcde"), 250) for j in range(8)}
    table = pd.DataFrame(
        {"age": rng.integers(18, 80, 250), "income": rng.lognormal(10, 0.5, 250), **categories}
    )
    table.loc[9, "age"] = 420
    assert fit(table, 3).outlier_scores_.argmax() == 9


def test_known_labels_are_matched_by_id():
    x, y = make_blobs(90, 8, random_state=0)
    table = pd.DataFrame(x, index=[f"s{i}" for i in range(90)])
    few = pd.Series(y, table.index)[:20][::-1]
    np.testing.assert_array_equal(fit(table, 3, partial_labels=few).labels_, y)
    with pytest.raises(ValueError, match="'stranger'"):
        fit(table, 3, partial_labels=pd.Series(y, [*table.index[1:], "stranger"]))


def test_known_labels_may_be_signs():
    x, y = make_blobs(90, 8, centers=2, random_state=0)
    model = fit(x, 2, partial_labels=np.where(np.arange(90) < 20, 2.0 * y - 1, np.nan))
    np.testing.assert_array_equal(model.cluster_names_[model.labels_].astype(int), 2 * y - 1)


@pytest.fixture
def small_sample(monkeypatch):
    """Takes the path of large data on a few hundred rows."""
    monkeypatch.setitem(vars(constants.RECIPE), "judged_rows", 200)


@pytest.mark.parametrize("n", [1500, 12_000])
def test_threads_and_row_order_change_nothing(n, monkeypatch):
    monkeypatch.setattr(settings, "usable_cores", lambda: 8)
    x = make_blobs(n, 8, centers=3, cluster_std=6, random_state=0)[0].round(0)
    order = np.random.default_rng(0).permutation(len(x))
    with threadpool_limits(1):
        labels = fit(x, 3).labels_
    with threadpool_limits(8):
        np.testing.assert_array_equal(fit(x[order], 3).labels_, labels[order])


def test_a_finer_graph_cannot_spoil_what_the_sample_found(small_sample, monkeypatch):
    x, y = make_blobs(900, 8, centers=3, random_state=0)
    usual, graphs_only = Candidate.partition, [Candidate.named("raw near")]

    def lost_on_all_rows(candidate, geometry, guess=None):
        return usual(candidate, geometry) if guess is None else np.arange(len(guess)) % 3

    monkeypatch.setattr(Candidate, "partition", lost_on_all_rows)
    monkeypatch.setattr(contest, "entrants", lambda geometry: graphs_only)
    assert ari(y, fit(x, 3).start_labels_) == 1


@pytest.mark.parametrize("merging_is_better", [True, False])
def test_the_better_cut_of_all_rows_is_kept(merging_is_better, small_sample, monkeypatch):
    x, y = make_blobs(900, 8, centers=3, random_state=0)
    usual, graphs_only = Candidate.partition, [Candidate.named("raw near")]

    def one_blurred(candidate, geometry, guess=None):
        labels = usual(candidate, geometry, guess)
        sharp = guess is None or candidate.merges == merging_is_better
        return labels if sharp else np.where(np.arange(len(labels)) % 50, labels, (labels + 1) % 3)

    monkeypatch.setattr(Candidate, "partition", one_blurred)
    monkeypatch.setattr(contest, "entrants", lambda geometry: graphs_only)
    assert ari(y, fit(x, 3).start_labels_) == 1


def test_a_small_group_of_large_data_takes_no_rows_from_a_large_one():
    x, y = make_blobs([3700, 200, 40], centers=6 * np.eye(3, 8), random_state=7)
    assert ari(y, fit(x, 3).labels_) > 0.97


@pytest.mark.filterwarnings("error")
def test_one_large_cloud_is_one_cluster_with_no_warning():
    assert fit(np.random.default_rng(0).normal(size=(3000, 2))).n_clusters_ == 1


def test_distant_towns_of_many_hot_spots_are_stable():
    rng, y = np.random.default_rng(0), np.repeat([0, 1, 2], 80)
    spots = rng.normal(np.array([[0, 0], [100, 0], [0, 100]])[y], 3)
    model = RBSMF(3, n_resamples=5, random_state=0).fit(rng.normal(np.repeat(spots, 50, axis=0), 1e-3))
    assert ari(np.repeat(y, 50), model.labels_) == 1 and model.cluster_stability_.min() > 0.95


def test_a_mixture_that_was_fitted_to_some_rows_places_all(small_sample, monkeypatch):
    rng, y = np.random.default_rng(0), np.repeat([0, 1, 2], [2000, 1000, 4])
    means, spreads = np.array([[0, 0], [4, 0], [0, 60]]), np.array([[0.5, 4], [1.5, 0.5], [1, 1]])
    x = rng.normal(means[y], spreads[y])
    monkeypatch.setitem(vars(constants.RECIPE), "mixture_rows", 600)
    monkeypatch.setattr(contest, "entrants", lambda geometry: [Candidate.named("raw near mixture")])
    known = np.where(np.arange(len(y)) % 100 == 0, y, -1)
    odds = stats.norm.logpdf(x[:, None], means, spreads).sum(axis=2) + np.log(np.bincount(y))
    labels = fit(x, 3, partial_labels=known).labels_
    assert np.mean(labels == odds.argmax(axis=1)) > 0.99 and (labels[-4:] == 2).all()
    np.testing.assert_array_equal(labels[known >= 0], y[known >= 0])


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_data_with_no_dominant_axis_is_seen_in_detail(form):
    faint, strong = planted.make("faint", FIRST), planted.make("multiples", FIRST)
    assert fit(form(faint.x), faint.k).candidates_.name.str.startswith("detailed").any()
    assert not fit(form(strong.x), strong.k).candidates_.name.str.startswith("detailed").any()


@pytest.mark.parametrize("seed", SEEDS)
def test_a_small_group_survives_the_sample(seed, small_sample):
    x, y = make_blobs([500, 496, 4], centers=[[0, 0], [12, 0], [0, 60]], random_state=seed)
    assert ari(y, fit(x, 3).labels_) == 1


def test_many_float32_rows_far_from_zero():
    x, y = make_blobs(100_000, 8, centers=3, random_state=0)
    x = np.float32(x + 1e5)
    model = fit(x, 3)
    assert ari(y, model.labels_) == 1 and np.mean(model.predict(x) == model.labels_) == 1
    means = [x[model.labels_ == cluster].mean(axis=0, dtype=float) for cluster in range(3)]
    np.testing.assert_allclose(model.cluster_centers_, means, atol=1e-6, rtol=0)


def _in_a_fork(model, x):
    assert len(model.predict(x)) == len(x)
    with pytest.raises(RuntimeError, match="forked"):
        model.fit(x)


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_worker_predicts_and_refuses_to_fit():
    x = make_blobs(90, 8, random_state=0)[0]
    worker = multiprocessing.get_context("fork").Process(target=_in_a_fork, args=(fit(x, 3), x), daemon=True)
    worker.start()
    worker.join(60)
    assert worker.exitcode == 0
