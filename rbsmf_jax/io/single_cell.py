"""Reading single cells: AnnData, and the folders and HDF5 files of 10x Genomics."""

import warnings
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from rbsmf_jax.io.arrays import load_market
from rbsmf_jax.io.plumbing import extra, hdf5_size, opening, text_of
from rbsmf_jax.io.samples import Request, Stored, counted, distinct, listed, locate
from rbsmf_jax.support import memory
from rbsmf_jax.support.errors import InputError

_GENES = "Gene Expression"


def load_anndata(path: Path) -> Any:
    """The whole AnnData object in an h5ad file."""
    anndata = extra("anndata", "anndata")
    memory.require(hdf5_size(path, "anndata"))
    # It warns of repeated names and older versions, and gives a TypeError for another kind of HDF5 file.
    with opening(KeyError, TypeError), warnings.catch_warnings(action="ignore"):
        return anndata.read_h5ad(path)


def read_anndata(path: Path, request: Request) -> Stored:
    """X or another layer of an h5ad file, with its obs columns."""
    data = load_anndata(path)
    layers = {name: (layer, data.var_names) for name, layer in data.layers.items() if name is not None}
    if data.raw is not None:
        layers = {"raw": (data.raw.X, data.raw.var_names)} | layers
    if data.X is not None:
        layers = {"X": (data.X, data.var_names)} | layers
    name = list(layers)[locate([request.layer or "X"], list(layers), "layer")[0]]
    x, genes = layers.pop(name)
    notes = [f"Took the layer {name!r}, and not {listed(list(layers))}."] if layers else []
    if request.transpose:
        beside, ids, names, x = (data.raw if name == "raw" else data).var, genes, data.obs_names, x.T
    else:
        beside, ids, names = data.obs, data.obs_names, genes
    columns = {key: column.astype(object).to_numpy(na_value=None) for key, column in beside.items()}
    return Stored(x, columns, ids.to_numpy(object), gene_names(names), notes=notes)


def is_10x(path: Path) -> bool:
    """Whether this is a `matrix.mtx` with barcodes beside it, a folder that holds one, or an `.h5` file."""
    return (
        bool(_matrices_in(path))
        if path.is_dir()
        else path.suffix.lower() == ".h5" or bool(_beside(path, "barcodes"))
    )


def _matrices_in(folder: Path) -> list[Path]:
    """The 10x matrices below a folder."""
    return sorted(
        path for path in folder.rglob("*matrix.mtx*") if path.name[0] != "." and _beside(path, "barcodes")
    )


def read_10x(path: Path) -> Stored:
    """What `is_10x`. Cells are the samples, whether or not the user asks to transpose it."""
    if not path.is_dir():
        return _read_hdf5(path) if path.suffix.lower() == ".h5" else _read_market(path)
    if len(matrices := _matrices_in(path)) > 1:
        raise InputError(f"It holds the 10x matrices {listed(list(map(str, matrices)))}. Name one of them.")
    return _read_market(matrices[0])


def _beside(matrix: Path, *parts: str) -> Path | None:
    """The list of barcodes or genes that belongs to a matrix. Their names may share a prefix."""
    prefix, found, _ = matrix.name.rpartition("matrix.mtx")
    files = (matrix.with_name(f"{prefix}{part}.tsv{end}") for part in parts for end in (".gz", ""))
    return next((file for file in files if file.is_file()), None) if found else None


def _rows_beside(matrix: Path, *parts: str) -> list[list[str]]:
    if not (file := _beside(matrix, *parts)):
        raise InputError(f"There is no {parts[0]}.tsv.gz beside the matrix.")
    return [line.split("\t") for line in text_of(file).splitlines()]


def _read_market(path: Path) -> Stored:
    barcodes, genes = _rows_beside(path, "barcodes"), _rows_beside(path, "features", "genes")
    x = load_market(path)
    if x.shape != (len(genes), len(barcodes)):
        raise InputError(
            f"The matrix is {x.shape[0]:,}×{x.shape[1]:,}, but the files beside it list "
            f"{counted(len(genes), 'gene')} and {counted(len(barcodes), 'barcode')}."
        )
    symbols = [gene[:2][-1] for gene in genes]  # after the gene's id
    return _cells(x.T, [row[0] for row in barcodes], symbols, [gene[2] for gene in genes if len(gene) > 2])


def _read_hdf5(path: Path) -> Stored:
    """Cell Ranger's HDF5 file: the group "matrix", or before version 3 one named after the genome."""
    memory.require(hdf5_size(path, "anndata"))
    with opening(KeyError), extra("h5py", "anndata").File(path, "r") as file:
        groups = [name for name in file if f"{name}/barcodes" in file and f"{name}/indptr" in file]
        if len(groups) != 1:
            raise InputError(
                "It is not a 10x feature-barcode matrix of one genome. An AnnData file ends in .h5ad."
            )
        group = file[groups[0]]
        parts = tuple(group[part][()] for part in ("data", "indices", "indptr"))
        x = sparse.csr_array(parts, shape=tuple(group["shape"][()][::-1]))
        barcodes = group["barcodes"].asstr("utf-8")[()]
        symbols = group["features/name" if "features" in group else "gene_names"].asstr("utf-8")[()]
        kinds = group["features/feature_type"].asstr("utf-8")[()] if "features" in group else []
    return _cells(x, barcodes, list(symbols), list(kinds))


def _cells(x: Any, barcodes: Sequence[str], symbols: list[str], kinds: list[str]) -> Stored:
    """Cells by their genes alone, if the file also counts antibodies or guides."""
    notes = ["Took it as a 10x matrix, with the cells as samples."]
    if _GENES in kinds and (others := sorted(set(kinds) - {_GENES})):
        genes = np.flatnonzero(np.array(kinds) == _GENES)
        x, symbols = sparse.csr_array(x)[:, genes], [symbols[at] for at in genes]
        notes.append(f"Left out the features of type {listed(others)}.")
    return Stored(x, ids=np.array(barcodes, object), names=gene_names(symbols), notes=notes)


def gene_names(names: Iterable[str]) -> list[str]:
    """A repeat becomes name-1, as in AnnData, or else a saved model would match it to its first column."""
    return distinct(names, "{}-{}", first=1)
