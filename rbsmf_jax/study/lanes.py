"""The one study loop: it fits the lanes that the run folder lacks, and saves them chunk by chunk."""

import collections
import contextlib
import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import jax
import numpy as np
from ml_collections import ConfigDict

from rbsmf_jax import Status
from rbsmf_jax.study import identity, processes, saved
from rbsmf_jax.study.folder import Folder, refusal
from rbsmf_jax.study.scores import SCORES
from rbsmf_jax.study.trials import Chunk, Lane, Row, Trial, chunks, restarts
from rbsmf_jax.support import progress
from rbsmf_jax.support.errors import InputError
from rbsmf_jax.sweep import sweep

MAX_LANES = 1_000_000
JUDGED_SEEDS = 3
"""The judge sees this many repeats of each cell."""
RUNNING = {"seeds": 10, "chunk": 360, "batch": 0}
"""Fields of every config: repeats per cell, the most lanes in one call, and lanes side by side on one device
(0 leaves that to `sweep`)."""
CALL_WORK = 2e9
"""The total `Trial.step_work` that a CPU core gets in one call: for RBSMF, about ten seconds."""
FEWEST_PER_CORE = 4
"""With fewer lanes in a call, cores would wait long for the slowest."""

Judge = Callable[[Any, list[np.ndarray]], np.ndarray]
"""Scores partitions of raw data against each other, with no labels. Higher is better."""


def _check(trials: Sequence[Trial], config: ConfigDict) -> None:
    if min(config.seeds, config.chunk) < 1 or config.batch < 0:
        raise InputError("config.seeds and config.chunk must be at least 1, and config.batch at least 0.")
    methods = [trial.method for trial in trials]
    cells = sum(math.prod(map(len, m.grid.values())) * max(len(m.neighbours), 1) for m in methods)
    if cells * config.seeds > MAX_LANES:
        raise InputError(f"That is {cells * config.seeds:,} lanes, and a study takes at most {MAX_LANES:,}.")
    for trial in trials:
        trial.method.check(trial.data.load())


def open_folder(
    trials: Sequence[Trial], config: ConfigDict, resolved: Mapping[str, Any], workdir: Path | None, name: str
) -> Folder:
    """The run folder of these trials, which is made only if they can run.

    `resolved` is written over the config, to fill in the models' defaults.
    """
    _check(trials, config)
    samples = {}
    for data in dict.fromkeys(trial.data for trial in trials):
        draw = data.load()
        title = " ".join(map(str, data.tags().values()))
        samples[title] = identity.digest([draw.x, draw.y, draw.k, draw.image_shape])
    code = [sweep, restarts]
    for method in dict.fromkeys(trial.method for trial in trials):
        code += [method.module, *vars(method.params).values()]
    settings = config.to_dict() | dict(resolved) | {"samples": samples}
    return Folder(workdir, settings, identity.source_digest(code), name)


@contextlib.contextmanager
def _compiling_ahead(work: Sequence[Chunk], batch: int | None) -> Iterator[None]:
    """Compiling takes one core and most of a small trial's time, so it goes on beside the other work."""
    pool = ThreadPoolExecutor(2)
    if jax.process_count() == 1:  # several processes must compile in the same order
        for chunk in {chunk.trial: chunk for chunk in work}.values():
            pool.submit(chunk.compile, batch)
    try:
        yield
    finally:
        pool.shutdown(cancel_futures=True)


def _lanes_per_call(trial: Trial, config: ConfigDict) -> int:
    """Large data gets several calls, since only between calls can a study show progress and save its work."""
    if jax.default_backend() != "cpu":
        return config.chunk
    per_core = max(int(CALL_WORK / trial.step_work()), FEWEST_PER_CORE)
    return min(config.chunk, per_core * jax.device_count())


def _fit(wanted: Mapping[Trial, Sequence[Lane]], config: ConfigDict) -> Iterator[saved.Outcomes]:
    """Fits these lanes, and yields them chunk by chunk."""
    work: list[Chunk] = []
    for trial, lanes in wanted.items():
        work += chunks(trial, lanes, _lanes_per_call(trial, config))
    if not work:
        return
    total, batch = sum(map(len, wanted.values())), config.batch or None
    calls = "one compiled call" if len(work) == 1 else f"{len(work):,} calls"
    devices = f"{jax.default_backend()} devices: {jax.device_count()}"
    processes.say(f"{total:,} {'lane' if total == 1 else 'lanes'} in {calls}; {devices}")
    shown = len(work) > 1 and processes.leads()
    with progress.bar(len(work), shown) as begin, _compiling_ahead(work, batch):
        for number, chunk in enumerate(work, 1):
            begin(" ".join([f"call {number} of {len(work)}", *map(str, chunk.trial.tags.values())]))
            yield saved.outcomes([saved.key(chunk.trial, lane) for lane in chunk.lanes], chunk.fit(batch))


def _same_numbers(old: Row, new: Row) -> bool:
    """Equal but for rounding, which differs between batches and between machines."""
    names = [name for name in (*SCORES, "objective", "steps", "status") if name in old]
    return np.allclose([old[n] for n in names], [new[n] for n in names], 1e-4, 0, equal_nan=True)


def _first_of_each_cell(lanes: Sequence[Lane]) -> list[Lane]:
    return [next(repeats) for _, repeats in itertools.groupby(lanes, Lane.setting)]


def _confirm(
    held: Mapping[Trial, Sequence[Lane]], finished: saved.Outcomes, config: ConfigDict, folder: Folder
) -> None:
    """Takes over lanes that other code fitted, if ours gives the same numbers for a lane of every cell."""
    firsts = {trial: _first_of_each_cell(lanes) for trial, lanes in held.items()}
    processes.say("The code has changed since the run folder was written, so some lanes are fitted again.")
    fresh: saved.Outcomes = {}
    for outcomes in _fit(firsts, config):
        if processes.leads() and not all(_same_numbers(finished[k], new) for k, new in outcomes.items()):
            raise refusal(folder.path, "holds lanes from other code, which gave other numbers")
        fresh |= outcomes
    if folder.earlier and folder.earlier["format"] == 1:
        saved.write(folder, finished)
        for lane, outcome in fresh.items():  # these have the labels that format 1 did not save
            saved.write(folder, {lane: outcome})
    finished |= fresh


def _judged(trial: Trial, finished: saved.Outcomes, judge: Judge) -> dict[str, float]:
    """The judge's score of each lane that it sees. All of a draw's partitions are weighed together."""
    draws: dict[int, dict[str, np.ndarray]] = collections.defaultdict(dict)
    for lane in trial.lanes:
        outcome = finished[name := saved.key(trial, lane)]
        if lane.seed < JUDGED_SEEDS and "labels" in outcome and outcome["status"] != Status.NOT_FINITE:
            draws[trial.data.draw_of(lane.seed)][name] = outcome["labels"].astype(int)
    verdicts: dict[str, float] = {}
    for draw, partitions in draws.items():
        values = judge(trial.data.load(draw).unprepared, list(partitions.values()))
        verdicts |= zip(partitions, np.round(values, 6).tolist(), strict=True)
    return verdicts


def _rows(trial: Trial, finished: saved.Outcomes, judge: Judge | None) -> list[Row]:
    verdicts = _judged(trial, finished, judge) if judge else {}
    rows = []
    for lane in trial.lanes:
        name = saved.key(trial, lane)
        results = {column: value.item() for column, value in finished[name].items() if column != "labels"}
        status = Status(results["status"])
        fixed = lane.cell.get("tol", trial.method.params.tol) == 0  # as GNMF's authors run it
        results["status"] = "fixed_steps" if fixed and status == Status.OUT_OF_STEPS else status.name.lower()
        if name in verdicts:
            results["judge"] = verdicts[name]
        rows.append({**trial.tags, **lane.setting(), "seed": lane.seed, **results})
    return rows


def run(
    trials: Sequence[Trial], config: ConfigDict, folder: Folder, judges: Mapping[Trial, Judge | None]
) -> dict[Trial, list[Row]]:
    """On process 0, each trial's lanes as rows. Lanes that the folder holds are not fitted again."""
    finished = saved.read(folder, trials)
    every = [(trial, lane) for trial in trials for lane in trial.lanes]
    processes.require_same(folder.digest)
    done = processes.from_leader(np.array([saved.key(*pair) in finished for pair in every]))
    held: dict[Trial, list[Lane]] = collections.defaultdict(list)
    pending: dict[Trial, list[Lane]] = collections.defaultdict(list)
    for (trial, lane), is_done in zip(every, done, strict=True):
        (held if is_done else pending)[trial].append(lane)
    if held:
        if processes.from_leader(np.array(folder.earlier is not None)):
            _confirm(held, finished, config, folder)
        processes.say(f"{done.sum():,} of {len(every):,} lanes are already in the run folder")
    if folder.earlier:
        folder.take_over()
    for outcomes in _fit(pending, config):
        saved.write(folder, outcomes)
        finished |= outcomes
    if not processes.leads():
        return {}
    return {trial: _rows(trial, finished, judges.get(trial)) for trial in trials}
