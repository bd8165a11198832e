"""The lines that `cluster` and `predict` print about a result."""

import numpy as np
from sklearn.metrics import adjusted_rand_score

from rbsmf_jax.estimators.rbsmf import RBSMF, are_known
from rbsmf_jax.io.samples import counted
from rbsmf_jax.study.scores import score_partitions

_MOST_ROWS = 50


def evidence(model: RBSMF) -> str:
    """A bar for each k that was weighed, in three columns, and the verdict."""
    choice = model.choice_
    if not choice or not len(choice.candidates):
        return "There are too few samples to choose the number of clusters. Give --k."
    lengths = np.rint(12 * choice.evidence.clip(0) / max(choice.evidence.max(), 1e-9)).astype(int)
    cells = [
        f"{k:3}{'*' if k == choice.k else ' '}{value:6.3f} {'#' * length:14}"
        for k, value, length in zip(choice.candidates, choice.evidence, lengths, strict=True)
    ]
    height = max(-(-len(cells) // 3), 10)
    rows = ["".join(cells[row::height]).rstrip() for row in range(min(height, len(cells)))]
    chosen = [f"Chose k = {choice.k}."] if choice.structured else []
    return "\n".join(["Evidence for each k (higher is better):", *rows, *chosen])


def sizes(
    names: np.ndarray, labels: np.ndarray, confidence: np.ndarray, stability: np.ndarray | None = None
) -> str:
    """A row for each cluster: its size, its mean confidence and its stability if that is known."""
    counts = np.bincount(labels, minlength=len(names))
    means = np.bincount(labels, confidence, len(names)) / counts.clip(1)
    shown = [name if name.isprintable() else repr(name) for name in names[:_MOST_ROWS]]
    width = max(map(len, ["cluster", *shown]))
    lines = [f"{'cluster':{width}}  samples  confidence" + "  stability" * (stability is not None)]
    for at, name in enumerate(shown):
        row = f"{name:{width}}{counts[at]:9,}" + (f"{means[at]:12.2f}" if counts[at] else "")
        lines.append(row if stability is None else f"{row}{stability[at]:11.2f}")
    return "\n".join(lines + [f"and {len(names) - len(shown):,} more"] * (len(names) > len(shown)))


def scores(column: str, truth: np.ndarray, labels: np.ndarray, known: np.ndarray | None = None) -> str:
    """Agreement with the true classes, over the samples that have one which the fit was not told."""
    rows = truth.astype(bool) if known is None else truth.astype(bool) & ~are_known(known)
    if not rows.any():
        return f"No sample is left to score against {column!r}: each of its labels was given as known."
    classes, clusters = np.unique(truth[rows], return_inverse=True)[1], labels[rows]
    found = score_partitions(classes, [clusters])
    values = {
        "ACC": found["acc"][0],
        "NMI": found["nmi"][0],
        "ARI": adjusted_rand_score(classes, clusters),
        "purity": found["purity"][0],
    }
    whom = counted(len(classes), "sample") + ("" if known is None else " without a known label")
    return f"Against {column!r}, on {whom}: " + ", ".join(f"{name} {v:.3f}" for name, v in values.items())
