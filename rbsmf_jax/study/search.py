"""The sweep: one model's grid on one benchmark set, under the RBSMF paper's protocol."""

import collections
import dataclasses
import importlib
import itertools
import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import jax
import numpy as np
from ml_collections import ConfigDict

from rbsmf_jax import models, solve
from rbsmf_jax.models import rbsmf
from rbsmf_jax.study import cells, lanes, processes, published
from rbsmf_jax.study.config import check_name, like
from rbsmf_jax.study.folder import Folder
from rbsmf_jax.study.lanes import SCORES, Row, Trial
from rbsmf_jax.study.protocol import NEIGHBOURS, START, WEIGHTING, WEIGHTS, Data, Method
from rbsmf_jax.support.errors import InputError


def preset(data: str = "orl") -> ConfigDict:
    """The paper's grid and repeats. WORKSPACE.md describes the fields."""
    method = {"model": "rbsmf", "params": {}, "grid": {}}
    graph = {"neighbours": (NEIGHBOURS,), "weighting": WEIGHTING, "start": START, "layout": "dense"}
    return ConfigDict({"data": data, "size": None, **method, **graph, **lanes.RUNNING})


def _trial(config: ConfigDict) -> Trial:
    check_name("model", config.model, models.NAMES)
    changes, defaults = config.params.to_dict(), models.get(config.model).Params()
    fixed_graph = changes.get("projection", getattr(defaults, "projection", True)) is None
    weights = ("alpha",) if fixed_graph else ("alpha", "beta")  # RBSMF's β acts only on a learned graph
    grid = {name: WEIGHTS for name in weights if hasattr(defaults, name) and name not in changes}
    grid |= {name: like(WEIGHTS, axis, f"config.grid.{name}") for name, axis in config.grid.to_dict().items()}
    size = config.size
    if size is not None:
        if not isinstance(size, tuple | list):
            raise InputError(f"config.size is HEIGHT,WIDTH, not {size!r}.")
        size = tuple(like(1, side, "config.size") for side in size)
    graph = (config.neighbours, config.weighting, config.start, config.layout)
    method = Method(config.model, changes, grid, *graph)
    return Trial(Data(config.data, size), method, with_default=True)


def _summary(trial: Trial, rows: Sequence[Row], averages: Sequence[Row]) -> dict[str, Any]:
    def for_json(cell: Row | None) -> Row | None:
        return cell and {name: None if value != value else value for name, value in cell.items()}  # NaN

    paper = published.scores("compare", trial.data.name, trial.method.model.upper())
    scored = [cell for cell in averages if not math.isnan(cell["acc"])]
    return {
        "tuned": for_json(cells.best(averages)),
        "default": for_json(cells.where(averages, trial.method.default_cell())[0]),
        "published": None if trial.data.size else paper or None,
        "worst_gain": min(scored, key=lambda cell: cell["gain_over_start"], default=None),
        "lanes": len(rows),
        "failed_lanes": sum(cell["failed_lanes"] for cell in averages),
        "statuses": collections.Counter(row["status"] for row in rows),
    }


def _report(summary: dict[str, Any], axes: Sequence[str]) -> str:
    def setting(cell: Row) -> str:
        return " ".join(f"{axis}={cell[axis]:g}" for axis in axes if cell.get(axis) is not None)

    lines = [f"{'':28}{'ACC':8}{'NMI':8}purity"]
    titles = {"published": "published, tuned on labels", "tuned": "best cell, tuned on labels"}
    for name, title in (titles | {"default": "default, saw no labels"}).items():
        if cell := summary[name]:
            scores = "".join(
                f"{'–':8}" if cell[score] is None else f"{cell[score]:<8.4f}" for score in SCORES
            )
            failed = f" ({cell['failed_lanes']} lanes failed)" if cell.get("failed_lanes") else ""
            lines.append(f"{title:28}{scores}{setting(cell)}{failed}".rstrip())
    if worst := summary["worst_gain"]:
        gain = worst["gain_over_start"]
        lines.append(f"Least gain in ACC of a cell over its k-means starts: {gain:+.4f} {setting(worst)}")
    counts = ", ".join(f"{count} {status.replace('_', ' ')}" for status, count in summary["statuses"].items())
    return "\n".join([*lines, f"{summary['failed_lanes']} of {summary['lanes']} lanes failed: {counts}"])


def _factors(trial: Trial, lane: Row) -> dict[str, np.ndarray]:
    """Solves a lane again, since a sweep keeps no states."""
    method = trial.method
    params = dataclasses.replace(method.params, **{name: lane[name] for name in method.grid})
    place = (trial.data, method, lane["seed"], lane["neighbours"])
    start = jax.device_put(lanes.start(*place)) if method.takes_start else None
    problem = dataclasses.replace(lanes.problem(*place), start=start)
    result = solve(models.get(method.model), jax.random.key(lane["seed"]), problem, params)
    arrays = {"labels": result.labels, "U": result.state.centroids, "V": result.state.indicator}
    if isinstance(params, rbsmf.Params) and params.projection is not None:
        arrays["S"] = _dense_graph(result.state)
    return jax.device_get(arrays)


@jax.jit
def _dense_graph(state: rbsmf.State) -> jax.Array:
    return rbsmf.learned_graph(state).todense()


def _start_accuracies(trial: Trial, seeds: int) -> dict[tuple[int, int], float]:
    """The ACC of the k-means start, for each count of neighbours and each seed."""
    accuracies = {}
    for neighbours, seed in itertools.product(trial.method.neighbours, range(seeds)):
        labels = lanes.start(trial.data, trial.method, seed, neighbours)
        accuracies[neighbours, seed] = lanes.score(trial.data.load(seed), labels)[0].item()
    return accuracies


def _warm_up(trial: Trial) -> None:
    """Loads and compiles what the run folder will need."""
    importlib.import_module("rbsmf_jax.study.figures")
    _factors(trial, {"seed": 0, "neighbours": trial.method.neighbours[0]} | trial.method.cells()[0])


def run(config: ConfigDict, workdir: Path | None) -> dict[str, Any] | None:
    """Runs the sweep, prints its scores and fills the run folder. Process 0 returns the summary."""
    trial = _trial(config)
    lanes.check([trial], config)
    method, data = trial.method, trial.data.load()
    folder = Folder(workdir, config.to_dict() | method.settings())
    axes = {**method.grid, "neighbours": method.neighbours, "seeds": range(config.seeds)}
    shape = " × ".join(f"{len(values)} {name}" for name, values in axes.items() if len(values) > 1)
    title = f"{config.model} on {config.data}"
    start = method.settings()["start"]
    processes.say(f"{title} ({len(data.x)}×{data.x.shape[1]}, {start} start): {shape or 'one fit'}")
    with ThreadPoolExecutor(1) as pool:  # the sweep's compilation leaves a core free
        starts = pool.submit(_start_accuracies, trial, config.seeds)
        if folder.path:
            pool.submit(_warm_up, trial)
        (rows,) = lanes.run([trial], config, folder)
    if not processes.leads():
        return None
    rows = [row | {"start_acc": starts.result()[row["neighbours"], row["seed"]]} for row in rows]
    folder.write_csv("lanes.csv", rows)
    averages, varied = cells.average(rows, method), list(method.default_cell())
    summary = _summary(trial, rows, averages)
    print(_report(summary, varied))
    if folder.path:
        from rbsmf_jax.study.figures import heat_map

        folder.write_csv("cells.csv", averages)
        folder.write_figure("heatmap.png", heat_map(averages, varied, f"Mean ACC of {title}"))
        if tuned := summary["tuned"]:
            lane = max(cells.where(rows, {axis: tuned[axis] for axis in varied}), key=lambda row: row["acc"])
            folder.write_arrays("best.npz", _factors(trial, lane))
            summary["best_lane"] = lane
        folder.write_json("summary.json", summary)
    print(folder.whereabouts())
    if summary["tuned"] is None:
        raise InputError("Every cell has a failed lane. Raise config.params.max_steps, or change the grid.")
    return summary
