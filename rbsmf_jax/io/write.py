"""Writing results to tables and to AnnData."""

from __future__ import annotations

import datetime
import decimal
import numbers
import os
import re
import tempfile
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from rbsmf_jax.io.plumbing import extra
from rbsmf_jax.io.samples import Samples
from rbsmf_jax.support.atomic import atomic
from rbsmf_jax.support.errors import InputError
from rbsmf_jax.support.text import is_word, to_text

if TYPE_CHECKING:
    import pandas as pd

AnyPath = str | os.PathLike[str]

TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx")
_SHEET_ROWS, _SHEET_COLUMNS = 1_048_576, 16_384
_CELL_LETTERS = 32_767
# A cell starts after whichever separator the spreadsheet assumes.
_FORMULA = re.compile(r"""(^|[,;\t\r\n])(?=[ "]*[-+=@])""")
_NO_PLAIN_NUMBER = re.compile(r"^(?!-?[0-9]+\.?[0-9]*$).", re.MULTILINE)


def check_output(path: AnyPath, *, inputs: Iterable[AnyPath], suffixes: Collection[str]) -> None:
    """Refuses, before any work is done, an output that cannot be written or that would harm an input."""
    path = Path(path)
    for source in map(Path, inputs):
        places = (path, *path.resolve().parents)
        if source.exists() and any(place.exists() and place.samefile(source) for place in places):
            relation = "is inside the input folder" if source.is_dir() else "would overwrite the input"
            raise InputError(f"The output {path} {relation} {source}. Choose another path.")
    if path.suffix.lower() not in suffixes:
        raise InputError(f"The output {path} must end in {' or '.join(suffixes)}.")
    if path.is_dir():
        raise IsADirectoryError(f"The output {path} is a folder. Name a file.")
    if not path.parent.is_dir():
        raise FileNotFoundError(f"There is no folder {path.parent} for the output. Create it first.")
    if not os.access(path.parent, os.W_OK):
        raise PermissionError(f"The folder {path.parent} is read-only. Choose another for the output.")


def check_size(path: AnyPath, rows: int, columns: int = 1) -> None:
    """Refuses a table that is too large for the format of `path`."""
    if Path(path).suffix.lower() == ".xlsx" and (rows >= _SHEET_ROWS or columns > _SHEET_COLUMNS):
        raise InputError(
            f"A sheet holds {_SHEET_ROWS:,} rows and {_SHEET_COLUMNS:,} columns at most. Write CSV instead."
        )


def write_table(frame: pd.DataFrame, path: AnyPath) -> None:
    """Writes `frame` without its index as CSV, TSV or xlsx. No spreadsheet will run its text as a formula."""
    check_output(path, inputs=(), suffixes=TABLE_SUFFIXES)
    suffix = Path(path).suffix.lower()
    with atomic(path) as scratch:
        if suffix == ".xlsx":
            _write_workbook(frame, scratch)
            return
        safe = frame.rename(columns=_defused)
        for at, kind in enumerate(frame.dtypes):
            if kind.kind not in "biuf":
                cells = frame.iloc[:, at].astype(object)
                if _NO_PLAIN_NUMBER.search("\n".join(map(str, cells.dropna().tolist()))):
                    safe.isetitem(at, cells.map(_defused))
        safe.to_csv(scratch, sep="," if suffix == ".csv" else "\t", index=False, lineterminator="\n")


def _defused(value: object) -> object:
    """Text with an apostrophe wherever a spreadsheet would see a formula. A number or a lone sign is none."""
    if isinstance(value, str) and _FORMULA.search(value) and is_word(value.strip()) and value != "+":
        return _FORMULA.sub(r"\g<0>'", value)
    return value


def _workbook_cell(value: object) -> object:
    """Numbers and days keep their types. The rest is text: a time, or more digits than a sheet keeps."""
    if isinstance(value, datetime.datetime) and value.time() == datetime.time.min:
        return value.date()
    exact = isinstance(value, numbers.Integral) and abs(int(value)) < 10**15
    if exact or isinstance(value, float | decimal.Decimal) or type(value) is datetime.date:
        return value
    return to_text(value)[:_CELL_LETTERS] or None


def _write_workbook(frame: pd.DataFrame, path: Path) -> None:
    import xlsxwriter

    check_size(path, *frame.shape)
    rows = frame.astype(object).where(frame.notna(), None).itertuples(index=False)
    options = {"constant_memory": True, "nan_inf_to_errors": True, "default_date_format": "yyyy-mm-dd"}
    try:
        with (
            tempfile.TemporaryDirectory(prefix=".partial-", dir=path.parent) as parts,
            xlsxwriter.Workbook(path, options | {"tmpdir": parts}) as book,
        ):
            sheet = book.add_worksheet()
            sheet.add_write_handler(str, type(sheet).write_string)  # `write` looks for formulas and links
            sheet.freeze_panes(1, 0)
            sheet.set_column(0, frame.shape[1] - 1, 14)
            sheet.write_row(0, 0, list(map(str, frame.columns)), book.add_format({"bold": True}))
            for at, row in enumerate(rows, start=1):
                sheet.write_row(at, 0, map(_workbook_cell, row))
    except xlsxwriter.exceptions.FileCreateError as error:
        raise OSError(f"The workbook could not be written: {error}") from error


def write_anndata(
    source: AnyPath | Samples,
    path: AnyPath,
    obs: Mapping[str, Any],
    obsm: Mapping[str, Any],
    obsp: Mapping[str, Any],
    varm: Mapping[str, pd.DataFrame] | None = None,
    uns: Mapping[str, Any] | None = None,
) -> None:
    """Writes an h5ad file's content, or a matrix's samples, with results in place of any of the same names.

    Whole numbers and text in `obs` become categories, which scanpy colours as groups. The rows of a
    table in `varm` go by the features' names, and a gene that it lacks gets NaN.
    """
    import pandas as pd

    from rbsmf_jax.io.single_cell import gene_names, load_anndata

    anndata = extra("anndata", "anndata")
    check_output(path, inputs=[] if isinstance(source, Samples) else [source], suffixes=(".h5ad",))
    if isinstance(source, Samples):
        data = anndata.AnnData(
            source.x, pd.DataFrame(index=source.ids), pd.DataFrame(index=source.feature_names)
        )
    else:
        data = load_anndata(Path(source))
    for name, column in obs.items():
        values = np.asarray(column)
        data.obs[name] = values if values.dtype.kind == "f" else pd.Categorical(values).rename_categories(str)
    data.obsm.update({name: np.asarray(value) for name, value in obsm.items()})
    data.obsp.update(obsp)
    data.uns.update(uns or {})
    for name, table in (varm or {}).items():
        data.varm[name] = table.reindex(gene_names(data.var_names)).to_numpy()
    with atomic(path) as scratch, anndata.settings.override(allow_write_nullable_strings=True):
        data.write_h5ad(scratch, convert_strings_to_categoricals=False)
