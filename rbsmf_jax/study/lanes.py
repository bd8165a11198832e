"""The one study loop: trials become chunks of lanes, each one compiled call whose scores are kept on disk."""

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
from ml_collections import ConfigDict
from tqdm import tqdm

from rbsmf_jax import Problem, Status, graphs, lloyd, metrics, models
from rbsmf_jax.study import processes
from rbsmf_jax.study.folder import Folder
from rbsmf_jax.study.protocol import FIXED_STEPS, Data, Method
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
        setting = (method.model, method.params, self.neighbours, method.weighting, method.layout, self.lanes)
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
    drawn = data.load(seed if data.is_random else 0)
    graph = None if neighbours is None else graphs.knn(drawn.x, neighbours, method.weighting, method.layout)
    return Problem(jax.device_put(drawn.x), drawn.k, graph, image_shape=drawn.image_shape)


@jax.jit(static_argnums=2)
def _score(truth: jax.Array, labels: jax.Array, k: int) -> jax.Array:
    return jnp.array([score(truth, labels, k) for score in (metrics.accuracy, metrics.nmi, metrics.purity)])


@jax.jit(static_argnums=2)
def _kmeans(seed: int, x: jax.Array, k: int) -> jax.Array:
    return lloyd.kmeans(jax.random.key(seed), x, k)


@functools.lru_cache(maxsize=1024)
def _start_accuracy(data: Data, seed: int) -> float:
    drawn = data.load(seed if data.is_random else 0)
    return float(np.asarray(_score(drawn.y, np.asarray(_kmeans(seed, drawn.x, drawn.k)), drawn.k))[0])


_keys = jax.jit(jax.vmap(jax.random.key))


def _fit(chunk: _Chunk, batch: int) -> dict[str, np.ndarray]:
    data, method, count = chunk.trial.data, chunk.trial.method, len(chunk.lanes)
    cells, seeds = zip(*chunk.lanes, *[chunk.lanes[-1]] * (chunk.size - count), strict=True)
    varied = {name: np.array([cell[name] for cell in cells], np.float32) for name in method.grid}
    with ThreadPoolExecutor(1) as pool:  # compiling leaves a core free
        starts = pool.map(functools.partial(_start_accuracy, data), seeds[:count])
        result = sweep(
            models.get(method.model),
            _keys(np.array(seeds)),
            problem(data, method, chunk.draw, chunk.neighbours),
            dataclasses.replace(method.params, **varied),
            batch=batch or (1 if jax.default_backend() == "cpu" else GPU_BATCH),
        )
    result, truth = jax.tree.map(lambda leaf: np.asarray(leaf)[:count], result), data.load(chunk.draw)
    scores = np.array([_score(truth.y, labels, truth.k) for labels in result.labels], float)
    scores[result.status == Status.NOT_FINITE] = np.nan
    ending = {"objective": result.objective, "steps": result.steps, "status": result.status}
    return (
        dict(zip(SCORES, scores.T.round(6), strict=True)) | {"start_acc": np.round(list(starts), 6)} | ending
    )


def _rows(chunk: _Chunk, columns: Mapping[str, np.ndarray]) -> Iterator[Row]:
    graph = {} if chunk.neighbours is None else {"neighbours": chunk.neighbours}
    method = chunk.trial.method
    for lane, (cell, seed) in enumerate(chunk.lanes):
        results = {name: column[lane].item() for name, column in columns.items()}
        status = Status(results["status"])
        fixed = method.model in FIXED_STEPS or cell.get("tol", method.params.tol) == 0
        results["status"] = "fixed_steps" if fixed and status == Status.OUT_OF_STEPS else status.name.lower()
        yield {**chunk.trial.tags, **graph, **cell, "seed": seed, **results}


def check(trials: Sequence[Trial], config: ConfigDict) -> None:
    """Refuses what cannot run, before a run folder is made or anything is compiled."""
    if min(config.seeds, config.chunk) < 1 or config.batch < 0:
        raise ValueError("config.seeds and config.chunk must be at least 1, and config.batch at least 0.")
    methods = [trial.method for trial in trials]
    cells = sum(math.prod(map(len, m.grid.values())) * max(len(m.neighbours), 1) for m in methods)
    if cells * config.seeds > MAX_LANES:
        raise ValueError(f"That is {cells * config.seeds:,} lanes, and a study takes at most {MAX_LANES:,}.")
    for trial in trials:
        trial.method.check(trial.data.load())


def run(trials: Sequence[Trial], config: ConfigDict, folder: Folder) -> list[list[Row]]:
    """For each trial, a row per lane, which also go to lanes.csv. Chunks in the folder are not run again."""
    chunks = [(index, chunk) for index, trial in enumerate(trials) for chunk in _chunks(trial, config)]
    total, devices = sum(len(chunk.lanes) for _, chunk in chunks), jax.device_count()
    calls = "one compiled call" if len(chunks) == 1 else f"{len(chunks):,} calls"
    processes.say(
        f"{total:,} lanes in {calls}, on {devices} {jax.default_backend()} device{'s' * (devices > 1)}"
    )
    rows: list[list[Row]] = [[] for _ in trials]
    resumed = 0
    with tqdm(total=total, unit="lane", disable=len(chunks) == 1 or not processes.leads()) as bar:
        for index, chunk in chunks:
            bar.set_description(" ".join(map(str, chunk.trial.tags.values())), refresh=False)
            digest = chunk.digest()
            columns = folder.read_arrays(f"chunks/{digest}.npz")
            if processes.agree(digest, finished=columns is not None):
                resumed += len(chunk.lanes)
            else:
                columns = _fit(chunk, config.batch)
                folder.write_arrays(f"chunks/{digest}.npz", columns)
            rows[index] += _rows(chunk, columns) if columns else []
            bar.update(len(chunk.lanes))
    if resumed:
        processes.say(f"{resumed:,} of them were already in the run folder")
    folder.write_csv("lanes.csv", [row for trial_rows in rows for row in trial_rows])
    return rows
