"""Made-up data with known groups, of the kinds that mislead a clustering. Each takes a seed, which also
varies its size. Noise is standard normal."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from benchmarks.labelled import Labelled

Case = tuple[Any, np.ndarray]
Rng = np.random.Generator


def _classes(rng: Rng, k: Any, least: int = 40, most: int = 200) -> np.ndarray:
    size = rng.integers(least, most)
    return np.repeat(np.arange(k), np.rint(size * rng.uniform(0.7, 1.3, k)).astype(int))


def _triangle(rng: Rng, apart: float = 10) -> Case:
    """Three groups in two columns."""
    y = _classes(rng, 3)
    angles = 2 * np.pi * (rng.random() + y / 3)
    centres = apart / np.sqrt(3) * np.column_stack([np.cos(angles), np.sin(angles)])
    return centres + rng.normal(size=centres.shape), y


def _on_a_line(rng: Rng, y: np.ndarray, columns: Any, apart: float) -> Case:
    direction = rng.normal(size=columns) if rng.random() < 0.5 else np.ones(columns)
    return np.outer(apart * y, direction / np.linalg.norm(direction)) + rng.normal(size=(len(y), columns)), y


def line(rng: Rng) -> Case:
    """Low, medium and high."""
    return _on_a_line(rng, _classes(rng, 3), rng.integers(10, 90), 20)


def wide_line(rng: Rng) -> Case:
    return _on_a_line(rng, _classes(rng, 3, 15, 40), rng.integers(500, 3000), 100)


def uneven_line(rng: Rng) -> Case:
    """Groups on a line, where one gap is far wider than the others."""
    y, columns = _classes(rng, rng.integers(3, 6), 30, 120), rng.choice([3, 20, 150, 500])
    gaps = np.full(y.max(), rng.uniform(10, 20))
    gaps[rng.integers(len(gaps))] *= 10 ** rng.uniform(1, 2.5)
    return _on_a_line(rng, np.append(0, np.cumsum(gaps))[y], columns, 1)[0], y


def wide_families(rng: Rng) -> Case:
    """Two or three distant families of close groups, on a line in many columns."""
    families, each, columns = rng.integers(2, 4), rng.integers(2, 4), rng.choice([120, 300, 1000])
    y, apart = _classes(rng, families * each, 30, 90), rng.uniform(12, 20)
    far = apart * 10 ** rng.uniform(1, 2)
    return _on_a_line(rng, far * (y // each) + apart * (y % each), columns, 1)[0], y


def faint(rng: Rng) -> Case:
    """Groups whose differences are a small part of the variance of many columns."""
    y, columns = _classes(rng, rng.integers(2, 7), 40, 120), rng.integers(300, 2000)
    axes = np.linalg.qr(rng.normal(size=(columns, y.max() + 1)))[0].T
    return rng.normal(rng.uniform(6, 8) * axes[y] + rng.choice([0, 5])), y


def faint_beside_others(rng: Rng) -> Case:
    """Such groups beside a large constant, or beside noise in a larger unit."""
    x, y = faint(rng)
    if rng.random() < 0.3:
        return np.column_stack([x, np.full(len(y), 2024)]), y
    return np.column_stack([x, rng.normal(0, rng.uniform(5, 50), (len(y), rng.integers(30, 200)))]), y


def wide_far_few(rng: Rng) -> Case:
    """Two large groups and a far one of a few, each set apart by one of many columns."""
    y = np.append(_classes(rng, 2, 200, 500), [2] * rng.integers(4, 11))
    return rng.normal((np.eye(3, rng.choice([80, 300, 600])) * [[8], [8], [30]])[y]), y


def multiples(rng: Rng) -> Case:
    """Once, twice and three times one profile."""
    y, profile = _classes(rng, 3, 30, 120), rng.uniform(1, 10, rng.integers(200, 700))
    return np.outer(y + 1, profile) + rng.normal(size=(len(y), len(profile))), y


def coin(rng: Rng) -> Case:
    x, y = _triangle(rng)
    return np.column_stack([x, rng.integers(2, size=len(y))]), y


def rating(rng: Rng) -> Case:
    x, y = _triangle(rng)
    return np.column_stack([x, rng.integers(1, 4, len(y))]), y


def region(rng: Rng) -> Case:
    x, y = _triangle(rng)
    regions = ["north", "south", "east", "west", "centre"][: rng.integers(3, 6)]
    return pd.DataFrame(x).assign(region=rng.choice(regions, len(y))).rename(columns=str), y


def idle_columns(rng: Rng) -> Case:
    x, y = _triangle(rng)
    return np.column_stack([x, np.sqrt(12) * rng.random((len(y), rng.integers(20, 70)))]), y


def rounding(rng: Rng) -> Case:
    """A column that is 1 but for float32's rounding."""
    x, y = _triangle(rng)
    shares = rng.random((len(y), 7), np.float32)
    shares /= shares.sum(axis=1, keepdims=True)
    return np.column_stack([x, shares.sum(axis=1)]).astype(np.float32), y


def depths(rng: Rng) -> Case:
    """Counts of three cell types, with half of the cells read six times as deep."""
    y, genes = _classes(rng, 3), rng.integers(300, 2000)
    changes = np.where(rng.random((3, genes)) < 0.1, rng.uniform(3, 6), 1)
    rates = rng.lognormal(-1.5, 1.2, genes) * changes
    return sparse.csr_array(rng.poisson(rates[y] * rng.choice([1, 6], (len(y), 1)))), y


def topics(rng: Rng) -> Case:
    """Four topics, and a tenth of the documents empty."""
    y, words = _classes(rng, 4), rng.integers(1000, 3000)
    zipf = 1 / np.arange(3, words + 3)
    shares = (zipf + np.array([rng.permutation(zipf) for _ in range(4)])) / (2 * zipf.sum())
    empty = rng.random(len(y)) < 0.1
    lengths = np.where(empty, 0, rng.integers(30, 120, len(y)))
    return sparse.csr_array(rng.poisson(lengths[:, None] * shares[y])), np.where(empty, -1, y)


def towns(rng: Rng) -> Case:
    """Three distant towns, each with hot spots of 50 nearly equal positions."""
    centres = np.array([[0, 0], [60, 10], [25, 70]]) * rng.uniform(0.5, 2)
    spots = np.repeat(np.arange(3), rng.integers(2, 7, 3))
    places = np.repeat(centres[spots] + rng.normal(size=(len(spots), 2)), 50, axis=0)
    others = np.repeat(np.arange(3), rng.choice([0, 100]))
    x = np.vstack([places + rng.normal(0, 1e-3, places.shape), rng.normal(centres[others])])
    return x, np.append(np.repeat(spots, 50), others)


def far_few(rng: Rng) -> Case:
    """Two large groups, and a far one of four."""
    y, columns = np.append(_classes(rng, 2, 100, 400), [2] * 4), rng.choice([2, 5, 20])
    axes = np.linalg.qr(rng.normal(size=(columns, 2)))[0].T
    centres = np.array([[0, 0], [12, 0], [0, rng.uniform(30, 100)]]) @ axes
    return rng.normal(centres[y]), y


def close(rng: Rng) -> Case:
    """Three groups that overlap."""
    return _triangle(rng, apart=5)


def _curves(rng: Rng, columns: Any) -> Case:
    """Two moons or two rings, turned into more columns than they need."""
    y = _classes(rng, 2, 150, 400)
    angles = rng.uniform(0, 2 * np.pi, len(y))
    if rng.random() < 0.5:
        flat = (1 + 1.2 * y) * np.array([np.cos(angles), np.sin(angles)])
    else:
        flat = 1.5 * np.array([np.cos(angles / 2) + y, (1 - 2 * y) * np.sin(angles / 2) + 0.4 * y])
    axes = np.linalg.qr(rng.normal(size=(columns, 2)))[0].T
    return rng.normal(flat.T @ axes, 0.1 / columns**0.25), y


def curves(rng: Rng) -> Case:
    return _curves(rng, rng.choice([4, 4, 5, 8, 30]))


def wide_curves(rng: Rng) -> Case:
    return _curves(rng, rng.integers(110, 300))


def units(rng: Rng) -> Case:
    """Groups in one or two columns of a small unit, beside columns of noise in larger ones."""
    x, y = _triangle(rng) if rng.random() < 0.5 else _on_a_line(rng, _classes(rng, 2), 1, 15)
    idle = rng.random((len(y), rng.choice([1, 1, 3]))) * 10 ** rng.uniform(2, 5)
    return np.column_stack([x, idle]), y


def repeats(rng: Rng) -> Case:
    """A few different rows, each many times."""
    y = _classes(rng, rng.integers(3, 7), 20, 60)
    return rng.normal(size=(y.max() + 1, rng.choice([2, 3, 6])))[y], y


def blobs(rng: Rng) -> Case:
    """Any number of plain groups, of unequal sizes, in any number of columns."""
    k, columns = rng.integers(2, 25), rng.choice([2, 4, 10, 40, 200])
    y = np.repeat(np.arange(k), np.rint(rng.uniform(15, 1500 / (k + 4), k)).astype(int))
    centres = rng.normal(size=(k, columns))
    gaps = np.linalg.norm(centres[:, None] - centres, axis=2)
    return rng.normal(centres[y] * rng.uniform(8, 16) / gaps[gaps > 0].min()), y


def customers(rng: Rng) -> Case:
    """Segments of unequal size in skewed amounts of any unit, beside columns that say nothing."""
    k, columns = rng.integers(3, 7), rng.integers(5, 10)
    y = rng.choice(k, rng.integers(400, 1500), p=rng.dirichlet(np.full(k, 5)))
    logs = rng.normal(rng.normal(0, 3, (k, columns))[y])
    table = pd.DataFrame(np.exp(logs * rng.uniform(0.05, 0.4, columns)) * 10 ** rng.uniform(0, 4, columns))
    idle = {"region": rng.choice(list("NSEW"), len(y)), "age": rng.integers(18, 80, len(y))}
    return table.assign(**idle).rename(columns=str), y


KINDS: dict[str, Callable[[Rng], Case]] = {
    kind.__name__: kind
    for kind in (
        *(faint, faint_beside_others, wide_far_few, wide_families, uneven_line),
        *(line, wide_line, multiples, coin, rating, region, idle_columns, rounding),
        *(depths, topics, towns, far_few, close, curves, wide_curves, units, repeats, blobs, customers),
    )
}


def make(kind: str, seed: int) -> Labelled:
    rng = np.random.default_rng([seed, *kind.encode()])
    return Labelled(f"{kind} {seed}", "planted", *KINDS[kind](rng))
