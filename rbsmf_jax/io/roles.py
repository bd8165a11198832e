"""Deciding which of a table's columns are features, ids and labels."""

from collections import defaultdict

import numpy as np
import pandas as pd

from rbsmf_jax.io.documents import count_words
from rbsmf_jax.io.samples import Request, Samples, Table, heading_role, listed, locate, numbered
from rbsmf_jax.support.errors import InputError
from rbsmf_jax.support.finite import count_missing
from rbsmf_jax.support.parse import DATES, NUMBERS, TEXT, CellError, Parsed, parse
from rbsmf_jax.support.text import is_code, to_labels, to_text

MOST_CATEGORIES = 50

_ID = "named as an id"
_CODES = "codes, not quantities"
_RUNNING = "a running number"
_MANY = "text with many values"
_PROSE = "prose; --text clusters by it"


def assign_columns(table: Table, request: Request) -> Samples:
    """The table's samples, with notes on what became of every column."""
    names = list(table.frame)
    as_text, drop = (
        [names[at] for at in locate(wanted, names)] for wanted in (request.as_text, request.drop)
    )
    as_text = dict(zip(request.as_text, as_text, strict=True))
    keep, absent = ({}, []) if request.text else _kept(names, request)
    if both := sorted(keep.keys() & {*as_text.values(), *drop}):
        raise InputError(f"Column {listed(both)} cannot be both kept as a feature and left out.")
    others = [name for name in names if name not in drop and name not in as_text.values()]
    features, reasons = {}, {}
    for name in others:
        if name in keep:
            features[name] = _feature(table, name, keep[name])
        elif isinstance(
            found := _judge(table, name, len(others) == 1, request.only or bool(request.text)), str
        ):
            reasons[name] = found
        else:
            features[name] = found
    doubts = [] if request.only else _unnamed_labels(features, reasons, others, keep, table.named)
    prose = [name for name, reason in reasons.items() if reason == _PROSE]
    text = as_text[request.text] if request.text else prose[0] if len(prose) == 1 and not features else None
    id_name = as_text[request.id_column] if request.id_column else _best_id(table, reasons)
    notes = _notes(
        features, {name: why for name, why in reasons.items() if name not in (id_name, text)}, id_name
    )
    if text:
        x, order, note = count_words(_typed(table, text), request.keep if request.only else None)
        notes.append(f"Took {text!r} as documents. {note}")
    elif not features:
        raise InputError(" ".join(["No column is left as a feature.", *notes, "Keep the ones to use."]))
    else:
        order = list(keep if request.only else features)
        x = pd.DataFrame({name: features[name].values for name in order}, copy=False)
        for at, name in absent:
            x.insert(at, name, np.nan)
        order = list(x)
        if not table.named and all(kind.kind in "iuf" for kind in x.dtypes):
            x = x.to_numpy(np.float64)
    if absent:
        notes.append(f"Took the absent column {listed([name for _, name in absent])} as missing.")
    return Samples(
        x=x,
        feature_names=order,
        ids=numbered(len(table.frame)) if id_name is None else _typed(table, id_name),
        id_name=id_name if id_name and table.named and not id_name.startswith("Unnamed: ") else "id",
        columns={asked: to_labels(_typed(table, as_text[asked])) for asked in request.set_aside},
        notes=table.notes + notes + doubts,
        reading={"text": text} if text else {"spellings": {name: f.spelling for name, f in features.items()}},
    )


def _kept(names: list[str], request: Request) -> tuple[dict[str, str], list[tuple[int, str]]]:
    """The spelling of each kept column if it is known, and the place and name of any that is absent."""
    found = list(zip(request.keep, locate(request.keep, names, lenient=request.only), strict=True))
    present = {names[at]: request.spellings.get(asked, "") for asked, at in found if at >= 0}
    return present, [(place, asked) for place, (asked, at) in enumerate(found) if at < 0]


def _typed(table: Table, name: str) -> np.ndarray:
    cells = table.frame[name].to_numpy(object, na_value=None)
    return np.array([to_text(cell).strip() for cell in cells], dtype=object)


def _feature(table: Table, name: str, spelling: str = "") -> Parsed:
    def place(row: int, _: int = 0) -> str:
        return (
            f"Row {row + 1}" + (f" (line {table.lines[row]})" if table.lines else "") + f", column {name!r}"
        )

    try:
        parsed = parse(table.frame[name], spelling, table.decimal)
    except CellError as error:
        where = f"Column {name!r}" if error.row is None else place(error.row)
        raise InputError(f"{where}: {error}. Correct it, or drop the column.") from error
    count_missing(parsed.values[:, None], place)
    return parsed


def _judge(table: Table, name: str, alone: bool, unwanted: bool) -> Parsed | str:
    """The column as a feature, or the reason why it is none. A heading alone is never a reason."""
    column, role = table.frame[name], heading_role(name)
    codes = (
        []
        if column.dtype.kind in "iuf"
        else [c for c in column[:1000] if isinstance(c, str) and is_code(c.strip())]
    )
    if codes and not alone and (max(map(len, codes)) > 3 or column.is_unique):
        return _ID if role == "id" else _CODES
    try:
        parsed = _feature(table, name)
    except InputError as error:
        if getattr(error.__cause__, "spelling", "") in DATES.values():
            return str(error.__cause__)
        if not (role or unwanted):
            raise
        parsed = parse(column, TEXT)
    values = parsed.values[pd.notna(parsed.values)]
    if not len(values):
        return "empty"
    whole = parsed.spelling in NUMBERS.values() and not (values[:20] % 1).any() and not (values % 1).any()
    if whole or parsed.spelling == TEXT:
        paired = name.lower() == "y" and (alone or "x" in map(str.lower, table.frame))
        if reason := _name_or_class(values, None if paired else role, len(column), alone):
            return reason
    return "not asked for" if unwanted else parsed


def _name_or_class(values: np.ndarray, role: str | None, rows: int, alone: bool) -> str | None:
    """Why text or whole numbers are no feature, if they name the samples or their classes."""
    text = values.dtype == object
    if role in ("id", "code"):
        return _ID if role == "id" else _CODES
    if not text and not alone and len(values) == rows > 2 and (np.diff(values) == 1).all():
        return None if values[0] >= 1700 and values[-1] <= 2100 else _RUNNING  # years are measured
    count = len(pd.unique(values)) if text or role else 0
    if role == "perhaps id" and not text and (count == rows > 10 or values.min() >= 1000):
        return _CODES
    classes = (
        text
        or (role == "label" and count <= max(rows // 2, 10))
        or (role and _few(count, rows) and np.ptp(values) <= count)
    )
    if role in ("label", "perhaps label") and classes:
        return "named as a label"
    if text and not _few(count, rows):
        return _PROSE if np.mean([len(cell.split()) for cell in values[:1000]]) > 3.5 else _MANY
    return None


def _few(count: int, rows: int) -> bool:
    return count <= min(MOST_CATEGORIES, max(rows // 2, 1))


def _best_id(table: Table, reasons: dict[str, str]) -> str | None:
    """A column with no repeats or named as an id: one that is both if possible, and the leftmost."""
    candidates = [name for name, reason in reasons.items() if reason in (_ID, _CODES, _RUNNING, _MANY)]
    merits = {name: (table.frame[name].is_unique, reasons[name] == _ID) for name in candidates}
    return max((name for name in candidates if any(merits[name])), key=merits.__getitem__, default=None)


def _classes(values: np.ndarray) -> set[object]:
    """The column's values if they could be classes, being few and text or whole numbers; else none."""
    found = pd.unique(values[pd.notna(values)])
    possible = values.dtype == object or (values.dtype.kind != "M" and not (found % 1).any())
    return set(found) if possible and len(found) <= min(MOST_CATEGORIES, len(values) // 2) else set()


def _unnamed_labels(
    features: dict[str, Parsed], reasons: dict[str, str], order: list[str], keep: dict[str, str], named: bool
) -> list[str]:
    """Notes on a first or last feature that may be a label or an id.

    With no header, one that comes in a block per value, or is unlike most others, moves to `reasons`.
    """
    doubts = []
    for name in dict.fromkeys(order[:1] + order[-1:]):
        if name not in features or name in keep or len(features) < 2:
            continue
        values = features[name].values
        if name == order[0] and values.dtype.kind in "iu" and 10 < len(values) == len(pd.unique(values)):
            doubts.append(
                f"Column {name!r} is used as a feature, but no two rows share it. Drop it if an id."
            )
        if len(classes := _classes(values)) < 2 or (named and values.dtype == object):
            continue
        others = [other.values for key, other in features.items() if key != name][:: len(features) // 50 + 1]
        if values.dtype == object:
            alike = [bool(classes & _classes(other)) for other in others]
        else:
            alike = [other.dtype.kind in "iuf" and not (other % 1 > 0).any() for other in others]
        apart = np.mean(alike) <= 0.5 or np.count_nonzero(np.diff(pd.factorize(values)[0])) < len(classes)
        if apart and not named:
            del features[name]
            reasons[name] = "looks like a class label"
        elif apart or not named:
            doubts.append(
                f"Column {name!r} is used as a feature, but has {len(classes)} values. Drop it if a label."
            )
    return doubts


def _notes(features: dict[str, Parsed], reasons: dict[str, str], id_name: str | None) -> list[str]:
    taken, left = defaultdict(list), defaultdict(list)
    for name, parsed in features.items():
        taken["numbers" if parsed.spelling in NUMBERS.values() else parsed.spelling].append(name)
    for name, reason in reasons.items():
        left[reason].append(name)
    guesses = [f"{parsed.guess} in {name!r}" for name, parsed in features.items() if parsed.guess]
    return [
        *([f"Took {id_name!r} as ids."] if id_name else []),
        *(f"Took {listed(names, 12)} as {kind}." for kind, names in taken.items()),
        *([f"Read {listed(guesses, show=str)}."] if guesses else []),
        *(f"Left out column {listed(names, 12)}: {reason}." for reason, names in left.items()),
    ]
