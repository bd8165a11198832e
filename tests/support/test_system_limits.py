"""Outputs, consoles and memory as other machines have them."""

import io
import os
import stat
import subprocess
import sys

import pytest

from rbsmf_jax.support import memory
from rbsmf_jax.support.atomic import atomic
from rbsmf_jax.support.errors import guarded

linux = pytest.mark.skipif(sys.platform != "linux", reason="modes, links and limits differ elsewhere")


@linux
@pytest.mark.parametrize("mode", [0o600, 0o664, 0o444])
def test_a_replaced_file_keeps_its_mode_and_its_link(tmp_path, mode):
    (tmp_path / "store").mkdir()
    target, link = tmp_path / "store/real", tmp_path / "link.csv"
    target.write_text("old")
    target.chmod(mode)
    link.symlink_to(target)
    with atomic(link) as scratch:
        assert (scratch.parent, scratch.suffix) == (target.parent, ".csv")
        assert stat.S_IMODE(scratch.stat().st_mode) == 0o600
        scratch.write_text("new")
    assert link.is_symlink() and target.read_text() == "new" and list(target.parent.iterdir()) == [target]
    assert stat.S_IMODE(target.stat().st_mode) == mode


@linux
def test_a_new_file_has_the_usual_mode_and_a_pipe_is_not_replaced(tmp_path):
    (tmp_path / "usual").touch()
    with atomic(tmp_path / "new") as scratch:
        scratch.write_text("new")
    assert (tmp_path / "new").stat().st_mode == (tmp_path / "usual").stat().st_mode
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(OSError, match="not a regular file"), atomic(tmp_path / "pipe"):
        pass


def test_a_console_that_lacks_a_letter_stops_nothing(monkeypatch):
    console = io.TextIOWrapper(io.BytesIO(), "cp1252", write_through=True)
    monkeypatch.setattr(sys, "stdout", console)
    assert guarded(lambda names: print(*names, end=""), ["Δ", "é"]) == 0
    assert console.buffer.getvalue() == b"\\u0394 \xe9"


def test_a_bug_keeps_its_traceback():
    with pytest.raises(ValueError, match="invalid literal"):
        guarded(lambda words: int(*words), ["x"])


@pytest.mark.parametrize("library", ["numpy", "jax.numpy"])
def test_running_out_of_memory_is_one_line(capsys, library):
    zeros = pytest.importorskip(library).zeros
    assert guarded(lambda _: zeros((2**25, 2**25)).sum().item(), []) == 1
    error = capsys.readouterr().err
    assert "not enough memory" in error and error.count("\n") == 1


@pytest.mark.parametrize(
    ("line", "file"), [("0::/job/step", "job/memory.max"), ("4:memory:/job", "memory/memory.limit_in_bytes")]
)
def test_a_limit_on_an_enclosing_control_group_counts(tmp_path, monkeypatch, line, file):
    for name, content in {"own": line, "job/step/memory.max": "max\n", file: "5000\n"}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content)
    monkeypatch.setattr(memory, "_OWN_GROUPS", tmp_path / "own")
    monkeypatch.setattr(memory, "_GROUPS", tmp_path)
    assert memory.limit() == 5000


@linux
def test_ulimit_counts():
    code = (
        "import resource; from rbsmf_jax.support import memory;"
        "resource.setrlimit(resource.RLIMIT_AS, (2**29, 2**29)); print(memory.limit())"
    )
    assert int(subprocess.check_output([sys.executable, "-c", code])) == 2**29
