"""The large inputs of the speed benchmark, each with its true labels."""

import gzip
import os
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.datasets import make_blobs, make_moons

FASHION = Path(os.environ.get("FASHION_MNIST_DIR", "/usr/share/datasets/fashion-mnist"))
"""The four gzipped IDX files (Xiao, Rasul and Vollgraf 2017), as Debian's dataset-fashion-mnist has them."""


def fashion(n: int) -> tuple[Any, np.ndarray]:
    def read(kind: str, header: int) -> np.ndarray:
        files = (
            gzip.decompress((FASHION / f"{part}-{kind}-ubyte.gz").read_bytes()) for part in ("train", "t10k")
        )
        return np.concatenate([np.frombuffer(file, np.uint8, offset=header) for file in files])

    return read("images-idx3", 16).reshape(-1, 784)[:n] / np.float32(255), read("labels-idx1", 8)[:n]


def blobs(n: int) -> tuple[Any, np.ndarray]:
    """64 columns and 20 clusters."""
    return make_blobs(n, 64, centers=20, cluster_std=9, random_state=0)


def moons(n: int) -> tuple[Any, np.ndarray]:
    return make_moons(n, noise=0.08, random_state=0)


def many(n: int) -> tuple[Any, np.ndarray]:
    """200 clusters."""
    return make_blobs(n, 64, centers=200, cluster_std=6, random_state=0)


def texts(n: int) -> tuple[Any, np.ndarray]:
    """`words`, written out."""
    counts, topics = words(n)
    names = np.array([f"w{word} " for word in range(counts.shape[1])], object)
    documents = np.split(names[counts.indices] * counts.data.astype(int), counts.indptr[1:-1])
    return list(map("".join, documents)), topics


def words(n: int) -> tuple[Any, np.ndarray]:
    """Counts of 100 words from a Zipf law over 50,000; 15% of them follow one of 20 topics' own ranking."""
    rng, size, length = np.random.default_rng(0), 50_000, 100
    topics, zipf = rng.integers(20, size=n), 1 / np.arange(1, size + 1)
    rankings = np.array([rng.permutation(size) for _ in range(20)])
    urn = np.searchsorted(np.cumsum(zipf / zipf.sum()), (np.arange(2**22) + 0.5) / 2**22)

    def documents(topics: np.ndarray) -> sparse.csr_array:
        ranks = rng.choice(urn, (len(topics), length))
        drawn = np.where(rng.random(ranks.shape) < 0.15, rankings[topics[:, None], ranks], ranks)
        offsets = np.arange(len(topics) + 1, dtype=np.int32) * length
        cells = (np.ones(drawn.size, np.float32), drawn.ravel().astype(np.int32), offsets)
        counts = sparse.csr_array(cells, (len(topics), size))
        counts.sum_duplicates()
        return counts

    return sparse.vstack(list(map(documents, np.array_split(topics, n // 50_000 + 1))), "csr"), topics
