"""The judge, which predicts from a partition's criteria how much more accurate it is than its rivals.

`python -m benchmarks.fit_judge` fits the table that ships in judge.json.
"""

import dataclasses
import functools
import json
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from rbsmf_jax.recipe import criteria

TABLE = Path(__file__).with_suffix(".json")


@dataclasses.dataclass(frozen=True)
class Judge:
    weights: Mapping[str, float]
    """For each criterion."""
    spreads: Mapping[str, float]
    """How much each criterion usually differs among rivals."""
    priors: Mapping[str, float]
    """For each candidate: what it scores over its criteria. These are the candidates that run."""
    curvatures: Mapping[str, float] = dataclasses.field(default_factory=dict)
    """The weights of some criteria's squares, in the same order."""

    def features(self, measured: Sequence[Mapping[str, float]]) -> np.ndarray:
        """Rivals × the criteria and their squares, centred on the median rival and compressed."""
        values = np.array([[rival[name] for name in self.weights] for rival in measured])
        spreads = [self.spreads[name] for name in self.weights]
        compressed = np.arcsinh((values - np.median(values, axis=0)) / spreads)  # so that none rules alone
        curved = [name in self.curvatures for name in self.weights]
        return np.hstack([compressed, compressed[:, curved] ** 2 / 2])

    def scores(self, measured: Sequence[Mapping[str, float]], names: Sequence[str]) -> np.ndarray:
        """One for each rival. `names` are their candidates; an unknown one has no prior."""
        priors = [self.priors.get(name, 0.0) for name in names]
        return self.features(measured) @ [*self.weights.values(), *self.curvatures.values()] + priors


def with_agreement(
    measured: Sequence[Mapping[str, float]], partitions: Sequence[np.ndarray], counts: np.ndarray
) -> list[dict[str, float]]:
    """Each partition's criteria, and its `agreement`: its mean ARI with its rivals."""
    agreements = criteria.adjusted_rands(partitions, partitions, counts).mean(axis=1)
    return [{**values, "agreement": mean} for values, mean in zip(measured, agreements, strict=True)]


@functools.cache
def load() -> dict[str, dict[str, Judge]]:
    """For each kind of data, the judge of `candidates` and that of the `count` of clusters."""
    table = json.loads(TABLE.read_bytes())
    return {
        kind: {role: Judge(**fields) for role, fields in judges.items()} for kind, judges in table.items()
    }
