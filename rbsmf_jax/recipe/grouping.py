"""What a fit found."""

import dataclasses

import numpy as np

from rbsmf_jax.recipe.learned_graph import LearnedGraph
from rbsmf_jax.recipe.predictor import Predictor


@dataclasses.dataclass(frozen=True)
class Choice:
    """The chosen k and the reasons for it."""

    k: int
    """The candidate with the most evidence, or 1 without structure; at least the number of known classes."""
    candidates: np.ndarray
    evidence: np.ndarray
    """For each candidate k: the ARI that the judge expects of it."""
    structured: bool
    """Whether the data is clearly more than one cloud."""

    @property
    def capped(self) -> bool:
        """Whether k is the largest that was tried, so that there may be more clusters."""
        return len(self.candidates) > 1 and bool(self.k == self.candidates[-1])


@dataclasses.dataclass(frozen=True)
class Standing:
    """How one candidate did."""

    name: str
    k: int
    score: float
    ari: float
    """With the fit's labels."""
    description: str
    alternative: int | None
    """Its row in the alternatives, if it is one."""


@dataclasses.dataclass(frozen=True)
class Coordinates:
    """What could give single samples away, and so is saved only on request."""

    points: np.ndarray
    """The distinct samples in the winner's view; `graph.places` gives each row's."""
    indicator: np.ndarray
    graph: LearnedGraph


@dataclasses.dataclass(frozen=True)
class Grouping:
    """A finished fit. Arrays have an entry for each row of the input, unless they are about clusters."""

    predictor: Predictor
    names: list[str]
    labels: np.ndarray
    start_labels: np.ndarray
    confidence: np.ndarray
    outlier_scores: np.ndarray
    centres: np.ndarray
    residuals: np.ndarray
    converged: bool
    structured: bool
    missing: int
    choice: Choice | None
    standings: list[Standing]
    alternatives: np.ndarray
    """Alternatives × rows."""
    cluster_stability: np.ndarray | None
    sample_stability: np.ndarray | None
    coordinates: Coordinates | None
