"""Candidates: a view, a way to draw a first partition in it, and perhaps a mixture that improves that."""

import dataclasses

import numpy as np

from rbsmf_jax.recipe import mixtures, partitions, trees
from rbsmf_jax.recipe.constants import RECIPE
from rbsmf_jax.recipe.geometry import Geometry

_VIEWS = {
    "raw": "the values as they are",
    "whitened": "rescaled columns with the strongest trends levelled",
    "unskewed": "standardised columns with long tails logged",
    "weighted": "logged columns, weighted by how much they depend on others",
    "linear": "standardised columns, weighted by how much they depend on others",
    "profile": "the rows' profiles",
    "detailed": "the rows' profiles in fine detail",
    "levelled": "the rows' profiles with the strongest trends levelled",
    "leading": "the strongest trends in the rows' profiles",
    "logged": "standardised logarithms",
}
_METHODS = {
    "near": "groups of near neighbours",
    "far": "groups of wide neighbourhoods",
    "own": "groups in your graph",
    "kmeans": "compact groups",
    "tree": "connected groups of similar sizes",
    "uneven": "connected groups of unequal sizes",
    "loose": "connected groups of any size",
}
_FINISHES = {
    "": "",
    "mixture": ", reshaped by a robust mixture",
    "topics": ", reshaped as topics",
}


@dataclasses.dataclass(frozen=True)
class Candidate:
    view: str
    method: str
    finish: str = ""
    merges: bool = False
    """Whether a graph is cut into 2k clusters, which are then merged along it."""

    @classmethod
    def named(cls, name: str) -> "Candidate":
        view, method, *rest = name.split()
        return cls(view, method, "".join(word for word in rest if word != "merged"), "merged" in rest)

    @property
    def name(self) -> str:
        return " ".join(filter(None, [self.view, self.method, "merged" if self.merges else "", self.finish]))

    @property
    def description(self) -> str:
        """
        >>> Candidate.named("raw kmeans mixture").description
        'compact groups, reshaped by a robust mixture, in the values as they are'
        """
        merging = ", cut finely and merged" if self.merges else ""
        return f"{_METHODS[self.method]}{merging}{_FINISHES[self.finish]}, in {_VIEWS[self.view]}"

    @property
    def uses_graph(self) -> bool:
        return self.method in ("near", "far", "own")

    @property
    def gains_from_rows(self) -> bool:
        """A near graph gets finer with more rows. Other methods, and mixtures, see as much in a sample."""
        return self.method == "near" and not self.finish

    def embedding(self, geometry: Geometry) -> np.ndarray:
        """The diffusion map of a candidate that uses a graph."""
        return geometry.embedding(self.view, self.method)

    def partition(self, geometry: Geometry, guess: np.ndarray | None = None) -> np.ndarray:
        """The first partition, which no label guides. `guess` comes from a sample of the rows."""
        k, counts = geometry.k, geometry.counts
        if self.merges:
            pieces = min(2 * k, len(counts))
            finer = partitions.kmeans(self.embedding(geometry), counts, pieces, geometry.seed)
            return partitions.merged(geometry.graph(self.view, self.method), finer, k)
        if self.uses_graph:
            return partitions.kmeans(self.embedding(geometry), counts, k, geometry.seed, guess)
        if self.method == "kmeans":
            return partitions.kmeans(geometry.points(self.view), counts, k, geometry.seed)
        even, loose = RECIPE.even_gini, RECIPE.loose_gini
        gini = {"tree": even, "uneven": (even + loose) / 2, "loose": loose}[self.method]
        return trees.genie(geometry.tree(self.view), counts, k, gini)

    def finished(self, geometry: Geometry, labels: np.ndarray, held: np.ndarray) -> np.ndarray:
        """`labels` after the mixture, if any, with no cluster empty. The `held` ones stay."""
        k = geometry.k
        labels = partitions.with_none_empty(labels, k, held)
        if not self.finish:
            return labels
        if self.finish == "mixture":
            improved = mixtures.robust(geometry, self.view, labels, k, held)
        else:
            improved = mixtures.topics(geometry, labels, k, held)
        return improved if len(np.unique(improved)) == k else labels
