"""Draws docs/figures/candidates.png: what three candidates make of two data sets, and the judge's choice."""

import warnings
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from sklearn.datasets import make_circles
from sklearn.exceptions import ConvergenceWarning

from rbsmf_jax.recipe.contest import Contest
from rbsmf_jax.recipe.fit import judged_sample
from rbsmf_jax.recipe.partial_labels import PartialLabels
from rbsmf_jax.recipe.task import Task

SHOWN = ("raw near merged", "linear loose", "raw kmeans mixture")


def main() -> None:
    warnings.simplefilter("ignore", ConvergenceWarning)  # as `fit` does
    rng = np.random.default_rng(0)
    rings = make_circles(400, noise=0.06, factor=0.5, random_state=0)[0]
    clouds = np.vstack([rng.normal(0, 1, (300, 2)), rng.normal([3, 0], 0.8, (150, 2))])
    figure = Figure(figsize=(6.6, 4.2), layout="constrained")
    for x, panels in zip((rings, clouds), figure.subplots(2, len(SHOWN)), strict=True):
        task = Task(x, [], 0, PartialLabels.read(None, len(x)), k=2)
        geometry = judged_sample(task, task.rows(), 2)
        contest = Contest.run(geometry, np.full(len(x), -1))
        places = [[candidate.name for candidate in contest.candidates].index(name) for name in SHOWN]
        for name, place, axes in zip(SHOWN, places, panels, strict=True):
            labels, lag = contest.partitions[place], contest.scores[place] - contest.scores[min(places)]
            axes.scatter(*x[geometry.rows].T, c=np.where(labels == labels[0], "C0", "C1"), s=4)
            axes.set(xticks=[], yticks=[])
            axes.set_title(f"{name}: {lag:.2f}", fontsize=10)
            axes.spines[:].set(color="black" if lag == 0 else "0.85", linewidth=2 if lag == 0 else 1)
    figure.savefig(Path(__file__).parents[1] / "docs" / "figures" / "candidates.png", dpi=100)


if __name__ == "__main__":
    main()
