"""From texts, cells, colour images and an export to a saved model, and on to new samples."""

import base64
import io
import re
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import pytest
import scipy.io
from PIL import Image
from scipy import sparse
from sklearn.metrics import adjusted_rand_score as ari

from rbsmf_jax import RBSMF, cli

TRUTH = np.arange(90) % 3
COUNTS = np.random.default_rng(0).poisson(0.2 + 6 * (np.arange(36) % 3 == TRUTH[:, None]))
GENES = [f"gene{at}" for at in range(36)]
IDS = [f"s{at}" for at in range(90)]


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(command):
        status = cli.main(command.split())
        printed = capsys.readouterr()
        assert status == 0, printed.err
        return printed.out

    return run


def clusters(path):
    return pd.read_csv(path)["cluster"].tolist()


def cells(x=COUNTS):
    return anndata.AnnData(sparse.csr_matrix(x), pd.DataFrame(index=IDS), pd.DataFrame(index=GENES))


def test_a_model_keeps_its_vocabulary(run):
    texts = [" ".join(np.repeat(GENES, row)) for row in COUNTS]
    pd.DataFrame({"stars": np.arange(90) % 5, "review": texts}).to_csv("all.csv", index=False)
    run("cluster all.csv --text review --k 3 --out fit.csv --save model.npz")
    assert ari(TRUTH, clusters("fit.csv")) == 1
    Path("one.csv").write_text(f"review\n{texts[1]} unheard\n")
    Path("folder").mkdir()
    Path("folder/one.txt").write_text(texts[1])
    for new in ("one.csv", "folder"):
        run(f"predict model.npz {new} --out new.csv")
        assert clusters("new.csv") == clusters("fit.csv")[1:2]


def test_cells_from_a_layer_and_from_10x_with_a_gene_absent(run):
    data = cells(COUNTS[::-1])
    data.layers["counts"] = cells().X
    data.write_h5ad("cells.h5ad")
    run("cluster cells.h5ad --layer counts --k 3 --out fit.csv --save model.npz")
    run("predict model.npz cells.h5ad --out again.csv")
    assert ari(TRUTH, clusters("fit.csv")) == 1 and clusters("again.csv") == clusters("fit.csv")
    Path("run").mkdir()
    scipy.io.mmwrite("run/matrix.mtx", sparse.coo_array(COUNTS.T[1:]))
    Path("run/barcodes.tsv").write_text("\n".join(IDS))
    Path("run/genes.tsv").write_text("\n".join(GENES[1:]))
    assert "1 absent column as zero: 'gene0'" in run("predict model.npz run --out new.h5ad")
    labels = anndata.read_h5ad("new.h5ad").obs["rbsmf_cluster"]
    assert labels[IDS].astype(int).tolist() == clusters("fit.csv")


def test_the_estimator_takes_anndata_and_matches_genes_and_cells_by_name():
    data = cells()
    known = pd.Series(np.array(["B", "T", "NK"])[TRUTH], IDS).where(np.arange(90) < 9)[::-1]
    model = RBSMF(3, random_state=0).fit(data, partial_labels=known)
    assert list(model.cluster_names_[model.labels_]) == ["B", "T", "NK"] * 30
    assert list(model.feature_names_in_) == GENES
    np.testing.assert_allclose(model.transform(data[:, ::-1]), model.transform(data), atol=1e-6)
    with pytest.warns(UserWarning, match="lacks 1 of the model's 36 genes"):
        np.testing.assert_array_equal(model.predict(data[:, 1:]), model.labels_)
    with pytest.raises(ValueError, match="lacks 20 of"):
        model.predict(data[:, 20:])


def test_colours_of_one_brightness_are_told_apart_and_shown(run):
    colours = np.array([[200, 20, 20], [20, 112, 20], [80, 45, 205]])
    noise = np.random.default_rng(0).integers(0, 20, (90, 3, 4, 3))
    Path("images").mkdir()
    for at in range(90):
        Image.fromarray(np.uint8(colours[TRUTH[at]] + noise[at])).save(f"images/{at}.png")
    run("cluster images --k 3 --out fit.csv --save model.npz --report r.html")
    assert ari(TRUTH, clusters("fit.csv")) == 1
    page = Path("r.html").read_text("utf-8")
    pictures = [Image.open(io.BytesIO(base64.b64decode(b))) for b in re.findall(r'png;base64,([^"]*)', page)]
    assert {np.argmax(p.getpixel((0, 0))) for p in pictures if p.size == (4, 3)} == {0, 1, 2}
    assert "12 pixels" in page
    Path("new").mkdir()
    Image.new("RGB", (9, 9), (30, 122, 30)).save("new/green.png")
    run("predict model.npz new --out new.csv")
    assert clusters("new.csv") == clusters("fit.csv")[1:2]


def test_one_row_of_an_export_is_placed_with_a_note_on_its_new_category(run):
    rng = np.random.default_rng(0)
    days = pd.Timestamp("2024-01-10") + pd.to_timedelta(120 * TRUTH + rng.integers(0, 10, 90), "D")
    spend = [f"${value:,.2f}" for value in 900 * (TRUTH + 1) + rng.normal(0, 30, 90)]
    frame = pd.DataFrame(
        {"spend": spend, "since": days.strftime("%d/%m/%Y"), "area": ["NA", "EU", "EU"] * 30}
    )
    frame.to_csv("export.csv", index=False, encoding="utf-16")
    printed = run("cluster export.csv --k 3 --out fit.csv --save model.npz --profiles profiles.xlsx")
    assert re.search(r"spend \$2,[67]\d\d \(\$1,3\d\d\)", printed) and "area: NA 100% (0%)" in printed
    since = pd.read_excel("profiles.xlsx").query("feature == 'since'")["mean"]
    assert sorted(since) == list(pd.Series(days).groupby(TRUTH).mean().dt.floor("D"))
    assert ari(TRUTH, clusters("fit.csv")) == 1
    Path("new.csv").write_text('Spend,Since,Area\n"$1,800",12/05/2024,APAC\n')
    printed = run("predict model.npz new.csv --out out.csv")
    assert "'apac' in column 'area' as missing" in printed and "dates with the day first" in printed
    assert clusters("out.csv") == clusters("fit.csv")[1:2]


def test_batches_come_from_the_models_column_or_else_the_file_is_one(run):
    rng = np.random.default_rng(0)
    site = np.arange(90) // 45
    x = rng.normal(size=(90, 8)) + 8 * (np.arange(8) % 3 == TRUTH[:, None]) + 30 * site[:, None]
    frame = pd.DataFrame(x, columns=list("abcdefgh")).assign(Site=np.array(["01", "02"])[site])
    frame.to_csv("sites.csv", index=False)
    run("cluster sites.csv --k 3 --batch site --out fit.csv --save model.npz")
    assert ari(TRUTH, clusters("fit.csv")) == 1
    frame[-1:].to_csv("one.csv", index=False)
    (frame.drop(columns="Site")[:45] - 50).to_csv("third.csv", index=False)
    assert "new batch" not in run("predict model.npz one.csv --out out.csv")
    assert clusters("out.csv") == clusters("fit.csv")[-1:]
    assert "one new batch" in run("predict model.npz third.csv --out out.csv")
    assert clusters("out.csv") == clusters("fit.csv")[:45]
    RBSMF(3, random_state=0).fit(frame.assign(Site=site + 1.0), batch="Site").save("python.npz")
    assert "new batch" not in run("predict python.npz one.csv --out out.csv")
    assert clusters("out.csv") == clusters("fit.csv")[-1:]
