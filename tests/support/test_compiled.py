"""Compiled code on disk."""

import os
import stat
import subprocess
import sys

import jax
import numpy as np
import pytest
from jax.experimental.compilation_cache import compilation_cache

from rbsmf_jax.support import compiled, settings

X = np.float32([1, 2, 3])


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(settings, "cache_folder", lambda: tmp_path)
    theirs = jax.config.jax_compilation_cache_dir
    jax.config.update("jax_compilation_cache_dir", None)
    compilation_cache.reset_cache()
    yield tmp_path / "compiled"
    jax.config.update("jax_compilation_cache_dir", theirs)
    compilation_cache.reset_cache()


def traces_to_double(x):
    """As in a new process: how often the function is traced."""
    traces = []

    def double(x):
        traces.append(x)
        return 2 * x

    np.testing.assert_array_equal(compiled.kept(jax.jit(double))(x), 2 * x)
    return len(traces)


def test_each_shape_and_precision_is_traced_once(folder):
    before = dict(jax.config.values)
    assert [traces_to_double(x) for x in (X, X + 1, X[:2], X)] == [1, 0, 1, 0]
    assert jax.config.values == before
    with jax.enable_x64():
        assert traces_to_double(X) == 1
    assert os.name != "posix" or stat.S_IMODE(folder.stat().st_mode) == 0o700


@pytest.mark.parametrize("damage", [lambda b: b"", lambda b: b[: len(b) // 2], lambda b: b[:-99] + bytes(99)])
def test_a_damaged_entry_heals(folder, damage):
    traces_to_double(X)
    (entry,) = folder.iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert [traces_to_double(X), traces_to_double(X)] == [1, 0]


def test_the_least_recently_used_entry_makes_room(folder, monkeypatch):
    for x in X, X[:2]:
        traces_to_double(x)
    for entry in folder.iterdir():
        os.utime(entry, (0, 0))
    monkeypatch.setattr(settings, "MOST_COMPILED_BYTES", 2.5 * entry.stat().st_size)
    assert [traces_to_double(x) for x in (X, X[:1], X, X[:2])] == [0, 1, 0, 1]


def test_a_folder_that_cannot_be_made_stops_nothing(folder):
    folder.touch()
    assert [traces_to_double(X), traces_to_double(X)] == [1, 1]


def test_code_that_cannot_be_stored_stops_nothing(folder, monkeypatch):
    def refuse(program):
        raise ValueError("Compilation does not support serialization")

    monkeypatch.setattr(compiled.serialize_executable, "serialize", refuse)
    assert [traces_to_double(X), traces_to_double(X)] == [1, 1]


@pytest.mark.skipif(sys.platform != "linux", reason="the cache folder is moved through XDG_CACHE_HOME")
def test_loaded_code_can_call_lapack(tmp_path):
    (tmp_path / "main.py").write_text(
        "import jax, numpy\n"
        "from rbsmf_jax.support.compiled import kept\n"
        "def root(a): return print('traced') or jax.numpy.linalg.cholesky(a)\n"
        "print(kept(jax.jit(root))(4 * numpy.eye(1)))\n"
    )
    environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path), "JAX_COMPILATION_CACHE_DIR": ""}
    for expected in "traced\n[[2.]]\n", "[[2.]]\n":
        assert (
            subprocess.check_output([sys.executable, tmp_path / "main.py"], env=environment, text=True)
            == expected
        )
