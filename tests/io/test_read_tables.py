import gzip
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from rbsmf_jax.io.read import read
from rbsmf_jax.support import memory

VALUES = np.random.default_rng(0).normal(5, 2, (24, 3)).round(2)
IDS = [f"s{i}" for i in range(24)]
ROWS = "".join(f"{name},{a},{b},{c}\n" for name, (a, b, c) in zip(IDS, VALUES, strict=True))
CLEAN = "id,a,b,c\n" + ROWS
NUMBERS = "".join(f"{a},{b},{c}\n" for a, b, c in VALUES)
AWKWARD = ["007", "NA", "1e5", "=1+1", "<b>", "1.50", "a,b", 'q"q']


@pytest.fixture
def parse(tmp_path):
    def run(text, **options):
        path = tmp_path / "table.csv"
        path.write_bytes(text.encode())
        return read(path, **options)

    return run


def with_column(name, values, first=False):
    """NUMBERS with one more column, and a header unless `name` is None."""
    rows = list(zip(NUMBERS.splitlines(), map(str, values), strict=True))
    rows = ([("a,b,c", name)] if name is not None else []) + rows
    return "".join(",".join(row[::-1] if first else row) + "\n" for row in rows)


def told(samples, *words):
    return any(all(word in note for word in words) for note in samples.notes)


VARIANTS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",", "   ").replace("\n", " \n "),
    "padded": CLEAN.replace(",", " , "),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "decimal commas and spaces": CLEAN.replace(",", " ").replace(".", ","),
    "quoted decimal commas": "".join(
        '"' + line.replace(",", '"|"').replace(".", ",").replace("|", ",") + '"\n' for line in CLEAN.split()
    ),
    "bom and crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.strip(),
    "blank rows": "\n\n" + CLEAN.replace("\ns5", "\n\n,,,\n  \ns5") + ",,,\n\n",
    "title": "Results of 2024\n\n" + CLEAN,
    "padded titles": "Results,,,\nYear,2024,,\n,,,\n" + CLEAN,
    "title with commas": "Results, Turin, Italy\n" + CLEAN,
    "comments": "# made by hand\n" + CLEAN.replace("\ns5", "\n# new batch\ns5"),
    "rule under the header": "id,a,b,c\n,-,-,---\n" + ROWS,
    "footnote": CLEAN + "\nSource: the lab,,,\n",
    "totals": CLEAN + "Total,1,2,3\n",
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "repeated header": CLEAN.replace("\ns5", "\nid,a,b,c\ns5"),
    "row names from R": CLEAN.removeprefix("id,"),
    "index from pandas": CLEAN.removeprefix("id"),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_variants_of_a_file_read_alike(parse, variant):
    samples = parse(VARIANTS[variant])
    assert list(samples.x) == samples.feature_names == ["a", "b", "c"]
    np.testing.assert_allclose(samples.x, VALUES, rtol=1e-14)
    assert list(samples.ids) == IDS
    assert samples.notes[0] == "Read 24 samples with 3 features."


@pytest.mark.parametrize("top", ["", "A title\n", "0,1,2\n", "2019,2020,2021\n", "400,410,420\n"])
def test_no_sample_is_taken_for_a_header_and_no_header_for_a_sample(parse, top):
    samples = parse(top + NUMBERS)
    np.testing.assert_allclose(samples.x, VALUES, rtol=1e-14)
    assert isinstance(samples.x, pd.DataFrame if "," in top else np.ndarray)
    assert list(samples.ids) == [str(i) for i in range(1, 25)]


def test_a_first_sample_with_gaps_is_not_a_title(parse):
    assert parse("1.5,,\n" + NUMBERS).x.shape == (25, 3)


@pytest.mark.parametrize("top", ["", "y\n", "A title\nheight\n"])
def test_one_column(parse, top):
    np.testing.assert_array_equal(parse(top + "1.5\n2\n\nNA\n4\n").x, [[1.5], [2], [np.nan], [4]])


def test_one_sample(parse):
    assert parse("id,a,b\ns1,1,2\n").x.to_dict("list") == {"a": [1], "b": [2]}


def test_a_cover_sheet_is_passed_over(tmp_path):
    with pd.ExcelWriter(tmp_path / "x.xlsx") as book:
        pd.DataFrame({"About": ["Measured in spring"]}).to_excel(book, sheet_name="Cover")
        pd.DataFrame(VALUES).to_excel(book, sheet_name="Data")
    samples = read(tmp_path / "x.xlsx")
    np.testing.assert_allclose(samples.x, VALUES, rtol=1e-14)
    assert told(samples, "only 'Data'", "Cover")


def test_gzip_and_savetxt(tmp_path):
    np.savetxt(tmp_path / "x.txt.gz", VALUES, header="a b c")
    assert gzip.decompress((tmp_path / "x.txt.gz").read_bytes()).startswith(b"# a b c")
    samples = read(tmp_path / "x.txt.gz")
    assert samples.feature_names == ["a", "b", "c"]
    np.testing.assert_allclose(samples.x, VALUES, rtol=1e-14)


def test_missing_cells_in_any_spelling(parse):
    gaps = ["", "?", "NA", "na", "NaN", "nAN", "N/A", "null", "#N/A", " ? ", "-"]
    samples = parse(with_column("d", gaps + [0.5] * 13))
    np.testing.assert_array_equal(samples.x["d"], [np.nan] * 11 + [0.5] * 13)
    assert told(samples, "11 missing cells")


def test_few_valued_text_stays_text(parse):
    samples = parse(with_column("pain", ["none", "mild ", "?"] * 8))
    assert samples.x["pain"].fillna("gap").tolist() == ["none", "mild", "gap"] * 8
    assert told(samples, "categories", "pain")


@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
@pytest.mark.parametrize("ids", [AWKWARD, [f"{i:03}" for i in range(8)]])
@pytest.mark.parametrize("heading", ["Sample ID", "tube"])
def test_ids_come_as_typed(tmp_path, suffix, ids, heading):
    frame, path = pd.DataFrame({heading: ids, "a": VALUES[:8, 0]}), tmp_path / f"ids{suffix}"
    if suffix == ".csv":
        frame.to_csv(path, index=False)
    else:
        options = {"options": {"strings_to_formulas": False}}
        frame.to_excel(path, index=False, startrow=2, startcol=1, engine="xlsxwriter", engine_kwargs=options)
    samples = read(path)
    assert (list(samples.ids), samples.id_name) == (ids, heading)
    np.testing.assert_allclose(samples.x, VALUES[:8, :1], rtol=1e-14)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("patientID", range(900, 0, -38)),
        ("Class", [1, 2, 3] * 8),
        ("true_label", ["a", "b"] * 12),
        ("y", [0, 1] * 12),
        ("n", range(10, 34)),
        ("remark", [f"some words {i % 20}" for i in range(24)]),
    ],
)
def test_ids_and_labels_are_no_features_unless_kept(parse, name, values):
    text = with_column(name, values)
    samples = parse(text)
    assert samples.feature_names == ["a", "b", "c"]
    assert told(samples, repr(name))
    assert parse(text, keep=[name.upper()]).x[name].tolist() == list(values)


@pytest.mark.parametrize("text", ["x,y\n1,5\n7,2\n3,3\n", "NO,index\n0.5,1.5\n0.1,2.5\n0.2,0.5\n"])
def test_measurements_with_such_names_stay(parse, text):
    assert parse(text).x.shape == (3, 2)


@pytest.mark.parametrize("first", [True, False])
@pytest.mark.parametrize("labels", [[1, 2, 3] * 8, ["cp", "im"] * 12])
def test_a_label_with_no_heading_is_left_out(parse, first, labels):
    text, number = with_column(None, labels, first), "1" if first else "4"
    samples, scored = parse(text), parse(text, set_aside=[number])
    assert told(samples, repr(number), "class label")
    np.testing.assert_allclose(samples.x, VALUES, rtol=1e-14)
    np.testing.assert_array_equal(scored.x, samples.x)
    assert list(scored.columns[number]) == list(map(str, labels))


def test_a_possible_label_is_never_used_in_silence(parse):
    ratings = "".join(f"{a},{b},{c}\n" for a, b, c in np.random.default_rng(0).integers(0, 3, (24, 3)))
    assert told(parse(ratings), "'3'", "used as a feature")
    assert told(parse(with_column("quality", [1, 2] * 12)), "'quality'", "used as a feature")


def test_set_aside_drop_and_id_column(parse):
    samples = parse(with_column("Kind", ["01", "", "NA"] * 8), set_aside=["kind"], drop=["B"], id_column="c")
    assert list(samples.columns["kind"]) == ["01", None, None] * 8
    assert (samples.feature_names, samples.id_name) == (["a"], "c")
    assert list(samples.ids) == list(map(str, VALUES[:, 2]))


def test_only_gives_a_saved_models_columns(parse):
    samples = parse("colour,id,b,junk,a\nred,s1,1,5,3\nblue,s2,2,x,4\n", keep=["a", "b", "colour"], only=True)
    assert samples.x.to_numpy().tolist() == [[3, 1, "red"], [4, 2, "blue"]]
    assert list(samples.ids) == ["s1", "s2"]


@pytest.mark.parametrize("separator, decimal", [(",", "."), (";", ",")])
def test_transpose(parse, separator, decimal):
    frame = pd.DataFrame(VALUES.T, index=["a", "b", "c"], columns=IDS)
    text = frame.to_csv(index_label="gene", sep=separator, decimal=decimal)
    samples = parse(text, transpose=True)
    assert (list(samples.ids), samples.feature_names) == (IDS, ["a", "b", "c"])
    np.testing.assert_allclose(samples.x, VALUES, rtol=1e-14)
    labelled = parse(text + separator.join(["kind", *"uv" * 12]), transpose=True, set_aside=["kind"])
    assert list(labelled.columns["kind"]) == list("uv" * 12)
    np.testing.assert_allclose(labelled.x, VALUES, rtol=1e-14)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("a,b\n", "no samples"),
        (CLEAN + "\ns24,1,oops,3\n", r"Row 25 \(line 27\), column 'b': 'oops' is not a number"),
        (CLEAN + "s24,1,-inf,3\n", "Row 25 .* column 'b'.* infinite"),
        (CLEAN + ROWS * 50 + "s24,1,oops,3\n", "Row 1225 .* column 'b'"),
        ("1,oops,3\n" + NUMBERS, "Row 1 .* column '2'"),
        (CLEAN + "s24,1,3\n", "Line 26 has 3 cells"),
        (CLEAN + "s24,1,2,3,4\n", "Line 26 has 5 cells"),
        (CLEAN.replace("s20", '"s20'), "Line 22 .* unclosed quote"),
        ("a,b,c,d\n" + NUMBERS, "Line 1 has 4 cells"),
        (with_column("d", [f'"{i},234"' for i in range(1, 25)]), "'1,234' is not a plain number"),
        (with_column("d", [f"{i}%" for i in range(24)]), "'0%' is not a plain number"),
        ("height\n1,5\n2,5\n3,25\n", "decimal commas"),
        ("id,label\ns1,1\ns2,2\n", "No column is left"),
    ],
)
def test_bad_input_names_its_cause(parse, text, message):
    with pytest.raises(ValueError, match=message):
        parse(text)


def test_other_refusals(parse, tmp_path, monkeypatch):
    with pytest.raises(ValueError, match=r"no column 'kind'.* 'id', 'a'"):
        parse(CLEAN, set_aside=["kind"])
    with pytest.raises(ValueError, match="both"):
        parse(CLEAN, set_aside=["a"], keep=["a"])
    (tmp_path / "wide.txt").write_text(CLEAN, encoding="utf-16")
    with pytest.raises(ValueError, match="UTF-8"):
        read(tmp_path / "wide.txt")
    with pytest.raises(FileNotFoundError):
        read(tmp_path / "absent.csv")
    monkeypatch.setattr(memory, "limit", lambda: 1000)
    with pytest.raises(ValueError, match=r"needs about .* GB"):
        parse(CLEAN)


@pytest.mark.parametrize(
    ("name", "shape", "label", "k"),
    [
        ("seeds_dataset.txt", (210, 7), "8", 3),
        ("ecoli.data", (336, 7), "9", 8),
        ("house-votes-84.data", (435, 16), "1", 2),
    ],
)
def test_uci_files_read_as_they_are(name, shape, label, k):
    path = Path(os.environ.get("RBSMF_DATA_DIR", "absent")) / name
    if not path.exists():
        pytest.skip(f"{name} is not in RBSMF_DATA_DIR")
    scored = read(path, set_aside=[label])
    assert read(path).x.shape == scored.x.shape == shape
    assert len(set(scored.columns[label])) == k
