from collections import Counter

import numpy as np
import pandas as pd
import pytest

from rbsmf_jax.io.read import read
from rbsmf_jax.support.errors import InputError

TEXTS = [
    'The striker, they said, scored a "late" goal',
    "A goal and a goal again for the café striker",
    "Rates rose; the bank said that rates will rise",
    "The bank by the café cut its rates, twice",
    "Nothing here is shared with any other",
]
WORDS = ["bank", "café", "goal", "rates", "said", "striker"]
COUNTS = [[Counter(text.lower().replace(",", "").split())[word] for word in WORDS] for text in TEXTS]


def assert_counts(samples):
    assert samples.feature_names == WORDS
    np.testing.assert_array_equal(samples.x.toarray(), COUNTS)


@pytest.mark.parametrize("more", [{}, {"id": list("abcde")}, {"label": list("aabbb")}])
@pytest.mark.parametrize("gap", [" ", "\n\n"])
def test_a_column_of_prose_needs_no_option(tmp_path, more, gap):
    texts = [text.replace(" the ", f"{gap}the ") for text in TEXTS]
    pd.DataFrame(more | {"review": texts}).to_csv(tmp_path / "x.csv", index=False)
    assert_counts(read(tmp_path / "x.csv"))


def test_a_document_with_nothing_beside_it_is_no_footnote(tmp_path):
    pd.DataFrame({"review": TEXTS, "label": ["a", "", "b", "b", ""], "more": ""}).to_csv(
        tmp_path / "x.csv", index=False
    )
    assert_counts(read(tmp_path / "x.csv"))


@pytest.mark.parametrize("start", ["{quote}", "s{at}\t{quote}"])
@pytest.mark.parametrize("quoted", [(), (1,), (1, 3)])
def test_a_document_on_each_line_and_stray_quotes(tmp_path, start, quoted):
    lines = [start.format(at=at, quote='"' * (at in quoted)) + text for at, text in enumerate(TEXTS)]
    (tmp_path / "x.txt").write_text(("id\ttext\n" if "\t" in start else "") + "\n".join(lines), "utf-8")
    assert_counts(read(tmp_path / "x.txt"))


def test_documents_beside_the_index_of_pandas(tmp_path):
    pd.DataFrame({"review": TEXTS}).to_csv(tmp_path / "x.csv")
    assert_counts(read(tmp_path / "x.csv", text="review"))


def test_new_texts_get_the_models_words(tmp_path):
    frame = pd.DataFrame({"id": list("abcde"), "stars": [1, 5, 2, 4, 3], "review": TEXTS})
    frame.to_csv(tmp_path / "x.csv", index=False)
    assert read(tmp_path / "x.csv").feature_names == ["stars"]
    fitted = read(tmp_path / "x.csv", text="Review")
    assert_counts(fitted)
    (tmp_path / "new.csv").write_text("review\nBank holiday\n")
    new = read(tmp_path / "new.csv", keep=WORDS, only=True, **fitted.reading)
    assert new.x.toarray().tolist() == [[1, 0, 0, 0, 0, 0]]
    with pytest.raises(InputError, match="share a word"):
        read(tmp_path / "x.csv", text="id")


def test_a_folder_of_texts(tmp_path):
    for at, (folder, encoding) in enumerate(zip("aabbc", ["utf-8", "cp1252", "utf-16"] * 2, strict=False)):
        (tmp_path / folder).mkdir(exist_ok=True)
        (tmp_path / folder / f"{at}.txt").write_text(TEXTS[at], encoding)
    samples = read(tmp_path, set_aside=["folder"])
    assert_counts(samples)
    assert (samples.ids[0], list(samples.columns["folder"])) == ("a/0.txt", list("aabbc"))
    assert read(tmp_path / "c", keep=WORDS, only=True).x.shape == (1, 6)
