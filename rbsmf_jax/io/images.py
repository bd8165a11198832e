"""Reading and resizing images."""

import contextlib
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps

from rbsmf_jax.io.samples import Stored, counted
from rbsmf_jax.support import memory
from rbsmf_jax.support.errors import InputError

LONGEST_SIDE = 128
_BRIGHTNESS = np.array([0.299, 0.587, 0.114], np.float32)  # of red, green and blue (ITU-R 601), as in Pillow


def read_images(folder: Path, files: list[Path]) -> Stored:
    """The folder's images, upright and at their commonest size. They are in colour unless all are grey."""
    sizes = Counter(_upright_size(folder, file) for file in files)
    common = sizes.most_common(1)[0][0]
    height, width = (max(1, round(side * min(1, LONGEST_SIDE / max(common)))) for side in common)
    memory.require(8 * len(files) * height * width)
    images = [resize(_pixels(folder, file), (height, width)) for file in files]
    if coloured := any(image.ndim == 3 for image in images):
        memory.require(24 * len(files) * height * width)
        images = list(map(_in_colour, images))
    notes = [f"Read the images in {'colour' if coloured else 'grey'}, {height} pixels high and {width} wide."]
    if changed := len(files) - sizes[height, width]:
        notes.append(f"Resized {counted(changed, 'image')}.")
    return Stored(np.stack(images), notes=notes)


def resize(image: np.ndarray, size: Sequence[int]) -> np.ndarray:
    """A grey (h, w) or colour (h, w, 3) image at another height and width, in float32.

    The resampling is antialiased and bilinear, which unlike bicubic cannot make a pixel negative.
    """
    if image.ndim == 3:
        return np.dstack([resize(image[..., channel], size) for channel in range(3)])
    picture = Image.fromarray(image.astype(np.float32))
    return np.asarray(picture.resize((size[1], size[0]), Image.Resampling.BILINEAR))


def resized(x: np.ndarray, shape: Sequence[int], target: Sequence[int]) -> np.ndarray:
    """Rows that are images of one shape as rows of another, which may differ in having colour."""
    images = (resize(row.reshape(shape), target) for row in x)
    return np.array([(_in_colour if len(target) == 3 else _in_grey)(image).ravel() for image in images])


def _in_colour(image: np.ndarray) -> np.ndarray:
    return image if image.ndim == 3 else np.dstack([image] * 3)


def _in_grey(image: np.ndarray) -> np.ndarray:
    return image if image.ndim == 2 else image @ _BRIGHTNESS


@contextlib.contextmanager
def _opened(folder: Path, file: Path) -> Iterator[Image.Image]:
    try:
        with Image.open(folder / file) as image:
            yield image
    except (
        OSError,
        ValueError,
        SyntaxError,
        Image.DecompressionBombError,
    ) as error:  # Pillow's, for a bad file
        raise InputError(
            f"The image {str(file)!r} cannot be read ({error}). Replace or remove it."
        ) from error


def _upright_size(folder: Path, file: Path) -> tuple[int, int]:
    """The height and width, with no decoding. Pillow turns a TIFF file by itself."""
    with _opened(folder, file) as image:
        exif = image.getexif() if "exif" in image.info else Image.Exif()
    sideways = exif.get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
    return (image.width, image.height) if sideways else (image.height, image.width)


def _pixels(folder: Path, file: Path) -> np.ndarray:
    """The image as a person sees it: upright, and on white where it is transparent."""
    with _opened(folder, file) as stored:
        stored.draft(None, (2 * LONGEST_SIDE, 2 * LONGEST_SIDE))  # JPEG decodes faster at a lower size
        image = ImageOps.exif_transpose(stored)
    if image.mode.startswith(("I", "F")):  # grey, in over 8 bits
        return np.asarray(image)
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    pixels = np.asarray(image if image.mode == "L" else image.convert("RGB"))
    return pixels[..., 0] if pixels.ndim == 3 and (pixels == pixels[..., :1]).all() else pixels
