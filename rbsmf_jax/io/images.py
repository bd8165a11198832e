"""Reading a folder of images."""

import re
from collections import Counter
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from rbsmf_jax.io.arrays import Matrix
from rbsmf_jax.io.samples import Request, counted, listed
from rbsmf_jax.support import memory
from rbsmf_jax.support.errors import InputError

LONGEST_SIDE = 128
_SUFFIXES = {".bmp", ".gif", ".jpeg", ".jpg", ".pbm", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"}


def read_images(folder: Path, request: Request) -> Matrix:
    """Every image under `folder` in grey, at their commonest size, with its sub-folder as "folder"."""
    if request.transpose:
        raise InputError("A folder of images cannot be transposed.")
    found = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    files = sorted((file for file in found if not any(part[0] == "." for part in file.parts)), key=_natural)
    pictures = [file for file in files if file.suffix.lower() in _SUFFIXES]
    if not pictures:
        raise InputError("The folder has no images. To read a table or a matrix, name its file.")
    sizes: Counter[tuple[int, int]] = Counter()
    try:
        for file in pictures:
            with Image.open(folder / file) as image:
                sizes[image.size] += 1
        common = sizes.most_common(1)[0][0]
        width, height = (max(1, round(side * min(1, LONGEST_SIDE / max(common)))) for side in common)
        memory.require(4 * len(pictures) * height * width)
        x = np.empty((len(pictures), height, width), np.float32)
        for row, file in enumerate(pictures):
            with Image.open(folder / file) as image:
                image.draft(None, (2 * LONGEST_SIDE, 2 * LONGEST_SIDE))  # JPEG decodes faster at a lower size
                grey = ImageOps.exif_transpose(image).convert("F")
                x[row] = np.asarray(grey.resize((width, height), Image.Resampling.BILINEAR))
    except (OSError, Image.DecompressionBombError) as error:
        raise InputError(
            f"The image {str(file)!r} cannot be read ({error}). Replace or remove it."
        ) from error
    notes = [f"Read the images in grey, {height} pixels high and {width} wide."]
    if changed := len(pictures) - sizes[width, height]:
        notes.append(f"Resized {counted(changed, 'image')}.")
    if others := [str(file) for file in files if file.suffix.lower() not in _SUFFIXES]:
        notes.append(f"Skipped what is not an image: {listed(others)}.")
    folders = np.array([file.parent.as_posix() if file.parent.name else None for file in pictures], object)
    return Matrix(
        x, {"folder": folders}, np.array([file.as_posix() for file in pictures], object), notes=notes
    )


def resized(x: np.ndarray, shape: tuple[int, int], target: tuple[int, int]) -> np.ndarray:
    """Rows that are images of one (height, width), as rows of another."""
    images = (Image.fromarray(row.reshape(shape).astype(np.float32)) for row in x)
    return np.array(
        [np.asarray(image.resize(target[::-1], Image.Resampling.BILINEAR)).ravel() for image in images]
    )


def _natural(path: Path) -> list[int | str]:
    """Sorts 2.png before 10.png."""
    parts = re.split(r"(\d+)", path.as_posix())
    return [int(part) if at % 2 else part for at, part in enumerate(parts)]
