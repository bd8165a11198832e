"""Fig. 3 and Table 3 of the RBSMF paper: ORL at 28×23, with a block of noise on four faces of each person.

python -m experiments.noise

The last method, Hx on each cell, is ours and not the paper's.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from ml_collections import ConfigDict

from experiments import per_cell
from rbsmf_jax.cli.experiment import script
from rbsmf_jax.study import comparison, lanes
from rbsmf_jax.study.data import Data
from rbsmf_jax.study.methods import NAMED, NMFS, PAPER_START, Method
from rbsmf_jax.study.scores import SCORES
from rbsmf_jax.study.typeset import publish
from rbsmf_jax.support.errors import InputError

SIZE = (28, 23)
METHODS = {
    "k-means": NAMED["k-means"],
    **NMFS,
    "our per-cell Hx": Method(per_cell, start=PAPER_START, name="our per-cell Hx"),
}
PRESET = ConfigDict({"blocks": (2, 4, 6, 8), "methods": tuple(METHODS), **lanes.RUNNING})


def _draw(sets: Sequence[Data]) -> Figure:
    clean, figure = Data("orl", SIZE).load().x, Figure(figsize=(8, 1.05 * len(sets)), layout="constrained")
    for plot, data in zip(figure.subplots(len(sets), squeeze=False)[:, 0], sets, strict=True):
        x = data.load().x
        faces = x[(x != clean).any(axis=1)][:40:4].reshape(-1, *SIZE)
        plot.imshow(np.hstack(list(faces)), cmap="gray", vmin=0, vmax=1)
        plot.set(xticks=[], yticks=[], ylabel=f"{data.block}×{data.block}")
    return figure


def run(config: ConfigDict, workdir: Path | None) -> None:
    if min(config.blocks) < 1:
        raise InputError("config.blocks must be at least 1.")
    sets = [Data("orl", SIZE, block=side) for side in config.blocks]
    if result := comparison.run(sets, comparison.chosen(METHODS, config.methods), config, workdir):
        result.folder.write_figure("fig3", _draw(sets))
        tables = []
        for score in SCORES:
            tables.append(result.table(f"table3_{score}", "Block noise", score))
            tables.append(result.table(f"table3_{score}_published", "Block noise", score, "noise"))
        publish(result.folder, tables)


if __name__ == "__main__":
    script(run, PRESET, __doc__, "runs/noise")
