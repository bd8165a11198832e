import pytest
import scipy.linalg  # noqa: F401  (loads the BLAS that JAX calls)
from threadpoolctl import threadpool_limits

from rbsmf_jax.cli import experiment
from rbsmf_jax.study.folder import Folder
from rbsmf_jax.support import settings


@pytest.fixture(autouse=True)
def in_this_process(monkeypatch, tmp_path):
    """JAX has started, so its settings stay. Tests that start a process get the settings that ship."""
    monkeypatch.setattr(settings, "prepare_for_studies", lambda: None)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.syspath_prepend(tmp_path)  # so that what a user's code adds to the path is undone
    monkeypatch.chdir(tmp_path)
    with threadpool_limits(1, "blas"):  # as the commands do; more threads round an eigenvector differently
        yield


@pytest.fixture
def no_judge(monkeypatch):
    """For tests of other things, which need not wait for the estimator."""
    monkeypatch.setattr(experiment, "judge", None)


@pytest.fixture
def drawn(monkeypatch):
    """Keeps each figure by its name, and saves the time of rendering it."""
    figures = {}
    monkeypatch.setattr(Folder, "write_figure", lambda _, stem, figure: figures.update({stem: figure}))
    return figures
