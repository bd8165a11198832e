"""Parsing text tables and workbooks into columns."""

import csv
import dataclasses
import gzip
import io
import itertools
import re
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

import pandas as pd

from rbsmf_jax.io.layout import Layout, detect, split
from rbsmf_jax.io.samples import Request, counted, listed, numbered
from rbsmf_jax.support import memory
from rbsmf_jax.support import text as cells
from rbsmf_jax.support.errors import InputError

_QUOTED = re.compile('"[^"]*"')
_BYTES_PER_CELL = 24  # a float64, and two copies while pandas joins its chunks and columns
_EXPANSION = {".gz": 4, "workbook": 30}  # typical size when unpacked, over size on disk
_NO_NUMBER = {case(cell) for cell in cells.NO_NUMBER for case in (str.lower, str.upper, str.title)} | {"NaN"}


@dataclasses.dataclass(frozen=True)
class Table:
    """Columns that have no role yet.

    Attributes:
      frame: samples in rows, under distinct names. A column is numeric, or else holds its cells as typed.
      named: whether the names come from the file; otherwise they are the numbers from 1.
      decimal: the decimal mark, for the cells that are still text.
      lines: each sample's line in the file, or None if samples were in columns.
      notes: what the user should know about the parsing.
    """

    frame: pd.DataFrame
    named: bool
    decimal: str
    lines: list[int] | None
    notes: list[str]


def read_text(path: Path, request: Request) -> Table:
    """A UTF-8 table, perhaps gzipped, with any usual separator."""
    packed = path.suffix.lower() == ".gz"
    size = path.stat().st_size * (_EXPANSION[".gz"] if packed else 1)
    try:
        with (gzip.open if packed else open)(path, "rt", encoding="utf-8-sig") as file:
            return _parse(file, size, request)
    except UnicodeDecodeError as error:
        raise InputError(
            "It is not UTF-8 text. Save it as CSV UTF-8, or as xlsx, npy, npz, mat, mtx or h5ad."
        ) from error


def read_workbook(path: Path, request: Request) -> Table:
    """A workbook's largest visible sheet. It is parsed as text, so that the same rules apply."""
    from python_calamine import CalamineWorkbook, SheetVisibleEnum

    memory.require(path.stat().st_size * _EXPANSION["workbook"])
    with CalamineWorkbook.from_path(path) as book:
        names = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
        sheets = (book.get_sheet_by_name(name, load_merged_cells=False) for name in names)
        sheet = max(sheets, key=lambda sheet: sheet.height * sheet.width, default=None)
    if sheet is None or sheet.start is None:
        raise InputError("The workbook is empty.")
    text = io.StringIO()
    text.write("\n" * sheet.start[0])
    rows = (map(cells.to_text, row) if row != [""] else () for row in sheet.to_python())
    csv.writer(text, delimiter="\t", lineterminator="\n").writerows(rows)
    size = text.tell()
    text.seek(0)
    table = _parse(text, size, request, separator="\t")
    if len(names) > 1:
        table.notes.insert(0, f"Read only {sheet.name!r}, the largest of the sheets {listed(names)}.")
    return table


def _parse(file: Iterator[str], size: int, request: Request, separator: str | None = None) -> Table:
    head: list[str] = []
    length = 0
    for line in file:
        head.append(line)
        length += len(line)
        if len(head) >= 1000 or (len(head) >= 20 and length > 50_000):
            break
    layout = detect(head, separator)
    memory.require(size / length * len(head) * layout.width * _BYTES_PER_CELL)
    names = _distinct(layout.header) if layout.header else list(numbered(layout.width))
    text = layout.text & {0}
    if not request.transpose:
        wanted = {name.strip().casefold() for name in request.as_text}
        asked = (at for at, name in enumerate(names) if name.casefold() in wanted or cells.role(name) == "id")
        text = layout.text.union(asked)
    rows = _Rows(itertools.chain(head[layout.skip :], file), layout)
    with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
        frame = pd.read_csv(
            rows,
            sep=r"\s+" if layout.separator == " " else layout.separator,
            decimal=layout.decimal,
            names=range(layout.width),
            converters=dict.fromkeys(text, str),
            na_values=_NO_NUMBER,
            keep_default_na=False,
            skipinitialspace=True,
            skip_blank_lines=False,
        )
    if frame.empty:
        raise InputError("It has a header but no samples.")
    notes = [] if layout.header else ["Found no header, so columns go by their numbers from 1."]
    if layout.header and any(map(cells.is_number, layout.header)):
        notes.append(f"Took line {layout.skip} as the header, though it holds numbers.")
    if layout.titles:
        notes.append(f"Skipped {counted(layout.titles, 'line')} of text above the table.")
    if rows.remarks:
        notes.append(f"Skipped text that is no sample, on line {listed(rows.remarks)}.")
    if str(frame.iat[-1, 0]).strip(" :").lower() in ("total", "totals", "grand total", "sum"):
        notes.append(f"Skipped the totals on line {rows.lines.pop()}.")
        frame = frame.iloc[:-1]
    unnamed = (at for at in frame if not (layout.header and layout.header[at]))
    empty = [at for at in unnamed if pd.isna(frame[at].array[0]) and frame[at].isna().all()]
    frame = frame.drop(columns=empty) if empty else frame
    frame.columns = [names[at] for at in frame]
    table = Table(frame, bool(layout.header), layout.decimal, rows.lines, notes)
    return _transposed(table, 0 in text or bool(cells.role(names[0]))) if request.transpose else table


def _distinct(headings: Iterable[str]) -> list[str]:
    """Names on one line each, with a repeat numbered. A blank one is named as pandas does."""
    seen: Counter[str] = Counter()
    names = []
    for at, heading in enumerate(headings):
        name = " ".join(heading.split()) or f"Unnamed: {at}"
        seen[name] += 1
        names.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return names


def _transposed(table: Table, names_first: bool) -> Table:
    """The table with its columns as samples: their headings become ids, and its first column the names."""
    frame = table.frame
    named = names_first or frame.columns[0] == "Unnamed: 0"
    names = _distinct(map(cells.to_text, frame.iloc[:, 0])) if named else list(numbered(len(frame)))
    body = frame.iloc[:, 1:] if named else frame
    turned = pd.DataFrame(body.to_numpy().T, columns=names)
    if table.named:
        turned.insert(0, "Unnamed: 0" if "id" in names else "id", body.columns)
    return Table(turned, named, table.decimal, None, table.notes)


class _Rows(io.TextIOBase):
    """A file of the samples' lines alone, each of the right length.

    pandas pads a short row in silence, which would shift its values into the wrong columns.
    """

    def __init__(self, source: Iterator[str], layout: Layout):
        self.lines: list[int] = []
        self.remarks: list[int] = []
        self._samples = self._check(source, layout)

    def read(self, size: int | None = -1) -> str:
        return "".join(itertools.islice(self._samples, 256))

    def _check(self, source: Iterator[str], layout: Layout) -> Iterator[str]:
        separator, width, number = layout.separator, layout.width, layout.skip
        last = layout.header[-1] if layout.header else None
        odd_ends = (separator + "\n", separator, " \n", *([last + "\n"] if last else ()))
        for line in source:
            number += 1
            plain = _QUOTED.sub("q", line) if '"' in line else line
            count = len(plain.split()) if separator == " " else plain.count(separator) + 1
            regular = count == width and '"' not in plain and not line.endswith(odd_ends)
            if regular and self.lines and not line.isspace():
                self.lines.append(number)
                yield line
                continue
            taken, row = next(split(itertools.chain([line], source), separator))
            if (any(row) and row != layout.header) or (width == 1 and '""' in line):
                runaway = taken > 1 and any("\n" in c and c.count(separator) >= width - 1 for c in row)
                if runaway:
                    raise InputError(f"Line {number} has an unclosed quote. Close or remove it.")
                ruled = not self.lines and width > 1 and not "".join(row).strip("-–—=:")  # under the header
                if _is_remark(row, width) or (ruled and layout.header):
                    self.remarks.append(number)
                elif len(row) < width or any(row[width:]):
                    raise InputError(
                        f"Line {number} has {counted(len(row), 'cell')}, but the table has {width}. "
                        "Look for a missing or extra separator, or for text that is not a sample."
                    )
                else:
                    self.lines.append(number)
                    yield separator.join(map(_quoted, row[:width])) + "\n"
            number += taken - 1


def _quoted(cell: str) -> str:
    return '"' + cell.replace('"', '""') + '"'


def _is_remark(row: list[str], width: int) -> bool:
    """Whether the row is a comment or a footnote."""
    if row[0].startswith("#") and len(row) != width:
        return True
    alone = cells.is_word(row[0]) and not any(row[1:])
    return alone and (len(row) < width or (width > 2 and len(row[0].split()) > 1))
