"""The estimator's parameters, as the model's `Params` and starts."""

import dataclasses
from typing import Any

import numpy as np

from rbsmf_jax.models.misfits import KullbackLeibler, Squared
from rbsmf_jax.models.robust_nmf import ElasticNet, Params
from rbsmf_jax.recipe.matrix import Matrix
from rbsmf_jax.recipe.parts import tails
from rbsmf_jax.recipe.parts.first_factors import Pair, first_factors

ROBUST_RELAXATION = 1.75
"""Longer steps make a row's residuals swing, and its weight with them."""


@dataclasses.dataclass(frozen=True)
class Settings:
    """What is minimised, and how. The names are those of `RobustNMF`."""

    misfit: Squared
    init: str | None
    max_iter: int
    tol: float
    alpha_W: float
    alpha_H: float
    l1_ratio: float
    alpha: float
    verbose: bool

    @property
    def degree(self) -> int:
        """The power of X's unit that the misfit has."""
        return 1 if isinstance(self.misfit, KullbackLeibler) else 2

    def params(self, shape: tuple[int, int], unit: float, **changes: Any) -> Params:
        """For data of this shape that was divided by `unit`, with scikit-learn's scaling of the penalties."""

        def net(strength: float) -> ElasticNet:
            l1 = strength * self.l1_ratio * unit ** (0.5 - self.degree)
            l2 = strength * (1 - self.l1_ratio) * unit ** (1 - self.degree)
            return ElasticNet(float(l1), float(l2))

        nets = net(self.alpha_W * shape[1]), net(self.alpha_H * shape[0])
        params = Params(self.misfit, *nets, float(self.alpha), tol=float(self.tol))
        if self.misfit.is_robust:
            params = dataclasses.replace(params, relaxation=ROBUST_RELAXATION)
        return dataclasses.replace(params, **changes)

    def starts(self, x: Matrix, rank: int, count: int, rng: np.random.Generator) -> list[Pair]:
        """The start that `init` names and then random ones, for an `x` near 1."""
        x = tails.filled(tails.tamed(x, rank) if self.misfit.is_robust else x)
        first = self.init
        if first in (None, "custom"):
            first = "nndsvda" if isinstance(self.misfit, KullbackLeibler) else "nndsvd"
            first = first if rank <= min(x.shape) else "random"
        return [first_factors(x, rank, init, rng) for init in [first] + ["random"] * (count - 1)]
