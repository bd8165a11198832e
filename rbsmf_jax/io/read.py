"""Reading samples from a user's file, whatever its format."""

import dataclasses
import os
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np

from rbsmf_jax.io.samples import Request, Samples, Stored, Table, counted
from rbsmf_jax.support.errors import InputError
from rbsmf_jax.support.finite import count_missing

__all__ = ["Samples", "read"]

_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_MATRICES = (".npy", ".npz", ".mat", ".mtx", ".mtx.gz", ".h5ad", ".h5")


def read(
    path: str | os.PathLike[str],
    *,
    set_aside: Iterable[str] = (),
    if_present: Iterable[str] = (),
    id_column: str | None = None,
    drop: Iterable[str] = (),
    keep: Iterable[str] = (),
    only: bool = False,
    transpose: bool = False,
    sheet: str | None = None,
    layer: str | None = None,
    text: str | None = None,
    spellings: Mapping[str, str] | None = None,
) -> Samples:
    """Reads a table, a matrix or a folder. The suffix gives the format; any other is a text table.

    A column goes by its name in any letter case, or by its number from 1 where there is no header.

    Args:
      path: the file or folder.
      set_aside: columns to return as text in `Samples.columns`, and not as features. These may also be
        variables of a MATLAB or npz file, obs columns of an h5ad file, or "folder" for a folder.
      if_present: further columns to set aside, which the file may lack.
      id_column: the column of ids, where the one that is found is wrong.
      drop: columns to ignore.
      keep: columns to use as features, though they look like ids or labels.
      only: use exactly the columns in `keep`, in that order, as a saved model needs. A few may be
        absent. For documents, `keep` is then the vocabulary.
      transpose: the samples are in columns.
      sheet: the sheet of a workbook.
      layer: the layer of an h5ad file, or "raw".
      text: a column of documents, whose words are then the only features.
      spellings: how the kept columns were read before, from `Samples.reading`. One new row may not show
        whether its day or its month comes first.

    Raises:
      InputError: the content is wrong or ambiguous, or too large for memory. The message names the cause.
      OSError: the file cannot be opened.
    """
    path = Path(path)
    if not path.exists():
        raise FileNotFoundError(f"There is no file or folder {path}.")
    request = Request(
        tuple(set_aside),
        id_column,
        tuple(drop),
        tuple(keep),
        only,
        transpose,
        sheet,
        layer,
        text,
        spellings or {},
        tuple(if_present),
    )
    try:
        samples = _read(path, request)
        return dataclasses.replace(samples, notes=[_summary(samples), *samples.notes])
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def _read(path: Path, request: Request) -> Samples:
    name = path.name.lower()
    is_table = not path.is_dir() and not name.endswith(_MATRICES)
    if request.sheet is not None and not name.endswith(_WORKBOOKS):
        raise InputError("Only a workbook has sheets.")
    if request.layer is not None and not name.endswith(".h5ad"):
        raise InputError("Only an h5ad file has layers.")
    if request.text is not None and not is_table:
        raise InputError("Only a table has a column of text.")
    if not is_table:
        from rbsmf_jax.io.arrays import assign_matrix

        return assign_matrix(_read_matrix(path, name, request), request)
    from rbsmf_jax.io import outline, roles

    table = _read_table(path, name, request)
    if request.transpose:
        return dataclasses.replace(roles.assign_columns(outline.transposed(table), request), table=None)
    return roles.assign_columns(table, request)


def _read_table(path: Path, name: str, request: Request) -> Table:
    from rbsmf_jax.io import delimited, typed

    if name.endswith(_WORKBOOKS):
        return typed.read_workbook(path, request)
    if name.endswith((".parquet", ".pq")):
        return typed.read_parquet(path)
    if name.removesuffix(".gz").endswith((".jsonl", ".ndjson")):
        return typed.read_json_lines(path)
    return delimited.read_delimited(path, request)


def _read_matrix(path: Path, name: str, request: Request) -> Stored:
    from rbsmf_jax.io import arrays, folders, single_cell

    if single_cell.is_10x(path):
        return single_cell.read_10x(path)
    if path.is_dir():
        return folders.read_folder(path, request)
    readers = {
        "npy": arrays.read_npy,
        "npz": arrays.read_npz,
        "mat": arrays.read_matlab,
        "mtx": arrays.read_market,
        "h5ad": single_cell.read_anndata,
    }
    return readers[name.removesuffix(".gz").rpartition(".")[2]](path, request)


def _summary(samples: Samples) -> str:
    x, names = samples.x, samples.feature_names

    def place(row: int, column: int) -> str:
        return f"Row {row + 1}, column {names[column] if names else str(column + 1)!r}"

    missing = int(np.count_nonzero(x.isna())) if hasattr(x, "isna") else count_missing(x, place)
    gaps = f" and {counted(missing, 'missing cell')}" if missing else ""
    return f"Read {counted(x.shape[0], 'sample')} with {counted(x.shape[1], 'feature')}{gaps}."
