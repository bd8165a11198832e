"""Fits the judges' table, rbsmf_jax/recipe/judge.json, to labelled sets and planted cases.

    python -m benchmarks.fit_judge FOLDER

Each candidate runs with no labels. The labels then say how good it was, and a linear model learns to tell
that from the criteria. `benchmarks.quality` fits the same table without each fold in turn.
"""

import argparse
import dataclasses
import json
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
from scipy import optimize, special

from benchmarks import labelled, planted, runner
from benchmarks.designs import DESIGNS
from benchmarks.labelled import Labelled
from rbsmf_jax.recipe import contest, count, criteria, judge
from rbsmf_jax.recipe.candidates import Candidate
from rbsmf_jax.recipe.constants import RECIPE
from rbsmf_jax.recipe.encode import Encoder
from rbsmf_jax.recipe.fit import judged_sample
from rbsmf_jax.recipe.geometry import Geometry
from rbsmf_jax.recipe.judge import Judge
from rbsmf_jax.recipe.partial_labels import PartialLabels
from rbsmf_jax.recipe.task import Task

PLANTED_SEEDS = 5
"""The tests use later seeds."""
SUBSETS = 2
"""Each set shares its weight with this many subsets of its classes, which train the judges too."""
PLANTED_WEIGHTS = {"candidates": 0.15, "count": 0.3}
"""A planted case beside a real set, for each judge."""
HOPELESS = 0.3
"""Rivals further below the best than this are equally bad, or a few failures would set every weight."""
RIDGE = 5.0
COMMON_RIDGE, KIND_RIDGE = 1.0, 2.0
"""The judge of k is fitted to all kinds of data together, and then to each near that."""
COUNT_TEMPERATURE = 0.03
SOURCES = (
    "rbsmf_jax/recipe/*.py",
    "rbsmf_jax/models/mixture.py",
    "benchmarks/planted.py",
    "benchmarks/designs.py",
)

Record = dict[str, Any]
"""One set's rivals: their `names`, what was `measured`, their `rewards`, and the set's `weight`."""


def task_of(data: Labelled) -> Task:
    """What the recipe gets: the raw values and k."""
    encoder = Encoder.fit(data.x)
    x, missing = encoder(data.x)
    return Task(x, encoder.levels, missing, PartialLabels.read(None, x.shape[0]), data.k)


def taking_part(data: Labelled, geometry: Geometry) -> tuple[Labelled, np.ndarray]:
    """The set without the rows that were set aside, and each sample's position in the geometry."""
    repeated = np.repeat(np.arange(len(geometry.rows)), geometry.counts)
    return dataclasses.replace(data, y=data.y[geometry.rows[repeated]]), repeated


def _try(data: Labelled) -> dict[str, Any]:
    """A record for each of the two judges."""
    task = task_of(data)
    rows = task.rows()
    design = DESIGNS[rows.kind]
    weights = (
        PLANTED_WEIGHTS if data.family == "planted" else dict.fromkeys(PLANTED_WEIGHTS, 1 / (1 + SUBSETS))
    )

    geometry = judged_sample(task, rows, data.k)
    judged, repeated = taking_part(data, geometry)
    candidates = [Candidate.named(name) for name in design.candidates]
    found = contest.attempt(candidates, geometry, [np.full(len(geometry.rows), -1)])[0]
    rewards = [(judged.hits(labels[repeated]).mean() + judged.ari(labels[repeated])) / 2 for labels in found]
    measured = [criteria.measure(geometry, design.criteria, labels) for labels in found]
    measured = judge.with_agreement(measured, found, geometry.counts)

    attempts = count.attempts(judged_sample(task, rows, RECIPE.scouting_k), design.scouts)
    return {
        "kind": rows.kind,
        "candidates": {
            "names": design.candidates,
            "measured": measured,
            "rewards": rewards,
            "weight": weights["candidates"],
        },
        "count": {
            "names": [attempt.scout for attempt in attempts],
            "measured": [attempt.measured for attempt in attempts],
            "rewards": [judged.ari(attempt.labels[repeated]) for attempt in attempts],
            "weight": weights["count"],
        },
    }


def _spreads(records: Sequence[Record], criteria: Iterable[str]) -> dict[str, float]:
    """How much each criterion differs among the rivals of a typical set."""
    medians = {
        name: np.median([np.std([rival[name] for rival in record["measured"]]) for record in records])
        for name in criteria
    }
    return {name: float(f"{max(median, 1e-3):.3g}") for name, median in medians.items()}


def _blank(spreads: dict[str, float], names: Sequence[str], curved: Iterable[str] = ()) -> Judge:
    return Judge(dict.fromkeys(spreads, 0.0), spreads, dict.fromkeys(names, 0.0), dict.fromkeys(curved, 0.0))


def _inputs(blank: Judge, record: Record) -> np.ndarray:
    """A row for each rival: its features, and a 1 under its name. The columns are centred."""
    named = np.array(record["names"])[:, None] == list(blank.priors)
    table = np.hstack([blank.features(record["measured"]), named])
    return table - table.mean(axis=0)


def _filled(blank: Judge, solution: np.ndarray) -> Judge:
    numbers = iter(solution.round(5).tolist())
    weights = {name: next(numbers) for name in blank.weights}
    curvatures = {name: next(numbers) for name in blank.curvatures}
    priors = {name: next(numbers) for name in blank.priors}
    return Judge(weights, blank.spreads, priors, curvatures)


def fit_candidates(records: Sequence[Record], criteria: Sequence[str], names: Sequence[str]) -> Judge:
    """Ridge regression of how much better each rival was than the mean of its set."""
    blank = _blank(_spreads(records, criteria), names)
    gram = RIDGE * np.eye(len(criteria) + len(names))
    moments = np.zeros(len(gram))
    for record in records:
        table = _inputs(blank, record)
        gram += record["weight"] / len(table) * table.T @ table
        rewards = np.maximum(record["rewards"], max(record["rewards"]) - HOPELESS)
        moments += record["weight"] / len(table) * table.T @ rewards
    return _filled(blank, np.linalg.solve(gram, moments))


def fit_count(records: Sequence[Record], blank: Judge, prior: np.ndarray, ridge: float) -> np.ndarray:
    """Weights near `prior` under which the softmax of the scores falls on the attempts of highest ARI."""
    tables = [_inputs(blank, record) for record in records]
    targets = [special.softmax(np.array(record["rewards"]) / COUNT_TEMPERATURE) for record in records]
    says = [record["weight"] * max(record["rewards"]) for record in records]

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        value, slope = ridge * np.sum((weights - prior) ** 2) / 2, ridge * (weights - prior)
        for table, target, say in zip(tables, targets, says, strict=True):
            log_odds = special.log_softmax(table @ weights)
            value -= say * target @ log_odds
            slope -= say * (target - np.exp(log_odds)) @ table
        return value, slope

    return optimize.minimize(loss, prior, jac=True, method="L-BFGS-B").x


def trials(sets: Sequence[Labelled], cache: Path) -> dict[str, Any]:
    """What every candidate and scout did on the sets, their subsets and the planted cases."""
    cases = [planted.make(kind, seed) for kind in planted.KINDS for seed in range(PLANTED_SEEDS)]
    subsets = [data.subset(seed) for data in sets for seed in range(1, SUBSETS + 1)]
    return runner.each(_try, [*sets, *subsets, *cases], cache / f"trials-{runner.digest(SOURCES)}")


def fit(tried: Mapping[str, Any], without: int | None = None) -> dict[str, dict[str, Judge]]:
    """The judges, from all trials but those of one fold."""
    kept = [trial for name, trial in tried.items() if labelled.fold(name) != without]
    counts = [trial["count"] for trial in kept]
    spreads = _spreads(counts, counts[0]["measured"][0])
    common = fit_count(counts, _blank(spreads, (), spreads), np.zeros(2 * len(spreads)), COMMON_RIDGE)
    table = {}
    for kind, design in DESIGNS.items():
        own = [trial for trial in kept if trial["kind"] == kind]
        blank = _blank(spreads, design.scouts, curved=spreads)
        prior = np.append(common, np.zeros(len(design.scouts)))
        table[kind] = {
            "candidates": fit_candidates([t["candidates"] for t in own], design.criteria, design.candidates),
            "count": _filled(blank, fit_count([t["count"] for t in own], blank, prior, KIND_RIDGE)),
        }
    return table


def without_each_fold(sets: Sequence[Labelled], cache: Path) -> dict[int, Any]:
    """For each fold, the judges that never saw it."""
    tried = trials(sets, cache)
    return {fold: fit(tried, without=fold) for fold in range(labelled.FOLDS)}


def held_out(judges: Mapping[int, Any], data: Labelled) -> AbstractContextManager[Any]:
    """A context in which the estimator uses the judges that never saw this set."""
    return mock.patch.object(judge, "load", lambda: judges[labelled.fold(data.name)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--cache", type=Path, default=Path("runs/quality"))
    options = parser.parse_args()
    table = fit(trials(labelled.load(options.folder), options.cache))
    judge.TABLE.write_text(json.dumps(table, default=vars, indent=1) + "\n")
    print(f"Wrote {judge.TABLE}")


if __name__ == "__main__":
    main()
