"""A folder of labelled sets: NAME.npz for each row of index.tsv. docs/sets.md describes the files."""

import csv
import dataclasses
import zlib
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.optimize import linear_sum_assignment
from sklearn.metrics.cluster import adjusted_rand_score, contingency_matrix
from sklearn.utils import _safe_indexing

_RELATIVES = {
    "wine27": "wine",
    "heart_hungarian": "heart_cleveland",
    "k1b": "wap",
    "yaleb10": "yale",
    "office_dslr_caffenet": "office_amazon_googlenet",
    "office_webcam_googlenet": "office_amazon_googlenet",
}
FOLDS = 10


def fold(name: str) -> int:
    """A set's fold in cross-validation. Related sets, their subsets and a kind's planted cases share one."""
    name = name.split()[0]
    return zlib.crc32(_RELATIVES.get(name, name).encode()) % FOLDS


@dataclasses.dataclass(frozen=True)
class Labelled:
    name: str
    family: str
    x: Any
    """Raw values: an array, a CSR array, or a DataFrame whose categories are text."""
    y: np.ndarray
    """The classes. −1 is noise, and is not scored."""

    @property
    def k(self) -> int:
        return len(np.unique(self.y[self.y >= 0]))

    def subset(self, seed: int, most: int = 1000) -> "Labelled":
        """At least half of the classes, and most of their rows: a related problem with another answer."""
        rng = np.random.default_rng([seed, *self.name.encode()])
        count = rng.integers(max(2, (self.k + 1) // 2), self.k + 1)
        classes = rng.choice(np.unique(self.y[self.y >= 0]), count, replace=False)
        rows = np.flatnonzero(np.isin(self.y, classes) | (self.y < 0))
        rows = np.sort(rng.choice(rows, min(int(len(rows) * rng.uniform(0.7, 0.95)), most), replace=False))
        return Labelled(f"{self.name} {seed}", self.family, _safe_indexing(self.x, rows), self.y[rows])

    def hits(self, labels: np.ndarray) -> np.ndarray:
        """Whether each scored sample is right under the best matching of clusters to classes."""
        classes, clusters = (np.unique(a[self.y >= 0], return_inverse=True)[1] for a in (self.y, labels))
        matches = np.full(classes.max() + 1, -1)
        rows, columns = linear_sum_assignment(contingency_matrix(classes, clusters), maximize=True)
        matches[rows] = columns
        return matches[classes] == clusters

    def ari(self, labels: np.ndarray) -> float:
        return adjusted_rand_score(self.y[self.y >= 0], labels[self.y >= 0])


def load(folder: Path) -> list[Labelled]:
    with (folder / "index.tsv").open(encoding="utf-8") as file:
        return [_read(folder, row["name"], row["family"]) for row in csv.DictReader(file, delimiter="\t")]


def _read(folder: Path, name: str, family: str) -> Labelled:
    with np.load(folder / f"{name}.npz") as file:
        arrays = dict(file)
    if "x" in arrays:
        x: Any = arrays["x"].astype(float)
    else:
        x = sparse.csr_array(
            (arrays["data"].astype(float), arrays["indices"], arrays["indptr"]), arrays["shape"]
        )
    if "categorical" in arrays:
        x = pd.DataFrame(x)
        for column in x.columns[arrays["categorical"]]:
            x[column] = x[column].map("level {:g}".format, na_action="ignore")
    return Labelled(name, family, x, arrays["y"].astype(int))
