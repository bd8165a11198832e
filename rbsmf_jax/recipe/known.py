"""Partial labels: how they are read, and how they enter the graph and the start."""

import dataclasses
import re
from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.optimize import linear_sum_assignment

from rbsmf_jax.support.errors import InputError
from rbsmf_jax.support.text import to_labels


@dataclasses.dataclass(frozen=True)
class Known:
    """The labels that a user knows."""

    codes: np.ndarray
    """For each sample an index into `names`, or −1."""
    names: list[str]

    @classmethod
    def read(cls, labels: Any, n: int, index: Any = None) -> Self:
        """Takes numbers or text; −1, None, NaN and the spellings of a missing cell mean unknown.

        A Series that holds the data's `index` is matched to it, and anything else is read in order.
        """
        if labels is None:
            return cls(np.full(n, -1), [])
        import pandas as pd

        if isinstance(labels, pd.Series) and index is not None and index.is_unique:
            labels = (
                labels.loc[index] if index.isin(labels.index).all() and labels.index.is_unique else labels
            )
        labels = np.asarray(labels, object)
        if labels.shape != (n,):
            raise InputError(f"partial_labels must have an entry for each of {n} samples, not {labels.shape}")
        codes, values = pd.factorize(labels)
        texts = [re.sub(r"^(-?\d+)\.0+$", r"\1", text or "-1") for text in to_labels(values)]
        names = sorted(set(texts) - {"-1"})
        numbers = {name: i for i, name in enumerate(names)}
        return cls(np.array([*(numbers.get(text, -1) for text in texts), -1])[codes], names)

    def clusters(self, k: int) -> tuple[np.ndarray, list[str]]:
        """Each sample's cluster or −1, and the k names. Labels from 0 to k − 1 keep their numbers."""
        if len(self.names) > k:
            raise InputError(f"the known labels name {len(self.names)} classes, more than the {k} clusters")
        numbers = [str(i) for i in range(k)]
        if set(self.names) <= set(numbers):
            return np.array([*map(int, self.names), -1])[self.codes], numbers
        return self.codes, self.names + [f"unnamed {i}" for i in range(len(self.names), k)]


def constrain(graph: sparse.csr_array, known: np.ndarray) -> sparse.csr_array:
    """Cuts the edges between different known labels, and chains the samples that share one."""
    pairs = graph.tocoo()
    a, b = known[pairs.row], known[pairs.col]
    kept = sparse.csr_array((pairs.data * ((a < 0) | (b < 0) | (a == b)), pairs.coords), graph.shape)
    rows = np.flatnonzero(known >= 0)
    rows = rows[np.argsort(known[rows], kind="stable")]
    weights = (known[rows[:-1]] == known[rows[1:]]) * pairs.data.mean()
    chain = sparse.csr_array((weights, (rows[:-1], rows[1:])), graph.shape)
    return kept + chain + chain.T


def seeds(known: np.ndarray, unaided: np.ndarray, embedding: np.ndarray) -> np.ndarray:
    """`known`, with seeds for the clusters that have no label: the cores of the spare `unaided` ones."""
    k, seeded = unaided.max() + 1, known.copy()
    overlap = np.zeros((max(k, known.max() + 1), k))
    np.add.at(overlap, (known[known >= 0], unaided[known >= 0]), 1)
    count = max(int(np.median(overlap.sum(axis=1)[overlap.any(axis=1)])), 1)
    for label, cluster in zip(*linear_sum_assignment(-overlap), strict=True):
        rows = np.flatnonzero((unaided == cluster) & (known < 0))
        if not overlap[label].any() and len(rows):
            seeded[rows[np.argsort(-embedding[rows] @ embedding[rows].mean(axis=0))[:count]]] = label
    return seeded
