"""Raw text as counts of words."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from rbsmf_jax.io.plumbing import text_of
from rbsmf_jax.io.samples import Request, Stored
from rbsmf_jax.support.errors import InputError

MOST_WORDS = 50_000


def read_documents(folder: Path, files: list[Path], request: Request) -> Stored:
    """The words of each of the folder's text files."""
    texts = []
    for file in files:
        try:
            texts.append(text_of(folder / file))
        except InputError as error:
            raise InputError(f"{file}: {error}") from error
    counts, words, note = count_words(texts, request.keep if request.only else None)
    return Stored(counts, names=words, notes=[note])


def count_words(texts: Any, vocabulary: Sequence[str] | None) -> tuple[sparse.csr_array, list[str], str]:
    """How often each text has each word, the words, and a note. A saved model gives `vocabulary`."""
    from sklearn.feature_extraction.text import CountVectorizer

    if vocabulary:
        counter = CountVectorizer(vocabulary=vocabulary, dtype=np.float32)
        return sparse.csr_array(counter.transform(texts)), list(vocabulary), "Counted the model's words."
    counter = CountVectorizer(stop_words="english", min_df=2, max_features=MOST_WORDS, dtype=np.float32)
    try:
        counts = counter.fit_transform(texts)
    except ValueError as error:
        raise InputError(
            "No two of the texts share a word, other than the commonest English ones."
        ) from error
    note = "Counted the words that two or more texts share, less the commonest English ones."
    return sparse.csr_array(counts), list(counter.get_feature_names_out()), note
