"""Places the samples of a file in the clusters of a saved model. Columns are matched by name.

rbsmf cluster examples/wine.csv --k 3 --save model.npz
rbsmf predict model.npz new.csv --out labels.csv
"""

import dataclasses
import warnings
from argparse import Namespace
from typing import Any

from rbsmf_jax.cli.options import Parser, path
from rbsmf_jax.support.errors import InputError


def add_options(parser: Parser) -> None:
    """The command's options."""
    parser.add_argument("model", metavar="MODEL", type=path, help="from rbsmf cluster --save, or RBSMF.save")
    parser.add_files()
    parser.add_argument("--batch", metavar="COLUMN", help="the runs or sites; by default the fit's column")


def run(options: Namespace) -> None:
    """Runs the command."""
    import numpy as np

    from rbsmf_jax.cli import files, summary
    from rbsmf_jax.io.samples import counted, listed

    out = files.checked_output(options)
    model, names, shape = files.load_model(options.model)

    from rbsmf_jax.estimators.rbsmf import count_uncorrected
    from rbsmf_jax.support.parse import TEXT

    reading = {"spellings": dict(zip(names, model.spellings_, strict=False))} | model.source_.reading
    if options.batch and not model.batches_:
        raise InputError(f"{options.model} knows no batches. Fit it with --batch, or leave that out here.")
    column = options.batch or model.source_.batch_column
    aside = [column] if column and column not in names else []  # a DataFrame's stays among its features
    if model.source_.batch_column in names:
        reading["spellings"][model.source_.batch_column] = TEXT
    required = aside if options.batch else []
    samples = files.read_samples(
        options, out, options.labels, *required, only=names, reading=reading, if_present=aside
    )
    if names and hasattr(samples.x, "columns"):
        samples.x.columns = names  # they matched in any letter case
    batch = samples.x[column] if column in names else samples.columns.get(column or "")
    if model.batches_:
        if batch is None:
            print("Took all the samples as one new batch. If they are not, give --batch.")
            batch = np.full(len(samples.ids), str(options.file.resolve()))
        batch = _as_fitted(batch, model.batches_)
        if count := count_uncorrected(batch, model.batches_):
            print(f"Left {counted(count, 'sample')} uncorrected: a new batch needs three or more.")
    if shape and samples.image_shape and tuple(shape) != samples.image_shape:
        from rbsmf_jax.io.images import resized

        samples = dataclasses.replace(samples, x=resized(samples.x, samples.image_shape, shape))
        tone = "colour" if len(shape) == 3 else "grey"
        print(f"Resized the images to the model's {shape[0]} pixels high and {shape[1]} wide, in {tone}.")
    if samples.x.shape[1] != model.n_features_in_:
        raise InputError(
            f"{options.file} has {samples.x.shape[1]:,} features, but the model has {model.n_features_in_:,} "
            "and no names for them. Give the same columns in the same order; --keep and --drop may help."
        )
    for name, values in model.unseen_categories(samples.x).items():
        print(f"Took {listed(values)} in column {name!r} as missing: the model has no such category.")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "X (has|does not have valid) feature names")  # matched when read
        labels, confidence, scores = model.assess(samples.x, batch=batch)
        measures = {"confidence": confidence, "outlier_score": scores}
        files.write_results(options.file, out, samples, model, labels, measures, batch, fitted=False)
    print(f"\n{summary.sizes(model.cluster_names_, labels, confidence)}\n")
    if options.labels is not None:
        print(summary.scores(options.labels, samples.columns[options.labels], labels))
    print(f"Wrote {out}")


def _as_fitted(batch: Any, names: list[str]) -> Any:
    """A file's batch `02` or `2.0` is the fit's `2`, unless the fit had one of that very name."""
    import pandas as pd

    batch = pd.Series(list(batch), dtype=object)
    numbers = zip(pd.to_numeric(names, errors="coerce"), names, strict=True)
    by_number = {number: name for number, name in numbers if pd.notna(number)}
    matched = pd.to_numeric(batch, errors="coerce").map(by_number)
    return batch.where(batch.isin(names) | matched.isna(), matched).to_numpy()
