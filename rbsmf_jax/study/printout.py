"""What a sweep prints, from its summary.json of any format; and the report of an earlier version's run."""

import importlib.metadata
import itertools
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from rbsmf_jax.study import folder
from rbsmf_jax.study.methods import by_name
from rbsmf_jax.study.scores import SCORES
from rbsmf_jax.study.trials import Row

_LINES = {
    "published": "published, tuned on labels",
    "paper_start": "from the paper's start, tuned",
    "tuned": "best cell, tuned on labels",
    "start_alone": "its start alone",
    "judged": "judge's cell, saw no labels",
    "default": "default, saw no labels",
}


def _setting(cell: Row) -> str:
    """A cell's axes, which come before its results."""
    axes = itertools.takewhile(lambda name: name not in ("acc", "steps"), cell)
    return " ".join(f"{axis}={cell[axis]:g}" for axis in axes if cell[axis] is not None)


def sweep_report(summary: Mapping[str, Any]) -> str:
    """A line for each cell of note, and then what the starts and the lanes did."""
    cells = {title: summary[name] for name, title in _LINES.items() if summary.get(name)}
    scored = any("acc" in cell for cell in cells.values())
    columns = dict(zip(SCORES, ("ACC", "NMI", "purity"), strict=True)) if scored else {"judge": "judge"}
    lines = [f"{'':31}" + "".join(f"{heading:8}" for heading in columns.values())]
    for title, cell in cells.items():
        scores = "".join(f"{'–':8}" if cell.get(name) is None else f"{cell[name]:<8.4f}" for name in columns)
        failed = f" ({cell['failed_lanes']} lanes failed)" if cell.get("failed_lanes") else ""
        lines.append(f"{title:31}{scores}{_setting(cell)}{failed}")
    if gap := summary.get("objective_gap"):
        lines.append(
            f"Objective: lower than from the paper's start in {gap['lower']:.0%} of lanes, "
            f"higher in {gap['higher']:.0%}; median {gap['median']:+.2%}"
        )
    if worst := summary["worst_gain"]:
        gain = worst["gain_over_start"]
        lines.append(f"Least gain in ACC of a cell over its starts: {gain:+.4f} {_setting(worst)}")
    if confined := summary.get("off_edges"):
        lines.append(f"The edge layout changed the problem in {confined} lanes: give --config.layout=dense.")
    counts = ", ".join(f"{count} {status.replace('_', ' ')}" for status, count in summary["statuses"].items())
    lines.append(f"{summary['failed_lanes']} of {summary['lanes']} lanes failed: {counts}")
    return "".join(f"{line.rstrip()}\n" for line in lines)


def earlier_report(path: Path, config: ConfigDict, preset: ConfigDict) -> str | None:
    """The tables of a run that another version finished here, if there is one.

    Defaults change between versions, so only the fields in which `config` departs from `preset` must match.
    """
    saved = folder.read_manifest(path)
    if saved is None:
        return None
    version = saved["versions"]["rbsmf-jax"]
    if saved["format"] == folder.FORMAT and version == importlib.metadata.version("rbsmf-jax"):
        return None
    if (path / "report.md").exists():
        report = (path / "report.md").read_text("utf-8")
    elif (path / "summary.json").exists():
        report = sweep_report(json.loads((path / "summary.json").read_bytes()))
    else:
        return None
    ours, defaults = folder.recorded(config.to_dict()), folder.recorded(preset.to_dict())
    asked = {name: value for name, value in config.to_dict().items() if ours[name] != defaults[name]}
    asked["params"] = {name: by_name(name, value) for name, value in asked.get("params", {}).items()}
    if reason := folder.changed_fields(saved, asked):
        raise folder.refusal(path, reason)
    return (
        f"{path} holds a run that rbsmf-jax {version} finished, with the settings in its config.json.\n"
        f"These are its results. To run today's code, give another --workdir.\n\n{report}"
    )
