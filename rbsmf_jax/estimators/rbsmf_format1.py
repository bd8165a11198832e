"""A saved RBSMF model of format 1, as the entries of format 2."""

import json
from typing import Any

import numpy as np
from scipy import sparse

_ARRAYS = {
    "scale.low": "fit.assigner.scaler.low",
    "scale.gain": "fit.assigner.scaler.gain",
    "scale.power": "fit.assigner.scaler.power",
    "view.low": "fit.assigner.scaler.low",
    "view.gain": "fit.assigner.scaler.gain",
    "view.power": "fit.assigner.scaler.power",
    "gaps.mean": "fit.assigner.imputer.mean",
    "gaps.axes": "fit.assigner.imputer.axes",
    "vote.points": "fit.assigner.points",
    "vote.memberships": "fit.assigner.memberships",
    "outliers.centres": "fit.assigner.centres",
    "clusters.centres": "fit.centres",
    "rows.labels": "fit.labels",
    "rows.start_labels": "fit.start_labels",
    "rows.confidence": "fit.confidence",
    "rows.outlier_scores": "fit.outlier_scores",
    "fit.residuals": "fit.residuals",
    "samples.points": "fit.assigner.points",
    "samples.indicator": "fit.indicator",
    "samples.places": "fit.graph.places",
}
_VALUES = {
    "columns.count": "columns.count",
    "columns.names": "columns.names",
    "columns.levels": "fitted.encoder.levels",
    "outliers.typical": "fitted.fit.assigner.typical",
    "clusters.names": "fitted.names",
    "fit.missing": "fitted.missing",
}
_CONSTANTS = {
    "scale.total": 0.0,
    "scale.largest": 1e12,
    "view.total": 0.0,
    "view.largest": 1e12,
    "view.unit_rows": True,
    "gaps.steps": 15,
    "gaps.momentum": 0.6,
    "vote.voters": 8,
    "vote.sharpness": 1.0,
    "vote.coincident": 1e-11,
    "outliers.ordinary_score": 3.0,
    "outliers.empty_is_missing": False,
}
"""What the release of format 1 had in its code."""
_LIFT, _TOL = 3.0, 1e-2


def migrate(index: dict[str, Any], arrays: dict[str, Any]) -> dict[str, Any]:
    """The entries under which the model predicts as it did: its own samples vote."""
    values = _flattened(index["tree"])
    fitted = {name.removeprefix("model.fitted."): array for name, array in arrays.items()}
    source = json.loads(arrays.get("layout.json", "{}"))  # which only the command added
    axes = fitted["fit.assigner.view.axes"]
    entries = {new: fitted[old] for new, old in _ARRAYS.items()}
    entries |= {new: values[old] for new, old in _VALUES.items()}
    entries |= _CONSTANTS | {
        "params": _flattened(index["tree"]["fields"]["params"]),
        "columns.file_names": source.get("names"),
        "columns.image_shape": source.get("shape"),
        "columns.spellings": [],
        "view.axes": axes[:-1],
        "view.offset": np.float32(_LIFT) * axes[-1],
        "vote.support": np.ones(len(entries["vote.points"]), np.float32),
        "clusters.stability": fitted.get("fit.cluster_stability"),
        "rows.stability": fitted.get("fit.sample_stability"),
        "rows.alternatives": np.zeros((0, len(entries["rows.labels"])), int),
        "fit.converged": bool(entries["fit.residuals"][-1] < _TOL),
        "fit.structured": values.get("fitted.choice.structured", True),
        "fit.candidates": [],
    }
    entries |= _graph(fitted)
    if "fitted.choice.k" in values:
        entries["choice.k"] = values["fitted.choice.k"]
        entries |= {name: fitted[name] for name in ("choice.candidates", "choice.evidence")}
    return entries


def _graph(fitted: dict[str, Any]) -> dict[str, Any]:
    """Format 1 links distinct samples, each of which one row stands for."""
    rows, n = fitted["fit.graph.rows"], len(fitted["fit.labels"])
    parts = ("data", "indices", "indptr")
    distinct = sparse.csr_array(
        tuple(fitted[f"fit.graph.distinct.{part}"] for part in parts), (len(rows),) * 2
    )
    distinct.check_format()
    pairs = distinct.tocoo()
    links = sparse.csr_array((pairs.data, (rows[pairs.row], rows[pairs.col])), (n, n))
    return {f"samples.graph.{part}": getattr(links, part) for part in parts}


def _flattened(node: dict[str, Any], path: str = "") -> dict[str, Any]:
    """The plain values of the index's tree, under dotted paths."""
    if "value" in node:
        return {path.removeprefix("."): node["value"]}
    children = (_flattened(child, f"{path}.{name}") for name, child in node.get("fields", {}).items())
    return {name: value for child in children for name, value in child.items()}
