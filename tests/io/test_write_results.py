import csv

import numpy as np
import openpyxl
import pandas as pd
import pytest
from scipy import sparse

from rbsmf_jax.io.read import read
from rbsmf_jax.io.write import TABLE_SUFFIXES, check_output, write_anndata, write_table

IDS = ["007", "NA", "1e5", "=1+1", "<b>", "{=1+1}", "@a", "-5", "-a", "mailto:a"]
FRAME = pd.DataFrame({"=id": IDS, "cluster": range(-1, 9), "score": [np.nan] + [0.5] * 9})


@pytest.mark.parametrize(("suffix", "separator"), [(".csv", ","), (".TSV", "\t")])
def test_text_tables_defuse_formulas(tmp_path, suffix, separator):
    path, frame = tmp_path / f"out{suffix}", FRAME.copy()
    write_table(frame, path)
    ids, clusters, _ = zip(*csv.reader(path.read_text().splitlines(), delimiter=separator), strict=True)
    assert ids == ("'=id", "007", "NA", "1e5", "'=1+1", "<b>", "{=1+1}", "'@a", "-5", "'-a", "mailto:a")
    assert clusters[1] == "-1"
    assert frame.equals(FRAME)


@pytest.mark.parametrize("suffix", [".csv", ".tsv"])
@pytest.mark.parametrize("assumed", ",;\t")
def test_no_formula_appears_under_another_separator(tmp_path, suffix, assumed):
    ids = [f"a{separator}{start}1+1" for separator in ",;\t\n" for start in ("=", " +", '"=', "@")]
    write_table(pd.DataFrame({"n": 0, "id": ids}), tmp_path / f"out{suffix}")
    with (tmp_path / f"out{suffix}").open(newline="") as file:
        cells = [cell for row in csv.reader(file, delimiter=assumed) for cell in row]
    assert not any(cell.lstrip(' "').startswith(tuple("=+@")) for cell in cells)


def test_workbooks_hold_text_cells(tmp_path):
    write_table(FRAME, tmp_path / "out.xlsx")
    ids, clusters, scores = openpyxl.load_workbook(tmp_path / "out.xlsx").active.columns
    assert [(cell.value, cell.data_type) for cell in ids] == [(text, "s") for text in ["=id", *IDS]]
    assert [cell.value for cell in clusters[1:]] == list(range(-1, 9))
    assert [cell.value for cell in scores[1:3]] == [None, 0.5]


def test_workbooks_keep_days_and_long_numbers_and_survive_a_long_text(tmp_path):
    day = pd.Timestamp("2024-01-31")
    row = ["a" * 40_000, day, day.tz_localize("UTC") + pd.Timedelta(hours=9), 2**60, np.float32(0.5)]
    write_table(pd.DataFrame([row]), tmp_path / "out.xlsx")
    cells = [cell.value for cell in openpyxl.load_workbook(tmp_path / "out.xlsx").active[2]]
    assert cells == ["a" * 32_767, day, "2024-01-31 09:00:00+00:00", str(2**60), 0.5]


def test_a_failed_write_keeps_the_old_file(tmp_path):
    path = tmp_path / "out.xlsx"
    path.write_text("old")
    with pytest.raises(ValueError, match="CSV"):
        write_table(pd.DataFrame({"a": np.zeros(2**20)}), path)
    assert (path.read_text(), list(tmp_path.iterdir())) == ("old", [path])


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("in.csv", "overwrite"),
        ("images/../in.csv", "overwrite"),
        ("link.csv", "overwrite"),
        ("images/out.csv", "inside"),
        ("out.json", "must end in"),
        ("absent/out.csv", "no folder"),
    ],
)
def test_check_output(tmp_path, name, message):
    inputs = [tmp_path / "in.csv", tmp_path / "images"]
    inputs[0].touch()
    inputs[1].mkdir()
    (tmp_path / "link.csv").symlink_to(inputs[0])
    check_output(tmp_path / "out.csv", inputs=inputs, suffixes=TABLE_SUFFIXES)
    with pytest.raises((ValueError, OSError), match=message):
        check_output(tmp_path / name, inputs=inputs, suffixes=TABLE_SUFFIXES)


def test_anndata_in_and_out(tmp_path):
    anndata = pytest.importorskip("anndata")
    source, out = tmp_path / "cells.h5ad", tmp_path / "out.h5ad"
    x = sparse.csr_matrix(np.arange(6.0).reshape(3, 2))
    obs = pd.DataFrame({"Type": pd.Categorical(["B", None, "T"])}, index=["007", "NA", "c"])
    obs["donor"] = pd.array(["d1", None, "d2"], "string")
    data = anndata.AnnData(x, obs, pd.DataFrame(index=["g1", "g2"]), uns={"lab": "ours"})
    with anndata.settings.override(allow_write_nullable_strings=True):
        data.write_h5ad(source, convert_strings_to_categoricals=False)
    samples = read(source, set_aside=["type"], keep=["g2", "g1"], only=True)
    assert (list(samples.ids), list(samples.columns["type"])) == (["007", "NA", "c"], ["B", None, "T"])
    assert (samples.feature_names, samples.x.toarray().tolist()) == (["g2", "g1"], [[1, 0], [3, 2], [5, 4]])

    before, graph = source.read_bytes(), sparse.csr_array(np.eye(3))
    results = {"group": np.array([10, 2, 2]), "score": np.ones(3)}
    write_anndata(source, out, results, {"X_v": np.eye(3, 2)}, {"graph": graph})
    copy = anndata.read_h5ad(out)
    assert (list(copy.obs["group"]), list(copy.obs["group"].cat.categories)) == (
        ["10", "2", "2"],
        ["2", "10"],
    )
    assert (copy.obs["score"].dtype, copy.obsm["X_v"].shape, copy.uns["lab"]) == (float, (3, 2), "ours")
    assert list(copy.obs["donor"].fillna("gap")) == ["d1", "gap", "d2"]
    np.testing.assert_array_equal(copy.obsp["graph"].toarray(), np.eye(3))
    np.testing.assert_array_equal(copy.X.toarray(), x.toarray())
    assert source.read_bytes() == before
