"""From lanes to the papers' figures: a cell's mean over its repeats, and the best cell."""

import collections
from collections.abc import Mapping, Sequence

import numpy as np

from rbsmf_jax.study.lanes import SCORES, Row
from rbsmf_jax.study.protocol import Method

FINISHED = ("converged", "fixed_steps")


def _cell(lanes: Sequence[Row]) -> Row:
    """A lane that is not finite has no scores, so its cell has none either."""
    cell: Row = {}
    for score in SCORES:
        values = [lane[score] for lane in lanes]
        cell |= {score: round(float(np.mean(values)), 6), f"{score}_std": round(float(np.std(values)), 6)}
    if "start_acc" in lanes[0]:
        cell["gain_over_start"] = round(
            float(np.mean([lane["acc"] - lane["start_acc"] for lane in lanes])), 6
        )
    return cell | {
        "steps": float(np.mean([lane["steps"] for lane in lanes])),
        "lanes": len(lanes),
        "failed_lanes": sum(lane["status"] not in FINISHED for lane in lanes),
    }


def average(lanes: Sequence[Row], method: Method) -> list[Row]:
    """A row for each setting of the method: means and standard deviations over the repeats."""
    axes, groups = list(method.default_cell()), collections.defaultdict(list)
    for lane in lanes:
        groups[tuple(lane[axis] for axis in axes)].append(lane)
    return [dict(zip(axes, setting, strict=True)) | _cell(group) for setting, group in groups.items()]


def where(rows: Sequence[Row], setting: Mapping[str, object]) -> list[Row]:
    """The rows that have this setting."""
    return [row for row in rows if all(row[name] == value for name, value in setting.items())]


def best(cells: Sequence[Row]) -> Row | None:
    """The cell of highest mean ACC among those with no failed lane. This choice looks at the true labels."""
    return max(
        (cell for cell in cells if not cell["failed_lanes"]), key=lambda cell: cell["acc"], default=None
    )
