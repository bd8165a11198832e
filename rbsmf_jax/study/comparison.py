"""Methods against data sets, each method at its best cell: the shape of both papers' tables."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np
from ml_collections import ConfigDict

from rbsmf_jax.datasets import MissingData
from rbsmf_jax.study import cells, lanes, processes, published
from rbsmf_jax.study.config import check_name
from rbsmf_jax.study.folder import Folder
from rbsmf_jax.study.lanes import Row, Trial
from rbsmf_jax.study.protocol import Data, Method
from rbsmf_jax.study.tables import Entry, Table
from rbsmf_jax.support.errors import InputError

TITLES = {"acc": "ACC", "nmi": "NMI", "purity": "Purity"}
FROM_KMEANS = " from k-means"
"""Ends the name of a method that keeps the paper's start. It is set beside the same published figure."""

Pick = Callable[[Sequence[Row]], Row]


def tuned(averages: Sequence[Row]) -> Row:
    """The best cell. If all have failed lanes, none is best, and the first with the fewest stands in."""
    return cells.best(averages) or min(averages, key=lambda cell: cell["failed_lanes"])


@dataclasses.dataclass(frozen=True)
class Comparison:
    """The cells of every method on every set."""

    folder: Folder
    sets: Sequence[Data]
    methods: Mapping[str, Method]
    averages: Mapping[tuple[Data, str], Sequence[Row]]
    repeats: int
    notes: Sequence[str]
    """Why a set was left out."""

    def table(self, name: str, title: str, score: str, paper: str = "", pick: Pick = tuned) -> Table:
        """One score, beside the figures of the table `paper` of `published`."""
        entries = [[self._entry(data, m, score, paper, pick) for m in self.methods] for data in self.sets]
        labels = [{key: str(value) for key, value in data.tags().items()} for data in self.sets]
        if len(self.sets) > 1 and all(len(label) == 1 for label in labels):
            entries.append([_mean(column) for column in zip(*entries, strict=True)])
            labels.append({"data": "mean"})
        marks = {m: pick is tuned and len(self.averages[self.sets[0], m]) > 1 for m in self.methods}
        header = [f"{method} (tuned)" if mark else method for method, mark in marks.items()]
        rows = [
            label | dict(zip(header, _stress(row), strict=True))
            for label, row in zip(labels, entries, strict=True)
        ]
        caption = f"{title}: {TITLES[score]}, mean ± standard deviation of {self.repeats} repeats"
        caption += ", with the published figure in brackets." if paper else "."
        if any(marks.values()):
            caption += " Tuned on labels where marked: the method's cell of highest mean ACC."
        if any(entry.failed for row in entries for entry in row):
            caption += " † includes fits that failed."
        return Table(name, caption, rows)

    def _entry(self, data: Data, method: str, score: str, paper: str, pick: Pick) -> Entry:
        cell = pick(self.averages[data, method])
        theirs = published.scores(
            paper, data.name, method.removesuffix(FROM_KMEANS), data.classes or data.block or ""
        )
        return Entry(cell[score], cell[f"{score}_std"], theirs.get(score), cell["failed_lanes"])


def _mean(column: Sequence[Entry]) -> Entry:
    theirs = [entry.published for entry in column if entry.published is not None]
    return Entry(
        float(np.mean([entry.value for entry in column])),
        published=float(np.mean(theirs)) if len(theirs) == len(column) else None,
        failed=sum(entry.failed for entry in column),
    )


def _stress(row: Sequence[Entry]) -> list[Entry]:
    top = max((entry.value for entry in row if not entry.failed), default=None)
    return [dataclasses.replace(entry, bold=entry.value == top and not entry.failed) for entry in row]


def _at_hand(sets: Sequence[Data]) -> tuple[list[Data], list[str]]:
    missing: dict[str, MissingData] = {}
    for data in sets:
        try:
            if data.name not in missing:
                data.load()
        except MissingData as error:
            missing[data.name] = error
            processes.say(f"{data.name} is left out: {error}")
    if not (present := [data for data in sets if data.name not in missing]):
        raise InputError("None of the data sets is at hand.")
    return present, [f"{name} is left out: its data was not at hand." for name in missing]


def run(
    sets: Sequence[Data], methods: Mapping[str, Method], config: ConfigDict, workdir: Path | None
) -> Comparison | None:
    """Runs those of the methods that `config.methods` names. Process 0 returns the result."""
    for name in config.methods:
        check_name("method", name, methods)
    methods, (sets, notes) = {name: methods[name] for name in config.methods}, _at_hand(sets)
    pairs = [(data, name) for data in sets for name in methods]
    trials = [Trial(data, methods[name], data.tags() | {"method": name}) for data, name in pairs]
    lanes.check(trials, config)
    folder = Folder(workdir, config.to_dict() | {"resolved": {n: m.settings() for n, m in methods.items()}})
    rows = lanes.run(trials, config, folder)
    if not processes.leads():
        return None
    folder.write_csv("lanes.csv", [row for own in rows for row in own])
    averages = [cells.average(own, trial.method) for trial, own in zip(trials, rows, strict=True)]
    folder.write_csv(
        "cells.csv", [{**t.tags, **c} for t, own in zip(trials, averages, strict=True) for c in own]
    )
    return Comparison(folder, sets, methods, dict(zip(pairs, averages, strict=True)), config.seeds, notes)
