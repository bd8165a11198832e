"""A method: a model with its settings, its graph, its start and the grid on which it is tuned."""

import dataclasses
import functools
import math
import typing
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import jax

from rbsmf_jax import graphs, losses
from rbsmf_jax.driver import Model, Traits, traits
from rbsmf_jax.graphs.layouts import DENSE_LIMIT
from rbsmf_jax.graphs.neighbours import Weighting
from rbsmf_jax.study import start_alone
from rbsmf_jax.study.config import check_name, like
from rbsmf_jax.study.data import Draw
from rbsmf_jax.study.usercode import find_model, model_name
from rbsmf_jax.support.errors import InputError
from rbsmf_jax.sweep import with_numbers

WEIGHTS = (0.001, 0.01, 0.1, 1.0, 10.0, 100.0)
"""The paper's grid for every regularisation weight (section 6.2.4)."""
NEIGHBOURS = 5
"""The paper's graph for RBSMF, and the default of every method."""
WEIGHTING = "heat"
"""The weights of every graph, which the paper leaves open."""
START = "spectral"
"""k-means on the graph's NCut embedding."""
PAPER_START = "kmeans"
"""k-means on X."""

_CHOICES: dict[str, dict[str, Any]] = {
    "loss": {"hx": losses.Hx(), "l21": losses.L21(), "l2": losses.L2()},
    "projection": {"nearest": graphs.Nearest(), "plain": graphs.Plain()},
}


@dataclasses.dataclass(frozen=True, eq=False)
class Method:
    """One row of a comparison, or the subject of a sweep."""

    model: str | Path | Model
    """A name, a `.py` file, a dotted module or the module itself."""
    changes: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    """Fields of the model's `Params` or of its loss. A loss or a projection may be given by name."""
    grid: Mapping[str, tuple[float, ...]] = dataclasses.field(default_factory=dict)
    """The values to try for numbers in `Params` or in its loss."""
    neighbours: tuple[int, ...] = ()
    """The k-nn graphs to try, for the model or for its start."""
    weighting: str = WEIGHTING
    start: str = START
    layout: str = "dense"
    name: str = ""
    """What tables call it, if not by its model's name."""
    only_from: str = ""
    """The one start from which a comparison runs it, if not from all."""
    paper_stop: bool = False
    """Whether a model with the field `relative` stops on the largest entry, as the paper does."""

    @property
    def title(self) -> str:
        """What tables call it."""
        return self.name or model_name(self.model)

    @property
    def family(self) -> str:
        """Its title without what follows a comma, which names a variant."""
        return self.title.partition(",")[0]

    def described(self) -> str:
        """Its title and the loss that it runs with, for a figure."""
        loss = getattr(self.params, "loss", None)
        return self.title if loss is None else f"{self.title} with the {type(loss).__name__} loss"

    @functools.cached_property
    def module(self) -> Model:
        """The model's code."""
        return find_model(self.model)

    @property
    def traits(self) -> Traits:
        """What the model says about itself."""
        return traits(self.module)

    @property
    def starts_on_graph(self) -> bool:
        """Whether the fits start from the graph's embedding."""
        return self.start == START and self.traits.takes_start

    @property
    def regroups(self) -> bool:
        """Whether the model may exchange its start for one that it finds on the graph, as RBSMF does."""
        return getattr(self.params, "regroup", False)

    @functools.cached_property
    def params(self) -> Any:
        """The model's `Params` with the changes. A start that came from the graph is not regrouped on it."""
        params = self.module.Params()
        if hasattr(params, "regroup") and self.starts_on_graph:
            params = dataclasses.replace(params, regroup=False)
        if hasattr(params, "relative") and self.paper_stop:
            params = dataclasses.replace(params, relative=False)
        for name in sorted(self.changes, key=lambda name: name != "loss"):  # a loss comes before its numbers
            defaults = _fields(params)
            check_name(f"parameter of {self.title} named", name, defaults)
            params = with_numbers(params, {name: _checked(name, self.changes[name], defaults[name])})
        return params

    def has(self, name: str) -> bool:
        """Whether this names a field of its `Params` or of its loss."""
        return name in _fields(self.params)

    def tuned_on(self, weights: Sequence[float], grid: Mapping[str, Any]) -> Self:
        """With `weights` for each of α and β that it leaves free, and then with `grid`.

        So an axis that merely spells out `weights` is dropped where the model has no use for it.
        """
        fixed_graph = getattr(self.params, "projection", True) is None  # β acts only on a learned graph
        usual = ("alpha",) if fixed_graph else ("alpha", "beta")
        axes = {name: tuple(weights) for name in usual if self.has(name) and name not in self.changes}
        for name, given in grid.items():
            values = like(WEIGHTS, given, f"config.grid.{name}")
            if name not in ("alpha", "beta") or values != tuple(weights):
                axes[name] = values
        return dataclasses.replace(self, grid=axes)

    def default_cell(self) -> dict[str, float]:
        """The model's own value for each axis of the grid."""
        return {name: _fields(self.params)[name] for name in self.grid}

    def default_neighbours(self) -> int | None:
        """The graph that a user with no labels would take."""
        return NEIGHBOURS if NEIGHBOURS in self.neighbours else next(iter(self.neighbours), None)

    def _check_grid(self) -> None:
        for name, values in self.grid.items():
            check_name(f"parameter of {self.title} named", name, _fields(self.params))
            if name in self.changes or name in _CHOICES or not _is_traced(self.params, name):
                raise InputError(f"{name} is fixed for a whole sweep: set it in config.params alone.")
            for value in values:
                _checked(name, value, 1.0)

    def check(self, data: Draw) -> None:
        """Refuses settings that cannot run on this data."""
        n = len(data.x)
        self._check_grid()
        check_name("weighting", self.weighting, typing.get_args(Weighting))
        check_name("start", self.start, (START, PAPER_START))
        check_name("layout", self.layout, ("dense", "edges"))
        if not 1 <= data.k <= n:
            raise InputError(f"{n:,} samples cannot form {data.k:,} clusters.")
        if self.traits.non_negative and data.x.min() < 0:
            raise InputError(f"{self.title} needs non-negative data: leave config.scale on, or use rbsmf.")
        if isinstance(getattr(self.params, "projection", None), graphs.Plain) and self.layout != "dense":
            raise InputError("The plain projection fills every pair, so it needs the dense layout.")
        if not all(0 < count < n for count in self.neighbours):
            raise InputError(f"neighbours must be from 1 to {n - 1}, not {self.neighbours}.")
        if n > DENSE_LIMIT and (self.starts_on_graph or (self.traits.uses_graph and self.layout == "dense")):
            remedy = "--config.layout=edges --config.start=kmeans"
            raise InputError(f"{n:,} samples are too many for an n×n graph. Give {remedy}.")

    def settings(self) -> dict[str, Any]:
        """What a run folder records: every parameter, with the model's own defaults filled in."""
        graph = {"neighbours": self.neighbours, "weighting": self.weighting, "layout": self.layout}
        start = START if self.starts_on_graph else PAPER_START
        return {
            "params": vars(self.params),
            "grid": self.grid,
            "axes": list(self.grid),
            **graph,
            "start": start,
        }


def _fields(params: Any) -> dict[str, Any]:
    loss = getattr(params, "loss", None)
    of_loss = dataclasses.fields(loss) if dataclasses.is_dataclass(loss) else ()
    return {field.name: getattr(loss, field.name) for field in of_loss} | vars(params)


def _is_traced(params: Any, name: str) -> bool:
    trees: list[Any] = [jax.tree.structure(with_numbers(params, {name: value})) for value in (0.25, 0.5)]
    return trees[0] == trees[1]


def by_name(name: str, value: Any) -> Any:
    """The object that a word stands for as the value of this parameter; any other value as it is."""
    if not isinstance(value, str):
        return value
    return None if value.lower() == "none" else _CHOICES.get(name, {}).get(value, value)


def _checked(name: str, value: Any, default: Any) -> Any:
    value = by_name(name, value)
    if value is None and (default is None or name == "projection"):
        return None
    if name in _CHOICES:
        if not isinstance(value, losses.Loss) and not callable(value):
            check_name(name, str(value), _CHOICES[name])
        return value
    value = like(1.0 if default is None else default, value, name)
    if isinstance(value, int | float) and not 0 <= value < math.inf:
        raise InputError(f"{name} must be finite and not negative, not {value}.")
    return value


NMFS = {
    name: Method("nmf", {"loss": loss}, start=PAPER_START, name=name)
    for name, loss in (("NMF", "l2"), ("L21-NMF", "l21"), ("Hx-NMF", "hx"))
}
"""The reweighted NMF under each of the paper's losses."""
START_ALONE = Method(start_alone, name="start alone")
NAMED = {
    method.name: method
    for method in (
        Method("kmeans", name="k-means"),
        Method("spectral", {"normalised": False}, name="RCut"),
        Method("spectral", {"normalised": True}, name="NCut"),
        *NMFS.values(),
        Method("gnmf", name="GNMF"),
        Method("rmnmf", name="RMNMF"),
        Method("nmfan", name="NMFAN"),
        Method("rbsmf", name="RBSMF"),
        Method("sdnmf", name="SDNMF"),
        Method("dmr_nmf", name="DMR-NMF"),
        START_ALONE,
    )
}
"""Methods by the names that the papers give them."""
