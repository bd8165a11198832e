"""What each part of RBSMF is worth: its loss, its learned graph, and our projection, penalties and start.

python -m experiments.ablation

"as printed" is Algorithm 2 with one penalty and the plain projection. The paper gives no starting μ, so it is
run from a low one and from a high one. Every variant but "k-means start" has the spectral start.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from ml_collections import ConfigDict

from rbsmf_jax.cli.experiment import script
from rbsmf_jax.study import comparison, lanes
from rbsmf_jax.study.comparison import Comparison
from rbsmf_jax.study.lanes import Row
from rbsmf_jax.study.protocol import NEIGHBOURS, NO_STEPS, Data, Method
from rbsmf_jax.study.tables import Table, publish

_OURS = Method("rbsmf", neighbours=(NEIGHBOURS,))
VARIANTS = {
    "RBSMF": _OURS,
    "L21 loss": replace(_OURS, changes={"loss": "l21"}),
    "L2 loss": replace(_OURS, changes={"loss": "l2"}),
    "fixed graph": replace(_OURS, changes={"projection": None}),
    "binary H": replace(_OURS, weighting="binary"),
    "k-means start": replace(_OURS, start="kmeans"),
    "start alone": replace(_OURS, changes=NO_STEPS),
    "plain projection": replace(_OURS, changes={"projection": "plain"}),
    "as printed μ=0.001": replace(_OURS, changes={"projection": "plain", "mu": 0.001}),
    "as printed μ=10": replace(_OURS, changes={"projection": "plain", "mu": 10.0}),
}
PRESET = ConfigDict(
    {
        "datasets": ("orl", "yale", "seeds"),
        "methods": tuple(VARIANTS),
        "grid": {"alpha": (0.1, 10.0), "beta": (0.1, 10.0)},
        **lanes.RUNNING,
    }
)


def _worst(averages: Sequence[Row]) -> Row:
    return min(averages, key=lambda cell: np.nan_to_num(cell["acc"], nan=-1))


def _effort(result: Comparison) -> Table:
    def text(averages: Sequence[Row]) -> str:
        failed, count = (sum(cell[name] for cell in averages) for name in ("failed_lanes", "lanes"))
        return f"{np.mean([cell['steps'] for cell in averages]):.0f}; {failed} of {count}"

    rows = [{"data": d.name} | {m: text(result.averages[d, m]) for m in result.methods} for d in result.sets]
    return Table(
        "effort", "Over the whole grid: mean steps; fits that ran out of steps or were not finite.", rows
    )


def _draw(result: Comparison) -> Figure:
    figure = Figure(figsize=(2 + 2.8 * len(result.sets), 3.2), layout="constrained")
    plots = figure.subplots(1, len(result.sets), sharey=True, squeeze=False)[0]
    for plot, data in zip(plots, result.sets, strict=True):
        for row, name in enumerate(result.methods):
            for cell in result.averages[data, name]:
                plot.plot(cell["acc"], row, "C3x" if cell["failed_lanes"] else "C0o", alpha=0.6)
        plot.set(title=data.name, yticks=range(len(result.methods)), yticklabels=list(result.methods))
    plots[0].invert_yaxis()
    figure.supxlabel("Mean ACC of each finite cell; a cross ran out of steps", fontsize="medium")
    return figure


def run(config: ConfigDict, workdir: Path | None) -> None:
    grid = config.grid.to_dict()
    methods = {name: m if m.changes == NO_STEPS else replace(m, grid=grid) for name, m in VARIANTS.items()}
    if result := comparison.run([Data(name) for name in config.datasets], methods, config, workdir):
        result.folder.write_figure("variants.png", _draw(result))
        best, worst = (
            result.table("best", "Best cell", "acc"),
            result.table("worst", "Worst cell", "acc", pick=_worst),
        )
        publish(result.folder, [best, worst, _effort(result)], result.notes)


if __name__ == "__main__":
    script(run, PRESET, __doc__, "runs/ablation")
