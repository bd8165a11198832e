"""Finding a table's header and samples among titles, remarks and totals."""

import dataclasses
import itertools
import re
from collections import Counter
from collections.abc import Iterable

import numpy as np
import pandas as pd

from rbsmf_jax.io.samples import Table, counted, distinct, heading_role, listed, numbered
from rbsmf_jax.support.errors import InputError
from rbsmf_jax.support.text import is_code, is_number, is_word, to_number, to_text, to_texts

Row = list[str]

_SUMMARY = re.compile(r"((grand |sub)?totals?|sum|summe|gesamt|average|avg|mean|median|mittelwert)\W*", re.I)
_SENTENCE = re.compile(r"[#*(]|.*: |(\S+ +){4}")  # a footnote or a document, unlike a name


class Outline:
    """Where a table begins, from the file's first rows that are not blank, by the line that each ends on.

    Attributes:
      numeric: for each column, whether it is mostly numbers.
      header: the headings, or None.
      above: the number of lines above the first sample.
      lines, skipped: the lines of the samples, and of other text, as far as they are known.
    """

    def __init__(self, first_rows: dict[int, Row]):
        if not first_rows:
            raise InputError("It is empty.")
        ends, rows = list(first_rows), list(first_rows.values())
        self.width = usual_width(rows)
        body = [row for row in rows if len(row) == self.width]
        columns = list(zip(*body[len(body) // 2 :], strict=True))
        self.numeric = [sum(map(_is_quantity, cells)) > sum(map(is_word, cells)) for cells in columns]
        self._wordy = 2 * sum(bool(_SENTENCE.match(cell)) for cell in columns[0]) > len(columns[0])
        top = self._top(rows, used=sum(map(any, columns)))
        header = rows[top][1:] if rows[top][0] == "#" and len(rows[top]) > self.width else rows[top]
        if len(header) == self.width - 1 and any(columns[-1]):  # R gives the row names no heading
            header = ["", *header]
        header = (header + [""] * self.width)[: self.width]
        below = [row for row in rows[top + 1 :] if len(row) == self.width]
        self.header = header if self._is_header(header, below) else None
        if not self.header and top:
            _check_title(ends[top - 1], rows[top - 1], body)
            top = next((at for at in range(top) if self._has_numbers(rows[at])), top)
        self.above = ends[top] if self.header else [0, *ends][top]
        self.names = column_names(self.header) if self.header else list(numbered(self.width))
        self.lines: list[int] = []
        self.skipped = ends[:top]

    def admit(self, line: int, row: Row) -> bool:
        """Whether a row below the header is a sample, and not blank, a remark or the header again."""
        if not any(row) or row == self.header:
            return False
        alone = self.width > 1 and is_word(row[0]) and not any(row[1:])
        unlike_a_name = self.numeric[0] or (_SENTENCE.match(row[0]) and not self._wordy)
        remark = len(row) < self.width or (self.width > 2 and unlike_a_name)
        ruled = self.header and not self.lines and self.width > 1 and not "".join(row).strip("-–—=:")
        if (alone and remark) or ruled or (row[0].startswith("#") and len(row) != self.width):
            self.skipped.append(line)
            return False
        if len(row) < self.width or any(row[self.width :]):
            raise InputError(
                f"Line {line} has {counted(len(row), 'cell')}, but the table has {self.width}. "
                "Look for a missing or extra separator, or for text that is not a sample."
            )
        return True

    def table(self, frame: pd.DataFrame, decimal: str) -> Table:
        """The table of the admitted rows, less any totals at their end and any nameless, empty column."""
        if not self.lines:
            raise InputError("It has a header but no samples.")
        notes = [] if self.header else ["Found no header, so columns go by their numbers from 1."]
        if self.header and any(map(is_number, self.header)):
            notes.append(f"Took line {self.above} as the header, though it holds numbers.")
        if self.skipped:
            notes.append(f"Skipped text that is no sample, on line {listed(self.skipped)}.")
        while len(frame) > 1 and (summary := _summary(frame)):
            notes.append(f"Skipped the row {summary!r} on line {self.lines.pop()}.")
            frame = frame.iloc[:-1]
        nameless = (at for at in frame if not (self.header and self.header[at]))
        empty = [at for at in nameless if not any(map(to_text, frame[at].array))]
        frame = frame.drop(columns=empty) if empty else frame
        frame.columns = [self.names[at] for at in frame]
        return Table(frame, bool(self.header), decimal, self.lines, notes)

    def _top(self, rows: list[Row], used: int) -> int:
        """The first row that is not a title or a comment."""

        def fits(row: Row) -> bool:
            row = row[1:] if row[0] == "#" and len(row) > self.width else row  # numpy.savetxt
            full = 2 * _filled(row) > used or (not row[0] and bool(row[-1]))
            return full and len(row) >= self.width - 1 and not any(row[self.width :])

        top = next((at for at, row in enumerate(rows) if fits(row)), 0)
        for at in range(top + 1, len(rows)):  # a title may fit by chance: then a fuller row of words follows
            if self._has_numbers(rows[at]) or self._has_numbers(rows[top]) or not any(self.numeric):
                break
            fuller = _filled(rows[at]) > _filled(rows[top]) or self.width == 1 or rows[top][0].startswith("#")
            if fuller and fits(rows[at]) and not any(map(is_number, rows[at])):
                top = at
        return top

    def _has_numbers(self, row: Row) -> bool:
        """Whether the row has numbers, and no words, where the table has numbers."""
        cells = [cell for cell, numeric in zip(row, self.numeric, strict=False) if numeric]
        return len(row) == self.width and any(map(is_number, cells)) and not any(map(is_word, cells))

    def _is_header(self, row: Row, below: list[Row]) -> bool:
        if not below:
            return not any(map(is_number, row))
        if not any(
            itertools.compress(row, self.numeric)
        ):  # a heading does not recur in its column, and is no document
            recurs = [any(cell == other[at] for other in below) for at, cell in enumerate(row) if cell]
            document = self.width == 1 and len(row[0].split()) > 4 and not row[0].endswith("?")
            return 2 * sum(recurs) < len(recurs) and not document
        numbers = [at for at in np.flatnonzero(self.numeric) if is_number(row[at])]
        if sum(is_word(row[at]) for at in np.flatnonzero(self.numeric)) >= max(len(numbers), 1):
            return True
        if any(heading_role(row[at]) and all(row[at] != other[at] for other in below) for at in (0, -1)):
            return True
        values = [[to_number(r[at].replace(",", "."), ".") for at in numbers] for r in [row, *below[:50]]]
        return _numbers_are_headings(np.array(values), corner_is_blank=not row[0])


def _numbers_are_headings(values: np.ndarray, corner_is_blank: bool) -> bool:
    """Whether the first row is unlike the others, as years, wavelengths, genes' numbers or 0, 1, 2 are."""
    first, data, steps = values[0], values[1:], np.diff(values)
    if not 1 < len(first) == len(set(first)):
        return False
    ordered = np.asarray((steps > 0).all(axis=1) | (steps < 0).all(axis=1))
    if len(first) >= 12 and ordered[0] and not ordered[1:].any():
        return True
    years = (np.abs(values - 2000) <= 100).all(axis=1)
    low, high = np.fmin.reduce(data), np.fmax.reduce(data)
    far = len(data) > 3 and np.mean((first < 2 * low - high) | (first > 2 * high - low)) > 0.6
    regular = np.ptp(steps[0]) == 0 and (len(first) > 2 or steps[0, 0] == 1)
    fractions = np.mean(data % 1 > 0) > 0.5 and (regular or len(first) > 4)
    counting = (steps[0] == 1).all() and (corner_is_blank or (first[0] == 0 and len(first) > 3))
    unlike = far or fractions or (counting and not ordered[1:].all()) or (years[0] and years.mean() <= 0.5)
    return bool(unlike and (first % 1 == 0).all())


def _check_title(line: int, title: Row, body: list[Row]) -> None:
    """Refuses a line above a table with no header, if it is more likely a header of the wrong length."""
    width = len(body[0])
    halves = len(title) == 1 and width == 2 and all(c.lstrip("-").isdigit() for row in body for c in row)
    if halves or _filled(title) > max(width, 2):
        raise InputError(
            f"Line {line} has {counted(len(title), 'cell')}, but the rows below it have {width}. "
            "Give each column one heading, or put decimal commas in quotes."
        )


def _summary(frame: pd.DataFrame) -> str:
    """The last row's name if it is Total or the like, and not a value of its column, as Average can be."""
    name, at = next(((text, at) for at in frame if (text := to_text(frame[at].iat[-1]).strip())), ("", 0))
    return name if _SUMMARY.fullmatch(name) and frame[at].eq(frame[at].iat[-1]).sum() == 1 else ""


def _is_quantity(cell: str) -> bool:
    return is_number(cell) and not is_code(cell)


def _filled(row: Row) -> int:
    return sum(map(bool, row))


def usual_width(rows: list[Row]) -> int:
    """The commonest length of a row. Titles are at the top, so the lower rows win a tie."""
    return Counter(map(len, reversed(rows))).most_common(1)[0][0]


def column_names(headings: Iterable[str]) -> list[str]:
    """Distinct names, on one line each. A blank one is named as pandas does."""
    return distinct(" ".join(heading.split()) or f"Unnamed: {at}" for at, heading in enumerate(headings))


def transposed(table: Table) -> Table:
    """The table with its columns as samples: their headings become ids, and its first column the names."""
    first = to_texts(table.frame.iloc[:, 0])
    named = bool(heading_role(table.frame.columns[0])) or 2 * sum(map(_is_quantity, first)) < len(first)
    names = column_names(first) if named else list(numbered(len(first)))
    body = table.frame.iloc[:, 1:] if named else table.frame
    turned = pd.DataFrame(body.to_numpy().T, columns=names)
    if table.named:
        turned.insert(0, "Unnamed: 0" if "id" in names else "id", body.columns)
    return dataclasses.replace(table, frame=turned, named=named, lines=None)
