"""The one study loop: trials become chunks of lanes, each one compiled call whose scores are kept on disk."""

import contextlib
import dataclasses
import functools
import hashlib
import math
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike
from ml_collections import ConfigDict
from tqdm import tqdm

from rbsmf_jax import Problem, Status, graphs, metrics, models
from rbsmf_jax.datasets import Dataset
from rbsmf_jax.models import spectral
from rbsmf_jax.numerics.linalg import unit_rows
from rbsmf_jax.study import processes
from rbsmf_jax.study.folder import Folder
from rbsmf_jax.study.protocol import Data, Method
from rbsmf_jax.support.errors import InputError
from rbsmf_jax.sweep import sweep

Row = dict[str, Any]

SCORES = ("acc", "nmi", "purity")
MAX_LANES = 1_000_000
GPU_BATCH = 36

RUNNING = {"seeds": 10, "chunk": 360, "batch": 0}
"""Fields of every config: repeats per cell, the most lanes in one call, and lanes side by side on one device
(0 chooses: one on a CPU, dozens on a GPU)."""


@dataclasses.dataclass(frozen=True)
class Trial:
    """A method's grid on some data."""

    data: Data
    method: Method
    tags: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    """The first columns of each lane's row."""
    with_default: bool = False
    """Whether to add the default cell to a grid that lacks it."""


@dataclasses.dataclass(frozen=True)
class _Chunk:
    """Lanes that share one Problem."""

    trial: Trial
    neighbours: int | None
    lanes: Sequence[tuple[dict[str, float], int]]
    """A cell and a seed each."""
    size: int
    """The lanes are padded to this many, so that every chunk of a trial reuses one compilation."""

    @property
    def draw(self) -> int:
        return self.lanes[0][1] if self.trial.data.is_random else 0

    def digest(self) -> str:
        data, method = self.trial.data.load(self.draw), self.trial.method
        setting = (method.model, self.neighbours, method.settings(), self.lanes)
        return hashlib.sha256(repr(setting).encode() + data.x.tobytes() + data.y.tobytes()).hexdigest()[:20]


def _chunks(trial: Trial, config: ConfigDict) -> Iterator[_Chunk]:
    cells, default = (
        trial.method.cells(),
        {name: getattr(trial.method.params, name) for name in trial.method.grid},
    )
    if trial.with_default and default not in cells:
        cells.append(default)
    seeds = range(config.seeds)
    for repeats in [[seed] for seed in seeds] if trial.data.is_random else [list(seeds)]:
        lanes = [(cell, seed) for cell in cells for seed in repeats]
        size = math.ceil(len(lanes) / math.ceil(len(lanes) / config.chunk))
        for neighbours in trial.method.neighbours or (None,):
            for first in range(0, len(lanes), size):
                yield _Chunk(trial, neighbours, lanes[first : first + size], size)


def problem(data: Data, method: Method, seed: int, neighbours: int | None) -> Problem:
    """What the lanes with this seed and graph solve. It holds no true label."""
    return _built(data, seed if data.is_random else 0, *_recipe(method, neighbours))


def _recipe(method: Method, neighbours: int | None) -> tuple[tuple[int, str, str] | None, bool]:
    return (neighbours, method.weighting, method.layout) if neighbours else None, method.starts_on_graph


def _build(data: Data, draw: int, knn: tuple[int, str, str] | None, embed: bool) -> Problem:
    drawn = data.load(draw)
    graph = graphs.knn(drawn.x, *knn) if knn else None
    start = _spectral_start(graph, drawn.k) if embed else None
    return Problem(jax.device_put(drawn.x), drawn.k, graph, start, image_shape=drawn.image_shape)


_built = functools.lru_cache(maxsize=64)(_build)


@jax.jit(static_argnums=1)
def _spectral_start(graph: graphs.Graph, k: int) -> jax.Array:
    """The NCut embedding with rows of unit length (Ng, Jordan and Weiss 2001)."""
    return unit_rows(spectral.embedding(graph, k))


def start(data: Data, method: Method, seed: int, neighbours: int | None) -> np.ndarray:
    """The k-means partition from which the lanes with this seed and graph start."""
    knn, embed = _recipe(method, neighbours)
    return _start(data, seed, knn if embed else None, embed)


@functools.lru_cache(maxsize=1024)
def _start(data: Data, seed: int, knn: tuple[int, str, str] | None, embed: bool) -> np.ndarray:
    task = _built(data, seed if data.is_random else 0, knn, embed)
    return np.asarray(_start_labels(seed, dataclasses.replace(task, graph=None)))


@jax.jit
def _start_labels(seed: int, task: Problem) -> jax.Array:
    return task.start_labels(jax.random.key(seed))


@jax.jit(static_argnums=2)
def _score(truth: jax.Array, labels: jax.Array, k: int) -> jax.Array:
    return jnp.array([score(truth, labels, k) for score in (metrics.accuracy, metrics.nmi, metrics.purity)])


def score(data: Dataset, labels: ArrayLike) -> np.ndarray:
    """`SCORES`: the only use of the true labels."""
    return np.asarray(_score(data.y, np.asarray(labels), data.k), float).round(6)


_keys = jax.jit(jax.vmap(jax.random.key))


def _lanes(chunk: _Chunk) -> tuple[np.ndarray, Any]:
    """Each lane's seed and parameters."""
    method, padding = chunk.trial.method, [chunk.lanes[-1]] * (chunk.size - len(chunk.lanes))
    cells, seeds = zip(*chunk.lanes, *padding, strict=True)
    varied = {name: np.array([cell[name] for cell in cells], np.float32) for name in method.grid}
    return np.array(seeds), dataclasses.replace(method.params, **varied)


def _compile(chunk: _Chunk, batch: int) -> None:
    """Compiles `_fit`'s call from shapes alone."""
    trial, (seeds, params) = chunk.trial, _lanes(chunk)
    recipe = _recipe(trial.method, chunk.neighbours)
    keys, task = jax.eval_shape(lambda: (_keys(seeds), _build(trial.data, chunk.draw, *recipe)))
    starts = np.zeros((len(seeds), len(task.x)), np.int32) if trial.method.takes_start else None
    sweep.lower(models.get(trial.method.model), keys, task, params, starts=starts, batch=batch).compile()


def _fit(chunk: _Chunk, batch: int) -> dict[str, np.ndarray]:
    trial, (seeds, params) = chunk.trial, _lanes(chunk)
    data, task = trial.data.load(chunk.draw), problem(trial.data, trial.method, chunk.draw, chunk.neighbours)
    keys, starts = _keys(seeds), None
    if trial.method.takes_start:
        starts = np.array(
            [start(trial.data, trial.method, seed, chunk.neighbours) for seed in seeds.tolist()]
        )
    result = sweep(models.get(trial.method.model), keys, task, params, starts=starts, batch=batch)
    result = jax.tree.map(lambda leaf: np.asarray(leaf)[: len(chunk.lanes)], result)
    scores = np.array([score(data, labels) for labels in result.labels])
    scores[result.status == Status.NOT_FINITE] = np.nan
    ending = {"objective": result.objective, "steps": result.steps, "status": result.status}
    return dict(zip(SCORES, scores.T, strict=True)) | ending


def _rows(chunk: _Chunk, columns: Mapping[str, np.ndarray]) -> Iterator[Row]:
    graph = {} if chunk.neighbours is None else {"neighbours": chunk.neighbours}
    for lane, (cell, seed) in enumerate(chunk.lanes):
        results = {name: column[lane].item() for name, column in columns.items()}
        status = Status(results["status"])
        fixed = cell.get("tol", chunk.trial.method.params.tol) == 0  # as GNMF's authors run it
        results["status"] = "fixed_steps" if fixed and status == Status.OUT_OF_STEPS else status.name.lower()
        yield {**chunk.trial.tags, **graph, **cell, "seed": seed, **results}


def check(trials: Sequence[Trial], config: ConfigDict) -> None:
    """Refuses what cannot run, before a run folder is made or anything is compiled."""
    if min(config.seeds, config.chunk) < 1 or config.batch < 0:
        raise InputError("config.seeds and config.chunk must be at least 1, and config.batch at least 0.")
    methods = [trial.method for trial in trials]
    cells = sum(math.prod(map(len, m.grid.values())) * max(len(m.neighbours), 1) for m in methods)
    if cells * config.seeds > MAX_LANES:
        raise InputError(f"That is {cells * config.seeds:,} lanes, and a study takes at most {MAX_LANES:,}.")
    for trial in trials:
        trial.method.check(trial.data.load())


@contextlib.contextmanager
def _compiling_ahead(chunks: Sequence[_Chunk], batch: int) -> Iterator[None]:
    """Compiling takes one core and most of a small trial's time, so it goes on beside the other work."""
    pool = ThreadPoolExecutor(2)
    if jax.process_count() == 1:  # several processes must compile in the same order
        for chunk in chunks:
            pool.submit(_compile, chunk, batch)
    try:
        yield
    finally:
        pool.shutdown(cancel_futures=True)


def run(trials: Sequence[Trial], config: ConfigDict, folder: Folder) -> list[list[Row]]:
    """On process 0, each trial's lanes as rows. Chunks that the folder holds are not run again."""
    chunks = [(i, c, c.digest()) for i, trial in enumerate(trials) for c in _chunks(trial, config)]
    stored = {digest: folder.read_arrays(f"chunks/{digest}.npz") for _, _, digest in chunks}
    total, backend = sum(len(chunk.lanes) for _, chunk, _ in chunks), jax.default_backend()
    calls = "one compiled call" if len(chunks) == 1 else f"{len(chunks):,} calls"
    processes.say(f"{total:,} lanes in {calls}; {backend} devices: {jax.device_count()}")
    if resumed := sum(len(chunk.lanes) for _, chunk, digest in chunks if stored[digest]):
        processes.say(f"{resumed:,} of them are already in the run folder")

    batch = config.batch or (1 if backend == "cpu" else GPU_BATCH)
    pending = {index: chunk for index, chunk, digest in chunks if not stored[digest]}
    rows: list[list[Row]] = [[] for _ in trials]
    bar = tqdm(total=total, unit="lane", disable=len(chunks) == 1 or not processes.leads())
    with bar, _compiling_ahead(list(pending.values()), batch):
        for index, chunk, digest in chunks:
            bar.set_description(" ".join(map(str, chunk.trial.tags.values())), refresh=False)
            columns = stored[digest]
            if not processes.agree(digest, finished=columns is not None):
                columns = _fit(chunk, batch)
                folder.write_arrays(f"chunks/{digest}.npz", columns)
            rows[index] += _rows(chunk, columns) if columns else []
            bar.update(len(chunk.lanes))
    return rows
