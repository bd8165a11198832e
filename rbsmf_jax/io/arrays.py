"""Reading the formats that store a matrix: NumPy, MATLAB, Matrix Market and AnnData."""

import dataclasses
import importlib
import math
import warnings
import zipfile
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
from scipy import sparse

from rbsmf_jax.io.samples import Request, Samples, counted, listed, locate, numbered
from rbsmf_jax.support import memory
from rbsmf_jax.support import text as cells
from rbsmf_jax.support.errors import InputError

_DATA_NAMES = ("fea", "x", "data", "features", "images")
_CSR_PARTS = {"data", "indices", "indptr", "shape"}
_BYTES_PER_ID = 64


@dataclasses.dataclass(frozen=True)
class Matrix:
    """A stored matrix with what came beside it.

    Attributes:
      x: (n, m), dense or sparse, or a stack of images (n, height, width).
      beside: one value per sample under each name, such as labels.
      ids: the rows' names.
      names: the columns' names.
      notes: what the user should know about the reading.
    """

    x: Any
    beside: dict[str, np.ndarray] = dataclasses.field(default_factory=dict)
    ids: np.ndarray | None = None
    names: np.ndarray | None = None
    notes: list[str] = dataclasses.field(default_factory=list)


def extra(module: str, name: str) -> ModuleType:
    """An optional library, or a message that says how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise InputError(f"This format needs {module}: pip install 'rbsmf-jax[{name}]'.") from error


def read_npy(path: Path, request: Request) -> Matrix:
    """One array."""
    memory.require(path.stat().st_size)
    with path.open("rb") as file:
        x = np.lib.format.read_array(file, allow_pickle=False)
    return Matrix(x.T if request.transpose else x)


def read_npz(path: Path, request: Request) -> Matrix:
    """Named arrays, which may be the parts of a sparse matrix."""
    with zipfile.ZipFile(path) as archive:
        memory.require(sum(member.file_size for member in archive.infolist()))
    with np.load(path, allow_pickle=False) as file:
        variables = dict(file)
    if {"format", "data", "shape"} <= variables.keys():
        x = sparse.load_npz(path)
    elif variables.keys() >= _CSR_PARTS:
        parts = (variables["data"], variables["indices"], variables["indptr"])
        x = sparse.csr_array(parts, shape=tuple(variables["shape"]))
    else:
        return _choose(variables, request)
    own = _CSR_PARTS | {"format", "_is_array", "row", "col", "coords", "offsets"}
    return _choose({name: v for name, v in variables.items() if name not in own} | {"x": x}, request)


def read_matlab(path: Path, request: Request) -> Matrix:
    """A MAT-file of any version."""
    from scipy.io import loadmat, matlab, whosmat

    if matlab.matfile_version(str(path))[0] < 2:
        memory.require(sum(8 * math.prod(shape) for _, shape, kind in whosmat(path) if kind != "sparse"))
        variables = {name: value for name, value in loadmat(path).items() if not name.startswith("__")}
    else:
        with extra("h5py", "matlab").File(path, "r") as file:
            memory.require(_unpacked_size(file))
            variables = {name: _hdf5_variable(item) for name, item in file.items() if name[0] != "#"}
    return _choose({name: v for name, v in variables.items() if v is not None}, request, stack_last=True)


def read_market(path: Path, request: Request) -> Matrix:
    """A Matrix Market file, perhaps gzipped."""
    from scipy.io import mminfo, mmread

    rows, columns, entries, *_ = mminfo(path)
    memory.require(28 * entries + _BYTES_PER_ID * (columns if request.transpose else rows))
    x = mmread(path, spmatrix=False)
    return Matrix(x.T if request.transpose else x)


def load_anndata(path: Path) -> Any:
    """The whole AnnData object in an h5ad file."""
    anndata = extra("anndata", "anndata")
    with extra("h5py", "anndata").File(path, "r") as file:
        memory.require(_unpacked_size(file))
    with warnings.catch_warnings(action="ignore"):  # about repeated names and older versions of the format
        return anndata.read_h5ad(path)


def read_anndata(path: Path, request: Request) -> Matrix:
    """The matrix X of an h5ad file, with its obs columns."""
    data = load_anndata(path)
    if data.X is None:
        raise InputError("It has no matrix X. Copy the layer to cluster into X.")
    data = data.T if request.transpose else data
    data.var_names_make_unique()  # or a repeated gene would be matched to its first column
    beside = {name: column.astype(object).to_numpy(na_value=None) for name, column in data.obs.items()}
    return Matrix(data.X, beside, data.obs_names.to_numpy(object), data.var_names.to_numpy(object))


def _unpacked_size(file: Any) -> int:
    sizes: list[int] = []
    file.visititems(lambda _, item: sizes.append(getattr(item, "nbytes", 0)))
    return sum(sizes)


def _hdf5_variable(item: Any) -> Any:
    """A variable of MATLAB 7.3, which stores arrays transposed and sparse matrices by column."""
    if "MATLAB_sparse" in item.attrs:
        shape = (int(item.attrs["MATLAB_sparse"]), len(item["jc"]) - 1)
        parts = (item[part][()] for part in ("data", "ir", "jc"))
        return sparse.csc_array(tuple(parts), shape=shape) if "data" in item else sparse.csc_array(shape)
    if item.attrs.get("MATLAB_class") == b"char":
        return np.array(["".join(map(chr, row)) for row in item[()].T])
    if item.attrs.get("MATLAB_class") == b"cell":
        return np.array([np.ravel(_hdf5_variable(item.file[cell]))[0] for cell in item[()].ravel()], object)
    return item[()].T if hasattr(item, "dtype") else None


def _choose(variables: dict[str, Any], request: Request, *, stack_last: bool = False) -> Matrix:
    """Finds the data among named arrays, and turns it so that it has one row for each label."""
    numeric = [name for name, value in variables.items() if value.dtype.kind in "biuf" and value.ndim]
    if not numeric:
        raise InputError(f"It holds no array of numbers, only {listed(list(variables))}. Save one as X.")
    known = [name for wanted in _DATA_NAMES for name in numeric if name.lower() == wanted]
    name = max(known or numeric, key=lambda name: math.prod(variables[name].shape))
    x = variables[name]
    others = {key: value for key, value in variables.items() if key != name}
    notes = [f"Took the variable {name!r} as the data, and not {listed(list(others))}."] if others else []
    labels = [value for key, value in others.items() if cells.role(key) == "label" or key in request.as_text]
    first, last = (any(_per_sample(v, x.shape[axis]) is not None for v in labels) for axis in (0, -1))
    turn = last and not first
    if turn and not request.transpose:
        notes.append("Took samples from the last axis, since it has the labels' length.")
    if turn or request.transpose or (stack_last and x.ndim > 2 and not first):
        x = np.moveaxis(x, -1, 0) if x.ndim > 2 else x.T
    beside = {key: _per_sample(value, x.shape[0]) for key, value in others.items()}
    return Matrix(x, {key: value for key, value in beside.items() if value is not None}, notes=notes)


def _per_sample(value: Any, count: int) -> np.ndarray | None:
    """A vector, a cell array or a one-hot matrix as one value per sample; None if it is none of these."""
    if count not in value.shape or value.ndim > 2 or (sparse.issparse(value) and min(value.shape) > 1000):
        return None
    value = value.toarray() if sparse.issparse(value) else value
    if value.size == count and value.dtype == object:
        return np.array([next(iter(np.ravel(cell)), None) for cell in value.ravel()], dtype=object)
    if value.size == count:
        return value.ravel()
    hot = (value if value.shape[0] == count else value.T) == 1
    return np.where(hot.any(axis=1), hot.argmax(axis=1) + 1, np.nan) if (hot.sum(axis=1) <= 1).all() else None


def assign(matrix: Matrix, request: Request) -> Samples:
    """The matrix's samples. What is asked for is looked up beside the matrix, and among its columns."""
    x, image_shape = _as_rows(matrix.x)
    named = matrix.names is not None
    names = list(numbered(x.shape[1]) if matrix.names is None else matrix.names)
    beside = list(matrix.beside)
    everything = beside + names
    as_text, drop = (
        [at - len(beside) for at in locate(wanted, everything)] for wanted in (request.as_text, request.drop)
    )
    keep = locate(request.keep, names)
    values = [matrix.beside[beside[at]] if at < 0 else _column(x, at) for at in as_text]
    ids, id_name = matrix.ids, "id"
    if request.id_column is not None:
        ids, id_name = values.pop(), beside[as_text[-1]] if as_text[-1] < 0 else "id"
    elif ids is None:
        ids = next((value for name, value in matrix.beside.items() if cells.role(name) == "id"), None)
    used = keep if request.only else np.setdiff1d(np.arange(x.shape[1]), as_text + drop).tolist()
    spare = x.shape[1] - len({*used, *(at for at in as_text + drop if at >= 0)})
    notes = [f"Left out {counted(spare, 'column')}: not asked for."] if spare else []
    if used != list(range(x.shape[1])):
        x, image_shape, named = x[:, used], None, True
    stored = x.data if sparse.issparse(x) else x
    if stored.dtype.kind == "f" and (infinite := np.isinf(stored)).any():
        row, at = (axis[0] for axis in (abs(x) == np.inf if sparse.issparse(x) else infinite).nonzero())
        raise InputError(
            f"Row {row + 1}, column {names[used[at]]!r} is infinite. Correct it, or make it NaN."
        )
    return Samples(
        x=x,
        feature_names=[names[at] for at in used] if named else None,
        ids=numbered(x.shape[0]) if ids is None else np.array(list(map(cells.to_text, ids)), dtype=object),
        id_name=id_name,
        columns=dict(zip(request.set_aside, map(cells.to_labels, values), strict=True)),
        image_shape=image_shape,
        notes=matrix.notes + notes,
    )


def _as_rows(x: Any) -> tuple[Any, tuple[int, int] | None]:
    """A dense or CSR matrix with one sample per row, and the shape of the images that it held."""
    if x.dtype.kind not in "biuf":
        raise InputError(f"The array holds {x.dtype}, not real numbers. Save a table with text as CSV.")
    if x.ndim == 0 or 0 in x.shape:
        raise InputError(f"The array has no samples or no features: its shape is {x.shape}.")
    if sparse.issparse(x):
        memory.require(_BYTES_PER_ID * sum(x.shape))
        if hasattr(x, "check_format"):
            x.check_format()  # SciPy trusts the indices, and a wrong one would crash it
        return sparse.csr_array(x), None
    images = x.ndim == 3 or (x.ndim == 4 and x.shape[3] == 1)
    return x.reshape(len(x), -1), x.shape[1:3] if images else None


def _column(x: Any, at: int) -> np.ndarray:
    return x[:, [at]].toarray().ravel() if sparse.issparse(x) else x[:, at]
