"""Reading the tables whose cells have types: workbooks, Parquet and JSON Lines."""

import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from rbsmf_jax.io.outline import Outline, column_names
from rbsmf_jax.io.plumbing import extra, opening, text_of
from rbsmf_jax.io.samples import Request, Table, listed, locate
from rbsmf_jax.support import memory
from rbsmf_jax.support.errors import InputError
from rbsmf_jax.support.parse import decimal_mark
from rbsmf_jax.support.text import to_text, to_texts

_EXPANSION = 30  # a workbook's typical size in memory, over its size on disk


def read_workbook(path: Path, request: Request) -> Table:
    """The sheet that was asked for, or else the largest visible one."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    memory.require(path.stat().st_size * _EXPANSION)
    with opening(CalamineError), CalamineWorkbook.from_path(path) as book:
        names = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
        if request.sheet is not None:
            names = [book.sheet_names[at] for at in locate([request.sheet], book.sheet_names, "sheet")]
        sheets = [book.get_sheet_by_name(name, load_merged_cells=False) for name in names]
    sheet = max(sheets, key=lambda sheet: sheet.height * sheet.width, default=None)
    if sheet is None or sheet.start is None:
        raise InputError("It is empty.")
    rows = dict(enumerate(sheet.to_python(), start=sheet.start[0] + 1))
    head = list(rows.items())[: np.clip(20_000 // (sheet.width + 1), 20, 1000)]
    outline = Outline({line: list(texts) for line, row in head if any(texts := to_texts(row))})
    for line, row in rows.items():
        plain = isinstance(row[-1], float) and to_text(row[-1]) != outline.names[-1]
        if line > outline.above and (plain or outline.admit(line, list(to_texts(row)))):
            outline.lines.append(line)
    frame = pd.DataFrame([[None if cell == "" else cell for cell in rows[line]] for line in outline.lines])
    table = outline.table(frame, decimal_mark(c for _, row in head for c in row if isinstance(c, str)) or ".")
    if len(names) > 1:
        table.notes.insert(0, f"Read only {sheet.name!r}, the largest of the sheets {listed(names)}.")
    return table


def read_parquet(path: Path) -> Table:
    """A Parquet file. An index that pandas stored in it is a column, unless it only numbers the rows."""
    arrow, parquet = extra("pyarrow", "parquet"), extra("pyarrow.parquet", "parquet")
    with opening(arrow.ArrowException), parquet.ParquetFile(path) as file:
        memory.require(16 * file.metadata.num_rows * file.metadata.num_columns)
        frame = file.read().to_pandas(integer_object_nulls=True)
    if frame.index.names != [None] or not isinstance(frame.index, pd.RangeIndex):
        frame = frame.reset_index(names=[name or "id" for name in frame.index.names], allow_duplicates=True)
    return _flat_table(frame)


def read_json_lines(path: Path) -> Table:
    """One JSON object on each line."""
    records = {}
    for number, line in enumerate(text_of(path).split("\n"), start=1):
        try:
            if line.strip():
                records[number] = json.loads(line)
        except json.JSONDecodeError as error:
            raise InputError(f"Line {number} is not JSON: {error.msg}.") from error
        if not isinstance(records.get(number, {}), dict):
            raise InputError(f"Line {number} is not a JSON object with a name for each value.")
    return _flat_table(pd.DataFrame(list(records.values()), dtype=object), list(records))


def _flat_table(frame: pd.DataFrame, lines: list[int] | None = None) -> Table:
    columns = [flat for name, column in frame.items() for flat in _flattened(column.rename(str(name)))]
    if frame.empty or not columns:
        raise InputError("It is empty.")
    names = column_names(column.name for column in columns)
    return Table(pd.DataFrame(dict(zip(names, columns, strict=True))), lines=lines)


def _flattened(column: pd.Series) -> Iterator[pd.Series]:
    """A column for each field of an object and for each place of a vector. Any other list becomes text."""
    cells = column.dropna() if column.dtype == object else column[:0]
    kinds = set(map(type, cells))
    vectors = kinds and kinds <= {list, np.ndarray} and len(set(map(len, cells))) == 1
    if kinds == {dict} or vectors:
        for key, part in pd.DataFrame(cells.tolist(), cells.index).reindex(column.index).items():
            yield from _flattened(part.rename(f"{column.name}.{key}"))
    else:
        yield column.map(str, na_action="ignore") if kinds & {dict, list, np.ndarray} else column
