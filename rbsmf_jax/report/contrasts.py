"""Which features set a cluster, or a sample, apart."""

import dataclasses
from typing import NamedTuple, Self

import numpy as np
from sklearn.preprocessing import StandardScaler
from sklearn.utils import gen_batches

from rbsmf_jax.recipe.matrix import Matrix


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
