"""The sweep as its users run it: on benchmarks, on their own data and models, and with bad input."""

import json
import os
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pytest
from sklearn.metrics import normalized_mutual_info_score
from study_cases import HEIGHTS, KINDS, OWN, ROOT, THRESHOLD_MODEL, accuracy, read_csv, write_own_files

from rbsmf_jax import cli, datasets, lloyd
from rbsmf_jax.study import config, search, tuning
from rbsmf_jax.study.data import from_arrays
from rbsmf_jax.study.methods import WEIGHTS


def column(rows, name):
    return np.array([float(row[name]) for row in rows])


def test_orl_run_folder_under_the_settings_that_ship(tmp_path):
    """β = 0 divides by zero, so one cell fails; the default cell is added to the grid."""
    run = tmp_path / "run"
    arguments = ["--config=configs/orl.py", "--config.seeds=2", "--config.grid.alpha=1"]
    arguments += ["--config.grid.beta=(0,10)", f"--workdir={run}"]
    command = [sys.executable, "-m", "experiments.sweep", *arguments]
    environment = os.environ | {"JAX_NUM_CPU_DEVICES": "2"}
    del environment["XLA_FLAGS"]
    done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True, timeout=400)
    assert done.returncode == 0, done.stderr
    for words in ("0.7625", "from the paper's start", "start alone", "saw no labels", "2 of 6 lanes failed"):
        assert words in done.stdout

    summary, rows = json.loads((run / "summary.json").read_text()), read_csv(run / "lanes.csv")
    assert (summary["format"], summary["lanes"], summary["failed_lanes"]) == (2, 6, 2)
    assert [row["status"] for row in rows] == ["not_finite"] * 2 + ["converged"] * 4
    means = column(rows, "acc").reshape(3, 2).mean(axis=1)
    assert summary["tuned"]["acc"] == pytest.approx(np.nanmax(means))
    assert summary["default"]["acc"] == pytest.approx(means[2])
    assert summary["start_alone"]["acc"] == pytest.approx(column(rows, "start_acc").mean())
    theirs = read_csv(run / "paper_start.csv")
    assert summary["paper_start"]["acc"] == pytest.approx(
        column(theirs[2:], "acc").reshape(2, 2).mean(1).max()
    )
    gaps = column(rows[2:], "objective") / column(theirs[2:], "objective") - 1
    assert gaps.any() and summary["objective_gap"]["median"] == pytest.approx(np.median(gaps))
    assert json.loads((run / "config.json").read_text())["versions"]["jax"] == jax.__version__
    assert (run / "heatmap.png").read_bytes().startswith(b"\x89PNG")
    assert (run / "sensitivity.pdf").read_bytes().startswith(b"%PDF")

    orl, best, lane = datasets.load("orl"), np.load(run / "best.npz"), summary["best_lane"]
    assert (best["U"].shape, best["V"].shape) == ((168, 40), (400, 40))
    np.testing.assert_allclose(best["S"].sum(axis=1), 1, atol=1e-4)
    assert accuracy(orl.y, best["labels"]) == pytest.approx(lane["acc"], abs=0.02)
    nmi = normalized_mutual_info_score(orl.y, best["labels"], average_method="geometric")
    assert nmi == pytest.approx(lane["nmi"], abs=0.02)


def test_a_regrouped_start_is_named_and_shown_beside_the_papers_own(monkeypatch, capsys):
    trials = []
    monkeypatch.setattr(search.lanes, "run", lambda given, *_: trials.extend(given))
    assert cli.main(["sweep", "--config.data=ecoli", "--config.start=kmeans"]) == 0
    assert "kmeans start, regrouped along the graph" in capsys.readouterr().out
    ours, theirs = (trial.method for trial in trials)
    assert vars(ours.params) == vars(theirs.params) | {"regroup": True} and not theirs.regroups


def test_own_file_own_model_and_a_number_of_its_loss(drawn, no_judge):
    write_own_files()
    assert cli.main(["sweep", *OWN, "--config.labels=kind", "--config.grid.c=1,4", "--workdir=run"]) == 0
    rows = read_csv("run/lanes.csv")
    assert len(rows) == 12
    for row in rows:
        tall, c = float(row["cut"]) < HEIGHTS, float(row["c"])
        assert float(row["acc"]) == pytest.approx(accuracy(KINDS, tall), abs=1e-6)
        assert float(row["objective"]) == pytest.approx(c * np.log1p(tall.sum() / c), rel=1e-5)
    assert accuracy(KINDS, np.load("run/best.npz")["labels"]) == 1
    assert drawn["heatmap"].axes[0].get_title() == "mine with the Hx loss on mine.csv"
    assert all(plot.containers[0].has_yerr and plot.get_xlabel() for plot in drawn["sensitivity"].axes)

    x = search.find_data("mine.csv", "kind", search.preset().to_dict()).load().x
    start = jax.jit(lloyd.kmeans, static_argnums=2)(jax.random.key(1), x, 2)
    assert x.shape == (40, 5) and x[3, 1] == 0.5
    assert float(rows[1]["start_acc"]) == pytest.approx(accuracy(KINDS, np.asarray(start)), abs=1e-5)


@pytest.mark.parametrize("labels", ["--config.labels=kind", "--config.read.drop=kind"])
def test_the_judge_picks_a_cell_and_sees_no_label(labels, drawn, capsys):
    def even_sizes(x, partitions):
        assert list(x.columns) == ["height", "weight", "colour"] and x["height"].min() == 100
        return np.array([-abs(partition.mean() - 0.5) for partition in partitions])

    write_own_files()
    summary = search.run(config.resolve(search.preset(), None, [*OWN, labels]), None, even_sizes, lambda x: 2)
    assert summary["judged"]["cut"] == 0.5 and "judge's cell, saw no labels" in capsys.readouterr().out
    best = np.load(next(Path("runs").glob("mine-mine-*/best.npz")))["labels"]
    if "labels" in labels:
        assert summary["tuned"]["cut"] == 0.7 and summary["judged"]["acc"] == 0.8
    else:
        assert summary["tuned"] is None and best.tolist() == (HEIGHTS > 0.5).tolist()


def test_with_no_labels_the_estimator_chooses_k_and_its_judge_finds_the_gap(drawn, capsys):
    rng, truth = np.random.default_rng(0), np.arange(90) % 2
    np.save("mine.npy", 20 * truth[:, None] + rng.normal(size=(90, 6)))
    Path("mine.py").write_text(THRESHOLD_MODEL)
    arguments = ["--config.data=mine.npy", *OWN[1:], "--config.grid.cut=0.1,0.5,0.9,2", "--workdir=run"]
    assert cli.main(["sweep", *arguments]) == 0
    assert "The estimator chooses 2 clusters" in capsys.readouterr().out
    assert accuracy(truth, np.load("run/best.npz")["labels"]) == 1


def test_a_config_file_may_give_arrays_and_the_module_itself(drawn, no_judge):
    Path("threshold_model.py").write_text(THRESHOLD_MODEL)
    Path("own.py").write_text(
        "import numpy as np, threshold_model\n"
        "from rbsmf_jax.study import search\n"
        "def get_config():\n"
        "    config, height = search.preset(), np.linspace(0, 1, 40)\n"
        "    config.data, config.model = np.tile(height, (5, 1)).T, threshold_model\n"
        "    config.labels = [None if 0.2 < h < 0.7 else h > 0.5 for h in height]\n"
        "    return config\n"
    )
    assert cli.main(["sweep", "--config=own.py", *OWN[2:], "--workdir=run"]) == 0
    assert {row["acc"] for row in read_csv("run/lanes.csv")} == {"1.0"}  # every cut parts those with a label
    dotted = ["--config.model=threshold_model", "--workdir=dotted"]
    assert cli.main(["sweep", "--config=own.py", *OWN[2:], *dotted]) == 0
    assert read_csv("dotted/lanes.csv") == read_csv("run/lanes.csv")


def test_dates_sparse_matrices_and_colour_images_become_numbers():
    import pandas as pd
    from scipy import sparse

    table = pd.DataFrame(
        {"day": pd.to_datetime(["2020-01-01", "2020-01-05", None, "2020-01-02"]), "no": np.nan}
    )
    assert from_arrays("t", table).load().x.tolist() == [[0], [1], [0.5], [0.25]]
    assert from_arrays("s", sparse.eye_array(2) * -3, scale=False).load().x.tolist() == [[-3, 0], [0, -3]]
    colour = from_arrays("c", [[0, 1, 2], [4, 4, 4]], image_shape=(1, 1, 3)).load()
    assert colour.x[0].tolist() == [0, 0.25, 0.5] and colour.image_shape is None


def test_lanes_out_of_steps_are_never_best(drawn, no_judge, capsys):
    write_own_files()
    Path("mine.py").write_text(THRESHOLD_MODEL.replace("jnp.float32(0)", "jnp.float32(1)"))
    assert cli.main(["sweep", *OWN, "--config.labels=kind"]) == 1
    printed = capsys.readouterr().out
    assert "6 of 6 lanes failed: 6 out of steps" in printed and "best cell" not in printed
    assert tuning.best([{"acc": 0.9, "failed_lanes": 1}, {"acc": 0.5, "failed_lanes": 0}])["acc"] == 0.5


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (f"--config={ROOT}/configs/orll.py", "configs/orl.py?"),
        ("--config=mine.py", "must define get_config()"),
        ("configs/orl.py", "--config=FILE"),
        ("--wordkir=x", "wordkir"),
        ("--config.sedes=2", "Did you mean seeds?"),
        ("--config.seeds=two", "seeds=two"),
        ("--config.seeds=0", "at least 1"),
        ("--config.seeds=1000000", "at most 1,000,000"),
        ("--config.data=orll", "no data set or file 'orll'. Did you mean orl?"),
        ("--config.data=mine.csv --config.labels=knd", "no column 'knd'"),
        ("--config.data=mine.csv --config.k=41", "40 samples cannot form 41 clusters"),
        ("--config.data=mine.csv --config.k=2 --config.scale=false", "has missing cells"),
        ("--config.data=mine.csv --config.size=4,4", "only the benchmark sets"),
        ("--config.model=gnfm", "Did you mean gnmf?"),
        ("--config.model=absent.py", "no model file absent.py"),
        ("--config.model=partial.py", "The model partial lacks residual."),
        ("--config.params.rhoo=1.1", "Did you mean rho?"),
        ("--config.params.loss=l3", "no loss"),
        ("--config.params.loss=l21 --config.grid.c=1,2", "named 'c'"),
        ("--config.params=1", "params=1"),
        ("--config.grid.alpha=-1", "not negative"),
        ("--config.grid.alpha=()", "at least one value"),
        ("--config.grid.max_steps=1,2", "fixed for a whole sweep"),
        ("--config.model=gnmf --config.grid.beta=1,2", "no parameter of gnmf named 'beta'"),
        ("--config.neighbours=400", "from 1 to 399"),
        ("--config.weighting=gauss", "no weighting"),
        ("--processes=2", "--coordinator=HOST:PORT"),
    ],
)
def test_bad_input_gets_one_line_and_no_folder(arguments, message, capsys):
    write_own_files()
    Path("partial.py").write_text(THRESHOLD_MODEL.replace("def residual", "def other"))
    assert cli.main(["sweep", *arguments.split()]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert not Path("runs").exists()


def test_every_config_spells_out_its_protocol_and_still_takes_another_model():
    files = sorted((ROOT / "configs").glob("*.py"))
    assert {file.stem for file in files} == set(datasets.NAMES) - {"orl32"}
    for file in files:
        fields = config.resolve(search.preset(), file)
        assert (fields.data, fields.grid.to_dict()) == (file.stem, {"alpha": WEIGHTS, "beta": WEIGHTS})
        assert all(
            f"config.{name} = " in file.read_text("utf-8") for name in ("neighbours", "start", "seeds")
        )
    for override, axes in ("--config.model=gnmf", ["alpha"]), ("--config.params.alpha=1", ["beta"]):
        method = search._method(config.resolve(search.preset(), files[0], [override]))
        method.check(search.Data("orl").load())
        assert list(method.grid) == axes
