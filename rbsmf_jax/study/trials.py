"""A trial is a method's grid on some data. This module lists its lanes and fits them, a chunk at a call."""

import collections
import dataclasses
import functools
import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from rbsmf_jax import Problem, Status, graphs, sweep
from rbsmf_jax.models import spectral
from rbsmf_jax.numerics.linalg import unit_rows
from rbsmf_jax.study.data import Data, Draw
from rbsmf_jax.study.methods import NEIGHBOURS, Method
from rbsmf_jax.study.scores import score_partitions

Row = dict[str, Any]

_Knn = tuple[int, str, str]
"""The arguments of `graphs.knn`."""


class Lane(NamedTuple):
    """One fit of a trial."""

    neighbours: int | None
    cell: sweep.Cell
    seed: int

    def setting(self) -> Row:
        """What the lanes of one cell share."""
        return ({} if self.neighbours is None else {"neighbours": self.neighbours}) | dict(self.cell)


@dataclasses.dataclass(frozen=True, eq=False)
class Trial:
    """A method's grid on some data."""

    data: Data
    method: Method
    seeds: int
    tags: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    """The first columns of each lane's row, which set it apart from a study's other trials."""
    with_default: bool = False
    """Whether to add the default cell to a grid that lacks it."""

    @functools.cached_property
    def lanes(self) -> list[Lane]:
        """Every graph, cell and seed; seeds vary fastest."""
        cells = sweep.combinations(self.method.grid)
        default = self.method.default_cell()
        if self.with_default and default not in cells and None not in default.values():
            cells.append(default)
        counts = self.method.neighbours or (None,)
        return [Lane(*lane) for lane in itertools.product(counts, cells, range(self.seeds))]

    def step_work(self) -> int:
        """A rough size of one step: the multiplications in a product of V with X, and with a dense graph."""
        draw = self.data.load()
        dense = self.method.traits.uses_graph and self.method.layout == "dense"
        return draw.k * (draw.x.size + (len(draw.x) ** 2 if dense else 0))

    def _knn(self, lane: Lane) -> _Knn:
        count = lane.neighbours or min(NEIGHBOURS, len(self.data.load().x) - 1)
        return count, self.method.weighting, self.method.layout

    def problem(self, lane: Lane) -> Problem:
        """What this lane solves, short of its start. It holds no true label."""
        knn = self._knn(lane) if self.method.traits.uses_graph else None
        return _problem(self.data, self.data.draw_of(lane.seed), knn)

    def start_labels(self, lane: Lane) -> np.ndarray:
        """The partition that this lane starts from."""
        knn = self._knn(lane) if self.method.starts_on_graph else None
        seeds = range(lane.seed, lane.seed + 1) if self.data.is_random else range(self.seeds)
        return _start_labels(self.data, seeds, knn)[seeds.index(lane.seed)]

    def start_scores(self) -> list[Row]:
        """For each lane, its graph and the scores of its start. Nothing where the data has no labels."""
        if self.data.load().y is None:
            return []
        distinct = {(lane.neighbours, lane.seed): lane for lane in self.lanes}
        found = {}
        for chunk in chunks(self, list(distinct.values()), len(distinct)):
            partitions = np.array([self.start_labels(lane) for lane in chunk.lanes])
            scores = score(self.data.load(chunk.lanes[0].seed), partitions)
            for at, lane in enumerate(chunk.lanes):
                found[lane.neighbours, lane.seed] = {
                    name: values[at].item() for name, values in scores.items()
                }
        return [{"neighbours": lane.neighbours} | found[lane.neighbours, lane.seed] for lane in self.lanes]


@functools.lru_cache(maxsize=16)
def _problem(data: Data, draw: int, knn: _Knn | None) -> Problem:
    drawn = data.load(draw)
    graph = graphs.knn(drawn.x, *knn) if knn else None
    return Problem(jax.device_put(drawn.x), drawn.k, graph, image_shape=drawn.image_shape)


@jax.jit
def restarts(problem: Problem, seeds: jax.Array) -> jax.Array:
    """A partition for each seed: k-means on X or, where there is a graph, on its NCut embedding.

    The embedding's rows have unit length (Ng, Jordan and Weiss 2001).
    """
    if problem.graph is not None:
        problem = dataclasses.replace(problem, start=unit_rows(spectral.embedding(problem.graph, problem.k)))
    return jax.vmap(lambda seed: problem.start_labels(jax.random.key(seed)))(seeds)


@functools.lru_cache(maxsize=256)
def _start_labels(data: Data, seeds: range, knn: _Knn | None) -> np.ndarray:
    return np.asarray(restarts(_problem(data, data.draw_of(seeds[0]), knn), np.array(seeds)))


@dataclasses.dataclass(frozen=True)
class Chunk:
    """Lanes of one trial that share a `Problem`."""

    trial: Trial
    lanes: Sequence[Lane]
    size: int
    """The lanes are padded to this many, so that all chunks of a trial share one compilation."""

    def _padded(self) -> list[Lane]:
        return [*self.lanes, *[self.lanes[-1]] * (self.size - len(self.lanes))]

    def _arguments(self) -> tuple[Any, ...]:
        method = self.trial.method
        keys, params = sweep.stack(method.params, [(lane.cell, lane.seed) for lane in self._padded()])
        return method.module, keys, self.trial.problem(self.lanes[0]), params

    def compile(self, batch: int | None) -> None:
        """Does ahead of time what `fit` would wait for."""
        shape = (self.size, len(self.trial.data.load().x))
        starts = np.zeros(shape, np.int32) if self.trial.method.traits.takes_start else None
        sweep.precompile(*self._arguments(), starts=starts, batch=batch)

    def fit(self, batch: int | None) -> dict[str, np.ndarray]:
        """Columns with an entry per lane: its scores if the data has labels, its ending and its `labels`."""
        starts = None
        if self.trial.method.traits.takes_start:
            starts = np.array([self.trial.start_labels(lane) for lane in self._padded()], np.int32)
        result = jax.device_get(sweep.sweep(*self._arguments(), starts=starts, batch=batch))
        data = self.trial.data.load(self.lanes[0].seed)
        lost = result.status == Status.NOT_FINITE
        columns = {
            name: np.where(lost, np.nan, values) for name, values in score(data, result.labels).items()
        }
        columns |= {"objective": result.objective, "steps": result.steps, "status": result.status}
        if result.off_edges is not None:
            columns["off_edges"] = result.off_edges
        columns["labels"] = result.labels.astype(np.min_scalar_type(data.k))
        return {name: column[: len(self.lanes)] for name, column in columns.items()}


def score(data: Draw, partitions: np.ndarray) -> dict[str, np.ndarray]:
    """The scores over the samples that have a class: the only use of the true labels."""
    if data.y is None:
        return {}
    return score_partitions(data.y[data.y >= 0], partitions[:, data.y >= 0])


def chunks(trial: Trial, lanes: Sequence[Lane], most: int) -> list[Chunk]:
    """These lanes in as few and as even chunks as hold at `most` that many."""
    groups = collections.defaultdict(list)
    for lane in lanes:
        groups[trial.data.draw_of(lane.seed), lane.neighbours].append(lane)
    longest = max(map(len, groups.values()), default=1)
    size = math.ceil(longest / math.ceil(longest / most))
    return [
        Chunk(trial, group[first : first + size], size)
        for group in groups.values()
        for first in range(0, len(group), size)
    ]
