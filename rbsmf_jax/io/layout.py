"""Working out, from a text table's first lines, its separator, its header and its decimal mark."""

import csv
import dataclasses
import re
from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np

from rbsmf_jax.io.samples import counted
from rbsmf_jax.support import text as cells
from rbsmf_jax.support.errors import InputError

Row = list[str]

csv.field_size_limit(2**31 - 1)  # under a wrong separator, a whole wide row is one cell


@dataclasses.dataclass(frozen=True)
class Layout:
    """How a table is written.

    Attributes:
      separator: one character; a space stands for any run of white space.
      decimal: "." or ",".
      header: the headings, or None.
      skip: the number of lines above the first sample.
      titles: how many of those are neither blank nor the header.
      width: the number of cells in a row.
      text: the columns whose first rows are not all plain numbers.
    """

    separator: str
    decimal: str
    header: Row | None
    skip: int
    titles: int
    width: int
    text: frozenset[int]


def split(lines: Iterable[str], separator: str) -> Iterator[tuple[int, Row]]:
    """Each row's cells, with the number of lines read up to its end."""
    if separator == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    return ((reader.line_num, [cell.strip() for cell in row]) for row in reader)


def detect(lines: list[str], separator: str | None = None) -> Layout:
    """The layout of the table that begins with `lines`."""
    separator = separator or _separator(lines)
    found = [(end, row) for end, row in split(lines, separator) if any(row)]
    if not found:
        raise InputError("The file is empty.")
    rows = [row for _, row in found]
    width = _width(rows)
    body = [row for row in rows[len(rows) // 2 :] if len(row) == width] or [[""] * width]
    columns = list(zip(*body, strict=True))
    numeric = [sum(map(cells.is_number, column)) > sum(map(cells.is_word, column)) for column in columns]
    top = _top(rows, [any(column) for column in columns], numeric)
    header = rows[top]
    if separator == " " and header[0] == "#":  # numpy.savetxt
        header = header[1:]
    if len(header) == width - 1 and any(columns[-1]):  # R gives the row names no heading
        header = ["", *header]
    header = (header + [""] * width)[:width]
    below = [row for row in rows[top + 1 :] if len(row) == width]
    if has_header := _is_header(header, below, numeric):
        skip = found[top][0]
    else:
        if top and separator != " " and _filled(rows[top - 1]) > max(width, 2):
            raise InputError(
                f"Line {found[top - 1][0]} has {counted(len(rows[top - 1]), 'cell')}, "
                f"but the rows below it have {width}. Give each column one heading."
            )
        whole = separator == "," and all(cell.lstrip("-").isdigit() for row in body for cell in row)
        if top and whole and width == 2 and len(rows[top - 1]) == 1:
            raise InputError(
                f"Line {found[top - 1][0]} has one cell and the rows below have two, or else decimal commas. "
                "Give both columns a heading, or write decimal points."
            )
        top = next((at for at in range(top) if _is_sample(rows[at], numeric)), top)
        below = [row for row in rows[top:] if len(row) == width]
        skip = found[top - 1][0] if top else 0
    text = {at for row in below for at, cell in enumerate(row) if cells.is_word(cell) or cells.is_code(cell)}
    decimal = _decimal([cell for row in below for cell in row], separator)
    return Layout(separator, decimal, header if has_header else None, skip, top, width, frozenset(text))


def _filled(row: Row) -> int:
    return sum(map(bool, row))


def _width(rows: list[Row]) -> int:
    """The commonest length of a row. Titles are at the top, so the lower rows win a tie."""
    return Counter(map(len, reversed(rows))).most_common(1)[0][0]


def _separator(lines: list[str]) -> str:
    """The separator that gives the most rows of one length, and then the largest share of numbers."""
    scores = {}
    for separator in "\t;,| ":
        rows = [row for _, row in split(lines, separator) if any(row)]
        if not rows or (width := _width(rows[len(rows) // 2 :])) < 2:
            continue
        even = [row for row in rows if len(row) == width]
        if separator == "\t" and all(len(row) == width for row in rows[rows.index(even[0]) :]):
            return separator  # so that the spaces and commas inside its cells never count
        scores[separator] = (len(even), np.mean([cells.is_number(cell) for cell in even[-1]]))
    return max(scores, key=scores.__getitem__, default=",")


def _top(rows: list[Row], used: list[bool], numeric: list[bool]) -> int:
    """The first row that is not a title or a comment."""
    width = len(used)

    def fits(row: Row) -> bool:
        row = row[1:] if row[0] == "#" and len(row) > width else row
        if len(row) < width - 1 or any(row[width:]):
            return False
        return 2 * _filled(row) > sum(used) or (not row[0] and bool(row[-1]))

    def heads(row: Row) -> bool:
        return fits(row) and not any(map(cells.is_number, row))

    top = next((at for at, row in enumerate(rows) if fits(row)), 0)
    for at in range(top + 1, len(rows)):  # a title may fit by chance: then a fuller row of words follows
        if _is_sample(rows[at], numeric) or not any(numeric):
            break
        fuller = _filled(rows[at]) > _filled(rows[top]) or width == 1 or rows[top][0].startswith("#")
        if heads(rows[at]) and fuller and not _is_sample(rows[top], numeric):
            top = at
    return top


def _is_sample(row: Row, numeric: list[bool]) -> bool:
    """Whether the row has numbers, and no words, where the table has numbers."""
    if len(row) != len(numeric):
        return False
    values = [cell for cell, number in zip(row, numeric, strict=True) if number]
    return any(map(cells.is_number, values)) and not any(map(cells.is_word, values))


def _is_header(row: Row, below: list[Row], numeric: list[bool]) -> bool:
    """Whether the top row names the columns."""
    if not below:
        return not any(map(cells.is_number, row))
    if not any(numeric):  # a heading does not recur in its column
        recurs = [cell in column for cell, column in zip(row, zip(*below, strict=True), strict=True) if cell]
        return 2 * sum(recurs) < len(recurs)
    at = np.flatnonzero(numeric)
    words = [cells.is_word(row[i]) for i in at]
    numbers = [i for i in at if cells.is_number(row[i])]
    if sum(words) >= max(len(numbers), 1):
        return True
    if any(cells.role(row[i]) and all(row[i] != other[i] for other in below) for i in (0, -1)):
        return True
    # Headings may be numbers: pandas' 0, 1, 2, years, wavelengths.
    values = np.array([[cells.to_float(r[i].replace(",", ".")) for i in numbers] for r in [row, *below[:50]]])
    names, data, steps = values[0], values[1:], np.diff(values)
    ordered = np.asarray((steps > 0).all(axis=1) | (steps < 0).all(axis=1))
    if len(names) < 2 or not ordered[0]:
        return False
    if len(names) >= 12 and not ordered[1:].any():
        return True
    apart = ((names < data).all(axis=0) | (names > data).all(axis=0)).all()
    unlike = (len(data) > 3 and apart) or ((names % 1 == 0).all() and np.mean(data % 1 > 0) > 0.5)
    if (steps[0] == 1).all():
        return bool(unlike or not row[0] or (names[0] == 0 and len(names) > 3 and not ordered[1:].all()))
    return bool(len(names) > 2 and np.ptp(steps[0]) == 0 and unlike)


def _decimal(values: list[str], separator: str) -> str:
    """The decimal mark. Where 1,234 could be either, the point is chosen, and that cell is then refused."""
    commas = [cell for cell in values if "," in cell and np.isfinite(cells.to_float(cell, ","))]
    if not commas and separator != ";":
        return "."
    points = [cell for cell in values if "." in cell and np.isfinite(cells.to_float(cell))]
    if separator == ";":
        return "," if len(commas) >= len(points) else "."
    certain = any(not re.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}", cell) for cell in commas)
    return "," if certain and len(commas) > len(points) else "."
