"""Tables 5–7 and Fig. 5 of the RBSMF paper: `rbsmf compare` with its ten methods, eight sets and grids.

python -m experiments.compare
python -m experiments.compare --workdir=runs/ecoli --config.datasets=ecoli --config.methods=k-means,RBSMF

Every method runs from the spectral start and from the paper's. The published figures stand beside the second.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from ml_collections import ConfigDict

from rbsmf_jax.cli.experiment import script
from rbsmf_jax.study import comparison, figures, leaderboard, published
from rbsmf_jax.study.comparison import Comparison
from rbsmf_jax.study.methods import NAMED, NEIGHBOURS, NMFS, PAPER_START, START, Method
from rbsmf_jax.study.scores import SCORES
from rbsmf_jax.study.typeset import Table

AS_IN_THE_PAPER = "RBSMF, not regrouped"
"""By default RBSMF regroups a k-means start along the graph, which the paper does not."""

PRESET = leaderboard.preset()
PRESET.data = ("orl", "yale", "usps", "umist", "jaffe", "seeds", "ecoli", "vote")
PRESET.datasets = ()  # the other experiments' name for `data`
PRESET.methods = ("k-means", "RCut", "NCut", *NMFS, "GNMF", "RMNMF", "NMFAN", AS_IN_THE_PAPER, "RBSMF")
PRESET.neighbours = (3, 5, 7, 9, 11, 13)
PRESET.start = (START, PAPER_START)

TUNING_THEIR_GRAPH = ("RCut", "NCut", "GNMF", "RMNMF")
"""Section 6.2.4. The others have one graph, for themselves or for their start."""
METHODS = {
    name: replace(method, neighbours=() if name in TUNING_THEIR_GRAPH else (NEIGHBOURS,), paper_stop=True)
    for name, method in NAMED.items()
}
METHODS[AS_IN_THE_PAPER] = replace(
    METHODS["RBSMF"], name=AS_IN_THE_PAPER, changes={"regroup": False}, only_from=PAPER_START
)


def _sensitivity(result: Comparison, method: Method) -> Figure:
    """ACC along each of α and β, with the other at its best value."""
    figure, plots = figures.panels([data.name for data in result.sets])
    figure.suptitle(f"{method.described()}, from the {method.start} start")
    for plot, data in zip(plots, result.sets, strict=True):
        cells = result.averages[data, method]
        for axis in method.grid:
            figures.along_axis(plot, cells, comparison.tuned(cells), axis, list(method.grid))
        plot.set_xlabel("the weight that varies")
    return figure


def _mean_tuned(result: Comparison, method: Method) -> float:
    return float(np.mean([comparison.tuned(result.averages[data, method])["acc"] for data in result.sets]))


def _mean_published(result: Comparison, method: Method) -> float:
    theirs = [published.scores("compare", data.name, method.family) for data in result.sets]
    return float(np.mean([scores.get("acc", np.nan) for scores in theirs]))


def _overview(result: Comparison, rivals: leaderboard.Rivals) -> Figure:
    """Each method's mean ACC over the sets: as published, and from each start."""
    figure = Figure(figsize=(7.5, 4.4), layout="constrained")
    plot = figure.add_subplot(xlabel=f"mean ACC over {len(result.sets)} data sets, tuned on labels")
    started = [method for method in rivals.get(START, ()) if method.traits.takes_start]
    series = (
        ("published", "k|", _mean_published, rivals[PAPER_START]),
        ("from the paper's start", "C0o", _mean_tuned, rivals[PAPER_START]),
        ("from the spectral start", "C1x", _mean_tuned, started),
    )
    for label, style, mean, methods in series:
        titles = [method.title for method in methods]
        plot.plot([mean(result, method) for method in methods], titles, style, markersize=9, label=label)
    figure.legend(loc="outside upper center", ncols=len(series))
    plot.grid(axis="y", alpha=0.3)
    plot.invert_yaxis()
    return figure


def _as_in_the_paper(result: Comparison, rivals: leaderboard.Rivals) -> list[Table]:
    for method in next(iter(rivals.values())):
        if method.title == "RBSMF" and method.grid:
            result.folder.write_figure("fig5", _sensitivity(result, method))
    if PAPER_START not in rivals:
        return []
    result.folder.write_figure("overview", _overview(result, rivals))
    theirs = result.only(rivals[PAPER_START])
    return [
        theirs.table(f"table{number}", "From the paper's start", score, "compare")
        for number, score in enumerate(SCORES, 5)
    ]


def run(config: ConfigDict, workdir: Path | None) -> None:
    config.data = config.datasets or config.data
    leaderboard.run(config, workdir, named=METHODS, further=_as_in_the_paper)


if __name__ == "__main__":
    script(run, PRESET, __doc__, "runs/compare")
