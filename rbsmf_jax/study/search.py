"""The sweep: one model's grid on one data set, under the RBSMF paper's protocol."""

import collections
import dataclasses
import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np
from ml_collections import ConfigDict

from rbsmf_jax import solve
from rbsmf_jax.study import lanes, processes, published, tuning
from rbsmf_jax.study.data import READING, Data, find_data
from rbsmf_jax.study.folder import Folder
from rbsmf_jax.study.methods import NEIGHBOURS, PAPER_START, START, WEIGHTING, WEIGHTS, Method
from rbsmf_jax.study.printout import sweep_report
from rbsmf_jax.study.scores import SCORES
from rbsmf_jax.study.trials import Row, Trial
from rbsmf_jax.support.errors import InputError
from rbsmf_jax.sweep import with_numbers


def preset(data: Any = "orl") -> ConfigDict:
    """The paper's grid and repeats. WORKSPACE.md describes the fields."""
    source = {"data": data, **READING, "k": 0, "size": None}
    method = {"model": "rbsmf", "params": {}, "grid": {}}
    graph = {"neighbours": (NEIGHBOURS,), "weighting": WEIGHTING, "start": START, "layout": "dense"}
    return ConfigDict({**source, **method, **graph, **lanes.RUNNING}, type_safe=False)


def _data(config: ConfigDict, choose_k: Callable[[Any], int] | None) -> Data:
    data = find_data(config.data, config.labels, config.to_dict())
    if config.k:
        return data.with_k(config.k)
    if data.load().k:
        return data
    k = choose_k(data.load().unprepared) if choose_k else 0
    if k < 2:
        raise InputError("The number of clusters is not known. Give --config.k, or --config.labels.")
    processes.say(f"The estimator chooses {k} clusters; --config.k sets another number.")
    return data.with_k(k)


def _method(config: ConfigDict) -> Method:
    graph = (config.neighbours, config.weighting, config.start, config.layout)
    return Method(config.model, config.params.to_dict(), {}, *graph).tuned_on(WEIGHTS, config.grid.to_dict())


def _title(trial: Trial) -> str:
    return f"{trial.method.described()} on {trial.data.name}"


def _summary(
    trial: Trial, rows: Sequence[Row], cells: Sequence[Row], starts: Sequence[Row]
) -> dict[str, Any]:
    tuned, start_alone = tuning.best(cells), None
    if tuned and trial.method.traits.takes_start:
        own = tuning.where(starts, {"neighbours": tuned["neighbours"]})
        start_alone = {name: float(np.mean([start[name] for start in own])) for name in SCORES}
    default = {"neighbours": trial.method.default_neighbours(), **trial.method.default_cell()}
    gains = [cell for cell in cells if not math.isnan(cell.get("gain_over_start", math.nan))]
    return {
        "tuned": tuned,
        "start_alone": start_alone,
        "judged": tuning.best(cells, "judge"),
        "default": next(iter(tuning.where(cells, default)), None),
        "worst_gain": min(gains, key=lambda cell: cell["gain_over_start"], default=None),
        "off_edges": tuning.off_edges(rows),
        "lanes": len(rows),
        "failed_lanes": sum(cell["failed_lanes"] for cell in cells),
        "statuses": collections.Counter(row["status"] for row in rows),
    }


def _without_nan(value: Any) -> Any:
    """JSON has no NaN and no infinity."""
    if isinstance(value, dict):
        return {name: _without_nan(entry) for name, entry in value.items()}
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _factors(trial: Trial, row: Row) -> dict[str, np.ndarray]:
    """Solves a lane again, since a sweep keeps no states."""
    method = trial.method
    lane = next(
        lane for lane in trial.lanes if lane.seed == row["seed"] and tuning.where([row], lane.setting())
    )
    start = jax.device_put(trial.start_labels(lane)) if method.traits.takes_start else None
    problem = dataclasses.replace(trial.problem(lane), start=start)
    result = solve(method.module, jax.random.key(lane.seed), problem, with_numbers(method.params, lane.cell))
    arrays = {"labels": result.labels}
    for symbol, field in ("U", "centroids"), ("V", "indicator"):
        if hasattr(result.state, field):
            arrays[symbol] = getattr(result.state, field)
    if hasattr(method.module, "learned_graph") and getattr(method.params, "projection", True) is not None:
        arrays["S"] = jax.jit(lambda state: method.module.learned_graph(state).todense())(result.state)
    return jax.device_get(arrays)


def _save_best(trial: Trial, rows: Sequence[Row], cells: Sequence[Row], folder: Folder) -> Row | None:
    """Draws the figures. Saves and returns the best cell's best lane, by ACC or else by the judge."""
    from rbsmf_jax.study import figures

    by = "judge" if trial.data.load().y is None else "acc"
    axes = list(trial.lanes[0].setting())
    folder.write_figure("heatmap", figures.heat_map(cells, axes, by, _title(trial)))
    top = tuning.best(cells, by)
    if top is None:
        return None
    varied = [axis for axis in axes if len({cell[axis] for cell in cells}) > 1]
    if varied and by == "acc":
        folder.write_figure("sensitivity", figures.sensitivity(cells, top, varied, _title(trial)))
    candidates = tuning.where(rows, {axis: top[axis] for axis in axes})
    lane = max(candidates, key=lambda row: row.get(by, -math.inf))
    folder.write_arrays("best.npz", _factors(trial, lane))
    return lane


def _announce(trial: Trial) -> None:
    method, (n, m) = trial.method, trial.data.load().x.shape
    axes = {**method.grid, "neighbours": method.neighbours, "seeds": range(trial.seeds)}
    shape = " × ".join(f"{len(values)} {name}" for name, values in axes.items() if len(values) > 1)
    start = f"{method.start} start" if method.traits.takes_start else "its own start"
    if method.regroups:
        start += ", regrouped along the graph"
    processes.say(f"{_title(trial)} ({n}×{m}, {start}): {shape or 'one fit'}")


def _from_paper_start(trial: Trial) -> Trial:
    """The same lanes with the same parameters, from k-means on X and not regrouped."""
    method = trial.method
    changes = {name: value for name, value in vars(method.params).items() if name not in method.grid}
    if method.regroups:
        changes["regroup"] = False
    from_kmeans = dataclasses.replace(method, start=PAPER_START, changes=changes)
    return dataclasses.replace(trial, method=from_kmeans, tags={"start": PAPER_START})


def run(
    config: ConfigDict,
    workdir: Path | None,
    judge: lanes.Judge | None = None,
    choose_k: Callable[[Any], int] | None = None,
) -> dict[str, Any] | None:
    """Runs the sweep, prints its scores and fills the run folder. Process 0 returns the summary.

    A score from a spectral or a regrouped start is never set beside a published one alone: the grid is then
    also run from the paper's start.

    Args:
      config: as `preset` makes it.
      workdir: the run folder. By default it is one in runs/ that no other config has.
      judge: picks a cell with no labels.
      choose_k: the number of clusters in raw data, for when neither `config.k` nor labels give it.
    """
    method, data = _method(config), _data(config, choose_k)
    method = dataclasses.replace(method, paper_stop=data.own is None)
    trial = Trial(data, method, config.seeds, with_default=True)
    paper = published.of_model(data, method)
    controls = [_from_paper_start(trial)] if paper and (method.starts_on_graph or method.regroups) else []
    name = f"{Path(data.name).stem}-{method.title}"
    folder = lanes.open_folder([trial, *controls], config, method.settings(), workdir, name)
    _announce(trial)
    if controls:
        processes.say("The paper has a figure for this, so the grid also runs from the paper's start.")
    has_choice = len(trial.lanes) > trial.seeds or data.load().y is None
    results = lanes.run([trial, *controls], config, folder, {trial: judge} if has_choice else {})
    if not results:
        return None

    rows, starts = results[trial], trial.start_scores()
    if starts:
        rows = [row | {"start_acc": start["acc"]} for row, start in zip(rows, starts, strict=True)]
    cells = tuning.average(trial, rows)
    folder.write_csv("lanes.csv", rows)
    folder.write_csv("cells.csv", cells)
    summary = _summary(trial, rows, cells, starts) | {"published": paper or None}
    for control in controls:
        folder.write_csv("paper_start.csv", results[control])
        summary["paper_start"] = tuning.best(tuning.average(control, results[control]))
        summary["objective_gap"] = tuning.objective_gap(rows, results[control])
    if lane := _save_best(trial, rows, cells, folder):
        summary["best_lane"] = lane
    summary = _without_nan(summary)
    folder.write_json("summary.json", summary)
    folder.finish(sweep_report(summary))
    if all(cell["failed_lanes"] for cell in cells):
        raise InputError("Every cell has a failed lane. Raise config.params.max_steps, or change the grid.")
    return summary
