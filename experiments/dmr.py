"""The table of the DMR-NMF slides: five methods on random subsets of the classes of four sets.

python -m experiments.dmr

The slides give no protocol. Here each repeat draws its own classes, and each weight has a small grid.
"""

import itertools
from pathlib import Path

from matplotlib.figure import Figure
from ml_collections import ConfigDict

from rbsmf_jax.cli.experiment import script
from rbsmf_jax.study import comparison, lanes
from rbsmf_jax.study.comparison import Comparison
from rbsmf_jax.study.config import check_name
from rbsmf_jax.study.protocol import NEIGHBOURS, START, WEIGHTING, Data, Method
from rbsmf_jax.study.tables import publish

SIZES = {"orl32": None, "umist": None, "yale": (32, 32), "coil20": None}
PRESET = ConfigDict(
    {
        "datasets": tuple(SIZES),
        "classes": {
            "orl32": (10, 20, 30, 40),
            "umist": (5, 10, 15, 20),
            "yale": (5, 7, 9, 11, 13, 15),
            "coil20": (4, 8, 12, 16, 20),
        },
        "methods": ("k-means", "NMF", "GNMF", "SDNMF", "DMR-NMF"),
        "grid": {"alpha": (1.0, 100.0), "beta": (1.0, 100.0), "gamma": (1.0, 10.0)},
        "sdnmf_alpha": (0.1, 10.0),
        "weighting": WEIGHTING,
        "start": START,
        **lanes.RUNNING,
    }
)


def methods(config: ConfigDict) -> dict[str, Method]:
    graph = ((NEIGHBOURS,), config.weighting, config.start, "edges")
    return {
        "k-means": Method("kmeans"),
        "NMF": Method("nmf"),
        "GNMF": Method("gnmf", {}, {"alpha": config.grid.alpha}, *graph),
        "SDNMF": Method("sdnmf", {}, {"alpha": config.sdnmf_alpha}, *graph),
        "DMR-NMF": Method("dmr_nmf", {}, config.grid.to_dict(), *graph),
    }


def _draw(result: Comparison) -> Figure:
    groups = {name: list(sets) for name, sets in itertools.groupby(result.sets, lambda data: data.name)}
    figure = Figure(figsize=(3.2 * len(groups), 3), layout="constrained")
    for plot, (name, sets) in zip(
        figure.subplots(1, len(groups), squeeze=False)[0], groups.items(), strict=True
    ):
        counts = [data.classes for data in sets]
        for label in result.methods:
            accuracy = [comparison.tuned(result.averages[data, label])["acc"] for data in sets]
            plot.plot(counts, accuracy, "o-", label=label)
        plot.set(title=name, xlabel="classes", xticks=counts, ylabel="ACC, tuned on labels")
    figure.axes[0].legend(fontsize="small")
    return figure


def run(config: ConfigDict, workdir: Path | None) -> None:
    for name in config.datasets:
        check_name("data set of the slides named", name, SIZES)
    sets = [Data(name, SIZES[name], count) for name in config.datasets for count in config.classes[name]]
    if result := comparison.run(sets, methods(config), config, workdir):
        result.folder.write_figure("classes.png", _draw(result))
        tables = [result.table(score, "The slides' table", score, "dmr") for score in ("acc", "nmi")]
        publish(result.folder, tables, result.notes)


if __name__ == "__main__":
    script(run, PRESET, __doc__, "runs/dmr")
