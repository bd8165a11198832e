"""Reading a table from text: CSV and its relatives."""

import csv
import dataclasses
import functools
import io
import itertools
import re
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from rbsmf_jax.io.outline import Outline, Row, usual_width
from rbsmf_jax.io.plumbing import opening, text_of
from rbsmf_jax.io.samples import Request, Table, fold, heading_role
from rbsmf_jax.support import memory
from rbsmf_jax.support.parse import decimal_mark
from rbsmf_jax.support.text import NO_NUMBER, is_code, is_number, is_word

_ONE_COLUMN = "\x1f"  # a separator that no text holds
_QUOTED = re.compile('"[^"]*"')
_BYTES_PER_CELL = 24  # a float64, and two copies while pandas joins its chunks and columns

csv.field_size_limit(2**31 - 1)  # under a wrong separator, a whole wide row is one cell


def read_delimited(path: Path, request: Request) -> Table:
    """A table with any usual separator. pandas reads the plain numbers; other cells stay as typed."""
    lines = text_of(path).split("\n")
    enough = np.clip(50_000 // (max(map(len, lines[:20])) + 1), 20, 1000)  # fewer rows of a wide table
    heads = {separator: _first_rows(lines, separator, enough) for separator in "\t;,| " + _ONE_COLUMN}
    separator = _separator(heads)
    first_rows = heads[separator]
    outline = Outline(first_rows)
    memory.require(len(lines) * outline.width * _BYTES_PER_CELL)
    body = [row for end, row in first_rows.items() if end > outline.above and len(row) == outline.width]
    decimal = decimal_mark(itertools.chain(*body)) or ("," if separator == ";" else ".")
    samples = b"\n".join(map(str.encode, _samples(lines, separator, outline)))
    del lines
    thousands = (separator == ";" or decimal == ",") and re.search(rb"[.,]\d{3}\b", samples)
    wanted = set(map(fold, (*request.as_text, *request.if_present)))
    gaps = {}  # the columns of plain numbers, and how each marks a missing one
    for at, (name, cells) in enumerate(zip(outline.names, zip(*body, strict=True), strict=False)):
        unsettled = thousands and not decimal_mark(cells)  # 8.363 may be 8363
        as_typed = fold(name) in wanted or heading_role(name) == "id" or any(map(is_code, cells))
        if outline.numeric[at] and not (unsettled or as_typed or any(map(is_word, cells))):
            gaps[at] = {"", *(cell for cell in cells if cell.lower() in NO_NUMBER)}
    parse = functools.partial(_cells, samples, separator, decimal)
    kinds = {at: object for at in range(outline.width) if at not in gaps}
    table = outline.table(parse(names=range(outline.width), dtype=kinds, na_values=gaps), decimal)
    return dataclasses.replace(table, reread=functools.partial(parse, names=outline.names, dtype=object))


def _cells(samples: bytes, separator: str, decimal: str, **columns: Any) -> pd.DataFrame:
    with opening(), warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
        return pd.read_csv(
            io.BytesIO(samples),
            sep=r"\s+" if separator == " " else separator,
            decimal=decimal,
            keep_default_na=False,
            skipinitialspace=True,
            skip_blank_lines=False,
            **columns,
        )


def _row(lines: list[str], start: int, separator: str) -> tuple[int, Row]:
    """Where the row that begins at `lines[start]` ends, and its cells. A space stands for any white space.

    A quote that is never properly closed is text, or else it would swallow the rows below it.
    """

    def reader(end: int, **dialect: Any) -> Any:
        some = (lines[at] + "\n" for at in range(start, end))
        if separator == " ":
            some = (line.replace("\t", " ").strip() + "\n" for line in some)
        return csv.reader(some, delimiter=separator, skipinitialspace=True, **dialect)

    try:
        cells = next(rows := reader(len(lines), strict=True))
    except csv.Error:
        quoting = csv.QUOTE_NONE if lines[start].count('"') % 2 else csv.QUOTE_MINIMAL
        cells = next(rows := reader(start + 1, quoting=quoting))
    return start + rows.line_num, [cell.strip() for cell in cells]


def _first_rows(lines: list[str], separator: str, count: int) -> dict[int, Row]:
    rows: dict[int, Row] = {}
    end = 0
    while end < len(lines) and len(rows) < count:
        end, row = _row(lines, end, separator)
        if any(row):
            rows[end] = row
    return rows


def _separator(heads: dict[str, dict[int, Row]]) -> str:
    """The separator that gives the most rows of one length, and then the largest share of numbers."""
    scores = {}
    for separator, head in heads.items():
        rows = list(head.values())
        if not rows or (width := usual_width(rows[len(rows) // 2 :])) < 2:
            continue
        even = [row for row in rows if len(row) == width]
        if separator == "\t" and all(len(row) == width for row in rows[rows.index(even[0]) :]):
            return separator  # so that the spaces and commas inside its cells never count
        numbers = np.mean([is_number(cell) for cell in even[-1]])
        if numbers > 0.3 or len(even) >= (len(rows) if separator == " " else 0.7 * len(rows)):  # else prose
            scores[separator] = (len(even) / len(rows), numbers)
    return max(scores, key=scores.__getitem__, default=_ONE_COLUMN)


def _samples(lines: list[str], separator: str, outline: Outline) -> Iterator[str]:
    """The samples' lines alone. pandas would pad a short row in silence, and so shift its values."""
    last = outline.header[-1] if outline.header else ""
    odd_ends = (separator, " ", '""', *([last, f'{last}"'] if last else ()))
    end = outline.above
    while end < len(lines):
        number, line = end + 1, lines[end]
        plain = _QUOTED.sub("q", line) if '"' in line else line
        count = len(plain.split()) if separator == " " else plain.count(separator) + 1
        regular = count == outline.width and line.strip() and '"' not in plain and not line.endswith(odd_ends)
        if regular and outline.lines:
            end += 1
        else:
            end, row = _row(lines, end, separator)
            lone_gap = outline.width == 1 and line == '""'
            if not (lone_gap or outline.admit(number, row)):
                continue
            line = separator.join('"' + cell.replace('"', '""') + '"' for cell in row[: outline.width])
        outline.lines.append(number)
        yield line
