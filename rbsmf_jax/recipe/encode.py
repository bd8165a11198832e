"""Users' arrays, DataFrames and sparse matrices as one numeric matrix, with NaN for missing cells."""

import dataclasses
import sys
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.utils import check_array

from rbsmf_jax.recipe.matrix import Matrix, by_blocks, stored
from rbsmf_jax.support.errors import InputError
from rbsmf_jax.support.text import MISSING, to_text

MOST_LEVELS = 50


def _as_table(x: Any) -> Any:
    """A DataFrame if `x` has text or nullable cells, else None."""
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(x, pandas.DataFrame):
        plain = (
            (isinstance(t, pandas.SparseDtype) and t.fill_value == 0)
            or (isinstance(t, np.dtype) and t.kind in "biufc")
            for t in x.dtypes
        )
        return None if all(plain) else x
    if sparse.issparse(x) or (cells := np.asarray(x)).dtype.kind not in "OUSmM" or cells.ndim != 2:
        return None
    import pandas as pd

    return pd.DataFrame(cells.astype(str) if cells.dtype.kind == "S" else cells)


def _cells(column: Any) -> tuple[np.ndarray, np.ndarray]:
    """A column's numbers, and its words; NaN and "" mark the cells that are neither."""
    import pandas as pd

    if pd.api.types.is_numeric_dtype(column):
        return column.to_numpy(float, na_value=np.nan), np.array([""])
    kind = pd.api.types.infer_dtype(column)
    if kind == "boolean":
        return _cells(column.astype("boolean"))
    if kind.startswith(("date", "time", "period")):
        raise InputError(f"column {column.name!r} holds dates or times; turn it into numbers or drop it")
    try:
        codes, values = pd.factorize(column)
    except TypeError as error:
        raise TypeError(f"column {column.name!r}: a cell argument must be a string or a number") from error
    words = np.array([*(to_text(value).strip() for value in values), ""])
    words[np.isin(np.strings.lower(words), list(MISSING))] = ""
    return pd.to_numeric(words, errors="coerce").astype(float)[codes], words[codes]


def _levels(column: Any) -> list[str]:
    """The values of a text column; none for a numeric one."""
    import pandas as pd

    numbers, words = _cells(column)
    strays = (words != "") & np.isnan(numbers)
    categorical = isinstance(column.dtype, pd.CategoricalDtype)
    if not strays.any() and not categorical:
        return []
    if not categorical and strays.sum() < np.isfinite(numbers).sum():
        row = strays.argmax()
        raise InputError(f"row {row}, column {column.name!r}: {column.iloc[row]!r} in a column of numbers")
    spellings = set(words.tolist()) - {""}
    folded = {word.lower() for word in spellings}
    levels = sorted(spellings if len(folded) == 1 else folded)  # in AA, Aa and aa, case is all there is
    if len(levels) > MOST_LEVELS:
        raise InputError(
            f"column {column.name!r} has {len(levels)} different texts, more than the {MOST_LEVELS} "
            "that can be encoded; drop it, or make it the index"
        )
    return levels


def _indicated(levels: list[str]) -> list[str]:
    return levels[1:] if len(levels) == 2 else levels


@dataclasses.dataclass(frozen=True)
class Encoder:
    """A text column becomes one 0/1 column per value, or a single one if it has two values."""

    levels: list[list[str]]
    """The values of each column, none if it is numeric; or no entries at all if every column is."""

    @classmethod
    def fit(cls, x: Any) -> Self:
        table = _as_table(x)
        levels = [] if table is None else [_levels(column) for _, column in table.items()]
        return cls(levels if any(levels) else [])

    def names(self, columns: list[str]) -> list[str]:
        """What the encoded columns are called."""
        pairs = zip(columns, self.levels or [[]] * len(columns), strict=True)
        return [new for old, levels in pairs for new in [f"{old}={v}" for v in _indicated(levels)] or [old]]

    def __call__(self, x: Any) -> tuple[Matrix, int]:
        """The float matrix, and the number of missing cells. Text that the fit never saw is missing."""
        x = np.ma.filled(x.astype(float), np.nan) if np.ma.isMaskedArray(x) else x
        table, columns = _as_table(x), getattr(x, "columns", None)
        if table is None and self.levels:
            import pandas as pd

            table = pd.DataFrame(x)
        if table is not None and table.size:
            parts = [
                self._encode(column, levels)
                for (_, column), levels in zip(
                    table.items(), self.levels or [[]] * table.shape[1], strict=True
                )
            ]
            missing = _count_missing(np.column_stack([part[:, 0] for part in parts]), table.columns)
            return np.hstack(parts), missing
        small = getattr(x, "dtype", None) in (np.bool_, np.uint8, np.int8, np.uint16, np.int16, np.float16)
        dtypes = [np.float32] if small else [np.float64, np.float32]
        x = check_array(x, accept_sparse="csr", dtype=dtypes, order="C", ensure_all_finite=False)
        if sparse.issparse(x):
            x = sparse.csr_array(x, copy=not x.has_canonical_format)
            x.sum_duplicates()
        return x, _count_missing(x, columns)

    @staticmethod
    def _encode(column: Any, levels: list[str]) -> np.ndarray:
        if not levels:
            if _levels(column.astype(object) if column.dtype == "category" else column):
                raise InputError(f"column {column.name!r} holds text, but held numbers in the fit")
            return _cells(column)[0][:, None]
        words = column.astype(object).map(to_text, na_action="ignore").fillna("").to_numpy(str)[:, None]
        words = np.strings.strip(words if any(v != v.lower() for v in levels) else np.strings.lower(words))
        return np.where(np.isin(words, levels), words == np.array(_indicated(levels)), np.nan)


def _count_missing(x: Matrix, columns: Any) -> int:
    """Counts the NaN cells, and refuses an infinite one."""
    values = stored(x)
    if not values.size or all(by_blocks(lambda rows: np.isfinite(values[rows]).all(), values)):
        return 0
    if np.isinf(values).any():
        row, column = np.argwhere(np.isinf(values))[0]
        if not isinstance(x, np.ndarray):
            row, column = np.searchsorted(x.indptr, row, side="right") - 1, x.indices[row]
        name = column if columns is None else repr(columns[column])
        raise InputError(f"row {row}, column {name} is infinite; give it a finite value, or NaN for missing")
    return int(np.isnan(values).sum())
