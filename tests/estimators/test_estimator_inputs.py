"""Raw data as people bring it."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import load_digits, load_iris, load_wine, make_blobs
from sklearn.metrics import adjusted_rand_score as ari
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import kneighbors_graph

from rbsmf_jax import RBSMF, datasets

X, Y = make_blobs(90, 8, centers=3, center_box=(5, 25), random_state=0)


def fit(x, k=3, **options):
    return RBSMF(k, random_state=0, **options).fit(x)


def changed(index, value):
    x = X.copy()
    x[index] = value
    return x


@pytest.mark.parametrize(
    "x",
    [
        X * 1e-20,
        X * 1e20,
        X + 1e9,
        -X,
        changed(np.s_[:, 2], 0),
        changed(np.s_[:, 2], 7),
        X.astype(np.uint8),
        X.astype(np.float16),
        X.tolist(),
        X.astype(object),
        sparse.coo_matrix(X),
        pd.DataFrame(X).convert_dtypes(),
    ],
)
def test_same_groups_in_any_form(x):
    model = fit(x)
    assert ari(Y, model.labels_) == 1
    assert np.isfinite([model.confidence_, model.outlier_scores_]).all()


def test_zero_rows_leave_the_rest_alone():
    model = fit(changed(np.s_[:5], 0))
    assert ari(Y[5:], model.labels_[5:]) == 1 and np.isfinite(model.outlier_scores_).all()
    assert model.outlier_scores_[5:].max() < 3


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("scale", [True, False])
@pytest.mark.parametrize("x", [changed(0, X[0] * 1e6), changed((0, 3), 1e9), changed((0, 3), -1e300)])
def test_one_wild_row(x, scale, form):
    model = fit(form(x), scale=scale)
    assert ari(Y[1:], model.labels_[1:]) == 1
    assert model.outlier_scores_.argmax() == model.confidence_.argmin() == 0
    assert np.abs(model.cluster_centers_).max() < 30


def test_noise_rows_are_found():
    x = changed(np.s_[:9], 10 * np.ptp(X) * np.random.default_rng(0).uniform(-0.5, 0.5, (9, 8)))
    model = fit(x)
    assert ari(Y[9:], model.labels_[9:]) == 1
    assert roc_auc_score(np.arange(90) < 9, model.outlier_scores_) == 1


@pytest.mark.parametrize("mark", [np.nan, None, "", "?", "NA"])
def test_missing_cells_are_not_zeros(mark):
    gaps = np.random.default_rng(0).random(X.shape) < 0.2
    model = fit(pd.DataFrame(np.where(gaps, mark, (X + 1000).astype(object))))
    assert ari(Y, model.labels_) == 1 and model.n_missing_ == gaps.sum()
    assert model.cluster_centers_.min() > 1000


def test_text_columns_are_encoded():
    vote = datasets.load("vote")
    words = pd.DataFrame(np.select([vote.x == 1, vote.x == 0], ["y", "N"], "?"))
    model = fit(words, 2)
    np.testing.assert_array_equal(model.labels_, fit(vote.x, 2).labels_)
    assert ari(vote.y, model.labels_) > 0.45 and model.n_missing_ == np.isnan(vote.x).sum()
    unseen, blank = words[:20].copy(), words[:20].copy()
    unseen[0], blank[0] = "maybe", np.nan
    np.testing.assert_array_equal(model.transform(unseen), model.transform(blank))


@pytest.mark.parametrize("seed", range(3))
def test_units_and_order_hardly_matter(seed):
    rng, x = np.random.default_rng(seed), load_wine().data
    rows, columns = rng.permutation(len(x)), rng.permutation(x.shape[1])
    other = (x * 10 ** rng.uniform(-6, 6, 13) + rng.normal(0, 100, 13))[rows][:, columns]
    assert ari(fit(x).labels_[rows], fit(other).labels_) > 0.9


def test_scaling_can_be_switched_off():
    rng = np.random.default_rng(0)
    x = np.column_stack([rng.normal(100 * (Y == 0), 8), rng.normal(np.arange(90) % 2, 0.001)])
    assert ari(Y == 0, fit(x, 2, scale=False).labels_) == 1
    x[:, 0] = rng.uniform(0, 100, 90)
    assert ari(np.arange(90) % 2, fit(x, 2).labels_) == 1


def test_own_graph_decides():
    groups = np.arange(90) % 3
    graph = sparse.csr_array((groups[:, None] == groups) * 1e-6)
    x = np.random.default_rng(0).random((90, 8))
    assert ari(groups, RBSMF(3, random_state=0).fit_predict(x, graph=graph)) == 1


@pytest.mark.parametrize("kind", ["star", "isolated", "pieces"])
def test_awkward_graphs(kind):
    i, j = np.indices((90, 90))
    graph = {"star": i == 0, "isolated": (Y[i] == Y[j]) & (i * j > 0), "pieces": i // 9 == j // 9}[kind]
    model = RBSMF(3, random_state=0).fit(X, graph=graph)
    assert len(set(model.labels_)) == 3
    np.testing.assert_allclose(model.graph_.sum(axis=1), 1, atol=1e-5)


@pytest.mark.parametrize(("x", "k"), [(X[:, :7], 8), (X, 1), (X[:6], 6), (X[:2], 2)])
def test_extreme_k(x, k):
    assert len(set(fit(x, k).labels_)) == k


def test_wide_sparse_input_stays_sparse(monkeypatch):
    rng = np.random.default_rng(0)
    words = 15_000 * Y[:, None] + rng.integers(60, size=(90, 30))
    x = sparse.csr_array((np.ones(words.size), words.ravel(), 30 * np.arange(91)), (90, 50_000))
    toarray = sparse.csr_array.toarray

    def small_only(self):
        assert np.prod(self.shape) <= 3 * 50_000
        return toarray(self)

    monkeypatch.setattr(sparse.csr_array, "toarray", small_only)
    model = fit(x)
    assert ari(Y, model.labels_) == ari(Y, model.predict(x)) == 1


@pytest.mark.parametrize(
    ("x", "options", "message"),
    [
        (X[:2], {}, "only 2 samples; 3 clusters"),
        (np.tile(X[:2], (9, 1)), {}, "only 2 distinct rows"),
        (np.zeros((9, 140)), {}, "only 1 distinct row"),
        (X[:0], {}, "0 sample"),
        (changed((4, 2), np.inf), {}, "row 4, column 2 is infinite"),
        (sparse.csr_array(changed((4, 2), np.inf)), {}, "row 4, column 2 is infinite"),
        (X, {"n_neighbors": 90}, "n_neighbors=90 is too many"),
        (pd.DataFrame({"a": [1, 2, "x", 4]}), {}, "row 2, column 'a'"),
        (pd.DataFrame({"id": [f"s{i}" for i in range(90)]}), {}, "'id' has 90 different texts"),
        (sparse.eye_array(10**6, format="csr"), {"k": 10**5}, r"needs about .* GB"),
    ],
)
def test_errors_name_the_cause(x, options, message):
    with pytest.raises(ValueError, match=message):
        fit(x, **options)


@pytest.mark.parametrize("levels", [["m", "f"], list("abcd")])
def test_an_irrelevant_text_column_does_not_take_over(levels):
    wine = load_wine(as_frame=True)
    table = wine.data.assign(batch=np.random.default_rng(0).choice(levels, len(wine.data)))
    assert ari(wine.target, fit(table).labels_) > 0.75


@pytest.mark.parametrize("k", [3, "auto"])
def test_a_group_of_equal_rows_is_a_cluster(k):
    assert ari(Y, fit(changed(Y == 0, 0), k).labels_) == 1


def test_repeated_answers_keep_their_weight():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=3000)
    assert ari(y, fit(y[:, None] ^ (rng.random((3000, 6)) < 0.1), 2).labels_) > 0.9
    y = rng.integers(3, size=3000)
    assert ari(y, fit(rng.normal(10 * y, 1.5).round()[:, None], "auto").labels_) > 0.95
    assert ari(Y, fit(np.eye(3)[Y], "auto").labels_) == 1


def test_one_group_of_much_repeated_rows_leaves_the_others_their_clusters():
    x, y = load_digits(return_X_y=True)
    rows = np.repeat(np.arange(len(y)), np.where(y == 0, 20, 1))
    assert ari(y[rows], fit(x[rows], 10).labels_) > 0.9


def test_column_types_may_differ_at_predict():
    extra = {"grade": pd.Categorical(Y + 1), "flag": Y == 0, "gene": np.array(["AA", "Aa", "aa"])[Y]}
    table = pd.DataFrame(X).add_prefix("f").assign(**extra)
    model = fit(table)
    expected, names = model.encode(table[:2])
    assert names[-3:] == ["gene=AA", "gene=Aa", "gene=aa"]
    found = model.encode(table[:2].assign(grade=[Y[0] + 1.0, np.nan], flag=[bool(Y[0] == 0), None]))[0]
    expected[1, 8:12] = np.nan
    np.testing.assert_array_equal(found, expected)


def test_masked_cells_are_missing_and_lower_confidence():
    model = fit(np.ma.masked_equal(changed(0, -999), -999))
    assert model.n_missing_ == 8 and model.confidence_[0] == 0 and ari(Y[1:], model.labels_[1:]) == 1


def test_filled_cells_make_no_structure():
    rng = np.random.default_rng(0)
    x = np.column_stack([rng.integers(18, 80, 240), rng.lognormal(10, 0.6, 240), rng.integers(1, 6, 240)])
    assert fit(np.where(rng.random(x.shape) < 0.1, np.nan, x), "auto").n_clusters_ == 1


def test_an_empty_column_has_no_effect():
    x = load_iris().data
    model = fit(np.insert(x, 1, np.nan, axis=1))
    assert np.mean(model.predict(np.insert(x, 1, 1.0, axis=1)) == model.labels_) > 0.97


def test_gaps_in_a_sparse_table_are_filled_as_in_its_dense_copy():
    x = np.where(np.random.default_rng(0).random(X.shape) < 0.15, np.nan, X)
    model = fit(sparse.csr_array(x))
    np.testing.assert_allclose(model.assess(sparse.csr_array(x)), model.assess(x), atol=1e-5)


def test_a_category_beside_many_columns_is_wide_data():
    table = pd.DataFrame(np.random.default_rng(0).normal(Y[:, None], size=(90, 500))).add_prefix("gene ")
    model = fit(table.assign(sex=["m", "f"] * 45))
    assert ari(Y, model.labels_) == 1 and not model.candidates_.name.str.contains("weighted").any()


def test_a_few_repeated_values_are_the_clusters():
    assert ari(Y, fit(50.0 * Y[:, None], "auto").labels_) == 1


@pytest.mark.parametrize("seed", range(6))
def test_the_learned_graph_follows_an_own_graph(seed):
    own = kneighbors_graph(np.random.default_rng(seed).normal(100 * Y[:, None], size=(90, 2)), 6).toarray()
    learned = RBSMF(3, random_state=seed).fit(X, graph=own).graph_.toarray()
    assert learned[own + own.T > 0].sum() > 0.8 * 90
