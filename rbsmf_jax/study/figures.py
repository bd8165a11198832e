"""Figures that several experiments draw. Import this late: it loads matplotlib."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from rbsmf_jax.study import cells
from rbsmf_jax.study.lanes import Row


def heat_map(averages: Sequence[Row], axes: Sequence[str], title: str) -> Figure:
    """Mean ACC over the two axes with the most values, at the best of any others. Failed cells are blank."""
    values = {axis: sorted({cell[axis] for cell in averages} - {None}) for axis in axes}
    shown = sorted(axes, key=lambda axis: -len(values[axis]))[:2]
    down, across = ([[{axis: value} for value in values[axis]] for axis in shown] + [[{}], [{}]])[:2]
    tops = [[cells.best(cells.where(averages, row | column)) for column in across] for row in down]
    accuracy = np.array([[top["acc"] if top else np.nan for top in row] for row in tops])
    figure = Figure(figsize=(6, 5))
    plot = figure.add_axes((0.14, 0.11, 0.82, 0.81), title=title, xticks=[], yticks=[])
    image = plot.imshow(accuracy, origin="lower", aspect="auto")
    for axis, side in zip(shown, (plot.yaxis, plot.xaxis), strict=False):
        side.set_ticks(range(len(values[axis])), [f"{value:g}" for value in values[axis]])
        side.set_label_text(axis)
    for (row, column), value in np.ndenumerate(accuracy):
        colour = "white" if value < sum(image.get_clim()) / 2 else "black"
        text = "–" if np.isnan(value) else f"{value:.3f}"
        plot.text(column, row, text, ha="center", va="center", color=colour)
    return figure
