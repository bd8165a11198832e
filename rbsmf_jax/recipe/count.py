"""The number of clusters: a few quick candidates try each k, and a judge of their own compares them."""

import dataclasses
import itertools
from collections.abc import Iterable
from statistics import fmean

import numpy as np
from scipy import special

from rbsmf_jax.recipe import criteria, judge, partitions
from rbsmf_jax.recipe.candidates import Candidate
from rbsmf_jax.recipe.constants import RECIPE
from rbsmf_jax.recipe.eigenpairs import Eigenpairs
from rbsmf_jax.recipe.geometry import Geometry
from rbsmf_jax.recipe.grouping import Choice
from rbsmf_jax.support import threads

DROPS = ("agreement", "mean cut", "mean worst cut", "mean likelihood", "mean modularity", "mean silhouette")
"""The judge also sees how far these fall at the next k, which splits a real group if this one is right."""


@dataclasses.dataclass(frozen=True)
class Attempt:
    scout: str
    k: int
    labels: np.ndarray
    measured: dict[str, float]


def attempts(geometry: Geometry, names: Iterable[str]) -> list[Attempt]:
    """Each scout's partition for each k worth trying: a ladder, and each graph's largest eigengap."""
    most = min(RECIPE.most_clusters, int(geometry.counts.sum()) // 3, len(geometry.rows))
    scouts = [Candidate.named(name) for name in names]
    found = threads.each(lambda scout: _eigenpairs(geometry, scout, most + 1), scouts)
    spectra = dict(zip(scouts, found, strict=True))
    gaps = {  # the one after the k-th eigenvalue stands at k
        scout: np.diff(np.log(np.append(spectrum[0], 1) + RECIPE.least_cut), prepend=0)
        for scout, spectrum in spectra.items()
        if spectrum
    }
    ladder = np.rint(np.geomspace(2, most, RECIPE.tried_counts)).astype(int)
    views = list(dict.fromkeys(scout.view for scout in scouts))
    wanted = [f"{view}: {criterion}" for view in views for criterion in criteria.OF_A_VIEW]

    def for_count(k: int) -> list[Attempt]:
        rivals = [_partition(geometry, scout, spectra[scout], k) for scout in scouts]
        measures = [criteria.measure(geometry, wanted, labels) for labels in rivals]
        measures = judge.with_agreement(measures, rivals, geometry.counts)
        mean_gap, found = np.mean([gap[k] for gap in gaps.values()]), []
        for scout, labels, values in zip(scouts, rivals, measures, strict=True):
            measured = {name: values[name] for name in ("agreement", "evenness", "smallest")}
            measured |= {"log k": np.log(k), "squared log k": np.log(k) ** 2}
            measured |= {
                "own eigengap": gaps[scout][k] if scout in gaps else mean_gap,
                "mean eigengap": mean_gap,
            }
            for criterion in criteria.OF_A_VIEW:
                measured[f"own {criterion}"] = values[f"{scout.view}: {criterion}"]
                measured[f"mean {criterion}"] = fmean(values[f"{view}: {criterion}"] for view in views)
            found.append(Attempt(scout.name, k, labels, measured))
        return found

    tried = np.union1d(ladder, [2 + gap[2 : most + 1].argmax() for gap in gaps.values()])
    found_at = threads.each(for_count, tried.tolist())
    for coarse, fine in zip(found_at, [*found_at[1:], found_at[-1]], strict=True):
        for attempt, finer in zip(coarse, fine, strict=True):
            drops = {f"drop in {name}": attempt.measured[name] - finer.measured[name] for name in DROPS}
            attempt.measured.update(drops)
    return list(itertools.chain(*found_at))


def _eigenpairs(geometry: Geometry, scout: Candidate, count: int) -> Eigenpairs | None:
    """Those of the scout's graph, if it has one. A user's graph stands in for every scout's."""
    if geometry.own_graph is not None:
        return geometry.eigenpairs("", "own", count)
    return geometry.eigenpairs(scout.view, scout.method, count) if scout.uses_graph else None


def _partition(geometry: Geometry, scout: Candidate, spectrum: Eigenpairs | None, k: int) -> np.ndarray:
    """One quick k-means run."""
    if spectrum:
        points = partitions.diffusion_map(spectrum[0][: 2 * k], spectrum[1][:, : 2 * k], k)
    else:
        points = geometry.points(scout.view)
    labels = partitions.kmeans(points, geometry.counts, k, geometry.seed, runs=0 if spectrum else 1)
    return partitions.with_none_empty(labels, k, np.zeros(len(labels), bool))


def choose(geometry: Geometry, least: int, structured: bool) -> Choice:
    """The k, from `least`, of the attempt that agrees best with those that the judge believes in.

    Where it hesitates between a coarse and a fine grouping, that is one between them.
    """
    n = len(geometry.rows)
    if n < RECIPE.fewest_compared:  # a handful of much repeated rows are the clusters themselves
        repeated = bool(geometry.counts.mean() >= 2 * RECIPE.prototype_rows)
        return Choice(max(least, n if repeated else 1), np.zeros(0, int), np.zeros(0), repeated)
    referee = judge.load()[geometry.viewer.kind]["count"]
    found = attempts(geometry, referee.priors)
    odds = special.softmax(referee.scores([a.measured for a in found], [a.scout for a in found]))
    believed = np.argsort(-odds, kind="stable")[: RECIPE.believed_attempts]
    labels = [attempt.labels for attempt in found]
    agreements = criteria.adjusted_rands(labels, [labels[at] for at in believed], geometry.counts)
    counts = np.unique([attempt.k for attempt in found])
    evidence = np.average(agreements, axis=1, weights=odds[believed]).reshape(len(counts), -1).max(axis=1)
    best = counts[np.where(counts >= least, evidence, -1).argmax()] if structured else 1
    return Choice(max(int(best), least), counts, evidence, structured)
