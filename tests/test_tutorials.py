"""The manual's examples."""

import functools
import re
import runpy
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import NearestNeighbors

from rbsmf_jax import cli
from rbsmf_jax.report import drawing

ROOT = Path(__file__).parent.parent
PAGES = ("README.md", "docs/tutorials.md")
BLOCKS = [
    block
    for page in PAGES
    for block in re.findall(r"```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.S)
]


@pytest.mark.parametrize("index", range(5))
def test_example_runs_and_its_assertions_hold(index, monkeypatch):
    assert len(BLOCKS) == 5
    monkeypatch.chdir(ROOT)
    exec(BLOCKS[index], {})


@pytest.fixture
def follow(tmp_path, monkeypatch):
    """Writes a tutorial's raw files, and runs its page. Returns the planted names and its variables."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(drawing, "MAP_POINTS", 50)

    def follow(page, writer, path):
        planted, variables = runpy.run_path(ROOT / "examples/make_files.py")[writer](Path(path)), {}
        text = (ROOT / "docs/tutorials" / page).read_text("utf-8")
        for language, block in re.findall(r"```(sh|python)\n(.*?)```", text, re.S):
            if language == "sh":
                assert cli.main(block.split()[1:]) == 0
            else:
                exec(block, variables)
        assert adjusted_rand_score(planted, variables["named"]) >= 0.9
        assert np.mean(variables["named"] == planted) >= 0.95
        return planted, variables

    return follow


def test_customers_get_their_segments(follow):
    follow("customers.md", "write_customers", "customers.csv")


def test_tickets_get_their_topics(follow):
    follow("texts.md", "write_tickets", "tickets.csv")


@pytest.mark.filterwarnings("ignore:overflow encountered")  # UMAP's random numbers, when not compiled
def test_cells_get_their_types_and_scanpy_takes_the_graph(follow, monkeypatch):
    monkeypatch.setenv("NUMBA_DISABLE_JIT", "1")  # a short UMAP is quicker in Python than its compilation
    import scanpy

    monkeypatch.setattr(scanpy.tl, "umap", functools.partial(scanpy.tl.umap, maxiter=40))
    planted, variables = follow("cells.md", "write_runs", ".")
    cells = variables["cells"]
    nearest = NearestNeighbors(n_neighbors=5).fit(cells.obsm["X_umap"]).kneighbors()[1]
    runs = cells.obs["run"].to_numpy()
    assert np.mean(planted[nearest] == planted[:, None]) > 0.95
    assert np.mean(runs[nearest] != runs[:, None]) > 0.25  # 0.44 if they were mixed at random
    assert cells.uns["paga"]["connectivities"].shape == (4, 4)
    assert cells.uns["paga"]["connectivities"].max() < 0.2
