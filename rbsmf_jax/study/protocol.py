"""What a study varies: the data, and a method with the grid on which it is tuned."""

import dataclasses
import functools
import itertools
import math
import typing
from collections.abc import Mapping
from typing import Any

import numpy as np

from rbsmf_jax import datasets, graphs, losses, models
from rbsmf_jax.graphs.neighbours import Weighting
from rbsmf_jax.study.config import check_name, like
from rbsmf_jax.support.errors import InputError

WEIGHTS = (0.001, 0.01, 0.1, 1.0, 10.0, 100.0)
"""The paper's grid for every regularisation weight (section 6.2.4)."""
NEIGHBOURS = 5
"""The paper's graph for RBSMF, and the default of every method."""
WEIGHTING = "heat"
"""The weights of every graph, which the paper leaves open."""
START = "spectral"
"""Graph-regularised models start from k-means on the NCut embedding. The paper's start is "kmeans", on X."""
NO_STEPS = {"max_steps": 0, "tol": 0.0}
"""The changes under which RBSMF returns its start."""
NOISY_PER_CLASS = 4
"""How many images of each class get a block of noise (section 6.1.2)."""

_CHOICES: dict[str, dict[str | None, Any]] = {
    "loss": {"hx": losses.Hx(), "l21": losses.L21(), "l2": losses.L2()},
    "projection": {"nearest": graphs.Nearest(), "plain": graphs.Plain(), None: None},
}


@dataclasses.dataclass(frozen=True)
class Data:
    """A benchmark set in [0, 1], or a random variant of it."""

    name: str
    size: tuple[int, int] | None = None
    """Another (height, width) for images."""
    classes: int | None = None
    """Keeps this many random classes, each cut to the size of the set's smallest so that draws match."""
    block: int = 0
    """The side of a black square on some images of each class."""

    @property
    def is_random(self) -> bool:
        """Whether each repeat has a draw of its own. USPS is a sample of a larger set."""
        return self.name == "usps" or self.classes is not None or self.block > 0

    def tags(self) -> dict[str, Any]:
        """The columns that name this data in a table."""
        named = {"data": self.name, "classes": self.classes, "block": self.block}
        return {name: value for name, value in named.items() if value}

    def load(self, draw: int = 0) -> datasets.Dataset:
        """One draw."""
        whole = _unit_scaled(self.name, self.size, draw if self.name == "usps" else 0)
        rng = np.random.default_rng(draw)
        data = whole if self.classes is None else _keep_classes(whole, self.classes, rng)
        return _add_blocks(data, self.block, rng) if self.block else data


@functools.lru_cache(maxsize=32)
def _unit_scaled(name: str, size: tuple[int, int] | None, draw: int) -> datasets.Dataset:
    data = datasets.load(name, size=size, draw=draw)
    return dataclasses.replace(data, x=data.unit_scaled().astype(np.float32))


def _keep_classes(data: datasets.Dataset, count: int, rng: np.random.Generator) -> datasets.Dataset:
    if not 2 <= count <= data.k:
        raise InputError(f"A subset takes from 2 to {data.k} classes, not {count}.")
    size, chosen = np.bincount(data.y).min(), np.sort(rng.choice(data.k, count, replace=False))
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


@dataclasses.dataclass(frozen=True)
class Method:
    """A registered model with its settings."""

    model: str
    changes: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    """Fields of the model's `Params`. A loss or a projection may be given by name."""
    grid: Mapping[str, tuple[float, ...]] = dataclasses.field(default_factory=dict)
    """The values to try for numbers in `Params`."""
    neighbours: tuple[int, ...] = ()
    """The k-nn graphs to try. A model that takes no graph needs none."""
    weighting: str = WEIGHTING
    start: str = START
    layout: str = "dense"

    @property
    def takes_start(self) -> bool:
        """Whether the fits start from a partition. k-means and spectral clustering seed themselves."""
        return self.model not in ("kmeans", "spectral")

    @property
    def starts_on_graph(self) -> bool:
        """Whether the fits start from the graph's embedding, which plain NMF knows nothing of."""
        return self.start == "spectral" and self.takes_start and self.model != "nmf"

    @functools.cached_property
    def params(self) -> Any:
        """The model's `Params` with the changes, once those and the grid have been checked."""
        defaults = models.get(self.model).Params()
        fields = {field.name: field for field in dataclasses.fields(defaults)}
        for name in (*self.changes, *self.grid):
            check_name(f"parameter of {self.model} named", name, fields)
        for name, values in self.grid.items():
            if fields[name].metadata.get("static") or name in self.changes:
                raise InputError(f"{name} is fixed for a whole sweep: set it in config.params alone.")
            for value in values:
                _checked(name, value, 1.0)
        changes = {n: _checked(n, value, getattr(defaults, n)) for n, value in self.changes.items()}
        return dataclasses.replace(defaults, **changes)

    def check(self, data: datasets.Dataset) -> None:
        """Refuses settings that cannot run on this data."""
        models.check_data(self.model, data.x)
        if isinstance(getattr(self.params, "projection", None), graphs.Plain) and self.layout != "dense":
            raise InputError("The plain projection fills every pair, so it needs the dense layout.")
        check_name("weighting", self.weighting, typing.get_args(Weighting))
        check_name("start", self.start, ("spectral", "kmeans"))
        check_name("layout", self.layout, ("dense", "edges"))
        if not all(0 < count < len(data.x) for count in self.neighbours):
            raise InputError(f"neighbours must be from 1 to {len(data.x) - 1}, not {self.neighbours}.")

    def settings(self) -> dict[str, Any]:
        """What a run folder records: every parameter, with the model's own defaults filled in."""
        graph = {"neighbours": self.neighbours, "weighting": self.weighting, "layout": self.layout}
        start = "spectral" if self.starts_on_graph else "kmeans"
        return {"params": vars(self.params), "grid": self.grid, **graph, "start": start}

    def cells(self) -> list[dict[str, float]]:
        """Every combination of the grid."""
        return [dict(zip(self.grid, cell, strict=True)) for cell in itertools.product(*self.grid.values())]

    def default_cell(self) -> dict[str, float]:
        """The setting that a user with no labels would run."""
        cell = {name: getattr(self.params, name) for name in self.grid}
        if self.neighbours:
            cell = {"neighbours": NEIGHBOURS if NEIGHBOURS in self.neighbours else self.neighbours[0]} | cell
        return cell


NMFS = {
    name: Method("nmf", {"loss": loss})
    for name, loss in (("NMF", "l2"), ("L21-NMF", "l21"), ("Hx-NMF", "hx"))
}
"""The reweighted NMF under each of the paper's losses."""


def _checked(name: str, value: Any, default: Any) -> Any:
    if name in _CHOICES:
        if isinstance(value, losses.Loss) or callable(value):
            return value
        check_name(name, str(value), [str(choice) for choice in _CHOICES[name]])
        return _CHOICES[name][value]
    if value is None and default is None:
        return None
    value = like(1.0 if default is None else default, value, name)
    if isinstance(value, int | float) and not 0 <= value < math.inf:
        raise InputError(f"{name} must be finite and not negative, not {value}.")
    return value
