"""What a fit found."""

import dataclasses

import numpy as np

from rbsmf_jax.recipe.count import Choice
from rbsmf_jax.recipe.learned_graph import LearnedGraph
from rbsmf_jax.recipe.predictor import Predictor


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
