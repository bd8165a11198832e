"""`rbsmf cluster` and `rbsmf predict`, from file to file. Inputs share 90 samples, to compile once."""

import base64
import io
import os
import re
import stat
import subprocess
import sys
from html.parser import HTMLParser
from pathlib import Path

import anndata
import numpy as np
import openpyxl
import pandas as pd
import pytest
from PIL import Image, ImageColor
from scipy import sparse
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import NearestNeighbors

from rbsmf_jax import RBSMF, cli, metrics
from rbsmf_jax.cli import summary
from rbsmf_jax.io import write
from rbsmf_jax.report import drawing

TRUTH = np.random.default_rng(0).permutation(np.arange(90) % 3)
NAMES = list("abcdefgh")
X = np.random.default_rng(1).normal(20, 1, (90, 8)) + 12 * (np.arange(8) % 3 == TRUTH[:, None])
AWKWARD = ["007", "NA", "1e5", "=1+1", "<b>"]
IDS = AWKWARD + [f"s{row}" for row in range(5, 90)]
EXAMPLE = Path(__file__).parents[2] / "examples" / "wine.csv"


def table(**more):
    return pd.DataFrame({"id": IDS} | dict(zip(NAMES, X.T, strict=True)) | more)


def result(path="out.csv"):
    return pd.read_csv(path, dtype={"id": str}, keep_default_na=False)


def assert_as_fitted(predicted):
    """But for the confidence, which a prediction smooths."""
    columns = ["id", "cluster", "outlier_score"]
    pd.testing.assert_frame_equal(predicted[columns], result("fit.csv")[columns], atol=1e-3)


def grouped_right(path="out.csv"):
    return adjusted_rand_score(TRUTH, result(path)["cluster"]) == 1


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs a command in a folder that holds data.csv, and returns what it printed."""
    monkeypatch.chdir(tmp_path)
    table().to_csv("data.csv", index=False)

    def run(command, status=0):
        found = cli.main(command.split())
        printed = capsys.readouterr()
        assert found == status, printed.err
        return printed.err if status else printed.out

    return run


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(Path(path).read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data


def test_csv_has_every_sample_in_order_with_its_id_as_typed(run):
    printed = run("cluster data.csv --k 3 --out out.csv")
    assert "90 samples with 8 features" in printed and "'id' as ids" in printed
    assert list(result()) == ["id", "cluster", "confidence", "outlier_score", "unusual_feature", *NAMES]
    assert list(result()["id"]) == ["007", "NA", "1e5", "'=1+1", *IDS[4:]]
    model = RBSMF(3, random_state=0).fit(X)
    assert grouped_right() and list(result()["cluster"]) == list(model.labels_)
    np.testing.assert_allclose(result()["outlier_score"], model.outlier_scores_, atol=1e-3)


def test_xlsx_keeps_ids_in_text_cells(run):
    run("cluster data.csv --k 3 --out out.xlsx")
    rows = list(openpyxl.load_workbook("out.xlsx").active.rows)[1:6]
    assert [(row[0].value, row[0].data_type, row[1].data_type) for row in rows] == [
        (i, "s", "n") for i in AWKWARD
    ]


def test_the_output_has_the_users_columns_as_typed_and_each_outliers_feature(run):
    frame = table(price="-$3.50", cluster=np.where(TRUTH, "007", "-"), note=np.where(TRUTH, "NA", ""))
    frame.loc[7, "c"] = 900
    text = frame.to_csv(index=False, float_format="%.3f")
    Path("typed.csv").write_text(f"A title\n{text}Total{',1' * 11}\n")
    run("cluster typed.csv --k 3 --drop price note --out out.csv --save model.npz")
    run("predict model.npz typed.csv --out out.xlsx")
    typed, written = (
        pd.read_csv(file, dtype=str, na_filter=False) for file in (io.StringIO(text), "out.csv")
    )
    assert list(written)[5:] == [*NAMES, "price", "cluster (2)", "note"]
    np.testing.assert_array_equal(written.iloc[:, 5:], typed.iloc[:, 1:])
    assert list(written["unusual_feature"]) == [""] * 7 + ["c"] + [""] * 82
    cells = [cell.value for cell in openpyxl.load_workbook("out.xlsx").active[9]]
    assert (cells[4], cells[7], cells[13]) == ("c", 900, "-$3.50")


def test_numeric_ids_and_labels_are_never_silent_features(run):
    numbers = np.random.default_rng(2).permutation(90) * 1000
    table(id=numbers, label=TRUTH[::-1]).to_csv("named.csv", index=False)
    printed = run("cluster named.csv --k 3 --out out.csv")
    assert "8 features" in printed and "Left out column 'label'" in printed
    assert list(result()["id"]) == list(map(str, numbers))
    unnamed = table(id=numbers, batch=TRUTH).rename(columns={"id": "ref"})
    unnamed.to_csv("unnamed.csv", index=False)
    printed = run("cluster unnamed.csv --k 3 --out out.csv --drop g h")
    assert re.search("Took 'ref', .* 'batch' as numbers", printed)
    assert "8 features" in run("cluster unnamed.csv --k 3 --out out.csv --id ref --drop batch")
    assert "8 features" in run("cluster named.csv --k 3 --out out.csv --keep label --drop h")


def test_labels_only_score(run):
    run("cluster data.csv --k 3 --out plain.csv")
    table(truth=TRUTH, lie=np.arange(90) % 2 * 1e6).to_csv("scored.csv", index=False)
    assert "ACC 1.000, NMI 1.000, ARI 1.000" in run("cluster scored.csv --k 3 --labels truth --drop lie")
    assert "ACC 1.000" not in run("cluster scored.csv --k 3 --labels lie --out out.csv")
    assert result().drop(columns=["truth", "lie"]).equals(result("plain.csv"))


def test_scores_are_the_papers_and_skip_blank_labels():
    rng = np.random.default_rng(3)
    truth, labels = rng.integers(4, size=50), rng.integers(3, size=50)
    line = summary.scores("t", np.array([*map(str, truth), None], object), np.append(labels, 0))
    for name, score in ("ACC", metrics.accuracy), ("NMI", metrics.nmi), ("purity", metrics.purity):
        assert f"{name} {score(truth, labels, 4):.3f}" in line
    assert "on 50 samples" in line


def test_known_labels_name_the_clusters_and_are_not_scored(run):
    names = np.array(["red", "007", "=white"])[TRUTH]
    table(hint=np.where(np.arange(90) < 20, names, ""), truth=names).to_csv("some.csv", index=False)
    printed = run("cluster some.csv --k 3 --known hint --labels truth --out out.csv")
    assert list(result()["cluster"]) == [name.replace("=", "'=") for name in names]
    assert "on 70 samples without a known label: ACC 1.000" in printed


def test_k_is_chosen_and_noise_is_called_noise(run):
    printed = run("cluster data.csv --out out.csv")
    assert re.search(r"^ +3\* [\d.]+ #{12} ", printed, re.MULTILINE) and "Chose k = 3" in printed
    assert grouped_right()
    np.save("noise.npy", np.random.default_rng(4).random((90, 8)))
    assert "no cluster structure" in run("cluster noise.npy --out out.csv --report noise.html")
    assert set(result()["cluster"]) == {0} and "no cluster structure" in Page("noise.html").text


def test_stability_adds_a_column(run, monkeypatch):
    monkeypatch.setattr("rbsmf_jax.cli.cluster.RESAMPLES", 1)
    assert "stability" in run("cluster data.csv --k 3 --stability --out out.csv")
    assert result()["stability"].mean() > 0.95


def test_transposed_table(run):
    table().set_index("id").T.to_csv("turned.csv")
    run("cluster turned.csv --k 3 --transpose --out out.csv")
    assert grouped_right() and result()["id"][0] == "007"


def test_seed_and_scaling_reach_the_estimator(run):
    run("cluster data.csv --k 3 --no-scale --seed 5 --save model.npz")
    assert {"scale": False, "random_state": 5}.items() <= RBSMF.load("model.npz").get_params().items()


def test_default_output_replaces_nothing(run):
    Path("data-clusters.csv").write_text("mine")
    assert "Wrote data-clusters-2.csv" in run("cluster data.csv --k 3")
    assert Path("data-clusters.csv").read_text() == "mine" and grouped_right("data-clusters-2.csv")


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("cluster data.csv --out ./data.csv", "would overwrite the input"),
        ("cluster data.csv --out out.json", "must end in .csv"),
        ("cluster data.csv --out out.h5ad", "copy of an h5ad input"),
        ("cluster data.csv --out out.xlsx", "A sheet holds"),
        ("cluster data.csv --report absent/report.html", "no folder absent"),
        ("cluster data.csv --save model.pkl", "must end in .npz"),
        ("cluster data.csv --out out.csv --profiles ./out.csv", "different paths"),
        ("cluster data.csv --profiles data.csv", "would overwrite the input"),
        ("cluster data.csv --k 0", "whole number from 1"),
        ("cluster data.csv --labels kind", "no column 'kind'"),
        ("cluster data.csv --colour", "--help lists"),
        ("cluster absent.csv", "no file or folder absent.csv"),
        ("predict absent.npz data.csv", "no model absent.npz"),
        ("predict data.csv data.csv", "not a saved RBSMF model"),
    ],
)
def test_mistakes_get_one_line_before_any_work(run, monkeypatch, command, cause):
    monkeypatch.setattr(RBSMF, "fit", lambda *_, **__: pytest.fail("the fit began"))
    monkeypatch.setattr(write, "_SHEET_ROWS", 50)
    before = Path("data.csv").read_bytes()
    error = run(command, status=1)
    assert cause in error and error.count("\n") == 1
    assert list(Path().iterdir()) == [Path("data.csv")] and Path("data.csv").read_bytes() == before


def test_a_failed_report_loses_nothing(run, monkeypatch):
    monkeypatch.setattr(drawing, "sample_map", lambda *_: 1 / 0)
    error = run("cluster data.csv --k 3 --out out.csv --save model.npz --report r.html", status=1)
    assert "results are in out.csv" in error and grouped_right()
    assert RBSMF.load("model.npz").n_clusters_ == 3 and not Path("r.html").exists()


def test_predict_matches_columns_by_name(run):
    run("cluster data.csv --k 3 --out fit.csv --save model.npz")
    table(spare=1.5).iloc[::-1, ::-1].rename(columns={"a": "A"}).to_csv("new.csv", index=False)
    run("predict model.npz new.csv --out out.csv")
    assert_as_fitted(result()[::-1].reset_index(drop=True))
    table().drop(columns=["b", "f"]).to_csv("new.csv", index=False)
    assert "no column 'b', 'f'" in run("predict model.npz new.csv", status=1)


def test_predict_without_a_header(run):
    np.savetxt("plain.txt", np.column_stack([TRUTH, X]))
    run("cluster plain.txt --k 3 --labels 1 --save model.npz")
    np.savetxt("new.txt", np.column_stack([np.linspace(0, 999, 90), X]))
    run("predict model.npz new.txt --out out.csv")
    assert grouped_right()


@pytest.mark.filterwarnings("error")
def test_predict_with_models_from_python(run):
    RBSMF(3, random_state=0).fit(table()[NAMES[::-1]]).save("named.npz")
    RBSMF(3, random_state=0).fit(X).save("unnamed.npz")
    for model in ("named.npz", "unnamed.npz"):
        run(f"predict {model} data.csv --out out.csv")
        assert grouped_right()
    assert "has 7 features, but the model has 8" in run("predict unnamed.npz data.csv --drop a", status=1)


def test_anndata_gets_a_copy_with_results_and_genes_match_by_name(run):
    obs = pd.DataFrame({"cluster": TRUTH}, IDS)
    cells = anndata.AnnData(sparse.csr_matrix(X - 15), obs, pd.DataFrame(index=NAMES))
    cells.write_h5ad("cells.h5ad")
    run("cluster cells.h5ad --k 3 --save model.npz --report r.html")
    copy = anndata.read_h5ad("cells-clusters.h5ad")
    labels = copy.obs["rbsmf_cluster"].cat.codes.to_numpy()
    assert adjusted_rand_score(TRUTH, labels) == 1 and list(copy.obs["cluster"]) == list(TRUTH)
    assert (copy.X != cells.X).nnz == 0 and (copy.obsm["X_rbsmf"].argmax(axis=1) == labels).all()
    np.testing.assert_allclose(copy.obsp["rbsmf_connectivities"].sum(axis=1), 1, atol=0.15)
    assert re.search(r"Elsewhere\s+[a-h]\s", Page("r.html").text)
    cells[:, ::-1].copy().write_h5ad("new.h5ad")
    run("predict model.npz new.h5ad --out out.csv")
    assert list(result()["cluster"]) == list(labels)


@pytest.mark.filterwarnings("ignore:Variable names are not unique")
def test_a_repeated_gene_keeps_its_own_column(run):
    anndata.AnnData(X, pd.DataFrame(index=IDS), pd.DataFrame(index=list("aaaaaaab"))).write_h5ad("cells.h5ad")
    run("cluster cells.h5ad --k 3 --out fit.csv --save model.npz")
    run("predict model.npz cells.h5ad --out out.csv")
    assert_as_fitted(result())


def test_images_are_pictured_and_resized_for_a_model(run):
    for folder, size in ("small", (4, 2)), ("large", (12, 6)):
        Path(folder).mkdir()
        for row, pixels in enumerate((X * 6).astype(np.uint8).reshape(90, 2, 4)):
            Image.fromarray(pixels).resize(size, Image.Resampling.NEAREST).save(f"{folder}/{row}.png")
    run("cluster small --k 3 --out fit.csv --save model.npz --report r.html")
    assert sum(tag == "img" and a["alt"] == "The mean" for tag, a in Page("r.html").tags) == 3
    assert "Resized the images" in run("predict model.npz large --out out.csv")
    assert grouped_right() and result()["cluster"].equals(result("fit.csv")["cluster"])


def test_report_is_self_contained_and_keeps_text_as_text(run):
    hostile = '"><script>alert(1)</script>'
    frame = table(hint=np.where((TRUTH == 0) & (np.arange(90) < 20), hostile, ""))
    frame.loc[4, "b"] += 9
    frame.rename(columns={"a": "<u>a"}).to_csv("<s>.csv", index=False)
    run("cluster <s>.csv --k 3 --known hint --report r.html")
    page = Page("r.html")
    assert not {"script", "b", "u", "s", "link"} & {tag for tag, _ in page.tags}
    assert all(text in page.text for text in [*AWKWARD, hostile, "<u>a", "<s>.csv"])
    assert all(a["src"].startswith("data:") for tag, a in page.tags if tag == "img")
    assert sum(tag == "circle" and "class" in a for tag, a in page.tags) == 90
    assert re.search(r"Most unusual feature\s+<b>.*?b is \d", page.text, re.DOTALL)
    assert not re.search(r"\bnan\b", Path("r.html").read_text("utf-8").split("base64")[0])


def test_map_keeps_forty_clusters_apart_and_shows_a_tiny_one(monkeypatch):
    monkeypatch.setattr(drawing, "MAP_POINTS", 400)
    rng = np.random.default_rng(5)
    labels = np.append(np.arange(39_000) % 39, [39] * 10)
    rows, places = drawing.sample_map(
        rng.normal(size=(40, 30))[labels] + rng.normal(0, 0.2, (39_010, 30)), labels, pd.DataFrame()
    )
    nearest = NearestNeighbors(n_neighbors=1).fit(places).kneighbors()[1][:, 0]
    assert len(rows) == 400 and len(set(labels[rows])) == 40
    assert np.mean(labels[rows] == labels[rows][nearest]) > 0.98


def test_a_category_that_marks_no_cluster_does_not_cut_the_map():
    region = np.arange(90) % 2
    points = np.column_stack([X, 30 * region])
    rows, places = drawing.sample_map(points, TRUTH, pd.DataFrame({"region": region}))
    nearest = rows[NearestNeighbors(n_neighbors=5).fit(places).kneighbors()[1]]
    assert (TRUTH[nearest] == TRUTH[rows, None]).all() and np.mean(
        region[nearest] != region[rows, None]
    ) > 0.3


def test_graph_picture_of_a_million_samples_shows_its_blocks():
    n, rng = 10**6, np.random.default_rng(6)
    partners = (rng.integers(n // 2, size=n) * 2 + np.arange(n) % 2) % n
    graph, palette = sparse.csr_array((np.ones(n), (np.arange(n), partners)), (n, n)), drawing.colours(2)
    address, inside = drawing.graph_picture(graph, np.arange(n) % 2, palette)
    pixels = np.asarray(Image.open(io.BytesIO(base64.b64decode(address.partition(",")[2]))))
    assert inside == 1 and (pixels[:100, 100:] == 255).all()
    np.testing.assert_allclose(
        np.median(pixels[100:, 100:], axis=(0, 1)), ImageColor.getrgb(palette[1]), atol=10
    )


def python(code, cache_home, *arguments):
    environment = {name: value for name, value in os.environ.items() if name != "JAX_COMPILATION_CACHE_DIR"}
    environment["XDG_CACHE_HOME"] = str(cache_home)
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=True)


def test_help_loads_no_library(tmp_path):
    code = (
        "import atexit, sys; from rbsmf_jax import cli;"
        "atexit.register(lambda: print({'jax', 'numpy', 'sklearn'} & set(sys.modules))); cli.main()"
    )
    for command in ("cluster", "predict"):
        printed = python(code, tmp_path, command, "--help").stdout
        assert "--transpose" in printed and printed.endswith("set()\n")


@pytest.mark.skipif(sys.platform != "linux", reason="the cache folder is moved through XDG_CACHE_HOME")
def test_the_example_runs_and_leaves_compiled_code_in_a_private_cache(tmp_path):
    arguments = ["cluster", EXAMPLE, "--k=3", "--labels=cultivar", "--out", tmp_path / "out.csv"]
    done = python(
        "import sys; from rbsmf_jax import cli; cli.main(); print(*sys.modules)", tmp_path, *arguments
    )
    unwanted = {"matplotlib", "jinja2", "anndata", "h5py", "openpyxl", "xlsxwriter", "PIL"}
    assert not unwanted & set(done.stdout.split())
    assert not done.stderr and float(re.search(r"ACC ([\d.]+)", done.stdout)[1]) > 0.9
    folder = tmp_path / "rbsmf" / "compiled"
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700 and any(folder.glob("*solve*"))


def test_a_prediction_does_not_load_jax(tmp_path):
    model, out = str(tmp_path / "model.npz"), f"--out={tmp_path / 'out.csv'}"
    assert cli.main(["cluster", str(EXAMPLE), "--k=3", f"--save={model}", out]) == 0
    code = "import sys; from rbsmf_jax import cli; print(cli.main(), 'jax' in sys.modules)"
    assert python(code, tmp_path, "predict", model, EXAMPLE, out).stdout.endswith("0 False\n")


def test_a_cache_that_cannot_be_made_stops_nothing(tmp_path):
    (tmp_path / "file").touch()
    code = "import jax, rbsmf_jax.support.settings as c; c.keep_compiled_code(); print(jax.jit(abs)(-2))"
    done = python(code, tmp_path / "file")
    assert (done.stdout, done.stderr) == ("2\n", "")


def test_a_damaged_entry_of_a_study_is_written_again(tmp_path):
    code = "import jax, rbsmf_jax.support.settings as c; c.keep_compiled_code(); print(jax.jit(abs)(-2))"
    python(code, tmp_path)
    (entry,) = (tmp_path / "rbsmf" / "compiled").glob("*abs*")
    size = entry.stat().st_size
    entry.write_bytes(entry.read_bytes()[:50])
    done = python(code, tmp_path)
    assert (done.stdout, done.stderr) == ("2\n", "") and entry.stat().st_size > size / 2


def test_predict_takes_blank_batches_and_says_when_one_is_too_small(run):
    table(site=["x", "y"] * 45).to_csv("sites.csv", index=False)
    run("cluster sites.csv --k 3 --batch site --save model.npz")
    table(site="").to_csv("blank.csv", index=False)
    assert "uncorrected" not in run("predict model.npz blank.csv --out out.csv") and grouped_right()
    table(site=["x", "new", "new"] + ["y"] * 87).to_csv("few.csv", index=False)
    assert "Left 2 samples uncorrected" in run("predict model.npz few.csv")
