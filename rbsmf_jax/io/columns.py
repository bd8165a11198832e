"""Deciding which of a table's columns are features, ids and labels."""

from collections import defaultdict

import numpy as np
import pandas as pd

from rbsmf_jax.io.samples import Request, Samples, listed, locate, numbered
from rbsmf_jax.io.tables import Table
from rbsmf_jax.support import text as cells
from rbsmf_jax.support.errors import InputError

MOST_CATEGORIES = 50

_AS_ID = "named as an id"
_AS_LABEL = "named as a label"
_MANY = "text with many values"
_CODES = "codes, not quantities"
_RUNNING = "a running number"
_LIKE_LABEL = "looks like a class label"


def assign(table: Table, request: Request) -> Samples:
    """The table's samples. Each column that is not a plain feature gets a note."""
    frame, names = table.frame, list(table.frame)
    as_text, drop, keep = (
        [names[at] for at in locate(wanted, names)]
        for wanted in (request.as_text, request.drop, request.keep)
    )
    if both := sorted(set(keep) & {*as_text, *drop}):
        raise InputError(f"Column {listed(both)} cannot be both kept as a feature and left out.")
    id_name = as_text[-1] if request.id_column is not None else None
    taken = {*as_text, *drop}
    features, reasons = {}, {}
    ids = []  # candidates, best first when sorted: no repeats, then named as an id, then leftmost
    kept, has_x = set(keep), "x" in map(str.lower, names)
    others = [name for name in names if name not in taken]
    for at, name in enumerate(others):
        if name not in kept:
            reason = _reason(frame[name], name, table, has_x, alone=len(others) == 1)
            if reason in (_AS_ID, _MANY, _CODES, _RUNNING):
                ids.append((not frame[name].is_unique, reason != _AS_ID, at, name))
            if reason or request.only:
                reasons[name] = reason or "not asked for"
                continue
        features[name] = _feature(frame[name], name, table)
    if id_name is None and ids and (not min(ids)[0] or not min(ids)[1]):
        id_name = min(ids)[-1]
    doubts: list[str] = []
    if not request.only:
        ends = [name for name in names if name in features or name in as_text[: len(request.set_aside)]]
        labels, doubts = _unnamed_labels(features, ends, kept, table.named)
        reasons |= dict.fromkeys(labels, _LIKE_LABEL)
    order = keep if request.only else [name for name in features if name not in reasons]
    notes = _notes(reasons, id_name)
    if not order:
        raise InputError(" ".join(["No column is left as a feature.", *notes, "Keep the ones to use."]))
    x = pd.DataFrame({name: features[name] for name in order}, copy=False)
    if text := [name for name in order if features[name].dtype == object]:
        notes.append(f"Took as categories: column {listed(text)}.")
    return Samples(
        x=x if table.named or text else x.to_numpy(np.float64),
        feature_names=order,
        ids=numbered(len(x)) if id_name is None else _typed(frame[id_name]),
        id_name=id_name if id_name and table.named and not id_name.startswith("Unnamed: ") else "id",
        columns={
            asked: cells.to_labels(frame[name].to_numpy())
            for asked, name in zip(request.set_aside, as_text, strict=False)
        },
        notes=table.notes + notes + doubts,
    )


def _typed(column: pd.Series) -> np.ndarray:
    return np.array([cells.to_text(value).strip() for value in column.tolist()], dtype=object)


def _distinct(column: pd.Series) -> tuple[np.ndarray, list[str]]:
    """Each row's index into the column's distinct cells, and those cells. Text is judged once per value."""
    codes, values = pd.factorize(column, use_na_sentinel=False)
    return codes, [cells.to_text(value).strip() for value in values.tolist()]


def _is_numeric(column: pd.Series) -> bool:
    return column.dtype.kind in "fiu"


def _mostly_numbers(column: pd.Series) -> bool:
    some = _typed(column.iloc[:: len(column) // 1000 + 1])
    return sum(map(cells.is_number, some)) >= sum(map(cells.is_word, some))


def _few(count: int, rows: int) -> bool:
    return count <= min(MOST_CATEGORIES, max(rows // 2, 1))


def _reason(column: pd.Series, name: str, table: Table, has_x: bool, *, alone: bool) -> str | None:
    """Why the column is no feature, judged on its own, or None."""
    numeric, rows = _is_numeric(column), len(column)
    if (role := cells.role(name)) and not (name.lower() == "y" and (has_x or alone)):
        values = (cells.to_float(cell.strip(), table.decimal) for cell in _typed(column.iloc[:1000]))
        fractions = any(value % 1 > 0 for value in values if np.isfinite(value))
        if cells.role(name, fractions=fractions and _mostly_numbers(column)):
            return _AS_ID if role == "id" else _AS_LABEL
    if numeric:
        values = column.to_numpy()
        if np.isnan(values[0]) and np.isnan(values).all():
            return "empty"
        running = rows > 2 and values[0] % 1 == 0 and values[1] == values[0] + 1 and not alone
        return _RUNNING if running and (np.diff(values) == 1).all() else None
    texts = [text for text in _distinct(column)[1] if text.lower() not in cells.MISSING]
    if _few(len(texts), rows):
        return None if texts else "empty"
    if not _mostly_numbers(column):
        return _MANY
    return _CODES if len(texts) == rows and not alone and any(map(cells.is_code, texts)) else None


def _feature(column: pd.Series, name: str, table: Table) -> np.ndarray:
    """The column as finite numbers, or as categories; NaN where missing."""
    if _is_numeric(column):
        values = column.to_numpy()
        wrong = np.isinf(values)
    else:
        codes, texts = _distinct(column)
        if not _mostly_numbers(column):
            return np.array([np.nan if t.lower() in cells.MISSING else t for t in texts], object)[codes]
        values = np.array([cells.to_float(text, table.decimal) for text in texts])[codes]
        if table.decimal != ".":  # cells that the parser had already turned into numbers
            parsed = np.array([not isinstance(cell, str) for cell in column])
            values[parsed] = column[parsed]
        wrong = ~np.isfinite(values) & np.array([t.lower() not in cells.NO_NUMBER for t in texts])[codes]
    if wrong.any():
        row = int(wrong.argmax())
        cell = cells.to_text(column.iloc[row]).strip()
        if np.isinf(values[row]):
            problem = "is infinite. Correct or empty the cell"
        elif cells.is_number(cell):
            problem = f"is not a plain number. Write numbers as 1234{table.decimal}5"
        else:
            problem = "is not a number, unlike most of its column. Correct or empty the cell"
        line = f" (line {table.lines[row]})" if table.lines else ""
        raise InputError(
            f"Row {row + 1}{line}, column {name!r}: {cell[:40]!r} {problem}, or drop the column."
        )
    return values


def _classes(values: np.ndarray) -> set[object]:
    """The column's values if they could be classes, being few and text or whole numbers; else none."""
    for some in (values[:1000], values):  # the first look settles most columns
        found = pd.unique(some[pd.notna(some)])
        if not _few(len(found), len(values)) or (values.dtype != object and (found % 1).any()):
            return set()
    return set(found)


def _unnamed_labels(
    features: dict[str, np.ndarray], order: list[str], kept: set[str], named: bool
) -> tuple[list[str], list[str]]:
    """The end columns to leave out as labels, and notes on those that are used but may be labels or ids.

    Only a table with no header loses a column. It does so if the column comes in one block per value, or if
    few of the other columns are like it. `order` also holds the columns set aside, which settle a weak doubt.
    """
    labels, doubts = [], []
    for name in dict.fromkeys(order[:1] + order[-1:]):
        if name not in features or name in kept or len(features) < 2:
            continue
        values, classes = features[name], _classes(features[name])
        if name == order[0] and values.dtype.kind in "iu" and 10 < len(values) == len(pd.unique(values)):
            doubts.append(
                f"Column {name!r} is used as a feature, but no two rows share it. Drop it if an id."
            )
        if len(classes) < 2:
            continue
        text = values.dtype == object
        others = [other for key, other in features.items() if key != name][:: len(features) // 50 + 1]
        alike = [
            bool(classes & _classes(other)) if text else other.dtype != object and not (other % 1 > 0).any()
            for other in others
        ]
        blocks = np.count_nonzero(np.diff(pd.factorize(values)[0])) < len(classes)
        if not named and (blocks or np.mean(alike) <= 0.5):
            labels.append(name)
        elif (not named and len(order) == len(features)) or (not text and (blocks or np.mean(alike) <= 0.5)):
            doubts.append(
                f"Column {name!r} is used as a feature, but has {len(classes)} values. Drop it if a label."
            )
    return labels, doubts


def _notes(reasons: dict[str, str], id_name: str | None) -> list[str]:
    notes = [f"Took column {id_name!r} as ids."] if id_name else []
    groups = defaultdict(list)
    for name, reason in reasons.items():
        if name != id_name:
            groups[reason].append(name)
    return notes + [f"Left out column {listed(names)}: {reason}." for reason, names in groups.items()]
