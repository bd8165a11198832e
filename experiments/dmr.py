"""The table of the DMR-NMF slides: five methods on random subsets of the classes of four sets.

python -m experiments.dmr

The slides give no protocol. Here each repeat draws its own classes, each graph method tunes eight
cells, and every factorization has the same start.
"""

import itertools
from dataclasses import replace
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from ml_collections import ConfigDict

from rbsmf_jax.cli.experiment import script
from rbsmf_jax.study import comparison, figures, lanes
from rbsmf_jax.study.comparison import Comparison
from rbsmf_jax.study.config import check_name
from rbsmf_jax.study.data import Data
from rbsmf_jax.study.methods import NAMED, NEIGHBOURS, START, WEIGHTING, Method
from rbsmf_jax.study.typeset import publish

SIZES = {"orl32": None, "umist": None, "yale": (32, 32), "coil20": None}
ALPHAS = (0.01, 0.1, 0.3, 1.0, 3.0, 10.0, 100.0, 1000.0)
PRESET = ConfigDict(
    {
        "datasets": tuple(SIZES),
        "classes": {
            "orl32": (10, 20, 30, 40),
            "umist": (5, 10, 15, 20),
            "yale": (5, 7, 9, 11, 13, 15),
            "coil20": (4, 8, 12, 16, 20),
        },
        "methods": ("start alone", "k-means", "NMF", "GNMF", "SDNMF", "DMR-NMF"),
        "grid": {"alpha": (1.0, 100.0), "beta": (1.0, 100.0), "gamma": (1.0, 10.0)},
        "gnmf_alpha": ALPHAS,
        "sdnmf_alpha": ALPHAS,
        "weighting": WEIGHTING,
        "start": START,
        **lanes.RUNNING,
    }
)


def methods(config: ConfigDict) -> dict[str, Method]:
    grids = {
        "GNMF": {"alpha": config.gnmf_alpha},
        "SDNMF": {"alpha": config.sdnmf_alpha},
        "DMR-NMF": config.grid.to_dict(),
    }
    shared = {
        "neighbours": (NEIGHBOURS,),
        "weighting": config.weighting,
        "start": config.start,
        "layout": "edges",
    }
    named = comparison.chosen(NAMED, config.methods)
    return {name: replace(method, grid=grids.get(name, {}), **shared) for name, method in named.items()}


def _draw(result: Comparison) -> Figure:
    groups = {name: list(sets) for name, sets in itertools.groupby(result.sets, lambda data: data.name)}
    figure, plots = figures.panels(list(groups))
    figure.suptitle("Each method's best cell, tuned on labels")
    for plot, sets in zip(plots, groups.values(), strict=True):
        counts = np.array([data.classes for data in sets])
        shifts = np.linspace(-0.03, 0.03, len(result.methods)) * np.ptp(counts)  # keeps the bars apart
        for shift, (label, method) in zip(shifts, result.methods.items(), strict=True):
            tops = [comparison.tuned(result.averages[data, method]) for data in sets]
            figures.error_bars(plot, counts + shift, tops, label=label, markersize=3, elinewidth=0.6)
        plot.set(xlabel="classes", xticks=counts)
    figure.legend(*plots[0].get_legend_handles_labels(), loc="outside right center", fontsize="small")
    return figure


def run(config: ConfigDict, workdir: Path | None) -> None:
    for name in config.datasets:
        check_name("data set of the slides named", name, SIZES)
    sets = [Data(name, SIZES[name], count) for name in config.datasets for count in config.classes[name]]
    if result := comparison.run(sets, methods(config), config, workdir):
        result.folder.write_figure("classes", _draw(result))
        tables = []
        for score in ("acc", "nmi"):
            tables.append(result.table(score, "Subsets of the classes", score))
            tables.append(result.table(f"{score}_published", "Subsets of the classes", score, "dmr"))
        publish(result.folder, tables, result.notes)


if __name__ == "__main__":
    script(run, PRESET, __doc__, "runs/dmr")
