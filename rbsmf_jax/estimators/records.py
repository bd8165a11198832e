"""Nested records of arrays in one `.npz` file, with a format version and no pickle."""

import dataclasses
import json
import os
import zipfile
from collections.abc import Iterable
from typing import Any

import numpy as np
from scipy import sparse

from rbsmf_jax.support.atomic import atomic
from rbsmf_jax.support.errors import InputError

FORMAT = 1


def save(path: str | os.PathLike[str], tree: Any) -> None:
    """Stores dicts, dataclasses, arrays, CSR arrays and JSON values. The entry `index` describes the rest."""
    arrays: dict[str, Any] = {}

    def pack(value: Any, name: str) -> Any:
        if dataclasses.is_dataclass(value):
            fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
            return {"record": type(value).__name__, **pack(fields, name)}
        if isinstance(value, dict):
            return {"fields": {key: pack(item, f"{name}.{key}") for key, item in value.items()}}
        if sparse.issparse(value):
            parts = {"data": value.data, "indices": value.indices, "indptr": value.indptr}
            return {"sparse": list(map(int, value.shape)), **pack(parts, name)}
        if isinstance(value, np.ndarray):
            arrays[name] = value
            return {"array": name}
        return {"value": value.item() if isinstance(value, np.generic) else value}

    index = json.dumps({"format": FORMAT, "tree": pack(tree, "model")})
    with atomic(path) as scratch, scratch.open("wb") as file:
        np.savez(file, index=index, allow_pickle=False, **arrays)


def load(path: str | os.PathLike[str], records: Iterable[type]) -> Any:
    """What `save` stored. Only the given record classes are ever built."""
    classes = {record.__name__: record for record in records}

    def unpack(node: dict[str, Any]) -> Any:
        if "fields" not in node:
            return arrays[node["array"]] if "array" in node else node["value"]
        fields = {key: unpack(item) for key, item in node["fields"].items()}
        if "sparse" in node:
            matrix = sparse.csr_array((fields["data"], fields["indices"], fields["indptr"]), node["sparse"])
            matrix.check_format()
            return matrix
        return classes[node["record"]](**fields) if "record" in node else fields

    try:
        with np.load(path, allow_pickle=False) as arrays:
            index = json.loads(str(arrays["index"]))
            if index["format"] <= FORMAT:
                return unpack(index["tree"])
    except (KeyError, TypeError, ValueError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(f"{path} is not a saved RBSMF model, or is damaged") from error
    raise InputError(f"{path} has format {index['format']}, which needs a newer rbsmf-jax")
