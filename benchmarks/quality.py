"""The estimator's default beside today's tools, on raw data. True labels only score.

    python -m benchmarks.quality [--parts accuracy,robustness,k,known] [--more FOLDER] [--only-more]

The sets are the papers' and each .npz in FOLDER, with `y` and either `x` or the parts of a CSR matrix.
Needs the `bench` extra.
"""

import argparse
import os
import timeit
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from scipy.optimize import linear_sum_assignment
from sklearn.metrics import adjusted_rand_score, confusion_matrix, roc_auc_score
from sklearn.semi_supervised import LabelSpreading

from benchmarks import peers, table
from rbsmf_jax import RBSMF, datasets

PAPER = ("orl", "yale", "usps", "umist", "seeds", "ecoli", "vote")
SEEDS = 5
Row = dict[str, Any]


def load_sets(more: Path, only_more: bool) -> dict[str, tuple[Any, np.ndarray]]:
    sets = {}
    for name in () if only_more else (*PAPER, "orl32", "coil20"):
        try:
            data = datasets.load(name)
            sets[name] = data.x, data.y
        except datasets.MissingData:
            print(f"{name} is left out: its file is missing")
    for path in sorted(more.glob("*.npz")):
        with np.load(path) as file:
            y = np.unique(file["y"], return_inverse=True)[1].ravel()
            if "x" in file:
                sets[path.stem] = file["x"].reshape(len(y), -1).astype(float), y
            else:
                sets[path.stem] = (
                    sparse.csr_array((file["data"], file["indices"], file["indptr"]), file["shape"]),
                    y,
                )
    return sets


def right(y: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Which samples are right under the best matching; its mean is ACC."""
    both = np.arange(max(y.max(), labels.max()) + 1)
    return linear_sum_assignment(-confusion_matrix(y, labels, labels=both))[1][y] == labels


def ours(x: Any, k: Any, **fit: Any) -> RBSMF:
    return RBSMF(k, random_state=0).fit(x, **fit)


def seconds(work: Callable[..., Any], *arguments: Any) -> float:
    """The better of two timings of a call that has run before, so that nothing compiles."""
    return min(timeit.repeat(lambda: work(*arguments), number=1, repeat=2))


def accuracy(x: Any, y: np.ndarray, k: int) -> Row:
    """ACC with k given, ours over five seeds; how much more accurate the confident half is; seconds."""
    model, plain = ours(x, k), peers.scaled(x)
    hits = right(y, model.labels_)
    seeds = [model, *(RBSMF(k, random_state=seed).fit(x) for seed in range(1, SEEDS))]
    row = {
        "RBSMF": np.mean([right(y, fit.labels_) for fit in seeds]),
        "seed 0": hits.mean(),
        "its start": np.mean([right(y, fit.start_labels_) for fit in seeds]),
    }
    row |= {name: right(y, peer(plain, k)).mean() for name, peer in peers.GIVEN_K.items()}
    ties = np.random.default_rng(0).random(len(y))
    doubtful, confident = np.array_split(hits[np.lexsort((ties, model.confidence_))], 2)
    row["confident half"] = confident.mean() - doubtful.mean()
    row["RBSMF s"] = seconds(ours, x, k)
    return row | {f"{name} s": seconds(peers.GIVEN_K[name], plain, k) for name in ("spectral", "UMAP")}


def robustness(x: Any, y: np.ndarray, k: int) -> Row:
    """ACC on the clean rows when 10% are noise of ten times the range, and with 20% of the cells missing."""
    rng, x = np.random.default_rng(0), peers.dense(x)
    noise, noisy = rng.permutation(len(y)) < 0.1 * len(y), x.copy()
    low, high = np.nanmin(x, axis=0), np.nanmax(x, axis=0)
    noisy[noise] = (low + high) / 2 + 10 * (high - low) * (rng.random((noise.sum(), x.shape[1])) - 0.5)
    clean, spoilt = ours(x, k).labels_, ours(noisy, k)
    gapped = ours(np.where(rng.random(x.shape) < 0.2, np.nan, x), k).labels_
    return {
        "clean rows": right(y[~noise], clean[~noise]).mean(),
        "with noise rows": right(y[~noise], spoilt.labels_[~noise]).mean(),
        "outlier AUC": roc_auc_score(noise, spoilt.outlier_scores_),
        "complete": right(y, clean).mean(),
        "with missing cells": right(y, gapped).mean(),
    }


def choosing(x: Any, y: np.ndarray, k: int) -> Row:
    """ARI when k is not given, and the time that choosing adds, in fits."""
    model, plain = ours(x, "auto"), peers.scaled(x)
    ours(x, k)
    return {
        "true k": k,
        "chosen k": model.n_clusters_,
        "RBSMF": adjusted_rand_score(y, model.labels_),
        "silhouette k-means": adjusted_rand_score(y, peers.silhouette_kmeans(plain)),
        "HDBSCAN": adjusted_rand_score(y, peers.hdbscan(plain)),
        "cost in fits": (seconds(ours, x, "auto") - seconds(ours, x, model.n_clusters_))
        / seconds(ours, x, k),
    }


def known(x: Any, y: np.ndarray, k: int) -> Row:
    """Accuracy on the rest when a random 10% of the labels are known."""
    given = np.random.default_rng(0).permutation(len(y)) < 0.1 * len(y)
    partial = np.where(given, y, -1)
    labels = ours(x, k, partial_labels=partial).labels_
    spread = LabelSpreading(kernel="knn").fit(peers.dense(peers.scaled(x)), partial).transduction_
    return {
        "RBSMF": np.mean((labels == y)[~given]),
        "LabelSpreading": np.mean((spread == y)[~given]),
        "known kept": np.mean((labels == y)[given]),
    }


PARTS = {"accuracy": accuracy, "robustness": robustness, "k": choosing, "known": known}


def rows(part: Callable[..., Row], sets: dict[str, tuple[Any, np.ndarray]]) -> Iterator[Row]:
    results = {}
    for name, (x, y) in sets.items():
        results[name] = part(x, y, int(y.max()) + 1)
        yield {"set": name, "n": len(y), **results[name]}
    for title, names in (
        ("mean", list(sets)),
        ("mean, paper's sets", [name for name in PAPER if name in sets]),
    ):
        if names:
            means = {
                column: np.mean([results[name][column] for name in names]) for column in results[names[0]]
            }
            yield {"set": f"**{title}** ({len(names)})", "n": "", **means}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--parts", default=",".join(PARTS))
    beside = Path(os.environ.get("RBSMF_DATA_DIR", "data/upstream")).parent / "dev"
    parser.add_argument("--more", type=Path, default=beside, help="default: dev, beside RBSMF_DATA_DIR")
    parser.add_argument("--only-more", action="store_true", help="leave out the papers' sets")
    options = parser.parse_args()
    if unknown := set(options.parts.split(",")) - set(PARTS):
        parser.error(f"no part named {unknown.pop()!r}; choose from {', '.join(PARTS)}")
    warnings.simplefilter("ignore")  # the peers warn of disconnected graphs and unfinished solvers
    sets = load_sets(options.more, options.only_more)
    for name in options.parts.split(","):
        table.show(str(PARTS[name].__doc__).rstrip("."), rows(PARTS[name], sets))


if __name__ == "__main__":
    main()
