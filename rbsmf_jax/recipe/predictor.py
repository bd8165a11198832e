"""What a fit leaves behind to place any sample. A saved model stores every field, the constants too."""

import dataclasses

import numpy as np

from rbsmf_jax.recipe import matrix, neighbours
from rbsmf_jax.recipe.constants import RECIPE
from rbsmf_jax.recipe.impute import Imputer
from rbsmf_jax.recipe.matrix import Matrix
from rbsmf_jax.recipe.prepared import are_empty
from rbsmf_jax.recipe.scale import Scaler
from rbsmf_jax.recipe.views import View


@dataclasses.dataclass(frozen=True)
class Ballot:
    """Points of a view that vote on the queries near them."""

    points: np.ndarray
    memberships: np.ndarray
    """Points × clusters."""
    support: np.ndarray
    """From 0 to 1: how sure the fit was of each point's cluster."""
    voters: int
    sharpness: float
    coincident: float = 1e-11
    """A point within this squared distance of a query votes alone."""

    def __call__(self, queries: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each query's memberships, and its support."""
        count = min(self.voters, len(self.points))
        indices, squares = neighbours.find(self.points, queries, count)
        gaps = squares.astype(float) + 1e-3 * self.coincident
        weights = (gaps[:, :1] / gaps) ** self.sharpness
        weights[squares[:, 0] < self.coincident, 1:] = 0
        weights = (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)
        votes = neighbours.as_matrix(indices, weights, len(self.points))
        return votes @ self.memberships, votes @ self.support


@dataclasses.dataclass(frozen=True)
class Predictor:
    imputer: Imputer
    """Its scaler also sets the units of `centres`."""
    view: View
    ballot: Ballot
    centres: np.ndarray
    typical: float
    """The median distance of a sample from its centre."""
    empty_is_missing: bool
    """Whether a row of zeros says nothing, as an empty document does."""
    ordinary_score: float = RECIPE.outlier_score
    """Past this outlier score, confidence falls in proportion."""

    def place(self, x: Matrix, missing: bool) -> tuple[np.ndarray, np.ndarray]:
        """The memberships and the support of an encoded matrix's rows."""
        return self.ballot(self.view(self.imputer(x) if missing else x))

    def assess(self, x: Matrix, missing: bool) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each row's cluster, confidence and outlier score."""
        filled = self.imputer(x) if missing else x
        memberships, support = self.place(filled, missing=False)
        labels = memberships.argmax(axis=1)
        distances = scaled_distances(filled, self.imputer.scaler, self.centres, labels)
        return labels, *self.weigh(x, missing, distances, memberships.max(axis=1) * support)

    def weigh(
        self, x: Matrix, missing: bool, distances: np.ndarray, support: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The confidence and the outlier score of rows that lie this far from their centres."""
        scores, observed = distances / self.typical, np.ones(len(distances))
        if missing:
            observed -= matrix.map_cells(np.isnan, x).sum(axis=1) / x.shape[1]
        if self.empty_is_missing:
            empty = are_empty(x)
            observed[empty], scores[empty] = 0, self.ordinary_score
        trust = observed * self.ordinary_score / scores.clip(self.ordinary_score)
        return support.clip(0, 1) * trust, scores


def scaled_distances(x: Matrix, scaler: Scaler, centres: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """From each scaled row to the centre of its label."""

    def of_run(rows: slice) -> np.ndarray:
        return matrix.distances(scaler(matrix.row_run(x, rows)), centres, labels[rows])

    return np.concatenate(matrix.by_blocks(of_run, x))
