"""Calling the libraries that open files."""

import contextlib
import gzip
import importlib
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType

from rbsmf_jax.support import memory
from rbsmf_jax.support.errors import InputError

_FAULTS = (ValueError, EOFError, OSError, zipfile.BadZipFile, zlib.error)


@contextlib.contextmanager
def opening(*faults: type[Exception]) -> Iterator[None]:
    """Goes around a library's call alone, and blames the file for the usual errors and for `faults`."""
    blamed = _FAULTS + faults
    try:
        yield
    except blamed as error:
        if isinstance(error, InputError | PermissionError | MemoryError):
            raise
        raise InputError(f"It is damaged, or not in the format of its suffix ({error}).") from error


def extra(module: str, name: str) -> ModuleType:
    """An optional library, or a message that says how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise InputError(f"This format needs {module}: pip install 'rbsmf-jax[{name}]'.") from error


def text_of(path: Path) -> str:
    """A file in UTF-8, UTF-16 or Windows-1252, perhaps gzipped, with every line ending as a newline."""
    from bs4.dammit import UnicodeDammit

    packed = path.suffix.lower() == ".gz"
    memory.require(path.stat().st_size * (12 if packed else 3))  # the bytes, the text and its lines
    with opening():
        content = gzip.decompress(path.read_bytes()) if packed else path.read_bytes()
    text = UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"]).unicode_markup if content else ""
    if text is None or "\0" in text:
        raise InputError("It is not text, and its suffix names no other format. Save it as CSV or xlsx.")
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def hdf5_size(path: Path, needed_extra: str) -> int:
    """The bytes that an HDF5 file's arrays take once they are unpacked."""
    sizes: list[int] = []
    h5py = extra("h5py", needed_extra)
    with opening(KeyError, RuntimeError), h5py.File(path, "r") as file:
        file.visititems(lambda _, item: sizes.append(getattr(item, "nbytes", 0)))
    return sum(sizes)
