"""Reading samples from a user's file, whatever its format."""

import dataclasses
import os
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from rbsmf_jax.io.samples import Request, Samples, counted
from rbsmf_jax.support.errors import InputError

__all__ = ["Samples", "read"]

_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
_MATRICES = (".npy", ".npz", ".mat", ".mtx", ".mtx.gz", ".h5ad")


def read(
    path: str | os.PathLike[str],
    *,
    set_aside: Iterable[str] = (),
    id_column: str | None = None,
    drop: Iterable[str] = (),
    keep: Iterable[str] = (),
    only: bool = False,
    transpose: bool = False,
) -> Samples:
    """Reads a table, a matrix or a folder of images. The suffix gives the format; any other is text.

    A column goes by its name in any letter case, or by its number from 1 where there is no header.

    Args:
      path: the file or folder.
      set_aside: columns to return as text in `Samples.columns`, and not as features. These may also be
        variables of a MATLAB or npz file, obs columns of an h5ad file, or "folder" for images.
      id_column: the column of ids, where the one that is found is wrong.
      drop: columns to ignore.
      keep: columns to use as features, though they look like ids or labels.
      only: use exactly the columns in `keep`, in that order, as a saved model needs.
      transpose: the samples are in columns.

    Raises:
      InputError: the content is wrong or ambiguous, or too large for memory. The message names the cause.
      OSError: the file cannot be opened.
    """
    path = Path(path)
    if not path.exists():
        raise FileNotFoundError(f"There is no file or folder {path}.")
    request = Request(tuple(set_aside), id_column, tuple(drop), tuple(keep), only, transpose)
    try:
        samples = _read(path, request)
    except ValueError as error:
        raise InputError(f"{path}: {error}") from error
    except (PermissionError, MemoryError):
        raise
    except Exception as error:  # each format's library has its own types for a damaged file
        raise InputError(f"{path}: It is damaged, or not in the format of its suffix ({error}).") from error
    return dataclasses.replace(samples, notes=[_summary(samples), *samples.notes])


def _read(path: Path, request: Request) -> Samples:
    name = path.name.lower()
    if not path.is_dir() and not name.endswith(_MATRICES):
        from rbsmf_jax.io import columns, tables

        parse = tables.read_workbook if name.endswith(_WORKBOOKS) else tables.read_text
        return columns.assign(parse(path, request), request)
    from rbsmf_jax.io import arrays

    if path.is_dir():
        from rbsmf_jax.io.images import read_images

        return arrays.assign(read_images(path, request), request)
    readers = {
        "npy": arrays.read_npy,
        "npz": arrays.read_npz,
        "mat": arrays.read_matlab,
        "mtx": arrays.read_market,
        "h5ad": arrays.read_anndata,
    }
    return arrays.assign(readers[name.removesuffix(".gz").rpartition(".")[2]](path, request), request)


def _summary(samples: Samples) -> str:
    x = samples.x
    if hasattr(x, "isna"):
        missing = int(np.count_nonzero(x.isna()))
    else:
        stored = x if isinstance(x, np.ndarray) else x.data
        missing = int(np.isnan(stored).sum()) if stored.dtype.kind == "f" else 0
    gaps = f" and {counted(missing, 'missing cell')}" if missing else ""
    return f"Read {counted(x.shape[0], 'sample')} with {counted(x.shape[1], 'feature')}{gaps}."
