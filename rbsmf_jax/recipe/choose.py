"""The number of clusters, read from one graph's spectrum beside that of structureless data."""

import dataclasses

import numpy as np
from scipy import linalg, sparse

from rbsmf_jax.recipe import affinity, start
from rbsmf_jax.recipe.matrix import representatives
from rbsmf_jax.recipe.samples import Prepared
from rbsmf_jax.recipe.view import View

MOST_CLUSTERS = 60
MOST_SAMPLES = 10_000


@dataclasses.dataclass(frozen=True)
class Choice:
    """The chosen k and the reasons for it."""

    k: int
    """The candidate with the most evidence, or 1 without structure; at least the number of known classes."""
    candidates: np.ndarray
    evidence: np.ndarray
    """For each candidate: how long a walk stays inside that many clusters, plus the gap that follows."""
    structured: bool
    """Whether the graph is clearly easier to cut than that of uniform noise with the same spread."""


def _eigenvalues(graph: sparse.csr_array, count: int, rng: np.random.Generator) -> np.ndarray:
    return start.spectrum(affinity.to_edges(affinity.normalised(graph)), count, rng)[0]


def _smooth_graph(points: np.ndarray) -> sparse.csr_array:
    """A graph with a wide local scale, which chance gaps between samples do not cut."""
    count = min(int(np.clip(0.8 * np.sqrt(len(points)), 8, 24)), len(points) // 8 + 2)
    return affinity.affinity(points, count, local=count)


def choose(
    samples: Prepared, graph: sparse.csr_array | None, whiten: bool, least: int, rng: np.random.Generator
) -> Choice:
    """Scores every k from 2 to 60, and to a third of the samples, without clustering once.

    With the Laplacian's eigenvalues λ in units of the noise's third, (Σ_{j≤k} exp(−λ_j) − 1) / k bounds the
    Markov stability of any k clusters (Delvenne, Yaliraki and Barahona 2010). A gap after λ_k adds to it.
    """
    ordinary = samples.ordinary[samples.rows]
    chosen, twins = representatives(samples.counts[ordinary], MOST_SAMPLES)
    rows = samples.rows[ordinary][chosen]
    n = len(rows)
    if n < 9:  # too few for a spectrum; a handful of much repeated rows are the clusters themselves
        repeated = bool(twins.mean() >= 5)
        return Choice(max(least, n * repeated), np.zeros(0, int), np.zeros(0), structured=repeated)
    points = View.fit(samples.scaled, rows, None, whiten)(samples.scaled[rows])
    spread = linalg.svdvals(points - points.mean(axis=0))
    ranks = rng.permuted(np.indices((n, len(spread)), np.float32)[0], axis=0)  # uniform, with no chance gaps
    uniform = _smooth_graph(ranks / n * spread)
    noise = _eigenvalues(affinity.with_twins(uniform, np.full(n, np.median(twins))), min(8, n // 3), rng)
    graph = affinity.with_twins(_smooth_graph(points), twins) if graph is None else graph
    values = _eigenvalues(graph, min(MOST_CLUSTERS + 1, n // 3 + 1), rng)

    units, counts = np.append(0, values[1:] / noise[2]), np.arange(1, len(values))
    evidence = (np.cumsum(np.exp(-units[:-1])) - 1) / counts + 0.1 * np.diff(np.log(units + 0.02))
    # Chance alone cuts a small or narrow sample more easily, and unrepeated points on a line most.
    columns, size = np.count_nonzero(samples.scaler.gain), twins.sum()
    chance = 10 + 5000 / n if columns == 1 and size < 5 * n else (1.5 + 4 / columns**2) * (1 + 20 / size)
    structured = bool(np.max(noise[1:] / values[1 : len(noise)]) > chance)
    best = counts[1:][np.where(counts[1:] >= least, evidence[1:], -np.inf).argmax()] if structured else 1
    return Choice(max(int(best), least), counts[1:], evidence[1:], structured)
