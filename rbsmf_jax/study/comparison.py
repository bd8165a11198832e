"""Methods against data sets, each method at one of its cells: the shape of both papers' tables."""

import dataclasses
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Self

import numpy as np
from ml_collections import ConfigDict

from rbsmf_jax.datasets import MissingData
from rbsmf_jax.study import lanes, processes, published, tuning
from rbsmf_jax.study.config import check_name
from rbsmf_jax.study.data import Data
from rbsmf_jax.study.folder import Folder
from rbsmf_jax.study.methods import Method
from rbsmf_jax.study.trials import Row, Trial
from rbsmf_jax.study.typeset import Entry, Table
from rbsmf_jax.support.errors import InputError

TITLES = {"acc": "ACC", "nmi": "NMI", "purity": "Purity"}

Pick = Callable[[Sequence[Row]], Row]


def tuned(cells: Sequence[Row], by: str = "acc") -> Row:
    """The best cell. If all have failed lanes, none is best, and the first with the fewest stands in."""
    return tuning.best(cells, by) or min(cells, key=lambda cell: cell["failed_lanes"])


@dataclasses.dataclass(frozen=True)
class Comparison:
    """Every method's lanes and cells on every set."""

    folder: Folder
    sets: Sequence[Data]
    methods: Mapping[str, Method]
    """Under the names that tables give them."""
    rows: Mapping[tuple[Data, Method], Sequence[Row]]
    averages: Mapping[tuple[Data, Method], Sequence[Row]]
    repeats: int
    notes: Sequence[str]
    """Why a set was left out, and where the edge layout changed the problem."""

    def only(self, methods: Iterable[Method]) -> Self:
        """These methods alone, each under its own title."""
        return dataclasses.replace(self, methods={method.title: method for method in methods})

    def table(self, name: str, title: str, score: str, paper: str = "", pick: Pick = tuned) -> Table:
        """One score with its spread or, given a table of `published`, beside the figures of that."""
        headers, entries = [], []
        for label, method in self.methods.items():
            is_tuned = pick is tuned and len(self.averages[self.sets[0], method]) > 1
            headers.append(f"{label} (tuned)" if is_tuned else label)
            entries.append([self._entry(data, method, score, paper, pick) for data in self.sets])
        labels = [{key: str(value) for key, value in data.tags().items()} for data in self.sets]
        plain_names = all(len(label) == 1 for label in labels)
        if plain_names and len(labels) > 1:
            entries = [[*own, _mean(own)] for own in entries]
            labels.append({"data": "mean"})
        by_set = [_stress(row) for row in zip(*entries, strict=True)]
        rows = [
            label | dict(zip(headers, row, strict=True)) for label, row in zip(labels, by_set, strict=True)
        ]

        caption = f"{title}: {TITLES[score]}, "
        if paper:
            caption += f"mean of {self.repeats} repeats, with the published figure in brackets."
        else:
            caption += f"mean ± standard deviation of {self.repeats} repeats."
        if headers != list(self.methods):
            caption += " Tuned on labels where marked: the method's cell of highest mean ACC."
        if regrouping := [label for label, method in self.methods.items() if method.regroups]:
            caption += f" These regroup the start along the graph: {'; '.join(regrouping)}."
        if any(entry.failed for row in by_set for entry in row):
            caption += " † includes fits that failed."
        table = Table(name, caption, rows)
        return table.transposed("method") if plain_names else table

    def _entry(self, data: Data, method: Method, score: str, paper: str, pick: Pick) -> Entry:
        cell = pick(self.averages[data, method])
        if not paper:
            return Entry(cell[score], cell[f"{score}_std"], failed=cell["failed_lanes"])
        theirs = published.scores(paper, data.name, method.family, data.classes or data.block or "")
        return Entry(cell[score], published=theirs.get(score), failed=cell["failed_lanes"])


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


def chosen(methods: Mapping[str, Method], names: Sequence[str]) -> dict[str, Method]:
    """Those of an experiment's methods that its config names."""
    for name in names:
        check_name("method", name, methods)
    return {name: methods[name] for name in names}


def run(
    sets: Sequence[Data],
    methods: Mapping[str, Method],
    config: ConfigDict,
    workdir: Path | None,
    judge: lanes.Judge | None = None,
) -> Comparison | None:
    """Runs every method on every set that is at hand. Process 0 returns the result."""
    sets, notes = _at_hand(sets)
    for data in sets:
        if data.load().y is None:
            raise InputError(f"{data.name} has no true classes. Name their column with --config.labels.")
    trials = [
        Trial(data, method, config.seeds, data.tags() | {"method": name})
        for data in sets
        for name, method in methods.items()
    ]
    settings = {name: method.settings() | {"model": method.model} for name, method in methods.items()}
    folder = lanes.open_folder(
        trials, config, {"resolved": settings, "titles": list(methods)}, workdir, "compare"
    )
    judges = {trial: judge for trial in trials if len(trial.lanes) > trial.seeds}
    results = lanes.run(trials, config, folder, judges)
    if not results:
        return None
    rows = {(trial.data, trial.method): own for trial, own in results.items()}
    averages = {(t.data, t.method): tuning.average(t, rows[t.data, t.method]) for t in trials}
    every_lane = [row for own in results.values() for row in own]
    if confined := tuning.off_edges(every_lane):
        notes.append(f"The edge layout changed the problem in {confined} lanes: give --config.layout=dense.")
    folder.write_csv("lanes.csv", every_lane)
    folder.write_csv("cells.csv", [{**t.tags, **cell} for t in trials for cell in averages[t.data, t.method]])
    return Comparison(folder, sets, methods, rows, averages, config.seeds, notes)
