"""What the text of one cell, or of one heading, means."""

import re

import numpy as np

MISSING = frozenset({"", "?", "na", "n/a", "n.a.", "nan", "null", "#n/a", "<na>"})
NO_NUMBER = MISSING | {"none", "missing", "-", "--", "–", "—", "."}  # among text, these may be categories

_NUMBER = re.compile(r"[-+−]?((\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?|inf|infinity)", re.IGNORECASE)
_FORMATTED = re.compile(r"[-+−(]*[$€£¥]?\s?[-−]?(\d{1,3}([.,'’\s]\d{3})+|\d+)([.,]\d+)?\s?[%$€£¥)-]?")
_ID = re.compile(r"(.* )?(id|ids|identifier|uuid|barcode)|id .*|name|#|unnamed 0")
_LABEL = re.compile(r".*labels?|(.* )?(class|classes|targets?|clusters?|truth)|(label|class|cluster) id|gnd")
# These also name measurements, so they count only where the column holds no fractions.
_PERHAPS_ID = re.compile(
    r"index|idx|row|key|no|nr|sample|subject|patient|(row|sample|case) (no|nr|number|name)"
)
_PERHAPS_LABEL = re.compile(r"y|group|category|species|variety|cultivar|diagnosis|outcome|digit|cell type")


def is_number(cell: str) -> bool:
    """Whether the cell was meant as a number, be it with a decimal comma, a thousands mark or a currency."""
    cell = cell.strip()
    return bool(_NUMBER.fullmatch(cell) or _FORMATTED.fullmatch(cell))


def is_word(cell: str) -> bool:
    """Whether the cell is neither a number nor missing."""
    return not is_number(cell) and cell.strip().lower() not in NO_NUMBER


def is_code(cell: str) -> bool:
    """Whether the cell is digits that would not survive as a number: 007, or more than 15 of them."""
    return cell.isdigit() and (len(cell) > 15 or (len(cell) > 1 and cell[0] == "0"))


def to_float(cell: str, decimal: str = ".") -> float:
    """The cell's value, or NaN if it is not a plain number with that decimal mark."""
    if not _NUMBER.fullmatch(cell) or ("," if decimal == "." else ".") in cell:
        return np.nan
    return float(cell.replace(",", ".").replace("−", "-"))


def to_text(value: object) -> str:
    """A stored value as a person would type it: 3.0 is "3", and NaN is empty."""
    if isinstance(value, float | np.floating):
        return "" if np.isnan(value) else str(value).removesuffix(".0")
    return value.decode() if isinstance(value, bytes) else "" if value is None else str(value)


def to_labels(values: np.ndarray) -> np.ndarray:
    """Values as text, with None where they are missing."""
    texts = (to_text(value).strip() for value in values)
    return np.array([None if text.lower() in MISSING else text for text in texts], dtype=object)


def role(heading: str, *, fractions: bool = False) -> str | None:
    """Gives "label" or "id" if a column's heading says that it is no feature."""
    words = " ".join(re.findall(r"[^\W_]+|#", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", heading))).lower()
    if _LABEL.fullmatch(words) or (not fractions and _PERHAPS_LABEL.fullmatch(words)):
        return "label"
    if _ID.fullmatch(words) or (not fractions and _PERHAPS_ID.fullmatch(words)):
        return "id"
    return None
