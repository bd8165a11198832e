"""The experiments, on tiny settings, and the pieces that they share."""

import csv

import numpy as np
import pytest

from experiments import ablation, compare, dmr, losses, noise, outliers, report
from rbsmf_jax import datasets
from rbsmf_jax.study import config, published, trials
from rbsmf_jax.study.data import Data
from rbsmf_jax.study.folder import Folder
from rbsmf_jax.sweep import combinations


def run(experiment, folder, **fields):
    experiment.run(
        config.resolve(
            experiment.PRESET, None, [f"--config.{name}={value}" for name, value in fields.items()]
        ),
        folder,
    )


def read_csv(path):
    return list(csv.DictReader(path.read_text("utf-8").splitlines()))


def test_hx_nmf_weighs_outliers_less_and_stays_nearer_the_line(tmp_path):
    run(outliers, tmp_path)
    plain, l21, hx = read_csv(tmp_path / "table2.csv")
    assert float(hx["degrees off the line"]) < float(l21["degrees off the line"]) < 5
    assert float(plain["degrees off the line"]) > 20
    for seed in range(10):
        fit = outliers.fit("Hx-NMF", seed)
        residuals = np.linalg.norm(fit.points - fit.reconstruction, axis=1)[-6:]
        np.testing.assert_allclose(fit.outlier_weights, 1 / (residuals * (1 + residuals)), rtol=1e-3)
        assert fit.outlier_weights.max() < outliers.fit("L21-NMF", seed).outlier_weights.min()


def test_compare_goes_on_without_a_missing_set_and_resumes(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("RBSMF_DATA_DIR", str(tmp_path / "no data"))
    fields = {"datasets": "jaffe,ecoli", "methods": "k-means,RBSMF", "weights": "1,10", "seeds": "3"}
    monkeypatch.setattr(Folder, "write_figure", lambda _, stem, figure: (folder / f"{stem}.png").touch())
    run(compare, folder := tmp_path / "compare", **fields)
    assert "jaffe is left out: JAFFE may not be redistributed" in capsys.readouterr().out

    fits = [row for row in read_csv(folder / "lanes.csv") if row["method"] == "RBSMF"]
    scores = np.array([[float(row["acc"]), float(row["nmi"])] for row in fits]).reshape(4, 3, 2)
    best = scores[scores[..., 0].mean(axis=1).argmax()]
    acc, nmi = (read_csv(folder / f"{score}.csv")[-1] for score in ("acc", "nmi"))
    assert acc["method"] == "RBSMF (tuned)"
    assert float(acc["ecoli"]) == pytest.approx(best[:, 0].mean(), abs=1e-5)
    assert float(acc["ecoli std"]) == pytest.approx(best[:, 0].std(), abs=1e-5)
    assert float(nmi["ecoli"]) == pytest.approx(best[:, 1].mean(), abs=1e-5)
    beside_the_paper = read_csv(folder / "table5.csv")
    assert [row["ecoli published"] for row in beside_the_paper] == ["0.5747", "0.6332"]
    assert (
        beside_the_paper[-1]["ecoli"] == read_csv(folder / "acc_from_kmeans.csv")[-1]["ecoli"] != acc["ecoli"]
    )
    assert "regroup the start along the graph: RBSMF." in (folder / "table5.md").read_text("utf-8")
    assert "regroup" not in (folder / "acc.md").read_text("utf-8")
    assert {"table7.tex", "table7.md", "fig5.png", "overview.png"} <= {path.name for path in folder.iterdir()}

    run(compare, folder, **fields)
    assert "devices:" not in capsys.readouterr().out, "no lane is fitted again"

    page = tmp_path / "page.md"
    unrun = "<!-- begin dmr -->\nkept\n<!-- end dmr -->\n"
    page.write_text(f"before\n<!-- begin compare -->\nstale\n<!-- end compare -->\nafter\n{unrun}")
    run(report, tmp_path, page=str(page))
    text = page.read_text("utf-8")
    assert text.startswith("before\n") and text.endswith(f"after\n{unrun}") and "stale" not in text
    assert (folder / "table5.md").read_text("utf-8") in text and "jaffe is left out" in text
    assert (tmp_path / "figures" / "compare-fig5.png").exists()


def test_each_repeat_of_random_data_has_its_own_draw():
    trial = trials.Trial(Data("orl", block=4), noise.METHODS["k-means"], seeds=3)
    drawn = [trial.problem(chunk.lanes[0]).x for chunk in trials.chunks(trial, trial.lanes, 360)]
    assert len({np.asarray(x).tobytes() for x in drawn}) == 3


def test_noise_is_one_square_on_four_faces_of_each_person():
    clean, noisy = Data("orl", (28, 23)).load(), Data("orl", (28, 23), block=6).load(1)
    changed = (clean.x != noisy.x).reshape(-1, 28, 23)
    hit = changed.any(axis=(1, 2))
    assert np.bincount(clean.y[hit]).tolist() == [4] * 40
    assert all(c.sum() == 36 and c.any(axis=0).sum() == c.any(axis=1).sum() == 6 for c in changed[hit])


def test_a_subset_keeps_whole_classes_apart():
    orl, subset = datasets.load("orl"), Data("orl", classes=7).load(2)
    owners = {row.tobytes(): y for row, y in zip(orl.unit_scaled().astype(np.float32), orl.y, strict=True)}
    pairs = {(owners[row.tobytes()], y) for row, y in zip(subset.x, subset.y, strict=True)}
    assert subset.x.shape == (70, 168) and len(pairs) == len(dict(pairs)) == subset.k == 7


def test_every_cell_of_the_papers_has_valid_settings_and_a_published_figure():
    for method in (*compare.METHODS.values(), *dmr.methods(dmr.PRESET).values(), *ablation.VARIANTS.values()):
        method.check(Data("orl").load())
    wanted = [("compare", d, m) for d in compare.PRESET.data for m in compare.PRESET.methods if "," not in m]
    wanted += [("noise", "orl", m, block) for m in list(noise.METHODS)[:-1] for block in noise.PRESET.blocks]
    wanted += [
        ("dmr", d, m, k) for d, ks in dmr.PRESET.classes.items() for k in ks for m in dmr.PRESET.methods[1:]
    ]
    assert len(wanted) == 191 and all(published.scores(*cell) for cell in wanted)


def test_the_graph_methods_of_the_slides_tune_equally_many_cells():
    cells = {name: len(combinations(method.grid)) for name, method in dmr.methods(dmr.PRESET).items()}
    assert cells["SDNMF"] == cells["GNMF"] == cells["DMR-NMF"] > 1


def test_losses(tmp_path):
    run(losses, tmp_path, residuals="3")
    (row,) = read_csv(tmp_path / "losses.csv")
    assert (float(row["Hx loss"]), float(row["Hx weight"])) == pytest.approx((np.log(4), 1 / 12))
