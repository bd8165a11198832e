"""What the text of one cell means."""

import contextlib
import functools
import re
from typing import Any

import numpy as np

MOST_CATEGORIES = 50
MISSING = frozenset(
    {"", "?", "na", "n/a", "n.a.", "nan", "null", "<na>", "#n/a", "#div/0!", "#value!", "#num!"}
)
NO_NUMBER = MISSING | {"none", "missing", "-", "--", "–", "—", "."}  # among text, these may be categories

_CURRENCY = r"(?:[A-Z]{0,2}[$€£¥₹₩₽₺]|USD|EUR|GBP|CHF|JPY|CAD|AUD|kr\.?|zł)"
_ACCOUNTING_ZERO = re.compile(rf"{_CURRENCY}\s*-|-\s*{_CURRENCY}")
_NUMBERS = {
    decimal: re.compile(
        rf"[-+−(]?\s*(?:{_CURRENCY}\s*[-−(]?)?(?=[{decimal}]?\d)"
        rf"(?P<whole>[1-9]\d{{0,2}}(?:,\d\d)*(?:[{group}'’\s]\d{{3}})+|\d*)(?:[{decimal}](?P<fraction>\d*))?"
        rf"(?P<power>[eE][-+]?\d+)?\s*(?:%|{_CURRENCY})?(?P<end>[-)]?)"
    )
    for decimal, group in (".,", ",.")
}


def to_number(cell: str, decimal: str) -> float:
    """The value of 1,234.5, ($12.00), 12% and the like, or NaN if it has none with this decimal mark."""
    if "_" not in cell and (decimal == "." or "." not in cell):
        with contextlib.suppress(ValueError):
            return float(cell)
    if not (match := _NUMBERS[decimal].fullmatch(cell)):
        return 0.0 if _ACCOUNTING_ZERO.fullmatch(cell) else np.nan
    whole = match["whole"] if match["whole"].isdigit() else re.sub(r"\D", "", match["whole"])
    value = float(f"{whole}.{match['fraction'] or ''}{match['power'] or ''}")
    negative = match["end"] or not set("-−(").isdisjoint(cell[: match.start("whole")])
    return (-value if negative else value) / (100 if "%" in cell else 1)


@functools.lru_cache(2**15)
def decimal_marks(cell: str) -> str:
    """The decimal marks under which the cell is a number: "." for 1.5, both for 1.234, none for a word."""
    return "".join(mark for mark in ".," if not np.isnan(to_number(cell, mark)))


def unit_of(cell: object) -> str:
    """How a cell writes its currency or per cent sign, such as "${}" or "{} €"; "" if it has none."""
    if not isinstance(cell, str) or not (match := re.search(rf"\s?(%|{_CURRENCY})\s?", cell)):
        return ""
    return "{}" + match[0] if re.search(r"\d", cell[: match.start()]) else match[0] + "{}"


def is_number(cell: str) -> bool:
    """Whether the cell is a number under either decimal mark."""
    return bool(decimal_marks(cell))


def is_word(cell: str) -> bool:
    """Whether the cell is neither a number nor missing."""
    return not is_number(cell) and cell.lower() not in NO_NUMBER


@functools.lru_cache(2**15)
def is_code(cell: str) -> bool:
    """Whether the cell is digits that would not survive as a number: 007, +4930123456, or over 15 of them."""
    return bool(re.fullmatch(r"0\d+|\+\d{8,}|\d{16,}", cell))


def to_text(value: object) -> str:
    """A stored value as a person would type it: 3.0 is "3", and NaN is empty."""
    if isinstance(value, str):
        return str(value)
    if isinstance(value, float | np.floating):
        return "" if np.isnan(value) else str(value).removesuffix(".0")
    return value.decode(errors="replace") if isinstance(value, bytes) else "" if value is None else str(value)


def to_texts(values: Any) -> np.ndarray:
    """An array's or a Series' values as text, with no space around it."""
    cells = values.to_numpy(object, na_value=None) if hasattr(values, "to_numpy") else values
    return np.array([(cell if type(cell) is str else to_text(cell)).strip() for cell in cells], dtype=object)


def to_labels(values: Any) -> np.ndarray:
    """Values as text, with None where they are missing."""
    return np.array([None if text.lower() in MISSING else text for text in to_texts(values)], dtype=object)
