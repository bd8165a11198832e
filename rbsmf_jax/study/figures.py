"""Figures that several studies draw. Import this late: it loads matplotlib."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from rbsmf_jax.study import tuning
from rbsmf_jax.study.trials import Row

MEASURES = {"acc": "mean ACC", "judge": "the judge's score"}
_SYMBOLS = {"alpha": "α", "beta": "β", "gamma": "γ", "rho": "ρ", "mu": "μ"}


def panels(titles: Sequence[str], height: float = 2.8) -> tuple[Figure, list[Axes]]:
    """A figure with a titled plot for each name, four to a row."""
    columns = min(len(titles), 4)
    rows = math.ceil(len(titles) / columns)
    figure = Figure(figsize=(1.5 + 3 * columns, 0.4 + height * rows), layout="constrained")
    plots = [figure.add_subplot(rows, columns, at + 1) for at in range(len(titles))]
    for plot, title in zip(plots, titles, strict=True):
        plot.set_title(title, parse_math=False)
    return figure, plots


def _values(cells: Sequence[Row], axis: str) -> list[float]:
    return sorted({cell[axis] for cell in cells})


def heat_map(cells: Sequence[Row], axes: Sequence[str], by: str, title: str) -> Figure:
    """A measure over the two axes with the most values, at the best of any others. Failed cells are blank."""
    shown = sorted(axes, key=lambda axis: -len(_values(cells, axis)))[:2]
    down, across = ([[{axis: value} for value in _values(cells, axis)] for axis in shown] + [[{}], [{}]])[:2]
    tops = [[tuning.best(tuning.where(cells, row | column), by) for column in across] for row in down]
    heights = np.array([[top[by] if top else np.nan for top in row] for row in tops])
    figure = Figure(figsize=(6.4, 5), layout="constrained")
    plot = figure.add_subplot(xticks=[], yticks=[])
    plot.set_title(title, parse_math=False, wrap=True)
    image = plot.imshow(heights, origin="lower", aspect="auto")
    figure.colorbar(image, label=MEASURES[by])
    for axis, side in zip(shown, (plot.yaxis, plot.xaxis), strict=False):
        side.set_ticks(range(len(_values(cells, axis))), [f"{value:g}" for value in _values(cells, axis)])
        side.set_label_text(_SYMBOLS.get(axis, axis))
    for (row, column), value in np.ndenumerate(heights):
        colour = "white" if value < sum(image.get_clim()) / 2 else "black"
        text = "–" if np.isnan(value) else f"{value:.3f}"
        plot.text(column, row, text, ha="center", va="center", color=colour)
    return figure


def error_bars(plot: Axes, positions: Sequence[float], cells: Sequence[Row], **style: object) -> None:
    """Mean ACC with its standard deviation. A cell with a failed lane leaves a gap."""
    means = [math.nan if cell["failed_lanes"] else cell["acc"] for cell in cells]
    plot.errorbar(positions, means, [cell["acc_std"] for cell in cells], marker="o", capsize=2, **style)  # type: ignore[arg-type]
    plot.set_ylabel("ACC, mean ± sd")


def along_axis(plot: Axes, cells: Sequence[Row], top: Row, axis: str, axes: Sequence[str]) -> None:
    """ACC along one of the grid's axes, with the others as in the cell `top`."""
    others = {other: top[other] for other in axes if other != axis}
    line = sorted(tuning.where(cells, others), key=lambda cell: cell[axis])
    held = ", ".join(f"{_SYMBOLS.get(name, name)} = {value:g}" for name, value in others.items())
    symbol = _SYMBOLS.get(axis, axis)
    error_bars(plot, [cell[axis] for cell in line], line, label=f"{symbol}, at {held}" if held else symbol)
    spans_decades = 0 < 30 * line[0][axis] < line[-1][axis]
    plot.set(xlabel=symbol, xscale="log" if spans_decades else "linear")
    plot.legend(fontsize="small")


def sensitivity(cells: Sequence[Row], top: Row, axes: Sequence[str], title: str) -> Figure:
    """`along_axis` for each axis."""
    figure, plots = panels([""] * len(axes))
    figure.suptitle(title, parse_math=False, wrap=True)
    for plot, axis in zip(plots, axes, strict=True):
        along_axis(plot, cells, top, axis, axes)
    return figure


def dot_plot(groups: Mapping[str, Mapping[str, Sequence[Row]]], title: str) -> Figure:
    """A plot for each data set, with a line for each method and a dot for each of its given cells."""
    methods = list(next(iter(groups.values())))
    figure, plots = panels(list(groups), height=1 + 0.22 * len(methods))
    figure.suptitle(title, parse_math=False, wrap=True)
    for at, (plot, group) in enumerate(zip(plots, groups.values(), strict=True)):
        for line, cells in enumerate(group.values()):
            for cell in cells:
                style = "C3x" if cell["failed_lanes"] else "C0o"
                plot.errorbar(cell["acc"], line, xerr=cell["acc_std"], fmt=style, capsize=2, alpha=0.7)
        plot.set_yticks(range(len(methods)), [""] * len(methods) if at % 4 else methods, parse_math=False)
        plot.set(xlabel="ACC, mean ± sd", ylim=(len(methods) - 0.5, -0.5))
    return figure
