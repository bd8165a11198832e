"""Gathering what the report shows, and filling its template."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from rbsmf_jax.estimators.rbsmf import RBSMF
from rbsmf_jax.io.samples import Samples
from rbsmf_jax.report import drawing, verdict, wording
from rbsmf_jax.report.template import write_page

MOST_CLUSTERS = 100
MOST_TABLE_COLUMNS = 100
FEATURES = 6
OUTLIERS = 10


def write_report(
    path: str | os.PathLike[str],
    model: RBSMF,
    samples: Samples,
    profiles: pd.DataFrame,
    title: str,
    remarks: Sequence[str] = (),
) -> None:
    """Writes the page about `model`, which was fitted on `samples.x`, and gave these `profiles` of it.

    `remarks` stand under the title.
    """
    labels, choice = model.labels_, model.choice_
    palette = drawing.colours(model.n_clusters_)
    clusters = _clusters(model, samples, profiles)
    idle = _idle_columns(model, samples)
    rows, places = drawing.sample_map(model.embedding_, labels, idle)
    for cluster in clusters:
        own = labels[rows] == cluster["number"]
        cluster["middle"] = tuple(drawing.middle(places[own])) if own.any() else None
    graph, inside = drawing.graph_picture(model.graph_, labels, palette)
    write_page(
        path,
        "page.html",
        title=title,
        remarks=remarks,
        cautions=verdict.cautions(model),
        samples=samples,
        model=model,
        palette=palette,
        clusters=clusters,
        markers=wording.has_markers(profiles),
        outliers=_outliers(model, samples),
        limit=model.outlier_threshold_,
        far=int(np.sum(model.outlier_scores_ > model.outlier_threshold_)),
        idle=list(idle),
        dots=list(zip(rows, *places.T, strict=True)),
        graph=graph,
        inside=inside,
        convergence=drawing.curve(np.arange(len(model.residuals_)) + 1, model.residuals_, log=True),
        evidence=choice and drawing.curve(choice.candidates, choice.evidence),
    )


def _idle_columns(model: RBSMF, samples: Samples) -> pd.DataFrame:
    """The categories and ratings that set no cluster apart. Each would cut the map into islands."""
    x = samples.x
    if not isinstance(x, pd.DataFrame) or x.shape[1] > MOST_TABLE_COLUMNS:
        return pd.DataFrame()
    effects = model.describe(x, top=x.shape[1]).groupby("feature")["effect"].agg(lambda own: own.abs().max())
    weak = x[effects.index[effects < wording.TELLING]]
    return weak.loc[:, [column.dtype.kind == "O" or column.nunique() <= 10 for _, column in weak.items()]]


def _clusters(model: RBSMF, samples: Samples, profiles: pd.DataFrame) -> list[dict[str, Any]]:
    """The largest clusters, each with its pictures or its telling features."""
    labels, shape = model.labels_, samples.image_shape
    contrasts = wording.contrasts(profiles, samples, FEATURES)
    names = model.name_clusters(np.arange(model.n_clusters_))
    sizes, nearest_first = np.bincount(labels), np.argsort(model.outlier_scores_, kind="stable")
    clusters = []
    for number in np.sort(np.argsort(-sizes, kind="stable")[: min(MOST_CLUSTERS, np.count_nonzero(sizes))]):
        members = nearest_first[labels[nearest_first] == number]
        typical = members[:4]
        pictured = (model.cluster_centers_[number], *samples.x[typical]) if shape else ()
        clusters.append(
            {
                "number": number,
                "size": len(members),
                "confidence": model.confidence_[members].mean(),
                "typical": list(samples.ids[typical]),
                "pictures": shape and [drawing.thumbnail(row, shape) for row in pictured],
                "contrasts": contrasts[names[number]],
            }
        )
    return clusters


def _outliers(model: RBSMF, samples: Samples) -> list[dict[str, Any]]:
    """The farthest samples, each with its picture or its most unusual feature."""
    passed = np.sort(model.outlier_scores_)[-OUTLIERS:][0]
    batch = samples.columns.get(model.source_.batch_column or "")
    table = model.describe_outliers(samples.x, threshold=np.nextafter(passed, -np.inf), batch=batch)
    return [
        {
            "row": outlier.row,
            "picture": samples.image_shape and drawing.thumbnail(samples.x[outlier.row], samples.image_shape),
            "feature": outlier.feature,
            "value": wording.spelled(outlier.value, outlier.feature, samples),
            "usual": wording.spelled(outlier.usual, outlier.feature, samples),
        }
        for outlier in wording.with_file_names(table[:OUTLIERS], samples).itertuples()
    ]
