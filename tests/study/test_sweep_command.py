"""The sweep as its users run it: scores, the run folder, resuming and bad input."""

import csv
import errno
import json
import os
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment
from sklearn.metrics import normalized_mutual_info_score
from sklearn.metrics.cluster import contingency_matrix

from rbsmf_jax import cli, datasets, lloyd
from rbsmf_jax.study import cells, config, lanes, search
from rbsmf_jax.support import settings

ROOT = Path(__file__).parents[2]
SMALL = ["--config.data=ecoli", "--config.model=gnmf", "--config.seeds=3", "--config.chunk=4"]
SMALL += ["--config.start=kmeans", "--config.grid.alpha=0.1,1,100", "--config.params.max_steps=20"]


@pytest.fixture(autouse=True)
def keep_devices(monkeypatch):
    monkeypatch.setattr(settings, "prepare_for_studies", lambda: None)


def sweep(folder, *more):
    return cli.main(["sweep", *SMALL, f"--workdir={folder}", *more])


def read_csv(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def accuracy(truth, labels):
    table = contingency_matrix(truth, labels)
    return table[linear_sum_assignment(-table)].sum() / len(truth)


def test_orl_run_folder(tmp_path):
    """β = 0 divides by zero, so one cell fails; the default cell is added to the grid."""
    arguments = ["--config=configs/orl.py", "--config.seeds=2", "--config.grid.alpha=1"]
    arguments += ["--config.grid.beta=(0,10)", f"--workdir={tmp_path}"]
    command = [sys.executable, "-m", "experiments.sweep", *arguments]
    environment = os.environ | {"JAX_NUM_CPU_DEVICES": "2"}
    done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True, timeout=240)
    assert done.returncode == 0, done.stderr
    for words in ("one compiled call", "tuned on labels", "0.7625", "saw no labels", "2 of 6 lanes failed"):
        assert words in done.stdout

    summary, rows = json.loads((tmp_path / "summary.json").read_text()), read_csv(tmp_path / "lanes.csv")
    assert (summary["format"], summary["lanes"], summary["failed_lanes"]) == (1, 6, 2)
    assert [row["status"] for row in rows] == ["not_finite"] * 2 + ["converged"] * 4
    means = np.array([float(row["acc"]) for row in rows]).reshape(3, 2).mean(axis=1)
    assert summary["tuned"]["acc"] == pytest.approx(np.nanmax(means))
    assert summary["default"]["acc"] == pytest.approx(means[2])
    assert json.loads((tmp_path / "config.json").read_text())["versions"]["jax"] == jax.__version__
    assert (tmp_path / "heatmap.png").read_bytes().startswith(b"\x89PNG")

    orl, best, lane = datasets.load("orl"), np.load(tmp_path / "best.npz"), summary["best_lane"]
    assert (best["U"].shape, best["V"].shape) == ((168, 40), (400, 40))
    np.testing.assert_allclose(best["S"].sum(axis=1), 1, atol=1e-4)
    assert accuracy(orl.y, best["labels"]) == pytest.approx(lane["acc"], abs=0.01)
    nmi = normalized_mutual_info_score(orl.y, best["labels"], average_method="geometric")
    assert nmi == pytest.approx(lane["nmi"], abs=0.01)


def test_a_full_disk_keeps_finished_chunks_and_the_command_resumes(tmp_path, monkeypatch, capsys):
    assert sweep(tmp_path / "whole", "--config.chunk=3") == 0
    folder, calls, fit = tmp_path / "cut", [], lanes._fit
    monkeypatch.setattr(lanes, "_fit", lambda *args: calls.append(args) or fit(*args))

    def fsync(_):
        if len(calls) == 2:
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fsync)
        assert sweep(folder) == 1
    assert capsys.readouterr().err.endswith("No space left on device\n")
    assert sorted(path.suffix for path in contents(folder)) == [".json", ".npz"]
    assert sweep(folder) == 0
    assert len(calls) == 4  # three chunks, and the one that was lost
    rows = read_csv(folder / "lanes.csv")
    assert rows == read_csv(tmp_path / "whole" / "lanes.csv")
    assert {row["status"] for row in rows} == {"fixed_steps"}

    ecoli = datasets.load("ecoli")
    start = jax.jit(lloyd.kmeans, static_argnums=2)(jax.random.key(1), ecoli.unit_scaled(), ecoli.k)
    assert float(rows[1]["start_acc"]) == pytest.approx(accuracy(ecoli.y, np.asarray(start)), abs=1e-5)

    before = contents(folder)
    assert sweep(folder, "--config.params.tol=0.5") == 1
    assert "another config, which differs in params" in capsys.readouterr().err
    assert contents(folder) == before

    next((folder / "chunks").iterdir()).write_text("damaged")
    assert sweep(folder) == 1
    assert "is damaged. Delete it" in capsys.readouterr().err


def test_a_padded_last_chunk_adds_no_lanes(tmp_path):
    assert sweep(tmp_path, "--config.seeds=7", "--config.grid.alpha=100", "--config.chunk=3") == 0
    assert [int(row["seed"]) for row in read_csv(tmp_path / "lanes.csv")] == list(range(7))


def test_a_folder_of_other_files_is_left_alone(tmp_path, capsys):
    (tmp_path / "summary.json").write_text("mine")
    assert sweep(tmp_path) == 1
    assert "not a run folder" in capsys.readouterr().err
    assert contents(tmp_path) == {tmp_path / "summary.json": b"mine"}


def test_lanes_out_of_steps_are_never_best(capsys):
    unfinished = ["--config.data=ecoli", "--config.model=kmeans", "--config.params.max_steps=1"]
    assert cli.main(["sweep", *unfinished, "--config.seeds=2"]) == 1
    printed = capsys.readouterr()
    assert "2 of 2 lanes failed: 2 out of steps" in printed.out
    assert "best cell" not in printed.out
    assert cells.best([{"acc": 0.9, "failed_lanes": 1}, {"acc": 0.5, "failed_lanes": 0}])["acc"] == 0.5


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        ("--config=configs/orll.py", "Did you mean configs/orl.py?"),
        ("--config=pyproject.toml", "must define get_config()"),
        ("configs/orl.py", "--config=FILE"),
        ("--wordkir=x", "wordkir"),
        ("--config.sedes=2", "Did you mean seeds?"),
        ("--config.seeds=two", "seeds=two"),
        ("--config.seeds=0", "at least 1"),
        ("--config.seeds=1000000", "at most 1,000,000"),
        ("--config.data=ORLL", "no data set"),
        ("--config.model=gnfm", "Did you mean gnmf?"),
        ("--config.params.rhoo=1.1", "Did you mean rho?"),
        ("--config.params.loss=l3", "no loss"),
        ("--config.params=1", "params=1"),
        ("--config.grid.alpha=-1", "not negative"),
        ("--config.grid.alpha=()", "at least one value"),
        ("--config.grid.max_steps=1,2", "fixed for a whole sweep"),
        ("--config.neighbours=400", "from 1 to 399"),
        ("--config.weighting=gauss", "no weighting"),
        ("--processes=2", "--coordinator=HOST:PORT"),
    ],
)
def test_bad_input_gets_one_line_and_no_folder(argument, message, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(ROOT)
    assert cli.main(["sweep", argument, f"--workdir={tmp_path / 'run'}"]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert not (tmp_path / "run").exists()


def test_every_config_names_its_data():
    files = sorted((ROOT / "configs").glob("*.py"))
    assert {config.resolve(search.preset(), file).data for file in files} == {f.stem for f in files}
    assert {file.stem for file in files} == set(datasets.NAMES) - {"orl32"}
