"""Gathering what the report shows, and filling its template."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from rbsmf_jax.estimators.rbsmf import RBSMF
from rbsmf_jax.io.samples import Samples
from rbsmf_jax.report import drawing, verdict
from rbsmf_jax.report.contrasts import Features, Matrix, named_columns
from rbsmf_jax.report.template import write_page

MOST_CLUSTERS = 100
OUTLIERS = 10


def write_report(
    path: str | os.PathLike[str], model: RBSMF, samples: Samples, title: str, remarks: Sequence[str] = ()
) -> None:
    """Writes the page about `model`, which was fitted on `samples.x`. `remarks` stand under the title."""
    labels, choice = model.labels_, model.choice_
    palette = drawing.colours(model.n_clusters_)
    clusters, outliers = _describe(model, samples)
    rows, places = drawing.sample_map(model.embedding_, labels)
    for cluster in clusters:
        own = labels[rows] == cluster["number"]
        cluster["middle"] = tuple(drawing.middle(places[own])) if own.any() else None
    graph, inside = drawing.graph_picture(model.graph_, labels, palette)
    write_page(
        path,
        "page.html",
        title=title,
        remarks=[*remarks, *verdict.explanation(model, samples)],
        cautions=verdict.cautions(model),
        samples=samples,
        model=model,
        palette=palette,
        clusters=clusters,
        outliers=outliers,
        limit=model.outlier_threshold_,
        far=int(np.sum(model.outlier_scores_ > model.outlier_threshold_)),
        dots=list(zip(rows, *places.T, strict=True)),
        graph=graph,
        inside=inside,
        convergence=drawing.curve(np.arange(len(model.residuals_)) + 1, model.residuals_, log=True),
        evidence=choice and drawing.curve(choice.candidates, choice.evidence),
    )


def _describe(model: RBSMF, samples: Samples) -> tuple[list[dict[str, Any]], list[dict[str, Any]]]:
    """The largest clusters and the farthest samples, each with its pictures or its telling features."""
    x, names = named_columns(model, samples)
    labels, scores, centres, shape = (
        model.labels_,
        model.outlier_scores_,
        model.cluster_centers_,
        samples.image_shape,
    )
    # Gross outliers would set every column's spread.
    features = (
        None if shape else Features.measure(x, names, np.flatnonzero(scores <= 3 * model.outlier_threshold_))
    )
    sizes, nearest_first = np.bincount(labels), np.argsort(scores, kind="stable")
    clusters, outliers = [], []
    for number in np.sort(np.argsort(-sizes, kind="stable")[: min(MOST_CLUSTERS, np.count_nonzero(sizes))]):
        members = nearest_first[labels[nearest_first] == number]
        typical = members[:4]
        clusters.append(
            {
                "number": number,
                "size": len(members),
                "confidence": model.confidence_[members].mean(),
                "typical": list(samples.ids[typical]),
                "pictures": shape
                and [drawing.thumbnail(row, shape) for row in (centres[number], *x[typical])],
                "contrasts": features
                and features.contrasts(centres[number], features.mean, 5 * (len(sizes) > 1)),
            }
        )
    for row in nearest_first[::-1][:OUTLIERS]:
        outliers.append(
            {
                "row": row,
                "picture": shape and drawing.thumbnail(x[row], shape),
                "contrasts": features and features.contrasts(_dense_row(x, row), centres[labels[row]], 1),
            }
        )
    return clusters, outliers


def _dense_row(x: Matrix, row: int) -> np.ndarray:
    return x[[row]].toarray()[0] if isinstance(x, sparse.sparray) else x[row]
