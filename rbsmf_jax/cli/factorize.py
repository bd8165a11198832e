"""Finds the non-negative components of a file's samples, and writes how much of each is in each sample.

rbsmf factorize examples/wine.csv --rank 3 --out usage.csv --components components.csv
rbsmf factorize cells.h5ad --loss kl --restarts 10 --report report.html
"""

from __future__ import annotations

import argparse
import math
import warnings
from pathlib import Path
from typing import TYPE_CHECKING

from rbsmf_jax.cli.options import Parser, path, whole
from rbsmf_jax.support.errors import InputError

if TYPE_CHECKING:
    import numpy as np

    from rbsmf_jax.estimators.robust_nmf import RobustNMF
    from rbsmf_jax.io.samples import Samples
    from rbsmf_jax.report.components import Component

MAX_ITER = 1000
"""A command has no warning to act on, so it is more patient than the estimator."""

LENGTHY_CELLS = 10**6
"""Progress is shown from this many stored cells, or from a tenth of that if the rank is to be chosen."""


def _strength(text: str) -> float:
    if not 0 <= float(text) < math.inf:
        raise argparse.ArgumentTypeError(f"give a number from 0, not {text!r}")
    return float(text)


def add_options(parser: Parser) -> None:
    """The command's options."""
    add = parser.add_argument
    add("--rank", "-r", type=whole(1), help="the number of components; by default it is chosen")
    parser.add_files()
    add("--components", metavar="PATH", type=path, help="csv, tsv or xlsx; by default a new file, as --out")
    add("--report", metavar="HTML", type=path, help="write a page that shows the components")
    add("--save", metavar="NPZ", type=path, help="save the model for RobustNMF.load")
    add("--loss", choices=("hx", "l21", "squared", "kl"), default="hx", help="kl suits counts (default hx)")
    add("--per", choices=("cell", "sample"), default="cell", help="what hx and l21 distrust (default cell)")
    add("--alpha", type=_strength, default=0.0, help="smoothness on a graph of the samples, such as 1")
    add("--restarts", metavar="N", type=whole(1), default=1, help="keep the best of N, and measure stability")
    add("--seed", type=whole(0), default=0, help="the same seed gives the same result (default 0)")


def run(options: argparse.Namespace) -> None:
    """Runs the command. Each import waits until the cheaper checks before it have passed."""
    from rbsmf_jax.cli import files

    out = files.checked_output(options, "usage")
    components_out = _checked_other_outputs(options, out)
    samples = files.read_samples(options, out, options.labels)

    from sklearn.exceptions import ConvergenceWarning

    from rbsmf_jax.estimators.robust_nmf import RobustNMF
    from rbsmf_jax.report import components

    model = RobustNMF(
        options.rank or "auto",
        loss=options.loss,
        per=options.per,
        alpha=options.alpha,
        n_init=options.restarts,
        max_iter=MAX_ITER,
        random_state=options.seed,
        verbose=samples.x.size >= (LENGTHY_CELLS if options.rank else LENGTHY_CELLS / 10),
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # a remark says so
        usage = model.fit_transform(samples.x)
    names = components.feature_names(model, samples)
    _write(options.file, out, components_out, samples, model, usage, names)
    if options.save:
        model.save(options.save)

    remarks = _remarks(model, usage, samples, options.labels)
    print("", *map(_line, components.describe(model, usage, names)), "", *remarks, sep="\n")
    print(
        *(f"Wrote {target}" for target in (out, components_out, options.save) if target), sep="\n", flush=True
    )
    if options.report:
        components.write_report(options.report, model, usage, samples, options.file.resolve().name, remarks)
        print(f"Wrote {options.report}")


def _checked_other_outputs(options: argparse.Namespace, out: Path) -> Path | None:
    """Checks them all, and returns the components' table. An h5ad output holds them, so it needs none."""
    from rbsmf_jax.cli.files import unused_name
    from rbsmf_jax.io.write import TABLE_SUFFIXES, check_output

    table = options.components
    if table is None and out.suffix.lower() != ".h5ad":
        table = unused_name(options.file, "components", "csv")
    if table and table.resolve() == out.resolve():
        raise InputError(f"--out and --components would both be {out}. Give them different paths.")
    for target, suffixes in (
        (table, TABLE_SUFFIXES),
        (options.report, (".html", ".htm")),
        (options.save, (".npz",)),
    ):
        if target:
            check_output(target, inputs=[options.file], suffixes=suffixes)
    return table


def _write(
    source: Path,
    out: Path,
    components_out: Path | None,
    samples: Samples,
    model: RobustNMF,
    usage: np.ndarray,
    names: list[str],
) -> None:
    import pandas as pd

    from rbsmf_jax.io import write
    from rbsmf_jax.io.single_cell import is_10x

    headings = [f"component_{number}" for number in range(model.n_components_)]
    components = pd.DataFrame(model.components_.T, pd.Index(names, name="feature"), headings, "float32")
    trust = model.sample_weights_.astype(float).round(4)
    if out.suffix.lower() == ".h5ad":
        obs, obsm, varm = {"rbsmf_trust": trust}, {"X_rbsmf_usage": usage}, {"rbsmf_components": components}
        write.write_anndata(samples if is_10x(source) else source, out, obs, obsm, {}, varm)
    else:
        table = pd.DataFrame(usage, columns=headings, dtype="float32").assign(trust=trust)
        table.insert(0, "id" if samples.id_name in table else samples.id_name, samples.ids)
        write.write_table(table, out)
    if components_out:
        write.write_table(components.reset_index(), components_out)


def _line(component: Component) -> str:
    stability = "" if component.stability is None else f"  stability {component.stability:.2f}"
    names = (name if name.isprintable() else repr(name) for name, _ in component.features)
    return f"{component.number:3} {component.share:6.1%}{stability}  {', '.join(names)}"


def _remarks(model: RobustNMF, usage: np.ndarray, samples: Samples, labels: str | None) -> list[str]:
    from rbsmf_jax.cli import summary

    remarks = []
    if model.held_out_errors_:
        remarks.append(f"Chose rank {model.n_components_} by the error on held-out cells.")
        if model.n_components_ > 0.9 * max(model.held_out_errors_) > 1:
            remarks.append("That is near the largest rank tried, so more may fit better. --rank sets any.")
    if model.n_iter_ == MAX_ITER:
        remarks.append(f"The fit was still improving after {MAX_ITER:,} steps.")
    if labels is not None:
        largest = (usage * model.components_.sum(axis=1)).argmax(axis=1)
        remarks.append(
            f"By each sample's largest component: {summary.scores(labels, samples.columns[labels], largest)}"
        )
    return remarks
