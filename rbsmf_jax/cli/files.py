"""What `cluster`, `predict` and `factorize` read and write."""

from __future__ import annotations

import dataclasses
import itertools
from argparse import Namespace
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from rbsmf_jax.io import write
from rbsmf_jax.io.plumbing import extra
from rbsmf_jax.io.read import Samples, read
from rbsmf_jax.io.single_cell import is_10x
from rbsmf_jax.support.errors import InputError

if TYPE_CHECKING:
    from rbsmf_jax.estimators.rbsmf import RBSMF


def unused_name(source: Path, content: str, suffix: str) -> Path:
    """A file here that does not exist yet, named after the input and its own content."""
    stem = Path(source.resolve().name.removesuffix(".gz")).stem
    names = (Path(f"{stem}-{content}{f'-{n}' if n > 1 else ''}.{suffix}") for n in itertools.count(1))
    return next(name for name in names if not name.exists())


def checked_output(options: Namespace, content: str = "clusters") -> Path:
    """--out, or else a name that no file has yet."""
    annotated = options.file.suffix.lower() == ".h5ad" and not options.transpose
    out = options.out or unused_name(options.file, content, "h5ad" if annotated else "csv")
    if out.suffix.lower() == ".h5ad":
        if not annotated and not is_10x(options.file):
            raise InputError(
                "An h5ad output is a copy of an h5ad input that is not transposed, or of a 10x one."
            )
        extra("anndata", "anndata")
    write.check_output(out, inputs=[options.file], suffixes=(*write.TABLE_SUFFIXES, ".h5ad"))
    return out


def read_samples(
    options: Namespace,
    out: Path,
    *set_aside: str | None,
    only: Sequence[str] = (),
    reading: Mapping[str, Any] | None = None,
) -> Samples:
    """Reads the input and says what it found. A saved model gives its features, `only`, and `reading`."""
    reading = reading or {}
    samples = read(
        options.file,
        set_aside=[name for name in dict.fromkeys(set_aside) if name is not None],
        id_column=options.id,
        drop=options.drop,
        keep=only or options.keep,
        only=bool(only),
        transpose=options.transpose,
        sheet=options.sheet,
        layer=options.layer or (reading.get("layer") if options.file.suffix.lower() == ".h5ad" else None),
        text=options.text or (None if options.file.is_dir() else reading.get("text")),
        spellings=reading.get("spellings"),
    )
    print(*samples.notes, sep="\n", flush=True)
    write.check_size(out, len(samples.ids))
    for name, values in samples.columns.items():
        if not any(values):
            raise InputError(f"Column {name!r} holds no label. Name another, or leave its option out.")
    return samples


def write_results(
    source: Path,
    out: Path,
    samples: Samples,
    model: RBSMF,
    labels: np.ndarray,
    measures: Mapping[str, np.ndarray],
    fitted: bool,
) -> None:
    """Writes each sample's cluster and `measures`. `fitted` says that these are the model's own samples."""
    import pandas as pd

    names = model.cluster_names_
    clusters = labels if list(names) == list(map(str, range(len(names)))) else names[labels]
    columns = {"cluster": clusters} | {name: v.astype(float).round(4) for name, v in measures.items()}
    if out.suffix.lower() != ".h5ad":
        heading = "id" if samples.id_name in columns else samples.id_name
        write.write_table(pd.DataFrame({heading: samples.ids} | columns), out)
        return
    obs = {f"rbsmf_{name}": values for name, values in columns.items()}
    obsm, obsp = {"X_rbsmf": model.transform(samples.x)}, {}
    if fitted:
        obsm |= {"X_rbsmf_factor": model.indicator_, "X_rbsmf_embedding": model.embedding_}
        obsp["rbsmf_connectivities"] = model.graph_
    write.write_anndata(samples if is_10x(source) else source, out, obs, obsm, obsp)


def save_model(path: Path, model: RBSMF, samples: Samples) -> None:
    """`model.save`, with what the file knew of its features and the matrix did not."""
    model.source_ = dataclasses.replace(
        model.source_,
        file_names=samples.feature_names,
        image_shape=samples.image_shape,
        reading=samples.reading,
    )
    model.save(path)


def load_model(path: Path) -> tuple[RBSMF, list[str], Any]:
    """A model saved here or from Python, its columns' names if any, and its images' shape or None."""
    from rbsmf_jax.estimators.rbsmf import RBSMF

    if not path.is_file():
        raise FileNotFoundError(f"There is no model {path}. Make one with rbsmf cluster FILE --save {path}.")
    model = RBSMF.load(path)
    return model, model.source_.file_names or model.source_.names or [], model.source_.image_shape
