"""The estimator's defaults beside seven peers, on a folder of labelled sets. True labels only score.

    python -m benchmarks.quality FOLDER [--parts given,chosen,damaged,known,graph,stable]

Ours gets raw values, and a judge that was fitted without the set's fold. The peers get their family's usual
preparation. Results are kept in --cache until the code changes. Needs the `bench` extra.
"""

import argparse
import dataclasses
import functools
import tempfile
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse, stats
from sklearn.cluster import SpectralClustering
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import kneighbors_graph
from sklearn.semi_supervised import LabelSpreading

from benchmarks import fit_judge, labelled, peers, runner, table
from benchmarks.labelled import Labelled
from rbsmf_jax import RBSMF

Row = dict[str, Any]
FAR_BEHIND = 0.10
_OPTIONS: dict[str, Any] = {"random_state": 0}


def _fit(x: Any, k: Any, **given: Any) -> RBSMF:
    return RBSMF(k, **_OPTIONS).fit(x, **given)


def run_peers(seed: int, data: Labelled) -> Row:
    x = peers.PREPARATIONS[data.family](data.x)
    found = {name: peer(x, data.k, seed) for name, peer in peers.GIVEN_K.items()}
    return {
        "ACC": {name: data.hits(labels).mean() for name, labels in found.items()},
        "ARI": {name: data.ari(labels) for name, labels in found.items()},
    }


def _lead_of_upper_half(data: Labelled, labels: np.ndarray, scores: np.ndarray) -> float:
    """How much more accurate the half with the higher scores is. Ties are broken at random."""
    hits = data.hits(labels)
    order = np.lexsort((np.random.default_rng(0).random(len(hits)), scores[data.y >= 0]))
    lower, upper = np.array_split(hits[order], 2)
    return upper.mean() - lower.mean()


def given(data: Labelled) -> Row:
    """With k given."""
    model = _fit(data.x, data.k)
    with tempfile.TemporaryDirectory() as folder:
        model.save(Path(folder) / "model.npz")
        predicted = RBSMF.load(Path(folder) / "model.npz").predict(data.x)
    return {
        "ACC": data.hits(model.labels_).mean(),
        "ARI": data.ari(model.labels_),
        "start": data.hits(model.start_labels_).mean(),
        "moved": np.mean(model.labels_ != model.start_labels_),
        "with alternatives": max(
            data.hits(labels).mean() for labels in (model.labels_, *model.alternatives_)
        ),
        "confident half": _lead_of_upper_half(data, model.labels_, model.confidence_),
        "predicted alike": np.mean(predicted == model.labels_),
        "converged": float(model.converged_),
    }


def chosen(data: Labelled) -> Row:
    """With nothing given."""
    model = _fit(data.x, "auto")
    return {
        "ARI": data.ari(model.labels_),
        "true k": float(model.n_clusters_ == data.k),
        "no structure": float(not model.structured_),
    }


def damaged(data: Labelled) -> Row:
    """With 20% of the cells missing; and with 10% of the rows replaced by noise of ten times the range."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(data.x.toarray() if sparse.issparse(data.x) else data.x, copy=True)
    row = {"missing cells": data.hits(_fit(frame.mask(rng.random(frame.shape) < 0.2), data.k).labels_).mean()}
    numbers, noise = frame.select_dtypes("number"), rng.permutation(len(frame)) < 0.1 * len(frame)
    if numbers.size:
        low, high = numbers.min().to_numpy(), numbers.max().to_numpy()
        frame.loc[noise, numbers.columns] = (low + high) / 2 + (high - low) * rng.uniform(
            -5, 5, (noise.sum(), len(low))
        )
        model, clean = _fit(frame, data.k), dataclasses.replace(data, y=np.where(noise, -1, data.y))
        row |= {
            "noise rows": clean.hits(model.labels_).mean(),
            "outlier AUC": roc_auc_score(noise, model.outlier_scores_),
        }
    return row


def known(data: Labelled) -> Row:
    """Accuracy on the rest when a random 10% of the labels are known."""
    # Not seed 0: a set that was shuffled by that seed would then give away one class alone.
    y = np.where(data.y >= 0, np.searchsorted(np.unique(data.y[data.y >= 0]), data.y), -1)
    partial = np.where(np.random.default_rng(1).permutation(len(y)) < 0.1 * len(y), y, -1)
    labels, rest = _fit(data.x, data.k, partial_labels=partial).labels_, (partial < 0) & (y >= 0)
    prepare = peers.PREPARATIONS["tables" if data.family == "planted" else data.family]
    spread = LabelSpreading(kernel="knn").fit(prepare(data.x), partial).transduction_
    return {
        "RBSMF": np.mean((labels == y)[rest]),
        "LabelSpreading": np.mean((spread == y)[rest]),
        "known kept": np.mean((labels == y)[partial >= 0]),
    }


def graph(data: Labelled) -> Row:
    """With the user's graph: ten neighbours after the family's usual preparation."""
    links = kneighbors_graph(peers.PREPARATIONS[data.family](data.x), 10)
    spectral = SpectralClustering(data.k, affinity="precomputed", random_state=0)
    return {
        "RBSMF": data.hits(_fit(data.x, data.k, graph=links).labels_).mean(),
        "spectral": data.hits(spectral.fit_predict(links + links.T)).mean(),
    }


def stable(data: Labelled) -> Row:
    """With five resamples: how much more accurate the stabler half is."""
    model = RBSMF(data.k, n_resamples=5, **_OPTIONS).fit(data.x)
    return {"stabler half": _lead_of_upper_half(data, model.labels_, np.asarray(model.sample_stability_))}


PARTS = {part.__name__: part for part in (given, chosen, damaged, known, graph, stable)}


def _held_out(part: Callable[[Labelled], Row], judges: Mapping[int, Any], seed: int, data: Labelled) -> Row:
    _OPTIONS["random_state"] = seed
    with fit_judge.held_out(judges, data):
        return part(data)


def _by_family(title: str, scores: pd.DataFrame, families: pd.Series) -> None:
    groups = {**dict(list(scores.groupby(families))), "**all**": scores}
    table.show(title, ({"family": name, "sets": len(own), **own.mean()} for name, own in groups.items()))


def _mean(runs: Iterable[Mapping[str, Row]]) -> pd.DataFrame:
    """A row for each set, averaged over the seeds' runs."""
    return pd.concat(pd.DataFrame(run).T for run in runs).groupby(level=0, sort=False).mean()


def _against_peers(ours: pd.DataFrame, theirs: Mapping[str, pd.DataFrame], families: pd.Series) -> None:
    for score in "ARI", "ACC":
        rivals = theirs[score].assign(**{"best per set": theirs[score].max(axis=1)})
        _by_family(
            f"{score} with k given", pd.concat([ours[score].rename("RBSMF"), rivals], axis=1), families
        )
    leads = rivals.rsub(ours.ACC, axis=0)
    table.show(
        "ACC set by set; a tie is within 0.01, and p is from Wilcoxon's signed-rank test",
        (
            {
                "against": peer,
                "wins": (lead > 0.01).sum(),
                "losses": (lead < -0.01).sum(),
                "p": f"{stats.wilcoxon(lead).pvalue:.1g}",
            }
            for peer, lead in leads.items()
        ),
    )
    behind = leads.index[leads["best per set"] < -FAR_BEHIND]
    table.show(
        f"The {len(behind)} sets that are over {FAR_BEHIND:.2f} behind the best peer",
        (
            {
                "set": name,
                "RBSMF": ours.ACC[name],
                "best peer": rivals.loc[name].idxmax(),
                "its ACC": rivals.loc[name].max(),
            }
            for name in behind
        ),
    )
    imperfect = ours["confident half"][ours.ACC < 0.95]
    print(
        f"\nThe surer half is more accurate on {(imperfect > 0).sum()} of {len(imperfect)} sets below 0.95."
    )


def _plot(ours: pd.Series, rivals: pd.DataFrame, families: pd.Series, path: Path) -> None:
    from matplotlib.figure import Figure

    strongest = rivals.mean().idxmax()
    panels = {
        f"{strongest}, the best peer on average": rivals[strongest],
        "the best peer for that set": rivals.max(axis=1),
    }
    figure = Figure(figsize=(8, 3.7), layout="constrained")
    for axes, (label, rival) in zip(figure.subplots(1, 2, sharey=True), panels.items(), strict=True):
        axes.axline((1, 1), slope=1, color="0.7", linewidth=1, zorder=0)
        for family, names in families.index.groupby(families).items():
            axes.scatter(rival[names], ours[names], s=14, label=family)
        axes.set(xlabel=f"ACC of {label}", xlim=(0.2, 1.02), ylim=(0.2, 1.02))
    figure.axes[0].set_ylabel("ACC of RBSMF")
    figure.axes[0].legend(loc="lower right", frameon=False, fontsize=8)
    figure.savefig(path, dpi=100)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--parts", default="given,chosen")
    parser.add_argument(
        "--rows", type=int, default=10**9, help="score only the sets of at most this many rows"
    )
    parser.add_argument(
        "--seeds", type=int, nargs="+", default=[0], help="every score is the mean over these"
    )
    parser.add_argument("--plot", type=Path, help="draw our ACC against the best peer's, set by set")
    parser.add_argument("--cache", type=Path, default=Path("runs/quality"))
    options = parser.parse_args()
    if unknown := set(options.parts.split(",")) - set(PARTS):
        parser.error(f"no part named {unknown.pop()!r}; choose from {', '.join(PARTS)}")
    sets = labelled.load(options.folder)
    families = pd.Series({data.name: data.family for data in sets})
    judges = fit_judge.without_each_fold(sets, options.cache)
    sets = [data for data in sets if len(data.y) <= options.rows]
    version = runner.digest(
        ("rbsmf_jax/recipe/*.py", "rbsmf_jax/models/*.py", "benchmarks/quality.py"), judges
    )

    def runs(work: Callable[[int, Labelled], Row], key: str) -> list[dict[str, Row]]:
        return [
            runner.each(functools.partial(work, seed), sets, options.cache / f"{key}-{seed}")
            for seed in options.seeds
        ]

    for name in options.parts.split(","):
        ours = _mean(runs(functools.partial(_held_out, PARTS[name], judges), f"{name}-{version}"))
        _by_family(str(PARTS[name].__doc__).rstrip("."), ours, families)
        if name == "given":
            found = runs(run_peers, f"peers-{runner.digest(['benchmarks/peers.py'])}")
            theirs = {
                score: _mean({name: row[score] for name, row in run.items()} for run in found)
                for score in ("ACC", "ARI")
            }
            _against_peers(ours, theirs, families)
            if options.plot:
                _plot(ours.ACC, theirs["ACC"], families, options.plot)


if __name__ == "__main__":
    main()
