"""`rbsmf compare`: any methods on any data, with the same graphs, starts and seeds, as a paper's tables."""

import dataclasses
import functools
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from ml_collections import ConfigDict

from rbsmf_jax import datasets
from rbsmf_jax.study import comparison, lanes, tuning
from rbsmf_jax.study.comparison import Comparison, tuned
from rbsmf_jax.study.config import check_name
from rbsmf_jax.study.data import READING, Data, find_data
from rbsmf_jax.study.methods import (
    NAMED,
    NEIGHBOURS,
    PAPER_START,
    START,
    START_ALONE,
    WEIGHTING,
    WEIGHTS,
    Method,
)
from rbsmf_jax.study.scores import SCORES
from rbsmf_jax.study.significance import rank_table
from rbsmf_jax.study.typeset import Entry, Table, publish
from rbsmf_jax.support.errors import InputError

_START_TITLES = {START: "From the spectral start", PAPER_START: "From k-means on X"}

Rivals = dict[str, list[Method]]
"""For each start, the methods that are compared from it."""


def preset() -> ConfigDict:
    """A few methods on the sets that need no download. WORKSPACE.md describes the fields."""
    sources = {"data": ("orl", "ecoli", "vote"), **READING}
    methods = {"methods": ("kmeans", "nmf", "gnmf", "rbsmf"), "weights": WEIGHTS, "params": {}, "grid": {}}
    graph = {"neighbours": (NEIGHBOURS,), "weighting": WEIGHTING, "start": (START,), "layout": "dense"}
    return ConfigDict({**sources, **methods, **graph, **lanes.RUNNING}, type_safe=False)


def _require_distinct(kind: str, names: Sequence[str]) -> None:
    for name in names:
        if names.count(name) > 1:
            raise InputError(f"Two of the {kind} are called {name}. Leave one out, or rename it.")


def _sets(config: ConfigDict) -> list[Data]:
    """Files share one column of labels, or have one each."""
    own = [
        at
        for at, source in enumerate(config.data)
        if not isinstance(source, Data) and str(source) not in datasets.NAMES
    ]
    labels = config.labels.split(",") if isinstance(config.labels, str) and len(own) > 1 else config.labels
    labels = list(labels) if isinstance(labels, tuple | list) else [labels]
    if len(labels) not in (1, len(own)):
        raise InputError(f"config.labels names one column for all {len(own)} files, or one for each.")
    columns = dict(zip(own, labels * len(own), strict=False))
    sets = [find_data(source, columns.get(at, ""), config.to_dict()) for at, source in enumerate(config.data)]
    names = [data.name for data in sets]
    for at in own:
        if names.count(names[at]) > 1 and isinstance(config.data[at], str | Path):
            sets[at] = dataclasses.replace(sets[at], name=str(config.data[at]))
    _require_distinct("data sets", [data.name for data in sets])
    return sets


def _configured(method: Method, config: ConfigDict) -> Method:
    """With those entries of `config.params` and `config.grid` that it has and leaves open, and the graph."""
    taken = (*method.changes, *method.grid)
    changes = {name: value for name, value in config.params.items() if method.has(name) and name not in taken}
    method = dataclasses.replace(
        method,
        changes=changes | dict(method.changes),
        neighbours=method.neighbours or (config.neighbours if method.traits.uses_graph else ()),
        weighting=config.weighting,
        layout=config.layout,
    )
    grid = {name: axis for name, axis in config.grid.items() if method.has(name) and name not in taken}
    return method.tuned_on(config.weights, grid | dict(method.grid))


def _methods(config: ConfigDict, named: Mapping[str, Method]) -> list[Method]:
    given = [s if isinstance(s, Method) else named.get(str(s), Method(s)) for s in config.methods]
    methods = [_configured(method, config) for method in given]
    for name in (*config.params, *config.grid):
        if not any(method.has(name) for method in methods):
            raise InputError(f"None of the methods has a parameter named {name!r}.")
    _require_distinct("methods", [method.title for method in methods])
    return methods


def _start_alone(config: ConfigDict, methods: Sequence[Method], named: Mapping[str, Method]) -> list[Method]:
    """The spectral start as one more method, if any other is given it."""
    started = [method.title for method in methods if method.traits.takes_start]
    if not started or START_ALONE.title in started:
        return []
    return [_configured(named[START_ALONE.title], config)]


def _rivals(config: ConfigDict, named: Mapping[str, Method]) -> Rivals:
    """Like with like: every method that takes a start gets the same, whether or not it uses a graph."""
    methods = _methods(config, named)
    rivals: Rivals = {}
    for start in config.start:
        check_name("start", start, _START_TITLES)
        alone = [] if start == PAPER_START else _start_alone(config, methods, named)
        rivals[start] = []
        for method in (*alone, *methods):
            if method.only_from not in ("", start):
                continue
            if method.traits.takes_start:
                graphs = method.neighbours or (config.neighbours if start == START else ())
                method = dataclasses.replace(method, start=start, neighbours=graphs)
            rivals[start].append(method)
    if not any(rivals.values()):
        raise InputError("None of the methods runs from this start. Change config.start.")
    return {start: own for start, own in rivals.items() if own}


def _ranks(result: Comparison, name: str, title: str) -> Table:
    """Over the data sets; on a single set, over its repeats, which tests only the luck of the seeds."""
    scores = {}
    for label, method in result.methods.items():
        tops = [tuned(result.averages[data, method]) for data in result.sets]
        if len(tops) > 1:
            scores[label] = [top["acc"] for top in tops]
        else:
            setting = {axis: tops[0][axis] for axis in ("neighbours", *method.grid) if axis in tops[0]}
            scores[label] = [row["acc"] for row in tuning.where(result.rows[result.sets[0], method], setting)]
    unit = "data sets" if len(result.sets) > 1 else "repeats on one data set"
    return rank_table(name, f"{title}, by ACC", scores, unit)


def _objectives(result: Comparison, rivals: Rivals) -> list[Table]:
    """Whether the spectral start is simply the better optimiser of each method's own objective."""
    spectral = {method.title: method for method in rivals[START]}
    rows: list[dict[str, str | Entry]] = []
    for other in rivals[PAPER_START]:
        method = spectral.get(other.title) or spectral.get(other.family)
        if method is None or not method.traits.takes_start or method.title == START_ALONE.title:
            continue
        rows.append({"method": other.title})
        for data in result.sets:
            ours = result.rows[data, method]
            if not other.neighbours:  # it has graphs only for its spectral start
                ours = tuning.where(ours, {"neighbours": method.default_neighbours()})
            theirs = result.rows[data, other]
            gap = tuning.objective_gap(ours, theirs) if len(ours) == len(theirs) else None
            rows[-1][data.name] = f"{gap['median']:+.1%}; {gap['lower']:.0%}" if gap else "–"
    caption = (
        "The final objective from the spectral start against that from k-means on X, over all cells and "
        "seeds: the median difference; and the share of lanes in which it is lower."
    )
    return [Table("objectives", caption, rows)] if rows else []


def _tables(result: Comparison, start: str, suffix: str, judged: bool) -> list[Table]:
    """The tables of one start. Its figure is written on the way."""
    from rbsmf_jax.study.figures import dot_plot

    title = _START_TITLES[start]
    tables = [result.table(f"{score}{suffix}", title, score) for score in SCORES]
    if judged:
        by_judge = functools.partial(tuned, by="judge")
        at_judges = f"{title}, at the cell that the judge picks with no labels"
        tables.append(result.table(f"judged{suffix}", at_judges, "acc", pick=by_judge))
    if len(result.methods) > 1:
        tables.append(_ranks(result, f"ranks{suffix}", title))
    tops = {
        data.name: {
            method.described(): [tuned(result.averages[data, method])] for method in result.methods.values()
        }
        for data in result.sets
    }
    result.folder.write_figure(f"acc{suffix}", dot_plot(tops, f"{title}, tuned on labels"))
    return tables


def run(
    config: ConfigDict,
    workdir: Path | None,
    judge: lanes.Judge | None = None,
    named: Mapping[str, Method] = NAMED,
    further: Callable[[Comparison, Rivals], Sequence[Table]] | None = None,
) -> None:
    """Runs the comparison, and writes its tables and figures. A second start's files end in its name.

    Args:
      config: as `preset` makes it.
      workdir: the run folder. By default it is one in runs/ that no other config has.
      judge: picks each method's cell with no labels, for a table of its own.
      named: methods that `config.methods` may name, beside models.
      further: makes more tables.
    """
    rivals = _rivals(config, named)
    suffixes = {start: f"_from_{start}" if at else "" for at, start in enumerate(rivals)}
    methods: dict[str, Method] = {}
    for start, own in rivals.items():
        ending = suffixes[start].replace("_", " ")
        methods |= {method.title + ending: method for method in own if method not in methods.values()}
    result = comparison.run(_sets(config), methods, config, workdir, judge)
    if result is None:
        return
    tables: list[Table] = []
    for start, own in rivals.items():
        tables += _tables(result.only(own), start, suffixes[start], judge is not None)
    if len(rivals) > 1:
        tables += _objectives(result, rivals)
    publish(result.folder, [*tables, *(further(result, rivals) if further else ())], result.notes)
