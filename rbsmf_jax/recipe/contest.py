"""Every candidate on the same rows, and the judge's verdict."""

import dataclasses
import functools
from collections import ChainMap, Counter
from collections.abc import Sequence
from typing import Self

import numpy as np
from scipy import special

from rbsmf_jax.recipe import criteria, guidance, judge
from rbsmf_jax.recipe.candidates import Candidate
from rbsmf_jax.recipe.constants import RECIPE
from rbsmf_jax.recipe.geometry import Geometry
from rbsmf_jax.support import threads

FOR_OWN_GRAPH = judge.Judge(
    weights={"whitened: cut": 1.0, "whitened: likelihood": 1e-3},
    spreads={"whitened: cut": 1.0, "whitened: likelihood": 1.0},
    priors={"whitened own": 0.0, "whitened kmeans": 0.0},
)
"""The user's graph decides. The data only joins components that it leaves apart."""


@dataclasses.dataclass(frozen=True)
class Contest:
    """The candidates, best first."""

    geometry: Geometry
    candidates: list[Candidate]
    partitions: list[np.ndarray]
    measured: list[dict[str, float]]
    scores: np.ndarray

    @classmethod
    def run(cls, geometry: Geometry, given: np.ndarray, is_sample: bool = False) -> Self:
        """`given` holds each row's known cluster, or −1."""
        candidates = entrants(geometry)
        if geometry.k == 1:
            return cls(geometry, candidates[:1], [np.zeros(len(given), np.int32)], [{}], np.zeros(1))
        trials = [given, *_without_each_half(given, geometry.k)]
        found, *retried = attempt(candidates, geometry, trials)
        measured = threads.each(functools.partial(_measure, geometry), found)
        scores = _scores(geometry, [candidate.name for candidate in candidates], found, measured)
        if is_sample:
            scores += [RECIPE.sample_handicap if c.gains_from_rows else 0 for c in candidates]
        for rest, partitions in zip(trials[1:], retried, strict=True):  # the hidden labels test them
            hidden = rest != given
            scores += np.sum(np.array(partitions)[:, hidden] == given[hidden], axis=1) / np.sum(given >= 0)
        order = np.argsort(-scores.round(9), kind="stable")
        return cls(
            geometry,
            candidates=[candidates[at] for at in order],
            partitions=[found[at] for at in order],
            measured=[measured[at] for at in order],
            scores=scores[order],
        )

    @property
    def odds(self) -> np.ndarray:
        """Each candidate's say in the confidence and the stability. They sum to 1."""
        return special.softmax(self.scores / RECIPE.temperature)

    def lead(self, labels: np.ndarray, rival: np.ndarray) -> float:
        """How much better the judge likes one variant of the winner's partition than another."""
        if self.geometry.k == 1 or len(np.unique(labels)) < self.geometry.k:
            return -np.inf
        names = [candidate.name for candidate in (self.candidates[0], *self.candidates)]
        measured = [_measure(self.geometry, labels), _measure(self.geometry, rival), *self.measured[1:]]
        scores = _scores(self.geometry, names, [labels, rival, *self.partitions[1:]], measured)
        return scores[0] - scores[1]

    def accepts(self, labels: np.ndarray) -> bool:
        """Whether this partition is not clearly worse than the winner's."""
        return self.lead(labels, self.partitions[0]) >= -RECIPE.runner_up_gap

    def alternatives(self, labels: np.ndarray) -> list[int]:
        """The best candidates that really differ from `labels` and from each other."""
        agreements = criteria.adjusted_rands(
            self.partitions, [*self.partitions, labels], self.geometry.counts
        )
        chosen: list[int] = []
        for at, lag in enumerate(self.scores[0] - self.scores):
            if agreements[at, [*chosen, -1]].max() < RECIPE.alike and lag < RECIPE.runner_up_gap:
                chosen.append(at)
        return chosen[: RECIPE.most_alternatives]


def entrants(geometry: Geometry) -> list[Candidate]:
    """The candidates for this kind of data. Unscaled data has fewer views, and so fewer candidates."""
    named = map(Candidate.named, _referee(geometry).priors)
    return list(dict.fromkeys(dataclasses.replace(c, view=geometry.viewer.resolve(c.view)) for c in named))


def attempt(
    candidates: Sequence[Candidate], geometry: Geometry, trials: Sequence[np.ndarray]
) -> list[list[np.ndarray]]:
    """For each set of known labels, each candidate's partition. A view's candidates share a core."""

    def of_view(view: str) -> dict[Candidate, list[np.ndarray]]:
        first = functools.cache(lambda start: start.partition(geometry))
        found: dict[Candidate, list[np.ndarray]] = {}
        for candidate in candidates:
            if candidate.view == view:
                unaided = first(dataclasses.replace(candidate, finish=""))
                found[candidate] = [guidance.guided(candidate, geometry, unaided, g) for g in trials]
        return found

    views = [view for view, _ in Counter(candidate.view for candidate in candidates).most_common()]
    found = ChainMap(*threads.each(of_view, views))
    return [[found[candidate][trial] for candidate in candidates] for trial in range(len(trials))]


def score(geometry: Geometry, partitions: Sequence[np.ndarray]) -> np.ndarray:
    """The judge's verdict on partitions that no candidate made."""
    measured = threads.each(functools.partial(_measure, geometry), partitions)
    return _scores(geometry, [""] * len(partitions), partitions, measured)


def _without_each_half(given: np.ndarray, k: int) -> list[np.ndarray]:
    """The known labels with one half of each class hidden, and then the other; nothing if they are few."""
    known = np.flatnonzero(given >= 0)
    if len(known) < 2 * k:
        return []
    known = known[np.argsort(given[known], kind="stable")]
    return [np.where(np.isin(np.arange(len(given)), half), -1, given) for half in (known[::2], known[1::2])]


def _referee(geometry: Geometry) -> judge.Judge:
    if geometry.own_graph is not None:
        return FOR_OWN_GRAPH
    return judge.load()[geometry.viewer.kind]["candidates"]


def _measure(geometry: Geometry, labels: np.ndarray) -> dict[str, float]:
    return criteria.measure(geometry, _referee(geometry).weights, labels)


def _scores(
    geometry: Geometry,
    names: Sequence[str],
    partitions: Sequence[np.ndarray],
    measured: Sequence[dict[str, float]],
) -> np.ndarray:
    measured = judge.with_agreement(measured, partitions, geometry.counts)
    return _referee(geometry).scores(measured, names)
