"""Reading the formats that store a matrix: NumPy, MATLAB and Matrix Market."""

import math
import tokenize
import warnings
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from rbsmf_jax.io.plumbing import extra, hdf5_size, opening
from rbsmf_jax.io.samples import Request, Samples, Stored, counted, heading_role, listed, locate, numbered
from rbsmf_jax.support import memory
from rbsmf_jax.support.align import select_columns
from rbsmf_jax.support.errors import InputError
from rbsmf_jax.support.text import to_labels, to_text

_DATA_NAMES = ("fea", "x", "data", "features", "images")
_CSR_PARTS = {"data", "indices", "indptr", "shape"}
_BYTES_PER_ID = 64
_PLAIN_CLASSES = ("double", "single", "int", "uint", "logical", "sparse", "char", "cell", "unknown")


def read_npy(path: Path, request: Request) -> Stored:
    """One array."""
    memory.require(path.stat().st_size)
    with opening(tokenize.TokenError, SyntaxError), path.open("rb") as file:
        x = np.lib.format.read_array(file, allow_pickle=False)
    return Stored(x.T if request.transpose else x)


def read_npz(path: Path, request: Request) -> Stored:
    """Named arrays, which may be the parts of a sparse matrix."""
    with (
        opening(NotImplementedError),
        zipfile.ZipFile(path) as archive,
        np.load(path, allow_pickle=False) as file,
    ):
        memory.require(sum(member.file_size for member in archive.infolist()))
        variables = {name: np.asarray(value) for name, value in file.items()}
    if {"format", "data", "shape"} <= variables.keys():
        with opening(KeyError, NotImplementedError):
            x = sparse.load_npz(path)
    elif variables.keys() >= _CSR_PARTS:
        parts = (variables["data"], variables["indices"], variables["indptr"])
        with opening(TypeError):
            x = sparse.csr_array(parts, shape=tuple(variables["shape"]))
    else:
        return _choose(variables, request)
    own = _CSR_PARTS | {"format", "_is_array", "row", "col", "coords", "offsets"}
    return _choose({name: v for name, v in variables.items() if name not in own} | {"x": x}, request)


def read_matlab(path: Path, request: Request) -> Stored:
    """The arrays of a MAT-file of any version. Objects, such as a string or a table, are not read."""
    from scipy.io import loadmat, matlab

    faults = (matlab.MatReadError, IndexError, TypeError)
    with opening(*faults):
        is_hdf5 = matlab.matfile_version(str(path))[0] == 2
    memory.require(hdf5_size(path, "matlab") if is_hdf5 else 4 * path.stat().st_size)
    if is_hdf5:
        return _choose(_matlab_7_3(path), request, stack_last=True)
    with opening(*faults), warnings.catch_warnings(action="ignore"):  # about the objects
        variables = loadmat(path)
    arrays = {name: v for name, v in variables.items() if name[:2] != "__" and not v.dtype.names}
    return _choose(arrays, request, stack_last=True)


def _matlab_7_3(path: Path) -> dict[str, Any]:
    reader = extra("pymatreader", "matlab")
    with opening(KeyError), warnings.catch_warnings(action="ignore"):
        found = reader.whosmat(path)
        shapes = {
            name: shape for name, shape, kind in found if kind.startswith(_PLAIN_CLASSES) and name[0] != "#"
        }
        variables = reader.read_mat(path, variable_names=list(shapes)) if shapes else {}
    for name, value in variables.items():  # the reader squeezes arrays, and gives text and cells as lists
        if isinstance(value, np.ndarray) and value.size == math.prod(shapes[name]):
            variables[name] = value.reshape(shapes[name])
        elif not sparse.issparse(value):
            variables[name] = np.fromiter(value if isinstance(value, list) else [value], object)
    return variables


def load_market(path: Path) -> Any:
    """The matrix in a Matrix Market file, perhaps gzipped."""
    from scipy.io import mminfo, mmread

    with opening(OverflowError):
        memory.require(28 * mminfo(path)[2])
        return mmread(path, spmatrix=False)


def read_market(path: Path, request: Request) -> Stored:
    """A Matrix Market file that has no 10x barcodes and genes beside it."""
    x = load_market(path)
    if request.transpose:
        return Stored(x.T)
    hint = "Took rows as samples. If they are genes, put the barcodes and features beside it, or transpose."
    return Stored(x, notes=[hint] if "matrix.mtx" in path.name else [])


def _choose(variables: dict[str, Any], request: Request, *, stack_last: bool = False) -> Stored:
    """Finds the data among named arrays, and turns it so that it has one row for each label."""
    numeric = [name for name, value in variables.items() if value.dtype.kind in "biuf" and value.ndim]
    if not numeric:
        raise InputError(f"It holds no array of numbers, only {listed(list(variables))}. Save one as X.")
    known = [name for wanted in _DATA_NAMES for name in numeric if name.lower() == wanted]
    name = max(known or numeric, key=lambda name: math.prod(variables[name].shape))
    x = variables[name]
    others = {key: value for key, value in variables.items() if key != name}
    notes = [f"Took the variable {name!r} as the data, and not {listed(list(others))}."] if others else []
    labels = [
        value
        for key, value in others.items()
        if "label" in (heading_role(key) or "") or key in request.as_text
    ]
    first, last = (any(_per_sample(v, x.shape[axis]) is not None for v in labels) for axis in (0, -1))
    turn = last and not first
    if turn and not request.transpose:
        notes.append("Took samples from the last axis, since it has the labels' length.")
    if turn or request.transpose or (stack_last and x.ndim > 2 and not first):
        x = np.moveaxis(x, -1, 0) if x.ndim > 2 else x.T
    beside = {key: _per_sample(value, x.shape[0]) for key, value in others.items()}
    return Stored(x, {key: value for key, value in beside.items() if value is not None}, notes=notes)


def _per_sample(value: Any, count: int) -> np.ndarray | None:
    """A vector, a cell array or a one-hot matrix as one value per sample; None if it is none of these."""
    if count not in value.shape or value.ndim > 2 or (sparse.issparse(value) and min(value.shape) > 1000):
        return None
    value = value.toarray() if sparse.issparse(value) else value
    if value.size == count and value.dtype == object:
        return np.array([next(iter(np.ravel(cell)), None) for cell in value.ravel()], dtype=object)
    if value.size == count:
        return value.ravel()
    if value.dtype.kind not in "biuf" or not value.size:
        return None
    hot = (value if value.shape[0] == count else value.T) == 1
    return np.where(hot.any(axis=1), hot.argmax(axis=1) + 1, np.nan) if (hot.sum(axis=1) <= 1).all() else None


def assign_matrix(stored: Stored, request: Request) -> Samples:
    """The matrix's samples. What is asked for is looked up beside the matrix, and among its columns."""
    x, image_shape = _as_rows(stored.x)
    names = list(numbered(x.shape[1])) if stored.names is None else stored.names
    everything = [*stored.beside, *names]
    request = request.among(everything)
    as_text, drop = (
        [at - len(stored.beside) for at in locate(wanted, everything)]
        for wanted in (request.as_text, request.drop)
    )
    values = [list(stored.beside.values())[at] if at < 0 else _column(x, at) for at in as_text]
    ids, id_name = stored.ids, "id"
    if request.id_column is not None:
        ids, id_name = values.pop(), list(stored.beside)[as_text[-1]] if as_text[-1] < 0 else "id"
    elif ids is None:
        ids = next((value for name, value in stored.beside.items() if heading_role(name) == "id"), None)
    keep = locate(request.keep, names, lenient=request.only and stored.names is not None)
    used = keep if request.only else np.setdiff1d(np.arange(x.shape[1]), as_text + drop).tolist()
    spare = x.shape[1] - len({at for at in used + as_text + drop if at >= 0})
    notes = [f"Left out {counted(spare, 'column')}: not asked for."] if spare else []
    whole = used == list(range(x.shape[1]))
    feature_names = [names[at] if at >= 0 else request.keep[place] for place, at in enumerate(used)]
    if not whole:
        x, filling = select_columns(x, used)
        if absent := [name for name, at in zip(feature_names, used, strict=True) if at < 0]:
            notes.append(f"Took {counted(len(absent), 'absent column')} as {filling}: {listed(absent)}.")
    return Samples(
        x=x,
        feature_names=None if whole and stored.names is None else feature_names,
        ids=numbered(x.shape[0]) if ids is None else np.array(list(map(to_text, ids)), dtype=object),
        id_name=id_name,
        columns=dict(zip(request.set_aside, map(to_labels, values), strict=True)),
        image_shape=image_shape if whole else None,
        notes=stored.notes + notes,
        reading={"layer": request.layer} if request.layer else {},
    )


def _as_rows(x: Any) -> tuple[Any, tuple[int, ...] | None]:
    """A dense or CSR matrix with one sample per row, and the shape of the images that it held."""
    if x.dtype.kind not in "biuf":
        raise InputError(f"The array holds {x.dtype}, not real numbers. Save a table with text as CSV.")
    if x.ndim == 0 or 0 in x.shape:
        raise InputError(f"The array has no samples or no features: its shape is {x.shape}.")
    if sparse.issparse(x):
        memory.require(_BYTES_PER_ID * sum(x.shape))
        if hasattr(x, "check_format"):
            with opening():
                x.check_format()  # SciPy trusts the indices, and a wrong one would crash it
        return sparse.csr_array(x), None
    shape = x.shape[1:3] if x.shape[3:] == (1,) else x.shape[1:]
    return x.reshape(len(x), -1), shape if len(shape) == 2 or shape[2:] == (3,) else None


def _column(x: Any, at: int) -> np.ndarray:
    return x[:, [at]].toarray().ravel() if sparse.issparse(x) else x[:, at]
