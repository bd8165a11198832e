"""The gross outliers, which must not set a scale or take a cluster."""

import dataclasses

import numpy as np
from sklearn.neighbors import NearestNeighbors
from sklearn.utils.extmath import row_norms

from rbsmf_jax.recipe import matrix, scale
from rbsmf_jax.recipe.constants import RECIPE
from rbsmf_jax.recipe.matrix import Matrix


def are_outliers(x: Matrix, drawn: np.ndarray, each_column: bool, counts: bool) -> np.ndarray:
    """Whether each row is far from the centre and alone out there. The rows `drawn` set centre and units.

    Alone means that its second neighbour is about as far as in a uniform background, and farther than in a
    group as wide as the data. So a distant group of three stays. `counts` have long tails by nature, so they
    are measured by their roots.
    """
    centre, unit = _robust_units(x[drawn])
    scaler = scale.linear(centre, unit if each_column else np.where(unit > 0, unit.max(), 0))
    if counts:
        scaler = dataclasses.replace(scaler, power=scaler.power / 2)

    def offsets(rows: Matrix) -> Matrix:
        scaled = scaler(rows)
        cells = matrix.stored(scaled)
        cells[np.isnan(cells)] = 0
        return scaled

    radii = matrix.map_rows(lambda rows: row_norms(offsets(rows)), x)
    positive = radii[drawn][radii[drawn] > 0]
    usual = np.quantile(positive, RECIPE.usual_quantile, method="lower") if len(positive) else np.inf
    far = radii > RECIPE.outlier_score * usual
    if far.sum() >= 3:
        rows = offsets(x[far]).astype(float)
        order = np.argsort(radii[far])
        others = rows[order[:: len(order) // RECIPE.judged_rows + 1]]
        second = NearestNeighbors(n_neighbors=3).fit(others).kneighbors(rows)[0][:, -1]
        spacing = (2 / others.shape[0]) ** (1 / x.shape[1])
        widths = np.maximum(2 * usual, RECIPE.loneliness * radii[far])
        far[far] = second > np.maximum(usual, spacing * widths)
    return far


def _robust_units(x: Matrix) -> tuple[np.ndarray, np.ndarray]:
    """Each column's median and its range without the tails; if sparse, zero and its typical magnitude."""
    if not isinstance(x, np.ndarray):
        sizes = np.abs(np.nan_to_num(x.data))
        logs = np.bincount(x.indices, np.log(np.where(sizes > 0, sizes, 1)), x.shape[1])
        return np.zeros(x.shape[1]), np.exp(logs / np.bincount(x.indices, sizes > 0, x.shape[1]).clip(1))
    ordered = np.sort(x, axis=0)
    last = np.sum(ordered == ordered, axis=0) - 1
    tail = np.ceil(RECIPE.column_tail * last).astype(int)
    bottom, median, top = np.nan_to_num(
        np.take_along_axis(ordered, np.array([tail, last // 2, last - tail]), 0)
    )
    inner, whole = scale.limits(np.array([bottom, top]))[1], scale.limits(x)[1]
    return median.astype(float), np.where(inner > 0, inner, whole)
