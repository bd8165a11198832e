"""Reading a table from text: CSV and its relatives."""

import csv
import io
import itertools
import re
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from rbsmf_jax.io.plumbing import opening, text_of
from rbsmf_jax.io.rows import Outline, Row, usual_width
from rbsmf_jax.io.samples import Request, Table, fold, heading_role
from rbsmf_jax.support import memory
from rbsmf_jax.support.errors import InputError
from rbsmf_jax.support.parse import decimal_mark
from rbsmf_jax.support.text import NO_NUMBER, is_code, is_number, is_word

_ONE_COLUMN = "\x1f"  # a separator that no text holds
_QUOTED = re.compile('"[^"]*"')
_BYTES_PER_CELL = 24  # a float64, and two copies while pandas joins its chunks and columns

csv.field_size_limit(2**31 - 1)  # under a wrong separator, a whole wide row is one cell


def read_delimited(path: Path, request: Request) -> Table:
    """A table with any usual separator. pandas reads the plain numbers; other cells stay as typed."""
    lines = text_of(path).split("\n")
    head = lines[: np.clip(np.searchsorted(np.cumsum(list(map(len, lines[:1000]))), 50_000), 20, 1000)]
    separator = _separator(head)
    first_rows = {end: row for end, row in _split(head, separator) if any(row)}
    outline = Outline(first_rows)
    memory.require(len(lines) * outline.width * _BYTES_PER_CELL)
    body = [row for end, row in first_rows.items() if end > outline.above and len(row) == outline.width]
    decimal = decimal_mark(itertools.chain(*body)) or ("," if separator == ";" else ".")
    samples = b"\n".join(map(str.encode, _samples(iter(lines[outline.above :]), separator, outline)))
    del lines
    thousands = (separator == ";" or decimal == ",") and re.search(rb"[.,]\d{3}\b", samples)
    wanted = set(map(fold, request.as_text))
    gaps = {}  # the columns of plain numbers, and how each marks a missing one
    for at, (name, cells) in enumerate(zip(outline.names, zip(*body, strict=True), strict=False)):
        unsettled = thousands and not decimal_mark(cells)  # 8.363 may be 8363
        as_typed = fold(name) in wanted or heading_role(name) == "id" or any(map(is_code, cells))
        if outline.numeric[at] and not (unsettled or as_typed or any(map(is_word, cells))):
            gaps[at] = {"", *(cell for cell in cells if cell.lower() in NO_NUMBER)}
    with opening(), warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
        frame = pd.read_csv(
            io.BytesIO(samples),
            sep=r"\s+" if separator == " " else separator,
            decimal=decimal,
            names=range(outline.width),
            dtype={at: object for at in range(outline.width) if at not in gaps},
            na_values=gaps,
            keep_default_na=False,
            skipinitialspace=True,
            skip_blank_lines=False,
        )
    return outline.table(frame, decimal)


def _split(lines: Iterable[str], separator: str) -> Iterator[tuple[int, Row]]:
    """Each row's cells, with the number of lines read up to its end. A space stands for any white space."""
    lines = (line.replace("\t", " ").strip() if separator == " " else line for line in lines)
    reader = csv.reader((line + "\n" for line in lines), delimiter=separator, skipinitialspace=True)
    return ((reader.line_num, [cell.strip() for cell in row]) for row in reader)


def _separator(lines: list[str]) -> str:
    """The separator that gives the most rows of one length, and then the largest share of numbers."""
    scores = {}
    for separator in "\t;,| ":
        rows = [row for _, row in _split(lines, separator) if any(row)]
        if not rows or (width := usual_width(rows[len(rows) // 2 :])) < 2:
            continue
        even = [row for row in rows if len(row) == width]
        if separator == "\t" and all(len(row) == width for row in rows[rows.index(even[0]) :]):
            return separator  # so that the spaces and commas inside its cells never count
        numbers = np.mean([is_number(cell) for cell in even[-1]])
        if numbers > 0.3 or len(even) >= (len(rows) if separator == " " else 0.7 * len(rows)):  # else prose
            scores[separator] = (len(even), numbers)
    return max(scores, key=scores.__getitem__, default=_ONE_COLUMN)


def _samples(lines: Iterator[str], separator: str, outline: Outline) -> Iterator[str]:
    """The samples' lines alone. pandas would pad a short row in silence, and so shift its values."""
    width, number = outline.width, outline.above
    last = outline.header[-1] if outline.header else ""
    odd_ends = (separator, " ", '""', *([last, f'{last}"'] if last else ()))
    for line in lines:
        number += 1
        plain = _QUOTED.sub("q", line) if '"' in line else line
        count = len(plain.split()) if separator == " " else plain.count(separator) + 1
        if (
            count == width
            and outline.lines
            and line.strip()
            and '"' not in plain
            and not line.endswith(odd_ends)
        ):
            outline.lines.append(number)
            yield line
            continue
        taken, row = next(_split(itertools.chain([line], lines), separator))
        if width > 1 and any("\n" in cell and _holds_rows(cell, separator, width) for cell in row):
            raise InputError(f"Line {number} has an unclosed quote. Close or remove it.")
        if outline.admit(number, row) or (width == 1 and line == '""'):
            outline.lines.append(number)
            yield separator.join('"' + cell.replace('"', '""') + '"' for cell in row[:width])
        number += taken - 1


def _holds_rows(cell: str, separator: str, width: int) -> bool:
    """Whether a cell's further lines are rows of the table, with numbers in them, and not paragraphs."""
    rows = [line.split(separator) for line in cell.split("\n")[1:-1] or cell.split("\n")[1:]]
    return all(len(row) == width for row in rows) and any(map(is_number, rows[0]))
