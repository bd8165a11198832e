"""The estimator's judge, for partitions that were made elsewhere."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from rbsmf_jax.recipe import contest
from rbsmf_jax.recipe.encode import Encoder
from rbsmf_jax.recipe.fit import judged_sample
from rbsmf_jax.recipe.partial_labels import PartialLabels
from rbsmf_jax.recipe.task import Task


def judge_partitions(x: Any, partitions: Sequence[np.ndarray]) -> np.ndarray:
    """A score for each partition of the raw data `x`; higher is better. One cluster alone scores −∞."""
    encoder = Encoder.fit(x)
    encoded, missing = encoder(x)
    task = Task(encoded, encoder.levels, missing, PartialLabels.read(None, encoded.shape[0]))
    k = max(2, *(len(np.unique(labels)) for labels in partitions))
    sample = judged_sample(task, task.rows(), k)
    found = [np.unique(np.asarray(labels)[sample.rows], return_inverse=True)[1] for labels in partitions]
    split = [labels for labels in found if labels.any()]
    scores = np.full(len(found), -np.inf)
    if split:
        scores[[labels.any() for labels in found]] = contest.score(sample, split)
    return scores
