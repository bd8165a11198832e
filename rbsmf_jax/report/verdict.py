"""In plain words: which candidate won, how far the others agree, and what drives a different runner-up."""

import functools

import numpy as np
import pandas as pd

from rbsmf_jax.estimators.rbsmf import RBSMF
from rbsmf_jax.io.samples import Samples, listed
from rbsmf_jax.report import wording

AGREEING = 0.8
"""The ARI from which two groupings are much the same."""


def cautions(model: RBSMF) -> list[str]:
    """What a reader must know before using the clusters."""
    lines = []
    if not model.structured_ and model.n_clusters_ == 1:
        lines.append("Found no cluster structure. Give --k to divide the samples anyway.")
    elif not model.structured_:
        lines.append("Found no cluster structure, so this split is arbitrary: others are as good.")
    if model.choice_ and model.choice_.capped:
        lines.append(
            f"k = {model.n_clusters_} is the most that is tried here. Give --k if there may be more."
        )
    if not model.converged_:
        lines.append(f"The factorization ran out of steps after {model.n_iter_}.")
    return lines


def explanation(model: RBSMF, samples: Samples) -> list[str]:
    """A line on any batches, one on the winner, one on its rivals, and one on each alternative."""
    table = model.candidates_
    if len(table) < 2:
        return []
    rivals = table.ari[1:]
    lines = [
        f"The best of {len(table)} candidates: {table.description[0]}.",
        f"{np.sum(rivals >= AGREEING)} of the other {len(rivals)} find much the same groups "
        f"(median ARI {rivals.median():.2f}).",
    ]
    if model.batches_:
        lines.insert(0, f"Matched the batches {listed(model.batches_)} with each other.")
    ours = functools.cache(lambda: _strengths(model, samples, model.labels_))
    for row in table.dropna(subset="alternative").itertuples():
        line = f"Another good grouping (ARI {row.ari:.2f}) has {row.description}"
        if samples.image_shape is None:
            theirs = _strengths(model, samples, model.alternatives_[row.alternative])
            driving = theirs.sub(ours(), fill_value=0).nlargest(3).index
            line += f"; it follows {', '.join(map(repr, driving))}"
        lines.append(line + ".")
    return lines


def _strengths(model: RBSMF, samples: Samples, labels: np.ndarray) -> pd.Series:
    """How well each of the leading features marks the clusters of `labels`."""
    table = wording.with_file_names(model.describe(samples.x, labels, top=100), samples)
    return (table["effect"] ** 2).groupby(table["feature"]).sum()
