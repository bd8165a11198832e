"""The time of every way in, on a small and a large input: the core, the estimator, commands and readers."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import jax
import numpy as np
import pandas as pd
from PIL import Image
from scipy import io, sparse

from benchmarks import workloads
from rbsmf_jax import RBSMF, Problem, graphs, solve
from rbsmf_jax.io.read import read
from rbsmf_jax.io.write import write_table
from rbsmf_jax.models import rbsmf
from rbsmf_jax.sweep import grid, sweep

Row = dict[str, Any]
SMALL, LARGE = 400, 20_000


def _twice(name: str, n: int, work: Callable[[], Any]) -> Row:
    row: Row = {"interface": name, "n": n}
    for column in ("first, s", "again, s"):
        begin = time.perf_counter()
        jax.block_until_ready(work())
        row[column] = time.perf_counter() - begin
    return row


def library(n: int) -> Iterator[Row]:
    """On n×64 with k = 20. The small graph is dense and the large one has edges."""
    raw, key, params = workloads.blobs(2 * n)[0], jax.random.key(0), rbsmf.Params()
    x, layout = jax.device_put(np.float32(raw[:n] / np.ptp(raw))), "dense" if n == SMALL else "edges"
    yield _twice(f"`graphs.knn`, {layout}", n, partial(graphs.knn, x, 5, "heat", layout))
    problem = Problem(x, 20, graphs.knn(x, 5, "heat", layout))
    state = jax.jit(rbsmf.init)(key, problem, params)
    yield _twice("`step`", n, partial(jax.jit(rbsmf.step), state, problem, params))
    yield _twice("`solve`", n, partial(solve, rbsmf, key, problem, params))
    keys, lanes = grid(params, {"alpha": (1.0, 10.0)}, range(2))
    yield _twice("`sweep`, 4 lanes", n, partial(sweep, rbsmf, keys, problem, lanes))
    model = RBSMF(20, random_state=0)
    yield _twice("`fit`", n, partial(model.fit, raw[:n]))
    yield _twice("`predict`", n, partial(model.predict, raw[n:]))
    yield _twice("`fit`, choosing k", n, partial(RBSMF(random_state=0).fit, raw[:n]))


def _write_files(n: int, folder: Path) -> list[Path]:
    x = workloads.blobs(n)[0].round(3)
    frame = pd.DataFrame(x).add_prefix("f")
    write_table(frame, folder / "x.csv")
    write_table(frame, folder / "x.xlsx")
    np.savetxt(folder / "x.txt", x, "%.3f")
    np.save(folder / "x.npy", x)
    np.savez(folder / "x.npz", x=x)
    io.savemat(folder / "x.mat", {"fea": x})
    io.mmwrite(folder / "x.mtx", sparse.coo_array(x))
    (folder / "images").mkdir()
    for i, row in enumerate(x):
        Image.fromarray(np.uint8(128 + 2 * row.clip(-63, 63)).reshape(8, 8)).save(
            folder / "images" / f"{i}.png"
        )
    try:
        import anndata

        anndata.AnnData(x).write_h5ad(folder / "x.h5ad")
    except ImportError:
        print("h5ad is left out: it needs the anndata extra", file=sys.stderr)
    return sorted(folder.iterdir())


def files(n: int, folder: Path) -> Iterator[Row]:
    """Each reader, then each command in a new process: first with no compiled code, then with its cache."""
    for path in _write_files(n, folder):
        yield _twice(f"read {path.suffix or 'a folder of images'}", n, partial(read, path))
    environment = os.environ | {"XDG_CACHE_HOME": str(folder / "cache")}
    commands = {
        "`rbsmf cluster --k`": "cluster x.csv --k 20 --out a.csv --save model.npz",
        "`rbsmf predict`": "predict model.npz x.csv --out b.csv",
        "`rbsmf cluster --report`, choosing k": "cluster x.csv --out c.csv --report report.html",
    }
    for name, arguments in commands.items():
        command = [sys.executable, "-m", "rbsmf_jax.cli", *arguments.split()]
        run = partial(subprocess.run, command, cwd=folder, env=environment, check=True, capture_output=True)
        yield _twice(name, n, run)
