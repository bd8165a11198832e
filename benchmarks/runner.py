"""Work on many sets: in parallel, and kept on disk until the code that did it changes."""

import hashlib
import json
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import joblib

from benchmarks.labelled import Labelled
from rbsmf_jax.support.atomic import atomic

ROOT = Path(__file__).parents[1]


def digest(patterns: Iterable[str], *settings: object) -> str:
    """Changes with these files of the repository, and with the settings."""
    files = sorted(file for pattern in patterns for file in ROOT.glob(pattern))
    return hashlib.sha256(b"".join(map(Path.read_bytes, files)) + repr(settings).encode()).hexdigest()[:12]


def each(work: Callable[[Labelled], Any], sets: Sequence[Labelled], folder: Path) -> dict[str, Any]:
    """The JSON result of `work` for each set, a process to a core."""
    folder.mkdir(parents=True, exist_ok=True)
    paths = {data.name: folder / f"{data.name}.json" for data in sets}
    pending = (
        joblib.delayed(_keep)(work, data, paths[data.name]) for data in sets if not paths[data.name].exists()
    )
    joblib.Parallel(n_jobs=-1, batch_size=1, max_nbytes=None)(pending)
    return {name: json.loads(path.read_bytes()) for name, path in paths.items()}


def _keep(work: Callable[[Labelled], Any], data: Labelled, path: Path) -> None:
    import warnings

    warnings.simplefilter("ignore")  # the peers warn of disconnected graphs and unfinished solvers
    result = work(data)
    with atomic(path) as scratch:
        scratch.write_text(json.dumps(result, default=float))
