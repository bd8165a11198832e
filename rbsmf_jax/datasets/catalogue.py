"""Each benchmark set, from its published file to samples in rows."""

import dataclasses
from collections.abc import Callable
from pathlib import Path

import numpy as np

from rbsmf_jax.datasets.download import MissingData, data_dir, fetch
from rbsmf_jax.support.errors import InputError

Size = tuple[int, int]
Raw = tuple[np.ndarray, np.ndarray]  # a table (n, m) or upright images (n, height, width), and labels


@dataclasses.dataclass(frozen=True)
class Dataset:
    """Samples with their true classes.

    Attributes:
      x: (n, m) float64 raw values, NaN where missing. Images are upright and row-major.
      y: (n,) classes from 0 to k − 1.
      image_shape: (height, width), or None for a table.
    """

    x: np.ndarray
    y: np.ndarray
    image_shape: Size | None = None

    @property
    def k(self) -> int:
        """The number of classes."""
        return len(np.unique(self.y))

    def unit_scaled(self) -> np.ndarray:
        """`x` normalised to [0, 1]: images by one range, tables column by column. A missing cell is 0.5."""
        axis = None if self.image_shape else 0
        low = np.nanmin(self.x, axis=axis)
        span = np.nanmax(self.x, axis=axis) - low
        return np.nan_to_num((self.x - low) / np.where(span > 0, span, 1), nan=0.5)


def load(name: str, *, size: Size | None = None, draw: int = 0) -> Dataset:
    """One of `NAMES`, at the size the papers use.

    Args:
      name: the data set.
      size: another (height, width) for a set of images.
      draw: seeds the choice of USPS's 30 images per class; the other sets are always whole.

    Raises:
      MissingData: the file is not at hand and could not be downloaded.

    >>> orl = load("orl")
    >>> orl.x.shape, orl.k, orl.image_shape
    ((400, 168), 40, (14, 12))
    """
    if name not in _SETS:
        raise InputError(f"There is no data set {name!r}. Choose from {', '.join(NAMES)}.")
    source = _SETS[name]
    if size is not None and source.size is None:
        raise InputError(f"{name} is a table, so it takes no image size.")
    if size is not None and (len(size) != 2 or min(size) < 1):
        raise InputError(f"An image size is a positive (height, width), not {size}.")
    x, labels = source.read()
    y = np.unique(np.ravel(labels), return_inverse=True)[1]
    if source.per_class:
        rng = np.random.default_rng(draw)
        classes = [np.flatnonzero(y == label) for label in np.unique(y)]
        chosen = np.concatenate([rng.choice(rows, source.per_class, replace=False) for rows in classes])
        x, y = x[chosen], y[chosen]
    if source.size is None:
        return Dataset(x.astype(np.float64), y)
    height, width = size or source.size
    if x.shape[1:] != (height, width):
        from rbsmf_jax.io.images import resize

        x = np.stack([resize(image, (height, width)) for image in x])
    return Dataset(x.reshape(len(x), -1).astype(np.float64), y, (height, width))


def _embedded(name: str) -> Raw:
    with np.load(Path(__file__).parent / "embedded" / f"{name}.npz") as file:
        return file["x"], file["y"]


def _matlab(name: str) -> dict[str, np.ndarray]:
    from scipy.io import loadmat

    return loadmat(fetch(name))


def _upright(rows: np.ndarray, height: int, width: int) -> np.ndarray:
    """Images from MATLAB's column-major rows."""
    return rows.reshape(-1, width, height).transpose(0, 2, 1)


def _cai(name: str, data: str, labels: str) -> Raw:
    file = _matlab(name)
    return _upright(file[data], 32, 32), file[labels]


def _usps() -> Raw:
    file = _matlab("USPS.mat")
    digits = np.hstack([file["trainlabels"], file["testlabels"]]) % 10  # label 10 is the digit 0
    return _upright(np.hstack([file["Train_DAT"], file["Test_DAT"]]).T, 16, 16), digits


def _umist() -> Raw:
    file = _matlab("umist.mat")
    return _upright(file["X"].T, 28, 23), file["Y"].argmax(axis=1)


def _jaffe() -> Raw:
    from PIL import Image

    folder = data_dir() / "jaffe"
    paths = sorted(folder.rglob("[!.]*.[tT][iI][fF]*"))
    if not paths:
        raise MissingData(
            "JAFFE may not be redistributed. Request it at https://doi.org/10.5281/zenodo.3451524 "
            f"and put its TIFF files in {folder} (RBSMF_DATA_DIR sets the folder above it)."
        )
    images = []
    for path in paths:
        with Image.open(path) as image:
            images.append(np.asarray(image.convert("F")))
    if len({image.shape for image in images}) > 1:
        raise InputError(f"The TIFF files in {folder} differ in size, so they are not all JAFFE's.")
    return np.stack(images), np.array([path.name[:2] for path in paths])  # KA.AN1.39.tiff shows person KA


def _seeds() -> Raw:
    table = np.loadtxt(fetch("seeds_dataset.txt"))
    return table[:, :-1], table[:, -1]


@dataclasses.dataclass(frozen=True)
class _Source:
    read: Callable[[], Raw]
    size: Size | None = None
    per_class: int | None = None


_SETS = {
    "orl": _Source(lambda: _embedded("orl"), (14, 12)),
    "orl32": _Source(lambda: _cai("ORL.mat", "X", "Y"), (32, 32)),
    "yale": _Source(lambda: _cai("Yale_32x32.mat", "fea", "gnd"), (16, 16)),
    "usps": _Source(_usps, (16, 16), per_class=30),
    "umist": _Source(_umist, (28, 23)),
    "jaffe": _Source(_jaffe, (16, 16)),
    "seeds": _Source(_seeds),
    "ecoli": _Source(lambda: _embedded("ecoli")),
    "vote": _Source(lambda: _embedded("vote")),
    "coil20": _Source(lambda: _cai("COIL20.mat", "X", "Y"), (32, 32)),
}
NAMES = tuple(_SETS)
