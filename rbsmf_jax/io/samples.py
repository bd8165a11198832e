"""What a reader is asked for, and what it gives back."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np

from rbsmf_jax.support.errors import InputError


@dataclasses.dataclass(frozen=True)
class Samples:
    """The content of a user's file, with one sample per row.

    Attributes:
      x: the features. A DataFrame for a table with a header or with text columns, else an array, dense or
        CSR. A missing cell is NaN.
      feature_names: the column names, or their numbers from 1. None for a whole matrix without names.
      ids: (n,) text as typed, or the row numbers from 1.
      id_name: the heading for `ids`.
      columns: what was set aside, under the names it was asked for: (n,) text, None where missing.
      image_shape: (height, width) if each row is an image, in row-major order.
      notes: lines that tell the user what was read and what was left out.
    """

    x: Any
    feature_names: list[str] | None
    ids: np.ndarray
    id_name: str = "id"
    columns: dict[str, np.ndarray] = dataclasses.field(default_factory=dict)
    image_shape: tuple[int, int] | None = None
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

    @property
    def as_text(self) -> tuple[str, ...]:
        """The columns that are wanted as typed."""
        return self.set_aside + (() if self.id_column is None else (self.id_column,))


def locate(wanted: Sequence[str], names: Sequence[str]) -> list[int]:
    """The position in `names` of each wanted column: the exact name, or else the same in any letter case."""
    exact = {name: at for at, name in reversed(list(enumerate(names)))} if wanted else {}
    folded = {name.strip().casefold(): at for name, at in exact.items()}
    found = [exact.get(name, folded.get(name.strip().casefold(), -1)) for name in wanted]
    if absent := [name for name, at in zip(wanted, found, strict=True) if at < 0]:
        raise InputError(f"There is no column {listed(absent)}. The columns are {listed(names, 12)}.")
    return found


def listed(names: Sequence[object], most: int = 6) -> str:
    """The first few of `names`, for a message."""
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(repr, names[:most])) + rest


def counted(count: int, noun: str) -> str:
    """A count with its noun, for a message."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def numbered(count: int) -> np.ndarray:
    """The text "1", "2" and so on, which names rows and columns that have no names."""
    return np.array(list(map(str, range(1, count + 1))), dtype=object)
