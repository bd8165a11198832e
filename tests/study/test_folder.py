"""Run folders: what they keep, when they resume, and what they refuse."""

import errno
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from study_cases import OWN, ROOT, THRESHOLD_MODEL, contents, read_csv, write_own_files

from rbsmf_jax import cli
from rbsmf_jax.losses import Loss
from rbsmf_jax.study import identity, lanes, search
from rbsmf_jax.study.trials import Chunk

pytestmark = pytest.mark.usefixtures("drawn", "no_judge")

FORMAT_1 = ROOT / "tests" / "golden" / "format1"
FORMAT_1_COMMAND = ["sweep", "--config.data=ecoli", "--config.seeds=2", "--config.chunk=2"]
FORMAT_1_COMMAND += ["--config.grid.alpha=1,10", "--config.grid.beta=10", "--workdir=old"]


@pytest.fixture
def fitted(monkeypatch):
    """The user's files are written. The list gets the number of lanes in each chunk that is fitted."""
    write_own_files()
    counts, fit = [], Chunk.fit
    monkeypatch.setattr(
        Chunk, "fit", lambda chunk, batch: counts.append(len(chunk.lanes)) or fit(chunk, batch)
    )
    return counts


def sweep(*more):
    return cli.main(["sweep", *OWN, "--config.labels=kind", *more])


def test_a_full_disk_keeps_finished_chunks_and_the_command_resumes(fitted, monkeypatch, capsys):
    def fsync(_):
        if len(fitted) == 2:
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fsync)
        assert sweep("--workdir=cut", "--config.chunk=2") == 1
    assert "No space left on device" in capsys.readouterr().err
    assert sorted(path.suffix for path in contents("cut")) == [".json", ".npz"]
    assert sweep("--workdir=cut", "--config.chunk=3") == 0
    assert sweep("--workdir=cut") == 0
    assert fitted == [2, 2, 2, 2]  # one saved, one lost, and then the four that were left
    assert sweep("--workdir=whole") == 0
    assert read_csv("cut/lanes.csv") == read_csv("whole/lanes.csv")

    next(Path("cut/chunks").iterdir()).write_text("damaged")
    assert sweep("--workdir=cut") == 1
    assert "is damaged. Delete it" in capsys.readouterr().err


def test_a_padded_last_chunk_adds_no_lanes(fitted):
    assert sweep("--workdir=run", "--config.seeds=3", "--config.grid.cut=0.2", "--config.chunk=2") == 0
    assert fitted == [2, 1] and [row["seed"] for row in read_csv("run/lanes.csv")] == ["0", "1", "2"]


def test_long_work_is_split_into_calls_that_show_progress(fitted, monkeypatch, capsys):
    assert sweep("--workdir=short") == 0 and not capsys.readouterr().err
    monkeypatch.setattr(lanes, "CALL_WORK", 1)
    assert sweep("--workdir=long") == 0 and "call 2 of 2" in capsys.readouterr().err
    assert fitted == [6, 3, 3] and read_csv("long/lanes.csv") == read_csv("short/lanes.csv")


def test_another_config_other_data_or_other_files_are_left_alone(fitted, capsys):
    assert sweep("--workdir=run") == 0
    before = contents("run")
    for change, field in ("--config.params.c=2", "params.loss"), ("--config.grid.tol=0.1", "axes"):
        assert sweep("--workdir=run", change) == 1
        assert field in capsys.readouterr().err.partition("another config, which differs in")[2]
    Path("mine.csv").write_text(Path("mine.csv").read_text().replace("150.000", "151.000"))
    assert sweep("--workdir=run") == 1
    assert "differs in samples" in capsys.readouterr().err
    assert contents("run") == before

    assert sweep("--workdir=.") == 1
    assert "not a run folder" in capsys.readouterr().err


def test_edited_code_resumes_only_if_its_numbers_are_the_same(fitted, capsys):
    assert sweep("--workdir=run") == 0
    Path("mine.py").write_text(f"# A comment.\n{THRESHOLD_MODEL}")
    assert sweep("--workdir=run") == sweep("--workdir=run") == 0
    assert fitted == [6, 3]  # a lane of each cell, once
    before = contents("run")
    Path("mine.py").write_text(THRESHOLD_MODEL.replace("> params.cut", "> jnp.minimum(params.cut, 0.6)"))
    assert sweep("--workdir=run") == 1
    assert "other code, which gave other numbers" in capsys.readouterr().err
    assert contents("run") == before


def test_each_config_has_a_default_folder_of_its_own(fitted):
    assert sweep() == sweep() == sweep("--config.params.c=2") == 0
    assert fitted == [6, 6] and len(list(Path("runs").iterdir())) == 2


def test_losses_differ_by_an_attribute_that_their_repr_hides():
    class Scaled(Loss):
        def __init__(self, scale):
            object.__setattr__(self, "scale", scale)

    def closure(scale):
        return lambda target: scale * target

    assert repr(Scaled(1.0)) == repr(Scaled(2.0))
    long = np.zeros(10_000)
    for make in Scaled, closure, lambda scale: Scaled(np.insert(long, 5000, scale)):
        assert identity.digest(make(1.0)) == identity.digest(make(1.0)) != identity.digest(make(2.0))


def test_the_source_includes_what_a_model_imports_and_a_loss_in_the_config():
    def digest():
        model = search.Method("imports_a_helper.py").module
        return identity.source_digest([model]), identity.source_digest([model.Mine()])

    Path("a_helper.py").write_text("def twice(r):\n    return 2 * r\n")
    loss = "from a_helper import twice\nclass Mine(Loss):\n    def value(self, r):\n        return twice(r)\n"
    Path("imports_a_helper.py").write_text(THRESHOLD_MODEL + loss)
    first = digest()
    assert digest() == first
    Path("a_helper.py").write_text("def twice(r):\n    return 3 * r\n")
    assert not set(digest()) & set(first)


def test_a_finished_folder_of_format_1_gives_its_table_and_stays_as_it_is(fitted, capsys):
    shutil.copytree(FORMAT_1 / "finished", "old")
    before = contents("old")
    for command in FORMAT_1_COMMAND, ["sweep", "--workdir=old", "--config.params.loss=hx"]:
        assert cli.main(command) == 0
        printed = capsys.readouterr().out
        assert "rbsmf-jax 0.1.0 finished" in printed
        assert "0.4911  0.4991  0.7589  neighbours=5 alpha=10 beta=10" in printed
    assert cli.main([*FORMAT_1_COMMAND, "--config.seeds=3"]) == 1
    assert "differs in seeds" in capsys.readouterr().err
    assert contents("old") == before and not fitted


def test_a_half_finished_folder_of_format_1_keeps_its_lanes_and_gets_the_rest(fitted, monkeypatch):
    monkeypatch.setattr(search, "_factors", lambda *_: {})  # best.npz would compile a further fit
    shutil.copytree(FORMAT_1 / "half", "old")
    assert cli.main(FORMAT_1_COMMAND) == cli.main(FORMAT_1_COMMAND) == 0
    assert fitted == [1, 2, 2, 2]  # one to confirm the saved cell, the other cell, and the paper's start
    assert cli.main([*FORMAT_1_COMMAND, "--workdir=new"]) == 0  # another processor rounds to other minima
    expected = read_csv("new/lanes.csv")[:2] + read_csv(FORMAT_1 / "finished/lanes.csv")[2:]
    for ours, then in zip(read_csv("old/lanes.csv"), expected, strict=True):
        for name in "alpha", "seed", "acc", "nmi", "objective", "start_acc":
            assert float(ours[name]) == pytest.approx(float(then[name]), rel=1e-4)


def test_a_half_finished_folder_of_format_1_with_other_numbers_is_left_alone(capsys):
    shutil.copytree(FORMAT_1 / "half", "old")
    (chunk,) = Path("old/chunks").iterdir()
    columns = dict(np.load(chunk))
    np.savez(chunk, **columns | {"objective": 1.01 * columns["objective"]})
    before = contents("old")
    assert cli.main(FORMAT_1_COMMAND) == 1
    assert "other numbers. Nothing was changed" in capsys.readouterr().err
    assert contents("old") == before
