"""What a study clusters: a benchmark set or a random variant of one, a user's file, or arrays."""

import dataclasses
import functools
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from rbsmf_jax import datasets
from rbsmf_jax.study import processes
from rbsmf_jax.study.config import like
from rbsmf_jax.support import memory
from rbsmf_jax.support.errors import InputError, unknown
from rbsmf_jax.support.finite import count_missing

NOISY_PER_CLASS = 4
"""How many images of each class get a block of noise (section 6.1.2)."""
_READ = {"drop": (), "keep": (), "transpose": False, "id_column": "", "sheet": "", "layer": "", "text": ""}
READING = {"labels": "", "scale": True, "read": _READ}
"""The fields of a config that say how a user's data is taken. `read` holds arguments of `io.read.read`."""


@dataclasses.dataclass(frozen=True, eq=False)
class Draw:
    """The samples of one repeat."""

    x: np.ndarray
    """What the models get: n×m float32, with no missing cell."""
    k: int
    """The number of clusters to find; 0 until it is known."""
    y: np.ndarray | None = None
    """Each sample's true class from 0, or −1 where it has none. None if no sample has one."""
    image_shape: tuple[int, int] | None = None
    raw: Any = None
    """A user's data as it was read, which is what the estimator would get."""

    @property
    def unprepared(self) -> Any:
        """What the judge gets."""
        return self.x if self.raw is None else self.raw


@dataclasses.dataclass(frozen=True)
class Data:
    """A benchmark set in [0, 1] or a random variant of it, unless `own` is given."""

    name: str
    size: tuple[int, int] | None = None
    """Another (height, width) for images."""
    classes: int | None = None
    """Keeps this many random classes, each cut to the size of the set's smallest so that draws match."""
    block: int = 0
    """The side of a black square on some images of each class."""
    own: Draw | None = None
    """A user's samples."""

    @property
    def is_random(self) -> bool:
        """Whether each repeat has a draw of its own. USPS is a sample of a larger set."""
        return self.own is None and (self.name == "usps" or self.classes is not None or self.block > 0)

    def tags(self) -> dict[str, Any]:
        """The columns that name this data in a table."""
        named = {"data": self.name, "classes": self.classes, "block": self.block}
        return {name: value for name, value in named.items() if value}

    def draw_of(self, seed: int) -> int:
        """The number of the draw that this repeat uses."""
        return seed if self.is_random else 0

    def load(self, seed: int = 0) -> Draw:
        """The samples of this repeat."""
        if self.own:
            return self.own
        whole = _benchmark(self.name, self.size, seed if self.name == "usps" else 0)
        rng = np.random.default_rng(seed)
        data = whole if self.classes is None else _keep_classes(whole, self.classes, rng)
        data = _add_blocks(data, self.block, rng) if self.block else data
        return Draw(data.x, data.k, data.y, data.image_shape)

    def with_k(self, k: int) -> "Data":
        """The same samples, to be split into `k` clusters."""
        if self.is_random:
            raise InputError(f"{self.name} is drawn anew for each repeat, and takes no config.k.")
        return dataclasses.replace(self, own=dataclasses.replace(self.load(), k=k))


@functools.lru_cache(maxsize=32)
def _benchmark(name: str, size: tuple[int, int] | None, draw: int) -> datasets.Dataset:
    data = datasets.load(name, size=size, draw=draw)
    return dataclasses.replace(data, x=data.unit_scaled().astype(np.float32))


def _keep_classes(data: datasets.Dataset, count: int, rng: np.random.Generator) -> datasets.Dataset:
    if not 2 <= count <= data.k:
        raise InputError(f"A subset takes from 2 to {data.k} classes, not {count}.")
    size = np.bincount(data.y).min()
    chosen = np.sort(rng.choice(data.k, count, replace=False))
    rows = np.concatenate([np.sort(rng.permutation(np.flatnonzero(data.y == c))[:size]) for c in chosen])
    return dataclasses.replace(data, x=data.x[rows], y=np.repeat(np.arange(count), size))


def _add_blocks(data: datasets.Dataset, side: int, rng: np.random.Generator) -> datasets.Dataset:
    if data.image_shape is None or not 0 < side <= min(data.image_shape):
        raise InputError(f"A block of side {side} does not fit in images of size {data.image_shape}.")
    images = data.x.reshape(-1, *data.image_shape).copy()
    for label in range(data.k):
        for row in rng.permutation(np.flatnonzero(data.y == label))[:NOISY_PER_CLASS]:
            top, left = rng.integers(np.array(data.image_shape) - side + 1)
            images[row, top : top + side, left : left + side] = 0
    return dataclasses.replace(data, x=images.reshape(data.x.shape))


def _columns(column: Any) -> np.ndarray:
    """A table's column as numbers: dates count days, and text becomes a 0/1 column for each value."""
    import pandas as pd

    from rbsmf_jax.support.parse import as_numbers, parse

    try:
        values = parse(column).values
    except InputError as error:
        raise InputError(f"Column {column.name!r}: {error}.") from error
    return pd.get_dummies(values).to_numpy(float) if values.dtype == object else as_numbers(values)[:, None]


def _numbers(x: Any) -> np.ndarray:
    """A dense float matrix with NaN for missing cells, and without the columns that have nothing else."""
    import pandas as pd

    if np.ndim(x) != 2 or min(np.shape(x)) < 1:
        raise InputError(f"The data must be a matrix with a sample in each row, not of shape {np.shape(x)}.")
    memory.require(24 * math.prod(np.shape(x)), "A study's dense copy of the data", "Use fewer features")
    cells = x.toarray() if hasattr(x, "toarray") else np.asarray(x)
    if cells.dtype.kind not in "biuf":
        table = pd.DataFrame(x).infer_objects()
        cells = np.hstack([_columns(column) for _, column in table.items()])
    numbers = cells.astype(float)
    if count_missing(numbers, "The cell in row {}, column {}".format) == numbers.size:
        raise InputError("Every cell of the data is missing.")
    return numbers[:, ~np.isnan(numbers).all(axis=0)]


def from_arrays(name: str, x: Any, labels: Any = None, image_shape: Any = None, scale: bool = True) -> Data:
    """A user's samples, scaled like the benchmarks unless `scale` is off. A missing label is None or NaN.

    >>> from_arrays("mine", [[0, 5], [2, 7], [4, 9]], ["a", None, "b"]).load().x[:, 0].tolist()
    [0.0, 0.5, 1.0]
    """
    import pandas as pd

    numbers = _numbers(x)
    y = None if labels is None else pd.factorize(np.ravel(np.array(labels, object)))[0]
    if y is not None and len(y) != len(numbers):
        raise InputError(f"{name} has {len(numbers):,} samples, but {len(y):,} labels.")
    if y is not None and y.max() < 1:
        raise InputError(f"The labels of {name} must name at least two classes.")
    if scale:
        numbers = datasets.Dataset(numbers, np.empty(0), image_shape).unit_scaled()
    elif np.isnan(numbers).any():
        raise InputError(f"{name} has missing cells. Fill them, or leave config.scale on.")
    k = 0 if y is None else int(y.max()) + 1
    grey = image_shape is not None and len(image_shape) == 2
    return Data(name, own=Draw(numbers.astype(np.float32), k, y, tuple(image_shape) if grey else None, raw=x))


def _from_file(source: str, labels: Any, fields: Mapping[str, Any]) -> Data:
    from rbsmf_jax.io.read import read

    path = Path(source).expanduser()
    if not path.exists():
        raise InputError(unknown("data set or file", source, datasets.NAMES))
    column = labels if isinstance(labels, str) else None
    given = {name: value for name, value in fields["read"].items() if value}
    samples = read(path, set_aside=[column] if column else [], **given)
    processes.say(f"{source}: {' '.join(samples.notes)}")
    classes = samples.columns[column] if column else labels
    return from_arrays(path.resolve().name, samples.x, classes, samples.image_shape, fields["scale"])


def find_data(source: Any, labels: Any, fields: Mapping[str, Any]) -> Data:
    """The data that a benchmark's name, a file or a matrix gives. A benchmark brings its own labels.

    Args:
      source: one of those, or a `Data`.
      labels: a column of the file, or a class for each sample, or "".
      fields: the config, for `READING` and `size`.
    """
    size = fields.get("size")
    if size is not None:
        if not isinstance(size, tuple | list) or len(size) != 2:
            raise InputError(f"config.size is HEIGHT,WIDTH, not {size!r}.")
        size = tuple(like(1, side, "config.size") for side in size)
    if isinstance(source, str) and source in datasets.NAMES:
        return Data(source, size)
    if size is not None:
        raise InputError("config.size resizes only the benchmark sets.")
    if isinstance(source, Data):
        return source
    if isinstance(labels, str) and not labels:
        labels = None
    if isinstance(source, str | Path):
        return _from_file(str(source), labels, fields)
    if not isinstance(labels, str):
        return from_arrays("arrays", source, labels, scale=fields["scale"])
    if labels not in getattr(source, "columns", ()):
        raise InputError(f"The data has no column {labels!r}. Give config.labels a class for each sample.")
    return from_arrays("arrays", source.drop(columns=labels), source[labels], scale=fields["scale"])
