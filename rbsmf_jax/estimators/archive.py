"""A saved estimator: one `.npz` file of named arrays, with no pickle. Its entry `index` is JSON."""

import json
import os
import zipfile
import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from rbsmf_jax.support.atomic import atomic
from rbsmf_jax.support.errors import InputError

FORMAT = 2


def write(
    path: str | os.PathLike[str], kind: str, values: Mapping[str, Any], arrays: Mapping[str, Any]
) -> None:
    """Stores JSON `values` and `arrays` for the estimator named `kind`, whole or not at all."""
    index = json.dumps({"format": FORMAT, "kind": kind, **values}, default=lambda number: number.item())
    with atomic(path) as scratch, scratch.open("wb") as file:
        np.savez(file, index=np.bytes_(index), allow_pickle=False, **arrays)


def read(path: str | os.PathLike[str], kind: str) -> tuple[dict[str, Any], dict[str, Any]]:
    """The values, with the file's `format` among them, and the arrays."""
    try:
        with np.load(path, allow_pickle=False) as file:
            arrays = dict(file)
        values = json.loads(arrays.pop("index").item())
        version = int(values["format"])
    except (KeyError, TypeError, ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{path} is not a saved {kind} model, or is damaged") from error
    if version > FORMAT:
        raise InputError(f"{path} has format {version}, which needs a newer rbsmf-jax")
    found = values.get("kind", "RBSMF")  # format 1 had no other
    if found != kind:
        raise InputError(f"{path} holds a {found} model, not a {kind} one")
    return values, arrays
