"""How sure a fit is of each row's cluster, from 0 to 1. The confidence is the product of these parts."""

import numpy as np
from scipy import sparse

from rbsmf_jax.recipe import affinity, criteria, matrix
from rbsmf_jax.recipe.constants import RECIPE
from rbsmf_jax.recipe.contest import Contest


def among_candidates(contest: Contest) -> np.ndarray:
    """How far the good candidates, and the neighbours in their views, keep a row in its cluster."""
    geometry, labels = contest.geometry, contest.partitions[0]
    agreement = np.zeros(len(labels))
    for say, other in zip(contest.odds, contest.partitions, strict=True):
        shared = criteria.overlaps(labels, other, geometry.counts)
        agreement += say * (shared / shared.max(axis=1, keepdims=True).clip(1))[labels, other]
    views = dict.fromkeys(c.view for c in contest.candidates if c.method == "near")
    shares = [among_neighbours(geometry.graph(view, "near"), geometry.counts, labels) for view in views]
    return agreement * np.mean(shares, axis=0) if shares else agreement


def among_neighbours(graph: sparse.csr_array, counts: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The chance that a walk of two steps from each row ends in its cluster. Copies are the nearest."""
    walk = affinity.transitions(graph)
    rows = np.repeat(np.arange(len(labels)), np.diff(walk.indptr))
    steps = walk @ np.eye(labels.max() + 1, dtype=np.float32)[labels]
    chances = np.bincount(rows, walk.data * steps[walk.indices, labels[rows]], len(labels))
    return np.maximum(chances, ((counts - 1) / RECIPE.neighbours).clip(max=1))


def typicality(points: np.ndarray, counts: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """1 within the median distance from the cluster's mean, and slowly less beyond it."""
    distances, usual = matrix.misfits(points, counts, labels)
    return (distances / usual).clip(1) ** -RECIPE.remoteness
