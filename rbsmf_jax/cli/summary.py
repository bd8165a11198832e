"""The lines that `cluster` and `predict` print about a result."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_rand_score

from rbsmf_jax.estimators.rbsmf import RBSMF, are_known
from rbsmf_jax.io.samples import Samples, counted
from rbsmf_jax.report import wording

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
    names: np.ndarray,
    labels: np.ndarray,
    confidence: np.ndarray,
    stability: np.ndarray | None = None,
    traits: Sequence[str] = (),
    heading: str = "",
) -> str:
    """A row for each cluster: its size and mean confidence, and any stability and traits."""
    counts = np.bincount(labels, minlength=len(names))
    means = np.bincount(labels, confidence, len(names)) / counts.clip(1)
    shown = list(map(_printable, names[:_MOST_ROWS]))
    width = max(map(len, ["cluster", *shown]))
    header = f"{'cluster':{width}}  samples  confidence" + ("" if stability is None else "  stability")
    lines = [f"{header}  {heading}" if any(traits) else header]
    for at, name in enumerate(shown):
        row = f"{name:{width}}{counts[at]:9,}" + (f"{means[at]:12.2f}" if counts[at] else "")
        if stability is not None:
            row += f"{stability[at]:11.2f}"
        lines.append(f"{row}  {_printable(traits[at])}".rstrip() if traits else row)
    if len(names) > len(shown):
        lines.append(f"and {len(names) - len(shown):,} more")
    return "\n".join(lines)


def clusters(model: RBSMF, profiles: pd.DataFrame, samples: Samples) -> str:
    """`sizes` for a fit, with what sets each cluster apart. Single pixels would say nothing."""
    lines = {} if samples.image_shape else wording.lines(profiles, samples)
    traits = [lines.get(name, "") for name in model.name_clusters(np.arange(model.n_clusters_))]
    heading = "has more of" if wording.has_markers(profiles) else "differs most in (elsewhere)"
    return sizes(
        model.cluster_names_, model.labels_, model.confidence_, model.cluster_stability_, traits, heading
    )


def _printable(text: str) -> str:
    return text if text.isprintable() else repr(text)


def scores(column: str, truth: np.ndarray, labels: np.ndarray, known: np.ndarray | None = None) -> str:
    """Agreement with the true classes, over the samples that have one which the fit was not told."""
    from rbsmf_jax.study.scores import score_partitions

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
