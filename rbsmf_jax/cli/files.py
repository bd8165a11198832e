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
from rbsmf_jax.io.samples import distinct
from rbsmf_jax.io.single_cell import is_10x
from rbsmf_jax.support.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from rbsmf_jax.estimators.rbsmf import RBSMF

MOST_OWN_COLUMNS = 1000
MOST_OWN_CELLS = 20_000_000
"""A larger table would take longer to copy into the output than to cluster."""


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
    if_present: Sequence[str] = (),
) -> Samples:
    """Reads the input and says what it found. A saved model gives its features, `only`, and `reading`."""
    reading = reading or {}
    samples = read(
        options.file,
        set_aside=[name for name in dict.fromkeys(set_aside) if name is not None],
        if_present=if_present,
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
        if name in set_aside and not any(values):
            raise InputError(f"Column {name!r} holds no label. Name another, or leave its option out.")
    return samples


def write_results(
    source: Path,
    out: Path,
    samples: Samples,
    model: RBSMF,
    labels: np.ndarray,
    measures: Mapping[str, np.ndarray],
    batch: np.ndarray | None,
    fitted: bool,
) -> None:
    """Writes each sample's cluster and `measures`. `fitted` says that these are the model's own samples."""
    columns = {"cluster": model.name_clusters(labels)}
    columns |= {name: values.astype(float).round(4) for name, values in measures.items()}
    if out.suffix.lower() != ".h5ad":
        if not samples.image_shape:
            columns["unusual_feature"] = _unusual_features(model, samples, batch)
        write.write_table(_beside_own_columns(columns, samples, out), out)
        return
    obs = {f"rbsmf_{name}": values for name, values in columns.items()}
    obsm, obsp, uns = {"X_rbsmf": model.transform(samples.x, batch=batch)}, {}, {}
    if fitted:
        obsm |= {"X_rbsmf_factor": model.indicator_, "X_rbsmf_embedding": model.embedding_}
        weights, distances = model.neighbours()
        obsp = {"rbsmf_connectivities": weights, "rbsmf_distances": distances}
        # "umap" is scanpy's word for weights that its UMAP can take as they are.
        params = {"n_neighbors": weights.nnz // len(labels), "method": "umap", "use_rep": "X_rbsmf_embedding"}
        keys = {"connectivities_key": "rbsmf_connectivities", "distances_key": "rbsmf_distances"}
        uns = {"rbsmf": keys | {"params": params}}
    write.write_anndata(samples if is_10x(source) else source, out, obs, obsm, obsp, uns=uns)


def _unusual_features(model: RBSMF, samples: Samples, batch: np.ndarray | None) -> np.ndarray:
    """Each outlier's most unusual feature, and nothing for the other samples."""
    from rbsmf_jax.report.wording import with_file_names

    outliers = with_file_names(model.describe_outliers(samples.x, batch=batch), samples)
    features = np.full(len(samples.ids), "", object)
    features[outliers["row"]] = outliers["feature"]
    return features


def _beside_own_columns(results: Mapping[str, np.ndarray], samples: Samples, out: Path) -> pd.DataFrame:
    """The ids, the results and then a table's other columns. A workbook gets plain numbers as numbers."""
    import pandas as pd

    frame = pd.DataFrame({"id" if samples.id_name in results else samples.id_name: samples.ids, **results})
    if not samples.table:
        return frame
    own = samples.table.frame
    if own.shape[1] > MOST_OWN_COLUMNS or own.size > MOST_OWN_CELLS:
        print("The table is too large to repeat in the output, which has its rows in the same order.")
        return frame
    own = own if out.suffix.lower() == ".xlsx" else samples.table.as_typed()
    return pd.concat([frame, own.reset_index(drop=True)], axis=1).set_axis(distinct([*frame, *own]), axis=1)


def profiles_table(profiles: pd.DataFrame) -> pd.DataFrame:
    """`describe`'s table for a file: six digits or a day in each cell, and no empty column."""

    def rounded(cell: Any) -> Any:
        if isinstance(cell, float):
            return float(f"{cell:.6g}")
        return cell.date() if hasattr(cell, "date") else cell

    table = profiles.map(rounded)
    return table.dropna(axis=1, how="all") if len(table) else table


def note_source(model: RBSMF, samples: Samples, batch_column: str | None) -> None:
    """Tells the model what the file knew of its features and the matrix did not."""
    model.source_ = dataclasses.replace(
        model.source_,
        file_names=samples.feature_names,
        image_shape=samples.image_shape,
        reading=samples.reading,
        batch_column=batch_column,
    )


def load_model(path: Path) -> tuple[RBSMF, list[str], Any]:
    """A model saved here or from Python, its columns' names if any, and its images' shape or None."""
    from rbsmf_jax.estimators.rbsmf import RBSMF

    if not path.is_file():
        raise FileNotFoundError(f"There is no model {path}. Make one with rbsmf cluster FILE --save {path}.")
    model = RBSMF.load(path)
    return model, model.source_.file_names or model.source_.names or [], model.source_.image_shape
