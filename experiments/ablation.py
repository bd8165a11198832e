"""What each part of RBSMF is worth: its loss, its learned graph, and our projection, penalties and start.

python -m experiments.ablation

"as printed" is Algorithm 2 with one penalty and the plain projection. The paper gives no starting μ, so it is
run from a low one and from a high one. Every variant has the spectral start unless it says otherwise.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from ml_collections import ConfigDict

from rbsmf_jax.cli.experiment import script
from rbsmf_jax.study import comparison, lanes
from rbsmf_jax.study.comparison import Comparison
from rbsmf_jax.study.data import Data
from rbsmf_jax.study.figures import dot_plot
from rbsmf_jax.study.methods import NEIGHBOURS, START_ALONE, Method
from rbsmf_jax.study.trials import Row
from rbsmf_jax.study.typeset import Table, publish

_OURS = Method("rbsmf", neighbours=(NEIGHBOURS,), paper_stop=True)
VARIANTS = {
    "RBSMF": _OURS,
    "L21 loss": replace(_OURS, changes={"loss": "l21"}),
    "L2 loss": replace(_OURS, changes={"loss": "l2"}),
    "fixed graph": replace(_OURS, changes={"projection": None}),
    "binary H": replace(_OURS, weighting="binary"),
    "k-means start": replace(_OURS, start="kmeans"),
    "k-means start, not regrouped": replace(_OURS, start="kmeans", changes={"regroup": False}),
    "start alone": replace(START_ALONE, neighbours=(NEIGHBOURS,)),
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
    def text(cells: Sequence[Row]) -> str:
        failed, count = (sum(cell[name] for cell in cells) for name in ("failed_lanes", "lanes"))
        return f"{np.mean([cell['steps'] for cell in cells]):.0f}; {failed} of {count}"

    rows = [
        {"method": name} | {data.name: text(result.averages[data, method]) for data in result.sets}
        for name, method in result.methods.items()
    ]
    caption = "Over the whole grid: mean steps; fits that ran out of steps or were not finite."
    return Table("effort", caption, rows)


def run(config: ConfigDict, workdir: Path | None) -> None:
    grid = config.grid.to_dict()
    methods = {
        name: replace(method, grid=grid) if method.has("alpha") else method
        for name, method in comparison.chosen(VARIANTS, config.methods).items()
    }
    if result := comparison.run([Data(name) for name in config.datasets], methods, config, workdir):
        cells = {d.name: {name: result.averages[d, m] for name, m in methods.items()} for d in result.sets}
        result.folder.write_figure("variants", dot_plot(cells, "Every finite cell; a cross has failed fits"))
        best = result.table("best", "Best cell", "acc")
        worst = result.table("worst", "Worst cell", "acc", pick=_worst)
        publish(result.folder, [best, worst, _effort(result)], result.notes)


if __name__ == "__main__":
    script(run, PRESET, __doc__, "runs/ablation")
