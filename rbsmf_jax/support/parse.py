"""A column's cells as numbers, dates or categories. Files and DataFrames share this one reading."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd

from rbsmf_jax.support.errors import InputError
from rbsmf_jax.support.text import NO_NUMBER, decimal_marks, is_number, to_labels, to_number, to_text

# A column's spelling is its kind, with what a few new cells could not settle by themselves.
TEXT = "categories"
NUMBERS = {"": "numbers", ".": "numbers with a decimal point", ",": "numbers with a decimal comma"}
DATES = {None: "dates", True: "dates with the day first", False: "dates with the month first"}

_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DAY_AND_MONTH = re.compile(r"(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4}|\d\d)(?!\S*[-/.]\d+$)\b.*")
_DATE = re.compile(
    rf"{_DAY_AND_MONTH.pattern}|(1[6-9]|2[01])\d\d[-/.][01]?\d([-/.][0-3]?\d([ t].*)?)?|[01]?\d/(19|20)\d\d"
    rf"|([a-z]{{3,9}},? )?(\d\d?(st|nd|rd|th|\.)?[- /]?)?{_MONTH}\.?,?[- /]?\d[-+\d\s,/:.stndrhapmucgz]+",
    re.IGNORECASE,
)


class Parsed(NamedTuple):
    """A column's values (floats, datetimes or text, with NaN or NaT where missing) and how they were read."""

    values: np.ndarray
    spelling: str
    guess: str = ""
    """A cell that could have been read in another way, and what it was read as."""


class CellError(InputError):
    """A cell that does not fit its column. The caller says where that is."""

    def __init__(self, problem: str, spelling: str = "", row: int | None = None):
        super().__init__(problem)
        self.spelling = spelling
        self.row = row


def parse(column: pd.Series, spelling: str = "", decimal: str = ".") -> Parsed:
    """Reads a column as what most of its cells are, or as the `spelling` that an earlier reading gave.

    `decimal` is the usual mark where the column came from. It settles only what the cells do not.
    """
    if column.dtype.kind in "biuf" and spelling in ("", *NUMBERS.values()):
        plain = isinstance(column.dtype, np.dtype) and column.dtype.kind != "b"
        return Parsed(column.to_numpy() if plain else column.to_numpy(float, na_value=np.nan), NUMBERS[""])
    if column.dtype.kind == "M" and spelling in ("", *DATES.values()):
        return Parsed(column.to_numpy("datetime64[us]"), DATES[None])
    try:
        codes, distinct = pd.factorize(column.dt.total_seconds() if column.dtype.kind == "m" else column)
    except TypeError as error:
        raise TypeError(f"column {column.name!r}: a cell argument must be a string or a number") from error
    cells = np.append(np.asarray(distinct, object), None)  # a missing cell has the code −1
    texts = np.array([to_text(cell).strip() for cell in cells], object)
    if spelling == TEXT:
        return Parsed(np.where(texts == "", np.nan, texts)[codes], TEXT)
    filled = np.array([text.lower() not in NO_NUMBER for text in texts])
    spelling = spelling or (TEXT if column.dtype == "category" else _kind(texts[codes[filled[codes]]]))
    if spelling == TEXT:
        return Parsed(_categories(texts)[codes], TEXT)
    if spelling in DATES.values():
        parsed, expected = _dates(np.where(filled, texts, ""), spelling), "a date"
    else:
        parsed, expected = _numbers(np.where(filled, cells, np.nan), spelling, decimal), "a number"
    if (wrong := (filled & pd.isna(parsed.values))[codes]).any():
        row = int(wrong.argmax())
        raise CellError(f"{texts[codes[row]][:40]!r} is not {expected} like the others", spelling, row)
    return parsed._replace(values=parsed.values[codes])


def decimal_mark(texts: Iterable[str]) -> str:
    """The decimal mark under which more of the cells are numbers, or "" if that is neither."""
    votes = Counter(map(decimal_marks, texts))
    return "" if votes["."] == votes[","] else max(".,", key=votes.__getitem__)


def _kind(texts: np.ndarray) -> str:
    kinds = Counter(
        NUMBERS[""] if is_number(text) else DATES[None] if _DATE.fullmatch(text) else TEXT
        for text in texts[:: len(texts) // 1000 + 1]
    )
    return max([TEXT, NUMBERS[""], DATES[None]], key=kinds.__getitem__)


def _categories(texts: np.ndarray) -> np.ndarray:
    """Where there is one value, as in a column of ticks, the blank is the other."""
    labels = to_labels(texts)
    ticks = len(set(labels) - {None}) == 1
    return np.where(pd.isna(labels), "" if ticks else np.nan, labels)


def _numbers(cells: np.ndarray, spelling: str, usual: str) -> Parsed:
    is_text = np.array([isinstance(cell, str) for cell in cells])
    texts = [{"true": "1", "false": "0"}.get(cell.lower(), cell.strip()) for cell in cells[is_text]]
    mark, guess = decimal_mark(texts[:: len(texts) // 10_000 + 1]), ""
    doubtful = None if mark else next((text for text in texts if re.search(r"\d[.,]\d", text)), None)
    if doubtful:
        hundreds = "," in doubtful and any(re.fullmatch(r"\D*\d{3}\D*", text) for text in texts)
        earlier = next((mark for mark in ".," if spelling == NUMBERS[mark]), "")
        mark = earlier or ("." if hundreds else usual)  # 8,363 beside 771 is no fraction
        guess = f"{doubtful!r} as {to_text(to_number(doubtful, mark))}"
    values = np.asarray(pd.to_numeric(np.where(is_text, np.nan, cells), errors="coerce"), float)
    values[is_text] = [to_number(text, mark or usual) for text in texts]
    return Parsed(values, NUMBERS[mark], guess)


def _dates(texts: np.ndarray, spelling: str) -> Parsed:
    matches = [_DAY_AND_MONTH.fullmatch(text) for text in texts]
    pairs = [(int(match[1]), int(match[3]), match) for match in matches if match]
    days = [match[0] for first, _, match in pairs if first > 12]
    months = [match[0] for _, second, match in pairs if second > 12]
    if days and months:
        raise CellError(f"{days[0]!r} has the day first, and {months[0]!r} the month", spelling)
    if days or months:
        spelling = DATES[bool(days)]
    elif spelling == DATES[None] and (doubtful := [match for day, month, match in pairs if day != month]):
        if doubtful[0][2] != ".":  # no country writes the month first with points
            problem = f"no date shows whether {doubtful[0][0]!r} has the day or the month first"
            raise CellError(f"{problem}; write dates as 2024-01-31", spelling)
        spelling = DATES[True]
    values = np.full(len(texts), np.datetime64("NaT", "us"))
    dates = np.array([bool(_DATE.fullmatch(text)) for text in texts])
    day_first = np.array([bool(match) and spelling == DATES[True] for match in matches])
    for order in (True, False):  # pandas would also put the day first in 2024-01-02
        rows = dates & (day_first == order)
        found = pd.to_datetime(texts[rows], format="mixed", dayfirst=order, utc=True, errors="coerce")
        values[rows] = found.tz_localize(None)
    return Parsed(values, spelling)
