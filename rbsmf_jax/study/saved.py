"""Finished lanes in a run folder's chunks/, each under a name that spells out what it is."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from rbsmf_jax.study import identity
from rbsmf_jax.study.folder import Folder, refusal
from rbsmf_jax.study.trials import Lane, Row, Trial, chunks

Outcomes = dict[str, Row]
"""For each lane's `key`: its entry of each column of `Chunk.fit`."""


def key(trial: Trial, lane: Lane) -> str:
    """The lane's name, as JSON."""
    return json.dumps({**trial.tags, **lane.setting(), "seed": lane.seed}, sort_keys=True)


def outcomes(keys: Sequence[str], columns: Mapping[str, np.ndarray]) -> Outcomes:
    """Columns, lane by lane."""
    return {str(name): {n: column[at] for n, column in columns.items()} for at, name in enumerate(keys)}


def write(folder: Folder, finished: Outcomes) -> None:
    """Saves these lanes as one file."""
    rows = list(finished.values())
    columns = {name: np.array([row[name] for row in rows]) for name in rows[0]}
    folder.write_arrays(
        f"chunks/lanes-{identity.digest(list(finished))}.npz", {"lane": list(finished), **columns}
    )


def read(folder: Folder, trials: Sequence[Trial]) -> Outcomes:
    """Every lane that the folder holds."""
    if folder.earlier and folder.earlier["format"] == 1:
        return _read_format_1(folder, folder.earlier["config"], trials)
    found: Outcomes = {}
    for name in folder.files("chunks/lanes-*.npz"):
        columns = folder.read_arrays(name)
        for lane, outcome in outcomes(columns.pop("lane").tolist(), columns).items():
            found[lane] = found.get(lane, {}) | outcome  # a lane from format 1 may be there twice
    return found


def _read_format_1(folder: Folder, config: Mapping[str, Any], trials: Sequence[Trial]) -> Outcomes:
    """Format 1 saved no labels, and named a chunk by a digest of its data and its settings' `repr`."""
    unclaimed = {name for name in folder.files("chunks/*.npz") if "lanes-" not in name}
    found: Outcomes = {}
    for trial in trials:
        own = config.get("resolved", {}).get(trial.tags["method"]) if "method" in trial.tags else config
        for chunk in chunks(trial, trial.lanes, config["chunk"]) if own else ():
            lanes = [(lane.cell, lane.seed) for lane in chunk.lanes]
            text = f"({trial.method.model!r}, {chunk.lanes[0].neighbours}, {_printed(own)}, {lanes})"
            data = trial.data.load(chunk.lanes[0].seed)
            content = text.encode() + data.x.tobytes() + np.asarray(data.y).tobytes()
            name = f"chunks/{hashlib.sha256(content).hexdigest()[:20]}.npz"
            if name in unclaimed:
                unclaimed.remove(name)
                found |= outcomes([key(trial, lane) for lane in chunk.lanes], folder.read_arrays(name))
    if unclaimed:
        raise refusal(folder.path, "holds lanes of an earlier rbsmf-jax that this run does not have")
    return found


def _printed(settings: Mapping[str, Any]) -> str:
    """A method's settings as format 1 printed them. Its config.json holds objects as their `repr`."""
    params = ", ".join(f"{name!r}: {value}" for name, value in settings["params"].items())
    rest: dict[str, Any] = {"grid": {name: tuple(values) for name, values in settings["grid"].items()}}
    rest |= {"neighbours": tuple(settings["neighbours"])}
    rest |= {name: settings[name] for name in ("weighting", "layout", "start")}
    return "{'params': {" + params + "}, " + repr(rest).removeprefix("{")
