"""Every candidate on the same rows, and the judge's verdict."""

import dataclasses
from typing import Self

import numpy as np
from scipy import special

from rbsmf_jax.recipe import criteria, judge, partial_labels
from rbsmf_jax.recipe.candidates import Candidate
from rbsmf_jax.recipe.constants import RECIPE
from rbsmf_jax.recipe.geometry import Geometry

MOST_ALTERNATIVES = 3
FOR_OWN_GRAPH = ("whitened own", "whitened kmeans")


@dataclasses.dataclass(frozen=True)
class Contest:
    """The candidates, best first."""

    geometry: Geometry
    candidates: list[Candidate]
    partitions: list[np.ndarray]
    scores: np.ndarray

    @classmethod
    def run(cls, geometry: Geometry, given: np.ndarray, is_sample: bool = False) -> Self:
        """`given` holds each row's known cluster, or −1."""
        candidates = entrants(geometry)
        if geometry.k == 1:
            return cls(geometry, candidates[:1], [np.zeros(len(given), np.int32)], np.zeros(1))
        found = guide_all(candidates, geometry, given)
        scores = _scores(geometry, candidates, found)
        if is_sample:
            scores += [RECIPE.sample_handicap if c.gains_from_rows else 0 for c in candidates]
        known = np.flatnonzero(given >= 0)
        if len(known) >= 2 * geometry.k:  # each half of the labels tests the partitions that the other guides
            known = known[np.argsort(given[known], kind="stable")]
            for half in known[::2], known[1::2]:
                rest = given.copy()
                rest[half] = -1
                scores += np.sum(
                    np.array(guide_all(candidates, geometry, rest))[:, half] == given[half], axis=1
                ) / len(known)
        order = np.argsort(-scores.round(9), kind="stable")
        return cls(geometry, [candidates[i] for i in order], [found[i] for i in order], scores[order])

    def prefers(self, labels: np.ndarray, rival: np.ndarray) -> bool:
        """Whether the judge likes one variant of the winner's partition better than another."""
        if self.geometry.k == 1 or len(np.unique(labels)) < self.geometry.k:
            return False
        candidates = [self.candidates[0], *self.candidates]
        scores = _scores(self.geometry, candidates, [labels, rival, *self.partitions[1:]])
        return bool(scores[0] >= scores[1])

    def support(self, labels: np.ndarray) -> np.ndarray:
        """For each row, from 0 to 1: how far the good candidates keep it with the rest of its cluster."""
        says = special.softmax(self.scores / RECIPE.temperature)
        support = np.zeros(len(labels))
        for say, other in zip(says, self.partitions, strict=True):
            shared = criteria.overlaps(labels, other, self.geometry.counts)
            support += say * (shared / shared.max(axis=1, keepdims=True).clip(1))[labels, other]
        return support

    def alternatives(self, labels: np.ndarray) -> list[int]:
        """The best candidates that agree less than half with `labels` and with each other."""
        chosen: list[int] = []
        for at, other in enumerate(self.partitions):
            rivals = [labels, *(self.partitions[i] for i in chosen)]
            differs = all(
                criteria.adjusted_rand(other, rival, self.geometry.counts) < 0.5 for rival in rivals
            )
            if differs and self.scores[at] > self.scores[0] - RECIPE.runner_up_gap:
                chosen.append(at)
        return chosen[:MOST_ALTERNATIVES]


def entrants(geometry: Geometry) -> list[Candidate]:
    """The candidates for this kind of data. Unscaled data has fewer views, and so fewer candidates."""
    if geometry.own_graph is not None:
        return [Candidate.named(name) for name in FOR_OWN_GRAPH]
    named = map(Candidate.named, judge.load()[geometry.viewer.kind]["candidates"].priors)
    return list(dict.fromkeys(dataclasses.replace(c, view=geometry.viewer.resolve(c.view)) for c in named))


def guide_all(candidates: list[Candidate], geometry: Geometry, given: np.ndarray) -> list[np.ndarray]:
    """Each candidate's partition. Those that differ only in their finish share their first partition."""
    found = []
    for candidate in candidates:
        first = (candidate.view, candidate.method)
        if first not in geometry.memory:
            geometry.memory[first] = candidate.partition(geometry)
        found.append(partial_labels.guided(candidate, geometry, geometry.memory[first], given))
    return found


def _scores(geometry: Geometry, candidates: list[Candidate], partitions: list[np.ndarray]) -> np.ndarray:
    if geometry.own_graph is None:
        return judge.score(geometry, partitions, [candidate.name for candidate in candidates])
    # The user's graph decides. The data only joins components that it leaves apart.
    points = geometry.in_noise_units("whitened", RECIPE.mixture_axes)
    cuts = [criteria.on_graph(geometry.own_graph, labels)["cut"] for labels in partitions]
    fits = [criteria.in_space(points, geometry.counts, labels)["likelihood"] for labels in partitions]
    return np.array(cuts) + 1e-3 * np.array(fits)
