"""What each of the recipe's constants earns: the winner's score with that one switched off or moved.

    python -m benchmarks.constants FOLDER [--rows 500]

It uses the shipped judge with k given, on the sets of at most --rows rows and on a planted case of
each kind.
"""

import argparse
import functools
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import pandas as pd

from benchmarks import fit_judge, labelled, planted, runner, table
from benchmarks.labelled import Labelled
from rbsmf_jax.recipe.constants import RECIPE
from rbsmf_jax.recipe.contest import Contest
from rbsmf_jax.recipe.fit import judged_sample

NARROW, WIDE, WORDS = ("low", "table"), ("wide",), ("words",)
ALL = NARROW + WIDE + WORDS
CHANGES: dict[str, tuple[Any, tuple[str, ...]]] = {
    "low_columns": (0, ("low",)),
    "word_zeros": (1.0, WORDS),
    "spare_axes": (40, ALL),
    "bent_mean": (1e-8, NARROW + WIDE),
    "two_valued_range": (1.0, ("table",)),
    "lift": (1e-3, ALL),
    "levelled_share": (1.0, ("table",)),
    "log_mean": (1e-3, WIDE),
    "skewness": (np.inf, NARROW),
    "discrete_values": (1, NARROW),
    "independent_weight": (1e3, NARROW),
    "near_neighbours": (1e-3, ALL),
    "far_share": (0.0, ("low", *WIDE, *WORDS)),
    "one_sided_weight": (10.0, ALL),
    "diffusion_steps": (0, ALL),
    "least_variance": (1e-6, NARROW + WIDE),
    "topic_length": (1e3, WORDS),
    "topic_smoothing": (1e-3, WORDS),
    "community_sharpness": (1e3, WIDE),
    "even_gini": (0.7, NARROW),
    "uneven_gini": (0.3, ("low",)),
    "least_cut": (1e-9, ALL),
}
"""The other value, and the kinds of data that it can affect."""


def _score(constant: str | None, data: Labelled) -> float | None:
    """The mean of ACC and ARI, or None if the constant has no part in this kind of data."""
    task = fit_judge.task_of(data)
    if constant and task.rows().kind not in CHANGES[constant][1]:
        return None
    with mock.patch.dict(vars(RECIPE), {constant: CHANGES[constant][0]} if constant else {}):
        geometry = judged_sample(task, task.rows(), data.k)
        labels = Contest.run(geometry, np.full(len(geometry.rows), -1)).partitions[0]
    judged, repeated = fit_judge.taking_part(data, geometry)
    return (judged.hits(labels[repeated]).mean() + judged.ari(labels[repeated])) / 2


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rows", type=int, default=500)
    parser.add_argument("--cache", type=Path, default=Path("runs/quality"))
    options = parser.parse_args()
    real = [
        data
        for data in labelled.load(options.folder)
        if len(data.y) <= options.rows or data.family == "words"
    ]
    cases = [planted.make(kind, fit_judge.PLANTED_SEEDS) for kind in planted.KINDS]
    version = runner.digest((*fit_judge.SOURCES, "rbsmf_jax/recipe/judge.json"), CHANGES)

    def scores(constant: str | None) -> pd.Series:
        folder = options.cache / f"constants-{version}" / str(constant)
        return pd.Series(runner.each(functools.partial(_score, constant), real + cases, folder), dtype=float)

    def row(constant: str) -> dict[str, Any]:
        change = (scores(constant) - scores(None)).dropna()
        is_case = change.index.isin([case.name for case in cases])
        return {
            "constant": constant,
            "value": f"{getattr(RECIPE, constant):.3g}",
            "moved to": f"{CHANGES[constant][0]:g}",
            "sets": np.sum(~is_case),
            "change": change[~is_case].mean(),
            "planted cases lost": ", ".join(
                name.split()[0] for name in change.index[is_case & (change < -0.05)]
            ),
        }

    table.show("The change in the mean of ACC and ARI", map(row, CHANGES))


if __name__ == "__main__":
    main()
