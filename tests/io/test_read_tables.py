import datetime
import gzip
import json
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
    "totals and averages": CLEAN + "\nTotal:,1,2,3\nAverage,1,2,3\n",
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
    pd.DataFrame(VALUES[:5]).to_excel(tmp_path / "x.xlsx", sheet_name="Small")
    with pd.ExcelWriter(tmp_path / "x.xlsx", engine="openpyxl", mode="a") as book:
        pd.DataFrame(VALUES).to_excel(book, sheet_name="Large")
    assert len(read(tmp_path / "x.xlsx", sheet="small").ids) == 5
    with pytest.raises(ValueError, match=r"no sheet 'Other'.* 'Small', 'Large'"):
        read(tmp_path / "x.xlsx", sheet="Other")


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
    assert told(parse(ratings), "'3' as numbers")
    wide = pd.DataFrame(np.tile(VALUES, 9)).add_prefix("f").assign(quality=[1, 2] * 12)
    assert told(parse(wide.to_csv(index=False)), "'f0'", "'quality' (28 in all) as numbers")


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
        (CLEAN + 's24,"1,2,3\n' + ROWS, "line 26.* column 'a'"),
        ("a,b,c,d\n" + NUMBERS, "Line 1 has 4 cells"),
        (with_column("d", ['"1,5"', 2.5, 3.5] * 8), "'1,5' is not a number like the others"),
        ("a,b\0,c\n", "not text"),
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
    with pytest.raises(ValueError, match="Only a workbook has sheets"):
        parse(CLEAN, sheet="Data")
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


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
def test_any_usual_encoding(tmp_path, encoding):
    text = "id;Größe °C;€\r\n" + "s;1,5;2\r\n" * 30_000 + "José’s;2,5;3\r\n"
    (tmp_path / "x.csv").write_bytes(text.encode(encoding))
    samples = read(tmp_path / "x.csv")
    assert (samples.feature_names, samples.ids[-1]) == (["Größe °C", "€"], "José’s")


@pytest.mark.parametrize("thousand", ["8.363", "8,363"])
@pytest.mark.parametrize("other", ["3", "3,5"])
@pytest.mark.parametrize("rows", [2, 3000])
def test_thousands_in_a_file_with_semicolons(parse, thousand, other, rows):
    samples = parse("a;spend\n" + f"{other};771\n" * rows + f"{other};{thousand}\n")
    assert samples.x["spend"].tolist() == [771] * rows + [8363]
    assert told(samples, f"'{thousand}' as 8363", "'spend'")


def test_three_decimals_in_a_file_with_semicolons(parse):
    assert parse("a;b\n1,125;0,125\n8,363;8,363\n").x.to_numpy().tolist() == [[1.125, 0.125], [8.363, 8.363]]
    assert told(parse("a;b\n1.5;771\n2.5;8.363\n"), "'8.363' as 8.363", "'b'")


def test_unsettled_dates_are_left_out_with_the_reason(parse):
    text = with_column("day", [f"0{i % 9 + 1}/02/2024" for i in range(24)])
    assert told(parse(text), "Left out column 'day'", "day or the month first")
    with pytest.raises(ValueError, match=r"Column 'day'.* 2024-01-31"):
        parse(text, keep=["day"])


def test_one_new_row_is_read_as_the_fitted_file_was(parse):
    fitted = parse("day;area;spend\n" + "31/01/2024;EU;771\n01/02/2024;NA;8,363\n" * 2)
    new = parse(
        "day;area;spend\n01/02/2024;NA;8,363\n", keep=fitted.feature_names, only=True, **fitted.reading
    )
    assert new.x.to_numpy().tolist() == fitted.x[-1:].to_numpy().tolist()


def test_a_few_absent_columns_are_missing(parse):
    samples = parse("f,e,d,c,a\n6,5,4,3,1\n", keep=list("abcdef"), only=True)
    np.testing.assert_array_equal(samples.x, [[1, np.nan, 3, 4, 5, 6]])
    assert told(samples, "absent", "'b'")


@pytest.mark.parametrize("place", range(4))
@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("Postcode", [10115, 80331, 20095] * 8),
        ("ship_zip", range(90210, 10000, -3400)),
        ("area", [f"{i * 997:05}" for i in range(24)]),
        ("phone", [4930000000 + 37 * i for i in range(24)]),
        ("Mobile", ["1712345678", "(030) 12-34"] + [f"17{i}4567" for i in range(22)]),
        ("contact", [f"+49301234{i * 3:02}" for i in range(24)]),
        ("CUSTOMERID", [3, 9, 4] * 8),
        ("Pincode", [560001, 110001, 400001] * 8),
        ("Telephone 1", [5551230000 + 37 * i for i in range(24)]),
        ("Customer No.", [3, 9, 4] * 8),
        ("Kundennummer", range(5000, 5072, 3)),
    ],
)
def test_codes_are_not_quantities(parse, name, values, place):
    frame = pd.DataFrame(VALUES, columns=list("abc"))
    frame.insert(place, name, list(values))
    samples = parse(frame.to_csv(index=False))
    assert samples.feature_names == ["a", "b", "c"] and told(samples, repr(name))


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("sales target", [100, 250, 400] * 8),
        ("shots on target", [0, 1, 2] * 8),
        ("y", [i * i % 97 for i in range(24)]),
        ("target", VALUES[:, 0]),
        ("year", range(1990, 2014)),
        ("copy number", [1, 2, 4] * 8),
        ("hours on phone", [1, 2, 4] * 8),
    ],
)
def test_a_name_alone_drops_no_measurement(parse, name, values):
    assert parse(with_column(name, values)).x[name].tolist() == list(values)


@pytest.mark.parametrize("names", [[2019, 2020], [2000, 2005, 2010], [7157, 672, 1956, 4609]])
@pytest.mark.parametrize(("corner", "most"), [("country", 9), ("cell_id", 5000), ("", 9)])
def test_headings_may_be_numbers(parse, names, corner, most):
    frame = pd.DataFrame(np.random.default_rng(0).integers(most, size=(24, len(names))), IDS, names)
    samples = parse(frame.to_csv(index_label=corner))
    assert (samples.feature_names, list(samples.ids)) == (list(map(str, names)), IDS)


def test_years_head_counts_of_their_own_size(parse):
    assert parse("country,2019,2020\nChad,1500,2500\nPeru,3000,1200\n").feature_names == ["2019", "2020"]


@pytest.mark.parametrize("seed", range(20))
def test_a_first_row_of_whole_numbers_is_a_sample(parse, seed):
    rng = np.random.default_rng(seed)
    x = rng.poisson(10 ** rng.uniform(0, 4, seed % 6 + 2), (30, seed % 6 + 2))
    assert len(parse(pd.DataFrame(x).to_csv(header=False, index=False)).ids) == 30


def test_a_name_with_no_values_is_a_sample_and_average_may_be_a_category(parse):
    samples = parse(CLEAN.replace("\ns5", "\nJohn Smith,,,\ns5") + "Mary Ann Lee,,,\n")
    assert list(samples.ids[[5, -1]]) == ["John Smith", "Mary Ann Lee"] and told(samples, "6 missing cells")
    assert told(parse(CLEAN + "Average,1,2,3\n"), "Skipped", "'Average'", "line 26")
    assert len(parse(with_column("rating", ["Good", "Average"] * 12, first=True)).ids) == 24


def test_rare_notes_are_no_categories(parse):
    notes = ["rang twice about the bill", "moved to another town in May", "asked for a large print"] + [
        ""
    ] * 21
    assert told(parse(with_column("notes", notes)), "Left out column 'notes'")


def test_repeated_headings_stay_apart(parse):
    np.testing.assert_array_equal(parse("a (2),a,a\n" + NUMBERS).x, VALUES)


def test_the_notes_list_every_columns_role(parse):
    rows = (f"s{i},${i}.50,2024-01-{i + 1},{'ab'[i % 2]},{i % 2},called on day {i}\n" for i in range(24))
    assert parse("id,spend,since,kind,label,notes\n" + "".join(rows)).notes[1:] == [
        "Took 'id' as ids.",
        "Took 'spend' as numbers.",
        "Took 'since' as dates.",
        "Took 'kind' as categories.",
        "Left out column 'label': named as a label.",
        "Left out column 'notes': prose; --text clusters by it.",
    ]


def test_a_workbooks_cells_keep_their_types(tmp_path):
    days = [datetime.date(2024, 2, 1), datetime.datetime(2024, 3, 2, 12), None]
    frame = pd.DataFrame({"day": days, "mixed": [8.363, "1.234,5", "2,5"], "exact": [1 / 3, 1e-7, 2]})
    frame.assign(visits=["6.630", "771", "12"]).to_excel(tmp_path / "x.xlsx", index=False)
    x = read(tmp_path / "x.xlsx").x
    assert list(map(str, x["day"])) == ["2024-02-01 00:00:00", "2024-03-02 12:00:00", "NaT"]
    assert x["visits"].tolist() == [6630, 771, 12]
    np.testing.assert_allclose(x[["mixed", "exact"]].T, [[8.363, 1234.5, 2.5], [1 / 3, 1e-7, 2]], rtol=1e-15)


@pytest.mark.parametrize("suffix", [".parquet", ".jsonl"])
def test_records_with_objects_and_vectors(tmp_path, suffix):
    records = [
        {"id": 2**60 + 3 * i, "price": f"${i}", "size": {"w": i % 2}, "v": [i / 4, 1], "tags": ["a"] * i}
        for i in range(6)
    ]
    records[1]["size"] = None
    path = tmp_path / f"x{suffix}"
    if suffix == ".parquet":
        pytest.importorskip("pyarrow")
        pd.DataFrame(records).set_index("id").to_parquet(path)
    else:
        path.write_text("\n".join(map(json.dumps, records)) + "\n\n")
    samples = read(path, keep=["price"])
    assert list(samples.ids) == [str(record["id"]) for record in records]
    assert samples.feature_names == ["price", "size.w", "v.0", "v.1"]
    np.testing.assert_array_equal(samples.x[:3], [[0, 0, 0, 1], [1, np.nan, 0.25, 1], [2, 0, 0.5, 1]])
