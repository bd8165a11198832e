"""`fit(X, batch=)` beside Harmony and Leiden, on real cells with planted batch effects.

python -m benchmarks.batches FOLDER [--development]

As in `benchmarks.quality`, the judge is fitted without the fold of the set at hand.
"""

import argparse
import dataclasses
import random
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn import decomposition, preprocessing

from benchmarks import fit_judge, labelled, peers, table
from benchmarks.labelled import Labelled
from rbsmf_jax import RBSMF

DEVELOPMENT = ("baron_mouse", "goolam", "pbmc", "zeisel")
"""The sets on which the constants were chosen. The others are quoted."""
_LOG_BASES = {"buettner": 10, "pbmc": np.e, "pollen": 10}
BATCHES = 3


@dataclasses.dataclass(frozen=True)
class Effect:
    """How the batches differ."""

    gains: float = 0.0
    """The standard deviation of each gene's log gain in each batch."""
    type_gains: float = 0.0
    """The same for further gains that differ between the types."""
    depth: float = 1.0
    """The last batch's share of the first one's depth."""
    ambient: float = 0.0
    """The share of each cell's counts that is added from a mix of types, which each batch has of its own."""
    mix: str = "even"
    """Or `lacking`, where the last batch has none of the commonest type; or `uneven`."""


EFFECTS = {
    "none": Effect(),
    "none, uneven mixes": Effect(mix="uneven"),
    "weak gains": Effect(gains=0.3),
    "strong gains": Effect(gains=1.0),
    "gains for each type": Effect(gains=0.4, type_gains=0.7),
    "depth and ambient RNA": Effect(gains=0.3, depth=0.2, ambient=0.2),
    "a type that one batch lacks": Effect(gains=0.6, mix="lacking"),
    "uneven mixes": Effect(gains=0.6, type_gains=0.3, mix="uneven"),
}


def planted(cells: Labelled, effect: Effect, seed: int) -> tuple[sparse.csr_array, np.ndarray]:
    """The cells' counts as three batches would have measured them, and each cell's batch."""
    rng = np.random.default_rng([seed, zlib.crc32(f"{cells.name} {effect}".encode())])
    x = cells.x.toarray() if sparse.issparse(cells.x) else cells.x
    x = np.rint(_LOG_BASES[cells.name] ** x - 1 if cells.name in _LOG_BASES else x).astype(int)
    types = np.unique(cells.y, return_inverse=True)[1]
    odds = np.ones((types.max() + 1, BATCHES))
    if effect.mix == "uneven":
        odds = rng.dirichlet(np.full(BATCHES, 0.7), len(odds))
    elif effect.mix == "lacking":
        odds[np.bincount(types).argmax(), -1] = 0
    batch = rng.multinomial(1, preprocessing.normalize(odds, "l1")[types]).argmax(axis=1)

    own = rng.normal(0, effect.type_gains, (BATCHES, len(odds), x.shape[1]))
    own -= own.mean(axis=0)  # or they would add to the differences between the types
    logs = own + rng.normal(0, effect.gains, (BATCHES, 1, x.shape[1]))
    gains = (np.exp(logs) * np.geomspace(1, effect.depth, BATCHES)[:, None, None])[batch, types]
    x = rng.binomial(x, gains.clip(max=1)) + rng.poisson(x * (gains - 1).clip(0))
    profiles = preprocessing.normalize(np.eye(len(odds))[types].T @ x, "l1")
    soups = rng.dirichlet(np.full(len(odds), 0.5), BATCHES) @ profiles
    x += rng.poisson(effect.ambient * x.sum(axis=1, keepdims=True) * soups[batch])
    return sparse.csr_array(x, dtype=np.float32), batch


def harmony_leiden(x: sparse.csr_array, batch: np.ndarray, k: int, scale: bool) -> np.ndarray:
    """Log counts, 2,000 genes that vary within the batches, PCA, Harmony and Leiden.

    An expert who finds the batches still apart would `scale` the genes within each batch first.
    """
    from harmonypy import run_harmony

    logs = np.log1p(1e4 * preprocessing.normalize(x, "l1").toarray())
    variances = np.mean([logs[batch == one].var(axis=0) for one in np.unique(batch)], axis=0)
    logs = logs[:, np.argsort(-variances)[:2000]]
    if scale:
        for one in np.unique(batch):
            logs[batch == one] = preprocessing.scale(logs[batch == one]).clip(-10, 10)
    axes = decomposition.PCA(30, random_state=0).fit_transform(logs)
    corrected = run_harmony(
        axes, pd.DataFrame({"batch": batch.astype(str)}), "batch", verbose=False, ncores=1
    ).Z_corr
    random.seed(0)  # igraph draws from it
    return peers.leiden(np.asarray(corrected), k)


def _scores(cells: Labelled, effect: Effect, seed: int) -> dict[str, float]:
    x, batch = planted(cells, effect, seed)
    found = {
        "RBSMF with batch=": RBSMF(cells.k, random_state=0).fit_predict(x, batch=batch),
        "without": RBSMF(cells.k, random_state=0).fit_predict(x),
        "Harmony, Leiden": harmony_leiden(x, batch, cells.k, scale=False),
        "scaled per batch": harmony_leiden(x, batch, cells.k, scale=True),
    }
    return {name: cells.ari(labels) for name, labels in found.items()}


def _rows(sets: list[Labelled], judges: dict[int, Any], seed: int) -> Iterator[dict[str, Any]]:
    for name, effect in EFFECTS.items():
        for cells in sets:
            with fit_judge.held_out(judges, cells):
                scores = _scores(cells, effect, seed)
            yield {"effect": name, "set": cells.name, **scores}


def _predicted(cells: Labelled, judges: dict[int, Any], seed: int) -> dict[str, Any]:
    """The last batch, which lacks a type, is new to a model of the others."""
    x, batch = planted(cells, EFFECTS["a type that one batch lacks"], seed)
    fitted, new = np.flatnonzero(batch < BATCHES - 1), np.flatnonzero(batch == BATCHES - 1)
    with fit_judge.held_out(judges, cells):
        model = RBSMF(cells.k, random_state=0).fit(x[fitted], batch=batch[fitted])
    placed = np.append(model.labels_, model.predict(x[new], batch=batch[new]))
    return {"set": cells.name, "all cells": cells.ari(placed[np.argsort(np.append(fitted, new))])}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--development", action="store_true", help=f"run {', '.join(DEVELOPMENT)} instead")
    parser.add_argument("--seed", type=int, default=0, help="of the planted effects")
    parser.add_argument("--cache", type=Path, default=Path("runs/quality"))
    options = parser.parse_args()
    every = labelled.load(options.folder)
    judges = fit_judge.without_each_fold(every, options.cache)
    sets = [one for one in every if one.family == "cells"]
    sets = [cells for cells in sets if (cells.name in DEVELOPMENT) == options.development]
    scores = pd.DataFrame(table.show("ARI", _rows(sets, judges, options.seed)))
    for by in "set", "effect":
        means = scores.groupby(by, sort=False).mean(numeric_only=True)
        means.loc["mean"] = means.mean()
        table.show(f"Mean ARI by {by}", means.reset_index().to_dict("records"))
    table.show(
        "ARI with the last batch predicted", (_predicted(cells, judges, options.seed) for cells in sets)
    )


if __name__ == "__main__":
    main()
