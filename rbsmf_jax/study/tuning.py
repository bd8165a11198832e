"""From lanes to the papers' figures: a cell's mean over its repeats, and the choice of a cell."""

import collections
from collections.abc import Mapping, Sequence

import numpy as np

from rbsmf_jax.study.scores import SCORES
from rbsmf_jax.study.trials import Row, Trial

FINISHED = ("converged", "fixed_steps")
OFF_EDGES = 0.1
"""Above this `Result.off_edges`, the dense layout would learn a clearly different graph."""


def _mean(values: Sequence[float] | np.ndarray) -> float:
    return round(float(np.mean(values)), 6)


def summarise(lanes: Sequence[Row]) -> Row:
    """Means and standard deviations. A lane that is not finite has no scores, so its cell has none either."""
    cell: Row = {}
    for score in (score for score in SCORES if score in lanes[0]):
        values = [lane[score] for lane in lanes]
        cell |= {score: _mean(values), f"{score}_std": round(float(np.std(values)), 6)}
    if "start_acc" in lanes[0]:
        cell["gain_over_start"] = _mean([lane["acc"] - lane["start_acc"] for lane in lanes])
    cell["steps"] = _mean([lane["steps"] for lane in lanes])
    cell["lanes"] = len(lanes)
    cell["failed_lanes"] = sum(lane["status"] not in FINISHED for lane in lanes)
    cell["objective"] = float(np.mean([lane["objective"] for lane in lanes]))
    if verdicts := [lane["judge"] for lane in lanes if "judge" in lane]:
        cell["judge"] = _mean(verdicts)
    return cell


def average(trial: Trial, rows: Sequence[Row]) -> list[Row]:
    """A row for each cell of the trial, from the rows of its lanes."""
    groups = collections.defaultdict(list)
    for lane, row in zip(trial.lanes, rows, strict=True):
        groups[tuple(lane.setting().items())].append(row)
    return [dict(setting) | summarise(group) for setting, group in groups.items()]


def where(rows: Sequence[Row], setting: Mapping[str, object]) -> list[Row]:
    """The rows that have this setting."""
    return [row for row in rows if all(row[name] == value for name, value in setting.items())]


def best(cells: Sequence[Row], by: str = "acc") -> Row | None:
    """The highest of the cells with no failed lane. By "acc", this choice looks at the true labels."""
    sound = [cell for cell in cells if by in cell and not cell["failed_lanes"]]
    return max(sound, key=lambda cell: cell[by], default=None)


def off_edges(rows: Sequence[Row]) -> int:
    """The number of lanes in which the edge layout changed the problem."""
    return sum(row.get("off_edges", 0) > OFF_EDGES for row in rows)


def objective_gap(ours: Sequence[Row], theirs: Sequence[Row]) -> Row | None:
    """Two starts on the same lanes: how often the first ends lower, and its median relative difference.

    Only pairs of finished lanes count, and a difference within rounding counts for neither.
    """
    pairs = [
        (a["objective"], b["objective"])
        for a, b in zip(ours, theirs, strict=True)
        if a["status"] in FINISHED and b["status"] in FINISHED and b["objective"]
    ]
    if not pairs:
        return None
    gaps = np.array([(a - b) / abs(b) for a, b in pairs])
    return {"lower": _mean(gaps < -1e-6), "higher": _mean(gaps > 1e-6), "median": float(np.median(gaps))}
