"""What each tuned constant and special rule earns: the change in its score when it is off, or moved far.

    python -m benchmarks.constants FOLDER [--rows 400] [--only lift,skewness]

It uses the shipped judge, at most --rows rows of each labelled set, and a planted case of each kind.
"""

import argparse
import contextlib
import dataclasses
import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import pandas as pd
from sklearn.utils import _safe_indexing

from benchmarks import fit_judge, labelled, planted, quality, runner, table
from benchmarks.labelled import Labelled
from rbsmf_jax.recipe import affinity, columns, constants, partitions, prepared
from rbsmf_jax.recipe.columns import unskewing
from rbsmf_jax.recipe.outliers import are_outliers
from rbsmf_jax.recipe.partitions import diffusion_map

NARROW, WIDE, WORDS = ("low", "table"), ("wide", "diffuse"), ("words",)
ALL = NARROW + WIDE + WORDS


def _from_a_sample(data: Labelled) -> dict[str, Any]:
    with mock.patch.dict(vars(constants.RECIPE), judged_rows=len(data.y) // 2):
        return quality.given(data)


SCORES: dict[str, tuple[Callable[[Labelled], dict[str, Any]], str]] = {
    "ARI": (quality.given, "ARI"),
    "ARI, from a sample": (_from_a_sample, "ARI"),
    "missing cells": (quality.damaged, "missing cells"),
    "confident half": (quality.given, "confident half"),
    "with alternatives": (quality.given, "with alternatives"),
    "predicted alike": (quality.given, "predicted alike"),
    "ARI, choosing k": (quality.chosen, "ARI"),
    "noise rows": (quality.damaged, "noise rows"),
    "outlier AUC": (quality.damaged, "outlier AUC"),
    "known labels": (quality.known, "RBSMF"),
}
CHANGES: dict[str, tuple[float, tuple[str, ...], str]] = {
    "low_columns": (0, ("low",), "ARI"),
    "table_columns": (3, ("table",), "ARI"),
    "word_zeros": (1.0, WORDS, "ARI"),
    "leading_share": (0.0, ("diffuse",), "ARI"),
    "outlier_score": (1e9, ("low",), "noise rows"),
    "usual_quantile": (0.95, ("low",), "noise rows"),
    "column_tail": (0.0, NARROW, "ARI"),
    "loneliness": (1e9, ("low",), "noise rows"),
    "two_valued_range": (1.0, ("table",), "outlier AUC"),
    "spare_axes": (1, ("table",), "ARI"),
    "wide_axes": (1.0, WIDE + WORDS, "ARI"),
    "lift": (1e-3, ("table", "wide"), "ARI"),
    "skewness": (np.inf, NARROW, "ARI"),
    "discrete_values": (1, NARROW, "ARI"),
    "tied_share": (0.99, ("table",), "ARI"),
    "strongest_links": (1, ("table",), "ARI"),
    "most_bins": (3, ("table",), "ARI"),
    "independent_weight": (1e3, NARROW, "ARI"),
    "neighbours": (50, ("low", "wide"), "ARI"),
    "far_neighbours": (12, ("low", "words"), "ARI"),
    "one_sided_weight": (10.0, ALL, "ARI"),
    "least_variance": (1e-9, NARROW, "ARI"),
    "topic_length": (1e3, WORDS, "ARI"),
    "topic_smoothing": (1e-3, WORDS, "ARI"),
    "even_gini": (0.7, NARROW, "ARI"),
    "loose_gini": (0.3, ("low",), "ARI"),
    "least_cut": (1e-9, NARROW, "ARI"),
    "rows_per_axis": (1, WIDE, "ARI"),
    "sample_handicap": (0.0, ("low", "wide"), "ARI, from a sample"),
    "temperature": (1e-6, ("table",), "confident half"),
    "remoteness": (0.0, ("table",), "confident half"),
    "runner_up_gap": (0.0, ("table",), "with alternatives"),
    "shared_margin": (1e9, WORDS, "ARI, choosing k"),
    "scouting_k": (2, WORDS, "ARI, choosing k"),
    "spreading": (0.5, ("low",), "known labels"),
    "sharpness": (0.0, ("table",), "predicted alike"),
}
"""The other value, the kinds of data to try it on, and its score."""
RULES: dict[str, tuple[tuple[Any, str, Callable[..., Any]], tuple[str, ...], str]] = {
    "roots of counts": (
        (prepared, "are_outliers", lambda x, drawn, each, _: are_outliers(x, drawn, each, False)),
        WIDE + WORDS,
        "ARI",
    ),
    "yes/no columns": ((columns, "spreads", lambda x: np.ones(x.shape[1])), ("table",), "ARI"),
    "floor of a logarithm": (
        (columns, "unskewing", lambda x: dataclasses.replace(unskewing(x), floor=None)),
        NARROW,
        "missing cells",
    ),
    "crowds of duplicates": ((affinity, "with_duplicates", lambda graph, counts: graph), NARROW, "ARI"),
    "further eigenvectors": (
        (
            partitions,
            "diffusion_map",
            lambda values, vectors, k: diffusion_map(values[:k], vectors[:, :k], k),
        ),
        ALL,
        "ARI",
    ),
}
"""The same for the rules that have no constant, each with a function that leaves it out."""


def _score(part: Callable[[Labelled], dict[str, Any]], without: str, data: Labelled) -> Any:
    """A worker gets copies of this script's globals, so the record is reached through its module."""
    with contextlib.ExitStack() as changes:
        if without in RULES:
            changes.enter_context(mock.patch.object(*RULES[without][0]))
        if without in CHANGES:
            changes.enter_context(mock.patch.dict(vars(constants.RECIPE), {without: CHANGES[without][0]}))
        return part(data)


def _thinned(data: Labelled, most: int) -> Labelled:
    rows = np.sort(np.random.default_rng(0).permutation(len(data.y))[:most])
    return dataclasses.replace(data, x=_safe_indexing(data.x, rows), y=data.y[rows])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rows", type=int, default=400)
    parser.add_argument("--only", default=",".join([*CHANGES, *RULES]))
    parser.add_argument("--cache", type=Path, default=Path("runs/quality"))
    options = parser.parse_args()
    sets = [_thinned(data, options.rows) for data in labelled.load(options.folder)]
    sets += [planted.make(kind, fit_judge.PLANTED_SEEDS) for kind in planted.KINDS]
    kinds = {data.name: fit_judge.task_of(data).rows().kind for data in sets}
    version = runner.digest((*fit_judge.SOURCES, "rbsmf_jax/recipe/judge.json"), options.rows)

    def row(constant: str) -> dict[str, Any]:
        other, affected, score = CHANGES.get(constant) or RULES[constant]
        part, column = SCORES[score]

        def scores(without: str) -> pd.Series:
            folder = options.cache / f"constants-{version}" / f"{part.__name__} {without}".replace("/", " ")
            own = [data for data in sets if kinds[data.name] in affected]
            return pd.DataFrame(runner.each(functools.partial(_score, part, without), own, folder)).loc[
                column
            ]

        lost = (scores("") - scores(constant)).dropna()
        is_case = lost.index.str.contains(" ")
        return {
            "constant": constant,
            "from, to": f"{getattr(constants.RECIPE, constant):g}, {other:g}" if constant in CHANGES else "",
            "score": score,
            "sets": np.sum(~is_case),
            "earns": f"{lost[~is_case].mean():.3f} ± {lost[~is_case].sem():.3f}",
            "planted cases that need it": ", ".join(
                name.split()[0] for name in lost.index[is_case & (lost > 0.05)]
            ),
        }

    table.show("What each constant earns, with its standard error", map(row, options.only.split(",")))


if __name__ == "__main__":
    main()
