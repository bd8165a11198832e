"""Deciding which of a table's columns are features, ids and labels."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import pandas as pd

from rbsmf_jax.io.documents import count_words
from rbsmf_jax.io.samples import Request, Samples, Table, heading_role, listed, locate, numbered
from rbsmf_jax.support.errors import InputError
from rbsmf_jax.support.finite import count_missing
from rbsmf_jax.support.parse import NUMBERS, TEXT, CellError, DateError, Parsed, parse
from rbsmf_jax.support.text import MOST_CATEGORIES, is_code, is_word, to_labels, to_texts

_ID = "named as an id"
_LABEL = "named as a label"
_CODES = "codes, not quantities"
_RUNNING = "a running number"
_MANY = "text with many values"
_PROSE = "prose; --text clusters by it"


def assign_columns(table: Table, request: Request) -> Samples:
    """The table's samples, with notes on what became of every column. The table gives up its ids."""
    frame, names = table.frame, list(table.frame)
    request = request.among(names)
    set_aside = (*request.as_text, *request.drop)
    aside = {asked: names[at] for asked, at in zip(set_aside, locate(set_aside, names), strict=True)}
    keep = () if request.text else request.keep
    places = locate(keep, names, lenient=request.only)
    kept = {names[at] if at >= 0 else asked: asked for asked, at in zip(keep, places, strict=True)}
    if both := sorted(kept.keys() & aside.values()):
        raise InputError(f"Column {listed(both)} cannot be both kept as a feature and left out.")
    others = [name for name in names if name not in aside.values()]
    unwanted = request.only or request.text is not None
    verdicts = {name: _judge(table, name, len(others) == 1, unwanted) for name in others if name not in kept}
    if not table.named:
        verdicts |= dict.fromkeys(_unnamed_labels(verdicts, names), "looks like a class label")
    verdicts |= {name: _parse(table, name, request.spellings.get(asked, "")) for name, asked in kept.items()}
    features = {name: v for name in (kept if unwanted else others) if isinstance(v := verdicts[name], Parsed)}
    reasons = {name: verdict for name, verdict in verdicts.items() if isinstance(verdict, str)}
    prose = [name for name, reason in reasons.items() if reason == _PROSE]
    only_content = prose[0] if len(prose) == 1 and not features else None
    text = only_content if request.text is None else aside[request.text]
    id_name = _best_id(frame, reasons) if request.id_column is None else aside[request.id_column]
    notes = _notes(features, reasons, {id_name: "ids", text: "documents"})
    if text:
        x, feature_names, note = count_words(to_texts(frame[text]), request.keep if request.only else None)
        notes.append(note)
    elif features:
        feature_names = list(features)
        x = pd.DataFrame({name: parsed.values for name, parsed in features.items()}, copy=False)
        x = x if table.named or any(kind.kind in "OM" for kind in x.dtypes) else x.to_numpy(np.float64)
    else:
        raise InputError(" ".join(["No column is left as a feature.", *notes, "Keep the ones to use."]))
    columns = {asked: to_labels(frame[aside[asked]]) for asked in request.set_aside}
    return Samples(
        x=x,
        feature_names=feature_names,
        ids=numbered(len(frame)) if id_name is None else to_texts(frame.pop(id_name)),
        id_name=id_name if id_name and table.named and not id_name.startswith("Unnamed: ") else "id",
        columns=columns,
        notes=table.notes + notes,
        reading={"text": text} if text else {"spellings": {name: f.spelling for name, f in features.items()}},
        table=table,
    )


def _parse(table: Table, name: str, spelling: str = "") -> Parsed:
    def place(row: int | None, _: int = 0) -> str:
        line = f" (line {table.lines[row]})" if table.lines and row is not None else ""
        return f"Column {name!r}" if row is None else f"Row {row + 1}{line}, column {name!r}"

    if (column := table.frame.get(name)) is None:
        return Parsed(np.full(len(table.frame), np.nan), "missing, being absent")
    try:
        parsed = parse(column, spelling, table.decimal)
    except CellError as error:
        raise InputError(f"{place(error.row)}: {error}. Correct it, or drop the column.") from error
    count_missing(parsed.values[:, None], place)
    return parsed


def _judge(table: Table, name: str, alone: bool, unwanted: bool) -> Parsed | str:
    """The column as a feature, or the reason why it is none. A heading alone is never a reason."""
    column, role = table.frame[name], heading_role(name)
    if name.lower() == "y" and (alone or "x" in map(str.lower, table.frame)):
        role = None
    head = [] if column.dtype.kind in "iuf" else list(to_texts(column[:1000]))
    codes = list(filter(is_code, head))
    if codes and not alone and (max(map(len, codes)) > 3 or column.is_unique):
        return _ID if role == "id" else _CODES
    if role == "id" and any(map(is_word, head)):
        return _ID
    try:
        parsed = _parse(table, name)
    except InputError as error:
        if isinstance(error.__cause__, DateError):
            return str(error.__cause__)
        if role not in ("id", "code", "perhaps id", "label") and not unwanted:
            raise
        parsed = parse(column, TEXT)
    values = parsed.values[pd.notna(parsed.values)]
    if not len(values):
        return "empty"
    reason = _discrete_reason(values, role, len(column), alone) if _is_discrete(values) else None
    return reason or ("not asked for" if unwanted else parsed)


def _discrete_reason(values: np.ndarray, role: str | None, rows: int, alone: bool) -> str | None:
    """Why text or whole numbers are no feature, if they name the samples or their classes."""
    if role in ("id", "code"):
        return _ID if role == "id" else _CODES
    if values.dtype == object:
        if role in ("label", "perhaps label"):
            return _LABEL
        if _few(len(set(values)), len(values)):
            return None
        return _PROSE if np.mean([len(cell.split()) for cell in values[:1000]]) > 3.5 else _MANY
    if len(values) == rows > 2 and not alone and (np.diff(values) == 1).all():
        return None if values[0] >= 1700 and values[-1] <= 2100 else _RUNNING  # years are measured
    if role is None:
        return None
    count = len(pd.unique(values))
    if role == "perhaps id" and (count == rows > 10 or values.min() >= 1000):
        return _CODES
    if role == "perhaps label":  # classes are numbered without gaps, or as −1 and 1
        return _LABEL if _few(count, rows) and np.ptp(values) <= count else None
    return _LABEL if role == "label" and count <= max(rows // 2, 10) else None


def _is_discrete(values: np.ndarray) -> bool:
    """Whether the values are text or whole numbers. The first few settle most columns."""
    kind = values.dtype.kind
    return kind in "Oiu" or (kind == "f" and not any((some % 1 > 0).any() for some in (values[:20], values)))


def _few(count: int, rows: int) -> bool:
    return count <= min(MOST_CATEGORIES, max(rows // 2, 1))


def _unnamed_labels(verdicts: dict[str, Parsed | str], names: list[str]) -> Iterator[str]:
    """A first or last column of few values, if it comes in a block per value or most others are unlike it."""
    features = {name: verdict.values for name, verdict in verdicts.items() if isinstance(verdict, Parsed)}
    for name in {names[0], names[-1]} & features.keys():
        codes, classes = pd.factorize(features[name])
        others = [other for key, other in features.items() if key != name][:: len(features) // 50 + 1]
        if others and len(classes) > 1 and _few(len(classes), len(codes)) and _is_discrete(classes):
            in_blocks = np.count_nonzero(np.diff(codes)) < len(classes)
            if in_blocks or np.mean([_alike(classes, other) for other in others]) <= 0.5:
                yield name


def _alike(classes: np.ndarray, other: np.ndarray) -> bool:
    """Whether text shares a value with the other column, or else both are whole numbers."""
    if object in (classes.dtype, other.dtype):
        return not set(classes).isdisjoint(other)
    return _is_discrete(other)


def _best_id(frame: pd.DataFrame, reasons: dict[str, str]) -> str | None:
    """A column with no repeats or named as an id: one that is both if possible, and the leftmost."""
    candidates = [name for name, reason in reasons.items() if reason in (_ID, _CODES, _RUNNING, _MANY)]
    merits = {name: (frame[name].is_unique, reasons[name] == _ID) for name in candidates}
    return max((name for name in candidates if any(merits[name])), key=merits.__getitem__, default=None)


def _notes(features: dict[str, Parsed], reasons: dict[str, str], roles: dict[str | None, str]) -> list[str]:
    """A line for each role, and for each reason to leave a column out."""
    taken, left = defaultdict(list), defaultdict(list)
    for name, role in (roles | {name: parsed.spelling for name, parsed in features.items()}).items():
        if name is not None:
            taken["numbers" if role in NUMBERS.values() else role].append(name)
    for name, reason in reasons.items():
        if name not in roles:
            left[reason].append(name)
    notes = [f"Took {listed(names, 12)} as {role}." for role, names in taken.items()]
    notes += [f"Left out column {listed(names, 12)}: {reason}." for reason, names in left.items()]
    guesses = [f"{parsed.guess} in {name!r}" for name, parsed in features.items() if parsed.guess]
    return [*notes, f"Read {listed(guesses, show=str)}."] if guesses else notes
