"""Tables 5–7 and Fig. 5 of the RBSMF paper: ten methods on eight sets, on the paper's grids.

python -m experiments.compare
python -m experiments.compare --workdir=runs/ecoli --config.datasets=ecoli --config.methods=k-means,RBSMF

Two further columns show what our start does: RBSMF from the paper's start, and ours with no step after it.
"""

import math
from pathlib import Path

from matplotlib.figure import Figure
from ml_collections import ConfigDict

from rbsmf_jax.cli.experiment import script
from rbsmf_jax.study import cells, comparison, lanes
from rbsmf_jax.study.comparison import Comparison
from rbsmf_jax.study.protocol import NEIGHBOURS, NMFS, NO_STEPS, START, WEIGHTING, WEIGHTS, Data, Method
from rbsmf_jax.study.tables import publish

FURTHER = ("RBSMF" + comparison.FROM_KMEANS, "start alone")
PRESET = ConfigDict(
    {
        "datasets": ("orl", "yale", "usps", "umist", "jaffe", "seeds", "ecoli", "vote"),
        "methods": ("k-means", "RCut", "NCut", *NMFS, "GNMF", "RMNMF", "NMFAN", "RBSMF", *FURTHER),
        "weights": WEIGHTS,
        "neighbours": (3, 5, 7, 9, 11, 13),
        "weighting": WEIGHTING,
        "start": START,
        **lanes.RUNNING,
    }
)


def methods(config: ConfigDict) -> dict[str, Method]:
    """Section 6.2.4. The graphs are dense, so that all neighbour counts share one compilation."""
    alpha, graph = {"alpha": config.weights}, (config.neighbours, config.weighting, config.start)
    both, one_graph = alpha | {"beta": config.weights}, ((NEIGHBOURS,), config.weighting)
    return {
        "k-means": Method("kmeans"),
        "RCut": Method("spectral", {"normalised": False}, {}, *graph),
        "NCut": Method("spectral", {"normalised": True}, {}, *graph),
        **NMFS,
        "GNMF": Method("gnmf", {}, alpha, *graph),
        "RMNMF": Method("rmnmf", {}, alpha, *graph),
        "NMFAN": Method("nmfan", {}, alpha, *one_graph, config.start),
        "RBSMF": Method("rbsmf", {}, both, *one_graph, config.start),
        FURTHER[0]: Method("rbsmf", {}, both, *one_graph, "kmeans"),
        FURTHER[1]: Method("rbsmf", NO_STEPS, {}, *one_graph, config.start),
    }


def _sensitivity(result: Comparison) -> Figure:
    """ACC along each of α and β, with the other at its best value."""
    columns = min(len(result.sets), 4)
    rows = math.ceil(len(result.sets) / columns)
    figure = Figure(figsize=(3.2 * columns, 2.8 * rows), layout="constrained")
    for index, data in enumerate(result.sets):
        plot = figure.add_subplot(rows, columns, index + 1, title=data.name, xscale="log", ylabel="mean ACC")
        averages = result.averages[data, "RBSMF"]
        top = comparison.tuned(averages)
        for axis, other, label, style in (
            ("alpha", "beta", "α, at β", "o-"),
            ("beta", "alpha", "β, at α", "s--"),
        ):
            line = sorted(cells.where(averages, {other: top[other]}), key=lambda cell: cell[axis])
            accuracy = [math.nan if cell["failed_lanes"] else cell["acc"] for cell in line]
            plot.plot([cell[axis] for cell in line], accuracy, style, label=f"{label} = {top[other]:g}")
        plot.legend()
    return figure


def run(config: ConfigDict, workdir: Path | None) -> None:
    if result := comparison.run([Data(name) for name in config.datasets], methods(config), config, workdir):
        if "RBSMF" in result.methods:
            result.folder.write_figure("fig5.png", _sensitivity(result))
        tables = [
            result.table(f"table{n}", f"Table {n}", s, "compare") for n, s in enumerate(lanes.SCORES, 5)
        ]
        publish(result.folder, tables, result.notes)


if __name__ == "__main__":
    script(run, PRESET, __doc__, "runs/compare")
