"""`describe`, `describe_outliers` and `neighbours`, against pandas and brute force."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist

from rbsmf_jax import RBSMF
from rbsmf_jax.recipe import profiles, scale
from rbsmf_jax.support.errors import InputError

TRUTH = np.arange(90) % 3


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    x = rng.normal(20, 1, (90, 4)) + 12 * (np.arange(4) % 3 == TRUTH[:, None])
    frame = pd.DataFrame(x * [1, 1e-3, 1e4, 1], columns=list("abcd"))
    frame["since"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(90 * TRUTH + rng.integers(9, size=90), "D")
    frame["Plan"] = np.array(["Basic", "Gold", "VIP"])[TRUTH]
    frame["member"] = np.where(TRUTH == 1, "Yes", "No")
    frame.loc[85, "Plan"] = "Basic"
    frame.loc[:5, "a"] = np.nan
    frame.loc[10, "c"] = 1e12
    frame.loc[11, "since"] = pd.Timestamp("1900-01-01")
    return frame


@pytest.fixture(scope="module")
def model(table):
    return RBSMF(3, random_state=0).fit(table)


def test_a_table_is_described_in_its_own_units_without_its_gross_outliers(table, model):
    described = model.describe(table)
    kept = model.outlier_scores_ <= 9
    rest, labels = table[kept], model.labels_[kept]
    assert not kept[10:12].any()
    assert len(described) == 3 * 7 and not described.duplicated(["cluster", "feature"]).any()
    for row in described.itertuples():
        column, inside = rest[row.feature], labels == row.cluster
        if row.feature == "since":
            assert abs(row.mean - column[inside].mean()) < pd.Timedelta(seconds=1)
            continue
        found = (row.mean, row.mean_elsewhere)
        if row.feature in ("Plan", "member"):
            column, found = column == row.value, (row.share, row.share_elsewhere)
        expected = column[inside].mean(), column[~inside].mean()
        assert found == pytest.approx(expected)
        assert row.effect == pytest.approx(np.subtract(*expected) / column.std(ddof=0))
    gold = described[described["cluster"] == model.labels_[1]]
    assert gold["effect"].abs().is_monotonic_decreasing and set(gold["value"].dropna()) == {"Gold", "Yes"}


def test_other_rows_are_placed_first_and_other_labels_may_be_given(table, model):
    pd.testing.assert_frame_equal(model.describe(table[::-1]), model.describe(table))
    halves = model.describe(table, np.where(TRUTH == 1, "in", "out")).query("feature == 'member'")
    assert halves[["cluster", "value", "share"]].to_numpy().tolist() == [["in", "Yes", 1], ["out", "No", 1]]
    assert model.describe(table, np.zeros(90)).empty
    with pytest.raises(InputError, match="each of 90"):
        model.describe(table, [0, 1])


def test_outliers_name_their_feature(table, model):
    outliers = model.describe_outliers(table)[:2]
    assert outliers[["row", "feature", "value"]].to_numpy().tolist() == [
        [10, "c", 1e12],
        [11, "since", pd.Timestamp("1900-01-01")],
    ]
    assert outliers["usual"][0] == pytest.approx(
        table["c"][model.labels_ == model.labels_[10]].median(), rel=0.02
    )
    assert model.describe_outliers(table[20:80]).empty
    assert model.describe_outliers(table[80:]).loc[0, ["feature", "value"]].tolist() == ["Plan", "Basic"]


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_markers_are_what_a_cluster_has_more_of_at_one_depth(form, monkeypatch):
    monkeypatch.setattr(profiles, "_BLOCK_CELLS", 1000)
    rates = np.full((90, 150), 0.5)
    rates[:, :3] += 4 * np.eye(3)[TRUTH]
    rates[:, 3] = 20
    x = np.random.default_rng(0).poisson(rates * np.where(TRUTH == 0, 5, 1)[:, None]).astype(float)
    legend = profiles.Legend(range(150), [[]] * 150, ["numbers"] * 150)
    markers = profiles.of_clusters(form(x), legend, TRUTH, np.ones(90, bool), top=3)
    first = markers.groupby("cluster").first()
    assert list(first["feature"]) == [0, 1, 2] and 3 not in list(markers["feature"])
    assert (markers["effect"] > 0).all()
    np.testing.assert_allclose(first["mean"], [x[at == TRUTH, at].mean() for at in range(3)])
    np.testing.assert_allclose(first["share_elsewhere"], [np.mean(x[at != TRUTH, at] > 0) for at in range(3)])


@pytest.mark.parametrize("seed", range(3))
def test_neighbours_never_tie_outliers_or_duplicates_to_strangers(seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(90, 8)) + 12 * (np.arange(8) % 3 == TRUTH[:, None])
    x[:6] += 100 * rng.normal(size=(6, 8))
    x = np.vstack([x, x[rng.choice(np.arange(6, 16), 40)]])
    model = RBSMF(3, n_neighbors=5, random_state=0).fit(x)
    weights, lengths = (graph.toarray() for graph in model.neighbours())
    near, far = np.nonzero(weights > 2e-6)
    points, places = np.unique(model.embedding_, axis=0, return_inverse=True)
    ranks = cdist(points, points).argsort(axis=1).argsort(axis=1)
    assert np.minimum(ranks, ranks.T)[places[near], places[far]].max() <= 5
    assert weights[model.labels_[:, None] != model.labels_].any()  # as PAGA needs
    assert weights.any(axis=1).all() and not weights.diagonal().any()
    np.testing.assert_allclose(weights, weights.T, atol=1e-6)
    expected = cdist(model.embedding_, model.embedding_)
    np.testing.assert_allclose(lengths, np.where(weights, expected, 0), atol=1e-5)
    assert not np.shares_memory(*(graph.indices for graph in model.neighbours()))  # so either can be pruned


def test_a_common_value_of_a_category_is_not_unusual():
    legend = profiles.Legend(["age", "region"], [[], ["EU", "NA"]], ["numbers", "categories"])
    rows, centres = np.array([[0.8, 1], [0.8, 1]]), np.array([[0.5, 0.4], [0.5, 0.02]])
    found = profiles.of_outliers(rows, legend, np.arange(2), centres, scale.linear(np.zeros(2), np.ones(2)))
    assert found.to_numpy().tolist() == [["age", 0.8, 0.5], ["region", "NA", "EU"]]


def test_other_labels_go_by_the_index_and_may_have_no_blank():
    truth = pd.Series(np.arange(90) % 3)
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(90, 8)) + 9 * np.eye(8)[truth])
    model = RBSMF(3, random_state=0).fit(frame)
    pd.testing.assert_frame_equal(model.describe(frame, truth[::-1]), model.describe(frame, truth.to_numpy()))
    with pytest.raises(InputError, match="no blank"):
        model.describe(frame, ["a", "b", None] * 30)


def test_data_with_one_changed_row_is_not_taken_for_the_fitted_data():
    x = np.random.default_rng(0).normal(size=(300, 8)) + 9 * np.eye(8)[np.arange(300) % 3]
    model = RBSMF(3, random_state=0).fit(x)
    x[1, 5] = 1000
    assert model.describe_outliers(x)[["row", "feature"]][:1].to_numpy().tolist() == [[1, 5]]
