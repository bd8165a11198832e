"""RobustNMF as its users meet it. Most matrices fit in 64×64 at rank 4, and so share compiled code."""

import json
from pathlib import Path

import anndata
import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from scipy import sparse, special
from sklearn.decomposition import NMF
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.estimator_checks import check_estimator

from rbsmf_jax import RobustNMF, losses
from rbsmf_jax.models.misfits import PerCell
from rbsmf_jax.models.robust_nmf import Params
from rbsmf_jax.recipe.parts import fitting, storage, together
from rbsmf_jax.support import compiled
from rbsmf_jax.support.errors import InputError

pytestmark = pytest.mark.filterwarnings("ignore:Maximum number of iterations")  # scikit-learn's


def planted(seed=0, n=60, m=40, rank=3, noise=0.03):
    """A clean matrix, a noisy copy and the generator."""
    rng = np.random.default_rng(seed)
    clean = rng.gamma(0.7, size=(n, rank)) @ rng.gamma(0.7, size=(rank, m))
    return clean, np.abs(clean + noise * clean.mean() * rng.standard_normal((n, m))), rng


def counts(seed=0):
    clean, _, rng = planted(seed)
    return rng.poisson(clean / 4).astype(float)


def fitted(x, rank=3, graph=None, **options):
    model = RobustNMF(rank, random_state=0, **options)
    return model, model.inverse_transform(model.fit_transform(x, graph=graph))


def error(found, wanted):
    return np.linalg.norm(found - wanted) / np.linalg.norm(wanted)


def plain(x, rank=3, **options):
    model = NMF(rank, random_state=0, **options)
    return model, model.inverse_transform(model.fit_transform(x))


def test_the_manuals_example():
    page = (Path(__file__).parents[2] / "docs" / "factorization.md").read_text("utf-8")
    exec(page.split("```python\n")[1].split("```")[0], {})


def test_scikit_learns_checks():
    check_estimator(RobustNMF(2), on_skip=None)


@pytest.mark.parametrize("penalties", [{}, {"alpha_W": 0.02, "alpha_H": 0.05, "l1_ratio": 0.4}])
def test_the_squared_fit_and_its_penalties_are_scikit_learns(penalties):
    x = 7 * planted(noise=0.3)[1]
    ours, mine = fitted(x, loss="squared", tol=1e-7, **penalties)
    theirs, reference = plain(x, tol=1e-8, max_iter=5000, **penalties)
    assert error(mine, reference) < 2e-3
    assert ours.reconstruction_err_ == pytest.approx(np.linalg.norm(x - mine), rel=1e-4)
    assert error(ours.inverse_transform(ours.transform(x)), theirs.transform(x) @ theirs.components_) < 2e-3


@pytest.mark.parametrize("penalties", [{}, {"alpha_W": 0.01, "l1_ratio": 1.0}])
def test_the_kl_fit_and_its_penalties_are_scikit_learns(penalties):
    x = 3 * counts()
    ours, mine = fitted(sparse.csr_array(x), loss="kl", tol=1e-6, **penalties)
    theirs, reference = plain(x, solver="mu", beta_loss=1, tol=1e-7, max_iter=2000, **penalties)
    assert ours.reconstruction_err_ == pytest.approx(np.sqrt(2 * special.kl_div(x, mine).sum()), rel=1e-3)
    assert ours.reconstruction_err_ < 1.01 * theirs.reconstruction_err_
    assert mine.sum() == pytest.approx(reference.sum(), rel=5e-3)


@pytest.mark.parametrize("seed", range(4))
def test_the_default_costs_little_on_clean_data(seed):
    _, noisy, rng = planted(seed, noise=0.3)
    marked = counts(seed)
    marked[:15, :3] = rng.poisson(rng.gamma(2, 300, (15, 1)), (15, 3))  # a cell type's marker genes
    for x in (noisy, counts(seed), marked, noisy * rng.lognormal(0, 2, 40)):
        model, mine = fitted(x)
        assert error(mine, x) < error(plain(x)[1], x) + 0.02
        moves = np.linalg.norm(model.inverse_transform(model.transform(x)) - mine, axis=1)
        assert np.sort(moves)[-2] < 0.01 * np.linalg.norm(mine)  # a row may have two minima


@pytest.mark.parametrize("size", [30, 1e3, 1e9])
@pytest.mark.parametrize("share", [0.002, 0.05])
def test_stray_cells_are_found_and_left_out(size, share):
    clean, x, rng = planted()
    stray = rng.random(x.shape) < share
    x[stray] += size
    model, mine = fitted(x)
    weights = model.cell_weights(x)
    assert error(mine, clean) < 0.03
    assert weights[stray].max() < 0.05 < 0.9 < weights[~stray].mean()


@pytest.mark.parametrize(("n", "m"), [(60, 40), (30, 20), (15, 60), (64, 10)])
@pytest.mark.parametrize("share", [0.006, 0.15])
def test_gross_outliers_take_no_component_of_a_small_matrix(n, m, share):
    for seed in range(4):
        clean, x, rng = planted(seed, n, m, rank=2)
        stray = rng.random(x.shape) < share
        x[stray] += clean.max() * (3 if seed % 2 else 10 ** rng.uniform(0.5, 6, stray.sum()))
        components = fitted(x, 2)[0].components_
        assert error(clean @ np.linalg.pinv(components) @ components, clean) < 0.05


def test_a_fit_that_nears_an_outlier_does_not_trust_it_for_that():
    x = counts()
    model = RobustNMF(3, random_state=0)
    usage = model.fit_transform(x)
    model.components_[:, 0] *= 1e4
    x[:, 0] = 4 * usage @ model.components_[:, 0]
    assert model.cell_weights(x, usage)[x[:, 0] > 1e3, 0].max() < 0.2


def patched_images(seed):
    """8×8 images of four overlapping bumps, and which pixels a 4×4 patch covers in half of them."""
    rng, grid = np.random.default_rng(seed), np.mgrid[:8, :8].reshape(2, -1).T
    bumps = np.exp(-np.sum((grid - np.array([[2, 2], [2, 5], [5, 2], [5, 5]])[:, None]) ** 2, axis=2) / 6)
    covered = np.zeros((64, 8, 8), bool)
    for image, (top, left) in zip(covered[::2], rng.integers(5, size=(32, 2)), strict=True):
        image[top : top + 4, left : left + 4] = True
    clean = rng.uniform(0.5, 1, (64, 4)) @ bumps
    return clean, np.abs(clean + 0.02 * rng.standard_normal(clean.shape)), covered.reshape(64, 64)


@pytest.mark.parametrize("shade", [0, 2.5])
def test_patches_are_removed_from_new_samples_too(shade, tmp_path):
    clean, x, covered = patched_images(0)
    x[covered] = shade
    model, mine = fitted(x, 4)
    assert error(mine[covered], clean[covered]) < 0.3 * error(plain(x, 4)[1][covered], clean[covered])
    model.save(tmp_path / "parts.npz")
    loaded = RobustNMF.load(tmp_path / "parts.npz")
    np.testing.assert_array_equal(loaded.transform(x), model.transform(x))
    assert np.median(loaded.cell_weights(x)[covered]) == 0


@pytest.mark.parametrize("seed", range(4))
def test_groups_and_long_tails_are_not_taken_for_patches(seed):
    """Leaving out either would suit the typical cell better, since the rank is too low for all of X."""
    rng = np.random.default_rng(seed)
    groups = rng.gamma(2, size=(5, 8))[rng.integers(5, size=64)] * rng.lognormal(0, 0.05, (64, 8))
    table = rng.uniform(1, 9, (64, 8))
    table[:, 0] = rng.lognormal(4, 1, 64)
    for x in (groups, table):
        assert RobustNMF(4, random_state=0).fit(x).cell_weights(x).min() > 0


def test_stray_cells_get_no_component_where_the_signal_is_faint():
    rng = np.random.default_rng(0)
    clean = 3 + rng.exponential(size=(60, 8)) @ rng.exponential(size=(8, 60))
    x = np.where(rng.random(clean.shape) < 0.05, 6 * clean.mean(), clean)
    assert error(fitted(x, 8)[1], clean) < 0.05 * error(plain(x, 8)[1], clean)


def test_in_mostly_zero_data_a_zero_keeps_its_weight_however_it_is_stored():
    x = counts()
    x[5, 7], x[9, 2] = 500, np.nan
    (model, dense), (other, stored) = fitted(x), fitted(sparse.csc_matrix(x))
    assert error(stored, dense) < 0.01
    assert dense[5, 7] < 10
    assert (model.cell_weights(x)[x == 0] == 1).all()
    weights = other.cell_weights(sparse.coo_array(x))
    np.testing.assert_allclose(weights.toarray(), model.cell_weights(x) * (x != 0), atol=0.02)


@pytest.mark.parametrize("per", ["cell", "sample"])
def test_junk_rows_do_not_bend_the_components(per):
    clean, x, rng = planted()
    x[:3] = rng.random((3, 40)) * [[20], [1e3], [1e6]]
    model, mine = fitted(x, per=per)
    assert error(mine[3:], clean[3:]) < 0.03
    assert set(np.argsort(model.sample_weights_)[:3]) == {0, 1, 2}


def test_a_loss_of_ones_own_is_used_and_given_again_to_load(tmp_path):
    class Welsch(losses.Loss):
        def value(self, r):
            return -jnp.exp(-(r**2) / 8)

    clean, x, _ = planted()
    x[4, 4] = 100
    model = RobustNMF(3, loss=Welsch(), random_state=0)
    usage = model.fit_transform(x)
    assert error(usage @ model.components_, clean) < 0.03
    model.save(tmp_path / "own.npz")
    with pytest.raises(InputError, match="a Loss of your own"):
        RobustNMF.load(tmp_path / "own.npz")
    assert RobustNMF.load(tmp_path / "own.npz", Welsch()).cell_weights(x, usage)[4, 4] < 1e-20


@pytest.mark.parametrize("unit", [1e-60, 1e-20, 1e20, 1e60])
def test_units_do_not_matter(unit):
    x = planted()[1]
    x[3, 3] = 50
    assert error(fitted(x * unit)[1] / unit, fitted(x)[1]) < 1e-3


def test_missing_cells_are_filled_in():
    clean, x, rng = planted()
    x[rng.random(x.shape) < 0.4] = np.nan
    x[0], x[:, 0] = np.nan, np.nan
    model, mine = fitted(x)
    assert error(mine[1:, 1:], clean[1:, 1:]) < 0.05
    assert error(model.inverse_transform(model.transform(x[1:]))[:, 1:], clean[1:, 1:]) < 0.05
    assert model.reconstruction_err_ == pytest.approx(np.sqrt(np.nansum((x - mine) ** 2)), rel=1e-3)


@pytest.mark.parametrize(
    "x", [np.zeros((5, 4)), np.ones((5, 4)), np.eye(4), np.ones((1, 3)), np.ones((9, 1))]
)
def test_degenerate_matrices_are_fitted(x):
    np.testing.assert_allclose(fitted(x, 4)[1], x, atol=0.02)


def test_the_graph_smooths_the_usage():
    clean, _, rng = planted(n=3)
    groups = np.arange(60) % 3
    x = rng.poisson(clean[groups] + 1).astype(float)
    graph = groups[:, None] == groups
    rough, built, given = (
        error(fitted(x, alpha=alpha, graph=own)[1], clean[groups] + 1)
        for alpha, own in ((0, None), (10, None), (10, graph))
    )
    means = error(graph @ x / 20, clean[groups] + 1)
    assert given < 1.1 * means
    assert built < 1.25 * means < 0.7 * rough


def test_a_tall_matrix_is_fitted_through_a_sample(monkeypatch):
    monkeypatch.setattr(storage, "BLOCK_CELLS", 1)
    monkeypatch.setattr(fitting, "SAMPLE_ROWS", 200)
    clean, x, rng = planted(n=1500)
    order = np.argsort(clean[:, 0])
    x[rng.random(x.shape) < 0.03] = 99
    assert error(fitted(x[order])[1], clean[order]) < 0.03


def test_sparse_input_is_never_made_dense():
    rows, size = np.repeat(np.arange(40), 10), 130_000  # 68 GB as an array
    x = sparse.coo_array((np.ones(400), (rows, rows % 2 * 10 + np.tile(np.arange(10), 40))), (size, size))
    model = RobustNMF(2, random_state=0).fit(x)
    assert model.reconstruction_err_ < 0.1


@pytest.mark.parametrize("rank", [3, 6])
def test_auto_finds_a_planted_rank_among_outliers(rank):
    _, x, rng = planted(rank, 64, 64, rank, noise=0.1)
    x[rng.random(x.shape) < 0.02] = 100
    model = RobustNMF(random_state=0).fit(x)
    assert model.n_components_ == rank
    assert {1, rank, rank + 1} <= set(model.held_out_errors_)


def test_restarts_tell_true_components_from_a_surplus_one():
    rng = np.random.default_rng(0)
    parts = np.kron(np.eye(3), np.ones(20))
    x = rng.poisson(20 * rng.gamma(0.5, size=(60, 3)) @ parts + 1)
    true, surplus = (RobustNMF(rank, n_init=4, random_state=0).fit(x).stability_ for rank in (3, 4))
    assert true.min() > 0.99
    assert surplus.min() < 0.9


@pytest.mark.parametrize("init", ["random", "nndsvd", "nndsvda", "nndsvdar", "custom"])
def test_every_start_reaches_the_fit(init):
    clean, x, rng = planted()
    given = {"W": rng.random((60, 3)), "H": rng.random((3, 40))} if init == "custom" else {}
    model = RobustNMF(3, init=init, random_state=0)
    assert error(model.fit_transform(x, **given) @ model.components_, clean) < 0.03


def test_compiled_code_is_kept_on_disk_but_not_for_a_loss_of_ones_own(monkeypatch):
    class Own(losses.Hx):
        pass

    used = []
    monkeypatch.setattr(compiled, "kept", lambda jitted: lambda problem, params: used.append(params))
    jax.config.update("jax_disable_most_optimizations", False)  # the fixture puts it back
    program = together.program(lambda problem, params: 0)
    ours, own = (Params(PerCell(loss)) for loss in (losses.Hx(), Own()))
    program(None, ours)
    program(None, own)
    assert used == [ours]


def test_running_out_of_steps_warns():
    with pytest.warns(ConvergenceWarning):
        assert fitted(planted()[1], max_iter=7)[0].n_iter_ == 7


def test_progress_is_shown_only_if_asked_for(capsys):
    fitted(planted()[1])
    assert capsys.readouterr().err == ""
    fitted(planted()[1], verbose=True)
    assert "fitting" in capsys.readouterr().err


def test_an_anndatas_genes_are_matched_by_name():
    x = planted()[1]
    cells = anndata.AnnData(sparse.csr_matrix(x), var=pd.DataFrame(index=[f"g{j}" for j in range(40)]))
    model, mine = fitted(cells)
    assert error(mine, fitted(x)[1]) < 1e-6
    np.testing.assert_array_equal(model.transform(cells[:, ::-1]), model.transform(cells))


def test_a_saved_model_gives_the_same_answers_and_holds_no_sample(tmp_path):
    table = pd.DataFrame(planted(m=8)[1], columns=list("abcdefgh")).assign(kind=["p", "q", "r"] * 20)
    model = RobustNMF(3, loss=losses.Hx(0.5), n_init=4, random_state=0).fit(table)
    model.save(tmp_path / "parts.npz")
    loaded = RobustNMF.load(tmp_path / "parts.npz")
    assert loaded.get_params() == model.get_params()
    assert loaded.encode(table)[1][-3:] == ["kind=p", "kind=q", "kind=r"]
    np.testing.assert_array_equal(loaded.transform(table), model.transform(table))
    np.testing.assert_array_equal(loaded.stability_, model.stability_)
    with np.load(tmp_path / "parts.npz") as file:
        assert not any(60 in file[name].shape for name in file)
        assert json.loads(file["index"].item())["kind"] == "RobustNMF"


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array, lambda x: pd.DataFrame(x, columns=[*"ab2"])])
@pytest.mark.parametrize("value", [-1, np.inf])
def test_a_bad_cell_is_named(store, value):
    x = np.ones((5, 3))
    x[3, 2] = value
    with pytest.raises(InputError, match=r"row 3, column '?2'? is"):
        RobustNMF(2).fit(store(x))


@pytest.mark.parametrize(
    ("options", "given", "message"),
    [
        ({}, {"graph": np.ones((5, 5))}, "no effect with alpha=0"),
        ({"alpha": 1}, {"graph": np.ones((4, 4))}, "must be 5×5"),
        ({}, {"H": np.ones((4, 3))}, "needs init"),
        ({"init": "custom"}, {}, "needs both"),
        ({"init": "custom"}, {"W": np.ones((5, 2)), "H": np.ones((2, 3))}, "must have the shapes"),
        ({"init": "nndsvd"}, {}, "at most 3 components"),
    ],
)
def test_mistakes_are_explained(options, given, message):
    with pytest.raises(InputError, match=message):
        RobustNMF(4, **options).fit(np.ones((5, 3)), **given)
