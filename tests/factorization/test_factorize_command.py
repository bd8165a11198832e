"""`rbsmf factorize`, from file to file. Inputs fit in 64×64 at rank 4, as the estimator's tests do."""

import re
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from rbsmf_jax import RobustNMF, cli

RNG = np.random.default_rng(0)
NAMES = ["<i>", "=2+2", *(f"gene{column}" for column in range(2, 36))]
IDS = ["007", "NA", "<b>", *(f"s{row}" for row in range(3, 60))]
GROUPS = np.arange(60) % 3
CLEAN = (5 * np.eye(3)[GROUPS] + RNG.random((60, 3))) @ (np.kron(np.eye(3), np.ones(12)) + 0.01)
X = CLEAN * RNG.uniform(0.97, 1.03, CLEAN.shape)
X[2, :3] = 900


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs the command in a folder that holds data.csv, and returns what it printed."""
    monkeypatch.chdir(tmp_path)
    table = pd.DataFrame(X, pd.Index(IDS, name="id"), NAMES).assign(label=np.array([*"abc"])[GROUPS])
    table.to_csv("data.csv")

    def run(arguments, status=0):
        found = cli.main(["factorize", *arguments.split()])
        printed = capsys.readouterr()
        assert found == status, printed.err
        return printed.err if status else printed.out

    return run


def test_a_table_gives_named_factors_and_a_page(run):
    printed = run("data.csv --labels label --report page.html --save model.npz")
    usage = pd.read_csv("data-usage.csv", dtype={"id": str}, keep_default_na=False)
    components = pd.read_csv("data-components.csv", index_col="feature")
    assert list(usage["id"]) == IDS
    assert list(components.index) == ["<i>", "'=2+2", *NAMES[2:]]
    np.testing.assert_allclose(usage[components.columns].to_numpy() @ components.T, CLEAN, atol=0.3)
    assert usage["trust"].idxmin() == 2
    assert "Chose rank 3" in printed and "ACC 1.000" in printed
    assert re.search(r"%  (gene(2[4-9]|3\d), ){9}", printed)
    np.testing.assert_allclose(RobustNMF.load("model.npz").components_, components.T, rtol=1e-5)
    page = Path("page.html").read_text()
    assert "&lt;i&gt;" in page and "&lt;b&gt;" in page and "<b>" not in page
    assert ">900<" in page and "3, chosen" in page


def test_images_are_shown_as_pictures(run):
    np.save("images.npy", X.reshape(60, 6, 6))
    assert "stability 1.00" in run("images.npy --rank 3 --restarts 4 --report page.html")
    assert (
        len(re.findall(r'<img src="data:image/png[^"]+" alt="Component', Path("page.html").read_text())) == 3
    )


def test_an_h5ad_copy_gets_obsm_and_varm(run):
    frames = pd.DataFrame(index=IDS), pd.DataFrame(index=NAMES)
    anndata.AnnData(sparse.csr_matrix(X), *frames).write_h5ad("cells.h5ad")
    run("cells.h5ad --rank 3 --drop gene5")
    cells = anndata.read_h5ad("cells-usage.h5ad")
    expected = np.where(np.arange(36) == 5, np.nan, CLEAN)
    np.testing.assert_allclose(
        cells.obsm["X_rbsmf_usage"] @ cells.varm["rbsmf_components"].T, expected, atol=0.3
    )
    assert cells.obs["rbsmf_trust"].idxmin() == "<b>"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("data.csv --out a.csv --components a.csv", "would both be"),
        ("data.csv --components data.csv", "would overwrite the input"),
        ("data.csv --alpha nan", "a number from 0"),
        ("data.csv --rank 2000000", "needs about"),
        ("signed.csv", "column 'b' is -2.5"),
    ],
)
def test_a_mistake_is_one_line_and_writes_nothing(run, arguments, message):
    Path("signed.csv").write_text("a,b\n1.5,2.5\n3.5,-2.5\n2.5,1.5\n")
    printed = run(arguments, status=1)
    assert message in printed and printed.count("\n") == 1
    assert sorted(path.name for path in Path().iterdir()) == ["data.csv", "signed.csv"]
