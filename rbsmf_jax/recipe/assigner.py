"""What a fit leaves behind to place any sample, old or new."""

import dataclasses

import numpy as np
from scipy import sparse

from rbsmf_jax.recipe import matrix, search
from rbsmf_jax.recipe.impute import Imputer
from rbsmf_jax.recipe.scale import Scaler
from rbsmf_jax.recipe.view import View

VOTERS = 8
ORDINARY_SCORE = 3.0
"""Past this outlier score, confidence falls in proportion."""


def vote(points: np.ndarray, memberships: np.ndarray, queries: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The queries' memberships, and the nearest point of each.

    Neighbours vote by inverse squared distance, so a sample of the fit gets its own row back.
    """
    count = min(VOTERS, len(points))
    indices, squares = search.nearest(points, queries, count)
    weights = 1 / (squares.astype(float) + 1e-14)
    weights[squares[:, 0] < 1e-11, 1:] = 0  # the same sample, up to rounding
    weights = (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)
    offsets = np.arange(len(queries) + 1) * count
    voters = sparse.csr_array((weights.ravel(), indices.ravel(), offsets), (len(queries), len(points)))
    return voters @ memberships, indices[:, 0]


@dataclasses.dataclass(frozen=True)
class Assigner:
    scaler: Scaler
    imputer: Imputer
    view: View
    points: np.ndarray
    """The fit's distinct samples in the view."""
    memberships: np.ndarray
    centres: np.ndarray
    """The clusters' means in scaled units."""
    typical: float
    """The median distance of a sample from its centre."""

    def place(self, x: matrix.Matrix, missing: bool) -> tuple[matrix.Matrix, np.ndarray]:
        """The scaled rows of an encoded matrix, and their memberships."""
        scaled = self.scaler(x)
        scaled = self.imputer(scaled) if missing else scaled
        return scaled, vote(self.points, self.memberships, self.view(scaled))[0]

    def judge(
        self, distances: np.ndarray, memberships: np.ndarray, observed: np.ndarray | float
    ) -> tuple[np.ndarray, np.ndarray]:
        """The confidence and outlier score of samples this far from their centres, and this complete."""
        scores = distances / self.typical
        trust = observed * ORDINARY_SCORE / scores.clip(ORDINARY_SCORE)
        return memberships.max(axis=1).clip(0, 1) * trust, scores
