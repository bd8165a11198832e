"""The geometry and the pixels of the report's figures. The template turns them into markup."""

import base64
import colorsys
import dataclasses
import io

import numpy as np
import pandas as pd
from PIL import Image, ImageColor
from scipy import sparse
from sklearn.manifold import TSNE

MAP_POINTS = 2000
GRAPH_PIXELS = 200
_PALETTE = "#3b6fb6 #ee8a1d #2f9e69 #d6455d #8a5fc7 #1fb0c4 #9c6644 #e377c2 #a3ad1e #5c6878"


def colours(k: int) -> list[str]:
    """A colour for each cluster. Past ten, hues are a golden angle apart at three lightnesses."""
    more = (colorsys.hls_to_rgb(at * 0.381966 % 1, (0.34, 0.64, 0.48)[at % 3], 0.68) for at in range(10, k))
    return _PALETTE.split()[:k] + ["#" + bytes(round(255 * part) for part in rgb).hex() for rgb in more]


def sample_map(
    embedding: np.ndarray, labels: np.ndarray, idle: pd.DataFrame
) -> tuple[np.ndarray, np.ndarray]:
    """Some rows, and their places in the unit square by t-SNE (van der Maaten and Hinton 2008).

    The labels make sure that small clusters are among the rows, and never pull a cluster together.
    What the values of the `idle` columns add to the embedding within the clusters is taken out.
    """
    rng, sizes = np.random.default_rng(0), np.bincount(labels)
    weights = 1 / len(labels) + 0.25 / (len(sizes) * sizes[labels])
    rows = rng.choice(len(labels), min(len(labels), MAP_POINTS), replace=False, p=weights / weights.sum())
    points = embedding[rows] + rng.normal(0, 1e-6, (len(rows), embedding.shape[1]))  # twins come apart
    if not idle.empty:
        values = pd.get_dummies(idle.iloc[rows].astype("category"), dummy_na=True).to_numpy(float)
        clusters = pd.get_dummies(labels[rows]).to_numpy(float)
        points -= values @ np.linalg.lstsq(np.hstack([values, clusters]), points)[0][: values.shape[1]]
    perplexity = min(np.clip(2 * len(rows) / len(sizes), 5, 30), (len(rows) - 1) / 2)
    # The usual exaggeration of 12 leaves more clusters in pieces when there are many.
    tsne = TSNE(perplexity=perplexity, early_exaggeration=2, max_iter=500, angle=0.6, random_state=0)
    places = tsne.fit_transform(points)
    return rows, (places - places.min(axis=0)) / np.ptp(places, axis=0).clip(1e-30)


def middle(places: np.ndarray) -> np.ndarray:
    """The point nearest to the median, which lies on a cluster even if that is curved or in pieces."""
    return places[np.abs(places - np.median(places, axis=0)).sum(axis=1).argmin()]


def graph_picture(graph: sparse.csr_array, labels: np.ndarray, palette: list[str]) -> tuple[str, float]:
    """The graph ordered by cluster with its edges summed into pixels, and the share of weight in clusters."""
    n, side, edges = len(labels), min(len(labels), GRAPH_PIXELS), graph.tocoo()
    order = np.lexsort((np.random.default_rng(0).random(n), labels))
    pixel = np.argsort(order) * side // n
    cells, inner = pixel[edges.row] * side + pixel[edges.col], labels[edges.row] == labels[edges.col]
    weight, inside = (
        np.bincount(cells, w, side**2).reshape(side, side) for w in (edges.data, edges.data * inner)
    )
    owner = labels[order[((np.arange(side) + 0.5) * n / side).astype(int)]]
    block = owner[:, None] == owner
    own_colour = np.array(list(map(ImageColor.getrgb, palette)))[owner]
    ink = np.where((block | (2 * inside > weight))[..., None], own_colour, 40)
    depth = np.sqrt(weight / np.quantile(inside[inside > 0] if inner.any() else 1, 0.6))
    rgb = 255 - (255 - ink) * (depth + 0.12 * block).clip(0, 1)[..., None]
    return _address(Image.fromarray(rgb.astype(np.uint8)), "png"), float(inside.sum() / weight.sum())


def thumbnail(row: np.ndarray, shape: tuple[int, ...]) -> str:
    """A row as a small picture, stretched to its own range."""
    pixels = np.nan_to_num(row.reshape(shape).astype(float))
    image = Image.fromarray((255 * (pixels - pixels.min()) / (np.ptp(pixels) or 1)).astype(np.uint8))
    image.thumbnail((96, 96))
    return _address(image, "png" if max(image.size) <= 40 else "jpeg")


def _address(image: Image.Image, kind: str) -> str:
    image.save(buffer := io.BytesIO(), kind)
    return f"data:image/{kind};base64,{base64.b64encode(buffer.getvalue()).decode()}"


@dataclasses.dataclass(frozen=True)
class Curve:
    """A line chart in the unit square. A point is (x, y, its own x); a tick is (place, text)."""

    points: list[tuple[float, float, int]]
    across: list[tuple[float, str]]
    up: list[tuple[float, str]]


def curve(x: np.ndarray, y: np.ndarray, log: bool = False) -> Curve | None:
    """The chart of `y` over the whole numbers `x`, or None if no value can be drawn."""
    drawn = np.isfinite(y) & ((y > 0) | (not log))
    if not drawn.any():
        return None
    x, y = x[drawn], np.log10(y[drawn]) if log else y[drawn]
    low, high = (np.floor(y.min()), np.floor(y.max()) + 1) if log else (min(y.min(), 0), max(y.max(), 1e-9))
    right = (x - x.min()) / (np.ptp(x) or 1)
    levels = np.arange(low, high + 1, (high - low) // 6 + 1) if log else np.linspace(low, high, 3)
    return Curve(
        points=list(zip(right, (y - low) / (high - low), x, strict=True)),
        across=list(zip(right, map(str, x), strict=True))[:: len(x) // 12 + 1],
        up=[((at - low) / (high - low), f"{10**at if log else at:.2g}") for at in levels],
    )
