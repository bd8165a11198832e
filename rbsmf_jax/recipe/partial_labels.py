"""The labels that a user knows, read from a list or matched by id."""

import dataclasses
import re
from typing import Any, Self

import numpy as np

from rbsmf_jax.support.errors import InputError
from rbsmf_jax.support.text import to_labels


@dataclasses.dataclass(frozen=True)
class PartialLabels:
    """The labels that a user knows."""

    codes: np.ndarray
    """For each sample an index into `names`, or −1."""
    names: list[str]

    @classmethod
    def read(cls, labels: Any, n: int, index: Any = None) -> Self:
        """Takes numbers or text. None, NaN and a missing cell's spellings mean unknown, and so does −1.

        But −1 is a class where it stands beside +1 alone and blanks mark the unknown. A Series is matched to
        the data's `index`, and anything else is read in order.
        """
        if labels is None:
            return cls(np.full(n, -1), [])
        import pandas as pd

        if isinstance(labels, pd.Series) and index is not None:
            labels = matched(labels, index, "partial_labels")
        labels = np.asarray(labels, object)
        if labels.shape != (n,):
            raise InputError(f"partial_labels must have an entry for each of {n} samples, not {labels.shape}")
        codes, values = pd.factorize(labels, use_na_sentinel=False)
        cells = to_labels(np.where(pd.isna(values), None, values))
        texts = [cell and re.sub(r"^\+?(-?\d+)(\.0+)?$", r"\1", cell) for cell in cells]
        signs = set(texts) == {"-1", "1", None}
        names = sorted(text for text in set(texts) if text and (signs or text != "-1"))
        numbers = {name: number for number, name in enumerate(names)}
        return cls(np.array([numbers.get(text, -1) for text in texts])[codes], names)

    def clusters(self, k: int) -> tuple[np.ndarray, list[str]]:
        """Each sample's cluster or −1, and the k names. Labels from 0 to k − 1 keep their numbers."""
        if len(self.names) > k:
            raise InputError(f"the known labels name {len(self.names)} classes, more than the {k} clusters")
        numbers = [str(i) for i in range(k)]
        if set(self.names) <= set(numbers):
            return np.array([*map(int, self.names), -1])[self.codes], numbers
        return self.codes, self.names + [f"unnamed {i}" for i in range(len(self.names), k)]


def matched(labels: Any, index: Any, argument: str) -> Any:
    """A Series in the order of `index`. One that was never given ids is in that order already."""
    unnamed = type(labels.index).__name__ == "RangeIndex" and index.dtype.kind not in "iu"
    if labels.index.equals(index) or unnamed:
        return labels
    strangers = labels.index.difference(index)
    if len(strangers):
        raise InputError(f"{argument} has the id {strangers[0]!r}, which X's index lacks")
    if not labels.index.is_unique:
        raise InputError(f"{argument} repeats an id; give it X's own index, or pass its values in X's order")
    return labels.astype(object).reindex(index)
