"""A column's cells as numbers, dates or categories. Files and DataFrames share this one reading."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd

from rbsmf_jax.support.errors import InputError
from rbsmf_jax.support.text import MISSING, NO_NUMBER, decimal_marks, is_number, to_number, to_text, to_texts

# A column's spelling is its kind, with what a few new cells could not settle by themselves.
TEXT = "categories"
NUMBERS = {"": "numbers", ".": "numbers with a decimal point", ",": "numbers with a decimal comma"}
DATES = {None: "dates", True: "dates with the day first", False: "dates with the month first"}

_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DAY_AND_MONTH = re.compile(r"^(\d\d?)([-/.]) ?(\d\d?)\2 ?((19|20)?\d\d(,? .*)?)$")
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
    """A column cannot be read, for the cell in `row` if one is to blame. The caller says where that is."""

    def __init__(self, problem: str, row: int | None = None):
        super().__init__(problem)
        self.row = row


class DateError(CellError):
    """The same for a column of dates."""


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
    cells = np.append(np.asarray(distinct, object), np.nan)  # a missing cell has the code −1
    texts = to_texts(cells)
    if spelling == TEXT:
        return Parsed(np.where(texts == "", np.nan, texts)[codes], TEXT)
    filled = np.array([text.lower() not in NO_NUMBER for text in texts])
    spelling = spelling or (TEXT if column.dtype == "category" else _kind(texts[codes[filled[codes]]]))
    if spelling == TEXT:
        return Parsed(_categories(texts)[codes], TEXT)
    if dates := spelling in DATES.values():
        parsed = _dates(np.where(filled, texts, ""), spelling)
    else:
        parsed = _numbers(np.where(filled, cells, np.nan), spelling, decimal)
    if (wrong := (filled & pd.isna(parsed.values))[codes]).any():
        row = int(wrong.argmax())
        problem = f"{texts[codes[row]][:40]!r} is not a {'date' if dates else 'number'} like the others"
        raise (DateError if dates else CellError)(problem, row)
    return parsed._replace(values=parsed.values[codes])


def as_numbers(values: np.ndarray) -> np.ndarray:
    """Parsed numbers as floats, or parsed dates as the days since 1970."""
    if values.dtype.kind == "M":
        return (values - np.datetime64("1970-01-01")) / np.timedelta64(1, "D")
    return values.astype(float)


def decimal_mark(texts: Iterable[str]) -> str:
    """The decimal mark under which more of the cells are numbers, or "" if that is neither."""
    votes = Counter(map(decimal_marks, texts))
    return "" if votes["."] == votes[","] else max(".,", key=votes.__getitem__)


def _kind(texts: np.ndarray) -> str:
    """What most cells are. A few values that all recur, such as 1, 2 and 3+, are categories if any is."""
    counts = Counter(texts[:: len(texts) // 1000 + 1])
    kinds: Counter[str] = Counter()
    for text, count in counts.items():
        kinds[NUMBERS[""] if is_number(text) else DATES[None] if _DATE.fullmatch(text) else TEXT] += count
    if kinds[TEXT] and len(counts) <= 10 and min(counts.values()) > 2:
        return TEXT
    return max([TEXT, NUMBERS[""], DATES[None]], key=kinds.__getitem__)


def _categories(texts: np.ndarray) -> np.ndarray:
    """Among codes such as EU, NA is one too. Beside a single value, as with ticks, the blank is the other."""
    present = {text for text in texts if text.lower() not in MISSING}
    if "NA" in texts and 2 * sum(bool(re.fullmatch("[A-Z]{2,5}", text)) for text in present) > len(present):
        present.add("NA")
    blank = "" if len(present) == 1 else np.nan
    return np.array([text if text in present else blank for text in texts], object)


def _numbers(cells: np.ndarray, spelling: str, usual: str) -> Parsed:
    is_text = np.array([isinstance(cell, str) for cell in cells])
    texts = [{"true": "1", "false": "0"}.get(cell.lower(), cell.strip()) for cell in cells[is_text]]
    marked = [text for text in texts if re.search(r"[.,]\d", text)]
    mark, guess = decimal_mark(marked[:: len(marked) // 1000 + 1]), ""
    if marked and not mark:
        hundreds = "," in marked[0] and any(re.fullmatch(r"\D*\d{3}\D*", text) for text in texts)
        earlier = next((mark for mark in ".," if spelling == NUMBERS[mark]), "")
        mark = earlier or ("." if hundreds else usual)  # 8,363 beside 771 is no fraction
        guess = f"{marked[0]!r} as {to_text(to_number(marked[0], mark))}"
    values = np.asarray(pd.to_numeric(np.where(is_text, np.nan, cells), errors="coerce"), float)
    values[is_text] = [to_number(text, mark or usual) for text in texts]
    return Parsed(values, NUMBERS[mark], guess)


def _dates(texts: np.ndarray, spelling: str) -> Parsed:
    matches = filter(None, map(_DAY_AND_MONTH.match, texts))
    doubtful = [match for match in matches if int(match[1]) != int(match[3])]
    day, month = (next((match[0] for match in doubtful if int(match[at]) > 12), None) for at in (1, 3))
    if day and month:
        raise DateError(f"{day!r} has the day first, and {month!r} the month")
    if day or month:
        spelling = DATES[bool(day)]
    elif doubtful and spelling == DATES[None]:
        if doubtful[0][2] != ".":  # no country writes the month first with points
            raise DateError(f"{doubtful[0][0]!r} may have the day or the month first; write it as 2024-01-31")
        spelling = DATES[True]
    american = r"\3/\1/\4" if spelling == DATES[True] else r"\1/\3/\4"  # dayfirst= would also turn 2024-01-02
    cells = [_DAY_AND_MONTH.sub(american, text) if _DATE.fullmatch(text) else None for text in texts]
    dates = pd.to_datetime(cells, format="mixed", utc=True, errors="coerce")
    return Parsed(dates.tz_localize(None).to_numpy("datetime64[us]"), spelling)
