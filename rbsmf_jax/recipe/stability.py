"""How well a grouping survives resampling."""

import dataclasses

import numpy as np
from scipy.optimize import linear_sum_assignment

from rbsmf_jax.recipe import criteria, guidance
from rbsmf_jax.recipe.candidates import Candidate
from rbsmf_jax.recipe.constants import RECIPE
from rbsmf_jax.recipe.contest import Contest
from rbsmf_jax.recipe.geometry import Geometry
from rbsmf_jax.recipe.prototypes import Prototypes
from rbsmf_jax.recipe.task import Task
from rbsmf_jax.support import threads


def stability(
    task: Task, contest: Contest, geometry: Geometry, labels: np.ndarray, given: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each cluster's mean Jaccard index with its match in a refit (Hennig 2007), and each row's agreement.

    A refit runs on a random 80% of the rows, or on a bounded number, and places the rest by its prototypes.
    Another candidate might have won there, so the candidates share the refits by the judge's odds. One that
    does clearly worse would have lost, and passes its turn on, twice at most. Each refit is matched to
    `labels` through a k×k table, so there is no n×n consensus matrix.
    """
    n, k = len(labels), geometry.k
    seeds = np.random.default_rng(geometry.seed).integers(2**31, size=task.resamples).tolist()
    turns = np.searchsorted(np.cumsum(contest.odds), (np.arange(task.resamples) + 0.5) / task.resamples)
    sample = contest.geometry.rows

    def on_some_rows(candidate: Candidate, seed: int) -> np.ndarray:
        most = RECIPE.fitted_rows if candidate.gains_from_rows else len(sample)
        size = max(min(round(RECIPE.resampled_share * n), most), k, 2)
        drawn = np.sort(np.random.default_rng(seed).choice(n, size, replace=False))
        part = dataclasses.replace(geometry.part(drawn, candidate.view), seed=seed)
        found = guidance.guided(candidate, part, candidate.partition(part), given[drawn])
        prototypes = Prototypes.fit(part.points(candidate.view), part.counts, found)
        again = prototypes.labels[prototypes.closest(geometry.points(candidate.view))]
        again[drawn] = found
        return again

    def refit(at: int) -> tuple[np.ndarray, np.ndarray]:
        task.progress("resampling")
        for candidate in (contest.candidates * 2)[turns[at] :][: min(len(contest.candidates), 3)]:
            again = on_some_rows(candidate, seeds[at])
            if contest.accepts(again[geometry.positions(sample)]):
                break
        return _compared(labels, again, geometry.counts)

    jaccards, agreements = zip(*threads.each(refit, range(task.resamples)), strict=True)
    return np.mean(jaccards, axis=0), np.mean(agreements, axis=0)


def _compared(labels: np.ndarray, again: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each cluster's Jaccard index with its match in `again`, and whether each row is in that match."""
    shared = criteria.overlaps(labels, again, counts)
    overlap = shared / (shared.sum(axis=1, keepdims=True) + shared.sum(axis=0) - shared).clip(1)
    clusters, matches = linear_sum_assignment(-overlap)
    jaccard, partners = np.zeros(len(shared)), np.full(len(shared), -1)
    jaccard[clusters], partners[clusters] = overlap[clusters, matches], matches
    return jaccard, partners[labels] == again
