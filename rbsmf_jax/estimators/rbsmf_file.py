"""The schema of a saved RBSMF model, format 2. docs/formats.md describes each entry.

Every name here is part of the format. The classes that they fill may change; the names may not.
"""

import dataclasses
import os
from typing import Any

import numpy as np
from scipy import sparse

from rbsmf_jax.estimators import archive, rbsmf_format1
from rbsmf_jax.recipe.alignment import Alignment
from rbsmf_jax.recipe.batches import Columns, Correction
from rbsmf_jax.recipe.constants import RECIPE
from rbsmf_jax.recipe.encode import Encoder
from rbsmf_jax.recipe.grouping import Choice, Coordinates, Grouping, Standing
from rbsmf_jax.recipe.impute import Imputer
from rbsmf_jax.recipe.learned_graph import LearnedGraph
from rbsmf_jax.recipe.predictor import Ballot, Predictor
from rbsmf_jax.recipe.scale import Scaler
from rbsmf_jax.recipe.views import View
from rbsmf_jax.support.errors import InputError

KIND = "RBSMF"
_STANDING = ("name", "k", "score", "ari", "description", "alternative")
_ALIGNMENT = ("centres", "offsets", "temperature", "ridge", "rounds")
_MOVED_COLUMNS = ("directions", "whole", "labelling")


@dataclasses.dataclass(frozen=True)
class Source:
    """The data that a model was fitted on, as far as new data must match it."""

    count: int
    names: list[str] | None = None
    """A DataFrame's column names, or an AnnData's genes."""
    file_names: list[str] | None = None
    """The features' names in the file that a command read."""
    image_shape: tuple[int, ...] | None = None
    reading: dict[str, Any] = dataclasses.field(default_factory=dict)
    """How that file was read: its column of `text`, its `layer`, or its columns' `spellings`."""
    batch_column: str | None = None
    """The column that had the batches."""
    digest: str = ""
    """A hash of the data."""


@dataclasses.dataclass(frozen=True)
class Saved:
    params: dict[str, Any]
    source: Source
    encoder: Encoder
    correction: Correction | None
    grouping: Grouping


def save(path: str | os.PathLike[str], saved: Saved, samples: bool) -> None:
    """Unless `samples` is set, nothing in the file is one sample's values or coordinates."""
    grouping, source = saved.grouping, saved.source
    entries = {
        "params": saved.params,
        "columns.count": source.count,
        "columns.names": source.names,
        "columns.file_names": source.file_names,
        "columns.image_shape": source.image_shape,
        "columns.reading": source.reading,
        "columns.batch": source.batch_column,
        "fit.digest": source.digest,
        "columns.levels": saved.encoder.levels,
        "columns.spellings": saved.encoder.spellings,
        **_from_predictor(grouping.predictor),
        **_from_answers(grouping),
    }
    if saved.correction:
        entries |= _from_correction(saved.correction)
    if samples and grouping.coordinates:
        entries |= _from_coordinates(grouping.coordinates)
    else:
        ordinary = grouping.outlier_scores <= grouping.predictor.ordinary_score
        tiny = np.bincount(grouping.labels, ordinary, len(grouping.names)) < RECIPE.prototype_rows
        entries["clusters.centres"] = np.where(tiny[:, None], np.nan, grouping.centres)
    arrays = {name: value for name, value in entries.items() if isinstance(value, np.ndarray)}
    archive.write(path, KIND, {name: value for name, value in entries.items() if name not in arrays}, arrays)


def load(path: str | os.PathLike[str]) -> Saved:
    """A file of any format so far."""
    values, arrays = archive.read(path, KIND)
    try:
        entries = rbsmf_format1.migrate(values, arrays) if values["format"] == 1 else values | arrays
        shape = entries["columns.image_shape"]
        source = Source(
            count=entries["columns.count"],
            names=entries["columns.names"],
            file_names=entries["columns.file_names"],
            image_shape=shape and tuple(shape),
            reading=entries.get("columns.reading", {}),
            batch_column=entries.get("columns.batch"),
            digest=entries.get("fit.digest", ""),
        )
        encoder = Encoder(entries["columns.levels"], entries["columns.spellings"])
        correction = _to_correction(entries) if "batches.names" in entries else None
        return Saved(entries["params"], source, encoder, correction, _to_grouping(entries))
    except KeyError as error:
        raise InputError(f"{path} is damaged: it lacks the entry {error}") from error


def _from_scaler(prefix: str, scaler: Scaler) -> dict[str, Any]:
    return {
        f"{prefix}.low": scaler.low,
        f"{prefix}.gain": scaler.gain,
        f"{prefix}.power": scaler.power,
        f"{prefix}.total": scaler.total,
        f"{prefix}.largest": scaler.largest,
        f"{prefix}.floor": scaler.floor,
    }


def _to_scaler(prefix: str, entries: dict[str, Any]) -> Scaler:
    return Scaler(
        **{name: entries[f"{prefix}.{name}"] for name in ("low", "gain", "power", "total", "largest")},
        floor=entries.get(f"{prefix}.floor"),
    )


def _from_view(prefix: str, view: View) -> dict[str, Any]:
    return {
        **_from_scaler(prefix, view.scaler),
        f"{prefix}.axes": view.axes,
        f"{prefix}.offset": view.offset,
        f"{prefix}.unit_rows": view.unit_rows,
    }


def _to_view(prefix: str, entries: dict[str, Any]) -> View:
    parts = {name: entries[f"{prefix}.{name}"] for name in ("axes", "offset", "unit_rows")}
    return View(_to_scaler(prefix, entries), **parts)


def _from_correction(correction: Correction) -> dict[str, Any]:
    entries = {
        "batches.names": correction.names,
        "batches.usual": correction.usual,
        "batches.width": correction.width,
        **_from_view("batches.view", correction.view),
        **{f"batches.{name}": getattr(correction.alignment, name) for name in _ALIGNMENT},
    }
    if correction.columns:
        entries |= {f"batches.{name}": getattr(correction.columns, name) for name in _MOVED_COLUMNS}
    return entries


def _to_correction(entries: dict[str, Any]) -> Correction:
    columns = None
    if "batches.directions" in entries:
        columns = Columns(**{name: entries[f"batches.{name}"] for name in _MOVED_COLUMNS})
    return Correction(
        names=entries["batches.names"],
        view=_to_view("batches.view", entries),
        usual=entries["batches.usual"],
        alignment=Alignment(**{name: entries[f"batches.{name}"] for name in _ALIGNMENT}),
        columns=columns,
        width=entries["batches.width"],
    )


def _from_predictor(predictor: Predictor) -> dict[str, Any]:
    imputer, ballot = predictor.imputer, predictor.ballot
    return {
        **_from_scaler("scale", imputer.scaler),
        "gaps.mean": imputer.mean,
        "gaps.axes": imputer.axes,
        "gaps.steps": imputer.steps,
        "gaps.momentum": imputer.momentum,
        **_from_view("view", predictor.view),
        "vote.points": ballot.points,
        "vote.memberships": ballot.memberships,
        "vote.support": ballot.support,
        "vote.voters": ballot.voters,
        "vote.sharpness": ballot.sharpness,
        "vote.coincident": ballot.coincident,
        "outliers.centres": predictor.centres,
        "outliers.typical": predictor.typical,
        "outliers.ordinary_score": predictor.ordinary_score,
        "outliers.empty_is_missing": predictor.empty_is_missing,
    }


def _to_predictor(entries: dict[str, Any]) -> Predictor:
    return Predictor(
        imputer=Imputer(
            scaler=_to_scaler("scale", entries),
            mean=entries["gaps.mean"],
            axes=entries["gaps.axes"],
            steps=entries["gaps.steps"],
            momentum=entries["gaps.momentum"],
        ),
        view=_to_view("view", entries),
        ballot=Ballot(
            points=entries["vote.points"],
            memberships=entries["vote.memberships"],
            support=entries["vote.support"],
            voters=entries["vote.voters"],
            sharpness=entries["vote.sharpness"],
            coincident=entries["vote.coincident"],
        ),
        centres=entries["outliers.centres"],
        typical=entries["outliers.typical"],
        ordinary_score=entries["outliers.ordinary_score"],
        empty_is_missing=entries["outliers.empty_is_missing"],
    )


def _from_answers(grouping: Grouping) -> dict[str, Any]:
    entries = {
        "clusters.names": grouping.names,
        "clusters.centres": grouping.centres,
        "clusters.stability": grouping.cluster_stability,
        "rows.labels": grouping.labels,
        "rows.start_labels": grouping.start_labels,
        "rows.confidence": grouping.confidence,
        "rows.outlier_scores": grouping.outlier_scores,
        "rows.stability": grouping.sample_stability,
        "rows.alternatives": grouping.alternatives,
        "fit.residuals": grouping.residuals,
        "fit.converged": grouping.converged,
        "fit.structured": grouping.structured,
        "fit.missing": grouping.missing,
        "fit.candidates": [{name: getattr(row, name) for name in _STANDING} for row in grouping.standings],
    }
    if choice := grouping.choice:
        entries |= {
            "choice.k": choice.k,
            "choice.candidates": choice.candidates,
            "choice.evidence": choice.evidence,
        }
    return entries


def _to_grouping(entries: dict[str, Any]) -> Grouping:
    choice = None
    if "choice.k" in entries:
        choice = Choice(
            k=entries["choice.k"],
            candidates=entries["choice.candidates"],
            evidence=entries["choice.evidence"],
            structured=entries["fit.structured"],
        )
    return Grouping(
        predictor=_to_predictor(entries),
        names=entries["clusters.names"],
        centres=entries["clusters.centres"],
        cluster_stability=entries["clusters.stability"],
        labels=entries["rows.labels"],
        start_labels=entries["rows.start_labels"],
        confidence=entries["rows.confidence"],
        outlier_scores=entries["rows.outlier_scores"],
        sample_stability=entries["rows.stability"],
        alternatives=entries["rows.alternatives"],
        residuals=entries["fit.residuals"],
        converged=entries["fit.converged"],
        structured=entries["fit.structured"],
        missing=entries["fit.missing"],
        standings=[Standing(*(row[name] for name in _STANDING)) for row in entries["fit.candidates"]],
        choice=choice,
        coordinates=_to_coordinates(entries) if "samples.points" in entries else None,
    )


def _from_coordinates(coordinates: Coordinates) -> dict[str, Any]:
    graph = coordinates.graph
    return {
        "samples.points": coordinates.points,
        "samples.indicator": coordinates.indicator,
        "samples.places": graph.places,
        "samples.graph.data": graph.links.data,
        "samples.graph.indices": graph.links.indices,
        "samples.graph.indptr": graph.links.indptr,
    }


def _to_coordinates(entries: dict[str, Any]) -> Coordinates:
    places = entries["samples.places"]
    parts = tuple(entries[f"samples.graph.{part}"] for part in ("data", "indices", "indptr"))
    links = sparse.csr_array(parts, (len(places), len(places)))
    links.check_format()  # SciPy trusts the indices, and a wrong one would crash it
    return Coordinates(entries["samples.points"], entries["samples.indicator"], LearnedGraph(links, places))
