"""RobustNMF beside scikit-learn's NMF, both with their defaults and the seed 0.

    python -m benchmarks.factorization [dense counts kl faces clean ranks]

Each timed fit runs in a new process. "first" includes the start and compilation, but not the imports; "again"
is a second fit in the same process. The error is `reconstruction_err_`.
"""

import argparse
import multiprocessing
import time
import warnings
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.datasets import load_breast_cancer, load_digits, load_wine
from sklearn.decomposition import NMF

from benchmarks import table, workloads
from rbsmf_jax import RobustNMF, datasets

Row = dict[str, Any]
FACE = (28, 23)


def topics(n: int = 20_000) -> sparse.csr_array:
    """Counts of 230 words a document, from 20 topics over 5,000 words."""
    rng, size = np.random.default_rng(0), 5000
    rates = rng.gamma(0.1, size=(20, size)) / np.arange(10, size + 10) ** 0.7
    lengths = rng.multinomial(230, rng.dirichlet(np.full(20, 0.2), n)).T
    rows = np.concatenate([np.repeat(np.arange(n, dtype=np.int32), own) for own in lengths])
    words = [
        rng.choice(size, own.sum(), p=rate / rate.sum()) for own, rate in zip(lengths, rates, strict=True)
    ]
    return sparse.csr_array(
        (np.ones(len(rows), np.float32), (rows, np.concatenate(words, dtype=np.int32))), (n, size)
    )


def fashion() -> np.ndarray:
    return workloads.fashion(30_000)[0]


def _time(make: Any, model: Any, fits: int) -> tuple[list[float], float]:
    warnings.simplefilter("ignore")
    x, seconds = make(), []
    for _ in range(fits):
        begin = time.perf_counter()
        model.fit(x)
        seconds.append(time.perf_counter() - begin)
    return seconds, float(model.reconstruction_err_)


def _race(make: Any, rank: int, losses: list[str], **theirs: Any) -> Iterator[Row]:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        [reference], error = pool.submit(_time, make, NMF(rank, random_state=0, **theirs), 1).result()
        for loss in losses:
            [first, again], ours = pool.submit(
                _time, make, RobustNMF(rank, loss=loss, random_state=0), 2
            ).result()
            yield {
                "data": make.__name__,
                "rank": rank,
                "loss": loss,
                "scikit-learn, s": f"{reference:.1f}",
                "first, s": f"{first:.2f}",
                "again, s": f"{again:.2f}",
                "first, speed-up": f"{reference / first:.1f}×",
                "error / scikit-learn's": f"{ours / error:.4f}",
            }


def dense() -> Iterator[Row]:
    """Fashion-MNIST, 30,000×784, against the coordinate-descent solver"""
    for rank, losses in (16, ["squared"]), (32, ["squared", "hx"]), (64, ["squared"]):
        yield from _race(fashion, rank, losses)


def counts() -> Iterator[Row]:
    """Sparse counts, 20,000×5,000, against the coordinate-descent solver"""
    yield from _race(topics, 20, ["squared", "hx"])


def kl() -> Iterator[Row]:
    """The same counts, against the multiplicative solver"""
    yield from _race(topics, 20, ["kl"], solver="mu", beta_loss="kullback-leibler")


def _errors(x: Any, clean: np.ndarray, rank: int, scored: Any = ...) -> np.ndarray:
    """The relative error from the clean cells: scikit-learn's, and that of the default RobustNMF."""
    models = NMF(rank, random_state=0), RobustNMF(rank, random_state=0)
    misfits = [(model.fit_transform(x) @ model.components_ - clean)[scored] for model in models]
    return np.array([np.linalg.norm(misfit) for misfit in misfits]) / np.linalg.norm(clean[scored])


def _faces() -> np.ndarray:
    return datasets.load("orl", size=FACE).x.astype(np.float32) / 255


def faces() -> Iterator[Row]:
    """ORL at 28×23 and rank 30: the relative error from the clean faces, mean of three draws"""
    clean, speckled, blocked = _faces(), [], []
    for rng in map(np.random.default_rng, range(3)):
        noisy = np.where(rng.random(clean.shape) < 0.15, rng.random(clean.shape) < 0.5, clean)
        speckled.append(_errors(noisy, clean, 30))
        blocks = np.zeros((len(clean), *FACE), bool)
        for face in rng.permutation(len(clean))[::2]:
            top, left = rng.integers(np.array(FACE) - 8)
            blocks[face, top : top + 9, left : left + 9] = True
        hidden = blocks.reshape(clean.shape)
        blocked.append(_errors(np.where(hidden, 1, clean), clean, 30, hidden))
    for noise, errors in ("15% salt and pepper", speckled), ("white 9×9 blocks on half; under them", blocked):
        theirs, ours = np.mean(errors, axis=0).tolist()
        yield {"noise": noise, "scikit-learn": theirs, "RobustNMF": ours, "ratio": ours / theirs}


def clean() -> Iterator[Row]:
    """What robustness costs on clean data: the relative error of the default fit"""
    cases = {
        "ORL": (_faces(), 30),
        "Fashion-MNIST, 2,000 images": (workloads.fashion(2000)[0], 32),
        "digits": (load_digits().data, 16),
        "wine": (load_wine().data, 4),
        "breast cancer": (load_breast_cancer().data, 8),
        "sparse counts, 2,000 documents": (topics(2000), 20),
    }
    for name, (x, rank) in cases.items():
        theirs, ours = _errors(x, x.toarray() if sparse.issparse(x) else x, rank).tolist()
        yield {"data": name, "rank": rank, "scikit-learn": theirs, "RobustNMF": ours}


def ranks() -> Iterator[Row]:
    """The rank that "auto" finds in 250×120 products of random factors, of ranks 3, 6, … 30"""
    planted = list(range(3, 31, 3))
    for kind in ("5% noise", "5% noise, and 2% of the cells at 10 times the mean", "Poisson counts"):
        found = []
        for rank in planted:
            rng = np.random.default_rng(rank)
            x = rng.exponential(size=(250, rank)) @ rng.exponential(size=(rank, 120))
            if kind == "Poisson counts":
                x = rng.poisson(10 * x).astype(float)
            else:
                x = np.abs(x + 0.05 * x.mean() * rng.standard_normal(x.shape))
            if "2%" in kind:
                x[rng.random(x.shape) < 0.02] = 10 * x.mean()
            found.append(RobustNMF(random_state=0).fit(x).n_components_)
        yield {"data": kind, "found": ", ".join(map(str, found)), "right": np.equal(found, planted).sum()}


PARTS = {part.__name__: part for part in (dense, counts, kl, faces, clean, ranks)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", default=list(PARTS), help=", ".join(PARTS))
    warnings.simplefilter("ignore")
    for name in parser.parse_args().parts:
        table.show(PARTS[name].__doc__ or name, PARTS[name]())


if __name__ == "__main__":
    main()
