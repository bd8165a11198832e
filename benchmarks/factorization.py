"""RobustNMF beside scikit-learn's NMF, both with their defaults and the seed 0.

    python -m benchmarks.factorization [dense high_rank counts kl growth faces small clean ranks]

Each timed fit runs in a new process, and the imports are not counted. "first" starts with no compiled code;
"later" is another process, which finds that code on disk. The error is `reconstruction_err_`.
"""

import argparse
import collections
import contextlib
import multiprocessing
import os
import resource
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from typing import Any
from unittest import mock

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


def fashion(n: int = 30_000) -> np.ndarray:
    return workloads.fashion(n)[0]


def _seconds(work: Callable[[Any], Any], x: Any) -> float:
    begin = time.perf_counter()
    work(x)
    return time.perf_counter() - begin


def _in_new_process(work: Callable[..., Any], *arguments: Any) -> Any:
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, context, warnings.simplefilter, ("ignore",)) as pool:
        return pool.submit(work, *arguments).result()


@contextlib.contextmanager
def _empty_cache() -> Iterator[None]:
    with tempfile.TemporaryDirectory() as folder, mock.patch.dict(os.environ, XDG_CACHE_HOME=folder):
        yield


def _time(make: Any, model: Any) -> tuple[float, float]:
    return _seconds(model.fit, make()), float(model.reconstruction_err_)


def _race(make: Any, rank: int, losses: list[str], **theirs: Any) -> Iterator[Row]:
    reference, error = _in_new_process(_time, make, NMF(rank, random_state=0, **theirs))
    for loss in losses:
        model = RobustNMF(rank, loss=loss, random_state=0)
        with _empty_cache():
            (first, ours), (later, _) = (_in_new_process(_time, make, model) for _ in range(2))
        yield {
            "data": make.__name__,
            "rank": rank,
            "loss": loss,
            "scikit-learn, s": f"{reference:.1f}",
            "first, s": f"{first:.2f}",
            "later, s": f"{later:.2f}",
            "first, speed-up": f"{reference / first:.1f}×",
            "error / scikit-learn's": f"{ours / error:.4f}",
        }


def dense() -> Iterator[Row]:
    """Fashion-MNIST, 30,000×784, against the coordinate-descent solver"""
    yield from _race(fashion, 16, ["squared"])
    yield from _race(fashion, 32, ["squared", "hx"])


def high_rank() -> Iterator[Row]:
    """The same at rank 64"""
    yield from _race(fashion, 64, ["squared"])


def counts() -> Iterator[Row]:
    """Sparse counts, 20,000×5,000, against the coordinate-descent solver"""
    yield from _race(topics, 20, ["squared", "hx"])


def kl() -> Iterator[Row]:
    """The same counts, against the multiplicative solver"""
    yield from _race(topics, 20, ["kl"], solver="mu", beta_loss="kullback-leibler")


def _costs(make: Any, n: int) -> Row:
    x, model = make(n), RobustNMF(20, random_state=0)
    fit = _seconds(model.fit, x)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    few = np.median([_seconds(model.transform, x[row : row + 5]) for row in range(9)])
    return {"fit, s": f"{fit:.1f}", "peak, GB": f"{peak:.2f}", "transform of 5 rows, ms": f"{1000 * few:.0f}"}


def growth() -> Iterator[Row]:
    """The first default fit at rank 20, at two sizes; the peak is the whole process's, on Linux"""
    for make, sizes in (fashion, (7_000, 70_000)), (topics, (10_000, 100_000)):
        for n in sizes:
            with _empty_cache():
                yield {"data": make.__name__, "rows": n} | _in_new_process(_costs, make, n)


def _errors(x: Any, clean: np.ndarray, rank: int, scored: Any = ...) -> np.ndarray:
    """The relative error from the clean cells: scikit-learn's, and that of the default RobustNMF."""
    models = NMF(rank, random_state=0), RobustNMF(rank, random_state=0)
    misfits = [(model.fit_transform(x) @ model.components_ - clean)[scored] for model in models]
    return np.array([np.linalg.norm(misfit) for misfit in misfits]) / np.linalg.norm(clean[scored])


def _faces() -> np.ndarray:
    return datasets.load("orl", size=FACE).x.astype(np.float32) / 255


def _blocks(count: int, size: int, rng: np.random.Generator) -> np.ndarray:
    """Which pixels a square covers, on half of the faces."""
    blocks = np.zeros((count, *FACE), bool)
    for face in rng.permutation(count)[::2]:
        top, left = rng.integers(np.array(FACE) - size + 1)
        blocks[face, top : top + size, left : left + size] = True
    return blocks.reshape(count, -1)


def faces() -> Iterator[Row]:
    """ORL at 28×23 and rank 30: the relative error from the clean faces, mean of three draws"""
    clean, errors = _faces(), collections.defaultdict(list)
    for rng in map(np.random.default_rng, range(3)):
        noisy = np.where(rng.random(clean.shape) < 0.15, rng.random(clean.shape) < 0.5, clean)
        errors["15% salt and pepper"].append(_errors(noisy, clean, 30))
        for name, shade, size in ("white", 1, 9), ("black", 0, 9), ("white", 1, 6), ("white", 1, 12):
            hidden = _blocks(len(clean), size, rng)
            blocked = np.where(hidden, shade, clean)
            errors[f"under {name} {size}×{size} blocks"].append(_errors(blocked, clean, 30, hidden))
    for noise, draws in errors.items():
        theirs, ours = np.mean(draws, axis=0).tolist()
        yield {"noise": noise, "scikit-learn": theirs, "RobustNMF": ours, "ratio": ours / theirs}


def draw_faces(path: str) -> None:
    """The manual's picture: faces with white blocks, and what each library makes of them."""
    from matplotlib.figure import Figure

    clean = _faces()
    hidden = _blocks(len(clean), 9, np.random.default_rng(0))
    x = np.where(hidden, 1, clean)
    plain, robust = NMF(30, random_state=0), RobustNMF(30, random_state=0)
    usage = robust.fit_transform(x)
    pictures = {
        "given": x,
        "scikit-learn": plain.fit_transform(x) @ plain.components_,
        "RobustNMF": robust.inverse_transform(usage),
        "cell_weights": robust.cell_weights(x, usage),
    }
    shown = np.flatnonzero(hidden.any(axis=1))[::20]
    figure = Figure((9, 4))
    for axes, (name, rows) in zip(figure.subplots(4), pictures.items(), strict=True):
        axes.imshow(np.hstack(list(rows[shown].reshape(-1, *FACE))), "gray", vmin=0, vmax=1)
        axes.set(xticks=[], yticks=[])
        axes.set_ylabel(name, rotation=0, ha="right", va="center")
    figure.savefig(path, dpi=90, bbox_inches="tight")


def small() -> Iterator[Row]:
    """Of ten small products with outliers at 3 times the largest cell, those fitted to within 10%"""
    for n, m, rank in (60, 40, 3), (30, 20, 3), (60, 60, 8), (200, 10, 2):
        row: Row = {"shape": f"{n}×{m}", "rank": rank}
        for share in (0.01, 0.05, 0.15, 0.25):
            errors = []
            for rng in map(np.random.default_rng, range(10)):
                clean = rng.exponential(size=(n, rank)) @ rng.exponential(size=(rank, m))
                x = np.abs(clean + 0.03 * clean.mean() * rng.standard_normal(clean.shape))
                x[rng.random(x.shape) < share] = 3 * clean.max()
                errors.append(_errors(x, clean, rank)[1])
            row[f"{share:.0%} of the cells"] = np.count_nonzero(np.less(errors, 0.1))
        yield row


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


PARTS = {part.__name__: part for part in (dense, high_rank, counts, kl, growth, faces, small, clean, ranks)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", default=list(PARTS), help=", ".join(PARTS))
    parser.add_argument("--picture", metavar="PNG", help="draw the faces with blocks, and run nothing else")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    if options.picture:
        draw_faces(options.picture)
        return
    for name in options.parts:
        table.show(PARTS[name].__doc__ or name, PARTS[name]())


if __name__ == "__main__":
    main()
