"""What to show of a `RobustNMF` fit, and its page."""

import dataclasses
import functools
import os
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from rbsmf_jax.estimators.robust_nmf import RobustNMF
from rbsmf_jax.io.samples import Samples, numbered
from rbsmf_jax.report import drawing
from rbsmf_jax.report.template import write_page

MOST_COMPONENTS, MOST_FEATURES, MOST_USERS, MOST_DISTRUSTED = 100, 10, 3, 8


@dataclasses.dataclass(frozen=True)
class Component:
    number: int
    share: float
    """Of the sum of all fitted cells."""
    stability: float | None
    features: list[tuple[str, float]]
    """The largest entries, relative to the first."""
    rows: list[int]
    """The samples that use it most."""


def feature_names(model: RobustNMF, samples: Samples) -> list[str]:
    """The file's names for the columns of `components_`, or their numbers from 1."""
    if hasattr(samples.x, "columns"):
        return model.encode(samples.x[:1])[1]
    return samples.feature_names or list(numbered(samples.x.shape[1]))


def _largest(values: np.ndarray, count: int) -> list[int]:
    return [at for at in np.argsort(-values, kind="stable")[:count].tolist() if values[at] > 0]


def describe(model: RobustNMF, usage: np.ndarray, names: Sequence[str]) -> list[Component]:
    """The largest components, in their own order."""
    totals = usage.sum(axis=0, dtype=float) * model.components_.sum(axis=1, dtype=float)

    def component(number: int) -> Component:
        entries = model.components_[number]
        return Component(
            number,
            share=totals[number] / (totals.sum() or 1),
            stability=None if model.stability_ is None else model.stability_[number],
            features=[(names[at], entries[at] / entries.max()) for at in _largest(entries, MOST_FEATURES)],
            rows=_largest(usage[:, number], MOST_USERS),
        )

    return [component(number) for number in sorted(np.argsort(-totals)[:MOST_COMPONENTS].tolist())]


def _distrusted(model: RobustNMF, usage: np.ndarray, x: Any) -> list[dict[str, Any]]:
    rows = _largest(0.99 - model.sample_weights_, MOST_DISTRUSTED)
    if not rows:
        return []
    chosen = x.iloc[rows] if hasattr(x, "iloc") else x[rows]
    chosen = chosen.toarray() if sparse.issparse(chosen) else chosen
    given, fitted = model.encode(chosen)[0], model.inverse_transform(usage[rows])
    weights = model.cell_weights(chosen, usage[rows])
    worst = np.nan_to_num((1 - weights) * np.abs(given - fitted)).argmax(axis=1)
    return [
        {"row": row, "given": given[at], "fitted": fitted[at], "weights": weights[at], "worst": worst[at]}
        for at, row in enumerate(rows)
    ]


def write_report(
    path: str | os.PathLike[str],
    model: RobustNMF,
    usage: np.ndarray,
    samples: Samples,
    title: str,
    remarks: Sequence[str] = (),
) -> None:
    """Writes the page about `model`, whose fit on `samples.x` gave `usage`. `remarks` go under the title."""
    names = feature_names(model, samples)
    write_page(
        path,
        "components.html",
        title=title,
        remarks=remarks,
        samples=samples,
        model=model,
        names=names,
        components=describe(model, usage, names),
        distrusted=_distrusted(model, usage, samples.x),
        picture=functools.partial(drawing.thumbnail, shape=samples.image_shape),  # type: ignore[arg-type]
    )
