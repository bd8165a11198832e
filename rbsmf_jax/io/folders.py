"""Reading a folder of images or texts."""

import dataclasses
import re
from pathlib import Path

import numpy as np

from rbsmf_jax.io.documents import read_documents
from rbsmf_jax.io.images import read_images
from rbsmf_jax.io.samples import Request, Stored, listed
from rbsmf_jax.support.errors import InputError

_IMAGES = {".bmp", ".gif", ".jpeg", ".jpg", ".pbm", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"}


def read_folder(folder: Path, request: Request) -> Stored:
    """Each image, or else each text, below the folder is a sample, with its sub-folder as "folder"."""
    found = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    files = sorted((file for file in found if not any(part[0] == "." for part in file.parts)), key=_natural)
    if request.transpose:
        raise InputError("A folder of images or texts cannot be transposed.")
    images = [file for file in files if file.suffix.lower() in _IMAGES]
    texts = [file for file in files if file.suffix.lower() == ".txt"]
    if len(texts) > 2 * len(images):  # images often have a text each
        used, stored = texts, read_documents(folder, texts, request)
    elif images:
        used, stored = images, read_images(folder, images)
    else:
        raise InputError(
            "It has no images, .txt files or 10x matrix. To read a table or a matrix, name its file."
        )
    if others := sorted(map(str, set(files) - set(used))):
        stored.notes.append(
            f"Skipped what is not {'a text' if used is texts else 'an image'}: {listed(others)}."
        )
    folders = np.array([file.parent.as_posix() if file.parent.name else None for file in used], object)
    ids = np.array([file.as_posix() for file in used], object)
    return dataclasses.replace(stored, beside={"folder": folders}, ids=ids)


def _natural(path: Path) -> list[int | str]:
    """Sorts 2.png before 10.png."""
    parts = re.split(r"(\d+)", path.as_posix())
    return [int(part) if at % 2 else part for at, part in enumerate(parts)]
