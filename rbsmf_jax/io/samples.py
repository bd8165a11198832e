"""What a reader is asked for, and what it gives back."""

from __future__ import annotations

import dataclasses
import functools
import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from rbsmf_jax.support.align import MOST_ABSENT
from rbsmf_jax.support.errors import InputError
from rbsmf_jax.support.text import to_texts

if TYPE_CHECKING:
    import pandas as pd

# What a heading suggests. The values have to bear it out.
_ROLES = {
    "label": r".*labels?|(\w+ )?(class|classes|clusters?|truth)|targets?|(label|class|cluster) id|gnd",
    "id": r"(.* )?(id|ids|identifier|uuid|barcode)|id .*|name|#|unnamed 0|sample|subject|patient"
    r"|(row|sample|case|customer|client|account|member|order|invoice|serial|user)"
    r" ?(id|no|nr|num|number|name|#)",
    "code": r"(.* )?(zip|(post|pin) ?code|postal|plz|postleitzahl)( ?code)?",
    "perhaps label": r"y|group|category|species|variety|cultivar|diagnosis|outcome|digit|cell type",
    "perhaps id": r"index|idx|row|key|gene|entrez|customer|client|account|user|.*(nummer|phone|telefon) ?\d?"
    r"|(.* )?(no|nr|num|number|code|#|tel|mobile|fax)",
}


@dataclasses.dataclass(frozen=True)
class Samples:
    """The content of a user's file, with one sample per row.

    Attributes:
      x: the features. A DataFrame for a table with a header, text or dates, else an array, dense or
        CSR. A missing cell is NaN or NaT.
      feature_names: the column names, or their numbers from 1. None for a whole matrix without names.
      ids: (n,) text as typed, or the row numbers from 1.
      id_name: the heading for `ids`.
      columns: what was set aside, under the names it was asked for: (n,) text, None where missing.
      image_shape: (height, width) if each row is a grey image, and (height, width, 3) if a colour one.
      notes: lines that tell the user what was read and what was left out.
      reading: the arguments of `read` that make it read new samples in the same way, as JSON values.
      table: a table's columns, but for the ids; None for any other file, or a transposed one.
    """

    x: Any
    feature_names: list[str] | None
    ids: np.ndarray
    id_name: str = "id"
    columns: dict[str, np.ndarray] = dataclasses.field(default_factory=dict)
    image_shape: tuple[int, ...] | None = None
    notes: list[str] = dataclasses.field(default_factory=list)
    reading: dict[str, Any] = dataclasses.field(default_factory=dict)
    table: Table | None = None


@dataclasses.dataclass(frozen=True)
class Table:
    """Columns that have no role yet.

    Attributes:
      frame: samples in rows, under distinct names. A cell has its stored type, or is text as typed.
      named: whether the names come from the file; otherwise they are the numbers from 1.
      decimal: the file's usual decimal mark.
      lines: each sample's line in the file, if it has one.
      notes: what the user should know about the reading.
      reread: for a text table, a function that gives every cell as text.
    """

    frame: pd.DataFrame
    named: bool = True
    decimal: str = "."
    lines: list[int] | None = None
    notes: list[str] = dataclasses.field(default_factory=list)
    reread: Callable[[], pd.DataFrame] | None = None

    def as_typed(self) -> pd.DataFrame:
        """`frame` as text, in which 1.50 keeps its zero."""
        if self.reread:
            return self.reread()[self.frame.columns][: len(self.frame)]
        return self.frame.apply(to_texts)


@dataclasses.dataclass(frozen=True)
class Stored:
    """A stored matrix with what came beside it.

    Attributes:
      x: (n, m), dense or sparse, or a stack of images (n, height, width) or (n, height, width, 3).
      beside: one value per sample under each name, such as labels.
      ids: the rows' names.
      names: the columns' names.
      notes: what the user should know about the reading.
    """

    x: Any
    beside: dict[str, np.ndarray] = dataclasses.field(default_factory=dict)
    ids: np.ndarray | None = None
    names: list[str] | None = None
    notes: list[str] = dataclasses.field(default_factory=list)


@dataclasses.dataclass(frozen=True)
class Request:
    """The arguments of `read`, which documents them."""

    set_aside: tuple[str, ...]
    id_column: str | None
    drop: tuple[str, ...]
    keep: tuple[str, ...]
    only: bool
    transpose: bool
    sheet: str | None
    layer: str | None
    text: str | None
    spellings: Mapping[str, str]
    if_present: tuple[str, ...]

    def among(self, names: Iterable[str]) -> Request:
        """The request for a file that has these columns."""
        present = set(map(fold, names)) if self.if_present else ()
        found = (name for name in self.if_present if fold(name) in present and name not in self.set_aside)
        return dataclasses.replace(self, set_aside=(*self.set_aside, *found))

    @property
    def as_text(self) -> tuple[str, ...]:
        """The columns that are wanted as typed."""
        return (*self.set_aside, *(name for name in (self.id_column, self.text) if name is not None))


def locate(
    wanted: Sequence[str], names: Sequence[str], what: str = "column", *, lenient: bool = False
) -> list[int]:
    """The position in `names` of each wanted one: the exact name, or else the same in any letter case.

    If `lenient`, a few may be absent, and get −1.
    """
    exact = {name: at for at, name in reversed(list(enumerate(names)))} if wanted else {}
    asked = set(wanted) if lenient else ()  # a model's gene `a` is not the `A` that it has too
    folded = {fold(name): at for name, at in exact.items() if name not in asked}
    found = [exact.get(name, folded.get(fold(name), -1)) for name in wanted]
    absent = [name for name, at in zip(wanted, found, strict=True) if at < 0]
    if absent and not (lenient and len(absent) < MOST_ABSENT * len(wanted)):
        raise InputError(f"There is no {what} {listed(absent)}. The {what}s are {listed(names, 12)}.")
    return found


def fold(name: str) -> str:
    """What two spellings of a name share, as `Malic acid` and `malic_acid` do."""
    return name.strip().casefold().replace("_", " ")


@functools.lru_cache(2**16)
def heading_role(heading: str) -> str | None:
    """What a heading suggests that its column is, if not a feature: one of the keys of `_ROLES`."""
    words = " ".join(re.findall(r"[^\W_]+|#", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", heading))).lower()
    return next((role for role, pattern in _ROLES.items() if re.fullmatch(pattern, words)), None)


def listed(names: Sequence[object], most: int = 6, show: Callable[[object], str] = repr) -> str:
    """`names`, or the first few of them and the last, for a message."""
    if len(names) <= most:
        return ", ".join(map(show, names))
    return f"{listed(names[: most - 1], most, show)} ... {show(names[-1])} ({len(names):,} in all)"


def counted(count: int, noun: str) -> str:
    """A count with its noun, for a message."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def distinct(names: Iterable[str], repeat: str = "{} ({})", first: int = 2) -> list[str]:
    """The names with each repeat numbered from `first`, in a way that takes no other one's name."""
    names = list(names)
    taken, result = set(names), []
    numbers: dict[str, Iterator[int]] = {}
    for name in names:
        if name in numbers:
            name = next(new for number in numbers[name] if (new := repeat.format(name, number)) not in taken)
        numbers[name] = itertools.count(first)
        taken.add(name)
        result.append(name)
    return result


def numbered(count: int) -> np.ndarray:
    """The text "1", "2" and so on, which names rows and columns that have no names."""
    return np.array(list(map(str, range(1, count + 1))), dtype=object)
