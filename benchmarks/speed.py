"""Time, peak memory and accuracy beside the peers, each run in a new process.

    python -m benchmarks.speed [--parts large,growth,interfaces] [--plot cost.png]

"first" includes compilation, ours and UMAP's alike; "again" is a second fit in the same process. Imports
are shown apart, beyond scikit-learn's. Peak memory is the whole process's, data included.
Needs the `bench` extra.
"""

import argparse
import multiprocessing
import resource
import sys
import tempfile
import time
import warnings
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score

from benchmarks import peers, table, workloads

Row = dict[str, Any]
METHODS = peers.GIVEN_K | {
    "SVD, UMAP": peers.svd_umap_kmeans,
    "PCA, UMAP": lambda x, k: peers.umap_kmeans(peers.PREPARATIONS["signals"](x), k),
}
LARGE = (
    ("fashion", 400, ("RBSMF", "PCA, UMAP")),
    ("fashion", 70_000, ("RBSMF", "PCA, UMAP")),
    ("words", 100_000, ("RBSMF", "SVD, UMAP")),
    ("many", 20_000, ("RBSMF", "spectral")),
)
GROWTH = (
    ("blobs", 1000, ("RBSMF", "k-means", "spectral", "UMAP")),
    ("blobs", 10_000, ("RBSMF", "k-means", "spectral", "UMAP")),
    ("blobs", 100_000, ("RBSMF", "k-means", "UMAP")),
    ("blobs", 1_000_000, ("RBSMF", "k-means")),
)


def measure(workload: str, n: int, method: str) -> Row:
    """Runs in its own process."""
    warnings.simplefilter("ignore")
    x, y = getattr(workloads, workload)(n)
    k, model, begin = int(y.max()) + 1, None, time.perf_counter()
    if method == "RBSMF":
        from rbsmf_jax import RBSMF

        model = RBSMF(k, random_state=0)
    elif "UMAP" in method:
        import umap  # noqa: F401
    importing = time.perf_counter() - begin

    def timed(work: Any, *arguments: Any) -> tuple[float, Any]:
        begin = time.perf_counter()
        result = work(*arguments)
        return time.perf_counter() - begin, result

    first, labels = timed(model.fit_predict, x) if model else timed(METHODS[method], x, k)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    again = predict = ""
    if model and n <= 100_000:
        again = f"{timed(model.fit, x)[0]:.2f}"
        predict = f"{timed(model.predict, x[:70_000] * 0.99)[0]:.2f}"
    return {
        "data": workload,
        "n": n,
        "method": method,
        "import, s": importing,
        "first, s": first,
        "again, s": again,
        "predict, s": predict,
        "peak GB": peak / 1e9,
        "ARI": adjusted_rand_score(y, labels),
        "NMI": normalized_mutual_info_score(y, labels),
    }


def compare(cases: Sequence[tuple[str, int, Sequence[str]]]) -> Iterator[Row]:
    for workload, n, methods in cases:
        if workload == "fashion" and not workloads.FASHION.exists():
            print(
                f"fashion is left out: {workloads.FASHION} is missing; set FASHION_MNIST_DIR", file=sys.stderr
            )
            continue
        for method in methods:
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                row = pool.submit(measure, workload, n, method).result()
            if method == "RBSMF":
                ours = row["first, s"]
            yield row | {"time over ours": f"{row['first, s'] / ours:.1f}"}


def plot(rows: Sequence[Mapping[str, Any]], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8, 3.2), layout="constrained")
    for axes, column, label in zip(
        figure.subplots(1, 2), ("first, s", "peak GB"), ("seconds", "peak GB"), strict=True
    ):
        for method in dict.fromkeys(row["method"] for row in rows):
            own = [row for row in rows if row["method"] == method]
            axes.loglog([row["n"] for row in own], [row[column] for row in own], "o-", label=method)
        axes.set(xlabel="samples", ylabel=label)
    axes.legend()
    figure.savefig(path, dpi=100)


def every_interface() -> Iterator[Row]:
    from benchmarks import interfaces

    for n in (interfaces.SMALL, interfaces.LARGE):
        yield from interfaces.library(n)
        with tempfile.TemporaryDirectory() as folder:
            yield from interfaces.files(n, Path(folder))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--parts", default="large,growth,interfaces")
    parser.add_argument("--plot", type=Path, default=Path("runs/cost.png"))
    options = parser.parse_args()
    parts = options.parts.split(",")
    if unknown := set(parts) - {"large", "growth", "interfaces"}:
        parser.error(f"no part named {unknown.pop()!r}")
    if "large" in parts:
        table.show("Beside the peers", compare(LARGE))
    if "growth" in parts:
        options.plot.parent.mkdir(parents=True, exist_ok=True)
        plot(table.show("Cost against n", compare(GROWTH)), options.plot)
    if "interfaces" in parts:
        table.show("Every interface", every_interface())


if __name__ == "__main__":
    main()
