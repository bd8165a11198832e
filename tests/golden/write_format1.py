"""How the files in format1/ were made, with commit e361780 installed. They must never be written again.

    python tests/golden/write_format1.py FOLDER

NAME.npz is a saved model. NAME-answers.npz holds new queries and what that commit answered.
"""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image
from scipy import sparse
from sklearn.datasets import make_blobs

from rbsmf_jax import RBSMF
from rbsmf_jax.io.read import read

SWEEP = "sweep --config.data=ecoli --config.seeds=2 --config.chunk=2 --config.grid.alpha=1,10"
SWEEP += " --config.grid.beta=10"


def command(words):
    subprocess.run([sys.executable, "-m", "rbsmf_jax.cli", *words.split()], check=True)


def write_answers(folder, name, queries):
    model = RBSMF.load(folder / f"{name}.npz")
    labels, confidence, scores = model.assess(queries)
    memberships = model.transform(queries)
    if isinstance(queries, pd.DataFrame):
        queries.to_csv(folder / f"{name}-queries.csv", index=False)
        queries = np.zeros(0)
    n = len(model.labels_)
    np.savez_compressed(
        folder / f"{name}-answers.npz",
        queries=queries.toarray() if sparse.issparse(queries) else queries,
        transform=memberships,
        labels=labels,
        confidence=confidence,
        outlier_scores=scores,
        graph_times_probe=np.float32(model.graph_ @ np.cos(np.outer(np.arange(n), [1, 2]))),
        embedding_=model.embedding_[:60],
        **{name: getattr(model, name)[:60] for name in ("labels_", "confidence_", "cluster_centers_")},
    )


def write_models(folder):
    rng = np.random.default_rng(0)
    x, y = make_blobs(90, 6, centers=3, cluster_std=3, random_state=0)
    gapped = np.where(rng.random(x.shape) < 0.1, np.nan, np.exp(x / 4))
    table = pd.DataFrame(x.round(2)).add_prefix("f")
    table = table.assign(kind=np.array(["a", "B", "c"])[y], member=rng.choice(["yes", "no"], 90))
    table.loc[70, "kind"] = "unseen"
    words = sparse.csr_array(rng.poisson(0.02 + 0.2 * (np.arange(150) % 3 == y[:, None]) * rng.random(150)))
    wild = np.vstack([x[:50], np.tile(x[:2], (4, 1)), 1e6 * x[:2], x[60:88], 1e6 * x[88:]])
    known = np.where(np.arange(60) < 9, np.array(["cat", "dog", None])[y[:60]], None)
    cases = {
        "missing": (gapped, {"n_clusters": "auto", "n_resamples": 2}, {}),
        "text": (table, {}, {}),
        "words": (words, {}, {}),
        "unscaled": (x * [1, 2, 3, 4, 5, 6], {"scale": False}, {}),
        "duplicates": (wild, {}, {}),
        "known": (x, {}, {"partial_labels": known}),
        "graph": (x, {}, {"graph": (y[:60, None] == y[:60]) * rng.random((60, 60))}),
    }
    for name, (data, options, given) in cases.items():
        model = RBSMF(**{"n_clusters": 3, "random_state": 0} | options).fit(data[:60], **given)
        model.save(folder / f"{name}.npz")
        write_answers(folder, name, data[60:])
    large = make_blobs(10_200, 4, centers=2, cluster_std=1.5, random_state=0)[0]
    RBSMF(2, n_neighbors=3, random_state=0).fit(large[:10_050]).save(folder / "large.npz")
    write_answers(folder, "large", large[10_050:])


def write_image_model(folder):
    rng, pictures = np.random.default_rng(0), folder / "pictures"
    pictures.mkdir()
    patterns = rng.integers(0, 150, (3, 6, 5))
    for at in range(30):
        Image.fromarray(np.uint8(patterns[at % 3] + rng.integers(0, 100, (6, 5)))).save(
            pictures / f"{at}.png"
        )
    command(f"cluster {pictures} --k 3 --out {folder}/images.csv --save {folder}/images.npz")
    write_answers(folder, "images", read(pictures).x[:9] + rng.integers(0, 20, (9, 30)))
    shutil.rmtree(pictures)
    pictures.mkdir()
    for at in range(3):
        Image.fromarray(np.uint8(patterns[at] + 50)).resize((10, 12)).save(pictures / f"{at}.png")
    command(f"predict {folder}/images.npz {pictures} --out {folder}/images.csv")


def write_runs(folder):
    command(f"{SWEEP} --workdir={folder}/finished")
    (folder / "half/chunks").mkdir(parents=True)
    for path in (folder / "finished/config.json", min((folder / "finished/chunks").iterdir())):
        shutil.copy(path, folder / "half" / path.relative_to(folder / "finished"))


if __name__ == "__main__":
    for write in (write_models, write_image_model, write_runs):
        write(Path(sys.argv[1]))
