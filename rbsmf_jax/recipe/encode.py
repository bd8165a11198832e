"""Users' arrays, DataFrames and sparse matrices as one numeric matrix, with NaN for missing cells."""

import dataclasses
import sys
from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.utils import check_array

from rbsmf_jax.recipe.constants import RECIPE
from rbsmf_jax.recipe.matrix import Matrix, stored
from rbsmf_jax.support.errors import InputError
from rbsmf_jax.support.finite import count_missing
from rbsmf_jax.support.text import MISSING, MOST_CATEGORIES


@dataclasses.dataclass(frozen=True)
class Encoder:
    """A text column becomes one 0/1 column per value, or a single one if it has two values.

    A date becomes the days since 1970. Numbers may be text, such as $1,234.50 or 12%.
    """

    levels: list[list[str]]
    """The values of each column, none unless it is text; or no entries at all if no column is."""
    spellings: list[str] = dataclasses.field(default_factory=list)
    """How each column was read, in the words of `support.parse`; no entries for a matrix of numbers."""

    @classmethod
    def fit(cls, x: Any) -> Self:
        table = _as_table(x)
        if table is None:
            return cls([])
        columns = [(name, _parse(column, "")) for name, column in table.items()]
        levels = [_levels(name, parsed.values) for name, parsed in columns]
        return cls(levels if any(levels) else [], [parsed.spelling for _, parsed in columns])

    def names(self, columns: list[str]) -> list[str]:
        """What the encoded columns are called."""
        pairs = zip(columns, self.levels or [[]] * len(columns), strict=True)
        return [new for old, levels in pairs for new in [f"{old}={v}" for v in indicated(levels)] or [old]]

    def __call__(self, x: Any) -> tuple[np.ndarray | sparse.csr_array, int]:
        """The float matrix, and the number of missing cells. Text that the fit never saw is missing."""
        x = np.ma.filled(x.astype(float), np.nan) if np.ma.isMaskedArray(x) else x
        names = getattr(x, "columns", None)

        def place(row: int, column: int) -> str:
            return f"row {row}, column {column if names is None else repr(names[column])}"

        table = _as_table(x, always=bool(self.levels))
        if table is not None and table.size:
            parts = [_encode(values, levels) for _, values, levels in self._columns(table)]
            return np.hstack(parts), count_missing(np.column_stack([part[:, 0] for part in parts]), place)
        small = getattr(x, "dtype", None) in (np.bool_, np.uint8, np.int8, np.uint16, np.int16, np.float16)
        dtypes = [np.float32] if small else [np.float64, np.float32]
        x = check_array(x, accept_sparse="csr", dtype=dtypes, order="C", ensure_all_finite=False)
        if sparse.issparse(x):
            x = sparse.csr_array(x, copy=not x.has_canonical_format)
            x.sum_duplicates()
        return x, count_missing(x, place)

    def unseen(self, x: Any) -> dict[Any, list[str]]:
        """The categories in `x` that the fit never saw, under their columns' names."""
        columns = self._columns(_as_table(x, always=True)) if self.levels else ()
        found = {
            name: set(_words(values, levels).tolist()) - {"", *levels}
            for name, values, levels in columns
            if levels
        }
        return {name: sorted(words) for name, words in found.items() if words}

    def levels_as_typed(self, x: Any) -> list[list[str]]:
        """Each column's levels in the letter case in which `x` first has them."""
        if not self.levels:
            return []
        spelled = []
        for _, values, levels in self._columns(_as_table(x, always=True)):
            words = [word for word in dict.fromkeys(values) if isinstance(word, str)] if levels else []
            typed = dict(zip(_words(np.array(words, object), levels)[::-1], words[::-1], strict=True))
            spelled.append([typed.get(level, level) for level in levels])
        return spelled

    def spelling(self, column: int) -> str:
        """How new cells of this column are read."""
        from rbsmf_jax.support.parse import NUMBERS, TEXT

        if self.levels and self.levels[column]:
            return TEXT
        spelling = self.spellings[column] if self.spellings else NUMBERS[""]
        return NUMBERS[""] if spelling == TEXT else spelling  # text with no levels was an empty column

    def _columns(self, table: Any) -> Iterator[tuple[Any, np.ndarray, list[str]]]:
        """Each column's name, its values read as in the fit, and its levels."""
        for at, (name, column) in enumerate(table.items()):
            yield name, _parse(column, self.spelling(at)).values, self.levels[at] if self.levels else []


def are_counts(x: Matrix, levels: list[list[str]]) -> bool:
    """Whether encoded columns are like genes or words: wide with many zeros, or else sparse and whole."""
    cells = stored(x)
    if any(levels) or np.any(cells < 0):
        return False
    if x.shape[1] <= RECIPE.table_columns:
        return not isinstance(x, np.ndarray) and not np.any(cells % 1 > 0)
    return np.count_nonzero(cells) <= 0.75 * x.shape[0] * x.shape[1]


def _as_table(x: Any, always: bool = False) -> Any:
    """A DataFrame if `x` has text, dates or nullable cells, or if one is `always` wanted; else None."""
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(x, pandas.DataFrame):
        plain = (
            (isinstance(t, pandas.SparseDtype) and t.fill_value == 0)
            or (isinstance(t, np.dtype) and t.kind in "biufc")
            for t in x.dtypes
        )
        return None if all(plain) and not always else x
    cells = x.toarray() if always and sparse.issparse(x) else x
    if sparse.issparse(cells) or (cells := np.asarray(cells)).ndim != 2:
        return None
    if cells.dtype.kind not in "OUSmM" and not always:
        return None
    import pandas as pd

    return pd.DataFrame(cells.astype(str) if cells.dtype.kind == "S" else cells)


def _parse(column: Any, spelling: str) -> Any:
    from rbsmf_jax.support.parse import CellError, parse

    try:
        return parse(column, spelling)
    except CellError as error:
        row = "" if error.row is None else f"row {error.row}, "
        raise InputError(f"{row}column {column.name!r}: {error}") from error


def _levels(name: Any, values: np.ndarray) -> list[str]:
    """The values of a text column; none for another."""
    spellings = {value for value in values if isinstance(value, str)} if values.dtype == object else set()
    folded = {word.lower() for word in spellings}
    levels = sorted(spellings if len(folded) == 1 else folded)  # in AA, Aa and aa, case is all there is
    if len(levels) > MOST_CATEGORIES:
        raise InputError(
            f"column {name!r} has {len(levels)} different texts, more than the {MOST_CATEGORIES} "
            "that can be encoded; drop it, or make it the index"
        )
    return levels


def indicated(levels: list[str]) -> list[str]:
    """The values that get a 0/1 column."""
    return levels[1:] if len(levels) == 2 else levels


def _words(values: np.ndarray, levels: list[str]) -> np.ndarray:
    """Text in the letter case of `levels`, and "" for a missing cell."""
    words = np.where(values == values, values, "").astype(str)
    folded = np.strings.lower(words)
    words = words if any(level != level.lower() for level in levels) else folded
    return np.where(np.isin(folded, list(MISSING)) & ~np.isin(words, levels), "", words)


def _encode(values: np.ndarray, levels: list[str]) -> np.ndarray:
    from rbsmf_jax.support.parse import as_numbers

    if levels:
        words = _words(values, levels)[:, None]
        return np.where(np.isin(words, levels), words == np.array(indicated(levels)), np.nan)
    return as_numbers(values)[:, None]
