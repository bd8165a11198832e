"""Time, peak memory and accuracy beside the peers, each run in a new process.

    python -m benchmarks.speed [--parts large,million,sets,growth,interfaces] [--sets FOLDER]

Below a million rows each method runs twice, and the second run finds its compiled code on disk. With --fresh
the first starts from empty caches, as the very first run on a machine does. Imports are not counted, and peak
memory is the whole process's, data included. Needs the `bench` extra.
"""

import argparse
import dataclasses
import multiprocessing
import os
import pkgutil
import resource
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import labelled, peers, table, workloads
from benchmarks.labelled import Labelled

Row = dict[str, Any]
Method = Callable[[Labelled], np.ndarray]


def _ours(data: Labelled, choose_k: bool = False, batches: int = 0) -> np.ndarray:
    from rbsmf_jax import RBSMF

    batch = np.arange(len(data.y)) % batches if batches else None
    return RBSMF("auto" if choose_k else data.k, random_state=0).fit(data.x, batch=batch).labels_


def _from_text(data: Labelled) -> np.ndarray:
    from rbsmf_jax.io.documents import count_words

    return _ours(dataclasses.replace(data, x=count_words(data.x, None)[0]))


def _prepared(peer: Callable[[np.ndarray, int], np.ndarray]) -> Method:
    return lambda data: peer(peers.PREPARATIONS[data.family](data.x), data.k)


METHODS: dict[str, tuple[Method, str]] = {
    "RBSMF": (_ours, "rbsmf_jax:RBSMF"),
    "RBSMF, choosing k": (lambda data: _ours(data, choose_k=True), "rbsmf_jax:RBSMF"),
    "RBSMF, 4 batches": (lambda data: _ours(data, batches=4), "rbsmf_jax:RBSMF"),
    "RBSMF, counting words": (_from_text, "rbsmf_jax:RBSMF"),
    "UMAP, k-means": (_prepared(peers.umap_kmeans), "umap"),
    "Leiden": (_prepared(peers.leiden), "pynndescent"),
    "EVoC": (lambda data: peers.evoc(data.x, data.k), "evoc"),
    "k-means, 10 starts": (lambda data: peers.kmeans(data.x, data.k), "sklearn.cluster"),
}
"""Each with what to import beforehand. UMAP and Leiden follow their family's usual preparation."""
RUN_ONCE = 1_000_000
"""With this many rows, compiling hardly counts."""
FAMILIES = {"fashion": "signals", "words": "words"}
GROWTH = (
    ("blobs", 10_000, "RBSMF"),
    ("words", 100_000, "RBSMF"),
    ("texts", 10_000, "RBSMF, counting words"),
    ("moons", 10_000, "RBSMF"),
    ("many", 10_000, "RBSMF"),
    ("blobs", 10_000, "RBSMF, choosing k"),
    ("blobs", 10_000, "RBSMF, 4 batches"),
)


def measure(workload: str | Path, n: int, method: str) -> Row:
    """Runs in its own process, on n rows of a workload or on every set of a folder."""
    warnings.simplefilter("ignore")
    if isinstance(workload, Path):
        sets = labelled.load(workload)
    else:
        sets = [Labelled(workload, FAMILIES.get(workload, "shapes"), *getattr(workloads, workload)(n))]
    work, module = METHODS[method]
    pkgutil.resolve_name(module)
    begin = time.perf_counter()
    found = list(map(work, sets))
    seconds = time.perf_counter() - begin
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    ari = np.mean([data.ari(labels) for data, labels in zip(sets, found, strict=True)])
    return {"seconds": f"{seconds:.2f}", "peak GB": f"{peak / 1e9:.2f}", "ARI": ari}


def twice(workload: str | Path, n: int, method: str) -> Row:
    def in_new_process() -> Row:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            return pool.submit(measure, workload, n, method).result()

    first = in_new_process()
    second = in_new_process() if n < RUN_ONCE else first
    row = {"data": Path(workload).name, "rows": n or "", "method": method, "first run": first["seconds"]}
    return row | second


def beside(workload: str | Path, n: int, rivals: Sequence[str]) -> Iterator[Row]:
    ours = twice(workload, n, "RBSMF")
    yield ours | {"time over ours": ""}
    for method in rivals:
        row = twice(workload, n, method)
        yield row | {"time over ours": f"{float(row['seconds']) / float(ours['seconds']):.2f}"}


def growth() -> Iterator[Row]:
    for workload, n, method in GROWTH:
        yield twice(workload, n, method)
        yield twice(workload, 10 * n, method)


def every_interface() -> Iterator[Row]:
    from benchmarks import interfaces

    for n in (interfaces.SMALL, interfaces.LARGE):
        yield from interfaces.library(n)
        with tempfile.TemporaryDirectory() as folder:
            yield from interfaces.files(n, Path(folder))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--parts", default="large,million,growth,interfaces")
    parser.add_argument("--sets", type=Path, help="the folder of labelled sets, for the part `sets`")
    parser.add_argument("--fresh", action="store_true")
    options = parser.parse_args()
    parts = {
        "large": lambda: beside("fashion", 70_000, ["UMAP, k-means", "Leiden", "EVoC"]),
        "million": lambda: beside("blobs", 1_000_000, ["k-means, 10 starts"]),
        "sets": lambda: beside(options.sets, 0, ["UMAP, k-means"]),
        "growth": growth,
        "interfaces": every_interface,
    }
    wanted = options.parts.split(",")
    if unknown := set(wanted) - set(parts):
        parser.error(f"no part named {unknown.pop()!r}")
    if "sets" in wanted and not options.sets:
        parser.error("the part `sets` needs --sets")
    if "large" in wanted and not workloads.FASHION.exists():
        parser.error(f"the part `large` needs Fashion-MNIST in {workloads.FASHION}, or in FASHION_MNIST_DIR")
    for part in wanted:
        with tempfile.TemporaryDirectory() as cache:
            if options.fresh:
                os.environ.update(XDG_CACHE_HOME=cache, NUMBA_CACHE_DIR=cache)
            table.show(part, parts[part]())


if __name__ == "__main__":
    main()
