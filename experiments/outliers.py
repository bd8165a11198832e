"""Fig. 2 and Table 2 of the RBSMF paper: rank-one NMF of 14 points near a line and 6 outliers above them.

python -m experiments.outliers

The paper does not list its points. Ours are random, with outliers about as far out as its weights imply.
"""

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path

import jax
import numpy as np
from matplotlib.figure import Figure
from ml_collections import ConfigDict

from rbsmf_jax import Problem, solve
from rbsmf_jax.cli.experiment import script
from rbsmf_jax.models import nmf
from rbsmf_jax.study.folder import Folder
from rbsmf_jax.study.methods import NMFS
from rbsmf_jax.study.typeset import Entry, Table, publish
from rbsmf_jax.support.errors import InputError

PRESET = ConfigDict({"seeds": 10})
INLIERS, OUTLIERS, SLOPE = 14, 6, 0.5
PUBLISHED = {
    "NMF": (1, 1, 1, 1, 1, 1),
    "L21-NMF": (0.0305, 0.0292, 0.0351, 0.0326, 0.0402, 0.0390),
    "Hx-NMF": (4.1e-4, 3.7e-4, 4.4e-4, 4.1e-4, 4.9e-4, 4.9e-4),
}


@dataclasses.dataclass(frozen=True)
class FittedLine:
    points: np.ndarray
    reconstruction: np.ndarray
    outlier_weights: np.ndarray
    angle: float
    """Degrees between the fitted line and the inliers' own."""


def points(seed: int) -> np.ndarray:
    """The inliers, and then the outliers."""
    rng = np.random.default_rng(seed)
    inliers = np.linspace(10, 45, INLIERS)[:, None] * [1, SLOPE] + rng.normal(0, 1, (INLIERS, 2))
    return np.abs(np.vstack([inliers, rng.normal([20, 62], 3, (OUTLIERS, 2))])).astype(np.float32)


def fit(method: str, seed: int) -> FittedLine:
    x, params = points(seed), dataclasses.replace(NMFS[method].params, tol=1e-6)
    problem = Problem(jax.device_put(x), k=1)
    state = solve(nmf, jax.random.key(seed), problem, params).state
    u, v = np.asarray(state.centroids), np.asarray(state.indicator)
    angle = abs(np.degrees(np.arctan2(u[1, 0], u[0, 0]) - np.arctan(SLOPE)))
    return FittedLine(
        x, v @ u.T, np.asarray(jax.jit(nmf.weights)(state, problem, params))[INLIERS:], float(angle)
    )


def _draw(fits: Mapping[str, Sequence[FittedLine]]) -> Figure:
    figure = Figure(figsize=(6, 6), layout="constrained")
    plot = figure.add_subplot(aspect="equal", xlabel="first feature", ylabel="second feature")
    plot.axline((0, 0), slope=SLOPE, color="grey", linewidth=0.8, label="the inliers' line")
    plot.plot(*fits["NMF"][0].points.T, "r.", label="data")
    for (name, (first, *_)), marker in zip(fits.items(), "^x+", strict=True):
        plot.scatter(*first.reconstruction.T, marker=marker, label=name)
    plot.legend()
    return figure


def _summary(fits: Mapping[str, Sequence[FittedLine]]) -> Table:
    rows: list[dict[str, str | Entry]] = []
    for name, draws in fits.items():
        weight = float(np.mean([draw.outlier_weights for draw in draws]))
        rows.append(
            {
                "method": name,
                "an outlier's weight": Entry(weight, published=float(np.mean(PUBLISHED[name]))),
                "degrees off the line": Entry(float(np.mean([draw.angle for draw in draws]))),
            }
        )
    caption = "Means over the outliers and the draws, with the published figure in brackets."
    return Table("summary", caption, rows, ".2g")


def run(config: ConfigDict, workdir: Path | None) -> None:
    if config.seeds < 1:
        raise InputError("config.seeds must be at least 1.")
    folder = Folder(workdir, config.to_dict())
    fits = {name: [fit(name, seed) for seed in range(config.seeds)] for name in NMFS}
    folder.write_figure("fig2", _draw(fits))
    rows: list[dict[str, str | Entry]] = [{"method": name} for name in fits]
    for row, (name, draws) in zip(rows, fits.items(), strict=True):
        weights, angles = (
            np.array([f.outlier_weights for f in draws], float),
            np.array([f.angle for f in draws]),
        )
        for i, (ours, theirs) in enumerate(zip(weights.T, PUBLISHED[name], strict=True)):
            row[f"outlier {i + 1}"] = Entry(ours.mean(), ours.std(), theirs)
        row["degrees off the line"] = Entry(angles.mean(), angles.std())
    caption = (
        f"The outliers' weights, mean ± standard deviation of {config.seeds} draws, with the "
        "published figure in brackets. The paper's points are not ours."
    )
    publish(folder, [Table("table2", caption, rows, ".2g"), _summary(fits)])


if __name__ == "__main__":
    script(run, PRESET, __doc__, "runs/outliers")
