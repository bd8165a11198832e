"""Which features set a cluster, or a sample, apart."""

import dataclasses
from typing import NamedTuple, Self, TypeAlias

import numpy as np
from scipy import sparse
from sklearn.preprocessing import StandardScaler
from sklearn.utils import gen_batches

from rbsmf_jax.estimators.rbsmf import RBSMF
from rbsmf_jax.io.samples import Samples, numbered

Matrix: TypeAlias = np.ndarray | sparse.csr_array


class Contrast(NamedTuple):
    """A feature's value beside the one that it is compared with."""

    name: str
    value: float
    usual: float
    deviations: float


@dataclasses.dataclass(frozen=True)
class Features:
    """The name, the mean and the standard deviation of each column."""

    names: list[str]
    mean: np.ndarray
    spread: np.ndarray

    @classmethod
    def measure(cls, x: Matrix, names: list[str], rows: np.ndarray) -> Self:
        """From the observed cells of `rows`, a few million at a time."""
        scaler = StandardScaler(with_mean=False)
        with np.errstate(invalid="ignore", divide="ignore"):  # a column with no observed cell
            for batch in gen_batches(len(rows), 2**22 * x.shape[0] // max(x.size, 1) + 1):
                scaler.partial_fit(x[rows[batch]].astype(float))
        return cls(names, scaler.mean_, scaler.scale_)

    def contrasts(self, values: np.ndarray, usual: np.ndarray, count: int) -> list[Contrast]:
        """The features in which `values` are the most standard deviations from `usual`."""
        deviations = np.nan_to_num((values - usual) / self.spread)
        top = np.argsort(-np.abs(deviations), kind="stable")[:count]
        return [Contrast(self.names[j], values[j], usual[j], deviations[j]) for j in top if deviations[j]]


def named_columns(model: RBSMF, samples: Samples) -> tuple[Matrix, list[str]]:
    """The samples as the model's numbers, and what the user calls each column."""
    x, names = model.encode(samples.x)
    if not hasattr(model, "feature_names_in_"):
        names = samples.feature_names or [f"column {number}" for number in numbered(len(names))]
    return x, names


def drivers(x: Matrix, names: list[str], labels: np.ndarray, rival: np.ndarray) -> list[str]:
    """The three features whose variance `labels` explains best, beyond what `rival` does."""
    rows = np.arange(0, len(labels), len(labels) // 5000 + 1)
    overall = Features.measure(x, names, rows)

    def explained(partition: np.ndarray) -> np.ndarray:
        clusters = (rows[partition[rows] == cluster] for cluster in np.unique(partition[rows]))
        squares = (len(own) * (Features.measure(x, names, own).mean - overall.mean) ** 2 for own in clusters)
        return np.sum([np.nan_to_num(square / overall.spread**2) for square in squares], axis=0)

    return [names[j] for j in np.argsort(explained(rival) - explained(labels), kind="stable")[:3]]
